"""The machine's own Chromium, for the tests and the README's pictures."""

import os
import shutil

from config.ports import LOOPBACK

MISSING = "no Chromium: put it on PATH, or name it in CHROMIUM"


def find_chromium():
    """The headless shell is the same engine without the browser's own interface, and much lighter."""
    names = [os.environ.get("CHROMIUM", "chromium-headless-shell"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright, program):
    # It can reach no other host. Playwright's routes could see to that too, but they turn the cache off.
    offline = ["--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"]
    return playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic", *offline])
