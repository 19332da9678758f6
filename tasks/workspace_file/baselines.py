"""What the author of a file has seen of a workspace: the state that was exported, and what imports have left since."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from tasks.models import Baseline, ImportedState
from tasks.workspace_file.state import Item, State, read_state
from workspaces.models import User, Workspace
from workspaces.models.user import SYSTEM_NAME

MAX_BASELINES = 200
ABSENT = ""


class Seen(NamedTuple):
    digest: str
    at: float


def note_export(workspace: Workspace, variables: list[dict[str, Any]], datasets: list[dict[str, Any]]) -> str:
    """Keep the present state, and return its token. That stays the same until something changes.

    Call this inside `editing`, with the export's entries.
    """
    rows = {entry["code"]: entry["rows"] for entry in datasets if "rows" in entry}
    state = read_state(workspace, [entry["name"] for entry in variables], rows)
    digests = {item.key: digest for item, digest in state.digests.items()}
    baselines, now = workspace.baselines, timezone.now()
    newest = baselines.order_by("pk").last()
    if newest and newest.digests == digests and not _has_been_left(newest):
        baselines.filter(pk=newest.pk).update(used_at=now)
        return newest.token
    # A restored backup gives the same token for the same state.
    token = sha256(repr((newest and newest.token, sorted(digests.items()))).encode()).hexdigest()[:20]
    baselines.create(token=token, digests=digests)
    baselines.filter(pk__in=baselines.order_by("-used_at").values("pk")[MAX_BASELINES:]).only("pk").delete()
    return token


def _has_been_left(baseline: Baseline) -> bool:
    """After an import that was taken back by hand, the state is the same, but a file from before must not pass."""
    later = _seen_in(_imports_since(baseline).exclude(baseline=None), baseline.created_at.timestamp())
    return any(seen.digest != baseline.digests.get(item.key, ABSENT) for item, seen in later)


def _imports_since(baseline: Baseline) -> QuerySet[ImportedState]:
    return ImportedState.objects.filter(workspace=baseline.workspace_id, saved_at__gt=baseline.created_at)


def _seen_in(rows: Iterable[ImportedState], after: float = 0) -> list[tuple[Item, Seen]]:
    """Return what the imports have left, the oldest first."""
    found = [(Item.parse(key), Seen(*each)) for row in rows for key, each in row.items.items()]
    return sorted((each for each in found if each[1].at > after), key=lambda each: each[1].at)


@dataclass(frozen=True)
class Base:
    """What a file is based on."""

    seen: Mapping[Item, Seen]
    baseline: Baseline | None = None
    is_export: bool = False
    """An export has everything. A file that was written by hand says nothing about what no import has named."""

    @classmethod
    def of(cls, actor: User, workspace: Workspace | None, tokens: Collection[str], is_edit: bool) -> "Base":
        if not workspace:
            return cls({})
        # Git's merge of two exports has what either had, and the newer one has all of that.
        baseline = workspace.baselines.filter(token__in=tokens).order_by("pk").last()
        if not baseline:
            latest = workspace.imported_states.filter(baseline=None)
            own = latest.filter(user__username__in=[actor.username, SYSTEM_NAME])
            return cls(dict(_seen_in(own if tokens else latest)), None, bool(tokens))
        at = baseline.created_at.timestamp()
        exported = {Item.parse(key): Seen(digest, at) for key, digest in baseline.digests.items()}
        # One user's imports from this or an earlier export are taken as the commits of one repository.
        own = _imports_since(baseline).filter(user=actor, baseline__lte=baseline.pk)
        return cls(exported | dict(() if is_edit else _seen_in(own, at)), baseline, True)

    def unseen(self, state: State, pruned: Collection[Item]) -> dict[Item, float]:
        """Return the items that differ from what the file's author has seen, each with the time of seeing it."""
        found, start = {}, Seen(ABSENT, self.baseline.created_at.timestamp() if self.baseline else 0)
        for item in (*state.digests, *sorted(self.seen.keys() - state.digests.keys())):
            if self.is_export or item in self.seen or item.whole in self.seen or item.whole in pruned:
                seen = self.seen.get(item, start)
                if seen.digest != state.digests.get(item, ABSENT):
                    found[item] = seen.at
        return found

    def advance(self, actor: User, workspace: Workspace, state: State, items: Collection[Item]) -> None:
        """Note that an import has left these items as they are in `state`."""
        now = timezone.now()
        seen = {item.key: Seen(state.digests.get(item, ABSENT), now.timestamp()) for item in items}
        for baseline in {None, self.baseline}:
            keys = {"workspace": workspace, "user": actor, "baseline": baseline}
            row = ImportedState.objects.filter(**keys).first() or ImportedState(**keys)
            row.items |= seen
            row.save()
        if self.baseline:
            Baseline.objects.filter(pk=self.baseline.pk).update(used_at=now)
