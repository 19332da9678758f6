"""The ways in which programs commonly print a secret."""

import json
import re
import shlex
from base64 import b64encode
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_SHORTEST_ENCODED = 4
_BASH_ESCAPES = dict(zip("\a\b\x1b\f\n\r\t\v", "abEfnrtv", strict=True))
_URL_SAFE = str.maketrans("+/", "-_")


def spellings(secret: str) -> set[str]:
    """Return the secret and its escaped and encoded forms."""
    data = secret.encode()
    escaped = {
        secret,
        shlex.quote(secret),
        ascii(secret)[1:-1],
        repr(secret)[1:-1],
        repr(data)[2:-1],
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        re.sub(r"(\W)", r"\\\1", secret),
        secret.replace("'", r"'\''"),
        re.sub(r"[\x00-\x1f\x7f]", _bash_escape, secret),
        re.sub(r"[^ -~]", _bash_escape, secret),
    }
    encoded = {data.hex(), data.hex().upper(), *_in_urls(secret), *_in_base64(data)}
    return escaped | {text for text in encoded if len(text) >= min(_SHORTEST_ENCODED, len(data) + 2)}


def _bash_escape(match: re.Match[str]) -> str:
    """Return a character as it is escaped in bash's $'…' quoting."""
    letter = _BASH_ESCAPES.get(match[0])
    return f"\\{letter}" if letter else "".join(f"\\{byte:03o}" for byte in match[0].encode())


def _in_urls(secret: str) -> Iterator[str]:
    for text in (quote(secret), quote(secret, safe=""), quote(secret, safe="!*'()"), quote_plus(secret)):
        yield text
        yield re.sub("%..", lambda escape: escape[0].lower(), text)


def _in_base64(data: bytes) -> Iterator[str]:
    # Inside a longer text it starts at any of three alignments; the characters at its edges depend on the neighbours.
    inner = [
        b64encode(bytes(lead) + data)[skipped : (lead + len(data)) * 4 // 3] for lead, skipped in enumerate((0, 2, 3))
    ]
    for encoded in (b64encode(data), b64encode(data + b"\n"), *inner):
        yield encoded.decode()
        yield encoded.decode().translate(_URL_SAFE)
