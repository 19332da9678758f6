"""The Operations page: what is running, waiting, failed and due in all of a person's workspaces."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Case, Count, Exists, F, Func, Min, OuterRef, Q, QuerySet, TextField, Value, When
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone

from tasks.models import Lease, Run, Schedule, Step
from tasks.runs.report import with_latest_start
from tasks.state.leases import live_leases
from tasks.state.same_slot import slot_keys
from workspaces.models import Turn, User
from workspaces.permissions import Action
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import PANEL, Link
from workspaces.web.responses import page_of, show

OVERVIEW_ROWS = 8
RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Section:
    name: str
    icon: str
    hint: str
    page: Page[Any]


@signed_in
def show_operations(request: Request) -> HttpResponse:
    visible = Run.objects.permitted(request.user, Action.VIEW).select_related("workspace", "dtp", "started_by")
    runs = with_latest_start(visible.filter(test__isnull=True).defer("dtp__document", "snapshots"))
    lists: dict[str, tuple[str, str, QuerySet[Any]]] = {
        "failed": ("x-circle", f"Not yet fixed, last {RECENT.days} days", unresolved(runs)),
        "running": ("arrow-path", "At this moment", runs.filter(state=Run.State.RUNNING).order_by("pk")),
        "waiting": ("pause-circle", "A backfill counts once", waiting(runs)),
        "due": ("calendar-days", "In the next 24 hours", due(request.user)),
    }
    chosen = request.GET.get("show") if request.GET.get("show") in lists else None
    sections = [
        Section(name, icon, hint, page_of(request, rows) if name == chosen else Paginator(rows, OVERVIEW_ROWS).page(1))
        for name, (icon, hint, rows) in lists.items()
    ]
    processes = processes_for(request.user)
    alive = {each["role"] for each in processes}
    context = {
        "sections": sections,
        "chosen": chosen,
        "processes": processes,
        "has_worker": Lease.Role.DEFAULT in alive,
        "has_scheduler": Lease.Role.SCHEDULER in alive,
    }
    return show(request, "tasks/operations.html", context, partial="results")


def unresolved(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Return the recent failed runs, unless the whole DTP has since succeeded for the same slot and parameters."""
    real = ~Q(trigger=Run.Trigger.DEBUG)
    failed = runs.filter(real, state=Run.State.FAILED, finished_at__gte=timezone.now() - RECENT)
    same = {name: OuterRef(name) for name in ("workspace", "business_date", "dtp", "environment")}
    failures = Run.objects.filter(pk__in=failed.values("pk"))
    successes = Run.objects.filter(
        real,
        Exists(failures.filter(**same, finished_at__lt=OuterRef("finished_at"))),
        state=Run.State.SUCCEEDED,
        only=[],
    )
    succeeded: set[Hashable] = set()
    resolved = []
    for run in failures.union(successes, all=True).order_by("-finished_at"):
        if run.state == Run.State.SUCCEEDED:
            succeeded |= slot_keys(run)
        elif succeeded & slot_keys(run):
            resolved.append(run.pk)
    return failed.exclude(pk__in=resolved).order_by("-finished_at")


def waiting(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Return the queued runs and why they wait. A backfill shows only its next run, so it cannot fill the list."""
    chained = Q(is_held=True, previous__isnull=False) & ~Q(previous__state=Run.State.SUCCEEDED)
    upstreams = Func(F("awaited_dtps"), Value(", "), function="array_to_string")
    reason = Case(
        When(chained, then=Func(Value("Waits for run %s"), F("previous_id"), function="format")),
        When(is_held=True, then=Func(Value("Waits for a run of %s"), upstreams, function="format")),
        When(Exists(Turn.objects.filter(run_id=OuterRef("pk"), granted=False)), then=Value("Waits for its turn")),
        default=Value("Waits for a worker"),
        output_field=TextField(),
    )
    is_behind = Q(backfill__isnull=False, previous__state=Run.State.QUEUED)
    return runs.filter(state=Run.State.QUEUED).exclude(is_behind).annotate(reason=reason).order_by("pk")


def due(user: User) -> QuerySet[Schedule]:
    schedules = Schedule.objects.permitted(user, Action.VIEW).select_related("dtp__workspace").defer("dtp__document")
    return schedules.filter(next_at__lte=timezone.now() + timedelta(days=1)).order_by("next_at", "pk")


def processes_for(user: User) -> list[Any]:
    """Return the live processes, grouped by role. Only system administrators see host names."""
    is_busy = Exists(Step.objects.filter(lease_id=OuterRef("pk"), state=Step.State.RUNNING))
    groups = ["role", "host", "version"] if user.is_superuser else ["role"]
    grouped = live_leases().values(*groups).order_by(*groups)
    found = grouped.annotate(count=Count("pk"), busy=Count("pk", filter=Q(is_busy)), since=Min("started_at"))
    return [{**each, "label": Lease.Role(each["role"]).label} for each in found]


PANEL.append(Link("Operations", "operations", "chart-bar", 15))

urlpatterns = [path("operations/", show_operations, name="operations")]
