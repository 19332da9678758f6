"""Detecting a word such as NA that marks missing numbers and causes a column to be inferred as text."""

import re

from workspaces.files.parsing.columns import distinct
from workspaces.files.parsing.number_parsing import MISSING_WORDS
from workspaces.files.reading import Reading

NUMBER = re.compile(r"(-?\d[\d.,]*)?")


def likely_marker(reading: Reading) -> tuple[str, list[str]] | None:
    """Return the likely marker and the text columns that otherwise contain numbers, based on the first batch."""
    batch = next(iter(reading.source.batches()), None)
    columns: dict[str, list[str]] = {}
    for column in reading.columns:
        if batch and column.type == "text":
            values = {text.strip() for text in distinct(batch.columns[column.index]).to_pylist()} - {""}
            words = [text for text in values if not NUMBER.fullmatch(text)]
            if len(words) == 1 < len(values) and words[0] in MISSING_WORDS:
                columns.setdefault(words[0], []).append(column.name)
    return max(columns.items(), key=lambda found: len(found[1]), default=None)
