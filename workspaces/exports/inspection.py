"""Inspecting all the values of an export before its first row is written.

A column has one type in the file, and the right type can depend on the column's last value. The rows wait in a
temporary file, so the query runs once and memory stays flat.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.exports.space import check_free_space, check_temporary_space
from workspaces.utilities.supervision import checkpoint

Batches = Iterable[list[pa.Array]]
NOT_FINITE = pa.array(["NaN", "Infinity", "-Infinity"])


@contextmanager
def inspected(
    batches: Batches, width: int, inspect: Callable[[list[pa.Array]], None], cell_bytes: int = 0
) -> Iterator[Batches]:
    """Pass every batch of text columns to `inspect`, and then provide the same batches again.

    `cell_bytes` is the temporary space that the caller will need for each value, besides that of its text.
    """
    cells = 0
    schema = pa.schema((str(index), pa.string()) for index in range(width))
    with TemporaryFile(prefix="tierflow-") as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for columns in batches:
                inspect(columns)
                writer.write_batch(pa.record_batch(columns, schema))
                cells += width * len(columns[0])
                check_temporary_space(2 * file.tell() + cells * cell_bytes if cell_bytes else file.tell())
        file.seek(0)
        with pa.ipc.open_stream(file) as reader:
            yield _replayed(reader)


def _replayed(batches: Iterable[pa.RecordBatch]) -> Batches:
    for batch in batches:
        checkpoint()
        check_free_space()
        yield batch.columns


@dataclass
class DigitCounts:
    """The most digits before and after the decimal point in a column of integers or decimals."""

    whole: int = 0
    scale: int = 0
    is_finite: bool = True

    def add(self, texts: pa.Array) -> None:
        length, point = pc.binary_length(texts), pc.find_substring(texts, ".")
        end = pc.if_else(pc.less(point, 0), length, point)
        whole = pc.subtract(end, pc.starts_with(texts, "-").cast(pa.int32()))
        self.whole = max(self.whole, pc.max(whole).as_py() or 0)
        self.scale = max(self.scale, (pc.max(pc.subtract(length, end)).as_py() or 0) - 1)
        self.is_finite &= not pc.is_in(texts, NOT_FINITE).true_count
