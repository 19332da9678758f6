"""A workspace's lineage, as a diagram and as a table."""

from typing import Any

from django.http import HttpResponse
from django.urls import path

from tasks.lineage.hops import Point
from tasks.lineage.space import columns_of
from tasks.lineage.walking import Direction, Lineage
from tasks.web.lineage.diagram import diagram_of, fitting, overview_of
from tasks.web.lineage.links import Links
from workspaces.errors import NotFound
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import page_of, show, wants_partial
from workspaces.web.shell import Abilities

DIRECTIONS: dict[str, Direction] = {"upstream": "upstream", "downstream": "downstream"}
QUICK_QUERIES = 100
"""Following a column may have to parse every query of the workspace. More of them would delay the page."""


@needs(Action.VIEW, Workspace)
def show_lineage(request: Request, workspace: Workspace) -> HttpResponse:
    lineage = Lineage(request.user, workspace, request.environment)
    datasets, name, dtp = lineage.space(workspace.code).datasets, request.GET.get("focus", ""), request.GET.get("dtp")
    context: dict[str, Any] = {"codes": list(datasets), "dtp": dtp, "only": DIRECTIONS.get(request.GET.get("only", ""))}
    try:
        focus = lineage.find(name.strip()) if name.strip() else None
    except NotFound as refusal:
        return show(request, "tasks/lineage/page.html", context | {"problem": str(refusal)})
    if focus:
        dataset = workspace.datasets.get(pk=datasets[focus.name].pk)
        context |= {"focus": focus, "columns": columns_of(datasets[focus.name])}
        if focus.column and not wants_partial(request) and len(lineage.space(workspace.code).works) > QUICK_QUERIES:
            return show(request, "tasks/lineage/page.html", context | {"is_pending": True})
        reached = lineage.around(focus, context["only"])
        context |= {"dataset": dataset, "tab": "lineage", "can": Abilities(request.user, dataset)}
    else:
        reached = [each for each in lineage.everything() if not dtp or (each.hop.maker and each.hop.maker.dtp == dtp)]
    hops = [each.hop for each in sorted(reached, key=lambda each: each.distance)]
    shown, page = fitting(hops), page_of(request, reached)
    is_overview = len(shown) < len(hops) and not (focus or dtp)
    visible = [*([] if is_overview else shown), *(each.hop for each in page)]
    links = Links(lineage, (hop.maker for hop in visible))
    changed = lineage.changed_at(point for hop in visible for point in (hop.source, hop.target))

    def cell(point: Point | None) -> tuple[str, str, str, object] | None:
        if not point:
            return None
        return point.title(workspace.code), links.to_point(point), lineage.label(point), changed.get(point.at(""))

    if is_overview:
        context["diagram"] = overview_of(hops, links)
    elif hops:
        context["diagram"] = diagram_of(shown, focus, links, changed) | {"left_out": len(hops) - len(shown)}
    rows = [
        (
            hop,
            direction,
            cell(hop.source),
            hop.maker and hop.maker.title(workspace.code),
            links.to_maker(hop.maker),
            cell(hop.target),
        )
        for hop, direction, _ in page
    ]
    context |= {"page": page, "rows": rows, "is_overview": is_overview, "elsewhere": lineage.elsewhere}
    return show(request, "tasks/lineage/page.html", context, partial="results")


urlpatterns = [path("w/<slug:code>/lineage/", show_lineage, name="dataset_lineage")]
