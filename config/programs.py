"""PostgreSQL, Redis and bubblewrap from conda-forge, installed once into a cache that installations share."""

import fcntl
import os
import sys
from collections.abc import Callable
from pathlib import Path

from config import environment
from workspaces.errors import Refusal

VERSIONS = {"postgresql": "18.6", "redis-server": "8.8.0"} | (
    {"bubblewrap": "0.11.1"} if sys.platform == "linux" else {}
)


def folder() -> Path:
    # Under root the servers run as another user, who cannot enter root's home folder.
    default = "/var/cache/tierflow" if os.geteuid() == 0 else "~/.cache/tierflow"
    return Path(environment.text("CACHE", default)).expanduser().resolve() / "-".join(["programs", *VERSIONS.values()])


def provide(say: Callable[[str], None], required: bool = True) -> None:
    """Install the programs if needed. With outside servers they are optional: only the scripts' sandbox needs one."""
    if _are_installed() or (not required and environment.text("BWRAP")):
        return
    say(f"Downloading {', '.join(VERSIONS)} (55 MB, only this once)…")
    try:
        _install()
    except Refusal as refusal:
        if required:
            raise
        say(f"{refusal} Scripts have no sandbox until then, unless TIERFLOW_BWRAP names one.")


def _are_installed() -> bool:
    return (folder() / "complete").exists()


def _install() -> None:
    previous_mask = os.umask(0o022)
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with (folder() / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _are_installed():
                _download()
                (folder() / "complete").touch()
    except Exception as error:  # rattler's errors share no base class
        raise Refusal(
            f"Cannot install {', '.join(VERSIONS)} from conda-forge into {folder()}: {error}. "
            "Check the network, or set TIERFLOW_CACHE or TIERFLOW_CONDA_CHANNEL."
        ) from error
    finally:
        os.umask(previous_mask)


def _download() -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            [environment.text("CONDA_CHANNEL", "conda-forge")],
            [f"{name} =={version}" for name, version in VERSIONS.items()],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder(), cache_dir=folder().parent / "packages", show_progress=False)

    asyncio.run(solve_and_install())
