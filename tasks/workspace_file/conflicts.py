"""Finding the changes by others that an import would undo."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

from tasks.workspace_file.authors import Edit, edits_of
from tasks.workspace_file.baselines import ABSENT, Base
from tasks.workspace_file.contents import Contents, after_renames, former_items
from tasks.workspace_file.renames import Entry, due
from tasks.workspace_file.report import first_of
from tasks.workspace_file.seeds import readable_rows
from tasks.workspace_file.state import Item, State, read_state
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.models.user import SYSTEM_NAME
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import listed

MAX_SHOWN = 30


class LostUpdates(Refusal):
    def __init__(self, conflicts: Sequence[str], is_foreign: bool) -> None:
        lines = ["The import would undo changes that the file does not have, so nothing was changed:"]
        lines += first_of([f"  {each}" for each in conflicts], MAX_SHOWN, "  There are {} more.")
        if is_foreign:
            lines.append("This workspace does not know the file's export, so all that others have saved counts.")
        lines.append(f"Export the workspace and merge these changes, or use {option('overwrite', True)} to undo them.")
        super().__init__("\n".join(lines))


class Guard:
    """The state before an import, and the part of it that the file's author has not seen."""

    def __init__(
        self, actor: User, workspace: Workspace | None, contents: Contents, prunes: bool, is_edit: bool
    ) -> None:
        self.actor, self.contents, self.zone = actor, contents, ZoneInfo(workspace.timezone if workspace else "UTC")
        self.rows = readable_rows(workspace)
        self.before = self.read(workspace, self.rows)
        self.base = Base.of(actor, workspace, contents.file.based_on, is_edit)
        self.pruned = set(contents.lacking(self.before, actor.username) if prunes else ())
        self.pruned -= former_items(due(workspace, contents.renames) if workspace else ())
        self.unseen = self.base.unseen(self.before, self.pruned)
        reached = {item: at for item, at in self.unseen.items() if contents.concerns(item) or item.whole in self.pruned}
        self.at_risk = {
            item: edits
            for item, edits in (edits_of(workspace, reached) if workspace else {}).items()
            # A file without a base is an instruction like an administrator's command, so the later of the two holds.
            if self.base.is_export or any(edit.author != SYSTEM_NAME for edit in edits)
        }

    @property
    def is_foreign(self) -> bool:
        return self.base.is_export and not self.base.baseline

    def read(self, workspace: Workspace | None, rows: Mapping[str, str]) -> State:
        return read_state(workspace, [entry.name for entry in self.contents.file.globals], rows)

    def conflicts(self, replaced: Collection[Item], renames: Sequence[Entry]) -> list[str]:
        """Return a sentence for each unseen change among the items that the import has replaced."""
        lost = {item: edits for item, edits in self.at_risk.items() if after_renames(item, renames) in replaced}
        return list(dict.fromkeys(self.sentences(lost)))

    def sentences(self, lost: dict[Item, list[Edit]]) -> Iterator[str]:
        for item, edits in lost.items():
            if item.kind == "global" and self.base.baseline and item.whole not in self.base.seen:
                # An export has only the globals that the workspace uses.
                yield f"The file changes {item.whole.subject}, which its export lacks. To only use it, leave it out."
            elif item == item.whole or item.whole not in lost:
                authors = listed(list(dict.fromkeys(edit.author for edit in edits))) or "Someone"
                when = f" ({edits[0].at.astimezone(self.zone):%Y-%m-%d %H:%M %Z})" if edits else ""
                yield f"{authors} {self.deed(item, edits)}{when}."

    def deed(self, item: Item, edits: list[Edit]) -> str:
        if item == item.whole and (rename := next((edit.rename for edit in edits if edit.rename), None)):
            return f"renamed {item._replace(code=rename[0]).subject} to {rename[1]}"
        if item.kind == "activity" or (item == item.whole and item.kind != "workspace"):
            if item not in self.before.digests:
                return f"removed {item.subject}"
            if not self.is_foreign and self.base.seen.get(item, [ABSENT])[0] == ABSENT:
                return f"added {item.subject}"
        return f"changed {item.subject}"

    def ignored_removals(self, after: State) -> Iterator[str]:
        """Reverting the commit that added a key only takes it out of the file, and its author expects more."""
        for item in after.texts if self.base.is_export else ():
            if self.contents.omits(item) and item in self.base.seen and item not in self.unseen:
                yield f"The file no longer has {item.subject}, so it stays as it is. Write the value that you want."

    def note_import(
        self, workspace: Workspace, after: State, replaced: Collection[Item], renames: Sequence[Entry]
    ) -> None:
        """An unseen change counts as seen once the file has it too, and not because an import has left it alone."""
        known = self.before.digests.keys() | after.digests.keys() | self.base.seen.keys()
        items = {item for item in known if self.contents.sets(item)}.union(replaced)
        followed = after.changed_since(self.before) - {after_renames(item, renames) for item in self.unseen}
        self.base.advance(self.actor, workspace, after, items | followed)
