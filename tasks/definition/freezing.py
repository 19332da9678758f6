"""Freezing definitions for runs and versions. It works on the stored documents, so a launch parses nothing."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NotRequired, TypedDict

from django.db import transaction

from tasks.engines.names import BUILT_IN
from tasks.models import Dtp, Snapshot, TemplateVersion
from variables.timetable import cron_of
from workspaces.errors import Refusal
from workspaces.models import Workspace

STARTS = ("schedule", "triggers", "deadline")
Starts = dict[str, Any]
"""The keys of a DTP's document that say when it starts by itself, and by when it must have succeeded."""


class ActivitySummary(TypedDict):
    level: int
    author: int
    target: NotRequired[str]
    typology: NotRequired[str]
    update_reporting: NotRequired[bool]
    loop: NotRequired[str]
    call: NotRequired[str]
    globals: NotRequired[list[str]]
    upstream_dtps: NotRequired[list[str]]


class Summary(TypedDict):
    parameters: dict[str, dict[str, Any]]
    activities: dict[str, ActivitySummary]
    globals: dict[str, list[int]]
    """The globals that the DTP uses, each with the authors of the activities that use it."""
    cron: str | None
    starts: NotRequired[Starts]
    """Earlier releases stored only `cron`."""


def freeze(dtp: Dtp) -> dict[str, Snapshot]:
    """Return snapshots of the DTP's current definition and of all DTPs that it calls, by code."""
    frozen: dict[str, Snapshot] = {}
    wanted = {dtp.code}
    while wanted:
        rows = Dtp.objects.filter(workspace_id=dtp.workspace_id, code__in=wanted).select_related("snapshot")
        frozen |= {row.code: row.snapshot or create_missing_snapshot(row) for row in rows.defer("snapshot__document")}
        for code in wanted - frozen.keys():
            raise Refusal(f"There is no DTP {code}.")
        wanted = {code for each in wanted for code in calls_of(frozen[each].summary["activities"].values())} - set(
            frozen
        )
    return frozen


def calls_of(activities: Iterable[ActivitySummary]) -> set[str]:
    return {activity["call"] for activity in activities if "call" in activity}


def upstream_dtps(snapshots: Mapping[str, Snapshot]) -> set[str]:
    """Return the DTPs that a run of these snapshots depends on but does not run itself."""
    activities = (activity for each in snapshots.values() for activity in each.summary["activities"].values())
    return {code for activity in activities for code in activity.get("upstream_dtps", ())} - snapshots.keys()


def starts_of(summary: Summary) -> Starts:
    return summary.get("starts", {"schedule": {"cron": summary["cron"]}} if summary["cron"] else {})


