"""Bash's `query`, `write`, `setv` and `literal`. In their CSV, NULL is an empty cell and empty text is ""."""

from __future__ import annotations

import os
import sys

from . import client, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_ARGUMENTS_DESCRIPTOR = 3
_USAGES = {"query": "query SQL", "write": "write < CSV", "setv": "setv NAME VALUE", "literal": "literal VALUE"}


def main() -> None:
    command = sys.argv[1]
    try:
        with os.fdopen(_ARGUMENTS_DESCRIPTOR, encoding="utf-8", newline="") as arguments:
            _run(command, arguments.read().split("\0")[:-1])
    except UnicodeError:
        sys.exit(f"{command}: the text is not UTF-8. Convert it with iconv.")
    except ValueError as error:
        sys.exit(f"{command}: {error}")
    except BrokenPipeError:
        # The reader has stopped reading, as in `query ... | head`. That is not a failure.
        pass


def _run(command: str, arguments: list[str]) -> None:
    match command, arguments:
        case "query", [sql]:
            _query(sql)
        case "write", []:
            _write()
        case "setv", [name, value]:
            client.assign(name, value)
        case "literal", [value]:
            wire.write_all(1, client.quoted(value).encode())
        case _:
            raise ValueError(f"wrong number of arguments. Use: {_USAGES[command]}, with quotes around each argument.")


def _query(sql: str) -> None:
    cursor = client.Cursor(sql)
    wire.write_all(1, _csv([[name for name, _ in cursor.columns]]))
    for batch in cursor.batches():
        wire.write_all(1, _csv(batch))


def _csv(rows: list[Sequence[str | None]]) -> bytes:
    columns = [column if _is_plain(column) else map(_cell, column) for column in zip(*rows, strict=True)]
    return ("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode()


def _is_plain(column: Sequence[str]) -> bool:
    return all(column) and not _needs_quotes("".join(column))


def _needs_quotes(text: str) -> bool:
    return not text or "," in text or '"' in text or "\n" in text or "\r" in text


def _cell(text: str | None) -> str:
    if text is None:
        return ""
    return '"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text


def _write() -> None:
    writer = client.Writer()
    try:
        for number, cells in _records(writer.null):
            if cells == [writer.null] and len(writer.columns) != 1:
                continue
            if not writer.columns:
                if writer.null in cells:
                    raise ValueError(f"the header on line {number} has an empty column name.")
                writer.set_columns(cells)
            elif len(cells) == len(writer.columns):
                writer.add(cells)
            else:
                raise ValueError(f"line {number} has {len(cells)} cells, but the header has {len(writer.columns)}.")
    finally:
        writer.finish()


def _records(null: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each CSV record on standard input.

    Python's csv module cannot distinguish an empty cell from "" before version 3.13.
    """
    lines = enumerate(os.fdopen(0, encoding="utf-8-sig", newline="\n"), 1)
    for number, line in lines:
        if '"' not in line:
            cells = line.removesuffix("\n").removesuffix("\r").split(",")
            yield number, [cell or null for cell in cells] if "" in cells else cells
            continue
        pieces, quotes = [line], line.count('"')
        while quotes % 2:
            pieces.append(next(lines, (0, ""))[1])
            if not pieces[-1]:
                raise ValueError(f"a quote on line {number} is never closed.")
            quotes += pieces[-1].count('"')
        yield number, _quoted_cells("".join(pieces).removesuffix("\n").removesuffix("\r"), null, number)


def _quoted_cells(record: str, null: str, number: int) -> list[str]:
    cells: list[str] = []
    pieces = iter(record.split(","))
    for piece in pieces:
        if '"' not in piece:
            cells.append(piece or null)
            continue
        parts, quotes = [piece], piece.count('"')
        while quotes % 2:
            parts.append(next(pieces))
            quotes += parts[-1].count('"')
        cell = ",".join(parts)
        if cell[0] != '"' or cell[-1] != '"' or '"' in cell[1:-1].replace('""', ""):
            raise ValueError(f"line {number} has a quote inside a cell. Quote the whole cell, and double its quotes.")
        cells.append(cell[1:-1].replace('""', '"'))
    return cells
