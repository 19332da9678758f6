"""Reading the results that results.sql keeps for reuse."""

from collections.abc import Collection
from typing import NamedTuple

from workspaces.warehouse.connections import connect_as_owner


class KeptResult(NamedTuple):
    fingerprint: str
    run: int
    receipt: str
    is_current: bool
    """Whether the datasets that the activity read and wrote are as it left them."""


def kept_results(activities: Collection[str]) -> dict[str, KeptResult]:
    query = """
        select activity, fingerprint, run, receipt, (state = tierflow.state_of(parts)) is true
        from tierflow.results where activity = any(%s)
    """
    with connect_as_owner() as owner:
        return {activity: KeptResult(*rest) for activity, *rest in owner.execute(query, [list(activities)])}
