"""The files that a sandbox sees: the system's programs, Python, and the offered packages, all read-only."""

import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from tasks.sandbox.limits import MB, TEMPORARY_FOLDERS, Limits

PYTHON = Path(sys.executable if sys.prefix == sys.base_prefix else vars(sys)["_base_executable"]).resolve()
RUNTIME = Path(__file__).resolve().parent / "runtime"
RUNTIME_PARENT_INSIDE = Path("/tierflow")
PACKAGES_INSIDE = Path("/packages")
_SYSTEM = ("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share", "/bin", "/lib", "/lib64")
_HARMLESS_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache")


@dataclass(frozen=True)
class Program:
    """A module of the runtime, and what it sees beside the system. Its folders have the same paths as outside."""

    module: str
    libraries: Sequence[Path] = ()
    """Files and folders of installed packages. They take the place of the packages that scripts are offered."""
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()


SCRIPT = Program("launch")


def arguments(limits: Limits, program: Program = SCRIPT) -> list[str | Path]:
    result: list[str | Path] = ["--proc", "/proc", "--dev", "/dev"]
    for folder in TEMPORARY_FOLDERS:
        result += ["--perms", "1777", "--size", str(limits.temporary_mb * MB), "--tmpfs", folder]
    shown = [path for path in map(Path, _SYSTEM + _HARMLESS_SETTINGS) if path.exists()]
    shown += [path for path in _python() if not any(path.is_relative_to(other) for other in shown)]
    for path in shown:
        if path.is_symlink() and path.parent == Path("/"):
            result += ["--symlink", path.readlink(), path]
        else:
            result += _read_only(path, path)
    for path in _private():
        if any(other in path.parents for other in shown):
            result += ["--tmpfs", path, "--remount-ro", path]
    result += _read_only(RUNTIME, RUNTIME_PARENT_INSIDE / RUNTIME.name)
    if settings.SCRIPT_PACKAGES and not program.libraries:
        result += _read_only(settings.SCRIPT_PACKAGES, PACKAGES_INSIDE)
    for path in program.libraries:
        result += _read_only(path, PACKAGES_INSIDE / path.name)
    for path in program.readable:
        result += _read_only(path, path)
    for path in program.writable:
        result += ["--bind", path, path]
    return [*result, "--remount-ro", "/dev", "--remount-ro", "/"]


def _read_only(source: Path, target: Path) -> list[str | Path]:
    # By default, bubblewrap creates parent folders that only their owner can enter.
    return ["--dir", target.parent, "--ro-bind", source, target]


def _python() -> list[Path]:
    """Return the interpreter, and the folders with its standard library and the shared libraries that this needs."""
    folders = {Path(sys.base_prefix).resolve() / name for name in ("lib", sys.platlibdir)}
    return [PYTHON, *filter(Path.exists, sorted(folders))]


def _private() -> list[Path]:
    """Return the server's private folders, which may be inside a mounted one. None of them is inside another."""
    folders: list[str | Path] = [settings.HOME, settings.BASE_DIR, sys.prefix, *site.getsitepackages([sys.base_prefix])]
    found = {Path(folder).resolve() for folder in folders if Path(folder).is_dir()}
    found.discard(Path(sys.base_prefix).resolve())
    return sorted(path for path in found if found.isdisjoint(path.parents))
