"""Naming a file's columns, and matching its headers with a dataset's columns."""

import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from workspaces.spec import SYSTEM_COLUMNS
from workspaces.warehouse.names import MAX_IDENTIFIER_BYTES

MINUS = re.compile(r"(?<![^\s(])-(?![^\s)])(?!\s+\w)")
"""Matches a hyphen that does not join words, as in `Change (-)`."""


def plain_name(header: str) -> str:
    """Return the header as a lower-case name: `Net Amount (€)` becomes net_amount."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


def match_key(header: str) -> str:
    """Return a key for comparing names that ignores case, spaces and punctuation."""
    return plain_name(header).replace("_", "").casefold()


def name_with_symbols(header: str) -> str:
    """Return a name with the symbols written as words: `Net Amount (€)` becomes net_amount_euro."""

    def spell(character: str) -> str:
        is_symbol = unicodedata.category(character).startswith("S") or character in "%‰#&@*"
        return f" {unicodedata.name(character).removesuffix(' SIGN')} " if is_symbol else character

    return plain_name("".join(map(spell, MINUS.sub("−", unicodedata.normalize("NFKC", header)))))


def plain_names(headers: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """Return distinct lower-case names that PostgreSQL accepts, for new columns.

    A header's name does not depend on its position, unless the header is empty or repeated exactly.
    """
    stems = _stems(headers)
    for index in _clashing(headers, stems):
        stems[index] = name_with_symbols(headers[index])
    for index in _clashing(headers, stems):
        stems[index] = _truncate(stems[index] or "column", f"_{zlib.crc32(headers[index].encode()) % 16**4:04x}")
    return _numbered(stems, taken)


def recorded_names(headers: Sequence[str], recorded: Collection[str]) -> list[str]:
    """Return the names under which a stored file's columns were recorded. Version 0.1 numbered similar headers."""
    names = plain_names(headers)
    return names if set(recorded) <= set(names) else _numbered(_stems(headers), ())


def _stems(headers: Sequence[str]) -> list[str]:
    return [header if re.fullmatch(r"[a-z0-9_]+", header) else plain_name(header) for header in headers]


def _clashing(headers: Sequence[str], stems: Sequence[str]) -> list[int]:
    """Return the positions of different headers that share a stem."""
    spellings = defaultdict(set)
    for header, stem in zip(headers, stems, strict=True):
        if header:
            spellings[_truncate(stem)].add(header)
    return [
        index
        for index, (header, stem) in enumerate(zip(headers, stems, strict=True))
        if header and header != _truncate(stem) and len(spellings[_truncate(stem)]) > 1
    ]


def _numbered(stems: Iterable[str], taken: Collection[str]) -> list[str]:
    names: list[str] = []
    used = {*SYSTEM_COLUMNS, *taken}
    for position, given in enumerate(stems, 1):
        stem = given or f"column_{position}"
        suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
        names.append(next(name for suffix in suffixes if (name := _truncate(stem, suffix)) not in used))
        used.add(names[-1])
    return names


def _truncate(stem: str, suffix: str = "") -> str:
    return stem.encode()[: MAX_IDENTIFIER_BYTES - len(suffix)].decode(errors="ignore") + suffix


def match_names(headers: Sequence[str], columns: Collection[str]) -> dict[int, str]:
    """Return the matching column for each header's position. Closer matches win, and no column is used twice.

    Different headers that are equally close to a column get none, because only their order would decide.
    """
    matched: dict[int, str] = {}

    def choose(keys: Sequence[str], column_keys: Iterable[str]) -> None:
        taken = set(matched.values())
        by_key = defaultdict(list)
        for key, column in zip(column_keys, columns, strict=True):
            if key and column not in taken:
                by_key[key].append(column)
        waiting = [(index, key) for index, key in enumerate(keys) if index not in matched]
        header_counts = Counter(key for key, _ in {(key, headers[index]) for index, key in waiting})
        for index, key in waiting:
            if header_counts[key] == 1 and len(by_key[key]) == 1:
                matched[index] = by_key.pop(key)[0]

    choose(headers, columns)
    choose([header.casefold() for header in headers], map(str.casefold, columns))
    spelled = list(map(name_with_symbols, headers))
    choose(spelled, map(name_with_symbols, columns))
    # It is unknown whether `Amount (€)` was stored as amount or as amount_2.
    unclear = {
        index
        for index, header in enumerate(headers)
        if spelled[index] != plain_name(header)
        and _truncate(plain_name(header), "_2") in columns
        and headers.count(header) == 1
    }
    # A dataset that was created from a file has the plain names.
    for keys, column_keys in ((plain_names(headers), columns), (map(match_key, headers), map(match_key, columns))):
        choose(["" if index in unclear else key for index, key in enumerate(keys)], column_keys)
    return matched
