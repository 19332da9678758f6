"""Who changed an item, from the history of DTPs and the audit log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from tasks.definition.store import HEAD
from tasks.models import Change
from tasks.workspace_file.state import Item
from workspaces.models import AuditEvent, Workspace

MAX_EVENTS = 10_000
MAX_CHANGES = 2000
ACTIONS = {
    "workspace": ("workspace.save", "workspace.calendar", "workspace.create"),
    "member": ("member.set", "member.remove"),
    "global": ("global.create", "global.save", "global.value", "global.delete"),
    "dataset": ("dataset.save", "dataset.delete", "dataset.rename", "dataset.undo"),
    "shared_with": ("dataset.share",),
    "stewards": ("steward.add", "steward.remove"),
    "rows": ("dataset.edit", "dataset.load", "dataset.undo"),
    "template": ("template.save", "template.delete"),
    "dtp": ("dtp.delete", "dtp.rename"),
}
"""The actions in the audit log that change each kind of object, or one part of a dataset."""
RENAMES = ("dtp.rename", "dataset.rename", "connection.rename")


class Edit(NamedTuple):
    at: datetime
    author: str
    rename: tuple[str, str] | None = None
    """The old and the new code, if it renamed the object itself."""


def edits_of(workspace: Workspace, items: Mapping[Item, float]) -> dict[Item, list[Edit]]:
    """Return the edits of each item since the given time, the newest first."""
    if not items:
        return {}
    since = datetime.fromtimestamp(min(items.values()), UTC)
    edits = defaultdict(list)
    for key, edit in (*_logged(workspace, since), *_saved(workspace, {item.code for item in items}, since)):
        edits[key].append(edit)

    def of(item: Item) -> list[Edit]:
        kind = item.part if item.kind == "dataset" and item.part in ACTIONS else item.whole.kind
        own = [each for each in (*edits[item], *edits[Item(kind, item.code)]) if each.at.timestamp() > items[item]]
        # A rename changes what refers to its object, and leaves no trace there.
        found = own or [each for each in edits[Item("rename")] if each.at.timestamp() > items[item]]
        return sorted(found, key=lambda edit: edit.at, reverse=True)

    return {item: of(item) for item in items}


def _logged(workspace: Workspace, since: datetime) -> Iterator[tuple[Item, Edit]]:
    actions = {*RENAMES, *(action for own in ACTIONS.values() for action in own)}
    events = AuditEvent.objects.filter(workspace__in=[workspace.code, ""], action__in=actions, at__gt=since)
    schema = f"{workspace.schema(workspace.editing_environment)}."
    for event in events.order_by("-pk")[:MAX_EVENTS]:
        code, edit = event.subject.removeprefix(schema), Edit(event.at, event.actor)
        if event.action in RENAMES:
            yield Item("rename"), edit
            edit = edit._replace(rename=(event.detail, code))
        for kind in (kind for kind, own in ACTIONS.items() if event.action in own):
            for each in edit.rename or [{"workspace": "", "member": code.lower()}.get(kind, code)]:
                yield Item(kind, each), edit


def _saved(workspace: Workspace, dtps: set[str], since: datetime) -> Iterator[tuple[Item, Edit]]:
    changes = Change.objects.filter(dtp__workspace=workspace, dtp__code__in=dtps, saved_at__gt=since).order_by("-pk")
    rows = changes.values_list("dtp__code", "saved_at", "saved_by__username", "before", "after")[:MAX_CHANGES]
    for dtp, at, author, before, after in rows.iterator(20):
        old, new = before.get(HEAD) or {}, after.get(HEAD) or {}
        yield from ((Item("dtp", dtp, key), Edit(at, author)) for key in old | new if old.get(key) != new.get(key))
        yield from ((Item("activity", dtp, code), Edit(at, author)) for code in after if code != HEAD)
