"""Prepared statements, for the queries that every run pays for. Building one with the ORM costs five times as much."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, models

from workspaces.fields import DocumentField

Model = TypeVar("Model", bound=models.Model)


def fetch(sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[tuple[Any, ...]]:
    """One statement on Django's connection, so it takes part in `transaction.atomic`."""
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    if database.connection is None:
        database.ensure_connection()
    cursor, sql = cursor_for(database.connection, sql)
    with database.wrap_database_errors:
        return cursor.fetchall() if cursor.execute(sql, parameters).rownumber is not None else []


@lru_cache(maxsize=64)
def cursor_for(raw: psycopg.Connection[Any], sql: str) -> tuple[psycopg.Cursor[Any], str]:
    """A cursor keeps its adapters for as long as it is given the very same string."""
    # Django switches preparing off. Its own cursors never prepare, whatever this says.
    raw.prepare_threshold = 0
    return psycopg.Cursor(raw), sql


def instance(model: type[Model], pk: int) -> Model:
    sql, names, documents = reading(model)
    for row in fetch(sql, [pk]):
        pairs = zip(names, row, strict=True)
        values = [json.loads(value) if value and name in documents else value for name, value in pairs]
        return model.from_db(DEFAULT_DB_ALIAS, names, values)
    raise model.DoesNotExist(pk)  # type: ignore[attr-defined]


@cache
def reading(model: type[models.Model]) -> tuple[str, list[str], set[str]]:
    fields = model._meta.concrete_fields
    columns = ", ".join(f'"{field.column}"' for field in fields)
    documents = {field.attname for field in fields if isinstance(field, DocumentField)}
    return f"select {columns} from {model._meta.db_table} where id = %s", [each.attname for each in fields], documents
