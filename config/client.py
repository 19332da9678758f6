"""The first step of the `tierflow` command: have the running installation's command server run it, if that is possible.

Importing Django takes longer than most commands need for their work. The server has done it already, and forks a
process that works on this one's standard streams. This module imports as little as it can, for the same reason.
"""

import locale
import marshal
import os
import resource
import signal
import socket
import sys

from config import VERSION, environment

# These name no file and ask no question, so it does not matter which process runs them.
SERVED_COMMANDS = frozenset(
    {"run", "status", "resume", "cancel", "plan", "query", "history", "undo", "lock", "unlock", "lineage", "rename"}
    | {"schedule", "backlog", "stewards", "withdraw", "forget", "grant", "revoke", "adduser"}
)
SOCKET_NAME = "commands.sock"
STANDARD_STREAMS = (0, 1, 2)
LARGEST_MESSAGE = 2**17
GREETING_SECONDS = 1
# The beginnings of the names of environment variables. The first are read once, and the second for each command.
SETTING_VARIABLES = ("TIERFLOW_", "PG", "SSL_", "PYTHONPATH", "TMPDIR")
TERMINAL_VARIABLES = ("TERM", "COLUMNS", "LINES", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "TTY_")
LIMITS = (resource.RLIMIT_FSIZE, resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_CPU)


def main() -> None:
    started = sys.argv[1:2] and sys.argv[1] in SERVED_COMMANDS and _start_on_server(sys.argv[1:])
    successor = _wait(*started) if started else []
    from config import entry

    if started:
        entry.continue_with(successor)
    else:
        entry.main()


def circumstances() -> tuple[object, ...]:
    """Return all that must be equal in the server and here, so that a command does the same in both."""
    settings = variables(SETTING_VARIABLES)
    # The socket lies in the home, however its path is spelled.
    settings.pop("TIERFLOW_HOME", None)
    program = VERSION, os.path.realpath(__file__), sys.prefix
    limits = [resource.getrlimit(each) for each in LIMITS]
    process_ids = os.readlink("/proc/self/ns/pid")  # noqa: PTH115 (pathlib is slow to import)
    return program, settings, limits, process_ids, locale.getencoding(), sys.getfilesystemencoding()


def variables(beginnings: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(beginnings)}


def socket_address(home: int) -> str:
    """Return the socket's path through the home's descriptor, because a socket's path must be short."""
    return f"/proc/self/fd/{home}/{SOCKET_NAME}"


def is_own_user(peer: socket.socket) -> bool:
    _process, user, _group = memoryview(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)).cast("I")
    return user == os.geteuid()


def _start_on_server(arguments: list[str]) -> tuple[socket.socket, int] | None:
    """Return the connection and the id of the process that runs the command, or None if nothing has been started."""
    if sys.platform != "linux":
        return None
    try:
        # The socket must not take the number of a closed stream.
        for stream in STANDARD_STREAMS:
            os.fstat(stream)
        server = _connect()
        if not is_own_user(server):
            return None
        process, its_circumstances = marshal.loads(server.recv(LARGEST_MESSAGE))
        request = marshal.dumps((arguments, variables(TERMINAL_VARIABLES)))
        if its_circumstances != circumstances() or len(request) > LARGEST_MESSAGE:
            return None
        server.settimeout(None)
        socket.send_fds(server, [request], STANDARD_STREAMS)
    except (OSError, EOFError, ValueError):
        return None
    return server, process


def _connect() -> socket.socket:
    home = os.open(environment.home(), os.O_PATH)
    try:
        server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        server.settimeout(GREETING_SECONDS)
        server.connect(socket_address(home))
        return server
    finally:
        os.close(home)


def _wait(server: socket.socket, process: int) -> list[str]:
    """End as that process ends. If the server stops first, return the arguments of the successor that it named."""
    _pass_on_signals(process)
    successor: list[str] = []
    try:
        while message := server.recv(LARGEST_MESSAGE):
            if isinstance(news := marshal.loads(message), int):
                _end_with(news)
            successor = news
    except ConnectionError:
        pass
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    return successor


def _pass_on_signals(process: int) -> None:
    def pass_on(number: int, _frame: object) -> None:
        try:
            # The process is not in this terminal's session, so only SIGSTOP can pause it.
            os.kill(process, signal.SIGSTOP if number == signal.SIGTSTP else number)
            if number == signal.SIGTSTP:
                signal.raise_signal(signal.SIGSTOP)
                os.kill(process, signal.SIGCONT)
        except ProcessLookupError:
            pass

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)


def _end_with(status: int) -> None:
    """Exit with this status or, if it is negative, by that signal."""
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    # The first process of a container is immune to its own signals.
    os._exit(status if status >= 0 else 128 - status)
