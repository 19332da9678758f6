"""An atomic change to workspaces and datasets in both databases. It waits for its turn, as runs do."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from django.db import transaction
from psycopg import errors

from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Workspace
from workspaces.warehouse.access import sync_access
from workspaces.warehouse.catalog import DatasetDefinition, Table, compare_tables, read_tables
from workspaces.warehouse.closed_rows import enforce_in_workspace, explaining_closed_rows
from workspaces.warehouse.column_rules import check_rules, enforce_rules
from workspaces.warehouse.comments import write_comments
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.install import repair_workspace, take_back_renames
from workspaces.warehouse.locks import LOCK_WAIT_SECONDS, OnWait, lock_against_readers
from workspaces.warehouse.names import Site
from workspaces.warehouse.partitions import distribute
from workspaces.warehouse.view_building import build_views


@dataclass
class Change:
    owner: Connection
    """The connection to the datasets' database, inside the change's transaction and in the workspace's time zone."""
    on_wait: OnWait
    held: set[Resource]
    """The resources that the change has a turn for, or has created."""
    checks: list[Callable[[], None]] = field(default_factory=list)
    """Checks to run at the end, after the definitions have been saved too."""
    postponed: dict[str, list[str]] = field(default_factory=dict)
    """Statements by table. They block the table's readers until the commit, so they run last."""
    stale_access: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The codes of the datasets whose grants, comments and row locks must be updated at the end, by workspace id."""
    has_stale_rules: bool = False
    """Whether it has saved or dropped a dataset, so that its workspace's column rules must be updated at the end."""
    blank: dict[str, Table] = field(default_factory=dict)
    """The tables that it has created for datasets which wait for their columns, by quoted name."""
    is_dry: bool = False
    """Whether it belongs to a dry run, which must neither lock nor write a dataset's table."""

    def has_turn(self, site: Site, code: str) -> bool:
        return self.is_dry or both_layers(site, code) <= self.held

    def run_postponed(self) -> None:
        lock_against_readers(self.owner, self.postponed, self.on_wait)
        for statements in self.postponed.values():
            self.owner.execute(";".join(statements))
        self.postponed.clear()

    def finish(self, own: Workspace | None = None) -> None:
        for check in self.checks:
            check()
        if self.is_dry and own:
            check_rules(self.owner, own)
            build_views(self.owner, own, is_dry=True)
            return
        ids = {*self.stale_access, *([own.pk] if own and self.has_stale_rules else [])}
        # The row's lock keeps two changes from granting on one schema at the same time.
        affected = Workspace.objects.filter(pk__in=ids).order_by("pk").select_for_update(no_key=True)
        workspaces = list(affected)
        self.run_postponed()
        for workspace in workspaces:
            enforce_rules(self.owner, workspace)
        for workspace in (each for each in workspaces if each.pk in self.stale_access):
            build_views(self.owner, workspace)
            sync_access(self.owner, workspace, self.stale_access[workspace.pk], self.on_wait)
            write_comments(self.owner, workspace, self.stale_access[workspace.pk], self.on_wait)
            enforce_in_workspace(self.owner, workspace, self.stale_access[workspace.pk])


@contextmanager
def changing(
    workspace: Workspace | None,
    environment: str | None = None,
    touching: Iterable[DatasetDefinition | str | Resource] = (),
    purpose: str = "a change of datasets",
    on_wait: OnWait = None,
) -> Iterator[Change]:
    """Open a change, which an error rolls back in both databases.

    Call this outside any transaction. The change takes a turn for the items in `touching`: each DatasetSpec that
    differs from an existing dataset, each dataset code (both layers) and each Resource. The data commits first, so
    saving again repairs the state after a crash.
    """
    with ExitStack() as stack:
        owner = stack.enter_context(connect_as_owner(workspace.timezone if workspace else "UTC"))
        if workspace:
            _repair_after_crash(owner, workspace)
        held = _resources_to_lock(owner, workspace, environment, list(touching)) if workspace else set()
        if workspace and held:
            stack.enter_context(taking_turn(workspace, purpose, Resources.of(writes=held), on_wait))
        with explaining_errors(), explaining_closed_rows(), transaction.atomic(durable=True), owner.transaction():
            # PostgreSQL cannot see a deadlock that spans the two connections.
            owner.execute(f"set local lock_timeout = '{LOCK_WAIT_SECONDS}s'")
            change = Change(owner, on_wait, held)
            yield change
            change.finish(workspace)
            # Deferred constraints must fail now, while the data can still be rolled back.
            transaction.get_connection().check_constraints()
        if workspace and held:
            # This forgets the renames that have now been committed in both databases.
            take_back_renames(owner, workspace)
        distribute_rows(owner, held)


def _repair_after_crash(owner: Connection, workspace: Workspace) -> None:
    """Otherwise the change would find a dataset without its tables, and give it empty ones."""
    with explaining_errors(), owner.transaction():
        if take_back_renames(owner, workspace):
            repair_workspace(owner, workspace)


def distribute_rows(owner: Connection, written: Iterable[Resource]) -> None:
    """Give new rows their partitions. Call this after the commit, while the turn is still held."""
    by_schema = defaultdict(list)
    for resource in written:
        by_schema[resource.space].append(resource)
    with suppress(errors.OperationalError):
        for schema, own in by_schema.items():
            tables = read_tables(owner, schema, {resource.name for resource in own})
            for resource in (each for each in own if each.name in tables):
                distribute(owner, tables[resource.name], None if resource.typology == EVERY else [resource.typology])


def both_layers(site: Site, code: str) -> set[Resource]:
    return {Resource(site.schema, code), Resource(site.reporting_schema, code)}


def _resources_to_lock(
    owner: Connection, workspace: Workspace, environment: str | None, touching: list[DatasetDefinition | str | Resource]
) -> set[Resource]:
    site = Site.of(workspace, environment or workspace.editing_environment)
    specs = [each for each in touching if not isinstance(each, str | Resource)]
    codes = {each for each in touching if isinstance(each, str)}
    codes |= {code for code, matches in compare_tables(owner, site, specs).items() if not all(matches)}
    given = {each for each in touching if isinstance(each, Resource)}
    return given.union(*(both_layers(site, code) for code in codes))


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except (errors.LockNotAvailable, errors.DeadlockDetected):
        raise Refusal("Another change is in progress, so nothing was changed. Try again when it has ended.") from None
    except errors.DependentObjectsStillExist as error:
        raise Refusal(
            f"Nothing was changed: {error.diag.message_detail}. Ask the database's administrator to drop it first."
        ) from None
    except (errors.ProgramLimitExceeded, errors.TooManyColumns) as error:
        raise Refusal(
            f"Nothing was changed, because this exceeds a PostgreSQL limit: {error.diag.message_primary}."
        ) from None
    except errors.OutOfMemory as error:
        raise Refusal(
            f"PostgreSQL is {error.diag.message_primary}, so nothing was changed. Change fewer datasets at once, "
            "or raise its max_locks_per_transaction."
        ) from None
