"""Reads, saves and deletes global variables. Callers must check variables.access before reading a value."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db import transaction

from variables import usage
from variables.access import entry_as_of, require_manager
from variables.accounts import GIVEN_GRANTS, Notices
from variables.global_audit import AuditedState, record_changes, record_creation
from variables.global_changes import Values, apply_spec, current_values, new_global, values_of, wait_for_saves
from variables.grants import pass_on_requests
from variables.models import DeletedGlobal, GlobalValue, GlobalVariable
from workspaces import audit
from workspaces.errors import NotFound, Refusal, suggestion
from workspaces.models import User

if TYPE_CHECKING:
    from variables.global_spec import GlobalSpec


class StaleGlobal(Refusal):
    """Someone else saved the global since it was opened."""


@dataclass(frozen=True)
class GlobalReading:
    name: str
    text: str = field(repr=False)
    """The decrypted value. For a date global, this is the expression."""
    kind: str
    controlled: bool


def read_global(name: str, *, development: bool, as_of: datetime) -> GlobalReading | None:
    """Return the global's value at the time `as_of`, or None if there is no such global."""
    wait_for_saves(name)
    entry_ids = GlobalVariable.objects.filter(name=name).annotate(entry=entry_as_of(as_of, "pk")).values("entry")
    entry = GlobalValue.objects.select_related("variable").filter(pk__in=entry_ids).first()
    if not entry:
        if GlobalVariable.objects.filter(name=name).exists():
            raise Refusal(f"The global variable {name} has no value yet. Ask its owner to set one.")
        return None
    if entry.controlled and not entry.variable.controlled:
        raise Refusal(f"This run needs an earlier value of {name}, which is still controlled. Start a new run.")
    try:
        values = values_of(entry)
    except Refusal as refusal:
        raise Refusal(f"Cannot read the global variable {name}. {refusal}") from None
    text = values.dev_value if development and values.dev_value is not None else values.value
    return GlobalReading(name, text or "", entry.kind, entry.variable.controlled)


def non_secret_values(variables: Collection[GlobalVariable]) -> dict[int, dict[str, str | None]]:
    """Return the current values of the variables that are not secrets, by variable id."""
    newest = GlobalValue.objects.filter(variable__in=variables).order_by("variable", "-pk").distinct("variable")
    return {each.variable_id: asdict(values_of(each)) for each in newest if not each.is_secret}


def global_names() -> list[str]:
    return list(GlobalVariable.objects.order_by("name").values_list("name", flat=True))


def find_global(name: str) -> GlobalVariable:
    if variable := GlobalVariable.objects.select_related("owner").filter(name=name).first():
        return variable
    raise NotFound(f"There is no global variable {name}.{suggestion(name, global_names())}")


@transaction.atomic
def save_global(actor: User, spec: GlobalSpec, revision: int | None = None) -> list[str]:
    """Create or change a global, and return ["created"] or the names of the changed fields.

    With revision 0, the global must not exist yet.
    """
    variable = GlobalVariable.objects.select_for_update(no_key=True).filter(name=spec.name).first()
    if not variable:
        if revision:
            raise StaleGlobal(f"The global variable {spec.name} was deleted while you were editing it.")
        apply_spec(actor, new_global(actor, spec.name), spec)
        record_creation(actor, find_global(spec.name))
        return ["created"]
    if revision == 0:
        raise Refusal(f"The global variable {variable} already exists. Choose another name.")
    if revision not in (None, variable.revision):
        raise StaleGlobal(f"Someone else saved {variable} while you were editing it. Your changes were not saved.")
    before = AuditedState.of(variable)
    if changed := apply_spec(actor, variable, spec):
        record_changes(actor, variable, before, changed)
    if "owner" in changed:
        notices = Notices(actor)
        notices.add([variable.owner], f"{actor} made you the owner of", variable, ".", GIVEN_GRANTS)
        notices.send()
        pass_on_requests(actor, [variable])
    return changed


def document_of(variable: GlobalVariable) -> dict[str, Any]:
    """Return the global's entry for a workspace file. A controlled value is omitted."""
    values = Values() if variable.controlled else current_values(variable)
    document = {
        "name": variable.name,
        "kind": None if variable.kind == GlobalVariable.Kind.TEXT else variable.kind,
        "value": values.value,
        "dev_value": values.dev_value,
        "controlled": variable.controlled or None,
        "group": variable.group or None,
        "description": variable.description or None,
    }
    return {key: value for key, value in document.items() if value is not None}


@transaction.atomic
def delete_global(actor: User, variable: GlobalVariable) -> None:
    current = GlobalVariable.objects.select_for_update().filter(pk=variable.pk).first()
    if not current:
        return
    require_manager(actor, current, "delete")
    if uses := usage.uses_of([current.name]):
        raise Refusal(f"{current} is in use by {usage.describe(uses, actor)}. Remove it there first.")
    if current.controlled or current.history.filter(controlled=True).exists():
        DeletedGlobal.objects.create(name=current.name, owner=current.owner)
    audit.record(actor, "global.delete", current)
    current.delete()
