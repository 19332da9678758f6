"""Taking changes back. An undo is a new change, so it can be undone too."""

from functools import partial
from uuid import uuid4

from django.utils import timezone
from pydantic import ValidationError

from workspaces import audit
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.column_renames import save_with_renames
from workspaces.datasets.definitions import create_datasets, require_editor, spec_of
from workspaces.datasets.file_records import follow_undo
from workspaces.datasets.following import with_followers
from workspaces.datasets.history.states import (
    NotKept,
    State,
    Term,
    as_text,
    deleted_definition,
    numbered,
    weighted_rows,
    without,
)
from workspaces.datasets.recording import Origin, Recording, parts_of, recording
from workspaces.errors import NotFound, Refusal
from workspaces.models import Dataset, User, Workspace
from workspaces.spec import DatasetSpec
from workspaces.warehouse import closed_rows
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, quoted
from workspaces.warehouse.statistics import analyze_if_needed
from workspaces.warehouse.versions import Kind, Version, find_versions, latest_versions

PREVIOUS = "select max(id) from tierflow.versions where schema = %s and dataset = %s and id < %s"


def undo(
    actor: User,
    workspace: Workspace,
    environment: str,
    code: str,
    to: int | None = None,
    latest: int | None = None,
    comment: str = "",
    on_wait: OnWait = None,
) -> str:
    """Take back the dataset's latest change, or all after the change `to`, and return a sentence for the user.

    `latest` is the change that the user saw as the latest. Nothing is undone if there is a newer one.
    """
    require_editor(actor, workspace, environment)
    for dataset in workspace.datasets.filter(environment=environment, code=code):
        dataset.require_own_rows()
    return with_followers(partial(_undo, actor, workspace, environment, code, to, latest, comment, on_wait))


def _undo(
    actor: User,
    workspace: Workspace,
    environment: str,
    code: str,
    to: int | None,
    latest: int | None,
    comment: str,
    on_wait: OnWait,
    views: set[str],
) -> str:
    site, notes = Site.of(workspace, environment), list[str]()
    with changing(workspace, environment, [code, *views], f"an undo in {code}", on_wait) as change:
        owner = change.owner
        to, undone = _versions_to_undo(owner, site, code, to, latest)
        with timezone.override(workspace.timezone):
            targets = _targets(owner, site, code, undone)
        own = [each for each in undone if each.schema == site.schema]
        ids = sorted({each.id for each in own})
        what = f"change {ids[0]}" if len(ids) == 1 else f"the {len(ids):,} changes after change {to}"
        datasets = workspace.datasets.filter(environment=environment, code=code)
        deleted = DatasetSpec.model_validate(deleted_definition(own) or {"code": code})
        if not datasets.exists():
            spec, notes = _without_broken_references(workspace, environment, _reshaped(deleted, targets[0]))
            create_datasets(change, actor, workspace, environment, [spec])
        elif deleted.files:
            raise Refusal(f"{code} was a file dataset then, so nothing was undone. Delete it first, or load rows.")
        with recording(owner, Origin(Kind.UNDO, str(actor), comment=f"Undid {what}. {comment}".strip())) as recorded:
            if State.present(owner, site.schema, code).table == targets[0].table:
                _restore_rows(recorded, targets, undone)
            elif environment == workspace.editing_environment:
                notes += _restore_columns(change, actor, datasets.get(), recorded, targets)
            else:
                raise Refusal(
                    f"That would change the columns of {code}, and production's change only by publishing. Undo it in "
                    f"development and publish that. Then go back to change {to} here, which restores the values."
                )
        line = f"Undid {what} of {code}, as change {recorded.id}."
        line = " ".join([line + follow_undo(owner, datasets.get(), recorded.id, own), *notes])
        audit.record(actor, "dataset.undo", f"{site.schema}.{code}", workspace, f"{line} {comment}".strip())
    if len(targets) == 1 and any(each.schema == site.reporting_schema for each in undone):
        line += " Its reporting copy stays as it was last published."
    return line


def _versions_to_undo(
    owner: Connection, site: Site, code: str, to: int | None, latest: int | None
) -> tuple[int, list[Version]]:
    """Return the change to go back to, and the versions after it in both layers."""
    if not (current := latest_versions(owner, [(site.schema, code)])):
        raise NotFound(f"There is no dataset {code}, and none was deleted under that code, except perhaps a view.")
    newest = current[-1].id
    if latest not in (None, newest):
        raise Refusal(f"{code} has changed meanwhile, so nothing was undone. Look at its history again.")
    if to is not None and not find_versions(owner, "schema = %s and dataset = %s and id = %s", [site.schema, code, to]):
        raise NotFound(f"The dataset {code} has no change {to}. Its history lists their numbers.")
    if to == newest or (to is None and current[-1].kind in (Kind.CREATE, Kind.FIRST)):
        raise Refusal(f"{code} has not changed since change {newest}, so there is nothing to undo.")
    schemas = [site.schema, site.reporting_schema]
    undone = find_versions(owner, "schema = any(%s) and dataset = %s and id > %s", [schemas, code, to or newest - 1])
    first = next(each.id for each in undone if each.schema == site.schema)
    [(previous,)] = owner.execute(PREVIOUS, [site.schema, code, first])
    # What was published before the first of these changes belongs to the state that comes back.
    return previous, [each for each in undone if each.id >= first]


