"""Analysing stored SQL again once the analyser has changed, so that its fixes reach activities that nobody edits."""

import json
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from django.db import transaction

from tasks.models import Activity, Dtp, Snapshot
from workspaces.models import SystemSettings, Workspace

ROOT = Path(__file__).parents[2]
ANALYSER_SOURCES = (
    "tasks/planning/*analysis.py",
    "tasks/planning/repeatable_*.py",
    "tasks/schema/code.py",
    "variables/sql/*.py",
)


def analyser_version() -> str:
    """Return a digest of the analyser's code, so that no version number has to be maintained by hand."""
    sources = [path for pattern in ANALYSER_SOURCES for path in sorted(ROOT.glob(pattern))]
    return sha256(b"".join([version("sqlglot").encode(), *(path.read_bytes() for path in sources)])).hexdigest()


@transaction.atomic
def refresh_analyses() -> None:
    """Analyse stored SQL again if the analyser has changed. This is called at each start."""
    stored, current = SystemSettings.current(), analyser_version()
    if stored.analyser_version != current:
        for workspace in Workspace.objects.filter(pk__in=Dtp.objects.values("workspace")).order_by("pk"):
            refresh_activities(workspace)
            refresh_snapshots(workspace)
        stored.analyser_version = current
        stored.save()


def refresh_activities(workspace: Workspace) -> None:
    # The parser takes long to import, and most starts do not need it.
    from tasks.definition.editing import editing
    from tasks.definition.review import review_activity, review_head
    from tasks.definition.scope import Names
    from tasks.planning.stored_analysis import analyses_to_keep

    with editing(workspace) as catalog:
        for dtp in catalog.rows.values():
            if outline := catalog.stored(dtp.code):
                names, rows = Names(catalog, outline), list(dtp.activities.only("code", "uses"))
                for row in rows:
                    activity = outline.activities[row.code]
                    row.analyses = analyses_to_keep(activity, catalog.templates)
                    row.uses = with_reads(row.uses, review_activity(names, activity, None, {}, row.analyses)[0])
                Activity.objects.bulk_update(rows, ["analyses", "uses"], batch_size=500)
                Dtp.objects.filter(pk=dtp.pk).update(uses=with_reads(dtp.uses, review_head(names)[0]))


def with_reads(stored: list[str], found: list[str]) -> list[str]:
    """Replace the `reads:` entries, which come from the analyser, and keep the other stored uses."""
    reads = [use for use in found if use.startswith("reads:")]
    return sorted([*reads, *(use for use in stored if not use.startswith("reads:"))])


def refresh_snapshots(workspace: Workspace) -> None:
    """Renew the analyses of snapshots that new runs use. Clear the others, which are analysed when planned."""
    from tasks.planning.stored_analysis import analyses_to_keep
    from tasks.schema.spec import FrozenDtp

    in_use = set(workspace.dtps.values_list("snapshot", flat=True))
    for live in filter(None, workspace.dtps.values_list("live_version__snapshots", flat=True)):
        in_use.update(live.values())
    for snapshot in Snapshot.objects.filter(workspace=workspace).only("document").iterator(chunk_size=20):
        document = json.loads(snapshot.document) | {"analyses": {}}
        if snapshot.pk in in_use:
            frozen = FrozenDtp.model_validate(document)
            activities = frozen.dtp.activities
            document["analyses"] = {each.code: analyses_to_keep(each, frozen.templates) for each in activities}
        Snapshot.objects.filter(pk=snapshot.pk).update(document=json.dumps(document))
