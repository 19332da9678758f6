"""Closing rows with a lock, and reopening them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from workspaces import audit
from workspaces.datasets.changes import both_layers, changing
from workspaces.datasets.closed_columns import has_closed_rows
from workspaces.datasets.matching import find_column
from workspaces.errors import NotFound, Refusal, suggestion
from workspaces.locking.resources import Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Dataset, Environment, RowLock, User, Workspace
from workspaces.permissions import Action, require
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import listed
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.closed_rows import columns_for, enforce_in_workspace, match, matches
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site

MAX_NAME = 64
MAX_TEXT = 500
MAX_COMBINATIONS = 1000


def parse_conditions(written: Iterable[str]) -> dict[str, list[str]]:
    """Read conditions of the form column=value. A column that appears again gets one more value."""
    where: dict[str, list[str]] = {}
    for condition in written:
        column, _, value = map(str.strip, condition.partition("="))
        if not (column and value):
            raise Refusal(f"{condition!r} is not a condition. Write a column and its value, as in period=2026-11.")
        where.setdefault(column, []).append(value)
    return where


def in_force(workspace: Workspace, environment: str) -> QuerySet[RowLock]:
    return workspace.row_locks.filter(environment=environment, reopened_at=None)


def tables_of(workspace: Workspace, environment: str) -> list[Table]:
    """Return the tables that a lock can close. It cannot keep the files of a file dataset from changing."""
    datasets: QuerySet[Dataset] = workspace.datasets.filter(
        environment=environment, files__isnull=True, view=""
    ).order_by("code")
    return [Table.declared(workspace.schema(environment), dataset) for dataset in datasets]


def covered_by(lock: RowLock, tables: Iterable[Table]) -> list[str]:
    """Return the datasets in which the lock closes rows."""
    return [table.name for table in tables if matches(lock, table)]


def lock_rows(
    actor: User,
    workspace: Workspace,
    environment: str,
    name: str,
    where: Mapping[str, Sequence[str]],
    reason: str,
    datasets: Sequence[str] = (),
    on_wait: OnWait = None,
) -> tuple[RowLock, list[str]]:
    """Close the rows once the work that is writing them has ended. Return the lock and the lines of a report."""
    require(actor, Action.ADMINISTER, workspace)
    _check_line("A lock's name", name, MAX_NAME)
    _check_line("The reason", reason, MAX_TEXT)
    lock = RowLock(
        workspace=workspace,
        environment=environment,
        name=name,
        where=_merged(where),
        datasets=sorted(set(datasets)),
        timezone=workspace.timezone,
        reason=reason,
        closed_by=actor,
    )
    tables = tables_of(workspace, environment)
    lock.renamed_columns = _inherited_renames(lock, tables)
    for dataset in workspace.datasets.filter(environment=environment, code__in=datasets, files__isnull=False):
        raise Refusal(f"{dataset} is a file dataset, and a lock cannot keep its files from changing. Leave it out.")
    for view in workspace.datasets.filter(environment=environment, code__in=datasets).exclude(view=""):
        view.require_own_rows()
    omissions, covered = _check_fit(lock, tables), covered_by(lock, tables)
    with _between_writers(lock, covered, on_wait), changing(workspace) as change:
        present = read_tables(change.owner, workspace.schema(environment), covered).values()
        if not any(has_closed_rows(change.owner, lock, table) for table in present if matches(lock, table)):
            omissions.insert(0, "No stored row has these values. If some should, check how they are written.")
        _hold(workspace)
        if in_force(workspace, environment).filter(name=name).exists():
            raise Refusal(f"There is a lock {name} already. Choose another name, or reopen that lock first.")
        lock.save()
        enforce_in_workspace(change.owner, workspace)
        report = f"Closed the rows with {lock.condition} in {listed(covered, 20)}{_place(lock)}."
        audit.record(actor, "lock.close", name, workspace, f"{report} Reason: {reason}")
    if environment == Environment.DEV:
        remedy = option("env", Environment.PROD, label="Environment")
        omissions.insert(0, f"This closes nothing in production. For that, make a lock with {remedy}.")
    return lock, [report, *omissions]


def _inherited_renames(lock: RowLock, tables: Sequence[Table]) -> dict[str, dict[str, str]]:
    """Next month's lock must close the same datasets as this month's, although one has renamed its column since."""
    names, found = {table.name: table.names for table in tables}, dict[str, dict[str, str]]()
    for renamed in in_force(lock.workspace, lock.environment).order_by("pk").values_list("renamed_columns", flat=True):
        for code, column, now in ((code, *pair) for code, pairs in renamed.items() for pair in pairs.items()):
            if find_column(column, lock.where) and not find_column(column, names.get(code, [column])):
                found.setdefault(code, {})[column] = now
    return found


def find_lock(workspace: Workspace, environment: str, name: str) -> RowLock:
    locks = {lock.name: lock for lock in in_force(workspace, environment)}
    if name not in locks:
        place = _place(RowLock(workspace=workspace, environment=environment))
        raise NotFound(f"There is no lock {name} in force{place}.{suggestion(name, locks)}")
    return locks[name]


def unlock_rows(actor: User, lock: RowLock, reason: str, on_wait: OnWait = None) -> str:
    """Reopen the lock's rows, and return a sentence that says so. Other locks may still close them."""
    workspace = lock.workspace
    require(actor, Action.ADMINISTER, workspace)
    _check_line("The reason", reason, MAX_TEXT)
    report = f"Reopened the rows with {lock.condition}{_place(lock)}."
    with _between_writers(lock, covered_by(lock, tables_of(workspace, lock.environment)), on_wait):
        # The record commits first, so a crash leaves the rows closed until the next start, and never silently open.
        with transaction.atomic(durable=True):
            unchanged = in_force(workspace, lock.environment).filter(pk=lock.pk)
            if not unchanged.update(reopened_by=actor, reopened_at=timezone.now(), reopening_reason=reason):
                raise Refusal(f"The lock {lock} has been reopened already.")
            audit.record(actor, "lock.reopen", lock, workspace, f"{report} Reason: {reason}")
        with changing(workspace) as change:
            _hold(workspace)
            enforce_in_workspace(change.owner, workspace)
    lock.refresh_from_db()
    return report


