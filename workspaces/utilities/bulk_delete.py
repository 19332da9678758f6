"""Deleting rows that have very many related rows, such as runs with millions of steps."""

from typing import Any

from django.db import models
from django.db.models import QuerySet


def delete_in_bulk(rows: QuerySet[Any]) -> None:
    """Delete the rows and their related rows, with one statement for each table. Call this inside a transaction.

    Django's own cascade would load every step into memory first.
    """
    relations: list[Any] = [field for field in rows.model._meta.get_fields(include_hidden=True) if field.auto_created]
    for relation in (each for each in relations if not each.concrete):
        referring = relation.related_model._base_manager.filter(**{f"{relation.field.name}__in": rows})
        if relation.on_delete is models.CASCADE:
            delete_in_bulk(referring)
        elif relation.on_delete is models.SET_NULL:
            referring.exclude(pk__in=rows if relation.related_model is rows.model else []).update(
                **{relation.field.name: None}
            )
    rows._raw_delete(rows.db)
