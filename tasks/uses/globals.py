"""Finding what uses a global, for variables.usage."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Regex

from tasks.definition.freezing import used_names
from tasks.definition.links import reachable
from tasks.models import Activity, Dtp, Run, Snapshot, TemplateVersion, Version
from tasks.schema.code import input_names
from tasks.schema.spec import ActivitySpec, TemplateSpec
from variables.usage import Use
from workspaces.models import Workspace

Names = Collection[str] | None


def find_uses(names: Names, workspace: Workspace | None) -> Iterator[Use]:
    workspaces = Workspace.objects.filter(pk=workspace.pk) if workspace else Workspace.objects.all()
    by_id = workspaces.in_bulk()
    for finder in (saved_uses, template_uses, frozen_uses):
        yield from (use for use in finder(names, by_id) if names is None or use.name in names)


def saved_uses(names: Names, workspaces: dict[int, Workspace]) -> Iterator[Use]:
    named = Q(uses__icontains="global:") if names is None else Q(uses__overlap=[f"global:{name}" for name in names])
    for dtp in Dtp.objects.filter(named, workspace__in=workspaces):
        for name in used_names(dtp.uses, "global"):
            yield Use(name, workspaces[dtp.workspace_id], dtp.code, "DTP", needs_no_control=True, dtp_id=dtp.pk)
    activities = Activity.objects.filter(named, dtp__workspace__in=workspaces).select_related("dtp")
    rows = list(activities.defer("dtp__document"))
    scheduled = scheduled_dtps({row.dtp.workspace_id for row in rows})
    for activity in rows:
        workspace = workspaces[activity.dtp.workspace_id]
        for name in used_names(activity.uses, "global"):
            yield Use(
                name,
                workspace,
                f"{activity.dtp}/{activity}",
                "activity",
                authors=frozenset([activity.saved_by_id]),
                in_production=activity.dtp.code in scheduled[workspace.pk],
                needs_no_control=is_in_a_value(name, activity.document),
                activity_id=activity.pk,
                dtp_id=activity.dtp_id,
            )


def is_in_a_value(name: str, activity: dict[str, Any]) -> bool:
    values = [parameter.get("value") or "" for parameter in activity.get("parameters", {}).values()]
    return any(f"${{{name}}}" in value for value in [*values, *activity.get("call", {}).get("parameters", {}).values()])


def scheduled_dtps(workspace_ids: set[int]) -> dict[int, set[str]]:
    """Return the DTPs of basic workspaces that a schedule or a trigger runs, directly or through calls."""
    dtps = Dtp.objects.filter(workspace__in=workspace_ids, workspace__mode=Workspace.Mode.BASIC)
    calls: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    callers = Activity.objects.filter(dtp__in=dtps, uses__icontains="call:")
    for workspace_id, code, uses in callers.values_list("dtp__workspace", "dtp__code", "uses"):
        calls[workspace_id][code] += used_names(uses, "call")
    scheduled: dict[int, set[str]] = defaultdict(set)
    for workspace_id, code, document in dtps.values_list("workspace", "code", "document"):
        if document.get("schedule") or document.get("triggers"):
            scheduled[workspace_id] |= {code, *reachable(code, calls[workspace_id])}
    return scheduled


def template_uses(names: Names, workspaces: dict[int, Workspace]) -> Iterator[Use]:
    """Yield the uses in each template's newest version. Activities have their own copies of older parameters."""
    versions = TemplateVersion.objects.filter(template__workspace__in=workspaces).order_by("template_id", "-number")
    newest = TemplateVersion.objects.filter(pk__in=versions.distinct("template_id").values("pk"))
    for workspace_id, document in mentioning(newest, "document", names).values_list("template__workspace", "document"):
        spec = TemplateSpec.model_validate(document)
        user = ActivitySpec.model_validate(
            {"code": spec.code, "parameters": spec.parameters, "operations": [{spec.kind: getattr(spec, spec.kind)}]}
        )
        for name in input_names(user, {}):
            # A name that the template does not list becomes a Global wherever there is one.
            if name not in spec.parameters or spec.parameters[name].type == "global":
                yield Use(name, workspaces[workspace_id], spec.code, "template")


def mentioning(rows: QuerySet[Any], field: str, names: Names) -> QuerySet[Any]:
    """Filter the rows by a cheap text search, before their documents are read."""
    return rows if names is None else rows.filter(Regex(Cast(field, TextField()), "|".join(names)))


def frozen_uses(names: Names, workspaces: dict[int, Workspace]) -> Iterator[Use]:
    holders: dict[tuple[int, str, str], Iterable[int]] = {}
    live = Version.objects.filter(pk__in=Dtp.objects.filter(workspace__in=workspaces).values("live_version"))
    for workspace_id, code, number, snapshots in live.values_list("dtp__workspace", "dtp__code", "number", "snapshots"):
        holders[workspace_id, f"{number} of {code}", "published version"] = snapshots.values()
    active = Run.objects.filter(workspace__in=workspaces, state__in=Run.ACTIVE)
    for workspace_id, code, number, snapshots in active.values_list("workspace", "dtp__code", "pk", "snapshots"):
        holders[workspace_id, f"{number} of {code}", "run"] = snapshots.values()
    used = globals_of_snapshots({pk for ids in holders.values() for pk in ids}, names)
    for (workspace_id, label, kind), ids in holders.items():
        authors: dict[str, frozenset[int]] = defaultdict(frozenset)
        for name, author_ids in (item for pk in ids for item in used.get(pk, {}).items()):
            authors[name] |= frozenset(author_ids)
        for name, needed in authors.items():
            yield Use(name, workspaces[workspace_id], label, kind, needed, in_production=kind != "run")


def globals_of_snapshots(ids: set[int], names: Names) -> dict[int, dict[str, list[int]]]:
    snapshots = mentioning(Snapshot.objects.filter(pk__in=ids), "summary", names)
    return {pk: summary["globals"] for pk, summary in snapshots.values_list("pk", "summary")}
