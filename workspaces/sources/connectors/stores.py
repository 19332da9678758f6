"""Connections to stores: a folder, S3 and SFTP."""

import base64
import re
from pathlib import Path
from typing import TYPE_CHECKING

from workspaces.errors import Refusal
from workspaces.sources.connectors.base import (
    HOST,
    TIMEOUT,
    USER,
    InvalidSetting,
    Setting,
    StoreConnector,
    port_setting,
)
from workspaces.stores.paths import check_path

if TYPE_CHECKING:
    from workspaces.stores.base import Store

HOST_KEY = re.compile(r"SHA256:[A-Za-z0-9+/]{43}|(?<!\S)AAAA(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2,3}=+)?(?!\S)")


def quiet_setting(default: int) -> Setting:
    advice = "A file counts as complete when it has not changed for this many seconds."
    return Setting("Quiet time", advice, default=str(default), numbers=range(3601))


class Folder(StoreConnector):
    scheme = "file"
    label = "a folder"
    in_url = {"path": "folder"}
    password_label = ""
    settings = {
        "folder": Setting("Folder", "Its full path, which must be the same on every host of Tierflow.", required=True),
        "quiet_seconds": quiet_setting(3),
    }

    def check(self) -> None:
        from workspaces.stores.folder import check_root

        if not Path(self["folder"]).is_absolute():
            raise InvalidSetting("folder", f"{self['folder']} is not a full path. Write it as /srv/landing.")
        check_root(self["folder"])

    def open(self) -> "Store":
        from workspaces.stores.folder import FolderStore

        return FolderStore(self.connection.name, self["folder"], int(self["quiet_seconds"]))


class S3(StoreConnector):
    scheme = "s3"
    label = "S3"
    in_url = {"host": "bucket", "path": "folder"}
    password_label = "Secret access key"
    settings = {
        "bucket": Setting("Bucket", required=True),
        "folder": Setting("Folder", "Leave it empty for the whole bucket."),
        "endpoint": Setting("Endpoint", "Such as https://s3.example.com. Leave it empty for Amazon.", is_address=True),
        "region": Setting("Region", default="us-east-1"),
        "user": Setting("Access key ID", "Leave it empty for a public bucket.", is_address=True),
        "timeout": TIMEOUT,
    }

    def check(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{1,254}", self["bucket"], re.ASCII):
            raise InvalidSetting(
                "bucket", f"{self['bucket']!r} is not the name of a bucket. Give the folder separately."
            )
        if folder := self["folder"].strip("/"):
            check_path(folder)
        if self["endpoint"] and not re.fullmatch(r"https?://[^/@?#\s]+/?", self["endpoint"]):
            raise InvalidSetting("endpoint", "Write the endpoint as https://s3.example.com, with a port if it has one.")
        if bool(self["user"]) != bool(self.password):
            raise Refusal("Give both the access key ID and the secret access key, or neither for a public bucket.")

    def open(self) -> "Store":
        from workspaces.stores.s3 import S3Store

        place = (self["bucket"], self["folder"].strip("/"), self["endpoint"], self["region"])
        return S3Store(self.connection.name, *place, self["user"], self.password, int(self["timeout"]))


class Sftp(StoreConnector):
    scheme = "sftp"
    label = "SFTP"
    in_url = {"host": "host", "path": "folder"}
    password_label = "Password or private key"
    settings = {
        "host": HOST,
        "port": port_setting(22),
        "folder": Setting("Folder", "Leave it empty for the folder in which the user starts."),
        "user": USER,
        "host_key": Setting(
            "Host key",
            "The server's fingerprint (SHA256:…) or public key, or several. Until it is entered, Tierflow does not "
            "sign in, and Test shows the one that the server has.",
            is_long=True,
        ),
        "quiet_seconds": quiet_setting(10),
        "timeout": TIMEOUT,
    }

    def check(self) -> None:
        from workspaces.stores.sftp import private_key

        if self["host_key"] and not HOST_KEY.search(self["host_key"]):
            raise InvalidSetting("host_key", "Write the host key as `ssh-keygen -l` or `ssh-keyscan` prints it.")
        private_key(self.password)

    def open(self) -> "Store":
        from workspaces.stores.sftp import SftpStore, fingerprint

        keys = HOST_KEY.findall(self["host_key"])
        known = [key if key.startswith("SHA256:") else fingerprint(base64.b64decode(f"{key}==")) for key in keys]
        login = ((self["host"], int(self["port"])), self["user"], self.password, known)
        return SftpStore(self.connection.name, self["folder"], int(self["quiet_seconds"]), *login, int(self["timeout"]))
