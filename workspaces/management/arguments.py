"""Text from the command line, where arguments and file names are bytes of unknown encoding."""

import locale
import os
from argparse import ArgumentTypeError
from contextlib import suppress
from pathlib import Path


def text_of(argument: str) -> str:
    """Read an argument as UTF-8 or, if it is not valid UTF-8, in the locale's encoding."""
    for encoding in ("utf-8", locale.getencoding()):
        with suppress(UnicodeDecodeError):
            return os.fsencode(argument).decode(encoding)
    raise ArgumentTypeError("it is not valid text. Write it in UTF-8, or set LANG to the locale of its encoding")


def name_of(path: Path) -> str:
    """Return a file's name as text that can be stored. Any name is accepted."""
    try:
        return text_of(path.name)
    except ArgumentTypeError:
        return os.fsencode(path.name).decode(errors="replace")
