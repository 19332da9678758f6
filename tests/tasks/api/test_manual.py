import os
import re
import subprocess

from django.conf import settings

from tests.cast import unique


def test_the_first_session_works_as_printed(api, installation):
    manual = (settings.BASE_DIR / "docs/api.md").read_text()
    script, printed = (re.search(f"```{kind}\n(.*?)\n```", manual, re.DOTALL)[1] for kind in ("bash", "json"))
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script.replace("shop", unique("shop"))],
        env={"PATH": os.environ["PATH"], "TIERFLOW": installation.url, "TOKEN": api.key},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout.endswith(printed)) == (0, True), done.stdout + done.stderr
