"""Finding the table that each name in a statement refers to, before and after a rename."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from tasks.planning.analysis import parse, visible_ctes
from tasks.planning.repeatable_sql import name_of
from variables.placeholders import apply_edits, scan
from workspaces.warehouse.names import SCHEMA_ENDINGS, quoted, quoted_if_needed

SCOPES = (exp.Select, exp.Update, exp.Delete, exp.Insert, exp.Merge)
BEFORE_QUERY = {TokenType[name] for name in ("L_PAREN", "R_PAREN", "SEMICOLON", "ALIAS", "ALL")} | {
    TokenType[name] for name in ("UNION", "EXCEPT", "INTERSECT")
}


class Unclear(Exception):
    """The text cannot be rewritten in this way with certainty. The argument says why."""


@dataclass(frozen=True)
class Tables:
    workspace: str
    columns: Mapping[str, Sequence[str]]
    """The columns of each of the workspace's datasets."""


@dataclass(eq=False)
class Field:
    before: str
    after: str


@dataclass(eq=False)
class Source:
    """One item of a FROM clause, or the result of a query."""

    name: str = ""
    fields: list[Field] = field(default_factory=list)
    is_open: bool = False
    """Whether it may have further columns, which the text does not show."""
    node: exp.Expr | None = None

    @property
    def changes(self) -> bool:
        return any(each.before != each.after for each in self.fields)


class Code:
    """Parsed SQL. Placeholders are masked with names of the same length, so each position is that in the text."""

    def __init__(self, text: str, dialect: str, listed: Sequence[str] = ()) -> None:
        self.text, self.dialect = text, dialect
        masked = apply_edits(text, [(p.start, p.end, "_" * (p.end - p.start)) for p in scan(text, listed)])
        reader = Dialect.get_or_raise(dialect)
        self.tokens = list(with_long_selects(reader.tokenize(masked)))
        trees = parse(masked, self.tokens) if dialect == "postgres" else reader.parser().parse(self.tokens, masked)
        self.statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]

    def span(self, node: exp.Expr) -> tuple[int, int]:
        if "start" not in node.meta:
            raise Unclear("Tierflow cannot find the name's place in it")
        return node.meta["start"], node.meta["end"] + 1

    def written(self, node: exp.Expr) -> str:
        return self.text[slice(*self.span(node))]

    def name(self, node: object) -> str:
        return self.folded(name_of(node)) if isinstance(node, exp.Identifier) else ""

    def folded(self, name: str) -> str:
        # The other engines ignore case, even in quotes.
        return name if self.dialect == "postgres" else name.lower()

    def spelled(self, name: str, like: exp.Expr | None = None) -> str:
        return spelled_in(self.dialect, name, like)


def spelled_in(dialect: str, name: str, like: exp.Expr | None = None) -> str:
    """Write a name, with the quotes or the capitals of the one that it replaces."""
    is_keyword = name.upper() in Dialect.get_or_raise(dialect).tokenizer_class.KEYWORDS
    if quoted_if_needed(name) != name or is_keyword or (like and like.args.get("quoted")):
        return "`" + name.replace("`", "``") + "`" if dialect == "spark" else quoted(name)
    return name.upper() if like and like.name.isupper() else name


def with_long_selects(tokens: list[Token]) -> Iterator[Token]:
    """Turn `table x`, which the parser does not know, into `select * from x` at the same position."""
    for index, token in enumerate(tokens):
        if token.token_type == TokenType.TABLE and (not index or tokens[index - 1].token_type in BEFORE_QUERY):
            for kind, text in ((TokenType.SELECT, "select"), (TokenType.STAR, "*"), (TokenType.FROM, "from")):
                yield Token(kind, text, token.line, token.col, token.start, token.end)
        else:
            yield token


def first_select(query: exp.Expr) -> exp.Expr:
    """Return the part of a query that names its columns."""
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    return query


def naming_part(projection: exp.Expr) -> exp.Expr:
    """Return the part of a selected expression from which it takes its name."""
    while True:
        if isinstance(projection, exp.Cast | exp.Paren | exp.Collate | exp.Bracket | exp.Window | exp.Filter):
            projection = projection.this
        elif isinstance(projection, exp.Case) and projection.args.get("default"):
            projection = projection.args["default"]
        elif isinstance(projection, exp.Subquery) and first_select(projection).expressions:
            projection = first_select(projection).expressions[0]
        else:
            return projection


def is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