def _targets(owner: Connection, site: Site, code: str, undone: list[Version]) -> list[State]:
    """Return the state to restore, followed by that of the reporting copy if it has changed and was kept."""
    data, reporting = (
        without(State.present(owner, schema, code), [each for each in undone if each.schema == schema])
        for schema in (site.schema, site.reporting_schema)
    )
    try:
        data.terms()
    except NotKept as refusal:
        raise NotKept(f"Nothing was undone. {refusal}") from None
    if any(each.schema == site.reporting_schema for each in undone):
        try:
            reporting.terms()
            return [data, reporting]
        except NotKept as refusal:
            if all(each.kind == Kind.WITHDRAWAL for each in undone if each.schema == site.schema):
                raise NotKept(f"Nothing was undone. {refusal} Publish the rows again with an activity.") from None
    return [data]


def _reshaped(spec: DatasetSpec, state: State) -> DatasetSpec:
    """Return the definition with the columns, key and typologies of a state. Its other settings stay."""
    assert state.table
    built_in = [TYPOLOGY_COLUMN] if state.table.typologies else []
    columns = {name: kind.removesuffix(" precision") for name, kind in state.table.columns if name not in built_in}
    key = [name for name in state.table.key if name not in built_in]
    typologies = sorted(state.table.typologies, key=lambda each: ([*spec.typologies, each].index(each), each))
    shape = {"columns": spec.written_columns(columns, state.names), "key": key, "typologies": typologies}
    try:
        return DatasetSpec.model_validate(spec.document() | shape | spec.storage_for(columns, state.names, key))
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise Refusal(f"Nothing was undone, because today's rules do not fit the earlier columns. {problem}") from None


def _without_broken_references(
    workspace: Workspace, environment: str, spec: DatasetSpec
) -> tuple[DatasetSpec, list[str]]:
    """A deleted dataset's rules follow no renames, and nobody can edit them, so they must not prevent its return."""
    tables = workspace.datasets.filter(environment=environment, view="", files__isnull=True)
    present = {**dict(tables.values_list("code", "columns")), spec.code: spec.columns}
    properties, notes = dict(spec.column_properties), []
    for name, own in spec.column_properties.items():
        code, _, column = own.references.partition(".")
        if code and column not in present.get(code, ()):
            notes.append(f"Its column {name} no longer references {own.references}, which does not exist now.")
            properties[name] = own.model_copy(update={"references": ""})
    kept = {name: own for name, own in properties.items() if own.document()}
    return spec.model_copy(update={"column_properties": kept}), notes


def _restore_rows(recorded: Recording, targets: list[State], undone: list[Version]) -> None:
    for target in targets:
        assert target.table
        present = State.present(recorded.owner, target.schema, target.code)
        touched = {each.typology for each in undone if each.schema == target.schema}
        for typology in touched.intersection(parts_of(target.table)):
            rows = _stage(recorded.owner, target.table, target.terms([typology]), present.terms([typology]))
            recorded.will_write(target.table, [typology])
            _apply(recorded.owner, target.table, typology, rows)


def _restore_columns(
    change: Change, actor: User, dataset: Dataset, recorded: Recording, targets: list[State]
) -> list[str]:
    """Empty the tables, give them their earlier definition, and fill them with their earlier rows."""
    owner, spec, staged = change.owner, _reshaped(spec_of(dataset), targets[0]), []
    for target in targets:
        present = State.present(owner, target.schema, target.code).table
        assert target.table
        assert present
        for typology in parts_of(target.table):
            staged.append((target.table, typology, _stage(owner, target.table, target.terms([typology]), [])))
        recorded.will_write(present, replaces=True)
        owner.execute(f"delete from {present.sql}")
    renames = {today: then for today, then in targets[0].names.items() if today != then}
    lines = save_with_renames(change, actor, dataset, spec, True, renames, recorded=recorded)
    change.run_postponed()
    # Only now does the reporting copy have its earlier columns.
    closed_rows.enforce(owner, Site.of(dataset.workspace, dataset.environment), [spec.code])
    for table, typology, rows in staged:
        _apply(owner, table, typology, rows)
    if spec.columns_from_query and list(spec.columns) != [renames.get(name, name) for name in dataset.columns]:
        lines.append("Its columns follow its query again at the next save, so restore the earlier query too.")
    return lines


def _stage(owner: Connection, table: Table, wanted: list[Term], present: list[Term]) -> str:
    """Store the rows to add and to remove in a temporary table, and return its name."""
    name = f"pg_temp.undo_{uuid4().hex}"
    owner.execute(f"create temp table {name} on commit drop as {weighted_rows(table, wanted, present)}; analyze {name}")
    return name


def _apply(owner: Connection, table: Table, typology: str, rows: str) -> None:
    part = table.partition(typology)
    columns = {name: f"net.{each}" for name, each in zip(table.names, numbered(table), strict=True)}
    tests = [f"stored.{quoted(name)} = {columns[name]}" for name in table.key]
    tests.append(f"{as_text([f'stored.{quoted(name)}' for name in columns])} = {as_text(list(columns.values()))}")
    owner.execute(
        f"""
        delete from {part} where (tableoid, ctid) in (
            select partition, place from (
                select stored.tableoid, stored.ctid, row_number() over (partition by net.ctid), -net.weight
                from {part} stored join {rows} net on net.weight < 0 and {" and ".join(tests)}
            ) as found(partition, place, copy, surplus) where copy <= surplus
        );
        insert into {part} select {", ".join(columns.values())} from {rows} net, generate_series(1, net.weight)
        """
    )
    [(changed,)] = owner.execute(f"select coalesce(sum(abs(weight)), 0)::bigint from {rows}")
    analyze_if_needed(owner, part, changed)
