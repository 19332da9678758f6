"""Seeds: small datasets whose rows belong to their definition, so that exports, imports and publishing carry them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg import errors

from workspaces import audit
from workspaces.datasets.changes import Change
from workspaces.datasets.recording import Origin, recording
from workspaces.datasets.seed_text import BadSeed, Row, as_csv, read_csv
from workspaces.datasets.tables import StaleDataset
from workspaces.errors import Refusal, suggestion
from workspaces.locking.resources import Resource
from workspaces.models import Dataset, User
from workspaces.permissions import Action, require
from workspaces.spec import MAX_COLUMNS
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.catalog import DatasetDefinition, Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.conversions import converting
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.limits import INDEX_REMEDY, is_too_long_for_index
from workspaces.warehouse.locks import LOCK_WAIT_SECONDS
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, quoted, sql_type
from workspaces.warehouse.versions import Kind

MAX_ROWS = 10_000
MAX_BYTES = 5 * 2**20
LIMITS = f"A seed may have {MAX_ROWS:,} rows and {MAX_BYTES >> 20} MiB."


def stored_rows(owner: Connection, dataset: Dataset) -> str:
    """Return the dataset's rows as CSV. The same rows always give the same text."""
    types, table = _types(dataset), quoted(dataset.workspace.schema(dataset.environment), dataset.code)
    cells = ", ".join(f"{quoted(name)} as c{index}" for index, name in enumerate(types))
    size = " + ".join(f"coalesce(octet_length(c{index}::text), 0)::bigint" for index in range(len(types)))
    source = f"(select {cells} from {table} limit {MAX_ROWS + 1}) as source"
    try:
        with _settings(owner, TimeZone="UTC", lock_timeout=f"{LOCK_WAIT_SECONDS}s"):
            [(count, total)] = owner.execute(f"select count(*), coalesce(sum({size}), 0) from {source}".encode())
            rows = _in_order(owner, dataset, source) if count <= MAX_ROWS and total <= MAX_BYTES else None
    except (errors.LockNotAvailable, errors.UndefinedTable, errors.UndefinedColumn):
        raise Refusal(f"The rows of {dataset} cannot be read while it is changing. Try again in a moment.") from None
    if rows is None or len((text := as_csv([tuple(types), *rows])).encode()) > MAX_BYTES:
        raise Refusal(
            f"{dataset} is too large for a seed. {LIMITS} Remove rows, or turn off its option Seed (`seed: false`)."
        )
    return text


def canonical_rows(owner: Connection, spec: DatasetDefinition, text: str, timezone: str = "UTC") -> str:
    """Return what `stored_rows` would give after this text is loaded. Raise if it cannot be loaded."""
    return as_csv([tuple(_types(spec)), *_checked_rows(owner, spec, text, timezone)])


def load_seed(
    change: Change, actor: User, dataset: Dataset, text: str, origin: Origin, allow_data_loss: bool
) -> list[str]:
    """Make the dataset's rows those of the text, as one recorded load. Only the rows that differ are written."""
    owner, workspace, types = change.owner, dataset.workspace, _types(dataset)
    schema = workspace.schema(dataset.environment)
    wanted = Counter(_checked_rows(owner, dataset, text, workspace.timezone))
    present = Counter(row for _, row in list(read_csv(dataset.code, stored_rows(owner, dataset), len(types)))[1:])
    added, removed = wanted - present, present - wanted
    if not (added or removed):
        return []
    require(actor, Action.WRITE, dataset)
    if Resource(schema, dataset.code) not in change.held:
        raise StaleDataset(dataset.code)
    if not wanted and not allow_data_loss:
        raise Refusal(
            f"The seed {dataset} would have no rows, so this would only delete {counted(removed.total(), 'row')}. "
            f"Check its rows. To delete them, use {option('allow_data_loss', True)}."
        )
    # Of several equal rows, all are removed and those that stay are added again.
    again = Counter({row: wanted[row] for row in removed})
    table = Table.declared(schema, dataset)
    try:
        with recording(owner, origin) as recorded:
            for typology in sorted({_typology(dataset, row) for row in (*added, *removed)}):
                recorded.will_write(table, [typology])
                old, new = (
                    [row for row in rows if _typology(dataset, row) == typology]
                    for rows in (removed, (added + again).elements())
                )
                _replace(owner, table.partition(typology), types, old, new)
    except (errors.UniqueViolation, errors.ProgramLimitExceeded) as error:
        detail = INDEX_REMEDY if is_too_long_for_index(error) else error.diag.message_detail or ""
        raise Refusal(f"PostgreSQL refuses the rows of {dataset}: {error.diag.message_primary}. {detail}") from None
    owner.execute(f"analyze {table.sql}".encode())
    line = f"Seed {dataset}: {_counts(added, removed)}."
    audit.record(actor, "dataset.load", f"{schema}.{dataset}", workspace, line)
    return [line]


