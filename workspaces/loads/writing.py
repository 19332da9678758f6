"""Writing a file's rows to a dataset's table, inside the caller's transaction."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import errors

from workspaces.datasets.recording import Origin, Recording, recording
from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.options import Progress, UnreadableFile, quote_value
from workspaces.files.oversized_rows import oversized_row_error
from workspaces.files.parsing.cells import Batch, first_true
from workspaces.files.reading import Reading
from workspaces.models import Dataset
from workspaces.utilities.option_names import option
from workspaces.warehouse.automatic_indexes import ensure_index, is_large
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.limits import INDEX_REMEDY, is_row_too_big, is_too_long_for_index
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, partition_name, quoted
from workspaces.warehouse.partitions import distribute
from workspaces.warehouse.refilling import lock_for_refill, refilling
from workspaces.warehouse.statistics import analyze_if_needed

MAX_INDEXED_BYTES = 200
MAX_NULL_PATTERNS = 8
MANY_ROWS = 50_000
"""From this number on, it pays to build a table's key after its rows."""
ROW_NUMBER = " row"
"""The staging column for row numbers. It cannot clash, because no dataset column starts with a space."""
Observer = Callable[[pa.RecordBatch], None]
"""Receives each batch of the file, from another thread. A column has its Arrow type, or is PostgreSQL's text."""


class WriteResult(NamedTuple):
    added: int
    removed: int
    typologies: list[str]


