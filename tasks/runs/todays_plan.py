"""The plan that a run would get today with its default parameters, for pages and for the checks before a publish."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.db.models import Max
from django.utils import timezone

from tasks.definition.freezing import snapshots_to_run
from tasks.models import Dtp
from tasks.planning.context import GlobalReader, planning_context_of
from tasks.planning.plan import Plan
from tasks.planning.planner import make_plan
from tasks.planning.static_scope import PlanningContext
from tasks.runs.context import definition_of
from variables.dates import RunTimes
from variables.models import GlobalValue


@dataclass(frozen=True)
class PlanInputs:
    """The inputs of a plan. Two instances are equal if everything that affects the plan is equal."""

    key: tuple[Any, ...]
    snapshots: dict[str, int] = field(compare=False)
    planning_context: PlanningContext = field(compare=False)


def todays_inputs(dtp: Dtp, environment: str, snapshots: dict[str, int] | None = None) -> PlanInputs:
    """Collect today's planning inputs. `snapshots` defaults to those that a run in this environment would use."""
    snapshots = snapshots or {code: each.pk for code, each in snapshots_to_run(dtp, environment).items()}
    times = RunTimes.at(timezone.now(), dtp.workspace.timezone).on(dtp.workspace.working_days)
    context = planning_context_of(dtp.workspace, environment, GlobalReader(environment, timezone.now(), times))
    newest_value = GlobalValue.objects.aggregate(newest=Max("pk"))["newest"]
    key = (
        *snapshots.values(),
        *context.schemas.items(),
        context.changing,
        frozenset(context.views.items()),
        context.references,
        times.business.date(),
        times.calendar,
        newest_value,
    )
    return PlanInputs(key, snapshots, context)


@lru_cache(maxsize=16)
def plan_from(inputs: PlanInputs) -> Plan:
    dtps = {code: definition_of(snapshot).frozen for code, snapshot in inputs.snapshots.items()}
    return make_plan(dtps, next(iter(dtps)), inputs.planning_context)