def seed_origin(actor: User, code: str, comment: str) -> Origin:
    return Origin(Kind.LOAD, str(actor), f"{code}.csv", comment)


def _counts(added: Counter[Row], removed: Counter[Row]) -> str:
    changes = (("added", added.total()), ("removed", removed.total()))
    return " and ".join(f"{verb} {counted(count, 'row')}" for verb, count in changes if count)


def _replace(owner: Connection, table: str, types: dict[str, str], old: list[Row], new: list[Row]) -> None:
    texts = ", ".join(f"{quoted(name)}::text" for name in types)
    casts = ", ".join(f"(cells ->> {index})::{sql_type(kind)}" for index, kind in enumerate(types.values()))
    with _settings(owner, TimeZone="UTC"):
        if old:
            owner.execute(
                f"delete from {table} where to_jsonb(array[{texts}]) in (select * from {_given(old)})".encode()
            )
        if new:
            owner.execute(f"insert into {table} ({column_list(types)}) select {casts} from {_given(new)}".encode())


def _types(dataset: DatasetDefinition) -> dict[str, str]:
    return ({TYPOLOGY_COLUMN: "text"} if dataset.typologies else {}) | dataset.columns


def _typology(dataset: DatasetDefinition, row: Row) -> str:
    return (row[0] or "") if dataset.typologies else ""


def _key_positions(dataset: DatasetDefinition) -> list[int]:
    names = list(_types(dataset))
    return [0] * bool(dataset.typologies) + [names.index(name) for name in dataset.key]


def _given(rows: Sequence[Row]) -> str:
    return f"jsonb_array_elements({literal(json.dumps(rows, ensure_ascii=False))}) as given(cells)"


def _in_order(owner: Connection, dataset: DatasetDefinition, source: str) -> list[Row]:
    """Return the texts of the columns c0, c1 and so on. The order does not depend on the server's language."""
    kinds = list(_types(dataset).values())
    texts = f"array[{', '.join(f'c{index}::text' for index in range(len(kinds)))}]"
    order = [
        f'c{index}::text collate "C"' if kinds[index] in ("text", "jsonb") else f"c{index}"
        for index in list(dict.fromkeys([*_key_positions(dataset), *range(len(kinds))]))[:32]
    ]
    query = f'select {texts} from {source} order by {", ".join(order)}, {texts} collate "C"'
    return [tuple(row) for (row,) in owner.execute(query.encode())]


