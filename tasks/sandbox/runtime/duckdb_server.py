"""DuckDB in the sandbox. It answers one query after another, and keeps the data that it has read in memory.

The answer is COLUMNS, any number of ROWS in Arrow's stream format, and END_WRITE. A plan is a REPLY and END_WRITE.
An error ends either with FAILED. AGAIN says that the rows so far must be dropped, and the query repeated as wide.
At any time before the end, FETCH asks the worker for bytes of a file.
"""

from __future__ import annotations

import ctypes
import json
import marshal
import os
import select
import struct
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from . import wire

BATCH_ROWS = 16_384
KEPT_DATABASES, KEPT_FILES = 100, 10_000
SLICE_NANOSECONDS = 30_000_000
SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
ROW_FUNCTIONS = {"range", "generate_series", "unnest"}
CATALOG, OWN_SCHEMA = '"$query"', '"$own"'
AS_TEXT = "{}::varchar"
CROSSINGS = {
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT"], ("integer", "{}::integer")),
    **dict.fromkeys(["BIGINT", "UINTEGER"], ("bigint", "{}::bigint")),
    **dict.fromkeys(["UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"], ("numeric", AS_TEXT)),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"], ("timestamp", "{}::timestamp")),
    **dict.fromkeys(["JSON", "STRUCT", "MAP", "UNION", "VARIANT", "LIST"], ("jsonb", "{}::json::varchar")),
    "BOOLEAN": ("boolean", "{}"),
    "DECIMAL": ("numeric", "{}"),
    "FLOAT": ("real", "{}"),
    "DOUBLE": ("double", "{}"),
    "DATE": ("date", "{}"),
    "TIMESTAMP WITH TIME ZONE": ("timestamptz", "{}"),
    "TIMESTAMP_NS": ("timestamp", "if({0}::timestamp::timestamp_ns <> {0}, error({1}), {0}::timestamp)"),
    "TIMESTAMPTZ_NS": ("timestamptz", "if(epoch_ns({0}) % 1000 <> 0, error({1}), {0}::timestamptz)"),
    "TIME": ("time", AS_TEXT),
    "INTERVAL": ("interval", AS_TEXT),
    "UUID": ("uuid", AS_TEXT),
    "BLOB": ("bytea", r"'\x' || hex({})"),
}
"""For each of DuckDB's types, PostgreSQL's type and the expression that is sent. Any other type becomes text."""


def main() -> None:
    options = marshal.loads(wire.read_body(0))
    sys.path += options["packages"]
    # If the host runs out of memory, this process should be killed, and not PostgreSQL.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    ask_for_long_slices()
    server = Server(options)
    server.send(wire.REPLY)
    with suppress(EOFError):
        while select.select([0], [], [], options["idle_seconds"])[0]:
            # The first message only announces the request.
            wire.read_body(0)
            server.answer(marshal.loads(wire.read_body(0)))


def ask_for_long_slices() -> None:
    """Queries that share a core should take turns rarely, as each turn empties its caches. Linux 6.12 allows that."""
    if sys.platform == "linux" and (call := SCHED_SETATTR.get(os.uname().machine)):
        layout = struct.Struct("IIQiIQQQ")
        attributes = layout.pack(layout.size, os.SCHED_BATCH, 0, os.nice(0), 0, SLICE_NANOSECONDS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, attributes, 0)


def name(word: str) -> str:
    return '"' + word.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


