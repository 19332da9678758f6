"""The system account that the embedded servers run under. PostgreSQL refuses to run as root."""

import os
import pwd
import sys
from pathlib import Path
from typing import Any


class ServerAccount:
    def __init__(self) -> None:
        self.user = _unprivileged_user() if os.geteuid() == 0 else None
        self.descriptors: list[int] = []

    def make_folder(self, folder: Path) -> str:
        """Make a private folder for the servers, and return the path by which they reach it."""
        folder.mkdir(mode=0o700, exist_ok=True)
        if self.user is None:
            return str(folder)
        os.chown(folder, self.user.pw_uid, self.user.pw_gid)
        if sys.platform != "linux":
            return str(folder)
        # An inherited descriptor bypasses the parent folders, so the home can be anywhere and stay private.
        self.descriptors.append(os.open(folder, os.O_RDONLY))
        return f"/proc/self/fd/{self.descriptors[-1]}"

    def options(self) -> dict[str, Any]:
        """Return the keyword arguments with which subprocess runs a server under this account."""
        options: dict[str, Any] = {"env": {"PATH": os.defpath, "LC_ALL": "C"}, "cwd": "/"}
        if self.user:
            options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        return options | {"pass_fds": tuple(self.descriptors)}


def _unprivileged_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("tierflow")
    except KeyError:
        return pwd.getpwnam("nobody")
