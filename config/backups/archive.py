"""The backup file: a ZIP archive with a manifest, and one member for each table's rows."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import psycopg
from pydantic import BaseModel, Field, ValidationError

from workspaces.errors import Refusal
from workspaces.exports.results import copy_out
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.names import quoted

FORMAT = 2
MANIFEST = "tierflow-backup.json"
SESSIONS = "django_session"
BLOCK = 2**20


class Rows(BaseModel):
    member: str
    table: tuple[str, str]
    columns: list[str]
    condition: str = Field(default="true", exclude=True)
    """Which rows a backup takes."""


class Format(BaseModel):
    format: int
    version: str


class Manifest(Format):
    taken_at: datetime
    encryption_keys: list[str]
    """The keys from the home. Keys from the environment are left out."""
    key_fingerprints: list[str] = []
    """Short hashes of the keys that were left out."""
    bi_port: int | None = None
    """The port of the embedded PostgreSQL."""
    migrations: list[tuple[str, str]]
    sequences: dict[str, int]
    application: list[Rows]
    tables: list[Table]
    datasets: list[Rows]


def fingerprint(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def write_rows(archive: ZipFile, connection: psycopg.Connection, rows: Rows) -> None:
    query = f"(select {column_list(rows.columns)} from {quoted(*rows.table)} where {rows.condition})"
    with archive.open(rows.member, "w", force_zip64=True) as member:
        member.writelines(copy_out(connection, query))


def read_rows(archive: ZipFile, connection: psycopg.Connection, rows: Rows) -> None:
    statement = f"copy {quoted(*rows.table)} {f'({column_list(rows.columns)})' if rows.columns else ''} from stdin"
    with archive.open(rows.member) as member, connection.cursor().copy(statement) as copy:
        while block := member.read(BLOCK):
            copy.write(block)


def is_backup(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (BadZipFile, OSError):
        return False


@contextmanager
def opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Open a backup, after verifying every checksum in it."""
    if not path.is_file():
        raise Refusal(f"There is no file {path}.")
    try:
        archive = ZipFile(path)
        text = archive.read(MANIFEST)
        if (found := Format.model_validate_json(text)).format > FORMAT:
            raise Refusal(f"{path} was written by the newer Tierflow {found.version}. Restore it with that version.")
        manifest = Manifest.model_validate_json(text)
        for rows in (*manifest.application, *manifest.datasets):
            with archive.open(rows.member) as member:
                while member.read(BLOCK):
                    pass
    except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError) as error:
        # A validation error would quote the manifest, keys included.
        cause = "its manifest is not valid" if isinstance(error, ValidationError) else error
        raise Refusal(f"{path} is damaged, or is not a Tierflow backup ({cause}). Nothing was restored.") from None
    with archive:
        yield archive, manifest
