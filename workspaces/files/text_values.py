"""Parsing text with the rules for files, when a column changes its type or a filter has a value."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from workspaces.files.options import ReadOptions, UnreadableFile
from workspaces.files.parsing.cells import Batch, Source
from workspaces.files.reading import Reading

Texts = Callable[[], Iterable[Sequence[str]]]
"""A function that returns the texts in batches. Each call starts from the beginning."""
VALUE_AND_CAUSE = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")?.*?\.(?= |$)""")


class TextSource(Source):
    """A source with the same texts in two columns: one is converted and one is kept."""

    def __init__(self, texts: Texts) -> None:
        self.texts, self.header, self.options = texts, ["text", "value"], ReadOptions()

    def _read(self) -> Iterator[Batch]:
        for texts in self.texts():
            column = pa.array(texts, pa.string())
            yield Batch([column, column], pa.array(range(len(texts))), 0)

    def error_at(self, row: int, problem: str, column: str = "", option: str = "") -> UnreadableFile:
        """Return the error without its remedy, which names options that only apply to files."""
        cause = VALUE_AND_CAUSE.match(problem)
        return UnreadableFile(cause[0] if cause else problem, option)


def read_values(texts: Texts, sql_type: str, timezone: str) -> Iterator[Batch]:
    """Return batches that pair each text with PostgreSQL's text for its value."""
    column_type = sql_type.removesuffix(" precision")
    return Reading(TextSource(texts), {0: ("text", "text"), 1: ("value", column_type)}, timezone).batches()
