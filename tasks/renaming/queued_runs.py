"""Runs that have not begun follow a rename, because their frozen code would look for the old name."""

from collections.abc import Collection

from tasks.definition.freezing import freeze
from tasks.models import Run, Snapshot
from tasks.renaming.sql_edits import mentions
from tasks.state.admission import plan_again, roots_of
from workspaces.datasets.changes import Change
from workspaces.errors import Refusal
from workspaces.models import Workspace


class QueuedRuns:
    """Make this before the DTPs are rewritten."""

    def __init__(self, workspace: Workspace, dataset: str, rewritten: Collection[str]) -> None:
        self.workspace, self.dataset = workspace, dataset
        frozen = list(workspace.dtps.exclude(snapshot=None).only("workspace", "code", "snapshot"))
        self.current = {dtp.snapshot_id for dtp in frozen}
        self.rewritten = [dtp for dtp in frozen if dtp.code in rewritten]

    def follow(self, change: Change) -> None:
        """Call this once the DTPs are rewritten. The runs follow last, as that holds the queue's lock until the end."""
        successors = {dtp.snapshot_id or 0: freeze(dtp)[dtp.code].pk for dtp in self.rewritten}
        change.checks.append(lambda: self.replace_code(change, successors))

    def replace_code(self, change: Change, successors: dict[int, int]) -> None:
        queued = self.workspace.runs.filter(environment=self.workspace.editing_environment, state=Run.State.QUEUED)
        used = {pk: set(snapshots.values()) for pk, snapshots in queued.order_by("pk").values_list("pk", "snapshots")}
        others = Snapshot.objects.filter(pk__in=set().union(*used.values()) - self.current)
        # In JSON, a line break or a tab is written with a letter.
        texts = ((each.pk, each.document.replace("\\n", " ").replace("\\t", " ")) for each in others.iterator(20))
        older = {pk for pk, text in texts if mentions(text, self.dataset)}
        resumed = set(roots_of(queued).filter(passes__gt=0).values_list("run", flat=True))
        following = [pk for pk, ids in used.items() if not ids.isdisjoint(successors)]
        for pk in (pk for pk, ids in used.items() if ids & older or (pk in resumed and pk in following)):
            raise Refusal(
                f"Run {pk} is queued with earlier code that uses {self.dataset}, so nothing was renamed. "
                "Wait for it or cancel it, then rename."
            )
        if following and not change.is_dry:
            change.run_postponed()
            plan_again(queued.filter(pk__in=following), successors)
