"""A DTP's history: what each change did, and going back. `dtp.changes` lists it (defer `before` and `after`)."""

from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from tasks.definition.dtps import locked_dtp, require_latest
from tasks.definition.editing import commit, editing, whole_draft
from tasks.definition.past_renames import earlier_names
from tasks.definition.renaming import propagate_renames
from tasks.definition.store import HEAD, Saved
from tasks.models import Change, Dtp
from tasks.schema.spec import DtpSpec
from tasks.schema.validation import validated
from tasks.schema.yaml_text import as_yaml
from workspaces.errors import NotFound
from workspaces.models import User
from workspaces.permissions import Action, require


@dataclass(frozen=True)
class Difference:
    """One activity before and after a change or, where `code` is empty, the DTP's own document."""

    code: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None

    @property
    def kind(self) -> str:
        if self.before is None or self.after is None:
            return "added" if self.after else "deleted"
        return "changed" if self.before["code"] == self.after["code"] else "renamed"

    def lines(self) -> list[str]:
        """Return a unified diff of the two documents as YAML. Each line starts with +, -, a space or @@."""
        before, after = (as_yaml(document).splitlines() if document else [] for document in (self.before, self.after))
        return list(unified_diff(before, after, lineterm=""))[2:]


def differences(change: Change) -> list[Difference]:
    """List what the change did to each document. Diffs are computed later, by `lines`, as there may be thousands."""
    before = {code: document for code, document in change.before.items() if document}
    before = {change.renames.get(code, code): document for code, document in before.items()}
    after = {code: document for code, document in change.after.items() if document}
    return [Difference(code, before.get(code), after.get(code)) for code in before | after]


def document_at(dtp: Dtp, number: int) -> dict[str, Any]:
    """Return the whole DTP as it was after the given change."""
    if not dtp.changes.filter(number=number).exists():
        raise NotFound(f"The DTP {dtp} has no change {number}.")
    documents = {HEAD: dtp.document, **dict(dtp.activities.order_by("pk").values_list("code", "document"))}
    for before in dtp.changes.filter(number__gt=number).order_by("-number").values_list("before", flat=True).iterator():
        documents |= before
    return {**documents.pop(HEAD), "activities": [document for document in documents.values() if document]}


def restore(actor: User, dtp: Dtp, number: int, revision: int | None) -> Saved:
    """Restore the DTP to its state after the given change, as a new change. `revision` is `last_change(dtp)`."""
    require(actor, Action.EDIT, dtp)
    with editing(dtp.workspace) as catalog:
        row, stored = locked_dtp(catalog, dtp)
        require_latest(row, revision)
        draft = whole_draft(validated(DtpSpec, document_at(row, number)), f"Restored change {number}")
        draft.action = "dtp.restore"
        codes, outputs = earlier_names(row, number)
        draft.renames = {
            now: then
            for now, then in codes.items()
            if now in stored.activities and then in draft.dtp.activities and now != then
        }
        draft.output_renames = {code: names for code, names in outputs.items() if code in stored.activities}
        return commit(actor, catalog, [draft, *propagate_renames(catalog, draft)])[0]
