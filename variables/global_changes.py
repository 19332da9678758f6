"""Applies a GlobalSpec to a global variable and its history."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db import connection
from django.utils import timezone

from variables.access import denied, manages, require_manager
from variables.dates import RunTimes
from variables.expressions import expand
from variables.models import DeletedGlobal, GlobalValue, GlobalVariable
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.secrets import decrypt, encrypt

if TYPE_CHECKING:
    from collections.abc import Callable

    from variables.global_spec import GlobalSpec

SECRET = GlobalVariable.Kind.SECRET


@dataclass(frozen=True)
class Values:
    value: str | None = field(default=None, repr=False)
    dev_value: str | None = field(default=None, repr=False)

    def mapped(self, change: Callable[[str], str]) -> Values:
        return Values(*(None if text is None else change(text) for text in (self.value, self.dev_value)))


def values_of(entry: GlobalValue) -> Values:
    stored = Values(entry.value, entry.dev_value)
    return stored.mapped(decrypt) if entry.is_secret else stored


def current_values(variable: GlobalVariable) -> Values:
    entry = variable.history.order_by("pk").last()
    return values_of(entry) if entry else Values()


def for_today(expression: str) -> str:
    """Return a date expression's result for a run that starts now, in UTC."""
    return expand(expression, RunTimes.at(timezone.now(), "UTC"), None)


def may_create(user: User) -> bool:
    return (user.is_superuser and user.is_active) or Workspace.objects.permitted(user, Action.ADMINISTER).exists()


def require_creator(user: User, what: str) -> None:
    if not may_create(user):
        raise Forbidden(f"{user} lacks permission to create {what}. Ask a workspace admin.")


def new_global(actor: User, name: str) -> GlobalVariable:
    require_creator(actor, f"the global variable {name}")
    if name == "bizdate" or Workspace.objects.filter(code=name).exists():
        raise Refusal(f"The name {name} is reserved for bizdate or a workspace's code. Choose another name.")
    # A new owner could otherwise read what was derived from the deleted value.
    if not actor.is_superuser and DeletedGlobal.objects.filter(name=name).exclude(owner=actor).exists():
        raise Refusal(
            f"{name} was the name of a controlled variable. Choose another name, or ask a system administrator."
        )
    variable, created = GlobalVariable.objects.get_or_create(name=name, defaults={"owner": actor, "revision": 0})
    if not created:
        raise Refusal(f"Someone else has just created the global variable {name}. Review it, then try again.")
    return variable


def apply_spec(actor: User, variable: GlobalVariable, spec: GlobalSpec) -> list[str]:
    """Apply the spec to the variable, and return the names of the fields that changed."""
    sets_values = spec.value is not None or "dev_value" in spec.model_fields_set
    # Values are refused even if they equal the current ones, so that nobody can test a guess.
    if sets_values and not manages(actor, variable) and (variable.is_secret or denied(actor, [variable.name])):
        require_manager(actor, variable, "set the value of")
    fields = {name: new for name, new in requested_fields(variable, spec).items() if new != getattr(variable, name)}
    changed = list(fields)
    if fields:
        require_manager(actor, variable, "change")
    values = None
    if sets_values or "kind" in fields:
        before, values = requested_values(variable, spec, fields.get("kind", variable.kind))
        changed += [name for name in ("value", "dev_value") if getattr(before, name) != getattr(values, name)]
    if not changed and variable.revision:
        return []
    require_manager(actor, variable, "change")
    for name, new in fields.items():
        setattr(variable, name, new)
    variable.revision += 1
    variable.save()
    if values and {"kind", "value", "dev_value"} & set(changed):
        add_entry(actor, variable, values)
    if {"kind", "controlled"} & set(changed):
        protect_history(variable)
    return changed


def requested_fields(variable: GlobalVariable, spec: GlobalSpec) -> dict[str, Any]:
    fields = spec.model_dump(include={"kind", "controlled", "group", "description"} & spec.model_fields_set)
    if fields.get("kind", variable.kind) == SECRET:
        if fields.get("controlled") is False:
            raise Refusal(f"{variable} is a secret, and a secret is always controlled. Leave the control on.")
        fields["controlled"] = True
    if spec.owner is not None and spec.owner.lower() != variable.owner.username.lower():
        fields["owner"] = User.people().filter(username__iexact=spec.owner, is_active=True).first()
        if not fields["owner"]:
            raise Refusal(f"There is no active user {spec.owner} to own {variable}. Name an existing user.")
    return fields


def requested_values(variable: GlobalVariable, spec: GlobalSpec, kind: str) -> tuple[Values, Values]:
    """Return the current values and the values that the spec asks for."""
    if (kind == SECRET) != variable.is_secret:
        if spec.value is None and variable.history.exists():
            raise Refusal(f"{variable} changes its kind to or from secret, so it requires a new value. Provide one.")
        before = Values()
    else:
        before = replaceable_values(variable, spec)
    after = Values(
        before.value if spec.value is None else spec.value,
        spec.dev_value if "dev_value" in spec.model_fields_set else before.dev_value,
    )
    if after.value is None and after.dev_value is not None:
        raise Refusal(f"{variable} has a development value but no value. Give it a value too.")
    return before, after


def replaceable_values(variable: GlobalVariable, spec: GlobalSpec) -> Values:
    """Return the current values, or empty ones if the spec replaces a secret whose key is lost."""
    try:
        return current_values(variable)
    except Refusal:
        if spec.value is None:
            raise
        return Values()


def wait_for_saves(name: str) -> None:
    """Wait until no other transaction is saving a value of the global.

    A history entry gets its timestamp before it commits. Without this wait, a run created in between would read two
    different values.
    """
    # A transaction may hold locks that the save is waiting for.
    if not connection.in_atomic_block:
        lock_history(name, "pg_advisory_xact_lock_shared")


def lock_history(name: str, function: str) -> None:
    with connection.cursor() as cursor:
        # The key has the table in it, so a dry run, which saves into a copy of the table, keeps no run waiting.
        table = GlobalValue._meta.db_table
        cursor.execute(f"select {function}(%s::regclass::oid::integer, hashtext(%s))", [table, name])


def add_entry(actor: User, variable: GlobalVariable, values: Values) -> None:
    if variable.kind == GlobalVariable.Kind.DATE:
        try:
            values.mapped(for_today)
        except Refusal as refusal:
            raise Refusal(f"Cannot save the date global {variable}. {refusal}") from None
    stored = values.mapped(encrypt) if variable.is_secret else values
    if stored.value is not None:
        lock_history(variable.name, "pg_advisory_xact_lock")
        variable.history.create(
            kind=variable.kind,
            value=stored.value,
            dev_value=stored.dev_value,
            controlled=variable.controlled,
            set_by=actor,
        )


def protect_history(variable: GlobalVariable) -> None:
    """Apply permission control and encryption to all earlier values.

    Turning control off releases only the newest value.
    """
    if not variable.controlled:
        variable.history.filter(pk__in=variable.history.order_by("-pk")[:1]).update(controlled=False)
        return
    variable.history.update(controlled=True)
    if variable.is_secret:
        for entry in variable.history.exclude(kind=SECRET):
            stored = values_of(entry).mapped(encrypt)
            variable.history.filter(pk=entry.pk).update(kind=SECRET, value=stored.value, dev_value=stored.dev_value)
