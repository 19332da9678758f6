"""A store in a folder of an SFTP server."""

import base64
import hashlib
import logging
import re
import socket
from contextlib import suppress
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from workspaces.errors import Refusal
from workspaces.stores.base import Entry, StoreFile, TreeStore

PRIVATE_KEY = re.compile(r"\s*(-----BEGIN [A-Z ]*PRIVATE KEY-----)([^-]*)(-----END [A-Z ]*PRIVATE KEY-----)\s*")
BLOCK_BYTES = 4 * 1024 * 1024

# It would log a traceback for each failure that is reported to the user anyway.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


def fingerprint(key: bytes) -> str:
    return f"SHA256:{base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip('=')}"


def private_key(secret: str) -> paramiko.PKey | None:
    """Return the key if the secret is one. A password field has dropped its line breaks."""
    if "PRIVATE KEY-----" not in secret:
        return None
    if found := PRIVATE_KEY.fullmatch(secret):
        text = "\n".join([found[1], "".join(found[2].split()), found[3]])
        for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
            with suppress(paramiko.SSHException, ValueError, IndexError):
                return kind.from_private_key(StringIO(text))
    raise Refusal("The private key cannot be read. Give an Ed25519, ECDSA or RSA key that has no passphrase.")


class KnownFingerprints(paramiko.MissingHostKeyPolicy):
    """It is asked before the password is sent."""

    def __init__(self, name: str, fingerprints: list[str]) -> None:
        self.name, self.fingerprints = name, fingerprints

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        if (shown := fingerprint(key.asbytes())) not in self.fingerprints:
            raise Refusal(
                f"The server of {self.name} has the host key {shown} ({key.get_name()}), which the connection does not "
                "list, so Tierflow did not sign in. A system administrator must confirm it with the server's owner, "
                "and enter it as the connection's host key."
            )


class SftpStore(TreeStore):
    def __init__(
        self,
        name: str,
        folder: str,
        quiet_seconds: float,
        address: tuple[str, int],
        user: str,
        secret: str,
        fingerprints: list[str],
        timeout: int,
    ) -> None:
        super().__init__(name, folder or ".", quiet_seconds)
        self.address, self.user, self.secret = address, user, secret
        self.fingerprints, self.timeout = fingerprints, timeout
        self.socket: socket.socket | None = None

    @cached_property
    def fs(self) -> Any:
        key = private_key(self.secret)
        self.socket = socket.create_connection(self.address, self.timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stop_if_closed()
        fs = SFTPFileSystem(
            self.address[0],
            sock=self.socket,
            username=self.user,
            password=None if key else self.secret,
            pkey=key,
            host_key_policy=KnownFingerprints(self.name, self.fingerprints),
            # The keys of the account that runs Tierflow are not the connection's.
            allow_agent=False,
            look_for_keys=False,
            skip_instance_cache=True,
            **dict.fromkeys(("timeout", "banner_timeout", "auth_timeout", "channel_timeout"), self.timeout),
        )
        fs.ftp.get_channel().settimeout(self.timeout)
        return fs

    def close(self) -> None:
        super().close()
        if self.socket:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)
            self.socket.close()

    def _resolve(self, location: str) -> str:
        return str(self.fs.ftp.normalize(location))

    def _file(self, path: str, entry: Entry) -> StoreFile:
        modified = entry["mtime"].timestamp()
        return StoreFile(path, entry["size"], modified, str(modified))

    def _download(self, location: str, destination: Path) -> None:
        with self.fs.open(location) as remote, destination.open("wb") as copy:
            size = remote.stat().st_size
            # The requests for one block are sent together. Those for a whole file could fill the memory.
            for start in range(0, size, BLOCK_BYTES):
                copy.writelines(remote.readv([(start, min(BLOCK_BYTES, size - start))]))

    def _read_range(self, location: str, start: int, length: int) -> bytes:
        with self.fs.open(location) as remote:
            return b"".join(remote.readv([(start, length)]))

    def _make_folder(self, location: str) -> None:
        self.fs.ftp.mkdir(location)

    def _put(self, source: Path, location: str) -> None:
        self.fs.ftp.put(str(source), location)

    def _rename(self, old: str, new: str, replace: bool) -> None:
        if not self.fs.exists(new):
            self.fs.ftp.rename(old, new)
        elif replace:
            self.fs.mv(old, new)
        else:
            raise FileExistsError(new)