class Server:
    def __init__(self, options: dict[str, Any]) -> None:
        import duckdb
        import pyarrow

        self.duckdb, self.arrow, self.options = duckdb, pyarrow, options
        self.prefix: int | None = None
        """The number of bytes before the author's text in the statement that is running."""
        self.talking = threading.RLock()
        self.names_only_tables = lru_cache(maxsize=256)(self._names_only_tables)
        self.open({})

    def open(self, files: dict[str, str]) -> None:
        """Start an instance that can read these files and the inbox. Neither it nor a query can change that later."""
        options = self.options
        config = {
            "threads": options["threads"],
            # Further threads that read ahead cost more than they save.
            "async_threads": 0,
            "memory_limit": f"{options['memory_mb']}MiB",
            "temp_directory": options["spill"],
            "max_temp_directory_size": f"{options['spill_mb']}MiB",
            "errors_as_json": True,
            # A division by zero is then an error, and not infinity.
            "ieee_floating_point_ops": False,
            **dict.fromkeys(["autoinstall_known_extensions", "autoload_known_extensions"], False),
            "python_enable_replacements": False,
        }
        self.database, self.files = self.duckdb.connect(config=config), files
        self.attached: dict[str, str] = {}
        self.has_served_files = False
        self.database.execute(
            f"set global TimeZone = {text(options['timezone'])}; set global Calendar = 'gregorian';"
            # Parquet's statistics leave out NaN, so by default a filter would skip rows that it should keep.
            "set global parquet_can_have_nan = true; set global parquet_metadata_cache = true;"
            f"set allowed_directories = [{text(options['inbox'])}, {text(wire.SERVED)}];"
            f"set allowed_paths = [{', '.join(map(text, files))}]::text[];"
            "set enable_external_access = false; set lock_configuration = true"
        )

    def send(self, kind: bytes, body: bytes = b"") -> None:
        with self.talking:
            wire.write_all(self.options["replies"], wire.message(kind, body))

    def fetch(self, address: str, start: int, length: int) -> tuple[int, bytes]:
        with self.talking:
            self.send(wire.FETCH, json.dumps([address, start, length]).encode())
            size, data = marshal.loads(wire.read_body(0))
        return size, data

    def answer(self, request: dict[str, Any]) -> None:
        self.has_sent_columns, self.prefix = False, None
        try:
            self.prepare(request)
            try:
                self.run(request, request["is_wide"])
            except (self.duckdb.Error, OSError) as error:
                if request["is_wide"] or "explicit cast to a bigger decimal" not in str(error):
                    raise
                if self.has_sent_columns:
                    self.send(wire.AGAIN)
                    return
                self.run(request, is_wide=True)
        except (self.duckdb.Error, OSError) as error:
            self.send(wire.FAILED, json.dumps(self.described(error)).encode())
            if isinstance(error, (self.duckdb.FatalException, self.duckdb.InternalException)):
                self.open({})
        else:
            self.send(wire.END_WRITE)

    def prepare(self, request: dict[str, Any]) -> None:
        # A new instance is slow, so the files of earlier queries stay allowed while no query could name them.
        # The versions count, as DuckDB's cache would not notice a file that was replaced by one with the same time.
        if (files := request["files"]) != self.files:
            if len(self.files) < KEPT_FILES and self.names_only_tables(request["text"]):
                files = self.files | files
            if files != self.files:
                self.database.close()
                self.open(files)
        if request["is_served"] and not self.has_served_files:
            from .served_files import ServedFiles

            self.database.register_filesystem(ServedFiles(self.fetch))
            self.has_served_files = True
        for table, alias, path in request["databases"]:
            if (known := self.attached.pop(table, None)) != alias:
                if known:
                    self.database.execute(f"detach {known}")
                self.database.execute(f"attach {text(path)} as {alias} (type duckdb, read_only, hidden true)")
            self.attached[table] = alias
        while len(self.attached) > max(KEPT_DATABASES, len(request["databases"])):
            self.database.execute(f"detach {self.attached.pop(next(iter(self.attached)))}")

    def _names_only_tables(self, query: str) -> bool:
        """Return whether DuckDB's parser finds nothing in the query that could read a file by its path."""
        found: list[dict[str, Any]] = []

        def note(node: dict[str, Any]) -> dict[str, Any]:
            found.append(node)
            return node

        [(parsed,)] = self.database.execute(f"select json_serialize_sql({text(query)})").fetchall()
        try:
            has_failed = json.loads(parsed, object_hook=note)["error"]
        except RecursionError:
            return False
        functions = {node["function"].get("function_name") for node in found if node.get("type") == "TABLE_FUNCTION"}
        names = [name for node in found for name in (node.get("table_name", ""), *node.get("path", ()))]
        return not has_failed and functions <= ROW_FUNCTIONS and not any("/" in str(name) for name in names)

    def run(self, request: dict[str, Any], is_wide: bool) -> None:
        """Run the query in a catalog of its own, which has nothing but a view for each input."""
        setup = [f"detach database if exists {CATALOG}", f"attach ':memory:' as {CATALOG}"]
        setup += [f"create schema {CATALOG}.{OWN_SCHEMA}", f"use {CATALOG}.{OWN_SCHEMA}"]
        for schema, table, fast, wide in request["views"]:
            space = f"{CATALOG}.{name(schema) if schema else OWN_SCHEMA}"
            setup += [f"create schema if not exists {space}"] * bool(schema)
            setup.append(f"create view {space}.{name(table)} as {wide if is_wide else fast}")
        with self.database.cursor() as cursor:
            self.prefix = None
            cursor.execute(";".join(setup))
            if "analyze" in request:
                explain = f"explain ({'analyze, ' * request['analyze']}format json) select * from ("
                self.send(
                    wire.REPLY, cursor.execute(self.enclosed(explain, request["text"], ")")).fetchall()[0][1].encode()
                )
                return
            described = cursor.execute(self.enclosed("describe (", request["text"], ")")).fetchall()
            names = [column[0] for column in described]
            types, values = zip(
                *(self.crossing(index, *column[:2]) for index, column in enumerate(described)), strict=True
            )
            numbered = ", ".join(f"c{index}" for index in range(len(names)))
            limit = "" if request["limit"] is None else f" limit {request['limit']}"
            query = self.enclosed(f"select {', '.join(values)} from (", request["text"], f") as q({numbered}){limit}")
            # Unlike `execute`, this does not collect all rows first.
            batches = iter(cursor.sql(query).to_arrow_reader(BATCH_ROWS))
            batch = next(batches, None)
            self.send(wire.COLUMNS, json.dumps([names, types]).encode())
            self.has_sent_columns = True
            while batch is not None:
                self.send_rows(batch)
                batch = next(batches, None)

    def enclosed(self, before: str, query: str, after: str) -> str:
        self.prefix = len(before.encode())
        return f"{before}{query}\n{after}"

    def crossing(self, index: int, column: str, kind: str) -> tuple[str, str]:
        crossed, value = CROSSINGS.get("LIST" if kind.endswith("]") else kind.partition("(")[0], ("text", AS_TEXT))
        too_fine = (
            f"The column {column} has nanoseconds, which PostgreSQL cannot keep. Cast it to timestamp or timestamptz."
        )
        return crossed, value.format(f"c{index}", text(too_fine))

    def send_rows(self, batch: Any) -> None:
        if batch.nbytes > wire.MAX_BYTES and len(batch) > 1:
            self.send_rows(batch.slice(0, len(batch) // 2))
            self.send_rows(batch.slice(len(batch) // 2))
            return
        sink = self.arrow.BufferOutputStream()
        with self.arrow.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        self.send(wire.ROWS, sink.getvalue().to_pybytes())

    def described(self, error: Exception) -> dict[str, Any]:
        kind, _, message = str(error).partition(" Error: ")
        details = {"exception_message": message or kind}
        if message.startswith("{"):
            with suppress(ValueError):
                details = json.JSONDecoder().raw_decode(message)[0]
        has_position = "position" in details and self.prefix is not None
        position = int(details["position"]) - (self.prefix or 0) if has_position else None
        return {"kind": kind, "message": details["exception_message"][:8000], "position": position}
