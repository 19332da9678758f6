"""The columns of the queries with which an activity fills its target."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tasks.definition.catalog import Catalog
from tasks.definition.values import is_fixed
from tasks.documents.pieces import Piece
from tasks.engines.describing import EmptySession, describe_on
from tasks.engines.dialects import DIALECTS
from tasks.engines.names import POSTGRESQL
from tasks.planning.analysis import analyse
from tasks.schema.code import operations_of
from tasks.schema.spec import ActivitySpec, DtpSpec
from variables import sql
from variables.placeholders import Edit, Value, apply_edits
from variables.spec import ParameterSpec
from variables.sql.lexer import STRINGS, key_at, tokenize
from workspaces.errors import Refusal

STAND_IN = "1987654321"
"""Takes the place of a value that only a run knows. As a number it is valid in the most places."""
NUMBERS = (f"{STAND_IN}.5", STAND_IN)
"""A fraction is tried first, because a column of whole numbers could not take one."""
A_DAY = "'2000-01-01'"
STRINGS_FOR = {"postgres": ("null",)}
OTHER_STRINGS = (A_DAY, "'1'", "null")
"""What is tried in place of a string with such a value. Only PostgreSQL gives NULL the type of its place."""
AFTER_TYPE = {"date": A_DAY, "timestamp": A_DAY, "timestamptz": A_DAY, "time": "'00:00'", "interval": "'1'"}
AFTER_WHERE = {")", ";", "group", "having", "window", "qualify", "order", "limit", "union", "except", "intersect"}
NUMBER_TYPE = re.compile(r"integer|bigint|double|numeric.*")


def filling_queries(catalog: Catalog, activity: ActivitySpec) -> list[Piece]:
    operations = operations_of(activity, catalog.templates)
    return [each.pieces[0] for each in operations if each.appends_query and each.pieces[0].text.strip()]


def columns_of_query(
    session: EmptySession, schemas: Mapping[str, str], dtp: DtpSpec, activity: ActivitySpec, piece: Piece
) -> dict[str, str]:
    """Return the query's columns, or raise the Refusal of the first attempt."""
    specs = {name: activity.parameters.get(name, ParameterSpec()) for name in piece.names(activity.parameters)}
    values = {name: _value(name, spec, schemas, dtp) for name, spec in specs.items() if spec.type != "non_variable"}
    engine, refusals = POSTGRESQL if piece.dialect == "postgres" else activity.engine, []
    queries = list(_attempts(piece, values))
    for query in dict.fromkeys([*queries, *(_without_filters_on(activity.target or "", each) for each in queries)]):
        try:
            tables = () if engine == POSTGRESQL else analyse(query, piece.dialect).tables
            columns = describe_on(session, engine, query, tables)
        except Refusal as refusal:
            refusals.append(refusal)
            continue
        if any(STAND_IN in name for name in columns):
            raise Refusal("The name of a column depends on a value that is known only in a run.")
        return columns
    raise refusals[0]


def _value(name: str, spec: ParameterSpec, schemas: Mapping[str, str], dtp: DtpSpec) -> Value:
    """Return the value if the definition fixes it. A default counts only where the value is a name or SQL."""
    if spec.type == "workspace_name":
        return Value(schemas.get(name, name), spec.insert_as)
    text = spec.value
    if text is None and spec.type == "local" and spec.insert_as and name in dtp.parameters:
        text = dtp.parameters[name].default
    return Value(text if text is not None and is_fixed(text) else None, spec.insert_as)


def _attempts(piece: Piece, values: Mapping[str, Value]) -> Iterator[str]:
    for number in NUMBERS:
        given = {name: each if each.text is not None else replace(each, text=number) for name, each in values.items()}
        try:
            query = sql.fragment(DIALECTS[piece.dialect].fill(piece.text, given).text)
        except Refusal:
            if number == NUMBERS[-1]:
                raise
            continue
        for string in STRINGS_FOR.get(piece.dialect, OTHER_STRINGS):
            yield _with_strings(query, string) if STAND_IN in query else query


def _without_filters_on(target: str, query: str) -> str:
    """Leave out each WHERE that names the target, as one that takes only new rows does. It decides no column."""
    tokens, edits, index = list(tokenize(query)), list[Edit](), 0
    while index < len(tokens):
        end, depth = index + 1, 0
        if tokens[index].key == "where":
            while end < len(tokens) and (depth or tokens[end].key not in AFTER_WHERE):
                depth += {"(": 1, ")": -1}.get(tokens[end].key, 0)
                end += 1
        if any(target in (each.key, query[each.inside]) for each in tokens[index + 1 : end]):
            edits.append(Edit(tokens[index].end, tokens[end - 1].end, " true "))
        index = end
    return apply_edits(query, edits)


def _with_strings(query: str, string: str) -> str:
    tokens = list(tokenize(query))
    edits = [
        Edit(token.start, token.end, f" {AFTER_TYPE.get(key_at(tokens, index - 1), string)} ")
        for index, token in enumerate(tokens)
        if token.kind in STRINGS and STAND_IN in query[token.inside]
    ]
    return apply_edits(query, edits)


def combined(columns: Mapping[str, str], others: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that take the rows of two queries."""
    result, names = dict(columns), {name.casefold(): name for name in columns}
    for other, kind in others.items():
        name = names.get(other.casefold(), other)
        result[name] = _wider(result.get(name, kind), kind)
    return result


def _wider(one: str, other: str) -> str:
    kinds = {one, other}
    if len(kinds) == 1:
        return one
    if all(map(NUMBER_TYPE.fullmatch, kinds)):
        return "bigint" if kinds == {"integer", "bigint"} else "numeric"
    if kinds <= {"date", "timestamp", "timestamptz"}:
        return "timestamptz" if "timestamptz" in kinds else "timestamp"
    return "text"
