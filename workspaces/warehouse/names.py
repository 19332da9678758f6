"""How workspaces, datasets and logins are named in PostgreSQL."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Self

from django.conf import settings

if TYPE_CHECKING:
    from workspaces.models import Workspace

TYPOLOGY_COLUMN = "typology"
PARTITION_SCHEMA = "tierflow$partitions"
STAND_IN_SCHEMA = "pg_temp"
TIME_TYPES = ("date", "timestamp", "timestamptz")
MAX_IDENTIFIER_BYTES = 63
SCHEMA_ENDINGS = ("", "_reporting", "_dev", "_dev_reporting")
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
"""The characters that PostgreSQL's text type cannot store."""
# These words must be quoted when they are used as column names.
RESERVED_WORDS = frozenset(
    re.split(
        r"\s+",
        """all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate
        collation column concurrently constraint create cross current_catalog current_date current_role current_schema
        current_time current_timestamp current_user default deferrable desc distinct do else end except false fetch for
        foreign freeze from full grant group having ilike in initially inner intersect into is isnull join lateral
        leading left like limit localtime localtimestamp natural not notnull null offset on only or order outer overlaps
        placing primary references returning right select session_user similar some symmetric system_user table
        tablesample then to trailing true union unique user using variadic verbose when where window with""",
    )
)


class Login(StrEnum):
    RUNNER = "run"
    """Reads and writes the datasets and the reporting layer. A check before each commit restricts this further."""
    READER = "read"
    """Reads the datasets and the reporting layer, for queries and previews."""
    BI = "bi"
    """Reads only the reporting layer."""


@dataclass(frozen=True, slots=True)
class Site:
    """Where SQL runs: one environment of a workspace, or a debug run on top of it."""

    schema: str
    timezone: str
    debug_run: int | None = None
    is_dry: bool = False
    """Whether a dry run's stand-ins take the place of the datasets."""

    @classmethod
    def of(cls, workspace: "Workspace", environment: str, debug_run: int | None = None, is_dry: bool = False) -> Self:
        return cls(workspace.schema(environment), workspace.timezone, debug_run, is_dry)

    @property
    def storage(self) -> str:
        """The schema in which a query finds the datasets."""
        return STAND_IN_SCHEMA if self.is_dry else self.schema

    @property
    def reporting_schema(self) -> str:
        return f"{self.schema}_reporting"

    @property
    def debug_schema(self) -> str:
        # No workspace code can contain a dollar sign.
        return f"debug${self.debug_run}"

    @property
    def search_path(self) -> list[str]:
        return [*([self.debug_schema] if self.debug_run else []), self.storage, "public"]

    def login(self, kind: Login) -> str:
        return f"{role_prefix()}{self.debug_schema if self.debug_run else self.schema}_{kind}"


def role_prefix() -> str:
    """Return the prefix of this installation's roles. Other installations may share the cluster and its roles."""
    return f"tf{hashlib.sha256(settings.DATA_DATABASE['dbname'].encode()).hexdigest()[:6]}_"


def password_of(login: str) -> str:
    """Derive a login's password from the secret key, so that every worker knows it and it is never stored.

    BI logins have separate passwords.
    """
    return hmac.new(settings.SECRET_KEY.encode(), f"login {login}".encode(), "sha256").hexdigest()


def partition_name(dataset: str, typology: str | None) -> str:
    """Return the name of the table for a typology's rows. Without a typology, this is the dataset's table."""
    name = f"{dataset}${typology}" if typology else dataset
    if len(name.encode()) <= MAX_IDENTIFIER_BYTES:
        return name
    return f"{dataset[:46]}${hashlib.sha256(name.encode()).hexdigest()[:16]}"


def overlay_names(dataset: str) -> tuple[str, str]:
    """Return the names of a debug run's tables for a dataset that it copies in slices: the rows, and their ranges."""
    # No typology starts with a space.
    return partition_name(dataset, " slices"), partition_name(dataset, " ranges")


def sql_type(column_type: str) -> str:
    return "double precision" if column_type == "double" else column_type


@lru_cache(maxsize=4096)
def quoted(*names: str) -> str:
    """Return a quoted, qualified identifier.

    It needs no connection and is cached, because the engine builds many statements per second.
    """
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def quoted_if_needed(name: str) -> str:
    """Return the name, quoted only if SQL requires it."""
    return name if re.fullmatch("[a-z_][a-z0-9_]*", name) and name not in RESERVED_WORDS else quoted(name)


def literal(text: str) -> str:
    """Return the text as an E'…' literal, whose meaning does not depend on standard_conforming_strings."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
