"""A cache of plans. Most plans serve many runs, as values seldom decide what a DTP reads and writes."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache

from pydantic import TypeAdapter

from tasks.planning.plan import Plan
from workspaces.locking.turns import labels_of

PLAN = TypeAdapter(Plan)


class Planned:
    """A plan, and the forms in which the database takes it."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @cached_property
    def document(self) -> str:
        return PLAN.dump_json(self.plan, exclude_defaults=True).decode()

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        return labels_of(self.plan.resources)


def cached_plan(inputs: Hashable, make_plan: Callable[[], Plan]) -> Planned:
    """Return a cached plan, or make one. `inputs` must contain everything that the plan depends on, except values."""
    if entry := cache_entry(inputs):
        return entry[0]
    planned = Planned(make_plan())
    if not planned.plan.depends_on_values:
        entry.append(planned)
    return planned


@lru_cache(maxsize=16)
def cache_entry(inputs: Hashable) -> list[Planned]:
    return []