class Scopes:
    """The sources of each query in a statement. A subclass says which names change."""

    def __init__(self, code: Code, tables: Tables) -> None:
        self.code, self.tables = code, tables
        self._sources: dict[int, list[Source]] = {}
        self._results: dict[int, Source] = {}

    def column_after(self, table: exp.Table, name: str) -> str:
        return name

    def output_after(self, select: exp.Expr, name: str) -> str | None:
        """Return the name that a result's column must get. With None, a star passes on whatever it finds."""
        return None

    def dataset_of(self, table: exp.Expr | None) -> str:
        """Return the code of the workspace's dataset that this names, if any."""
        if not isinstance(table, exp.Table) or (name := self.code.name(table.this)) not in self.tables.columns:
            return ""
        if not (schema := table.args.get("db")):
            return "" if self.cte_of(table, name) else name
        written, own = self.code.written(schema).strip('"`').lower(), self.tables.workspace
        if any(written in (f"{own}{end}", f"${{{own}}}{end}", f"${{{own}{end}}}") for end in SCHEMA_ENDINGS):
            return name
        if "${" in written or "%%" in written:
            raise Unclear(f"a value decides which {name} it reads")
        return ""

    def cte_of(self, node: exp.Expr, name: str) -> exp.CTE | None:
        return next((cte for cte in visible_ctes(node) if self.code.name(cte.args["alias"].this) == name), None)

    def sources(self, scope: exp.Expr) -> list[Source]:
        if id(scope) not in self._sources:
            found = self._sources[id(scope)] = [self.source(item) for item in items_of(scope)]
            if isinstance(scope, exp.Insert):
                found.append(Source("excluded", found[0].fields, found[0].is_open))
        return self._sources[id(scope)]

    def source(self, item: exp.Expr) -> Source:
        alias, name, inner = item.args.get("alias"), "", Source(is_open=True)
        if isinstance(item, exp.Table) and (name := self.code.name(item.this)):
            if dataset := self.dataset_of(item):
                names = self.tables.columns[dataset]
                inner = Source(fields=[Field(each, self.column_after(item, each)) for each in names])
            elif not item.args.get("db") and (cte := self.cte_of(item, name)):
                inner = self.aliased(self.result(cte.this), cte.args["alias"])
        elif isinstance(item, exp.Subquery) or (isinstance(item, exp.Lateral) and isinstance(item.this, exp.Query)):
            inner = self.result(item.this)
        elif alias and alias.columns:
            inner = Source()
        inner = self.aliased(inner, alias)
        return Source((alias and self.code.name(alias.this)) or name, inner.fields, inner.is_open, item)

    def aliased(self, inner: Source, alias: exp.TableAlias | None) -> Source:
        if not (alias and alias.columns):
            return inner
        if inner.changes:
            raise Unclear("it names the columns by their position")
        names = [self.code.name(each.this if isinstance(each, exp.ColumnDef) else each) for each in alias.columns]
        return Source("", [*(Field(name, name) for name in names), *inner.fields[len(names) :]], inner.is_open)

    def result(self, query: exp.Expr) -> Source:
        select = first_select(query)
        if id(select) not in self._results:
            # A recursive query that starts with itself finds this in place of an endless search.
            result = self._results[id(select)] = Source(is_open=not isinstance(select, exp.Select))
            for projection in select.expressions if isinstance(select, exp.Select) else ():
                if is_star(projection):
                    starred = self.starred(select, projection)
                    result.is_open |= not starred or any(source.is_open for source in starred)
                    found = [each for source in starred for each in source.fields]
                else:
                    found = [Field(name := self.output_name(projection), name)]
                result.fields += [Field(f.before, self.output_after(select, f.before) or f.after) for f in found]
        return self._results[id(select)]

    def output_name(self, projection: exp.Expr) -> str:
        part = naming_part(projection)
        if isinstance(part, exp.Alias | exp.Column):
            return self.code.name(part.args["alias" if isinstance(part, exp.Alias) else "this"])
        if isinstance(part, exp.Func):
            return (part.name if isinstance(part, exp.Anonymous) else part.sql_name()).lower()
        return ""

    def starred(self, select: exp.Expr, star: exp.Expr) -> list[Source]:
        if isinstance(star, exp.Star):
            return self.sources(select)
        return [source] if (source := self.named(star)) else []

    def visible(self, node: exp.Expr) -> Iterator[exp.Expr]:
        """Yield the queries whose sources the node can see, the nearest first."""
        is_hidden = False
        while parent := node.parent:
            is_derived = isinstance(node, exp.Subquery) and isinstance(node.this, exp.Query) and node.arg_key == "this"
            is_hidden |= isinstance(parent, exp.With) or (is_derived and isinstance(parent, exp.From | exp.Join))
            if isinstance(parent, SCOPES):
                if not (is_hidden or (isinstance(parent, exp.Insert) and node.arg_key == "expression")):
                    yield parent
                is_hidden = False
            node = parent

    def named(self, column: exp.Expr, name: str = "") -> Source | None:
        """Return the source that has this name, by default the column's qualifier."""
        name = name or self.code.name(column.args.get("table"))
        return next((each for scope in self.visible(column) for each in self.sources(scope) if each.name == name), None)

    def fields_named(self, source: Source, name: str, when: str = "before") -> list[Field]:
        return [each for each in source.fields if self.code.folded(getattr(each, when)) == self.code.folded(name)]


def items_of(scope: exp.Expr) -> Iterator[exp.Expr]:
    """Yield what a query reads from. A statement's own table comes first."""
    own = None if isinstance(scope, exp.Select) else scope.this
    using = scope.args.get("using") or []
    listed = [own, scope.args.get("from_"), *(using if isinstance(using, list) else [using])]
    for item in filter(None, [*listed, *(scope.args.get("joins") or ()), *(scope.args.get("laterals") or ())]):
        yield from _joined(item)


def _joined(item: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(item, exp.From | exp.Join | exp.Schema):
        yield from _joined(item.this)
        return
    if isinstance(item, exp.Subquery) and isinstance(first_select(item), exp.Table):
        if item.alias:
            raise Unclear("it gives an alias to a join")
        yield from _joined(item.this)
    else:
        yield item
    for join in item.args.get("joins") or ():
        yield from _joined(join)
