"""Following each column of a query back to the tables' columns.

sqlglot's own lineage rewrites and copies the whole query for each column, which is too slow for a page.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from tasks.lineage.hops import Point
from tasks.lineage.origins import HIDDEN, Origin, Rows, first_texts, merged
from tasks.lineage.work import MARKED
from tasks.planning.repeatable_sql import name_of

MAX_EXPRESSION_LENGTH = 2000
FROM_PARTS = ("with_", "from_", "joins", "laterals", "expressions", "into")


class Untraceable(Exception):
    """The SQL has a form whose columns cannot be followed."""


@dataclass(slots=True)
class Scope:
    """The names that an expression sees."""

    parent: "Scope | None" = None
    ctes: Mapping[str, Rows] = field(default_factory=dict)
    tables: dict[str, Rows] = field(default_factory=dict)
    rows: Rows = field(default_factory=Rows)
    outputs: Rows = field(default_factory=Rows)
    windows: dict[str, exp.Expr] = field(default_factory=dict)

    def inner(self) -> "Scope":
        return Scope(self, self.ctes)

    def column(self, table: str, name: str) -> Origin:
        if table and table in self.tables:
            return self.tables[table].get(name)
        # What is not a table before the dot is a column with fields.
        wanted = table or name
        if found := self.rows.find(wanted) or self.outputs.find(wanted):
            return found
        if not table and name in self.tables:
            return self.tables[name].whole()
        if not table and self.rows.other:
            return self.rows.other(name)
        return self.parent.column(table, name) if self.parent else HIDDEN

    def table(self, name: str) -> Rows:
        return self.tables.get(name) or (self.parent.table(name) if self.parent else Rows.unknown())


@dataclass
class Tracer:
    find_table: Callable[[str | None, str], Rows]
    dialect: str = "postgres"
    named: set[Point] = field(default_factory=set)
    """Every column that the SQL names, also in filters, joins and orders."""

    def query(self, node: exp.Expr, outer: Scope) -> Rows:
        if node.args.get("pivots"):
            raise Untraceable
        scope = self.with_ctes(node, outer)
        if isinstance(node, exp.Select):
            return self.select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self.combination(node, scope)
        if isinstance(node, exp.Subquery | exp.Paren):
            return self.query(node.this, scope)
        if isinstance(node, exp.Values):
            rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
            origins = [merged([self.expression(cell, scope) for cell in cells]) for cells in zip(*rows, strict=True)]
            return Rows([(f"column{number}", origin) for number, origin in enumerate(origins, 1)])
        raise Untraceable

    def with_ctes(self, node: exp.Expr, outer: Scope) -> Scope:
        scope = outer.inner()
        if clause := node.args.get("with_"):
            scope.ctes = ctes = dict(scope.ctes)
            for cte in clause.expressions:
                name, columns = alias_of(cte)
                if not (clause.recursive and isinstance(cte.this, exp.SetOperation)):
                    ctes[name] = self.query(cte.this, scope).renamed(columns)
                    continue
                before, ctes[name] = None, self.query(cte.this.this, scope).renamed(columns)
                # Each round can only add sources, so this ends.
                while before != (before := [origin.sources for _, origin in ctes[name].columns]):
                    ctes[name] = self.query(cte.this, scope).renamed(columns)
        return scope

    def combination(self, node: exp.SetOperation, scope: Scope) -> Rows:
        """Follow a union, an intersect or an except. A long chain nests on its left, so that side is a loop."""
        chain = [node]
        while isinstance(first := chain[-1].this, exp.SetOperation) and not first.args.get("with_"):
            chain.append(first)
        rows = self.query(first, scope)
        for link in reversed(chain):
            right = self.query(link.expression, scope)
            if isinstance(link, exp.Except):
                self.named |= right.whole().sources
            elif link.args.get("by_name") and not (rows.other or right.other):
                names = dict.fromkeys(name for name, _ in rows.columns + right.columns)
                rows = Rows([(n, merged([side.find(n) or Origin() for side in (rows, right)])) for n in names])
            elif rows.other or right.other or len(rows.columns) != len(right.columns):
                rows = Rows([(name, replace(origin, is_hidden=True)) for name, origin in rows.columns], rows.other)
            else:
                pairs = zip(rows.columns, right.columns, strict=True)
                rows = Rows([(name, merged([one, other])) for (name, one), (_, other) in pairs])
        return rows

    def select(self, node: exp.Select, scope: Scope) -> Rows:
        self.enter_all(node, scope)
        scope.windows = {name_of(window.this): window for window in node.args.get("windows") or ()}
        for item in node.expressions:
            if isinstance(star := item.this if isinstance(item, exp.Column) else item, exp.Star):
                rows = scope.table(name_of(item.args["table"])) if star is not item else scope.rows
                scope.outputs = scope.outputs.beside(self.starred(star, rows, scope))
            elif item.find(exp.Columns) or (item.is_star and isinstance(item, exp.Dot)):
                self.expression(item, scope)
                scope.outputs = scope.outputs.beside(Rows.unknown())
            else:
                name, origin = output_name(item), self.expression(item.unalias(), scope)
                scope.outputs.columns.append((name, origin))
                if (MARKED.search(name) and isinstance(item, exp.Alias)) or "tierflow_code_" in name:
                    scope.outputs = scope.outputs.beside(Rows.unknown())
        self.note((part for part in node.iter_expressions() if part.arg_key not in FROM_PARTS), scope)
        return scope.outputs

    def starred(self, star: exp.Star, rows: Rows, scope: Scope) -> Rows:
        left_out = {each.name.lower() for each in star.args.get("except_") or ()}
        replaced = {each.alias.lower(): self.expression(each.this, scope) for each in star.args.get("replace") or ()}
        renamed = {each.this.name.lower(): output_name(each) for each in star.args.get("rename") or ()}
        kept = [(name.lower(), name, origin) for name, origin in rows.columns if name.lower() not in left_out]
        return Rows([(renamed.get(key, name), replaced.get(key, origin)) for key, name, origin in kept], rows.other)

    def enter_all(self, node: exp.Expr, scope: Scope) -> None:
        """Bring the tables of a statement's FROM into the scope."""
        if clause := node.args.get("from_"):
            scope.rows = scope.rows.beside(self.enter(clause.this, scope))
        for join in node.args.get("joins") or ():
            scope.rows = self.join(scope.rows, join, scope)
        for lateral in node.args.get("laterals") or ():
            scope.rows = scope.rows.beside(self.enter(lateral, scope))

    def join(self, left: Rows, join: exp.Join, scope: Scope) -> Rows:
        right = self.enter(join.this, scope)
        common = [output_name(each) for each in join.args.get("using") or ()]
        if join.method == "NATURAL":
            common = [name for name, _ in left.columns if right.find(name)]
        first = []
        for name in common:
            both = merged([left.get(name), right.get(name)])
            self.named |= both.sources
            first.append((name, both if join.side == "FULL" else (right if join.side == "RIGHT" else left).get(name)))
        joined = left.beside(right)
        joined.columns = first + [column for column in joined.columns if column[0] not in common]
        self.note(filter(None, [join.args.get("on")]), replace(scope, rows=joined))
        return left if join.kind in ("SEMI", "ANTI") else joined

    def enter(self, node: exp.Expr, scope: Scope) -> Rows:
        """Return the rows of one item of FROM, and give the scope their name."""
        if node.args.get("pivots"):
            raise Untraceable
        (alias, columns), inner = alias_of(node), node.this
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            schema, name = name_of(node.args["db"]) if node.args.get("db") else None, name_of(inner)
            rows = scope.ctes[name] if not schema and name in scope.ctes else self.find_table(schema, name)
            rows, alias = rows.renamed(columns), alias or name
        elif isinstance(node, exp.Subquery) and (isinstance(inner, exp.Table) or inner.args.get("alias")):
            rows = self.enter(inner, scope).renamed(columns)
        elif isinstance(node, exp.Subquery | exp.Values):
            # Without LATERAL, a subquery does not see the tables beside it.
            rows = self.query(node, Scope(scope.parent, scope.ctes)).renamed(columns)
        elif isinstance(inner, exp.Query):
            rows = self.query(inner, scope).renamed(columns)
        else:
            rows, alias = self.function_rows(node, scope)
        scope.tables[alias] = rows
        for join in node.args.get("joins") or ():
            rows = self.join(rows, join, scope)
        return rows

    def function_rows(self, node: exp.Expr, scope: Scope) -> tuple[Rows, str]:
        call = node if isinstance(node, exp.Unnest) else node.this
        if not isinstance(call, exp.Expr):
            raise Untraceable
        alias, columns = alias_of(node if node.args.get("alias") else call)
        bare = call.copy()
        bare.set("alias", None)
        origin, name = self.expression(bare, scope), alias or output_name(call)
        is_complete = columns or isinstance(call, exp.Unnest | exp.GenerateSeries)
        rows = Rows([(each, origin) for each in columns or [name]], None if is_complete else lambda _: origin)
        if isinstance(counter := call.args.get("offset"), exp.Identifier):
            rows.columns.append((name_of(counter), origin))
        return rows, name

    def note(self, parts: Iterable[exp.Expr], scope: Scope) -> None:
        """Record the columns that these parts name."""
        for part in parts:
            self.inputs(part, scope)

    def expression(self, node: exp.Expr, scope: Scope) -> Origin:
        inputs = self.inputs(node, scope)
        found = merged([origin for _, origin in inputs])
        if isinstance(node, exp.Column) and not MARKED.search(node.name):
            return found
        meanings = (f"{name} = {text}" for name, each in inputs if name for text in each.expressions if text != name)
        return replace(found, expressions=(self.text(node),), definitions=first_texts([*meanings, *found.definitions]))

    def inputs(self, node: exp.Expr, scope: Scope) -> list[tuple[str, Origin]]:
        """Return the columns and subqueries in an expression. Only columns have a name."""
        found, waiting, windows = [], [node], dict(scope.windows)
        while waiting:
            part = waiting.pop()
            if isinstance(part, exp.Column):
                found.append((part.name, self.column(part, scope)))
            elif isinstance(part, exp.Exists) and isinstance(part.this, exp.Query):
                inner = replace(self, named=set())
                inner.query(part.this, scope)
                found.append(("", Origin(frozenset(inner.named))))
            elif isinstance(part, exp.Query):
                found.append(("", self.query(part, scope).whole()))
            else:
                waiting += part.iter_expressions(reverse=True)
                if isinstance(part, exp.Window) and (base := part.args.get("alias")) and name_of(base) in windows:
                    waiting.append(windows.pop(name_of(base)))
        self.named.update(source for _, origin in found for source in origin.sources)
        return found

    def column(self, node: exp.Column, scope: Scope) -> Origin:
        table = name_of(node.args["table"]) if node.args.get("table") else ""
        if isinstance(node.this, exp.Star):
            return scope.table(table).whole()
        if marked := MARKED.search(node.name):
            return Origin() if marked[1] == "value" and marked[0] == node.name and not table else HIDDEN
        return scope.column(table, name_of(node.this))

    def text(self, node: exp.Expr) -> str:
        text = unmarked(node.sql(self.dialect, normalize_functions="lower", comments=False))
        return text if len(text) <= MAX_EXPRESSION_LENGTH else f"{text[:MAX_EXPRESSION_LENGTH]}…"


def unmarked(text: str) -> str:
    return MARKED.sub(r"${\2}", text)


def alias_of(node: exp.Expr) -> tuple[str, list[str]]:
    if not isinstance(alias := node.args.get("alias"), exp.TableAlias):
        return "", []
    return name_of(alias.this) if alias.this else "", [output_name(column) for column in alias.columns]


def output_name(node: exp.Expr) -> str:
    """Return the name that PostgreSQL gives to a column of a result."""
    if isinstance(node, exp.Identifier):
        return name_of(node)
    if isinstance(node, exp.Alias):
        return name_of(node.args["alias"])
    if isinstance(node, exp.Column | exp.ColumnDef | exp.Cast | exp.Paren | exp.Window | exp.Filter | exp.Subquery):
        return output_name(node.this)
    if isinstance(node, exp.Select) and node.expressions:
        return output_name(node.expressions[0])
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else "?column?"
