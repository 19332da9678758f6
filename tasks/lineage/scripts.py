"""Following columns through the plain statements of an SQL script, and through its temporary tables."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from tasks.lineage.origins import HIDDEN, Origin, Rows, merged
from tasks.lineage.queries import Scope, Tracer, Untraceable, output_name
from tasks.lineage.work import MARKED
from tasks.planning.repeatable_sql import name_of

HARMLESS = (exp.Set, exp.Analyze, exp.Drop, exp.TruncateTable, exp.Semicolon)
Assignment = tuple[str, Origin]


def follow_statement(node: exp.Expr, tracer: Tracer, temporary: dict[str, Rows]) -> list[Assignment]:
    """Return what the statement writes to the target. What it writes elsewhere goes into `temporary`."""
    if isinstance(node, HARMLESS) or (isinstance(node, exp.Create) and node.kind in ("INDEX", "SEQUENCE")):
        return []
    if isinstance(node, exp.Query | exp.Values):
        rows = tracer.query(node, Scope())
        if into := node.args.get("into"):
            temporary[name_of(into.this.this)] = rows
        return []
    if not isinstance(node, exp.Create | exp.Insert | exp.Update | exp.Delete | exp.Merge):
        raise Untraceable
    is_listed = isinstance(node.this, exp.Schema)
    table, scope = node.this.this if is_listed else node.this, tracer.with_ctes(node, Scope())
    parts = node.this.expressions if is_listed else []
    listed = [output_name(each) for each in parts if isinstance(each, exp.Identifier | exp.ColumnDef)]
    name = name_of(table.this)
    if MARKED.search(name):
        raise Untraceable
    if isinstance(node, exp.Create):
        if node.kind not in ("TABLE", "VIEW"):
            raise Untraceable
        empty = Rows([(column, Origin()) for column in listed]) if listed else Rows.unknown()
        temporary[name] = tracer.query(node.expression, scope).renamed(listed) if node.expression else empty
        return []
    if isinstance(node, exp.Insert):
        written = list(inserted(node, table, listed, tracer, scope))
    else:
        written = list(combined(node, tracer, scope) if isinstance(node, exp.Merge) else changed(node, tracer, scope))
    if name not in temporary:
        return written
    rows = temporary[name]
    columns = [(n, merged([old, *(new for column, new in written if column == n)])) for n, old in rows.columns]
    temporary[name] = Rows(columns, rows.other)
    return []


def inserted(
    node: exp.Insert, table: exp.Table, listed: list[str], tracer: Tracer, scope: Scope
) -> Iterator[Assignment]:
    if not node.expression:
        return
    own = tracer.find_table(None, name_of(table.this))
    # The parser takes the columns after an alias for the alias's own.
    listed = listed or [output_name(each) for each in getattr(table.args.get("alias"), "columns", ())]
    names = listed or [name for name, _ in own.columns]
    rows = tracer.query(node.expression, scope).renamed(names)
    yield from rows.columns[: len(names)]
    if conflict := node.args.get("conflict"):
        scope.tables |= {table.alias_or_name.lower(): own, "excluded": rows}
        scope.rows = own
        yield from assigned(conflict.expressions, tracer, scope)


def changed(node: exp.Update | exp.Delete, tracer: Tracer, scope: Scope) -> Iterator[Assignment]:
    for table in [node.this, *(node.args.get("using") or ())]:
        scope.rows = scope.rows.beside(tracer.enter(table, scope))
    tracer.enter_all(node, scope)
    tracer.note(filter(None, [node.args.get("where")]), scope)
    yield from assigned(node.expressions, tracer, scope)


def combined(node: exp.Merge, tracer: Tracer, scope: Scope) -> Iterator[Assignment]:
    """Follow a merge. Where no row matches, only the other table is visible."""
    own, source = tracer.enter(node.this, scope), tracer.enter(node.args["using"], scope)
    both = replace(scope, rows=own.beside(source))
    tracer.note(filter(None, [node.args.get("on")]), both)
    for when in node.args["whens"].expressions:
        action = when.args["then"]
        visible = both if when.args.get("matched") else replace(scope, rows=own if when.args.get("source") else source)
        tracer.note(filter(None, [when.args.get("condition")]), visible)
        if isinstance(action, exp.Update):
            yield from assigned(action.expressions, tracer, visible)
        elif isinstance(action, exp.Insert):
            if not isinstance(action.expression, exp.Tuple):
                raise Untraceable
            names = map(output_name, action.this.expressions) if action.this else (name for name, _ in own.columns)
            values = (tracer.expression(value, visible) for value in action.expression.expressions)
            yield from zip(names, values, strict=False)


def assigned(assignments: list[exp.Expr], tracer: Tracer, scope: Scope) -> Iterator[Assignment]:
    for each in assignments:
        if not isinstance(each.this, exp.Tuple):
            yield output_name(each.this), tracer.expression(each.expression, scope)
            continue
        if isinstance(each.expression, exp.Tuple):
            origins = [tracer.expression(value, scope) for value in each.expression.expressions]
        else:
            rows = tracer.query(each.expression, scope)
            origins = [HIDDEN for _ in each.this.expressions] if rows.other else [origin for _, origin in rows.columns]
        yield from zip(map(output_name, each.this.expressions), origins, strict=True)