@contextmanager
def _between_writers(lock: RowLock, codes: Iterable[str], on_wait: OnWait) -> Iterator[None]:
    """Take a reader's turn, so that each run and load is judged by the same locks from its start to its end."""
    site = Site.of(lock.workspace, lock.environment)
    reads = [resource for code in codes for resource in both_layers(site, code)]
    with taking_turn(lock.workspace, f"a change of the lock {lock}", Resources.of(reads), on_wait):
        yield


def _hold(workspace: Workspace) -> None:
    """Lock the workspace's row, as each change of datasets does before it enforces the locks."""
    Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk)


def _place(lock: RowLock) -> str:
    return f", in {lock.get_environment_display().lower()}" if lock.workspace.is_dev_prod else ""


def _check_line(subject: str, text: str, longest: int) -> None:
    if not (text.strip() and text.isprintable() and len(text) <= longest):
        raise Refusal(f"{subject} must be one line of 1 to {longest} characters.")


def _merged(where: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Check the conditions, and join those whose columns differ only in case."""
    merged: dict[str, list[str]] = {}
    for column, values in where.items():
        for text in (column, *(values or [""])):
            _check_line("Each column and value of a lock", text, MAX_TEXT)
        name = find_column(column, merged) or column
        merged[name] = list(dict.fromkeys([*merged.get(name, ()), *values]))
    if not merged:
        raise Refusal("A lock needs a condition. Name a column and its value, such as period and 2026-11.")
    if prod(map(len, merged.values())) > MAX_COMBINATIONS:
        raise Refusal(f"A lock can close at most {MAX_COMBINATIONS:,} combinations of values. Use several locks.")
    return merged


def _check_fit(lock: RowLock, tables: Sequence[Table]) -> list[str]:
    """Raise if the lock misses a chosen dataset, or all. Return a sentence for each dataset that it misses by type."""
    codes = [table.name for table in tables]
    for code in (code for code in lock.datasets if code not in codes):
        raise Refusal(f"There is no dataset {code}{_place(lock)}.{suggestion(code, codes)}")
    omissions, fits = [], False
    for table in (table for table in tables if not lock.datasets or table.name in lock.datasets):
        if missing := [column for column in lock.where if column.casefold() not in columns_for(lock, table)]:
            if lock.datasets:
                raise Refusal(f"{table.name} has no column {missing[0]}.{suggestion(missing[0], table.names)}")
        elif unfit := next(_unfit_values(lock, table), ""):
            omissions.append(unfit)
        else:
            fits = True
    if omissions and (lock.datasets or not fits):
        raise Refusal(f"{omissions[0]} Write values like 1500.5, true, 2026, 2026-11 or 2026-11-30.")
    if not fits:
        names = {name for table in tables for name in table.names}
        hints = "".join(suggestion(column, names) for column in lock.where if not find_column(column, names))
        raise Refusal(f"No dataset has {' and '.join(lock.where)}{_place(lock)}, so nothing would be closed.{hints}")
    return omissions


def _unfit_values(lock: RowLock, table: Table) -> Iterator[str]:
    types = dict(table.columns)
    for column, values in lock.where.items():
        name = columns_for(lock, table)[column.casefold()][0]
        for value in values:
            is_unknown_typology = name == TYPOLOGY_COLUMN and table.typologies and value not in table.typologies
            if is_unknown_typology:
                yield f"{table.name} has no typology {value}, so this closes nothing there."
            elif not match(name, types[name], value, lock.timezone):
                yield f"{table.name}.{name} has the type {types[name]}, so {name} = {value} closes nothing there."
