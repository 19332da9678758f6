"""Prepared statements for the queries that every run makes. Building them with the ORM takes five times as long."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, models

from workspaces.fields import DocumentField

Model = TypeVar("Model", bound=models.Model)


def fetch(sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[tuple[Any, ...]]:
    """Run one statement and return its rows. It uses Django's connection, so `transaction.atomic` applies."""
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    if database.connection is None:
        database.ensure_connection()
    cursor, sql = cursor_for(database.connection, sql)
    with database.wrap_database_errors:
        return cursor.fetchall() if cursor.execute(sql, parameters).rownumber is not None else []


@lru_cache(maxsize=64)
def cursor_for(raw: psycopg.Connection[Any], sql: str) -> tuple[psycopg.Cursor[Any], str]:
    """Return a cached cursor and SQL string. A cursor reuses its adapters only for the same string object."""
    # Django disables prepared statements. Enabling them does not affect its own cursors, which never prepare.
    raw.prepare_threshold = 0
    return psycopg.Cursor(raw), sql


def columns_of(model: type[models.Model]) -> str:
    """Return the model's columns as a select list, in the order that `instance_from` expects."""
    return ", ".join(f'{model._meta.db_table}."{field.column}"' for field in model._meta.concrete_fields)


def instance_from(model: type[Model], values: Iterator[Any]) -> Model:
    """Build a model instance, consuming one value for each of its columns."""
    fields = model._meta.concrete_fields
    row = [
        json.loads(value) if value and isinstance(field, DocumentField) else value
        for field, value in zip(fields, values, strict=False)
    ]
    return model.from_db(DEFAULT_DB_ALIAS, [field.attname for field in fields], row)