def lacking_defaults(head: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each parameter for which a run that starts by itself would have no value, with the problem in words."""
    for name, parameter in head.get("parameters", {}).items() if head.get("schedule") or head.get("triggers") else ():
        if parameter.get("default") is None:
            starter = "its schedule" if head.get("schedule") else "a trigger"
            problem = f"The parameter {name} has no default, so every run that {starter} starts would fail."
            yield name, f"{problem} Give it a default, which may be a date expression such as ${{yyyy-MM}}."


def create_missing_snapshot(dtp: Dtp) -> Snapshot:
    if transaction.get_connection().in_atomic_block:
        # The caller keeps each DTP's lock while it takes the next. An edit does so in another order, after this lock.
        Workspace.objects.select_for_update(no_key=True).get(pk=dtp.workspace_id)
    return take_snapshot(dtp.pk)


@transaction.atomic
def take_snapshot(dtp_id: int) -> Snapshot:
    # Saves lock this row too, so no save can happen between reading the activities and storing the snapshot.
    dtp = Dtp.objects.select_for_update(no_key=True).get(pk=dtp_id)
    if dtp.snapshot:
        return dtp.snapshot
    rows: list[Any] = list(
        dtp.activities.order_by("id").values_list("document", "uses", "analyses", "saved_by_id", named=True)
    )
    documents = [row.document for row in rows]
    frozen = {
        "dtp": {**without_tests(dtp.document), "activities": documents},
        "templates": pinned_templates(dtp, documents),
        "authors": {row.document["code"]: row.saved_by_id for row in rows},
        "analyses": {row.document["code"]: row.analyses for row in rows},
        "author": dtp.saved_by_id,
    }
    activities = {row.document["code"]: summarise(row.document, row.uses, row.saved_by_id) for row in rows}
    authors: dict[str, set[int]] = {name: set() for name in used_names(dtp.uses, "global")}
    for activity in activities.values():
        for name in activity.get("globals", ()):
            authors.setdefault(name, set()).add(activity["author"])
    summary = Summary(
        parameters=dtp.document.get("parameters", {}),
        activities=activities,
        globals={name: sorted(ids) for name, ids in authors.items()},
        cron=cron_of(dtp.document["schedule"]) if "schedule" in dtp.document else None,
        starts={key: dtp.document[key] for key in STARTS if key in dtp.document},
    )
    dtp.snapshot = Snapshot.objects.create(
        workspace_id=dtp.workspace_id, code=dtp.code, document=json.dumps(frozen), summary=summary
    )
    dtp.save(update_fields=["snapshot"])
    return dtp.snapshot


def without_tests(head: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a snapshot keeps of a DTP's own document. Tests have no effect on a run."""
    return {key: value for key, value in head.items() if key != "tests"}


def on_engine(snapshot: Snapshot, engine: str, codes: Collection[str]) -> Snapshot:
    """Return a snapshot in which these activities have this engine."""
    if engine not in BUILT_IN:
        raise Refusal(f"There is no engine {engine} to try. Choose {' or '.join(BUILT_IN)}.")
    frozen = json.loads(snapshot.document)
    for activity in frozen["dtp"]["activities"]:
        if activity["code"] in codes:
            activity["engine"] = engine
            # Planning analyses its queries again, in the other dialect.
            frozen["analyses"].pop(activity["code"], None)
    return Snapshot.objects.create(
        workspace_id=snapshot.workspace_id, code=snapshot.code, document=json.dumps(frozen), summary=snapshot.summary
    )


def pinned_templates(dtp: Dtp, activities: list[dict[str, Any]]) -> dict[str, Any]:
    operations = [operation for activity in activities for operation in activity.get("operations", ())]
    pins = {(operation["template"], operation["version"]) for operation in operations if "template" in operation}
    versions = TemplateVersion.objects.filter(
        template__workspace_id=dtp.workspace_id,
        template__code__in={code for code, _ in pins},
        number__in={number for _, number in pins},
    ).values_list("template__code", "number", "document")
    return {f"{code}:{number}": document for code, number, document in versions if (code, number) in pins}


def used_names(uses: list[str], kind: str) -> list[str]:
    return [use.removeprefix(f"{kind}:") for use in uses if use.startswith(f"{kind}:")]


def summarise(document: dict[str, Any], uses: list[str], author: int) -> ActivitySummary:
    facts: Any = {key: document.get(key) for key in ("target", "typology", "update_reporting", "loop")}
    facts["call"] = document.get("call", {}).get("dtp")
    facts["globals"] = used_names(uses, "global") if document.get("enabled", True) else []
    facts["upstream_dtps"] = sorted({code.partition("/")[0] for code in document.get("after", ()) if "/" in code})
    summary: Any = {"level": document.get("level", 1), "author": author} | {k: v for k, v in facts.items() if v}
    return summary  # type: ignore[no-any-return]


def snapshots_to_run(dtp: Dtp, environment: str) -> dict[str, Snapshot]:
    """Return the saved definitions or, in Dev-Prod production, the published ones. The DTP's own is first."""
    if environment == dtp.workspace.editing_environment:
        return freeze(dtp)
    if dtp.live_version is None:
        raise Refusal(f"Production runs only published versions, and {dtp} has none. Publish it first.")
    return snapshots_by_code(dtp.live_version.snapshots)


def snapshots_by_code(ids: dict[str, int]) -> dict[str, Snapshot]:
    return {code: snapshot_by_id(snapshot_id) for code, snapshot_id in ids.items()}


@lru_cache(maxsize=128)
def snapshot_by_id(snapshot_id: int) -> Snapshot:
    """Return a snapshot from the cache, which is safe because snapshots never change."""
    return Snapshot.objects.defer("document").get(pk=snapshot_id)
