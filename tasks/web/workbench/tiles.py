"""The page that shows a workspace's DTPs as tiles, and the search for DTPs and activities."""

from typing import TypeVar

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.expressions import RawSQL
from django.http import HttpResponse
from django.urls import reverse

from tasks.models import Activity, Dtp, Run
from tasks.web.code_search import find_code, first_excerpt
from tasks.web.workbench.descriptions import DescriptionReader
from workspaces.models import User, Workspace
from workspaces.permissions import Action, GuardedQuerySet
from workspaces.web.access import Request, needs
from workspaces.web.navigation import SEARCH, TABS, Hit, Link, SearchProvider
from workspaces.web.responses import page_of, show

TILES = 48
Row = TypeVar("Row", Dtp, Activity)


@needs(Action.VIEW, Workspace)
def list_dtps(request: Request, workspace: Workspace) -> HttpResponse:
    dtps = matching(workspace.dtps.select_related("schedule"), request.GET.get("q", "").strip())
    runs = Run.objects.filter(dtp=OuterRef("pk"), environment=request.environment).exclude(trigger=Run.Trigger.DEBUG)
    sizes = Activity.objects.filter(dtp=OuterRef("pk")).values("dtp").annotate(size=Count("pk")).values("size")
    page = page_of(request, dtps.annotate(last=Subquery(runs.order_by("-pk").values("pk")[:1]), size=sizes), TILES)
    last_runs, read = Run.objects.in_bulk([dtp.last for dtp in page if dtp.last]), DescriptionReader(request.user)
    tiles = [(dtp, read(dtp.document.get("description")), last_runs.get(dtp.last)) for dtp in page]
    return show(request, "tasks/workbench/tiles.html", {"page": page, "tiles": tiles}, partial="results")


def matching(rows: GuardedQuerySet[Row], text: str) -> QuerySet[Row]:
    described = RawSQL(f"{rows.model._meta.db_table}.document::json ->> 'description'", (), TextField())
    found = rows.alias(described=described).filter(Q(code__icontains=text) | Q(described__icontains=text))
    return (found if text else rows).order_by("code", "pk")


def find_dtps(user: User, text: str, limit: int) -> list[Hit]:
    rows = matching(Dtp.objects.permitted(user, Action.VIEW), text)
    return [
        Hit(code, reverse("dtp_detail", args=[pk]), workspace, first_excerpt(head.get("description"), text))
        for pk, code, workspace, head in rows.values_list("pk", "code", "workspace__name", "document")[:limit]
    ]


def find_activities(user: User, text: str, limit: int) -> list[Hit]:
    rows = matching(Activity.objects.permitted(user, Action.VIEW), text)
    found = rows.values_list("pk", "code", "dtp__workspace__name", "dtp__code", "document")[:limit]
    return [
        Hit(
            code,
            reverse("activity_detail", args=[pk]),
            f"{space} › {dtp}",
            first_excerpt(spec.get("description"), text),
        )
        for pk, code, space, dtp, spec in found
    ]


PAGES_OF_A_DTP = ("dtp_", "activity_", "run_history", "run_launch", "schedule_", "backfill_", "version_")
TABS.append(Link("Data Transformation Packages", "dtp_list", "cube", 10, covers=PAGES_OF_A_DTP))
SEARCH.append(SearchProvider("Data Transformation Packages", "cube", 20, find_dtps))
SEARCH.append(SearchProvider("Activities", "bolt", 25, find_activities))
SEARCH.append(SearchProvider("Code", "code-bracket", 50, find_code))
