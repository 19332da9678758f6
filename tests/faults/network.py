"""Network namespaces that a test makes for itself. They have no names, and end with their last process."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.prerequisites import lacking

CLONE_NEWNET = 0x40000000
SERVERS = "10.99.0.1"


def call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def present():
    return Path("/proc/thread-self/ns/net").open("rb")


@contextmanager
def coming_back():
    with present() as before:
        try:
            yield
        finally:
            call("setns", before.fileno(), CLONE_NEWNET)


class Namespace:
    def __init__(self):
        if not shutil.which("ip"):
            lacking("no `ip` command: install iproute2")
        try:
            with coming_back():
                call("unshare", CLONE_NEWNET)
                self.file = present()
        except OSError as error:
            lacking(f"network namespaces are not allowed here: {error}")
        self.ip("link set lo up")

    @contextmanager
    def entered(self):
        """Enter a namespace, so that the sockets and processes that this thread creates belong to it."""
        with coming_back():
            call("setns", self.file.fileno(), CLONE_NEWNET)
            yield

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def wire(self, number):
        """A new namespace, whose only link, `wire<number>` here, leads to this one's SERVERS address."""
        other, net = Namespace(), f"10.99.{number}"
        self.ip(
            f"link add wire{number} type veth peer name uplink netns /proc/{os.getpid()}/fd/{other.file.fileno()}",
            f"address add {net}.1/30 dev wire{number}",
            f"link set wire{number} up",
        )
        other.ip(f"address add {net}.2/30 dev uplink", "link set uplink up", f"route add {SERVERS} via {net}.1")
        return other
