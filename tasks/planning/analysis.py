"""Static analysis of SQL. The parser is lenient, so the final check uses PostgreSQL's locks before the commit."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from tasks.planning.repeatable_duckdb import judge_duckdb
from tasks.planning.repeatable_sql import mark_known_calls, name_of, repeatability_of
from tasks.planning.stored_analysis import UNANALYSED, Analysis
from tasks.planning.token_analysis import tables_in
from tasks.schema.spec import Repeatability
from variables.sql import UNKNOWN
from variables.sql.lexer import fold

# The parser's warnings repeat the SQL, including its values.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

POSTGRES = sqlglot.Dialect.get_or_raise("postgres")
KEYWORDS = POSTGRES.tokenizer_class.KEYWORDS
PARSER_ERRORS = (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError)
WRITERS = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable)
UNDERSTOOD = (exp.Query, exp.Values, exp.Pivot, exp.Create, exp.Drop, exp.Set, exp.Analyze, *WRITERS)
COSTLY = (exp.Join, exp.Group, exp.AggFunc, exp.Distinct, exp.Where, exp.Window, exp.Order, exp.SetOperation)
# Functions that run SQL from a string, and names with escapes, which the parser does not decode.
HIDDEN_READS = ("_to_xml", "ts_stat(", "ts_rewrite(", 'u&"')
# The parser takes this short form of SELECT for a column with an alias.
TABLE_QUERY = re.compile(r"(?:^|[(;)]|\b(?:as|all|union|except|intersect)\b)\s*table\b")
# Keywords of other dialects, which are plain names in PostgreSQL.
FOREIGN_WORDS = {
    *("anti", "asof", "describe", "glob", "partitioned_by", "qualify", "regexp", "rlike", "semi", "straight_join"),
    *("uncache", "xor"),
}
# PostgreSQL also accepts these as names wherever its grammar does not expect a keyword.
UNRESERVED_WORDS = {"alter", "between", "drop", "insert", "revoke", "rollback", "values"}
BEFORE_NAME = {TokenType[name] for name in ("FROM", "JOIN", "INTO", "UPDATE", "USING", "SELECT", "WHERE", "DOT")}


@lru_cache(maxsize=8192)
def analyse(sql: str, dialect: str = "postgres") -> Analysis:
    try:
        statements = [tree for tree in parse_in(sql, dialect) if tree and not isinstance(tree, exp.Semicolon)]
    except ParseError as error:
        is_plain = dialect == "postgres" and not hides_reads(sql.lower())
        found = tables_in(POSTGRES.tokenize(sql)) if is_plain else None
        is_unknown = found is None or any(UNKNOWN in f"{schema}.{name}" for schema, name in found)
        return Analysis(found or frozenset(), is_unknown, problem=describe_parse_error(error))
    except PARSER_ERRORS:
        return Analysis(opaque=True)
    tables = set()
    opaque = hides_reads(sql.lower()) or not all(map(is_understood, statements))
    nodes = [node for statement in statements for node in statement.walk()]
    for table in [node for node in nodes if type(node) is exp.Table]:
        if isinstance(table.this, exp.Identifier) and is_read(table):
            schema = table.args.get("db")
            tables.add((name_of(schema) if isinstance(schema, exp.Identifier) else None, name_of(table.this)))
    columns = columns_of(statements[0]) if len(statements) == 1 else None
    opaque = opaque or any(UNKNOWN in name or UNKNOWN in (schema or "") for schema, name in tables)
    if dialect != "postgres":
        if dialect == "spark":
            # A cluster's own tables, functions and settings can change without a version.
            repeatability = Repeatability("a Spark cluster")
        else:
            repeatability = UNANALYSED if opaque else judge_duckdb(sqlglot.tokenize(sql, dialect))
        return Analysis(frozenset(tables), opaque, columns, False, repeatability)
    costly = any(isinstance(node, COSTLY) for node in nodes)
    return Analysis(frozenset(tables), opaque, columns, costly or opaque, UNANALYSED if opaque else judge(sql))


def parse_in(sql: str, dialect: str) -> list[exp.Expr | None]:
    if dialect == "postgres":
        return parse(sql)
    trees = sqlglot.parse(sql, dialect)
    # The other engines ignore the case of a table's name, even in quotes.
    for holder in (node for tree in trees if tree for node in tree.find_all(exp.Table, exp.TableAlias)):
        for name in (holder.this, holder.args.get("db")):
            if isinstance(name, exp.Identifier):
                name.set("this", name.name.lower())
    return trees


def judge(sql: str) -> Repeatability:
    tokens = POSTGRES.tokenize(sql)
    mark_known_calls(tokens)
    try:
        return repeatability_of([tree for tree in parse(sql, tokens) if tree], sql)
    except PARSER_ERRORS:
        return UNANALYSED


def parse(sql: str, tokens: list[Token] | None = None) -> list[exp.Expr | None]:
    tokens = tokens or POSTGRES.tokenize(sql)
    for index, token in enumerate(tokens):
        if token.token_type == KEYWORDS.get(token.text.upper()) and is_name(tokens, index):
            token.token_type, token.text = TokenType.IDENTIFIER, fold(token.text)
    return POSTGRES.parser().parse(tokens, sql)


def is_name(tokens: list[Token], index: int) -> bool:
    """Return whether the parser would mistake this name for a keyword."""
    word = tokens[index].text.lower()
    if word not in UNRESERVED_WORDS:
        return word in FOREIGN_WORDS
    before = tokens[index - 1].token_type if index else None
    after = tokens[index + 1].text if index + 1 < len(tokens) else ""
    return before in BEFORE_NAME or after == "." or (word == "values" and after != "(" and before != TokenType.DEFAULT)


def hides_reads(lowered: str) -> bool:
    return any(word in lowered for word in HIDDEN_READS) or ("table" in lowered and bool(TABLE_QUERY.search(lowered)))


def describe_parse_error(error: ParseError) -> str:
    first = error.errors[0] if error.errors else {}
    return (
        f"The SQL seems broken near {first.get('highlight')!r} (line {first.get('line')}, column {first.get('col')})."
    )


def is_understood(statement: exp.Expr) -> bool:
    if isinstance(statement, exp.Create):
        return statement.kind in ("TABLE", "VIEW", "INDEX", "SEQUENCE")
    return isinstance(statement, UNDERSTOOD)


def is_read(table: exp.Table) -> bool:
    holder = table.parent if isinstance(table.parent, exp.Schema) else table
    if isinstance(holder.parent, WRITERS) and (
        holder.arg_key == "this" or isinstance(holder.parent, exp.TruncateTable)
    ):
        return False
    return bool(table.args.get("db")) or not names_a_cte(table, name_of(table.this))


def names_a_cte(node: exp.Expr, name: str) -> bool:
    return any(name_of(cte.args["alias"].this) == name for cte in visible_ctes(node))


def visible_ctes(node: exp.Expr) -> Iterator[exp.CTE]:
    """Yield the CTEs that a name at this node can refer to, innermost first."""
    while parent := node.parent:
        if isinstance(parent, exp.With):
            # A CTE sees those before it or, with RECURSIVE, all of them.
            yield from parent.expressions if parent.recursive else parent.expressions[: node.index]
        elif (clause := parent.args.get("with_")) and clause is not node:
            yield from clause.expressions
        node = parent


def columns_of(query: exp.Expr) -> tuple[str, ...] | None:
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    if not isinstance(query, exp.Select):
        return None
    names = []
    for column in query.expressions:
        identifier = column.args.get("alias" if isinstance(column, exp.Alias) else "this")
        if not isinstance(column, exp.Alias | exp.Column) or not isinstance(identifier, exp.Identifier):
            return None
        names.append(name_of(identifier))
    return None if any(UNKNOWN in name for name in names) else tuple(names)
