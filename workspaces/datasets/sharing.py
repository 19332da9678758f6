"""Letting another workspace read a dataset."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from django.db.models import Exists, OuterRef, Q, QuerySet

from workspaces import audit
from workspaces.datasets.uses import published_users_of, uses_of
from workspaces.errors import IF_TAKEN_BACK, NotFound, Refusal
from workspaces.models import Dataset, Share, User, Workspace
from workspaces.permissions import Action, may, require
from workspaces.utilities.phrases import counted, listed
from workspaces.utilities.prepared import columns_of, fetch, instance_from
from workspaces.warehouse.access import shared_environment

if TYPE_CHECKING:
    from workspaces.datasets.changes import Change

HOST_IDS = "array(select distinct workspace_id from workspaces_share where guest_id = {guest})"
HOSTS = f"select {columns_of(Workspace)} from workspaces_workspace where id = any(%s)"


def guests_of(workspace: Workspace, code: str) -> set[str]:
    return set(workspace.shares.filter(dataset=code).values_list("guest__code", flat=True))


def set_shares(change: Change, actor: User, workspace: Workspace, code: str, guests: Collection[str]) -> list[str]:
    """Share the dataset with exactly these workspaces, and return a sentence for each change.

    The admin role is required only if something changes.
    """
    shares = Share.objects.filter(workspace=workspace, dataset=code)
    present = guests_of(workspace, code)
    added, removed = set(guests) - present, present - set(guests)
    if not added and not removed:
        return []
    require(actor, Action.ADMINISTER, workspace)
    if not workspace.datasets.filter(code=code).exists():
        raise Refusal(f"There is no dataset {code} to share.")
    if added and workspace.datasets.filter(code=code).exclude(view="").exists():
        raise Refusal(
            f"{code} is a view, which cannot be shared. Let an activity fill a dataset from it, and share that."
        )
    if workspace.code in added:
        raise Refusal(f"The dataset {code} belongs to {workspace} already. Name another workspace to share it with.")
    found = Workspace.objects.in_bulk(added, field_name="code")
    if unknown := added - found.keys():
        raise Refusal(f"There is no workspace {min(unknown)} to share {code} with. Ask its members for its code.")
    shares.filter(guest__code__in=removed).delete()
    new_shares = [Share(workspace=workspace, dataset=code, guest=guest) for guest in found.values()]
    Share.objects.bulk_create(new_shares, ignore_conflicts=True)
    change.stale_access[workspace.pk].add(code)
    lines = [f"Dataset {code}: shared with {guest}." for guest in sorted(added)]
    lines += [f"Dataset {code}: no longer shared with {guest}." for guest in sorted(removed)]
    audit.record(actor, "dataset.share", code, workspace, "\n".join(lines))
    return lines + [line for guest in sorted(removed) if (line := what_stops(actor, workspace, code, guest))]


def what_stops(actor: User, workspace: Workspace, code: str, guest_code: str) -> str:
    """Return a sentence on the guest's DTPs that need the dataset, if any. Only its members learn their names."""
    guest, name = Workspace.objects.get(code=guest_code), f"{workspace}.{code}"
    uses, published = uses_of(guest, name), published_users_of(guest, name)
    if not (dtps := {use.dtp for use in uses}.union(published)):
        return ""
    if may(actor, Action.VIEW, guest):
        names = [*(f"{each} (published)" for each in published), *uses]
        return f"In {guest}, these need {code} and stop working without it: {listed(names, 20)}."
    live = f", {len(published):,} of them published" if published else ""
    return f"In {guest}, this stops {counted(len(dtps), 'DTP')}{live}. Its members can see which."


def readable_schemas(workspace: Workspace, environment: str, host_ids: list[int] | None = None) -> dict[str, str]:
    """Return the schemas that the workspace may read, by workspace code.

    These are its own and those of the workspaces that share with it. Pass their `host_ids`, if known, to save a query.
    """
    if host_ids is None:
        [(host_ids,)] = fetch(f"select {HOST_IDS.format(guest='%s')}", [workspace.pk])
    hosts = [instance_from(Workspace, iter(row)) for row in fetch(HOSTS, [host_ids])] if host_ids else []
    shared = {host.code: host.schema(shared_environment(host.is_dev_prod, environment)) for host in hosts}
    return {workspace.code: workspace.schema(environment), **shared}


def shared_with(workspace: Workspace, environment: str) -> QuerySet[Dataset]:
    """Return the other workspaces' datasets that this environment may read."""
    share = Share.objects.filter(guest=workspace, workspace=OuterRef("workspace"), dataset=OuterRef("code"))
    in_environment = Q(environment=environment) | Q(workspace__mode=Workspace.Mode.BASIC)
    return Dataset.objects.filter(in_environment, Exists(share)).select_related("workspace")


def find_shared(workspace: Workspace, environment: str, name: str) -> Dataset:
    """Return the shared dataset that is named as `workspace.code`."""
    host, _, code = name.partition(".")
    if dataset := shared_with(workspace, environment).filter(workspace__code=host, code=code).first():
        return dataset
    raise NotFound(f"No dataset {name} is shared with {workspace}. {IF_TAKEN_BACK}")
