"""Prepared statements, for the queries that every run pays for. Building one with the ORM costs five times as much."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import psycopg
from django.db import connection, models

from workspaces.fields import DocumentField

Model = TypeVar("Model", bound=models.Model)


def fetch(sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[tuple[Any, ...]]:
    """One statement on Django's connection, so it takes part in `transaction.atomic`."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    raw = connection.connection
    # Django switches preparing off. Its own cursors never prepare, whatever this says.
    raw.prepare_threshold = 0
    with connection.wrap_database_errors:
        cursor = psycopg.Cursor(raw).execute(sql, parameters)
        return cursor.fetchall() if cursor.rownumber is not None else []


def instance(model: type[Model], pk: int) -> Model:
    fields = model._meta.concrete_fields
    columns = ", ".join(f'"{field.column}"' for field in fields)
    for row in fetch(f"select {columns} from {model._meta.db_table} where id = %s", [pk]):
        values = [
            json.loads(value) if value and isinstance(field, DocumentField) else value
            for field, value in zip(fields, row, strict=True)
        ]
        return model.from_db(connection.alias, [field.attname for field in fields], values)
    raise model.DoesNotExist(pk)  # type: ignore[attr-defined]
