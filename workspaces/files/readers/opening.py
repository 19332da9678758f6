"""Choosing a file's reader by its first bytes."""

import gzip
import zlib
from collections.abc import Collection
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from workspaces.files.options import (
    MAX_FILE_BYTES,
    MAX_FILE_COLUMNS,
    MAX_STORED_BYTES,
    MEGABYTE,
    ReadOptions,
    UnreadableFile,
    check_size,
)
from workspaces.files.parsing.cells import Source
from workspaces.utilities.option_names import option

GZIP = b"\x1f\x8b"
UNSUPPORTED_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as XLSX with no password, or as CSV",
    GZIP: "compressed with gzip twice. Unpack it first",
    b"%PDF-": "a PDF document. Save the table as CSV or XLSX",
}


def open_source(path: Path, name: str, options: ReadOptions, expected: Collection[str] = ()) -> Source:
    """Open the file with the reader for its format. The `expected` column names help to find the header."""
    try:
        if path.exists() and not path.is_file():
            raise UnreadableFile(f"{name} is a folder or a pipe. Give the path of a file.")
        check_size(name, path.stat().st_size, MAX_FILE_BYTES)
        unpacked = _unpack(path, name) if _start_of(path).startswith(GZIP) else None
        path = Path(unpacked.name) if unpacked else path
        start = _start_of(path)
    except OSError as error:
        raise UnreadableFile(f"Cannot read {name}: {error.strerror}.") from None
    source = _reader(start, path, name, options, expected)
    source.temporary_file = unpacked
    if not 0 < len(source.header) <= MAX_FILE_COLUMNS:
        raise UnreadableFile(f"{name} has {len(source.header):,} columns. The limit is 1 to {MAX_FILE_COLUMNS:,}.")
    source.ignore_columns()
    if len(source.ignored) == len(source.header):
        raise UnreadableFile(f"{option('ignore_column')} leaves no column of {name} to read.", "ignore_column")
    return source


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _unpack(path: Path, name: str) -> IO[bytes]:
    """Decompress into a temporary file, because readers need to seek and read the file again."""
    unpacked = NamedTemporaryFile(prefix="tierflow-")  # noqa: SIM115
    try:
        with gzip.open(path) as packed:
            while block := packed.read(MEGABYTE):
                unpacked.write(block)
                if unpacked.tell() > MAX_STORED_BYTES:
                    raise UnreadableFile(
                        f"{name} unpacks to over {MAX_STORED_BYTES // MEGABYTE:,} MB. Unpack it first."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableFile(f"{name} is a damaged or incomplete gzip file. Fetch it again.") from None
    unpacked.flush()
    return unpacked


def _reader(start: bytes, path: Path, name: str, options: ReadOptions, expected: Collection[str]) -> Source:
    """Return the reader for the file's format. Its library is imported only when needed."""
    for signature, explanation in UNSUPPORTED_FORMATS.items():
        if start.startswith(signature):
            raise UnreadableFile(f"{name} is {explanation}.")
    if start.startswith(b"PK\x03\x04"):
        from workspaces.files.readers.workbook import Workbook

        return Workbook(path, name, options, expected)
    if start.startswith(b"PAR1\x15"):
        from workspaces.files.readers.parquet import Parquet

        return Parquet(path, name, options)
    from workspaces.files.readers.delimited import Delimited

    return Delimited(path, name, options, expected)
