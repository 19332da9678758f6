"""Finding a text file's encoding."""

import codecs
import re
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from workspaces.files.options import MEGABYTE, Unreadable, shown

WESTERN = "cp1252"
CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac-roman", "cp850", "cp866", "koi8-r"),
)
MIN_CONFIDENCE = 0.002
LONE_SIGN = re.compile(rb"(?<![A-Za-z\x80-\xff])\xa0?[\x80\x96\x97\xa3\xa5\xa7\xb0]?\xa0?(?![A-Za-z\x80-\xff])")
"""Signs such as € and £ outside words. The detector knows only words."""


def find_encoding(path: Path, name: str) -> str:
    sample = _telling_bytes(path)
    if not sample:
        return "utf_8"
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=CANDIDATES, compat_names=False)
    if not guesses[0]["encoding"]:
        raise not_text(name)
    # Encodings that give the same text are no rivals.
    readings: dict[str, tuple[str, float]] = {}
    western = sample.decode(WESTERN, "replace")
    for guess in guesses:
        encoding = codecs.lookup(guess["encoding"] or WESTERN).name.removesuffix("-sig").replace("-", "_")
        text = sample.decode(encoding, "replace")
        readings.setdefault(text, (WESTERN if text == western else encoding, guess["confidence"]))
    (text, (encoding, score)), *rivals = readings.items()
    if encoding.startswith("utf") or not rivals:
        return encoding
    if LONE_SIGN.sub(b"", sample).isascii():
        return WESTERN
    rival_text, (rival, rival_score) = rivals[0]
    if score > max(MIN_CONFIDENCE, rival_score * _lead_needed(encoding, sample)):
        return encoding
    one, other = next(pair for pair in zip(text.split(" "), rival_text.split(" "), strict=False) if len(set(pair)) > 1)
    raise Unreadable(
        f"The encoding of {name} is unclear. It holds {shown(one.strip())} as {encoding}, and {shown(other.strip())} "
        f"as {rival}. Give the right one with --encoding, or save the file as UTF-8.",
        "encoding",
    )


def _lead_needed(encoding: str, sample: bytes) -> float:
    """Over the next reading. A few letters prove little, and least for an encoding that is rarer than the Western."""
    letters = sum(byte > 127 for byte in sample)
    return 1 + 0.15 / letters**2 if encoding == WESTERN else 1.1 + 10 / letters


def not_text(name: str) -> Unreadable:
    return Unreadable(f"{name} is not a CSV, TSV, XLSX or Parquet file. If it is text, give --encoding.", "encoding")


def _telling_bytes(path: Path) -> bytes:
    """The first cells that are not ASCII, which may be in the last row. UTF-16 and UTF-32 show at the start."""
    with path.open("rb") as file:
        if (start := file.peek(4)[:4]).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start:
            return file.read(MEGABYTE)
        for block in iter(partial(file.read, MEGABYTE), b""):
            if not block.isascii():
                cells = dict.fromkeys(re.split(rb'[\r\n\t,;"]', block + file.readline(MEGABYTE)))
                return b"".join(islice((cell + b" " for cell in cells if not cell.isascii()), 1000))
    return b""
