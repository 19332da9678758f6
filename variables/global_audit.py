"""What the audit log says about a change of a global: each field before and after, but no controlled value."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from variables.global_changes import current_values
from variables.models import GlobalVariable
from workspaces import audit
from workspaces.models import User

FIELDS = ("kind", "controlled", "owner", "group", "description")
LABELS = {"controlled": "permission control", "dev_value": "development value"}
HIDDEN = "The value is under permission control."


@dataclass(frozen=True)
class AuditedState:
    fields: dict[str, object]
    values: dict[str, str | None] | None
    """None if the values are controlled."""

    @classmethod
    def of(cls, variable: GlobalVariable) -> Self:
        values = None if variable.controlled else asdict(current_values(variable))
        return cls({name: getattr(variable, name) for name in FIELDS}, values)


def record_creation(actor: User, variable: GlobalVariable) -> None:
    control = "on" if variable.controlled else "off"
    audit.record(actor, "global.create", variable, detail=f"kind: {variable.kind}, permission control: {control}")


def record_changes(actor: User, variable: GlobalVariable, before: AuditedState, changed: list[str]) -> None:
    after = AuditedState.of(variable)
    if fields := [name for name in changed if name in FIELDS]:
        audit.record(actor, "global.save", variable, detail=describe(fields, before.fields, after.fields))
    if values := [name for name in changed if name not in FIELDS]:
        detail = describe(values, before.values, after.values) if before.values and after.values else HIDDEN
        # The event has no workspace, so only system administrators read it, even if control is turned on later.
        audit.record(actor, "global.value", variable, detail=detail)


def describe(names: list[str], before: Mapping[str, object], after: Mapping[str, object]) -> str:
    return "\n".join(f"{LABELS.get(name, name)}: {audit.change(before[name], after[name])}" for name in names)