def _checked_rows(owner: Connection, spec: DatasetDefinition, text: str, timezone: str) -> list[Row]:
    """Return the rows of a text as PostgreSQL would store them."""
    types, (lines, rows) = _types(spec), _written_rows(spec, text)
    columns = list(enumerate(types.items()))

    def converted(rows: Sequence[Row], columns: Sequence[tuple[int, tuple[str, str]]]) -> list[Row]:
        values = ", ".join(_converted(f"(cells ->> {index})", *column) for index, column in columns)
        with _settings(owner, TimeZone=timezone):
            return [tuple(row) for (row,) in owner.execute(f"select array[{values}] from {_given(rows)}".encode())]

    def problem_in(rows: Sequence[Row], columns: Sequence[tuple[int, tuple[str, str]]]) -> str:
        try:
            converted(rows, columns)
        except (errors.DataError, errors.StatementTooComplex) as error:
            # The conversion rule's messages are written for SQL and for keys.
            problem = (error.diag.message_primary or "").replace(", and the column is part of the key", "")
            return problem.replace("use NULL", "leave it empty").replace(
                ", or convert it with to_date and its format", ""
            )
        return ""

    try:
        exact = converted(rows, columns)
    except (errors.DataError, errors.StatementTooComplex):
        while len(rows) > 1:
            half = slice(len(rows) // 2) if problem_in(rows[: len(rows) // 2], columns) else slice(len(rows) // 2, None)
            lines, rows = lines[half], rows[half]
        name, problem = next((each[1][0], found) for each in columns if (found := problem_in(rows, [each])))
        problem = problem if f"column {name}" in problem else f"in the column {name}, {problem}"
        raise BadSeed(spec.code, lines[0], f"{problem[:500].rstrip('.')}.") from None
    _check_keys(spec, lines, exact)
    cells = ", ".join(f"(cells ->> {index})::{sql_type(kind)} as c{index}" for index, (_, kind) in columns)
    with _settings(owner, TimeZone="UTC"):
        return _in_order(owner, spec, f"(select {cells} from {_given(exact)}) as source")


def _converted(cell: str, name: str, kind: str) -> str:
    """Return SQL for a value's exact text. It follows the rule for keys, so that nothing is rounded."""
    value = converting(cell, name, kind, is_key=True)
    if kind.startswith("numeric"):
        value = f"case when {cell} in ('NaN', 'Infinity', '-Infinity') then {cell}::{kind} else {value} end"
    return f"({value})::text"


def _written_rows(spec: DatasetDefinition, text: str) -> tuple[list[int], list[Row]]:
    """Return the lines and the rows of a text, with the cells in the order of the dataset's columns."""
    if len(text.encode()) > MAX_BYTES:
        raise Refusal(f"The rows of {spec.code} are too large. {LIMITS} Load them as a file instead.")
    types, found = _types(spec), read_csv(spec.code, text, MAX_COLUMNS + 1)
    first_line, header = next(found, (1, ()))
    spellings = {name.casefold(): name for name in types}
    names = [spellings.get(name.casefold(), name) if name else "" for name in header]
    # Spreadsheets can add empty columns at the end.
    while names and not names[-1]:
        names.pop()
    if problem := _header_problem(names, list(types)):
        raise BadSeed(spec.code, first_line, problem)
    positions = [(names.index(name), kind == "text") for name, kind in types.items()]
    lines, rows = list[int](), list[Row]()
    for line, row in found:
        if len(row) != len(header) or any(row[len(names) :]):
            problem = f"it has {counted(len(row), 'value')}, and the header has {len(names)}."
            raise BadSeed(spec.code, line, f"{problem} Put quotes around a value that has a comma.")
        if len(rows) == MAX_ROWS:
            raise BadSeed(spec.code, line, f"there are too many rows. {LIMITS} Load them as a file instead.")
        lines.append(line)
        rows.append(tuple(row[index] if is_text else row[index] or None for index, is_text in positions))
    return lines, rows


def _header_problem(names: list[str], columns: list[str]) -> str:
    if len(names) == 1 and names[0] not in columns and {*names[0]} & {*";\t|"}:
        return "its names are not separated by commas. Save the file with commas, and with a point in numbers."
    for name, count in Counter(names).items():
        if name not in columns:
            advice = suggestion(name, columns) or f" The first line must name its columns: {listed(columns, 30)}."
            return f"the dataset has no column {name[:80]!r}.{advice}"
        if count > 1:
            return f"it names the column {name} twice. Remove one."
    missing = [name for name in columns if name not in names]
    return f"it lacks the column {listed(missing)}. The first line must name every column." if missing else ""


def _check_keys(spec: DatasetDefinition, lines: list[int], rows: list[Row]) -> None:
    positions, seen = _key_positions(spec), dict[Row, int]()
    for line, row in zip(lines, rows, strict=True):
        if spec.typologies and row[0] not in spec.typologies:
            problem = f"{(row[0] or '')[:80]!r} is not one of the typologies {listed(list(spec.typologies), 30)}."
            raise BadSeed(spec.code, line, problem)
        key = tuple(row[index] for index in positions)
        if None in key:
            raise BadSeed(spec.code, line, f"the key ({', '.join(spec.key)}) needs a value in every row.")
        if spec.key and seen.setdefault(key, line) != line:
            raise BadSeed(spec.code, line, f"it has the same key as line {seen[key]}. A key must be unique.")


@contextmanager
def _settings(owner: Connection, **settings: str) -> Iterator[None]:
    """Change settings for a block. After an error in it, the caller's transaction can go on."""
    setting = (
        "select current_setting(key), set_config(key, value, true) from unnest(%s::text[], %s::text[]) as s(key, value)"
    )
    with owner.transaction():
        before = [old for old, _ in owner.execute(setting, [list(settings), list(settings.values())])]
        yield
        owner.execute(setting, [list(settings), before])
