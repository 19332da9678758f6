"""The machine's own Chromium, for the tests and the README's pictures."""

import os
import shutil

from config.ports import LOOPBACK

MISSING = "no Chromium: put it on PATH, or name it in CHROMIUM"
# The timeout of every wait in a browser. Only a failing test reaches it, so it allows for a very busy machine.
PATIENCE_MS = 60_000
# A page is shown before its scripts have run. Playwright waits for a disabled control, so it cannot act too early.
DISABLE_WHILE_LOADING = """
new MutationObserver((_, observer) => {
  if (!document.documentElement) return;
  document.documentElement.ariaDisabled = "true";
  observer.disconnect();
}).observe(document, { childList: true });
addEventListener("load", () => (document.documentElement.ariaDisabled = null));
"""


def find_chromium():
    """Return the path of Chromium, or None. The headless shell is preferred, because it is much lighter."""
    names = [os.environ.get("CHROMIUM", "chromium-headless-shell"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright, program):
    # Block all other hosts. Playwright's routes could do this too, but they turn the cache off.
    offline = ["--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"]
    return playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic", *offline])


def new_context(browser, base_url):
    context = browser.new_context(base_url=base_url, viewport={"width": 1440, "height": 900})
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(DISABLE_WHILE_LOADING)
    return context
