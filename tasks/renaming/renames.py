"""Reviewing and making a rename, for pages, the API, the command and the workspace file."""

from dataclasses import dataclass
from typing import Any, Literal

from django.db import transaction

from tasks.definition.editing import editing
from tasks.renaming.datasets import ColumnPlan, DatasetPlan
from tasks.renaming.labels import ConnectionPlan, DtpPlan
from tasks.renaming.plan import Plan
from workspaces.datasets.changes import Change, both_layers, changing
from workspaces.datasets.following import NeedsTurn
from workspaces.datasets.recording import Recording
from workspaces.errors import NotFound, Refusal
from workspaces.models import Connection, Dataset, User, Workspace
from workspaces.permissions import Action, require, require_system_administrator
from workspaces.sources.connections import save_connection
from workspaces.utilities.phrases import listed
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import Site

Kind = Literal["dataset", "column", "dtp"]


@dataclass(frozen=True)
class Rename:
    kind: Kind
    old: str
    """For a column, dataset.column."""
    new: str


def review(actor: User, workspace: Workspace, wanted: Rename) -> DatasetPlan | DtpPlan:
    """Work out what the rename would change. Raise if it is not possible."""
    require(actor, Action.EDIT, workspace)
    if wanted.kind != "dtp":
        return (ColumnPlan if wanted.kind == "column" else DatasetPlan)(wanted.old, wanted.new, workspace)
    if (plan := DtpPlan(wanted.old, wanted.new, workspace)).changes_production:
        require(actor, Action.ADMINISTER, workspace)
    return plan


def rename(
    actor: User, workspace: Workspace, wanted: Rename, fingerprint: str | None = None, on_wait: OnWait = None
) -> Plan:
    """Rename, all or nothing, outside any transaction. `fingerprint` is that of the plan that the user has seen."""
    seen = review(actor, workspace, wanted)
    touching = seen.touching if isinstance(seen, DatasetPlan) else ()
    with changing(workspace, None, touching, f"the renaming of {seen.subject}", on_wait) as change:
        return rename_within(change, actor, workspace, wanted, fingerprint)


def rename_within(
    change: Change, actor: User, workspace: Workspace, wanted: Rename, fingerprint: str | None = None
) -> Plan:
    with editing(workspace):
        require_as_seen(plan := review(actor, workspace, wanted), fingerprint)
        if isinstance(plan, DatasetPlan):
            plan.apply(change, actor)
        else:
            plan.apply(actor)
    return plan


def review_column(reader: User, dataset: Dataset, old: str, new: str, **signal: Any) -> Plan:
    return review(reader, dataset.workspace, Rename("column", f"{dataset}.{old}", new))


def rename_column(
    change: Change, actor: User, dataset: Dataset, old: str, new: str, recorded: Recording, **signal: Any
) -> list[str]:
    """Rename a column as a part of a larger change of its dataset, and return what could not follow."""
    with editing(workspace := dataset.workspace):
        plan, site = ColumnPlan(f"{dataset}.{old}", new, workspace), Site.of(workspace, dataset.environment)
        if lacking := [code for code in plan.touching if not both_layers(site, code) <= change.held]:
            raise NeedsTurn(lacking)
        plan.recorded = recorded
        plan.apply(change, actor)
    places = [each.place for each in plan.edits]
    return [*([f"Followed the column {new} in {listed(places)}."] if places else []), *plan.remaining]


def review_connection(actor: User, old: str, new: str) -> Plan:
    require_system_administrator(actor, "rename connections")
    if not Connection.objects.filter(name=old).exists():
        raise NotFound(f"There is no connection {old}.")
    if old != new and Connection.objects.filter(name=new).exists():
        raise Refusal(f"There is a connection {new} already. Choose another name.")
    return ConnectionPlan(old, new)


@transaction.atomic
def rename_connection(actor: User, old: str, new: str, fingerprint: str | None = None) -> Plan:
    require_as_seen(plan := review_connection(actor, old, new), fingerprint)
    connection = Connection.objects.get(name=old)
    connection.name = new
    save_connection(actor, connection, None, list(connection.workspaces.all()))
    return plan


def require_as_seen(plan: Plan, fingerprint: str | None) -> None:
    if fingerprint not in (None, plan.fingerprint):
        raise Refusal(f"What refers to {plan.subject} has changed meanwhile. Look at the changes, and try again.")
