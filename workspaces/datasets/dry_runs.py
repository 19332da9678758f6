"""A change that is only tried. It takes no turn, and alters stand-ins in place of the datasets' tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from psycopg import errors

from workspaces.datasets import reshaping
from workspaces.datasets.changes import Change, explaining_errors
from workspaces.datasets.tables import examine, losses_of_dropping
from workspaces.models import Workspace
from workspaces.warehouse.catalog import DatasetDefinition, layers, read_tables
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.locks import LOCK_WAIT_SECONDS
from workspaces.warehouse.names import Site
from workspaces.warehouse.stand_ins import put_stand_ins

READING_LIMITS = "set local lock_timeout = '100ms'; set local statement_timeout = '2s'"


class RowsNotRead(Exception):
    """A run is using the table, or reading it would keep a run waiting."""


@contextmanager
def dry_change(workspace: Workspace | None) -> Iterator[Change]:
    """Open a change whose statements in the datasets' database are rolled back.

    The caller rolls back the application's database, and calls `finish` itself.
    """
    with (
        connect_as_owner(workspace.timezone if workspace else "UTC") as owner,
        explaining_errors(),
        owner.transaction(force_rollback=True),
    ):
        owner.execute(f"set local lock_timeout = '{LOCK_WAIT_SECONDS}s'")
        if workspace:
            put_stand_ins(owner, workspace.datasets.filter(environment=workspace.editing_environment))
        yield Change(owner, None, set(), is_dry=True)


def predict_losses(
    owner: Connection, site: Site, code: str, wanted: DatasetDefinition | None, renames: Mapping[str, str]
) -> list[str]:
    """Return what the stored dataset would lose by becoming `wanted`, or by being deleted.

    Raise a Refusal if its values cannot be converted, or if closed rows would be deleted.
    """
    stored = [read_tables(owner, schema, [code]).get(code) for schema in (site.schema, site.reporting_schema)]
    try:
        # The rollback releases the locks at once.
        with owner.transaction(force_rollback=True):
            owner.execute(READING_LIMITS)
            if not wanted or wanted.view:
                return [loss for old in stored if old for loss in losses_of_dropping(owner, site, old)]
            pairs = zip(stored, layers(site.schema, site.reporting_schema, wanted), strict=True)
            differing = [(old, new, reshaping.sources_of(old, new, renames)) for old, new in pairs if old]
            return examine(owner, site, differing)[0]
    except (errors.LockNotAvailable, errors.QueryCanceled):
        raise RowsNotRead from None
