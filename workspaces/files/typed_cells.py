"""Parsing cells that a person typed or pasted with the rules for files. Each invalid cell gets its own error."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from workspaces.files.options import ReadOptions, UnreadableFile
from workspaces.files.parsing.cells import Batch
from workspaces.files.parsing.columns import Column
from workspaces.files.reading import Reading
from workspaces.files.text_values import TextSource

MAX_ERRORS_IN_COLUMN = 100
Cells = Mapping[str, str | None]


class CellSource(TextSource):
    def __init__(self, rows: Sequence[Cells], names: list[str], options: ReadOptions) -> None:
        self.header, self.options = names, options
        columns = [pa.array([row.get(name) for row in rows], pa.string()) for name in names]
        self.batch = Batch(columns, pa.array(range(len(rows)), pa.int64()), 1)

    def batches(self) -> Iterator[Batch]:
        yield self.batch

    def error_at(self, row: int, problem: str, column: str = "", option: str = "") -> UnreadableFile:
        """Return the error, with its remedy only if that is an option which an edit also has."""
        if option in ("decimal", "date_order") and " is not " not in problem:
            return UnreadableFile(problem, option)
        return super().error_at(row, problem, column, option)


class TypedCells(Reading):
    """The parsed cells of some rows. Each cell is in `values` or in `errors`, up to a column's limit of errors."""

    def __init__(self, rows: Sequence[Cells], types: Mapping[str, str], timezone: str, options: ReadOptions) -> None:
        used = {name for row in rows for name in row}
        names = [name for name in types if name in used]
        source = CellSource(rows, names, options)
        super().__init__(source, dict(enumerate((name, types[name]) for name in names)), timezone)
        self.values: list[dict[str, str | None]] = [{} for _ in rows]
        self.errors: list[dict[str, str]] = [{} for _ in rows]
        for column in self.columns:
            positions = [position for position, row in enumerate(rows) if column.name in row]
            self._convert(column, source.batch, positions, MAX_ERRORS_IN_COLUMN)

    def _convert(self, column: Column, batch: Batch, positions: list[int], errors_left: int) -> int:
        """Convert the column's cells, halving the range to find each invalid one. Return how many were found."""
        if not errors_left:
            return 0
        columns = list(batch.columns)
        columns[column.index] = columns[column.index].take(positions)
        try:
            converted = column.convert(Batch(columns, batch.rows.take(positions), 1), self._resolve_ambiguity)
        except UnreadableFile as error:
            if len(positions) == 1:
                self.errors[positions[0]][column.name] = str(error)
                return 1
            middle = len(positions) // 2
            found = self._convert(column, batch, positions[:middle], errors_left)
            return found + self._convert(column, batch, positions[middle:], errors_left - found)
        for position, value in zip(positions, converted.to_pylist(), strict=True):
            self.values[position][column.name] = value
        return 0
