"""Running a query on DuckDB: choosing the process, handing over the inputs, and reading the answer."""

import json
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import Any

import pyarrow as pa
from django.conf import settings

from tasks.engines.duckdb.process import MEMORY_ADVICE, Mount, Process
from tasks.engines.duckdb.tables import attached_view, parquet_view
from tasks.engines.inputs import Input, Name, Session, find_inputs
from tasks.engines.outside import QueryFailed, Rows
from tasks.sandbox.runtime import wire
from variables.sql.lexer import tokenize
from workspaces.errors import suggestion

KEPT_PROCESSES = 3
SMALL_PROCESS_MB = 256
"""A larger process is kept only until its worker process serves another workspace."""

warm: dict[tuple[str, str], Process] = {}
"""This worker process's idle DuckDB processes, by schema and time zone. The latest used comes last."""


@dataclass(frozen=True)
class DuckDB:
    stays_warm: bool

    @contextmanager
    def query(self, session: Session, text: str, tables: Collection[Name], limit: int | None) -> Iterator[Rows]:
        try:
            with self.answer(session, text, find_inputs(session, tables), limit) as rows:
                yield rows
        except OSError as error:
            cause = f"The worker could not write the files for DuckDB: {error.strerror or error}"
            raise QueryFailed(cause, advice="Nothing was changed. Try again, or tell a system administrator.") from None

    @contextmanager
    def answer(self, session: Session, text: str, inputs: dict[Name, Input], limit: int | None) -> Iterator[Rows]:
        while True:
            with self.process(session, frozenset()) as process, ExitStack() as links:
                process.send({"text": text, "limit": limit, **_hand_over(process, inputs, links)})
                kind, body = process.receive()
                if kind == wire.COLUMNS:
                    names, types = json.loads(body)
                    yield Rows(names, _checked(types), batches := _batches(process, session, text))
                    if next(batches, None) is not None:
                        process.close()
                    return
            # The parser does not understand all that DuckDB does, so DuckDB may ask for more.
            error = json.loads(body)
            missing = _missing_table(error, text)
            if not missing or missing in inputs or not (found := find_inputs(session, [missing])):
                raise _failure(error, session, text)
            inputs |= found

    @contextmanager
    def process(self, session: Session, mounts: frozenset[Mount]) -> Iterator[Process]:
        key = (session.site.schema, session.site.timezone)
        process = warm.pop(key, None) if self.stays_warm else None
        if process and not (process.is_usable and mounts <= process.mounts):
            process.close()
            process = None
        if self.stays_warm:
            for age, other in enumerate(reversed(list(warm)), 2):
                if age > KEPT_PROCESSES or not warm[other].is_usable or warm[other].memory_mb > SMALL_PROCESS_MB:
                    warm.pop(other).close()
        process = process or Process(session.site.timezone, mounts, session.stop_if_asked)
        process.stop_if_asked = session.stop_if_asked
        with ExitStack() as ending:
            # Killing the process is also how a query is cancelled.
            ending.enter_context(process)
            yield process
            if self.stays_warm:
                warm[key] = process
                ending.pop_all()


def _hand_over(process: Process, inputs: Mapping[Name, Input], links: ExitStack) -> dict[str, Any]:
    """Put the inputs where the process can open them, for as long as the query runs. Return the request's part."""
    views, databases, by_table = [], [], {}
    for (schema, name), found in inputs.items():
        table = f"{found.schema}.{found.code}"
        if table not in by_table:
            # A database stays attached, but hidden. A query that does not read it cannot guess its name.
            alias = "d" + sha256(f"{process.salt} {found.version or secrets.token_hex()}".encode()).hexdigest()[:32]
            path = process.inbox / alias
            links.callback(path.unlink, missing_ok=True)
            by_table[table] = attached_view(found, path, alias) if found.version else parquet_view(found, path)
            if found.version:
                databases.append((table, alias, str(path)))
        views.append((schema, name, *by_table[table]))
    return {"views": views, "databases": databases, "files": []}


def _checked(types: list[str]) -> list[str]:
    """The types become part of a statement, and come from a process that is not trusted."""
    if not all(re.fullmatch(r"[a-z]+", kind) for kind in types):
        raise QueryFailed("DuckDB gave an answer that cannot be read")
    return types


def _batches(process: Process, session: Session, text: str) -> Iterator[pa.RecordBatch]:
    while (message := process.receive())[0] == wire.ROWS:
        process.check_memory()
        for batch in pa.ipc.open_stream(pa.py_buffer(message[1])):
            batch.validate(full=True)
            yield batch
    if message[0] != wire.END_WRITE:
        raise _failure(json.loads(message[1]), session, text)


def _offset(error: Mapping[str, Any], text: str) -> int | None:
    """Return the error's place in characters. DuckDB counts bytes."""
    if error["position"] is None:
        return None
    return len(text.encode()[: max(0, error["position"])].decode(errors="ignore"))


def _missing_table(error: Mapping[str, Any], text: str) -> Name | None:
    if not error["message"].startswith("Table with name ") or (offset := _offset(error, text)) is None:
        return None
    tokens = list(islice(tokenize(text, offset), 3))
    words = [token.key or text[token.inside].replace('""', '"').lower() for token in tokens]
    schema, name = (words[0], words[-1]) if words[1:2] == ["."] else (None, "".join(words[:1]))
    # A function that takes a table's name as text reports a place in its own query.
    return (schema, name) if f"{name} does not exist" in error["message"].lower().replace('"', "") else None


def _failure(error: Mapping[str, Any], session: Session, text: str) -> QueryFailed:
    (cause, _, advice), offset = error["message"].partition("\n"), _offset(error, text)
    if missing := _missing_table(error, text):
        cause, advice = (
            f"There is no dataset {'.'.join(filter(None, missing))}",
            suggestion(missing[1], session.datasets),
        )
    elif error["kind"] == "Permission":
        cause = "A query on DuckDB reads only datasets, not files or addresses"
        advice = "Load the file into a dataset, or define a file dataset."
    elif error["kind"] == "Out of Memory" and "max_temp_directory_size" in error["message"]:
        cause = f"DuckDB exceeded its limit of {settings.TEMP_SPACE_MB:,} MB of temporary files"
        advice = "Check the conditions of the query's joins, or ask to raise TIERFLOW_TEMP_SPACE_MB."
    elif error["kind"] == "Out of Memory":
        cause, advice = f"DuckDB exceeded its memory limit of {settings.DUCKDB_MEMORY_MB:,} MB", MEMORY_ADVICE
    elif cause.startswith("Division by zero"):
        cause, advice = "division by zero", "To get NULL there, divide by nullif(…, 0)."
    return QueryFailed(cause.rstrip("."), offset, advice.strip())
