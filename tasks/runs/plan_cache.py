"""Plans that serve many runs. Most do, as values seldom decide what a DTP reads and writes."""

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
    """`inputs` is all that the plan is made from, apart from values."""
    if shelf := cache_entry(inputs):
        return shelf[0]
    planned = Planned(make_plan())
    if not planned.plan.rests_on_values:
        shelf.append(planned)
    return planned


@lru_cache(maxsize=16)
def cache_entry(inputs: Hashable) -> list[Planned]:
    return []
