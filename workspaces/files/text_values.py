"""Reading text that is not in a file by the files' rules: a column that gets another type, or a filter's value."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from workspaces.files.options import ReadOptions, Unreadable
from workspaces.files.parsing.cells import Batch, Source
from workspaces.files.reading import Reading

Texts = Callable[[], Iterable[Sequence[str]]]
"""Gives the texts in batches, from the start at each call."""
VALUE_AND_CAUSE = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")?.*?\.(?= |$)""")


class Values(Source):
    """Two columns of the same texts: one to convert, and one to keep."""

    def __init__(self, texts: Texts) -> None:
        self.texts, self.header, self.options = texts, ["text", "value"], ReadOptions()

    def _read(self) -> Iterator[Batch]:
        for texts in self.texts():
            column = pa.array(texts, pa.string())
            yield Batch([column, column], pa.array(range(len(texts))), 0)

    def fault(self, row: int, problem: str, column: str = "", option: str = "") -> Unreadable:
        """Without the remedy, which names options that only a file has."""
        cause = VALUE_AND_CAUSE.match(problem)
        return Unreadable(cause[0] if cause else problem, option)


def read_values(texts: Texts, sql_type: str, timezone: str) -> Iterator[Batch]:
    """Batches of each text beside PostgreSQL's text for its value."""
    column_type = sql_type.removesuffix(" precision")
    return Reading(Values(texts), {0: ("text", "text"), 1: ("value", column_type)}, timezone).batches()
