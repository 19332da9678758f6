"""Noticing the new versions of datasets and uploads."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import NamedTuple

from django.db.models import Max

from tasks.models import Event, Trigger
from tasks.production.triggers.successes import causes_of
from tasks.state.locks import short_transaction
from workspaces.models import Share, UploadVersion
from workspaces.utilities.prepared import fetch
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.versions import Kind, current_versions

WAYS = {Kind.ACTIVITY: "run", Kind.LOAD: "a load", Kind.EDIT: "an edit", Kind.UNDO: "an undo", Kind.COPY: "a copy"}
"""The kinds of versions that change rows. A change of columns starts nothing."""
WATCHED = "select id, subject, seen from tasks_trigger where kind = 'dataset' and (dtp_id = %s) is not false"
# The writers of a part take turns, so its versions commit in the order of their ids. Those of a whole dataset do not.
NEW_VERSIONS = """
    select watch.id, new.typology, new.id, new.kind, new.run, new.actor
    from jsonb_to_recordset(%s) as watch(id bigint, schema text, dataset text, seen jsonb),
        jsonb_each_text(tierflow.current_versions(watch.schema, watch.dataset)) as part,
        lateral (
            select * from tierflow.versions
            where (schema, dataset, typology) = (watch.schema, watch.dataset, part.key)
                and id > coalesce((watch.seen ->> part.key)::bigint, 0)
            offset 0
        ) as new
    order by new.id
"""
WITH_NEW_UPLOAD = """
    select trigger.id from tasks_trigger trigger join tasks_dtp dtp on dtp.id = dtp_id
    where kind = 'upload' and (dtp_id = %s) is not false and exists (
        select from workspaces_upload upload join workspaces_uploadversion version on upload.id = upload_id
        where upload.workspace_id = dtp.workspace_id and name = subject and version.id > (seen::json ->> '')::bigint
    )
"""


class NewVersion(NamedTuple):
    typology: str
    id: int
    kind: Kind
    run: int | None
    actor: str


@cache
def kept_connection() -> Connection:
    return connect_as_owner()


def polling_connection() -> Connection:
    """Return the process's connection to the datasets' database, which stays open between polls."""
    if kept_connection().closed:
        kept_connection.cache_clear()
    return kept_connection()


def present_versions(trigger: Trigger) -> dict[str, int]:
    """Return what a new trigger has seen: everything so far."""
    if trigger.kind == Trigger.Kind.DATASET:
        with connect_as_owner() as owner:
            return current_versions(owner, *trigger.subject.split("."))
    if trigger.kind == Trigger.Kind.UPLOAD:
        versions = UploadVersion.objects.filter(upload__workspace=trigger.dtp.workspace, upload__name=trigger.subject)
        return {"": versions.aggregate(last=Max("pk", default=0))["last"]}
    return {}


def notice_changes(dtp_id: int | None = None) -> None:
    """Store an event for what has changed. The scheduler looks at all DTPs, and skips what another process holds."""
    for trigger_id, versions in new_versions(dtp_id).items():
        with moving(trigger_id, waits=bool(dtp_id)) as trigger:
            if trigger:
                notice_dataset(trigger, versions)
    for (trigger_id,) in fetch(WITH_NEW_UPLOAD, [dtp_id]):
        with moving(trigger_id, waits=bool(dtp_id)) as trigger:
            if trigger:
                notice_upload(trigger)


@contextmanager
def moving(trigger_id: int, waits: bool) -> Iterator[Trigger | None]:
    with short_transaction():
        triggers = Trigger.objects.select_related("dtp__workspace").defer("dtp__document")
        trigger = triggers.select_for_update(skip_locked=not waits, of=["self"]).filter(pk=trigger_id).first()
        yield trigger
        if trigger:
            trigger.save(update_fields=["seen"])


def new_versions(dtp_id: int | None) -> dict[int, list[NewVersion]]:
    watches = [
        {"id": pk, "schema": subject.partition(".")[0], "dataset": subject.partition(".")[2], "seen": json.loads(seen)}
        for pk, subject, seen in fetch(WATCHED, [dtp_id])
    ]
    found = defaultdict(list)
    if watches:
        with connect_as_owner() if dtp_id else nullcontext(polling_connection()) as owner:
            for pk, *version in owner.execute(NEW_VERSIONS, [json.dumps(watches)]):
                found[pk].append(NewVersion(*version))
    return found


def notice_dataset(trigger: Trigger, versions: Sequence[NewVersion]) -> None:
    # Another scheduler may have moved the trigger since the versions were read.
    versions = [each for each in versions if each.id > trigger.seen.get(each.typology, 0)]
    trigger.seen |= {each.typology: each.id for each in versions}
    if not may_read(trigger):
        return
    by_run: dict[int | None, dict[int, NewVersion]] = defaultdict(dict)
    for each in versions:
        if each.kind in WAYS and trigger.document.get("typology") in (None, each.typology):
            by_run[each.run][each.id] = each
    Event.objects.bulk_create(
        Event(dtp=trigger.dtp, text=describe(trigger, [*own.values()]), changes=len(own), causes=causes_of(run_id))
        for run_id, own in by_run.items()
    )


def may_read(trigger: Trigger) -> bool:
    """Return whether the trigger's dataset is the workspace's own, or is still shared with it."""
    host, _, code = trigger.subject.partition(".")
    shares = Share.objects.filter(workspace__code=host, dataset=code, guest=trigger.dtp.workspace)
    return host == trigger.dtp.workspace.code or shares.exists()


def describe(trigger: Trigger, versions: Sequence[NewVersion]) -> str:
    host, _, code = trigger.subject.partition(".")
    last, times = versions[-1], f" {len(versions):,} times" * (len(versions) > 1)
    if host != trigger.dtp.workspace.code:
        # A guest may not see the host's runs and members.
        return f"The dataset {trigger.subject} changed{times}."
    how = f"in run {last.run}" if last.run else f"in {WAYS[last.kind]} by {last.actor}"
    return f"The dataset {code} changed{times}{', last' * bool(times)} {how} (change {last.id})."


def notice_upload(trigger: Trigger) -> None:
    versions = UploadVersion.objects.filter(
        upload__workspace=trigger.dtp.workspace, upload__name=trigger.subject, pk__gt=trigger.seen[""]
    )
    for pk, number, author in versions.order_by("pk").values_list("pk", "number", "author"):
        trigger.seen = {"": pk}
        Event.objects.create(dtp=trigger.dtp, text=f"{author} stored version {number} of the upload {trigger.subject}.")
