"""Installing a server from conda-forge, and running it for the duration of a test."""

import asyncio
import fcntl
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from config import environment, programs
from config.ports import LOOPBACK
from tests.installation import wait_for


def installed(name, version):
    """Return the folder with the package's programs. It is installed once, beside the embedded servers."""
    import rattler

    cache = programs.folder().parent
    folder = cache / f"{name}-{version}"

    async def install():
        channels, platform = [environment.text("CONDA_CHANNEL", "conda-forge")], rattler.VirtualPackage.detect()
        records = await rattler.solve(channels, [f"{name} =={version}"], virtual_packages=platform)
        await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            # Playwright may have an event loop running in this thread.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, install()).result()
            (folder / "complete").touch()
    return folder / "bin"


@contextmanager
def serving(command, port, log, **options):
    """Run the server until the block ends. The block starts once the port accepts connections."""

    def is_listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        wait_for(is_listening, seconds=180, what=f"{command[0]} to listen")
        yield process
    finally:
        process.kill()
        process.wait()
