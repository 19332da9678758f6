"""Matching a file's headers with columns."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import count

from workspaces.spec import SYSTEM_COLUMNS
from workspaces.warehouse.names import MAX_IDENTIFIER_BYTES


def plain(header: str) -> str:
    """`Net Amount (€)` gives net_amount."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


def squeezed(header: str) -> str:
    return plain(header).replace("_", "").casefold()


def plain_names(headers: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """Distinct lower-case names that PostgreSQL accepts, for columns that are new."""
    names: list[str] = []
    used = {*SYSTEM_COLUMNS, *taken}
    for position, header in enumerate(headers, 1):
        stem = header if re.fullmatch(r"[a-z0-9_]+", header) else plain(header) or f"column_{position}"
        suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
        names.append(next(name for suffix in suffixes if (name := _fit(stem, suffix)) not in used))
        used.add(names[-1])
    return names


def _fit(stem: str, suffix: str) -> str:
    return stem.encode()[: MAX_IDENTIFIER_BYTES - len(suffix)].decode(errors="ignore") + suffix


def match_names(headers: Sequence[str], columns: Collection[str]) -> dict[int, str]:
    """The column for each header that has one. Closer spellings choose first, and no column is chosen twice."""
    matched: dict[int, str] = {}

    def choose(keys: Sequence[str], free: Sequence[tuple[str, str]]) -> None:
        taken = set(matched.values())
        by_key: dict[str, list[str]] = {}
        for key, column in free:
            if key and column not in taken:
                by_key.setdefault(key, []).append(column)
        for index, key in enumerate(keys):
            if index not in matched and len(by_key.get(key, ())) == 1:
                matched[index] = by_key.pop(key)[0]

    for spelling in (str, str.casefold):
        choose([spelling(header) for header in headers], [(spelling(column), column) for column in columns])
    # A dataset that was created from a file bears these names.
    choose(plain_names(headers), [(column, column) for column in columns])
    choose([squeezed(header) for header in headers], [(squeezed(column), column) for column in columns])
    return matched
