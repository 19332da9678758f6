"""Writing a checked draft: its rows, its entry in the history, and the audit log."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.freezing import without_tests
from tasks.definition.signals import dtp_saved
from tasks.documents.errors import DefinitionWarning
from tasks.models import Activity, Change, Dtp
from tasks.planning.stored_analysis import analyses_to_keep
from variables.spec import ParameterSpec
from workspaces import audit
from workspaces.models import User
from workspaces.permissions import Action, require
from workspaces.spec import Spec

HEAD = ""
"""The key of a DTP's own document among the codes of its activities."""
BATCH = 500


@dataclass
class Draft:
    """A proposed state of a DTP, before it is checked and saved."""

    dtp: Outline
    summary: str
    action: str = "dtp.save"
    submitted: set[str] = field(default_factory=set)
    """The codes that the actor submitted, and HEAD.

    Other changed activities only follow a rename, and keep their author.
    """
    claimed: bool = False
    """The actor becomes the author of the submitted activities even where they have not changed."""
    remembers: bool = False
    """A parameter that is not listed keeps its stored type. Otherwise it is a new name."""
    follows_templates: bool = False
    """A parameter that is listed as it is stored follows a change of template, unless it was overridden."""
    carried: bool = False
    """The draft only follows a rename in another DTP, so it requires no permission on this DTP."""
    renames: dict[str, str] = field(default_factory=dict)
    """A mapping from old activity codes to new ones."""
    output_renames: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By an activity's old code, a mapping from old names of its outputs to new ones."""
    loop_renames: Mapping[str, str] = field(default_factory=dict)
    dropped: dict[str, dict[str, ParameterSpec]] = field(default_factory=dict)
    """By activity, the newly given parameters that its code does not use."""
    uses: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[DefinitionWarning] = field(default_factory=list)

    @property
    def code(self) -> str:
        return self.dtp.head.code


@dataclass(frozen=True)
class Saved:
    """The result of saving one DTP. `change` is None if the definition did not change."""

    dtp: Dtp
    change: Change | None
    warnings: list[DefinitionWarning]
    activity: Activity | None = None
    dataset_changes: list[str] = field(default_factory=list)
    """What happened to the datasets that take their columns from its queries."""


def specs_of(dtp: Outline | None) -> dict[str, Spec]:
    return {HEAD: dtp.head, **dtp.activities} if dtp else {}


def is_same(one: Spec | None, other: Spec | None) -> bool:
    """Compare two specs. Unlike ==, this respects the order of parameters, outputs and columns."""
    return one is other or bool(one and other and one.model_dump_json() == other.model_dump_json())


def write(actor: User, catalog: Catalog, draft: Draft) -> Saved:
    old, new = specs_of(catalog.stored(draft.code)), specs_of(draft.dtp)
    touched = [code for code in old | new if not is_same(old.get(code), new.get(code))]
    before = {code: old[code].document() if code in old else None for code in touched}
    after = {code: new[code].document() if code in new else None for code in touched}
    dtp = catalog.rows.get(draft.code)
    if touched and not draft.carried:
        require(actor, Action.EDIT, dtp or catalog.workspace)
    dtp = dtp or Dtp(workspace=catalog.workspace, code=draft.code, revision=0)
    author = actor.pk if becomes_author(draft, old.get(HEAD)) else dtp.saved_by_id
    if HEAD in after:
        dtp.document, dtp.revision = after[HEAD], dtp.revision + 1
        dtp.save(update_fields=["document", "revision"] if dtp.pk else None)
    uses = draft.uses.get(HEAD, dtp.uses)
    is_stale = write_activities(actor, catalog, dtp, draft, after) or not only_tests_differ(before, after)
    if is_stale or (uses, author) != (dtp.uses, dtp.saved_by_id):
        dtp.uses, dtp.saved_by_id, dtp.snapshot = uses, author, None
        dtp.save(update_fields=["uses", "saved_by", "snapshot"])
    change = record_change(actor, dtp, draft, before, after) if touched else None
    if touched or draft.claimed:
        audit.record(actor, draft.action, dtp, catalog.workspace, draft.summary)
    if HEAD in after:
        dtp_saved.send(Dtp, actor=actor, dtp=dtp)
    return Saved(dtp, change, draft.warnings)


def only_tests_differ(before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Return whether the snapshot still holds, and with it a reviewed release."""
    old, new = (
        json.dumps({code: each and without_tests(each) for code, each in side.items()}) for side in (before, after)
    )
    return old == new


def becomes_author(draft: Draft, before: Spec | None) -> bool:
    """Return whether the actor becomes the DTP's author.

    Defaults and loops can put values into code, so they need an author as an activity does.
    """
    authored_keys = {"parameters", "loops"}
    is_changed = before is None or before.model_dump(include=authored_keys) != draft.dtp.head.model_dump(
        include=authored_keys
    )
    return HEAD in draft.submitted and (draft.claimed or is_changed)


def write_activities(actor: User, catalog: Catalog, dtp: Dtp, draft: Draft, changed: dict[str, Any]) -> bool:
    """Write the changed activities, and return whether any row was written or deleted."""
    codes = (changed.keys() | draft.submitted) - {HEAD}
    rows = {row.code: row for row in dtp.activities.filter(code__in=codes).defer("document")}
    for old, new in draft.renames.items():
        if new not in rows and old not in draft.dtp.activities:
            rows[new] = rows.pop(old)
    gone = [row.pk for code, row in rows.items() if code not in draft.dtp.activities]
    written = []
    for code in (code for code in draft.dtp.activities if code in codes):
        row = rows.get(code) or Activity(dtp=dtp, revision=0, saved_by=actor)
        uses = draft.uses.get(code, row.uses)
        author = actor.pk if code in draft.submitted and (draft.claimed or code in changed) else row.saved_by_id
        if code in changed or (uses, author) != (row.uses, row.saved_by_id):
            row.code, row.uses, row.saved_by_id = code, uses, author
            row.document = changed.get(code) or draft.dtp.activities[code].document()
            row.analyses = analyses_to_keep(draft.dtp.activities[code], catalog.templates)
            row.revision += code in changed
            written.append(row)
    if gone:
        Activity.objects.filter(pk__in=gone).delete()
    fields = ["code", "document", "uses", "analyses", "revision", "saved_by", "saved_at"]
    Activity.objects.bulk_create(written, BATCH, update_conflicts=True, update_fields=fields, unique_fields=["pk"])
    return bool(gone or written)


def last_change(dtp: Dtp) -> int:
    """Return the number of the newest change, which is the revision of the whole DTP."""
    return dtp.changes.order_by("-number").values_list("number", flat=True).first() or 0


def record_change(actor: User, dtp: Dtp, draft: Draft, before: dict[str, Any], after: dict[str, Any]) -> Change:
    return dtp.changes.create(
        number=last_change(dtp) + 1,
        summary=draft.summary,
        before=before,
        after=after,
        renames=draft.renames,
        output_renames=draft.output_renames,
        loop_renames=draft.loop_renames,
        saved_by=actor,
    )
