import json
import subprocess
from base64 import encodebytes, urlsafe_b64encode
from urllib.parse import quote_plus

import pytest

from variables.masking import Masker

SECRET = "Zq7'x\"K\\9é w\n$Rv2/Jp+4Tn8Lm"


def bash(script):
    return subprocess.check_output(["bash", "-c", script, "bash", SECRET], stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        json.dumps,
        quote_plus,
        "\n".join,
        lambda secret: secret[-9:],
        lambda secret: urlsafe_b64encode(b"a" + secret.encode()).decode(),
        lambda secret: encodebytes(b"ab" + secret.encode()).decode(),
        lambda _: bash('printf %q "$1"'),
        lambda _: bash('set -x; : "$1"'),
    ],
)
@pytest.mark.parametrize("size", [1, 5, 1000])
def test_hides_a_secret_however_it_is_spelled_and_written(spell, size):
    masker, text = Masker([SECRET]), f"<{spell(SECRET)}>"
    shown = "".join(masker.feed(text[start : start + size]) for start in range(0, len(text), size)) + masker.flush()
    assert shown == masker.mask(text)
    assert "***" in shown
    assert sum(character.isalnum() for character in shown) <= 4


def test_leaves_other_text_alone():
    assert Masker([SECRET, "pw"]).mask("loaded 12 rows with pw\n") == "loaded 12 rows with ***\n"
