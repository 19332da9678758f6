"""Checks of levels, cycles and call depth, within a DTP and between DTPs."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.links import Links, link_uses
from tasks.documents.errors import DefinitionError, Place
from tasks.planning.order import Cycle, list_order
from tasks.schema.spec import MAX_CALL_DEPTH


def check_shape(dtp: Outline, saved: set[str]) -> None:
    """Check levels and cycles. Errors point to one of the changed activities, `saved`, where possible."""
    check_loop_levels(dtp, saved)
    # Only an activity that has upstreams, or shares a loop with one, can be part of a cycle.
    linked = [activity for activity in dtp.activities.values() if activity.after or activity.loop]
    if not any(activity.code in saved for activity in linked):
        return
    try:
        list_order(linked)
    except Cycle as cycle:
        reported = min(saved) if len(saved) == 1 else cycle.activity
        raise DefinitionError(Place(dtp.head.code, reported, path=("after",)), str(cycle)) from None


def check_loop_levels(dtp: Outline, saved: set[str]) -> None:
    levels = defaultdict(list)
    for activity in dtp.activities.values():
        if activity.loop:
            levels[activity.loop].append(activity.level)
    by_level = sorted(dtp.activities.values(), key=lambda activity: activity.level)
    ranks = [activity.level for activity in by_level]
    for loop, own in levels.items():
        low, high = min(own), max(own)
        spanned = by_level[bisect_left(ranks, low) : bisect_right(ranks, high)] if low < high else []
        if outsider := next((activity for activity in spanned if activity.loop != loop), None):
            reported = next((one for one in [outsider, *spanned] if one.code in saved), outsider)
            problem = (
                f"The loop {loop} spans the levels {low} to {high} and cannot share them, but {outsider.code} "
                f"is at level {outsider.level}. Put it into the loop, or at another level."
            )
            raise DefinitionError(Place(dtp.head.code, reported.code, path=("level",)), problem)


def check_between_dtps(catalog: Catalog) -> None:
    awaits = {code: links.awaits for code, links in catalog.links.items()}
    waiting = "These DTPs would wait for each other in a cycle: {}. Remove one upstream."
    dependency_order(catalog, awaits, "after", waiting)
    recursion = "Recursion is not allowed, and these DTPs call each other in a cycle: {}. Remove one call."
    chains: dict[str, list[str]] = {}
    for code in dependency_order(catalog, catalog.calls, "call", recursion):
        chains[code] = [code, *max((chains[called] for called in catalog.calls.get(code, ())), key=len, default=[])]
        if len(chains[code]) > MAX_CALL_DEPTH + 1:
            problem = f"The calls from {code} down to {chains[code][-1]} are nested deeper than {MAX_CALL_DEPTH}."
            raise DefinitionError(
                link_place(catalog, chains[code], "call"), f"{problem} Call some of them from the first DTP."
            )
    if any(awaits.values()):
        dependency_order(catalog, catalog.awaits, "after", waiting)


def dependency_order(catalog: Catalog, edges: dict[str, set[str]], key: str, problem: str) -> list[str]:
    try:
        return list(TopologicalSorter(edges).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise DefinitionError(link_place(catalog, cycle, key), problem.format(" → ".join(cycle))) from None


def link_place(catalog: Catalog, chain: list[str], key: str) -> Place:
    """Locate an activity that is being saved and links one DTP of the chain to the next."""
    for code, following in pairwise(chain):
        draft = catalog.drafts.get(code)
        for activity in draft.activities.values() if draft else ():
            links = Links.of(link_uses(activity))
            if following in (links.calls if key == "call" else links.awaits):
                return Place(code, activity.code, path=(key,))
    return Place(chain[0])
