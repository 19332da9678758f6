"""A test's rows as SQL."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

import psycopg

from tasks.documents.errors import DefinitionError, Place
from tasks.schema.dtp_tests import Row, columns_in
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.conversions import PLAIN_TEXT, converting
from workspaces.warehouse.names import literal, quoted

WHOLE = r"-?(?:0|[1-9]\d{0,17})"
DETECTED = {
    "integer": r"-?(?:0|[1-9]\d{0,8})",
    "bigint": WHOLE,
    "numeric": rf"{WHOLE}(?:\.\d+)?",
    "boolean": "true|false",
    **{kind: PLAIN_TEXT[kind] for kind in ("date", "timestamp", "timestamptz")},
}
"""The narrowest type comes first. A number with a leading zero is a text."""


def detected_types(rows: Collection[Row]) -> dict[str, str]:
    def detected(values: list[str]) -> str:
        fitting = (kind for kind, form in DETECTED.items() if all(re.fullmatch(form, each) for each in values))
        return next(fitting, "text") if values else "text"

    return {name: detected([value for row in rows if (value := row.get(name))]) for name in columns_in(rows)}


def select_rows(rows: Sequence[Row], types: Mapping[str, str]) -> str:
    """Return a query of the rows. Except in a text, an empty value is NULL."""
    values = [
        [row.get(name) if kind == "text" else row.get(name) or None for name, kind in types.items()] for row in rows
    ]
    columns = (
        f"{converting(f'(cells ->> {index})', name, kind)} as {quoted(name)}"
        for index, (name, kind) in enumerate(types.items())
    )
    listed = literal(json.dumps(values, ensure_ascii=False))
    return f"select {', '.join(columns)} from jsonb_array_elements({listed}::jsonb) as given (cells)"


def check_values(owner: Connection, place: Place, rows: Sequence[Row], types: Mapping[str, str]) -> None:
    """Raise at the first value that does not fit its column."""

    def problem(some: Sequence[Row], their_types: Mapping[str, str]) -> str | None:
        try:
            with owner.transaction():
                owner.execute(select_rows(some, their_types).encode())
        except psycopg.DataError as error:
            return str(error.diag.message_primary).rstrip(".")
        return None

    if not (rows and problem(rows, types)):
        return
    name, kind = next((name, kind) for name, kind in types.items() if problem(rows, {name: kind}))
    for number, row in enumerate(rows):
        if cause := problem([row], {name: kind}):
            raise DefinitionError(place.at(number, name), f"The column {name} is {kind}: {cause}.")
