"""Searching for datasets, columns, their descriptions and the queries of views."""

import json
from collections.abc import Iterator
from itertools import islice

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import IContains
from django.urls import reverse

from workspaces.models import Dataset, Environment, User, Workspace
from workspaces.permissions import Action
from workspaces.web.excerpts import excerpt_of
from workspaces.web.navigation import SEARCH, Hit, SearchProvider


def mentions(field: str, text: str) -> Q:
    """Return a cheap filter on a document's JSON. It also passes keys, so the caller checks each row."""
    return Q(IContains(Cast(field, TextField()), json.dumps(text, ensure_ascii=False)[1:-1]))


def edited_datasets(user: User) -> QuerySet[Dataset]:
    datasets = Dataset.objects.permitted(user, Action.VIEW).order_by("code", "pk")
    return datasets.exclude(workspace__mode=Workspace.Mode.DEV_PROD, environment=Environment.PROD)


def find_columns(user: User, text: str, limit: int) -> Iterator[Hit]:
    """Find columns by name, by `dataset.column` or by description."""
    code, dot, column = text.partition(".")
    rule = mentions("columns", text) | mentions("column_properties", text)
    rule |= Q(code__iendswith=code) & mentions("columns", column) if dot and code else Q()
    rows = (
        edited_datasets(user).filter(rule).values_list("pk", "code", "workspace__name", "columns", "column_properties")
    )

    def hits() -> Iterator[Hit]:
        for pk, dataset, workspace, columns, properties in rows.iterator(chunk_size=200):
            for name, kind in columns.items():
                described = excerpt_of(properties.get(name, {}).get("description", ""), text)
                if described or text.lower() in (f"{dataset}.{name}" if dot else name).lower():
                    yield Hit(
                        f"{dataset}.{name}", reverse("dataset_columns", args=[pk]), f"{workspace}, {kind}", described
                    )

    return islice(hits(), limit)


SEARCH.append(SearchProvider("Columns", "view-columns", 35, find_columns))
