"""Creating, altering and dropping a dataset's table and its reporting copy to match its definition."""

from collections.abc import Collection, Mapping

from workspaces.datasets import reshaping
from workspaces.datasets.changes import Change, both_layers
from workspaces.datasets.closed_columns import follow_renames, refuse_dropping_closed_rows, refuse_reshaping_closed_rows
from workspaces.datasets.losses import DataLoss, find_losses
from workspaces.datasets.recording import Origin, Recording, record_creation, recording
from workspaces.datasets.retyping import Retyped, read_text_columns
from workspaces.errors import Refusal
from workspaces.utilities.supervision import interruptible
from workspaces.warehouse import closed_rows, ddl
from workspaces.warehouse.catalog import DatasetDefinition, Table, compare_tables, layers, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.locks import lock_against_readers
from workspaces.warehouse.names import Site
from workspaces.warehouse.versions import Kind
from workspaces.warehouse.views import drop_view


class StaleDataset(Refusal):
    def __init__(self, code: str) -> None:
        super().__init__(f"Someone else has changed the dataset {code}. Review it, and try again.")


def create_tables(
    change: Change, site: Site, specs: Collection[DatasetDefinition], allow_data_loss: bool, actor: str
) -> None:
    present, created = compare_tables(change.owner, site, specs), list[Table]()
    for spec in specs:
        change.held |= both_layers(site, spec.code)
        if present[spec.code]:
            # A crash between a change's two commits leaves tables without a dataset.
            with recording(change.owner, Origin(Kind.COLUMNS, actor)) as recorded:
                reconcile(change, site, spec, allow_data_loss, {}, recorded)
        else:
            created += (tables := layers(site.schema, site.reporting_schema, spec))
            change.blank |= {} if spec.columns else {table.sql: table for table in tables}
    _create(change, created, actor)
    closed_rows.enforce(change.owner, site, [spec.code for spec in specs])


def _create(change: Change, tables: list[Table], actor: str) -> None:
    change.owner.execute(_creating(tables))
    record_creation(change.owner, tables, Origin(Kind.CREATE, actor))


def _creating(tables: Collection[Table]) -> str:
    return ";".join(each for table in tables for each in (*ddl.create(table), *ddl.add_key_and_indexes(table)))


def reconcile(
    change: Change,
    site: Site,
    spec: DatasetDefinition,
    allow_data_loss: bool,
    renames: Mapping[str, str],
    recorded: Recording,
) -> bool:
    """Make the dataset's tables match the spec, and return whether anything had to change."""
    change.has_stale_rules = True
    wanted = layers(site.schema, site.reporting_schema, spec)
    blank = [change.blank.pop(table.sql) for table in wanted if table.sql in change.blank]
    if blank and blank[0].typologies == wanted[0].typologies:
        # They have no rows and no readers yet. The end of the change gives them their grants, rules and locks.
        drops = "".join(f"{ddl.drop_debug_views(table)}; drop table {table.sql};" for table in blank)
        change.owner.execute(drops + _creating(wanted))
        return True
    if any(table.sql in change.postponed for table in wanted):
        change.run_postponed()
    # A crash can leave a view where the definition still has a table.
    drop_view(change.owner, site, spec.code)
    missing, differing, reindexed = [], [], []
    for new in wanted:
        if not (old := read_tables(change.owner, new.schema, [new.name]).get(new.name)):
            missing.append(new)
        elif old != new or renames or old.partition_by != new.partition_by:
            differing.append((old, new, reshaping.sources_of(old, new, renames)))
        elif old.indexes != new.indexes:
            _change_indexes(change, site, old, new)
            reindexed.append(new)
    if differing:
        _reshape(change, site, spec, differing, allow_data_loss, renames, recorded)
    if missing:
        _create(change, missing, recorded.origin.actor)
    if missing or differing:
        closed_rows.enforce(change.owner, site, [spec.code])
    return bool(missing or differing or reindexed)


def _change_indexes(change: Change, site: Site, old: Table, new: Table) -> None:
    """Readers go on while an index is built. Dropping one blocks them, so that comes last."""
    require_turn(change, site, new.name)
    with interruptible(change.owner.cancel_safe):
        for statement in ddl.add_indexes(new, new.indexes - old.indexes):
            change.owner.execute(statement)
    if old.indexes - new.indexes:
        change.postponed[new.sql] = [ddl.drop_indexes(new, kept=new.indexes)]


def _reshape(
    change: Change,
    site: Site,
    spec: DatasetDefinition,
    differing: list[tuple[Table, Table, ddl.Sources]],
    allow_data_loss: bool,
    renames: Mapping[str, str],
    recorded: Recording,
) -> None:
    require_turn(change, site, spec.code)
    owner = change.owner
    losses, retyped = examine(owner, site, differing)
    first_typology = next(iter(spec.typologies), "")
    steps = [(*each, reshaping.new_values(*each, retyped, first_typology)) for each in differing]
    locks = closed_rows.locks_of(site)
    follow_renames(site, differing[0][0], renames)
    for step in steps:
        refuse_reshaping_closed_rows(owner, site, locks, *step)
    if losses and not allow_data_loss:
        raise DataLoss(losses)
    for old, new, sources, values in steps:
        # Other partitions alone change no row, so they need no version.
        if old != new or any(name != source for name, source in sources.items()):
            recorded.will_reshape(old, new, sources)
        with reshaping.explaining_key(new):
            statements = reshaping.prepare(owner, old, new, sources, values)
            if new.schema == site.reporting_schema:
                change.postponed[new.sql] = statements
            else:
                lock_against_readers(owner, [old.sql], change.on_wait)
                owner.execute(";".join(statements))


def examine(
    owner: Connection, site: Site, differing: list[tuple[Table, Table, ddl.Sources]]
) -> tuple[list[str], Retyped]:
    """Read the rows, and return what they would lose and how their texts become other types."""
    owner.execute("select set_config('TimeZone', %s, true)", [site.timezone])
    retyped = read_text_columns(owner, differing, site.timezone)
    return [loss for each in differing for loss in find_losses(owner, *each, retyped, _label(site, each[0]))], retyped


def losses_of_dropping(owner: Connection, site: Site, table: Table) -> list[str]:
    refuse_dropping_closed_rows(owner, site, table)
    has_rows = owner.execute(f"select from {table.sql} limit 1").rowcount
    return [f"There are rows in {_label(site, table)}."] if has_rows else []


def drop_tables(
    change: Change, site: Site, dataset: DatasetDefinition, allow_data_loss: bool, recorded: Recording
) -> None:
    require_turn(change, site, dataset.code)
    change.has_stale_rules = True
    drop_view(change.owner, site, dataset.code)
    for table in layers(site.schema, site.reporting_schema, dataset):
        if found := read_tables(change.owner, table.schema, [table.name]):
            if (losses := losses_of_dropping(change.owner, site, found[table.name])) and not allow_data_loss:
                raise DataLoss(losses)
            recorded.will_reshape(found[table.name], None, {})
            change.postponed[table.sql] = [ddl.drop_debug_views(table), f"drop table {table.sql}"]


def require_turn(change: Change, site: Site, code: str) -> None:
    """Raise if the change has no turn for the dataset, because the dataset needed no change when it began."""
    if not change.has_turn(site, code):
        raise StaleDataset(code)


def _label(site: Site, table: Table) -> str:
    return table.name if table.schema == site.schema else f"the reporting copy of {table.name}"
