"""Starting and ending a script's processes: in bubblewrap, or directly where scripts are trusted."""

import json
import os
import platform
import re
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from django.conf import settings

from tasks.sandbox import mounts, seccomp
from tasks.sandbox.limits import MB, Limits
from tasks.sandbox.mounts import SCRIPT, Program

_NOBODY = 65534
_MONITOR_SECONDS = 0.05
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--hostname", "sandbox", "--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
)
_GROUP_LEADER = ("/bin/sh", "-c", "read -r _; kill -s KILL 0")


class NoSandbox(Exception):
    """No sandbox can start on this host. The message is the reason."""


@dataclass
class Launcher:
    """The first process of a script, which waits for its job on standard input."""

    process: subprocess.Popen[bytes]
    folder: str
    packages: Path | None
    user: int | None = None
    rlimits: dict[str, int] = field(default_factory=dict)
    exceeded_limit: str = ""


@contextmanager
def trusted(descriptors: Sequence[int], output: int, limits: Limits) -> Iterator[Launcher]:
    with (
        TemporaryDirectory(prefix="tierflow-script-") as folder,
        _start(_python(mounts.RUNTIME.parent), descriptors, output) as process,
    ):
        try:
            yield Launcher(process, folder, settings.SCRIPT_PACKAGES)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def sandboxed(descriptors: Sequence[int], output: int, limits: Limits) -> Iterator[Launcher]:
    user = _NOBODY if settings.BWRAP and _is_real_root() else None
    with ExitStack() as stack:
        process, first = _start_sandbox(stack, SCRIPT, descriptors, output, limits, user)
        packages = mounts.PACKAGES_INSIDE if settings.SCRIPT_PACKAGES else None
        launcher = Launcher(process, "/tmp", packages, user, _rlimits(limits))
        if first:
            stack.enter_context(_monitored(launcher, first, limits))
        yield launcher


@contextmanager
def serving(
    program: Program, descriptors: Sequence[int], output: int, is_sandboxed: bool
) -> Iterator[tuple[subprocess.Popen[bytes], int, list[str]]]:
    """Start one of Tierflow's own programs. Yield its process, its id and the folders in which it finds its libraries.

    It keeps the worker's user, without any capability, because it must read that user's private files.
    """
    with ExitStack() as stack:
        if is_sandboxed:
            process, first = _start_sandbox(stack, program, descriptors, output, Limits(temporary_mb=16), None)
            yield process, first or process.pid, [str(mounts.PACKAGES_INSIDE)]
        else:
            command = _python(mounts.RUNTIME.parent, program)
            process = stack.enter_context(_start(command, descriptors, output, _guarded_group(stack)))
            stack.callback(process.kill)
            yield process, process.pid, sorted({str(path.parent) for path in program.libraries})


def _start_sandbox(
    stack: ExitStack, program: Program, descriptors: Sequence[int], output: int, limits: Limits, user: int | None
) -> tuple[subprocess.Popen[bytes], int | None]:
    """Start bubblewrap. Return its process and, unless it failed at once, the id of the first process inside."""
    if not settings.BWRAP or platform.machine() not in seccomp.ARCHITECTURES:
        raise NoSandbox("the sandbox needs Linux on x86-64 or ARM64")
    inside = [*mounts.arguments(limits, program), *_python(mounts.RUNTIME_PARENT_INSIDE, program)]
    try:
        return _start_bubblewrap(stack, inside, descriptors, output, user)
    except OSError as error:
        raise NoSandbox(str(error)) from error


