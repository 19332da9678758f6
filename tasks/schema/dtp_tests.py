"""The part of a DTP's schema that describes its tests."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tasks.documents.codes import Code
from tasks.schema.yaml_text import PlainNull
from variables.spec import Name
from workspaces.spec import ColumnType, Description, Exact, Label, Spec, scalar_as_text

OUTPUT_KEYS = ("given_outputs", "expect_outputs")
MAX_TESTS = 200
MAX_ROWS = 1_000
MAX_TABLES = 200
MAX_CHARACTERS = 2_000_000
"""Of all tests of a DTP, as JSON. They are part of its own document, which many pages read."""


def cell_of(written: object) -> object:
    return None if isinstance(written, PlainNull) else scalar_as_text(written)


Value = Annotated[Exact, BeforeValidator(scalar_as_text)]
Cell = Annotated[Exact | None, BeforeValidator(cell_of)]
Row = dict[Label, Cell]
"""A column that is left out is NULL."""
Rows = Annotated[tuple[Row, ...], Field(max_length=MAX_ROWS)]


class SourceSpec(Spec):
    """The rows that stand in for an upload, a connection or a store."""

    activity: Exact = Field(description="A code, or dtp/code in a DTP that is called.")
    loading: int | None = Field(default=None, ge=1, description="Its number, if the activity has several.")
    types: dict[Label, ColumnType] = Field(default={}, description="Other columns get the target's, or are detected.")
    rows: Rows = ()


class DtpTestSpec(Spec):
    code: Code
    description: Description = ""
    date: Exact | None = Field(default=None, description="The business date, as 2026-11-30.")
    only: tuple[Exact, ...] = Field(default=(), description="The activities to run. Empty: all.")
    parameters: dict[Name, Value] = {}
    globals: dict[Name, Value] = Field(default={}, description="Controlled and secret globals have only these values.")
    variables: dict[Name, Value] = Field(default={}, description="The workspace's stored variables.")
    given: dict[Exact, Rows] = Field(default={}, max_length=MAX_TABLES, description="By dataset. Others are empty.")
    types: dict[Exact, dict[Label, ColumnType]] = Field(
        default={}, max_length=MAX_TABLES, description="Of shared datasets, for where their workspace is missing."
    )
    sources: tuple[SourceSpec, ...] = Field(default=(), max_length=MAX_TABLES)
    given_outputs: dict[Exact, dict[Name, Value]] = Field(default={}, description="Of upstreams that do not run.")
    expect: dict[Exact, Rows] = Field(default={}, max_length=MAX_TABLES, description="By dataset, in any order.")
    expect_outputs: dict[Exact, dict[Name, Cell]] = Field(default={}, description="By activity.")
    expect_failure: Exact | None = Field(default=None, min_length=1, description="A part of the run's error.")


def columns_in(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def rename_keys(holder: dict[str, Any], new_name: Callable[[str], str]) -> None:
    """Rename a mapping's keys in place, and keep their order."""
    entries = [(new_name(name), value) for name, value in holder.items()]
    holder.clear()
    holder.update(entries)


def rename_activities(test: dict[str, Any], new_name: Callable[[str], str]) -> None:
    """Change the names of activities in a test's document."""
    for source in test.get("sources", ()):
        source["activity"] = new_name(source["activity"])
    for key in test.keys() & OUTPUT_KEYS:
        rename_keys(test[key], new_name)
    if "only" in test:
        test["only"] = list(map(new_name, test["only"]))