class DatasetWriter:
    def __init__(
        self,
        owner: Connection,
        schema: str,
        dataset: Dataset,
        reading: Reading,
        typology: str,
        progress: Progress,
        observer: Observer | None = None,
    ) -> None:
        self.observer = observer
        self.owner, self.schema, self.dataset = owner, schema, dataset
        self.reading, self.typology, self.progress = reading, typology, progress
        self.table = Table.declared(schema, dataset)
        self.names = list(reading.types)
        self.is_mixed = bool(dataset.typologies) and not typology
        """Whether the file says which typology each row has."""
        self.scope_columns = [TYPOLOGY_COLUMN] if self.is_mixed else []

    def write(self, append: bool, replace_by: Sequence[str], origin: Origin) -> WriteResult:
        try:
            with self.owner.transaction(), recording(self.owner, origin) as recorded:
                written = (
                    self._write_staged(recorded, append, replace_by)
                    if replace_by or self.is_mixed
                    else self._write_directly(recorded, append)
                )
        except errors.UniqueViolation:
            raise self._duplicate_key_error(replace_by) from None
        except (errors.DataError, errors.ProgramLimitExceeded, errors.StatementTooComplex) as error:
            raise refused_by_postgresql(self.reading, error) from None
        for typology in written.typologies:
            analyze_if_needed(self.owner, self._table(typology), written.added + written.removed)
        return written

    def _table(self, typology: str) -> str:
        return quoted(self.schema, partition_name(self.dataset.code, typology))

    def _write_directly(self, recorded: Recording, append: bool) -> WriteResult:
        recorded.will_write(self.table, [self.typology], replaces=not append)
        table, rest = self._table(self.typology), self._checked_batches()
        first = list(islice(rest, 1))
        batches = chain(first, rest)
        is_large = any(len(batch.rows) >= MANY_ROWS * batch.done for batch in first)
        removed = 0 if append else self._count(self.typology)
        if not append and is_large and lock_for_refill(self.owner, table, is_empty=not removed):
            with refilling(self.owner, table) as may_freeze:
                added = copy_in(self.owner, table, self.names, batches, self.progress, may_freeze)
                self.progress("Building the key and the indexes", 1)
                distribute(self.owner, self.table, [self.typology])
        else:
            if not append:
                self._empty(self.typology)
            added = copy_in(self.owner, table, self.names, batches, self.progress)
        return WriteResult(added, removed, [self.typology])

    def _write_staged(self, recorded: Recording, append: bool, replace_by: Sequence[str]) -> WriteResult:
        """Write through a staging table, because the file's rows determine which rows are removed."""
        stage, table, typologies = self._stage(), self._table(self.typology), [self.typology]
        self.progress("Writing the rows", 1)
        if self.is_mixed:
            found = self.owner.execute(f"select distinct {TYPOLOGY_COLUMN} from {stage} order by 1".encode())
            typologies = [typology for (typology,) in found]
        recorded.will_write(self.table, typologies, replaces=not (append or replace_by))
        if replace_by:
            removed = sum(self._remove_matching(typology, stage, replace_by) for typology in typologies)
        else:
            emptied = [] if append else typologies
            removed = sum(map(self._count, emptied))
            for typology in emptied:
                self._empty(typology)
        columns = column_list(self.names)
        added = self.owner.execute(f"insert into {table} ({columns}) select {columns} from {stage}".encode()).rowcount
        return WriteResult(added, removed, typologies)

    def _remove_matching(self, typology: str, stage: str, names: Sequence[str]) -> int:
        """Remove the part's rows whose values in these columns occur in the file. An index finds them."""
        table, types = self._table(typology), self.dataset.columns
        names = [name for name in names if name in types]
        if is_large(self.owner, table) and not (self.dataset.key and set(self.dataset.key) <= set(names)):
            ensure_index(self.owner, self.dataset.code, table, self._indexable(stage, names))
        of_part = f"where {TYPOLOGY_COLUMN} = {literal(typology)}" if self.is_mixed else ""
        self.owner.execute(
            f"create temporary table replaced as select distinct {column_list(names) or 1} from {stage} {of_part};"
            "analyze pg_temp.replaced".encode()
        )
        removed = sum(
            self.owner.execute(
                f"delete from {table} old where exists (select from pg_temp.replaced new where {same})".encode()
            ).rowcount
            for same in self._comparisons(list(map(quoted, names)))
        )
        self.owner.execute("drop table pg_temp.replaced")
        return removed

    def _indexable(self, stage: str, names: Sequence[str]) -> list[str]:
        """Leave out the columns with long values. An index on one could refuse the rows of a later write."""
        types = self.dataset.columns
        is_long = f"select from {stage} where octet_length({{}}) > {MAX_INDEXED_BYTES} limit 1"
        return [
            name
            for name in names
            if types[name] != "jsonb"
            and not (types[name] == "text" and self.owner.execute(is_long.format(quoted(name)).encode()).rowcount)
        ]

    def _comparisons(self, names: list[str]) -> list[str]:
        """Return one condition for each combination of NULLs in the file. No index serves a test that allows both."""
        nulls = ", ".join(f"{name} is null" for name in names)
        query = f"select distinct array[{nulls}]::boolean[] from pg_temp.replaced limit {MAX_NULL_PATTERNS + 1}"
        patterns = self.owner.execute(query.encode()).fetchall()
        if len(patterns) > MAX_NULL_PATTERNS:
            return [" and ".join(f"array[new.{name}] = array[old.{name}]" for name in names)]
        return [
            " and ".join(
                f"new.{name} is null and old.{name} is null" if is_null else f"new.{name} = old.{name}"
                for name, is_null in zip(names, pattern, strict=True)
            )
            or "true"
            for (pattern,) in patterns
        ]

    def _matches_staged_row(self, stage: str, names: Sequence[str]) -> str:
        """Return SQL that tests for a matching staged row. Arrays treat NULLs as equal and allow a hash join."""
        same = " and ".join(
            f"array[new.{name}] = array[old.{name}]" for name in map(quoted, [*names, *self.scope_columns])
        )
        return f"exists (select from {stage} new where {same})"

    def _count(self, typology: str) -> int:
        """Count the rows before emptying, because a large table is truncated and TRUNCATE reports no row count."""
        [(count,)] = self.owner.execute(f"select count(*) from {self._table(typology)}".encode())
        return int(count)

    def _empty(self, typology: str) -> None:
        self.owner.execute("select tierflow.empty(%s)", [self._table(typology)])

    def _stage(self) -> str:
        stage = create_temporary(self.owner, "file", self.reading.types | {ROW_NUMBER: "bigint"})
        numbered = (
            Batch([*each.columns, each.rows.cast(pa.int64())], each.rows, each.done) for each in self._checked_batches()
        )
        copy_in(self.owner, stage, [*self.names, ROW_NUMBER], numbered, self.progress)
        self.owner.execute(f"analyze {stage}".encode())
        return stage

    def _checked_batches(self) -> Iterator[Batch]:
        allowed = [self.typology] if self.typology else self.dataset.typologies
        for batch in self.reading.typed_batches():
            for name in self.dataset.key:
                if (values := batch.columns[self.names.index(name)]).null_count:
                    row = batch.rows[first_true(values.is_null())].as_py()
                    raise self.reading.source.error_at(row, "it is empty, but a key needs a value in every row.", name)
            if allowed and TYPOLOGY_COLUMN in self.names:
                values = batch.columns[self.names.index(TYPOLOGY_COLUMN)]
                if (unexpected := pc.invert(pc.is_in(values, pa.array(allowed)))).true_count:
                    position = first_true(unexpected)
                    problem = (
                        f"{quote_value(values[position].as_py() or '')} is not the typology {' or '.join(allowed)}."
                    )
                    raise self.reading.source.error_at(batch.rows[position].as_py(), problem, TYPOLOGY_COLUMN)
            if self.observer:
                self.observer(pa.record_batch(batch.columns, names=self.names))
            yield batch

    def _duplicate_key_error(self, replace_by: Sequence[str]) -> UnreadableFile:
        self.observer = None
        stage, source = self._stage(), self.reading.source
        key, row = column_list([*self.dataset.key, *self.scope_columns]), quoted(ROW_NUMBER)
        values = f"array[{', '.join(f'{quoted(name)}::text' for name in self.dataset.key)}]"
        repeated = self.owner.execute(
            f"select * from (select {row}, {values}, min({row}) over (partition by {key}) from {stage}) t(r, v, first)"
            " where r > first order by r limit 1".encode()
        ).fetchone()
        if repeated:
            problem = f"appears in {source.locate(repeated[2])} too. A key must be unique."
        else:
            staying = f"where not {self._matches_staged_row(stage, replace_by)}" if replace_by else ""
            repeated = self.owner.execute(
                f"select {row}, {values} from {stage} where ({key}) in "
                f"(select {key} from {self._table(self.typology)} old {staying}) order by 1 limit 1".encode()
            ).fetchall()[0]
            remedy = option("replace_by", ",".join(self.dataset.key))
            problem = f"is in {self.dataset} already. To replace that row, use {remedy}."
        shown_key = ", ".join(
            f"{name} = {quote_value(value)}" for name, value in zip(self.dataset.key, repeated[1], strict=True)
        )
        return source.error_at(repeated[0], f"the key {shown_key} {problem}")


def refused_by_postgresql(reading: Reading, error: errors.Error) -> UnreadableFile:
    if is_row_too_big(error):
        return oversized_row_error(reading)
    detail = f" {error.diag.message_detail}" if error.diag.message_detail else ""
    if is_too_long_for_index(error):
        return UnreadableFile(f"A value of {reading.source.name} is too long, so nothing was loaded. {INDEX_REMEDY}")
    return UnreadableFile(f"PostgreSQL refuses a value of {reading.source.name}: {error.diag.message_primary}.{detail}")
