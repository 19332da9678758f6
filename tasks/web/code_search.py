"""Searching the code of activities, loops, templates and views."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from django.db.models import OuterRef, Subquery
from django.urls import reverse

from tasks.models import Activity, Dtp, Template, TemplateVersion
from tasks.operations.registry import TEMPLATE_KINDS
from workspaces.models import User
from workspaces.permissions import Action
from workspaces.web.datasets.searching import edited_datasets, mentions
from workspaces.web.excerpts import Excerpt, excerpt_of
from workspaces.web.navigation import Hit

PROPERTIES = {"condition": "run condition", "slice": "slice", "reporting_filter": "reporting layer filter"}
LISTS = {"loadings": "loading", "operations": "operation"}
CHUNK = 100
Code = tuple[str, str, str, int, Any]
"""A title, a context, the name and the argument of a URL, and the texts."""


def find_code(user: User, text: str, limit: int) -> Iterator[Hit]:
    def hits() -> Iterator[Hit]:
        for title, context, url_name, pk, texts in chain(*(finder(user, text) for finder in FINDERS)):
            if found := first_excerpt(texts, text):
                yield Hit(title, reverse(url_name, args=[pk]), f"{context}, line {found.line}", found)

    return islice(hits(), limit)


def first_excerpt(part: Any, text: str) -> Excerpt | None:
    """Return the first match in any text of a part of a document."""
    return next(filter(None, (excerpt_of(each, text) for each in strings_in(part))), None)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)


def in_activities(user: User, text: str) -> Iterator[Code]:
    rows = Activity.objects.permitted(user, Action.VIEW).filter(mentions("document", text)).order_by("pk")
    found = rows.values_list("pk", "code", "dtp__code", "dtp__workspace__name", "document")
    for pk, code, dtp, workspace, document in found.iterator(CHUNK):
        places = {place: document.get(key) for key, place in PROPERTIES.items()}
        places |= {
            f"{name} {n}": each for key, name in LISTS.items() for n, each in enumerate(document.get(key, ()), 1)
        }
        for place, texts in places.items():
            yield code, f"{workspace} › {dtp}, {place}", "activity_detail", pk, texts


def in_loops(user: User, text: str) -> Iterator[Code]:
    rows = Dtp.objects.permitted(user, Action.VIEW).filter(mentions("document", text)).order_by("code")
    for pk, code, workspace, head in rows.values_list("pk", "code", "workspace__name", "document").iterator(CHUNK):
        for loop in head.get("loops", ()):
            yield code, f"{workspace}, loop {loop['code']}", "dtp_detail", pk, [loop.get("for_each"), loop.get("while")]


def in_templates(user: User, text: str) -> Iterator[Code]:
    newest = TemplateVersion.objects.filter(template=OuterRef("pk")).order_by("-number").values("document")[:1]
    rows = (
        Template.objects.permitted(user, Action.VIEW).annotate(newest=Subquery(newest)).filter(mentions("newest", text))
    )
    for pk, code, workspace, document in (
        rows.order_by("code").values_list("pk", "code", "workspace__name", "newest").iterator(CHUNK)
    ):
        yield code, f"{workspace}, template", "template_detail", pk, [document.get(kind) for kind in TEMPLATE_KINDS]


def in_views(user: User, text: str) -> Iterator[Code]:
    rows = edited_datasets(user).filter(view__icontains=text).values_list("pk", "code", "workspace__name", "view")
    for pk, code, workspace, query in rows.iterator(CHUNK):
        yield code, f"{workspace}, view", "dataset_columns", pk, query


FINDERS = (in_views, in_templates, in_loops, in_activities)
