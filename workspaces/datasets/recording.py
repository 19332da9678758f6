"""How a person's change of a dataset records its version and keeps its rows for undo."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from psycopg.types.json import Jsonb

from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.history import history_triggers
from workspaces.warehouse.versions import Kind

RECORD = "select tierflow.record_version(jsonb_populate_record(null::tierflow.versions, %s), to_regclass(%s), %s, %s)"


@dataclass(frozen=True)
class Origin:
    """Who or what makes a change."""

    kind: Kind
    actor: str
    file: str = ""
    comment: str = ""


class Recording:
    """One change of one dataset. Announce each part before writing it."""

    def __init__(self, owner: Connection, origin: Origin) -> None:
        self.owner, self.origin = owner, origin
        [(self.id,)] = owner.execute("select nextval('tierflow.version_ids')")
        self.parts: dict[tuple[str, str], tuple[Table, list[int] | None]] = {}
        """The table of each announced part and its counts at that moment, by schema and typology."""
        self.old_shapes: dict[str, dict[str, Any]] = {}

    def will_write(self, table: Table, typologies: Collection[str] | None = None, replaces: bool = False) -> None:
        """Announce writes to these parts, by default to all. `replaces` says that all of their rows will go."""
        for typology in parts_of(table) if typologies is None else typologies:
            [(has_pages,)] = self.owner.execute("select tierflow.stored_size(%s) > 0", [table.partition(typology)])
            is_whole = replaces or not has_pages
            self._open(table, typology, is_whole)
            if not is_whole:
                self.owner.execute(history_triggers([table.sql, table.partition(typology)]))

    def will_reshape(self, old: Table, new: Table | None, sources: Mapping[str, str]) -> None:
        """Announce a change of columns, or a drop. Rows are kept only where the new table cannot give them back."""
        types = dict(new.columns) if new else {}
        names = {source: name for name, source in sources.items()}
        is_lossless = all(types.get(names.get(name, "")) == kind for name, kind in old.columns)
        shape = {"columns": old.columns, "key": old.key, "typologies": sorted(old.typologies), "names": names}
        if earlier := self.old_shapes.get(old.schema):
            earlier["names"] = {first: names[name] for first, name in earlier["names"].items() if name in names}
        self.old_shapes.setdefault(old.schema, shape)
        before, after = parts_of(old), parts_of(new) if new else []
        for typology in {*before, *after}:
            self._open(old, typology, not (is_lossless and typology in before and typology in after))

    def _open(self, table: Table, typology: str, is_whole: bool) -> None:
        part = [table.schema, table.name, typology]
        name = table.partition(typology) if typology in parts_of(table) else None
        [(_, counts)] = self.owner.execute(
            "select tierflow.open_change(%s, %s, %s, %s), tierflow.write_counts(%s)", [*part, self.id, name]
        )
        self.parts.setdefault((table.schema, typology), (table, counts))
        if is_whole:
            self.owner.execute("select tierflow.keep_whole(%s, %s, %s, %s)", [*part, name])

    def finish(self) -> None:
        # All parts get one time, so that no moment shows half of the change.
        [(now,)] = self.owner.execute("select clock_timestamp()")
        shared = asdict(self.origin) | {"id": self.id, "at": now.isoformat()}
        for (schema, typology), (table, counts) in self.parts.items():
            shape = self.old_shapes.get(schema)
            version = {"schema": schema, "dataset": table.name, "typology": typology, "old_shape": shape}
            # A table that was rebuilt has no counts to compare.
            part = None if shape else table.partition(typology)
            # These must become the latest change even where they leave the rows as they were.
            always = bool(shape) or self.origin.kind in (Kind.UNDO, Kind.WITHDRAWAL)
            self.owner.execute(RECORD, [Jsonb(version | shared), part, counts, always])


@contextmanager
def recording(owner: Connection, origin: Origin) -> Iterator[Recording]:
    """Record what the block does to one dataset as one change. The caller has the turn and an open transaction."""
    change = Recording(owner, origin)
    yield change
    change.finish()


def record_creation(owner: Connection, tables: Sequence[Table], origin: Origin) -> None:
    """Give new tables their first version, with one statement. Both layers of a dataset share an id."""
    parts = [{"schema": each.schema, "dataset": each.name, "typology": t} for each in tables for t in parts_of(each)]
    owner.execute(
        """
        with part as (select * from jsonb_to_recordset(%s) as part(schema text, dataset text, typology text))
        insert into tierflow.versions (id, schema, dataset, typology, at, kind, actor)
        select id, schema, dataset, typology, statement_timestamp(), %s, %s from part
        join (select dataset, nextval('tierflow.version_ids') as id from part group by 1) as ids using (dataset)
        """,
        [Jsonb(parts), origin.kind, origin.actor],
    )


def parts_of(table: Table) -> list[str]:
    return sorted(table.typologies) or [""]
