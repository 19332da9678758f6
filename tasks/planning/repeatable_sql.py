"""Deciding whether a piece of SQL gives the same result whenever its tables have the same rows.

The words in its string literals are checked again when it runs, as values can be part of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from tasks.planning import repeatable_words as known
from tasks.schema.spec import Repeatability
from variables.sql import UNKNOWN
from variables.sql.clock import may_read_clock
from variables.sql.lexer import fold
from workspaces.warehouse.names import RESERVED_WORDS

CALL = "call "
ANY_COLUMN = "*"
UNNAMED_COLUMNS = ("*", "key", "value", "ordinality")
CHANGING = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable)
NON_TEXT_SYNTAX = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.AtTimeZone, exp.Extract, exp.Interval)


class NotRepeatable(Exception):
    """The SQL contains something that is not known to be repeatable. The message names it."""


def mark_known_calls(tokens: list[Token]) -> None:
    """Rename the listed functions, so that the parser keeps their names and arguments instead of translating them."""
    for token, following in pairwise(tokens):
        is_call = following.token_type == TokenType.L_PAREN and token.token_type != TokenType.STRING
        if is_call and (name := fold(token.text)) in known.FUNCTIONS:
            token.token_type, token.text = TokenType.VAR, CALL + name


def repeatability_of(statements: Sequence[exp.Expr], sql: str) -> Repeatability:
    """Judge statements whose tokens went through `mark_known_calls`."""
    nodes = [node for statement in statements for node in statement.walk()]
    try:
        for node in nodes:
            check_node(node, sql)
        check_function_columns(nodes)
        if may_read_clock(sql):
            raise NotRepeatable("a string such as 'today'")
        cast_columns = DateCasts(nodes).columns
    except NotRepeatable as obstacle:
        return Repeatability(str(obstacle))
    made = {written_name(node.this) for node in nodes if isinstance(node, exp.Create | exp.Into) and is_table(node)}
    changed = {written_name(table) for node in nodes if isinstance(node, CHANGING) for table in changed_by(node)}
    return Repeatability("", tuple(sorted(cast_columns)), tuple(sorted(made)), tuple(sorted(changed)))


def name_of(identifier: exp.Expr) -> str:
    return identifier.name if identifier.args.get("quoted") else fold(identifier.name)


def function_of(node: exp.Expr) -> str:
    """Return the name of the listed function that the node calls, or an empty text."""
    name = fold(node.name) if isinstance(node, exp.Anonymous) else ""
    # The parser takes the keyword in `= all(an_array)` for a function.
    return name.removeprefix(CALL) if name.startswith(CALL) or name == "all" else ""


def check_node(node: exp.Expr, sql: str) -> None:
    if isinstance(node, exp.Func) and "start" in node.meta and not isinstance(node, exp.Array):
        name, count = function_of(node), len(node.expressions)
        if not name or count < known.FEWEST_ARGUMENTS.get(name, 0):
            raise NotRepeatable(f"the function {fold(sql[node.meta['start'] : node.meta['end'] + 1])}")
    elif type(node) not in known.SYNTAX or (isinstance(node, exp.Anonymous) and not function_of(node)):
        raise NotRepeatable(re.sub("(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).lower())
    elif isinstance(node, exp.DataType) and node.this not in known.TYPES:
        raise NotRepeatable(f"the type {node.sql('postgres').lower()}")
    elif isinstance(node, exp.Create) and node.kind not in ("TABLE", "INDEX"):
        raise NotRepeatable(f"create {node.kind}".lower())
    elif is_made_from_a_value(node):
        raise NotRepeatable("a name or code that is made from a value")
    elif isinstance(node, exp.Table) and fold(node.name).startswith("pg_"):
        raise NotRepeatable(f"the system table {fold(node.name)}")
    elif isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
        # The parser takes some keywords, such as user, for columns.
        name = name_of(node.this)
        if name in known.SYSTEM_COLUMNS or (name in RESERVED_WORDS and not (node.this.quoted or node.table)):
            raise NotRepeatable(name)


def is_made_from_a_value(node: exp.Expr) -> bool:
    """Return whether an unknown value stands outside a string, where it could be any code."""
    words = (each for each in node.args.values() if isinstance(each, str))
    return not isinstance(node, exp.Literal | exp.RawString) and any(UNKNOWN in word.lower() for word in words)


def check_function_columns(nodes: Sequence[exp.Expr]) -> None:
    """Raise for `alias.name` if the function in FROM has no such column, as PostgreSQL then calls `name(alias)`."""
    columns = {
        name_of(alias.this): {*UNNAMED_COLUMNS, *map(name_of, [alias.this, *(alias.args.get("columns") or ())])}
        for alias in filter(is_function_alias, nodes)
    }
    for column in (node for node in nodes if isinstance(node, exp.Column) and node.table):
        if (own := columns.get(name_of(column.args["table"]))) and name_of(column.this) not in own:
            raise NotRepeatable(f"{column.table}.{column.name}")


def is_table(node: exp.Create | exp.Into) -> bool:
    return isinstance(node, exp.Into) or node.kind == "TABLE"


def changed_by(statement: exp.Expr) -> list[exp.Expr]:
    # The insert or update inside a merge names no table.
    if isinstance(statement.parent, exp.When):
        return []
    return [statement.this] if statement.this else statement.expressions


def written_name(table: exp.Expr) -> str:
    table = table.this if isinstance(table, exp.Schema) else table
    return ".".join(name_of(part) for part in (table.args.get("db"), table.this) if isinstance(part, exp.Expr))


class DateCasts:
    """A check that no cast to a date or time can meet text such as 'today', which PostgreSQL reads from the clock.

    `columns` are the datasets' columns that reach such a cast. Only the run knows whether they are text.
    """

    def __init__(self, nodes: Sequence[exp.Expr]) -> None:
        self.definitions: dict[str, list[exp.Expr]] = defaultdict(list)
        for name, definition in (each for node in nodes for each in names_defined(node)):
            self.definitions[name].append(definition)
        self.columns: set[str] = set()
        self.visited: set[str] = set()
        for cast in filter(is_date_cast, nodes):
            operand = cast.this if isinstance(cast, exp.Cast) else cast.expressions[0]
            if not isinstance(operand, exp.Literal) and not self.has_no_words(operand):
                raise NotRepeatable("a cast of text to a date or time")

    def has_no_words(self, node: exp.Expr) -> bool:
        function = function_of(node)
        if isinstance(node, (*NON_TEXT_SYNTAX, exp.Null)) or function in known.NON_TEXT_FUNCTIONS or is_date_cast(node):
            # Subtraction also works on jsonb, which can hold words.
            return not isinstance(node, exp.Sub) or self.has_no_words(node.this)
        if isinstance(node, exp.Literal):
            return not re.search("[a-z]", node.name, re.IGNORECASE)
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
            return self.column_has_no_words(name_of(node.this))
        if isinstance(node, exp.Paren | exp.Cast | exp.Alias | exp.Window | exp.Filter | exp.Subquery):
            return self.has_no_words(node.this)
        if isinstance(node, exp.DPipe):
            return self.has_no_words(node.this) and self.has_no_words(node.expression)
        if isinstance(node, exp.Case):
            results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default") or exp.Null()]
            return all(map(self.has_no_words, results))
        is_choice = isinstance(node, exp.Select) or function in known.SELECTING_FUNCTIONS
        return is_choice and all(map(self.has_no_words, node.expressions))

    def column_has_no_words(self, name: str) -> bool:
        """Check everything of this name in the SQL, as that is simpler and safer than resolving the name."""
        self.columns.add(name)
        if name in self.visited:
            return True
        self.visited.add(name)
        return all(map(self.has_no_words, [*self.definitions[name], *self.definitions[ANY_COLUMN]]))


def is_date_cast(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return any(each.this in known.DATE_TYPES for each in node.to.find_all(exp.DataType))
    return function_of(node) == "date" and bool(node.expressions)


def is_function_alias(node: exp.Expr) -> bool:
    return isinstance(node, exp.TableAlias) and bool(node.this) and isinstance(source_of(node), exp.Func)


def source_of(alias: exp.Expr) -> exp.Expr:
    source = alias.parent
    return source.this if isinstance(source, exp.Table | exp.Lateral) else source or alias


def names_defined(node: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Yield each column name that the node may introduce, with an expression that stands for its values."""
    if isinstance(node, exp.Alias):
        yield name_of(node.args["alias"]), node.this
    elif isinstance(node, exp.TableAlias):
        names = [*node.columns, *([node.this] if is_function_alias(node) else [])]
        yield from ((name_of(name), source_of(node) if is_function_alias(node) else node) for name in names)
    elif isinstance(node, exp.Select):
        # An expression without an alias is named after a column or a function in it.
        for unnamed in (each for each in node.expressions if not isinstance(each, exp.Alias | exp.Column)):
            yield from ((name_of(each.this), unnamed) for each in unnamed.find_all(exp.Column))
            yield from ((function_of(each), unnamed) for each in unnamed.find_all(exp.Anonymous))
    elif isinstance(node, exp.SetOperation):
        # The first query names the columns of the second. After a star, their positions are unknown.
        first, second = node.left.selects, node.right.selects
        if any(each.is_star for each in [*first, *second]) or isinstance(node.right.unnest(), exp.SetOperation):
            yield ANY_COLUMN, node
        yield from ((fold(named.output_name), each) for named, each in zip(first, second, strict=False))
    elif function_of(node).startswith("json"):
        yield from (("key", node), ("value", node))
