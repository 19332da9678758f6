"""The machine's own Chromium, for the tests and the README's pictures."""

import os
import shutil

MISSING = "no Chromium: put it on PATH, or name it in CHROMIUM"


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright, program):
    return playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
