"""Renaming a dataset or a column in SQL. Only the names are replaced, so layout and comments stay."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from tasks.planning.analysis import PARSER_ERRORS, UNDERSTOOD, is_read
from tasks.planning.stored_analysis import MAX_PARSED_LENGTH, OPENING
from tasks.renaming.sql_scopes import (
    SCOPES,
    Code,
    Field,
    Scopes,
    Source,
    Tables,
    Unclear,
    first_select,
    is_star,
    naming_part,
)
from variables.placeholders import Edit, apply_edits
from workspaces.warehouse.names import quoted

RUNS_TEXT = re.compile(r"regclass|_to_xml|ts_stat\(|query_table\(|\bidentifier\(", re.IGNORECASE)
AFTER_PROJECTION = {
    TokenType[name]
    for name in "COMMA R_PAREN SEMICOLON FROM INTO WHERE UNION EXCEPT INTERSECT ORDER_BY GROUP_BY LIMIT".split()  # noqa: SIM905
}


@dataclass(frozen=True)
class Sql:
    text: str
    dialect: str = "postgres"
    row_of: str | None = None
    """For an expression, the dataset whose row it sees, or an empty text."""
    fills: str = ""
    """The dataset whose columns the query's result must name."""
    parameters: Sequence[str] = ()
    keeps_names: bool = True
    """Whether something may depend on the names of the query's result."""


@dataclass(frozen=True)
class NewName:
    dataset: str
    new: str
    column: str = ""
    """Empty if the dataset itself gets the new name."""


def mentions(text: str, name: str) -> bool:
    # The plain test is much faster, and rules out most texts.
    return name.lower() in text.lower() and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


def rewrite(sql: Sql, tables: Tables, name: NewName) -> str:
    """Return SQL that does after the rename what this does before it. Raise Unclear if that is not certain."""
    is_filling = bool(name.column) and sql.fills == name.dataset
    if not (is_filling or mentions(sql.text, name.dataset) or (name.column and sql.row_of == name.dataset)):
        return sql.text
    if len(sql.text) > MAX_PARSED_LENGTH:
        raise Unclear(f"it has more than {MAX_PARSED_LENGTH:,} characters")
    head = "" if sql.row_of is None else OPENING
    tail = head and "\n)" + (f" from {quoted(sql.row_of)}" if sql.row_of else "")
    end = len(head) + len(sql.text)
    try:
        code = Code(head + sql.text + tail, sql.dialect, sql.parameters)
        edits = [each for statement in code.statements for each in edits_in(code, statement, tables, name, sql, end)]
    except PARSER_ERRORS:
        raise Unclear("Tierflow cannot analyse this SQL") from None
    return apply_edits(code.text, (edit for edit in edits if len(head) <= edit.start <= end), len(head), end)


def edits_in(code: Code, statement: exp.Expr, tables: Tables, name: NewName, sql: Sql, end: int) -> list[Edit]:
    is_understood = isinstance(statement, UNDERSTOOD) and statement.args.get("kind") not in ("FUNCTION", "PROCEDURE")
    texts = [each.name for each in statement.find_all(exp.Literal)] if RUNS_TEXT.search(code.text) else []
    if any(mentions(text, name.dataset) for text in (texts if is_understood else [statement.sql(code.dialect)])):
        raise Unclear("it has the name in a text, or in a statement that Tierflow cannot analyse")
    if not name.column:
        return list(DatasetEdits(code, tables, name, end).of(statement))
    try:
        return list(ColumnEdits(code, tables, name, sql, 0).of(statement))
    except Unclear:
        return list(ColumnEdits(code, tables, name, sql, end).of(statement))


class DatasetEdits(Scopes):
    def __init__(self, code: Code, tables: Tables, name: NewName, end: int) -> None:
        super().__init__(code, tables)
        self.old, self.new, self.end = name.dataset, name.new, end

    def of(self, statement: exp.Expr) -> Iterator[Edit]:
        code, every_table = self.code, list(statement.find_all(exp.Table))
        found = [table for table in every_table if code.name(table.this) == self.old and self.dataset_of(table)]
        columns = list(statement.find_all(exp.Column))
        taken = {code.name(each.this) for each in [*every_table, *statement.find_all(exp.TableAlias)]}
        keeps_name = self.new in taken or any(map(self.is_whole_row, columns))
        for table in found:
            if not table.args.get("db") and self.cte_of(table, self.new):
                raise Unclear(f"it has its own query called {self.new}")
            needs_alias = keeps_name and not table.alias and bool(next(self.visible(table), None))
            if needs_alias and code.span(table.this)[0] > self.end:
                raise Unclear(f"it uses the name {self.new} already, or a whole row")
            alias = f" as {code.written(table.this)}" if needs_alias else ""
            yield Edit(*code.span(table.this), code.spelled(self.new, table.this) + alias)
        for column in () if keeps_name else columns:
            source = self.named(column) if code.name(column.args.get("table")) == self.old else None
            if source and any(source.node is table and not table.alias for table in found):
                yield Edit(*code.span(column.args["table"]), code.spelled(self.new, column.args["table"]))

    def is_whole_row(self, column: exp.Column) -> bool:
        if column.table or self.code.name(column.this) != self.old or not self.named(column, self.old):
            return False
        return not any(
            self.fields_named(each, self.old) for scope in self.visible(column) for each in self.sources(scope)
        )


