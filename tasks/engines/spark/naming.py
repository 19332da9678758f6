"""Making the names in a query stand for datasets. Each becomes a temporary view, which cannot have a schema."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from tasks.engines.inputs import Input, Name, Session, find_inputs
from variables.placeholders import Edit, apply_edits
from variables.sql import Filled
from variables.sql.lexer import tokenize
from variables.sql.spark import as_postgresql_reads, spark_name


@dataclass(frozen=True)
class Named:
    """A query with its views."""

    original: str
    edits: tuple[Edit, ...]
    views: dict[str, Input]

    @property
    def text(self) -> str:
        # In parentheses, Spark's grammar allows only a query, and no command.
        return f"(\n{apply_edits(self.original, self.edits)}\n)"

    def offset(self, line: int, column: int) -> int | None:
        """Return the offset in the original for a place in `text`. Lines count from 1, and columns from 0."""
        if line < 2:
            return None
        edited = apply_edits(self.original, self.edits)
        offset = sum(len(each) + 1 for each in edited.split("\n")[: line - 2]) + column
        line, column = Filled(edited, self.original, self.edits).place(offset)
        return sum(len(each) + 1 for each in self.original.split("\n")[: line - 1]) + column - 1


def with_views(session: Session, text: str, tables: Collection[Name]) -> Named:
    """Any name that is not a dataset is left to the cluster, and so is one with three parts."""
    try:
        tree = sqlglot.parse_one(text, "spark")
    except (SqlglotError, RecursionError):
        # Spark may still understand it, and must not then take a table of its own for the dataset.
        words = {text[token.inside].lower() for token in tokenize(as_postgresql_reads(text)) if token.kind != "string"}
        found = _inputs(session, [(None, word) for word in words.intersection(session.datasets)])
        return Named(text, (), {name: each for (_, name), each in found.items()})
    written = {_name(table, "db", "this") for table in tree.find_all(exp.Table) if not table.catalog}
    inputs = _inputs(session, written.intersection(tables))
    views = {".".join(filter(None, name)): found for name, found in inputs.items()}
    return Named(text, tuple(sorted(_without_schemas(tree, inputs))), views)


def _inputs(session: Session, names: Collection[Name]) -> dict[Name, Input]:
    site = session.site
    own = [(site.debug_schema, code) for schema, code in names if schema == site.schema and site.debug_run]
    copies = {(site.schema, code): found for (_, code), found in find_inputs(session, own).items()} if own else {}
    return find_inputs(session, [name for name in names if name not in copies]) | copies


def _name(node: exp.Expr, schema: str, table: str) -> Name:
    return node.text(schema).lower() or None, node.text(table).lower()


def _without_schemas(tree: exp.Expr, datasets: Collection[Name]) -> Iterator[Edit]:
    for table in tree.find_all(exp.Table):
        if table.db and not table.catalog and (name := _name(table, "db", "this")) in datasets:
            view = spark_name(f"{name[0]}.{name[1]}")
            alias = "" if table.alias or table.args.get("sample") or table.args.get("pivots") else spark_name(name[1])
            yield Edit(table.args["db"].meta["start"], table.this.meta["end"] + 1, f"{view} {alias}")
    for column in tree.find_all(exp.Column):
        if column.db and not column.catalog and _name(column, "db", "table") in datasets:
            yield Edit(column.args["db"].meta["start"], column.args["table"].meta["start"], "")
