"""The command server: it has imported the commands, and forks a process for each one that `config.client` asks for."""

import gc
import marshal
import os
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from config import client, entry, environment
from config.servers.service import die_with_parent
from workspaces.management import process

CRASHED = 1
# What commands import only when they need it.
ALSO_IMPORTED = ("tasks.management.progress",)


def main() -> None:
    process.use_utf8()
    # The settings change some variables, so this comes first.
    circumstances = client.circumstances()
    _prepare()
    Server(_listen(), circumstances).serve()


def _prepare() -> None:
    """Do all that each command would do first. Open no connection, because forked processes would share it."""
    entry.set_up(entry.LEAN_SETTINGS)
    modules = entry.command_modules()
    for name in client.SERVED_COMMANDS:
        import_module(modules[name]).Command().create_parser("tierflow", name)
    for name in ALSO_IMPORTED:
        import_module(name)
    gc.freeze()


def _listen() -> socket.socket:
    address = Path(client.socket_address(os.open(environment.home(), os.O_PATH)))
    address.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(address))
    address.chmod(0o600)
    listener.listen()
    return listener


class Server:
    """Ties each forked process to its client: the client learns how it ended, and it ends if the client is killed."""

    def __init__(self, listener: socket.socket, circumstances: tuple[Any, ...]) -> None:
        self.listener = listener
        self.circumstances = circumstances
        self.clients: dict[int, socket.socket] = {}
        """By the id of the process that runs the client's command."""
        self.signals, self.signal_writer = socket.socketpair()

    def serve(self) -> NoReturn:
        self.signal_writer.setblocking(False)
        signal.set_wakeup_fd(self.signal_writer.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            ready = self.wait()
            for child, peer in list(self.clients.items()):
                if peer.fileno() in ready:
                    os.kill(child, signal.SIGKILL)
                    self.clients.pop(child).close()
            if self.signals.fileno() in ready:
                self.signals.recv(1024)
                self.report_ends()
            if self.listener.fileno() in ready:
                # Without memory or descriptors for this, the client runs the command itself.
                with suppress(OSError):
                    self.fork_for(self.listener.accept()[0])

    def wait(self) -> set[int]:
        """Return the descriptors of a new client, of a process's end, and of the clients that have left."""
        poll = select.poll()
        for own in (self.listener, self.signals):
            poll.register(own, select.POLLIN)
        for peer in self.clients.values():
            poll.register(peer, select.POLLHUP)
        return {descriptor for descriptor, _ in poll.poll()}

    def report_ends(self) -> None:
        with suppress(ChildProcessError):
            while (end := os.waitpid(-1, os.WNOHANG)) != (0, 0):
                if peer := self.clients.pop(end[0], None):
                    with peer, suppress(OSError):
                        peer.send(marshal.dumps(os.waitstatus_to_exitcode(end[1])))

    def fork_for(self, peer: socket.socket) -> None:
        if not client.is_own_user(peer):
            peer.close()
            return
        server = os.getpid()
        if child := os.fork():
            self.clients[child] = peer
            return
        status = CRASHED
        try:
            die_with_parent(server)
            self.leave()
            status = _run_for(peer, self.circumstances)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def leave(self) -> None:
        """In a forked process, let go of all that belongs to the server."""
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, *process.STOP_SIGNALS):
            signal.signal(number, signal.SIG_DFL)
        for each in (self.listener, self.signals, self.signal_writer, *self.clients.values()):
            each.close()


def _run_for(peer: socket.socket, circumstances: tuple[Any, ...]) -> int:
    """Run the client's command on its standard streams, and return the exit status."""
    try:
        peer.send(marshal.dumps((os.getpid(), circumstances)))
        request, streams, _, _ = socket.recv_fds(peer, client.LARGEST_MESSAGE, len(client.STANDARD_STREAMS))
        arguments, terminal = marshal.loads(request)
    except (ConnectionError, EOFError):
        # The client runs the command itself.
        return 0
    for stream, number in zip(streams, client.STANDARD_STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    for name in client.variables(client.TERMINAL_VARIABLES):
        del os.environ[name]
    os.environ.update(terminal)
    process.name_successor = lambda arguments: peer.send(marshal.dumps(arguments))
    sys.argv = ["tierflow", *arguments]
    try:
        entry.main()
    except SystemExit as end:
        return int(end.code or 0)
    finally:
        sys.stdout.flush()
    return 0