def _start_bubblewrap(
    stack: ExitStack, inside: Sequence[str | Path], descriptors: Sequence[int], output: int, user: int | None
) -> tuple[subprocess.Popen[bytes], int | None]:
    (rules, rules_end), (info, info_end), (gate, gate_end) = (pipe(stack) for _ in range(3))
    with rules_end:
        rules_end.write(seccomp.program(platform.machine()))
    command: list[str | Path] = [str(settings.BWRAP), *_ISOLATION]
    command += ["--seccomp", str(rules.fileno()), "--info-fd", str(info_end.fileno())]
    passed = [*descriptors, rules.fileno(), info_end.fileno()]
    if user:
        command += ["--userns-block-fd", str(gate.fileno()), "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        passed.append(gate.fileno())
    process = stack.enter_context(_start([*command, *inside], passed, output, _guarded_group(stack)))
    info_end.close()
    first = json.loads(info.read() or "{}").get("child-pid")
    stack.callback(_kill, process, first)
    if first and user:
        # Root builds the sandbox, as Python may be in its home. The script runs as nobody, so that limits apply.
        for table in ("uid_map", "gid_map"):
            Path(f"/proc/{first}/{table}").write_text(f"0 0 1\n{user} {user} 1\n")
        gate_end.write(b"go")
    return process, first


def _guarded_group(stack: ExitStack) -> int:
    """Create a process group that its leader kills when the worker disconnects or dies.

    Bubblewrap's child is tied to its parent only once the sandbox is built. If orphaned earlier, it would never end.
    """
    leader = subprocess.Popen(_GROUP_LEADER, stdin=subprocess.PIPE, cwd="/", env={}, process_group=0)
    return stack.enter_context(leader).pid


def pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return stack.enter_context(os.fdopen(reading, "rb", 0)), stack.enter_context(os.fdopen(writing, "wb", 0))


def _python(runtime_parent: Path, program: Program = SCRIPT) -> list[str | Path]:
    start = f"import sys; sys.path.append(sys.argv.pop()); from runtime.{program.module} import main; "
    start += "sys.path.pop(); main()"
    # Columns in the compiled code do not match the author's lines, so tracebacks must not point at any.
    return [mounts.PYTHON, "-ISBu", "-Xutf8", "-Xno_debug_ranges", "-c", start, runtime_parent]


def _start(
    command: Sequence[str | Path], descriptors: Sequence[int], output: int, group: int | None = None
) -> subprocess.Popen[bytes]:
    """Start a command in the given process group, or else in a new session."""
    return subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        pass_fds=descriptors,
        cwd="/",
        env={"LANG": "C.UTF-8"},
        process_group=group,
        start_new_session=group is None,
    )


def _is_real_root() -> bool:
    """Return whether this process is the real root. Root in a namespace without other users is an ordinary user."""
    return os.geteuid() == 0 and sum(map(int, Path("/proc/self/uid_map").read_text().split()[2::3])) > _NOBODY


def _rlimits(limits: Limits) -> dict[str, int]:
    """Return the kernel limits that apply between the monitor's checks. They are higher, as they count reservations."""
    rlimits = {"RLIMIT_DATA": 2 * limits.memory_mb * MB, "RLIMIT_NOFILE": 1024, "RLIMIT_CORE": 0}
    # Older kernels count the user's processes outside the sandbox too.
    if [int(part) for part in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]:
        rlimits["RLIMIT_NPROC"] = limits.processes + 8
    return rlimits


def _kill(process: subprocess.Popen[bytes], first: int | None) -> None:
    """Kill the sandbox's first process. The kernel then ends all the others, and bubblewrap exits after that."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(first or process.pid, signal.SIGKILL)


@contextmanager
def _monitored(launcher: Launcher, first: int, limits: Limits) -> Iterator[None]:
    """Monitor the limits in a separate thread, because they must also apply while the worker waits for a query."""
    root, done = Path(f"/proc/{first}/root"), threading.Event()

    def watch() -> None:
        while not done.wait(_MONITOR_SECONDS):
            # Until the sandbox is built, its root is still the server's.
            if os.access(f"{root}{mounts.RUNTIME_PARENT_INSIDE}/runtime", os.F_OK) and (
                limit := limits.exceeded_in(root)
            ):
                launcher.exceeded_limit = limit
                _kill(launcher.process, first)
                return

    thread = threading.Thread(target=watch, name="script-limits", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
