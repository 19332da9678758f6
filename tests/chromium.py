"""The machine's own Chromium, for the tests and the README's pictures."""

import os
import shutil

from config.ports import LOOPBACK

MISSING = "no Chromium: put it on PATH, or name it in CHROMIUM"


def find_chromium():
    """Return the path of Chromium, or None. The headless shell is preferred, because it is much lighter."""
    names = [os.environ.get("CHROMIUM", "chromium-headless-shell"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright, program):
    # Block all other hosts. Playwright's routes could do this too, but they turn the cache off.
    offline = ["--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"]
    return playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic", *offline])
