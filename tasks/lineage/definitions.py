"""Reading the activities that an environment runs. Each is analysed once for each state of its definition."""

import json
from collections.abc import Iterator
from functools import lru_cache

from django.db.models import Q, TextField
from django.db.models.functions import MD5, Cast

from tasks.lineage.hops import Maker
from tasks.lineage.work import Work
from tasks.models import Activity, Snapshot, TemplateVersion
from tasks.schema.spec import ActivitySpec, FrozenDtp, TemplateSpec
from workspaces.models import Workspace

KEPT_WORKSPACES = 16


def works_in(workspace: Workspace, environment: str) -> list[tuple[Maker, Work]]:
    return list(saved(workspace) if environment == workspace.editing_environment else published(workspace))


@lru_cache(maxsize=KEPT_WORKSPACES)
def _latest(workspace_id: int) -> list[dict[tuple[int, str], Work]]:
    """Hold a workspace's works by activity and digest. Threads share the one item, so it is replaced, never changed."""
    return [{}]


def saved(workspace: Workspace) -> Iterator[tuple[Maker, Work]]:
    activities = Activity.objects.filter(dtp__workspace=workspace).annotate(digest=MD5(Cast("document", TextField())))
    listed = list(activities.order_by("dtp__code", "code").values_list("pk", "digest", "dtp__code", "code"))
    holder = _latest(workspace.pk)
    known = holder[0]
    works = {row[:2]: known[row[:2]] for row in listed if row[:2] in known}
    if missing := {row[0]: row[:2] for row in listed if row[:2] not in known}:
        changed = activities.filter(Q(pk__in=missing) if works else Q())
        rows = [row for row in changed.values_list("pk", "document", "analyses") if row[0] in missing]
        specs = {pk: ActivitySpec.model_validate(document) for pk, document, _ in rows}
        templates = pinned(workspace, {each.template for spec in specs.values() for each in spec.operations})
        works |= {missing[pk]: Work.of_activity(specs[pk], templates, analyses) for pk, _, analyses in rows}
    holder[0] = works
    yield from ((Maker(workspace.code, *row[2:]), works[row[:2]]) for row in listed if row[:2] in works)
    for code, head in workspace.dtps.filter(uses__icontains="reads:").order_by("code").values_list("code", "document"):
        yield Maker(workspace.code, code, ""), Work.of_loops(head.get("loops", ()))


def pinned(workspace: Workspace, codes: set[str | None]) -> dict[str, TemplateSpec]:
    versions = TemplateVersion.objects.filter(template__workspace=workspace, template__code__in=codes - {None})
    rows = versions.values_list("template__code", "number", "document")
    return {f"{code}:{number}": TemplateSpec.model_validate(document) for code, number, document in rows}


def published(workspace: Workspace) -> Iterator[tuple[Maker, Work]]:
    versions = workspace.dtps.exclude(live_version=None).values_list("live_version__snapshots", flat=True)
    ids = frozenset(pk for snapshots in versions for pk in snapshots.values())
    return ((Maker(workspace.code, dtp, code), work) for dtp, code, work in _frozen(ids))


@lru_cache(maxsize=KEPT_WORKSPACES)
def _frozen(snapshot_ids: frozenset[int]) -> list[tuple[str, str, Work]]:
    found = []
    for code, text in (
        Snapshot.objects.filter(pk__in=snapshot_ids).order_by("code", "pk").values_list("code", "document")
    ):
        frozen = FrozenDtp.model_validate(document := json.loads(text))
        for each in frozen.dtp.activities:
            found.append(
                (code, each.code, Work.of_activity(each, frozen.templates, frozen.analyses.get(each.code, {})))
            )
        found.append((code, "", Work.of_loops(document["dtp"].get("loops", ()))))
    return found
