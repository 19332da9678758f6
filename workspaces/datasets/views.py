"""Which views read which datasets."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

from workspaces.utilities.prepared import fetch

STORED_VIEWS = """(
    select coalesce(json_object_agg(code, json_build_array(view, view_reads)), '{{}}') from workspaces_dataset
    where workspace_id = {workspace} and environment = {environment} and view <> ''
)"""


class View(NamedTuple):
    query: str
    reads: tuple[str, ...]
    """The datasets that the query names, some of which may be views."""


Views = Mapping[str, View]


def views_of(workspace_id: int, environment: str) -> dict[str, View]:
    [(stored,)] = fetch(
        f"select {STORED_VIEWS.format(workspace='%s', environment='%s')}", [workspace_id, str(environment)]
    )
    return views_from(stored)


def views_from(stored: Mapping[str, tuple[str, list[str]]]) -> dict[str, View]:
    """Convert the result of STORED_VIEWS."""
    return {code: View(query, tuple(reads)) for code, (query, reads) in stored.items()}


def with_sources(views: Views, codes: Iterable[str]) -> set[str]:
    """Return these datasets, and all that the views among them read, however deep."""
    found, waiting = set[str](), list(codes)
    while waiting:
        if (code := waiting.pop()) not in found:
            found.add(code)
            waiting += views[code].reads if code in views else ()
    return found


def views_over(views: Views, codes: Collection[str]) -> list[str]:
    """Return the views that read these datasets, however deep. Each comes after the views that it reads."""
    reached, found = set(codes), []
    for code in TopologicalSorter({code: view.reads for code, view in sorted(views.items())}).static_order():
        if code in views and not reached.isdisjoint(views[code].reads):
            reached.add(code)
            found.append(code)
    return found
