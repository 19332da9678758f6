"""Putting a file's rows into a dataset's table, inside the caller's transaction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import errors

from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.options import Progress, Unreadable, shown
from workspaces.files.parsing.cells import Batch, first_true
from workspaces.files.reading import Reading
from workspaces.models import Dataset
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.names import TYPOLOGY_COLUMN, partition_name, quoted

ROW = " row"
"""No dataset's column starts with a space."""


class Written(NamedTuple):
    added: int
    removed: int
    typologies: list[str]


class Writer:
    def __init__(
        self, owner: Connection, schema: str, dataset: Dataset, reading: Reading, typology: str, progress: Progress
    ) -> None:
        self.owner, self.schema, self.dataset = owner, schema, dataset
        self.reading, self.typology, self.progress = reading, typology, progress
        self.names = list(reading.types)
        self.is_mixed = bool(dataset.typologies) and not typology
        """Whether the file says which typology each row has."""
        self.within = [TYPOLOGY_COLUMN] if self.is_mixed else []

    def write(self, append: bool, replace_by: Sequence[str]) -> Written:
        try:
            with self.owner.transaction():
                written = self._staged(append, replace_by) if replace_by or self.is_mixed else self._direct(append)
        except errors.UniqueViolation:
            raise self._repeated_key(replace_by) from None
        except (errors.DataError, errors.ProgramLimitExceeded, errors.StatementTooComplex) as error:
            raise refused_by_postgresql(self.reading, error) from None
        for typology in written.typologies:
            self.owner.execute(f"analyze {self._table(typology)}".encode())
        return written

    def _table(self, typology: str) -> str:
        return quoted(self.schema, partition_name(self.dataset.code, typology))

    def _direct(self, append: bool) -> Written:
        removed = 0 if append else self._empty(self.typology)
        added = copy_in(self.owner, self._table(self.typology), self.names, self._checked(), self.progress)
        return Written(added, removed, [self.typology])

    def _staged(self, append: bool, replace_by: Sequence[str]) -> Written:
        """What is to be removed depends on the file's rows, so they come first."""
        stage, table, typologies = self._stage(), self._table(self.typology), [self.typology]
        self.progress("Writing the rows", 1)
        if self.is_mixed:
            found = self.owner.execute(f"select distinct {TYPOLOGY_COLUMN} from {stage} order by 1".encode())
            typologies = [typology for (typology,) in found]
        if replace_by:
            statement = f"delete from {table} old where {self._occurs(stage, replace_by)}"
            removed = self.owner.execute(statement.encode()).rowcount
        else:
            removed = 0 if append else sum(map(self._empty, typologies))
        columns = column_list(self.names)
        added = self.owner.execute(f"insert into {table} ({columns}) select {columns} from {stage}".encode()).rowcount
        return Written(added, removed, typologies)

    def _occurs(self, stage: str, names: Sequence[str]) -> str:
        """NULL counts as a value. Arrays compare so, and unlike IS NOT DISTINCT FROM they can be hashed."""
        same = " and ".join(f"array[new.{name}] = array[old.{name}]" for name in map(quoted, [*names, *self.within]))
        return f"exists (select from {stage} new where {same})"

    def _empty(self, typology: str) -> int:
        # A large table is truncated, which counts nothing.
        [(count,)] = self.owner.execute(f"select count(*) from {self._table(typology)}".encode())
        self.owner.execute("select tierflow.empty(%s)", [self._table(typology)])
        return int(count)

    def _stage(self) -> str:
        stage = create_temporary(self.owner, "file", self.reading.types | {ROW: "bigint"})
        numbered = (
            Batch([*each.columns, each.rows.cast(pa.string())], each.rows, each.done) for each in self._checked()
        )
        copy_in(self.owner, stage, [*self.names, ROW], numbered, self.progress)
        self.owner.execute(f"analyze {stage}".encode())
        return stage

    def _checked(self) -> Iterator[Batch]:
        allowed = [self.typology] if self.typology else self.dataset.typologies
        for batch in self.reading.batches():
            for name in self.dataset.key:
                if (values := batch.columns[self.names.index(name)]).null_count:
                    row = batch.rows[first_true(values.is_null())].as_py()
                    raise self.reading.source.fault(row, "it is empty, but a key needs a value in every row.", name)
            if allowed and TYPOLOGY_COLUMN in self.names:
                values = batch.columns[self.names.index(TYPOLOGY_COLUMN)]
                if (foreign := pc.invert(pc.is_in(values, pa.array(allowed)))).true_count:
                    position = first_true(foreign)
                    problem = f"{shown(values[position].as_py() or '')} is not the typology {' or '.join(allowed)}."
                    raise self.reading.source.fault(batch.rows[position].as_py(), problem, TYPOLOGY_COLUMN)
            yield batch

    def _repeated_key(self, replace_by: Sequence[str]) -> Unreadable:
        stage, source = self._stage(), self.reading.source
        key, row = column_list([*self.dataset.key, *self.within]), quoted(ROW)
        values = f"array[{', '.join(f'{quoted(name)}::text' for name in self.dataset.key)}]"
        repeated = self.owner.execute(
            f"select * from (select {row}, {values}, min({row}) over (partition by {key}) from {stage}) t(r, v, first)"
            " where r > first order by r limit 1".encode()
        ).fetchone()
        if repeated:
            problem = f"stands in {source.place(repeated[2])} too. A key must be unique."
        else:
            staying = f"where not {self._occurs(stage, replace_by)}" if replace_by else ""
            repeated = self.owner.execute(
                f"select {row}, {values} from {stage} where ({key}) in "
                f"(select {key} from {self._table(self.typology)} old {staying}) order by 1 limit 1".encode()
            ).fetchall()[0]
            problem = (
                f"is in {self.dataset} already. To replace that row, give --replace-by {','.join(self.dataset.key)}."
            )
        shown_key = ", ".join(
            f"{name} = {shown(value)}" for name, value in zip(self.dataset.key, repeated[1], strict=True)
        )
        return source.fault(repeated[0], f"the key {shown_key} {problem}")


def refused_by_postgresql(reading: Reading, error: errors.Error) -> Unreadable:
    detail = f" {error.diag.message_detail}" if error.diag.message_detail else ""
    return Unreadable(f"PostgreSQL refuses a value of {reading.source.name}: {error.diag.message_primary}.{detail}")
