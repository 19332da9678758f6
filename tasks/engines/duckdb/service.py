"""Running a query on DuckDB: choosing the process, handing over the inputs, and reading the answer."""

import json
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice
from typing import Any

import pyarrow as pa
from django.conf import settings

from tasks.engines.duckdb.files import ONLY_DATASETS, ONLY_DATASETS_ADVICE, Source, Supply, mounts_for
from tasks.engines.duckdb.plans import plan_from
from tasks.engines.duckdb.process import MEMORY_ADVICE, Mount, Process, mount_of
from tasks.engines.duckdb.tables import attached_view, parquet_view
from tasks.engines.file_layouts import opened_files
from tasks.engines.inputs import Input, Name, Session, find_inputs
from tasks.engines.outside import QueryFailed, Rows, RunAgain
from tasks.sandbox.runtime import wire
from variables.sql.lexer import tokenize
from workspaces.errors import suggestion
from workspaces.warehouse.query_plans import QueryPlan

KEPT_PROCESSES = 3
SMALL_PROCESS_MB = 256
"""A larger process is kept only until its worker process serves another workspace."""

warm: dict[tuple[str, str], Process] = {}
"""This worker process's idle DuckDB processes, by schema and time zone. The latest used comes last."""


@dataclass(frozen=True)
class DuckDB:
    stays_warm: bool
    is_wide: bool = False
    """Whether decimals have 128 bits from the start. Otherwise they get them after an overflow."""

    @contextmanager
    def query(self, session: Session, text: str, tables: Collection[Name], limit: int | None) -> Iterator[Rows]:
        with self.answer(session, {"text": text, "limit": limit}, tables) as (process, body):
            names, types = json.loads(body)
            overflows: list[bool] = []
            yield Rows(names, _checked(types), batches := _batches(process, session, text, overflows))
            if next(batches, None) is not None:
                process.close()
        if overflows:
            raise RunAgain(replace(self, is_wide=True))

    def plan(self, session: Session, text: str, tables: Collection[Name], is_run: bool) -> QueryPlan:
        with self.answer(session, {"text": text, "analyze": is_run}, tables) as (process, body):
            process.receive()
            return plan_from(json.loads(body))

    @contextmanager
    def answer(
        self, session: Session, request: dict[str, Any], tables: Collection[Name]
    ) -> Iterator[tuple[Process, bytearray]]:
        """Send a request with its inputs. Yield the process and the first message of its answer."""
        inputs = find_inputs(session, tables)
        while True:
            with _explaining_disk_errors(), ExitStack() as stack:
                # A file that has changed must end the process, as that may have cached it. So the files close first.
                holding = stack.enter_context(ExitStack())
                listed = {found.table: found for found in inputs.values() if found.listing}
                sources = {table: Source(stack.enter_context(opened_files(found))) for table, found in listed.items()}
                process = holding.enter_context(self.process(session, mounts_for(sources.values())))
                process.send(request | _hand_over(process, inputs, sources, stack) | {"is_wide": self.is_wide})
                kind, body = process.receive()
                if kind != wire.FAILED:
                    yield process, body
                    return
            # The parser does not understand all that DuckDB does, so DuckDB may ask for more.
            error = json.loads(body)
            missing = _missing_table(error, request["text"])
            if not missing or missing in inputs or not (found := find_inputs(session, [missing])):
                raise _failure(error, session, request["text"])
            inputs |= found

    @contextmanager
    def process(self, session: Session, mounts: frozenset[Mount]) -> Iterator[Process]:
        key = (session.site.schema, session.site.timezone)
        process = warm.pop(key, None) if self.stays_warm else None
        if process and not (process.is_usable and mounts <= process.mounts):
            # The next query may need the earlier folders again.
            mounts |= {mount for mount in process.mounts if mount == mount_of(mount[0])}
            process.close()
            process = None
        if self.stays_warm:
            for age, other in enumerate(reversed(list(warm)), 2):
                if age > KEPT_PROCESSES or not warm[other].is_usable or warm[other].memory_mb > SMALL_PROCESS_MB:
                    warm.pop(other).close()
        process = process or Process(session.site.timezone, mounts, session.stop_if_asked)
        process.reserve(session.stop_if_asked)
        with ExitStack() as ending:
            # Killing the process is also how a query is cancelled.
            ending.enter_context(process)
            yield process
            if self.stays_warm:
                warm[key] = process
                ending.pop_all()


@contextmanager
def _explaining_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"The worker could not prepare the files for DuckDB: {error.strerror or error}"
        raise QueryFailed(cause, advice="Nothing was changed. Try again, or tell a system administrator.") from None


def _hand_over(
    process: Process, inputs: Mapping[Name, Input], sources: Mapping[str, Source], links: ExitStack
) -> dict[str, Any]:
    """Put the inputs where the process can open them, for as long as the query runs. Return the request's part."""
    views, databases, supply = {}, [], links.enter_context(Supply(process))
    process.read_file = supply.read
    for table, found in {found.table: found for found in inputs.values()}.items():
        if table in sources:
            views[table] = supply.view(sources[table])
            continue
        # A database stays attached, but hidden. A query that does not read it cannot guess its name.
        alias = "d" + sha256(f"{process.salt} {found.version or secrets.token_hex()}".encode()).hexdigest()[:32]
        path = process.inbox / alias
        links.callback(path.unlink, missing_ok=True)
        views[table] = attached_view(found, path, alias) if found.version else parquet_view(found, path)
        if found.version:
            databases.append((table, alias, str(path)))
    return {
        "views": [(*name, *views[found.table]) for name, found in inputs.items()],
        "databases": databases,
        "files": supply.local,
        "is_served": bool(supply.served),
    }


def _checked(types: list[str]) -> list[str]:
    """The types become part of a statement, and come from a process that is not trusted."""
    if not all(re.fullmatch(r"[a-z]+", kind) for kind in types):
        raise QueryFailed("DuckDB gave an answer that cannot be read")
    return types


def _batches(process: Process, session: Session, text: str, overflows: list[bool]) -> Iterator[pa.RecordBatch]:
    while (message := process.receive())[0] == wire.ROWS:
        process.check_memory()
        for batch in pa.ipc.open_stream(pa.py_buffer(message[1])):
            batch.validate(full=True)
            yield batch
    if message[0] == wire.AGAIN:
        overflows.append(True)
    elif message[0] != wire.END_WRITE:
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
        cause, advice = ONLY_DATASETS, ONLY_DATASETS_ADVICE
    elif error["kind"] == "Out of Memory" and "max_temp_directory_size" in error["message"]:
        cause = f"DuckDB exceeded its limit of {settings.TEMP_SPACE_MB:,} MB of temporary files"
        advice = "Check the conditions of the query's joins, or ask to raise TIERFLOW_TEMP_SPACE_MB."
    elif error["kind"] == "Out of Memory":
        cause, advice = f"DuckDB exceeded its memory limit of {settings.DUCKDB_MEMORY_MB:,} MB", MEMORY_ADVICE
    elif cause.startswith("Division by zero"):
        cause, advice = "division by zero", "To get NULL there, divide by nullif(…, 0)."
    return QueryFailed(cause.rstrip("."), offset, advice.strip())
