"""Running a Python script with `query`, `write` and `setv`."""

from __future__ import annotations

import marshal
import os
import site
import sys

from . import client, conversion, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
    from typing import Any

_LONGEST_ERROR = 8000


def query(sql: str) -> Iterator[dict[str, Any]]:
    """Return the query's rows, fetched as they are needed."""
    if not isinstance(sql, str):
        raise TypeError(f"query takes SQL as a str, not {type(sql).__name__}.")
    cursor = client.Cursor(sql)
    names = [name for name, _ in cursor.columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"The query has more than one column named {repeated[0]}. Name each with AS.")
    return _rows(cursor, names)


def _rows(cursor: client.Cursor, names: list[str]) -> Iterator[dict[str, Any]]:
    readers = [conversion.column_reader(kind) for _, kind in cursor.columns]
    as_dict = _dict_maker(names)
    json_columns = [(index, name) for index, (name, kind) in enumerate(cursor.columns) if kind in conversion.JSON_KINDS]
    for batch in cursor.batches():
        columns = [read(texts) for read, texts in zip(readers, zip(*batch, strict=True), strict=True)]
        rows: Iterator[dict[str, Any]] = map(as_dict, *columns) if columns else ({} for _ in batch)
        yield from map(_noting_json_nulls, rows, batch, [json_columns] * len(batch)) if json_columns else rows


def _noting_json_nulls(
    row: dict[str, Any], texts: Sequence[str | None], json_columns: list[tuple[int, str]]
) -> dict[str, Any]:
    if nulls := [name for index, name in json_columns if row[name] is None and texts[index] is not None]:
        row = conversion.JsonRow(row)
        row.json_nulls = frozenset(nulls)
    return row


def _dict_maker(names: list[str]) -> Callable[..., dict[str, Any]]:
    """Build a function that makes a row's dict, faster than dict(zip(...)). Column names never enter its source."""
    keys = {f"k{index}": name for index, name in enumerate(names)}
    parameters, items = ", ".join(f"v{key}" for key in keys), ", ".join(f"{key}: v{key}" for key in keys)
    maker: Callable[..., dict[str, Any]] = eval(f"lambda {parameters}: {{{items}}}", keys)
    return maker


def write(rows: Iterable[Mapping[str, object]]) -> None:
    """Append the rows to the target. A column that a row lacks is NULL."""
    if hasattr(rows, "keys"):
        raise TypeError("write takes a list or another iterable of dicts. For one row, use write([row]).")
    writer = client.Writer()
    as_text = conversion.Writers({type(None): lambda _: writer.null})
    json_columns = writer.json_columns()
    values: Iterable[object]
    try:
        for row in rows:
            values = row.values() if type(row) is dict and row and [*row] == writer.columns else _aligned(row, writer)
            if json_columns:
                values = _with_json_documents(row, zip(writer.columns, values, strict=True), json_columns)
            writer.add([as_text[type(value)](value) for value in values])
    finally:
        writer.finish()


def _with_json_documents(row: object, cells: Iterable[tuple[str, object]], json_columns: set[str]) -> list[object]:
    nulls = row.json_nulls if isinstance(row, conversion.JsonRow) else ()
    return [
        conversion.json_document(value)
        if name.casefold() in json_columns and (value is not None or name in nulls)
        else value
        for name, value in cells
    ]


def _aligned(row: Mapping[str, object], writer: client.Writer) -> list[object]:
    if not hasattr(row, "items") or not len(row):
        raise TypeError(f"write takes rows that are dicts with at least one column, not {row!r}.")
    if new := [name for name, _ in row.items() if name not in writer.columns]:
        if not all(isinstance(name, str) and "\0" not in name for name in new):
            raise TypeError(f"write takes dicts whose keys are column names, not {new!r}.")
        writer.set_columns(writer.columns + new)
    return [row.get(name) for name in writer.columns]


def setv(name: str, value: object) -> None:
    """Assign one of the activity's outputs."""
    client.assign(str(name), None if value is None else conversion.text(value))


def literal(value: object) -> str:
    """Return the value as an SQL literal, for building a query."""
    return "NULL" if value is None else client.quoted(conversion.text(value))


def run(source: str, payload: bytes) -> None:
    code = marshal.loads(payload)
    site.setquit()
    if packages := os.environ["PYTHONPATH"]:
        site.addsitedir(packages)
    script = sys.modules["__main__"] = type(sys)("__main__")
    vars(script).update(query=query, write=write, setv=setv, literal=literal)
    first_process = os.getpid()
    try:
        exec(code, vars(script))
    except BaseException as error:
        if isinstance(error, SystemExit) or os.getpid() != first_process:
            raise
        _report(error, source, code.co_filename)
        # Threads that are still running would delay an ordinary exit.
        os._exit(1)


def _report(error: BaseException, source: str, filename: str) -> None:
    import linecache
    import traceback

    linecache.cache[filename] = (len(source), None, [f"{line}\n" for line in source.split("\n")], filename)
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(__file__.rpartition("/")[0])]
    lines = [frame.lineno for frame in trace.stack if frame.filename == filename]
    wire.write_all(2, "".join(trace.format()).encode(errors="replace"))
    summary = "".join(trace.format_exception_only()).strip().replace("\0", " ")
    if len(summary) > _LONGEST_ERROR:
        # Cutting it could split a secret, which would then not be masked.
        summary = f"{type(error).__name__}, with a long message that is in the log"
    os.write(wire.REPORT_DESCRIPTOR, f"1\t{lines[-1] if lines else ''}\t{summary}\0".encode(errors="replace"))
