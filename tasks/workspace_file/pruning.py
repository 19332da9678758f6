"""Removing what the file no longer has. Each object goes as it does in the browser, with the same checks."""

from collections.abc import Collection, Iterator

from tasks.definition.catalog import Catalog
from tasks.definition.dtps import remove_dtp
from tasks.definition.templates import delete_template
from tasks.workspace_file.state import Item, State
from workspaces.accounts.members import Member, roles_of, set_roles
from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import delete_dataset
from workspaces.datasets.views import views_of, views_over
from workspaces.models import User, Workspace
from workspaces.utilities.phrases import counted
from workspaces.warehouse.view_building import build_views


def codes_of(kind: str, items: Collection[Item]) -> list[str]:
    return [item.code for item in items if item.kind == kind and item == item.whole]


def described(item: Item, state: State) -> str:
    starts = [key for key in ("schedule", "triggers") if Item("dtp", item.code, key) in state.texts]
    return f"{item.subject}, with its {' and '.join(starts)}" if starts and item.kind == "dtp" else item.subject


def lost_records(workspace: Workspace | None, items: Collection[Item]) -> Iterator[str]:
    """An auditor may need a DTP's runs and versions, so deleting them is a loss of data."""
    for dtp in workspace.dtps.filter(code__in=codes_of("dtp", items)).order_by("code") if workspace else ():
        counts = {"run": dtp.runs.count(), "published version": dtp.versions.count()}
        if records := " and ".join(counted(count, noun) for noun, count in counts.items() if count):
            yield f"The DTP {dtp} has {records}. If it only has a new code, give it `renamed_from: {dtp}`."


def prune_definitions(actor: User, catalog: Catalog, items: Collection[Item]) -> Iterator[str]:
    """Call this after the file's DTPs were saved, with the pruned ones as deleted drafts."""
    for code in codes_of("dtp", items):
        remove_dtp(actor, catalog.rows[code])
        yield f"Deleted the DTP {code}."
    for template in catalog.workspace.templates.filter(code__in=codes_of("template", items)).order_by("code"):
        delete_template(actor, template)
        yield f"Deleted the template {template}."


def prune_datasets(
    change: Change, actor: User, workspace: Workspace, items: Collection[Item], allow_data_loss: bool
) -> Iterator[str]:
    if not (codes := codes_of("dataset", items)):
        return
    # What a changed view reads is known once it has been built.
    build_views(change.owner, workspace, skips_broken=True, is_dry=change.is_dry)
    views = views_of(workspace.pk, workspace.editing_environment)
    readers_first = [code for code in reversed(views_over(views, codes)) if code in codes]
    datasets = Catalog(workspace).datasets
    for code in dict.fromkeys([*readers_first, *codes]):
        delete_dataset(change, actor, datasets[code], allow_data_loss)
        where = " in development" if workspace.is_dev_prod else ""
        yield f"Deleted the {'view' if code in views else 'dataset'} {code}{where}."


def prune_members(actor: User, workspace: Workspace, items: Collection[Item]) -> list[str]:
    if not (names := codes_of("member", items)):
        return []
    users = (member for member in roles_of(workspace) if isinstance(member, User) and member.username.lower() in names)
    roles: dict[Member, str | None] = dict.fromkeys(users)
    set_roles(actor, workspace, roles)
    return [f"Removed the member {user}." for user in roles]