class ColumnEdits(Scopes):
    """Each query keeps the names of its result, unless it fills the dataset. An inner star passes the new name on.

    Where a name cannot simply be replaced, as in USING, the dataset is read through a subquery that gives the column
    its old name. `shielded_until` is the position up to which that is done.
    """

    def __init__(self, code: Code, tables: Tables, name: NewName, sql: Sql, shielded_until: int) -> None:
        super().__init__(code, tables)
        self.name, self.shielded_until = name, shielded_until
        self.is_filling, self.keeps_names = sql.fills == name.dataset, sql.keeps_names
        self.outermost: exp.Expr | None = None

    def is_renamed(self, table: exp.Expr | None) -> bool:
        name = self.name.dataset
        return isinstance(table, exp.Table) and self.code.name(table.this) == name and bool(self.dataset_of(table))

    def is_shielded(self, table: exp.Table) -> bool:
        is_source = isinstance(table.parent, exp.From | exp.Join | exp.Subquery) or table.arg_key == "using"
        return is_source and is_read(table) and self.code.span(table.this)[0] < self.shielded_until

    def column_after(self, table: exp.Table, name: str) -> str:
        is_changed = name == self.name.column and self.is_renamed(table) and not self.is_shielded(table)
        return self.name.new if is_changed else name

    def output_after(self, select: exp.Expr, name: str) -> str | None:
        if select is not self.outermost or not self.keeps_names:
            return None
        return self.name.new if self.is_filling and name.casefold() == self.name.column.casefold() else name

    def of(self, statement: exp.Expr) -> Iterator[Edit]:
        tables = [table for table in statement.find_all(exp.Table) if self.is_renamed(table)]
        if not (tables or self.is_filling):
            return
        query = statement.expression if isinstance(statement, exp.Create) else statement
        self.outermost = query and first_select(query)
        if self.is_filling and self.result(statement).is_open and not self.result(statement).changes:
            raise Unclear("its text does not show the columns of its result")
        self.check(statement, tables)
        for table in tables:
            if self.is_shielded(table):
                yield from self.shield(table)
            elif isinstance(table.parent, exp.Schema | exp.Insert):
                listed = table.parent.expressions or (table.args["alias"].columns if table.alias else ())
                yield from (self.replaced(each, self.name.new) for each in listed if self.is_old(each))
        spellings: dict[int, str] = {}
        for column in statement.find_all(exp.Column):
            if not is_star(column) and (found := self.follow(column)):
                spellings[id(column)] = found[0]
                yield from found[1]
        for select in statement.find_all(exp.Select):
            for projection in select.expressions:
                if is_star(projection):
                    yield from self.star(select, projection)
                else:
                    yield from self.label(select, projection, spellings)

    def is_old(self, node: object) -> bool:
        return self.code.name(node) == self.code.folded(self.name.column)

    def is_concerned(self, node: object) -> bool:
        return self.is_old(node) or self.code.name(node) == self.code.folded(self.name.new)

    def replaced(self, node: exp.Expr, name: str, prefix: str = "") -> Edit:
        return Edit(*self.code.span(node), prefix + self.code.spelled(name, node))

    def check(self, statement: exp.Expr, tables: list[exp.Table]) -> None:
        """Raise for the forms that depend on a column's name in ways that no edit of that name can follow."""
        exposed = [table for table in tables if not self.is_shielded(table)]
        if self.is_filling and any(each.args.get("by_name") for each in statement.find_all(exp.SetOperation)):
            raise Unclear("it unites queries by name")
        if not exposed:
            return
        has_name = any(map(self.is_old, statement.find_all(exp.Identifier)))
        for node in statement.walk():
            if isinstance(node, exp.Join):
                using = (each for key in node.args.get("using") or () for each in key.find_all(exp.Identifier))
                is_by_name = node.method == "NATURAL" or any(map(self.is_concerned, using))
                if is_by_name and any(each.changes for scope in self.visible(node) for each in self.sources(scope)):
                    raise Unclear("it joins by the column's name")
            elif isinstance(node, (exp.Pivot, exp.Columns)) or node.args.get("by_name"):
                raise Unclear("it picks columns by their names")
            elif isinstance(node, exp.Star) and any(node.args.values()):
                raise Unclear("it changes the columns of a star")
            elif has_name and isinstance(node, (exp.Merge, exp.Index)):
                raise Unclear("Tierflow cannot follow columns through this statement")
            elif isinstance(node, exp.Returning) and node.parent is not statement and (has_name or node.find(exp.Star)):
                raise Unclear("it reads the rows that it writes")
            elif isinstance(node, exp.Column) and not (is_star(node) and isinstance(node.parent, exp.Select)):
                row = (
                    self.named(node)
                    if is_star(node)
                    else not node.table and self.named(node, self.code.name(node.this))
                )
                if row and row.changes and (is_star(node) or not self.fields_named(row, row.name)):
                    raise Unclear("it uses a whole row")

    def shield(self, table: exp.Table) -> Iterator[Edit]:
        spelled, name = self.code.spelled, self.name
        columns = (
            f"{spelled(name.new)} as {spelled(each)}" if each == name.column else spelled(each)
            for each in self.tables.columns[name.dataset]
        )
        if table.args.get("sample") or table.args.get("only"):
            raise Unclear("it reads a sample of the dataset")
        start, end = self.code.span(table.parts[0])[0], self.code.span(table.this)[1]
        alias = "" if table.alias else f" as {self.code.written(table.this)}"
        if self.code.text[:start].rstrip().lower().endswith("table"):
            raise Unclear("it reads the dataset with TABLE")
        yield Edit(start, end, f"(select {', '.join(columns)} from {self.code.text[start:end]}){alias}")

    def follow(self, column: exp.Column) -> tuple[str, list[Edit]] | None:
        """Return the name that the column has afterwards, and the edits that make it mean the same."""
        if not self.is_concerned(column.this):
            return None
        name = self.code.name(column.this)
        if column.table or (written := self.written_by(column)):
            source = self.named(column) if column.table else self.sources(written)[0]  # type: ignore[arg-type]
            if not (source and (fields := self.fields_named(source, name))):
                return None
            return self.spell(column, source, fields[0], "")
        source, field = next(self.candidates(column, name, "before"), (Source(), None))
        if field is None:
            later = (each for when in ("before", "after") for _, each in self.candidates(column, name, when))
            if any(each and each.before != each.after for each in later):
                raise Unclear(f"the text does not show which table has {name}")
            return None
        rivals = [each for each in self.candidates(column, field.after, "after") if each[1] is not field]
        is_contested = any(
            field.before != field.after or (other and other.before != other.after) for _, other in rivals
        )
        if (query := self.sorts_result(column)) and source is self.result(query):
            is_contested = False
        if is_contested and not source.name:
            raise Unclear(f"the name {field.after} would be ambiguous")
        return self.spell(column, source, field, f"{self.qualifier(source)}." if is_contested else "")

    def spell(self, column: exp.Column, source: Source, field: Field, prefix: str) -> tuple[str, list[Edit]]:
        if any(each.before != field.before for each in self.fields_named(source, field.after, "after")):
            raise Unclear(f"the name {field.after} would be ambiguous")
        is_same = field.before == field.after and not prefix
        return field.after, [] if is_same else [self.replaced(column.this, field.after, prefix)]

    def qualifier(self, source: Source) -> str:
        alias = source.node and source.node.args.get("alias")
        return self.code.written(alias.this) if alias and alias.this else self.code.spelled(source.name)

    def written_by(self, column: exp.Expr) -> exp.Expr | None:
        """Return the statement, if this is a column that it sets, or the key of its ON CONFLICT."""
        node = column.parent if isinstance(column.parent, exp.Tuple | exp.Ordered) else column
        holder = node.parent
        is_set = isinstance(holder, exp.EQ) and node.arg_key == "this" and holder.arg_key == "expressions"
        if node.arg_key == "conflict_keys" or (is_set and isinstance(holder.parent, exp.Update | exp.OnConflict)):  # type: ignore[union-attr]
            return column.find_ancestor(*SCOPES)
        return None

    def sorts_result(self, column: exp.Expr) -> exp.Expr | None:
        """Return the query, if this is a bare name in its ORDER BY or DISTINCT ON, which prefer the result's names."""
        while isinstance(column.parent, exp.Paren):
            column = column.parent
        clause = column.parent.parent if isinstance(column.parent, exp.Ordered | exp.Tuple) else column.parent
        query = clause and clause.parent
        return query if isinstance(clause, exp.Order | exp.Distinct) and isinstance(query, exp.Query) else None

    def candidates(self, column: exp.Column, name: str, when: str) -> Iterator[tuple[Source, Field | None]]:
        """Yield what a bare name can mean, the preferred first. None stands for a column of an open source."""
        if query := self.sorts_result(column):
            yield from ((self.result(query), each) for each in self.fields_named(self.result(query), name, when))
        for depth, scope in enumerate(self.visible(column)):
            sources = self.sources(scope)
            found = [(source, each) for source in sources for each in self.fields_named(source, name, when)]
            yield from found
            yield from ((source, None) for source in sources if source.is_open)
            if found:
                return
            # Other engines accept the result's names in every clause.
            if depth == 0 and not query and (isinstance(column.parent, exp.Group) or self.code.dialect != "postgres"):
                yield from ((self.result(scope), each) for each in self.fields_named(self.result(scope), name, when))

    def label(self, select: exp.Select, projection: exp.Expr, spellings: dict[int, str]) -> Iterator[Edit]:
        """Give a selected expression the name that it must have."""
        if select is self.outermost and not self.keeps_names:
            return
        before = self.output_name(projection)
        wanted, part = self.output_after(select, before) or before, naming_part(projection)
        if isinstance(projection, exp.Alias):
            yield from [self.replaced(projection.args["alias"], wanted)] if wanted != before else []
            return
        is_own = part.find_ancestor(exp.Select) is select
        if self.code.folded(spellings.get(id(part), before) if is_own else before) == self.code.folded(wanted):
            return
        is_later_branch = isinstance(select.parent, exp.SetOperation) and select.arg_key == "expression"
        if not (is_later_branch and not select.args.get("distinct") and not select.parent.args.get("by_name")):  # type: ignore[union-attr]
            end = self.end_of(projection, part)
            yield Edit(end, end, f" as {self.code.spelled(wanted, part.this)}")

    def end_of(self, projection: exp.Expr, column: exp.Expr) -> int:
        node = projection
        while isinstance(node, exp.Cast | exp.Paren):
            node = node.this
        if node is not column or not isinstance(column, exp.Column):
            raise Unclear("a selected expression takes its name from the column")
        tokens, start = self.code.tokens, self.code.span(column.parts[0])[0]
        index = next(index for index, token in enumerate(tokens) if token.start == start)
        if projection is column:
            return self.code.span(column.this)[1]
        while tokens[index - 1].text.lower() in ("(", "cast", "try_cast"):
            index -= 1
        depth = 0
        while index < len(tokens) and (depth or tokens[index].token_type not in AFTER_PROJECTION):
            depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(tokens[index].token_type, 0)
            index += 1
        return tokens[index - 1].end + 1

    def star(self, select: exp.Select, star: exp.Expr) -> Iterator[Edit]:
        """Spell out a star in the outermost query, if it would give other names than are needed."""
        sources, spelled = self.starred(select, star), self.code.spelled
        pairs = [(source, each, self.output_after(select, each.before)) for source in sources for each in source.fields]
        if all(wanted in (None, each.after) for _, each, wanted in pairs):
            return
        symbol = star if isinstance(star, exp.Star) else star.this
        is_merged = any(join.args.get("using") or join.method for join in select.args.get("joins") or ())
        is_ambiguous = any(len(self.fields_named(source, each.after, "after")) > 1 for source, each, _ in pairs)
        if (
            any(s.is_open for s in sources)
            or is_ambiguous
            or any(symbol.args.values())
            or (is_merged and symbol is star)
        ):
            raise Unclear("its text does not show the columns of its star")
        is_alone = len(self.sources(select)) == 1 and symbol is star
        text = ", ".join(
            ("" if is_alone else f"{self.qualifier(source)}.")
            + spelled(each.after)
            + (f" as {spelled(wanted)}" if wanted and wanted != each.after else "")
            for source, each, wanted in pairs
        )
        start, end = (
            self.code.span(star.parts[0] if isinstance(star, exp.Column) else star)[0],
            self.code.span(symbol)[1],
        )
        yield Edit(start, end, f"select {text} from" if self.code.written(symbol).lower() == "table" else text)
