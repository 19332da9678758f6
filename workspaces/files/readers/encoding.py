"""Detecting a text file's encoding."""

import codecs
import re
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from workspaces.files.options import MEGABYTE, UnreadableFile, quote_value
from workspaces.utilities.option_names import option

WESTERN = "cp1252"
CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac-roman", "cp850", "cp866", "koi8-r"),
)
MIN_CONFIDENCE = 0.002
LONE_SYMBOL = re.compile(rb"(?<![A-Za-z\x80-\xff])\xa0?[\x80\x96\x97\xa3\xa5\xa7\xb0]?\xa0?(?![A-Za-z\x80-\xff])")
"""Matches symbols such as € and £ outside words. The detector only recognises words."""


def find_encoding(path: Path, name: str) -> str:
    sample = _detection_sample(path)
    if not sample:
        return "utf_8"
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=CANDIDATES, compat_names=False)
    if not guesses[0]["encoding"]:
        raise not_text_error(name)
    # Encodings that produce the same text count as one candidate.
    readings: dict[str, tuple[str, float]] = {}
    western = sample.decode(WESTERN, "replace")
    for guess in guesses:
        encoding = codecs.lookup(guess["encoding"] or WESTERN).name.removesuffix("-sig").replace("-", "_")
        text = sample.decode(encoding, "replace")
        readings.setdefault(text, (WESTERN if text == western else encoding, guess["confidence"]))
    (text, (encoding, score)), *alternatives = readings.items()
    if encoding.startswith("utf") or not alternatives:
        return encoding
    if LONE_SYMBOL.sub(b"", sample).isascii():
        return WESTERN
    second_text, (second, second_score) = alternatives[0]
    if score > max(MIN_CONFIDENCE, second_score * _required_margin(encoding, sample)):
        return encoding
    one, other = next(pair for pair in zip(text.split(" "), second_text.split(" "), strict=False) if len(set(pair)) > 1)
    raise UnreadableFile(
        f"The encoding of {name} is unclear. It contains {quote_value(one.strip())} as {encoding}, "
        f"and {quote_value(other.strip())} as {second}. Choose the right one with {option('encoding')}, "
        "or save the file as UTF-8.",
        "encoding",
    )


def _required_margin(encoding: str, sample: bytes) -> float:
    """Return the factor by which the best score must exceed the second best.

    A few letters are weak evidence, especially for encodings that are less common than the Western one.
    """
    letters = sum(byte > 127 for byte in sample)
    return 1 + 0.15 / letters**2 if encoding == WESTERN else 1.1 + 10 / letters


def not_text_error(name: str) -> UnreadableFile:
    return UnreadableFile(
        f"{name} is not a CSV, TSV, XLSX or Parquet file. If it is text, set {option('encoding')}.", "encoding"
    )


def _detection_sample(path: Path) -> bytes:
    """Return a sample for the detector: the first non-ASCII cells, or the start of a UTF-16 or UTF-32 file."""
    with path.open("rb") as file:
        if (start := file.peek(4)[:4]).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start:
            return file.read(MEGABYTE)
        for block in iter(partial(file.read, MEGABYTE), b""):
            if not block.isascii():
                cells = dict.fromkeys(re.split(rb'[\r\n\t,;"]', block + file.readline(MEGABYTE)))
                return b"".join(islice((cell + b" " for cell in cells if not cell.isascii()), 1000))
    return b""
