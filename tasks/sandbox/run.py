"""Running one script to its end, and explaining why it failed."""

import marshal
import signal
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Literal

from django.conf import settings

from tasks.sandbox import processes
from tasks.sandbox.host import Host
from tasks.sandbox.limits import Limits
from tasks.sandbox.processes import Launcher, NoSandbox
from tasks.sandbox.runtime import wire
from tasks.sandbox.serving import Server
from variables.script import Script
from workspaces.errors import Refusal

Language = Literal["python", "shell"]
Start = Callable[[Sequence[int], int, Limits], AbstractContextManager[Launcher]]
_LONGEST_QUOTED_LINE = 2000
APPARMOR_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_PROFILE = "/etc/apparmor.d/tierflow-bwrap"


def run_script(
    language: Language, script: Script, host: Host, time_zone: str = "UTC", limits: Limits | None = None
) -> None:
    """Run a script, and raise a Refusal if it fails. None of its processes is left, however it ends."""
    job: dict[str, object] = {"language": language, "time_zone": time_zone}
    job |= {"source": script.source, "payload": script.payload}
    limits = limits or Limits(memory_mb=settings.SCRIPT_MEMORY_MB)
    if settings.SCRIPT_PACKAGES and not settings.SCRIPT_PACKAGES.is_dir():
        raise Refusal("TIERFLOW_SCRIPT_PACKAGES is not a folder on this worker. A system administrator can fix that.")
    start_or_refuse(
        "Scripts",
        lambda is_sandboxed: _run(processes.sandboxed if is_sandboxed else processes.trusted, job, host, limits),
    )


def start_or_refuse(what: str, start: Callable[[bool], None]) -> None:
    """Start something in the sandbox or, if there is none and scripts are trusted, without it."""
    try:
        start(True)
    except NoSandbox as reason:
        if not settings.TRUST_SCRIPTS:
            raise Refusal(
                f"{what} cannot run on this worker, because no sandbox starts there: {reason}. A system "
                f"administrator can {_remedy()}, or set TIERFLOW_TRUST_SCRIPTS=1 to run scripts without one."
            ) from None
        try:
            start(False)
        except NoSandbox as error:
            raise Refusal(f"{what} could not start: {error}") from None


def _remedy() -> str:
    with suppress(OSError):
        if settings.BWRAP and APPARMOR_RESTRICTION.read_text().strip() == "1":
            # AppArmor matches a profile by the program's real path.
            profile = f'profile tierflow-bwrap "{Path(settings.BWRAP).resolve()}" flags=(unconfined) {{ userns, }}'
            return (
                "allow the user namespaces that AppArmor restricts on this host: write "
                f"`abi <abi/4.0>, {profile}` to {APPARMOR_PROFILE} and run `apparmor_parser -r {APPARMOR_PROFILE}`"
            )
    return "fix that"


def _run(start: Start, job: dict[str, object], host: Host, limits: Limits) -> None:
    with ExitStack() as stack:
        server = Server(stack, host, limits)
        descriptors = (server.control_end.fileno(), server.reports_end.fileno())
        launcher = stack.enter_context(start(descriptors, server.output_end.fileno(), limits))
        _send_job(launcher, job | {"descriptors": descriptors})
        server.serve(launcher)
        status = launcher.process.wait()
    if not server.has_started:
        raise NoSandbox(_last_lines(server.last_output).rstrip(".") or f"it ended with status {status}")
    if launcher.exceeded_limit:
        raise Refusal(launcher.exceeded_limit)
    if status:
        error = _error(status, server)
        raise Refusal(f"{error}\n{limits.explain(error)}".strip())
    if server.lost_rows:
        raise Refusal(
            "A write was cut off before its last row. Let the script wait for what it runs in the background."
        )


def _send_job(launcher: Launcher, job: dict[str, object]) -> None:
    packages = launcher.packages and str(launcher.packages)
    job |= {"folder": launcher.folder, "packages": packages, "user": launcher.user, "rlimits": launcher.rlimits}
    assert launcher.process.stdin
    # A sandbox that failed to start reads nothing. Its output says why.
    with suppress(BrokenPipeError):
        wire.write_all(launcher.process.stdin.fileno(), wire.message(wire.REPLY, marshal.dumps(job)))


def _error(status: int, server: Server) -> str:
    """Describe the error with which a script ended.

    A report is `status TAB line TAB error NUL`. A report with a different status belongs to an ignored error.
    """
    last = server.last_reports.decode(errors="replace").removesuffix("\0").rpartition("\0")[2]
    reported, _, rest = last.partition("\t")
    line, _, error = rest.partition("\t") if reported == str(status) else ("", "", "")
    where = f" (line {line})" if line else ""
    if error:
        return error + where
    ending = f"ended with status {status}"
    with suppress(ValueError):
        ending += f", {signal.Signals(status - 128).name}"
    printed = _last_lines(server.last_output)
    return f"The script {ending}{where}" + (f": {printed}" if printed else ".")


def _last_lines(output: str) -> str:
    """Return the last lines of the output. Lines are never cut, as part of a secret could not be masked."""
    return "\n".join(line for line in output.strip().split("\n")[-3:] if len(line) <= _LONGEST_QUOTED_LINE)
