"""The hops of an activity or a view, column by column."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from tasks.documents.pieces import Piece
from tasks.lineage.hops import Hop, Maker, Point, Shape
from tasks.lineage.origins import HIDDEN, Origin, Rows
from tasks.lineage.queries import Scope, Tracer, Untraceable
from tasks.lineage.scripts import follow_statement
from tasks.lineage.work import SCRIPTS, UNREADABLE, Part, Table, Work, sql_pieces
from tasks.planning.analysis import PARSER_ERRORS, hides_reads, parse_in
from tasks.planning.stored_analysis import MAX_PARSED_LENGTH, as_statement
from workspaces.warehouse.names import TYPOLOGY_COLUMN

PARTLY_HIDDEN = "Some of its sources are hidden: a parameter names them, or they are in no dataset."
BY_NAME = "matched by name, if the source has this column"


@dataclass
class ColumnHops:
    work: Work
    workspace: str
    maker: Maker | None
    shapes: Mapping[Table, Shape]
    """Of the target and of each dataset that the work reads."""
    temporary: dict[str, Rows] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Hop]:
        for part in self.work.parts:
            tracer, hops = Tracer(self.find_table), list[Hop]()
            try:
                if part.hidden in SCRIPTS.values():
                    raise Untraceable
                hops += self.follow(part, tracer)
            except (Untraceable, KeyError, *PARSER_ERRORS):
                hops += self.hidden(part)
                if part.operation and part.operation.may_create_tables:
                    self.temporary.clear()
            yield from hops
            for source in sorted(tracer.named - {hop.source for hop in hops}):
                yield Hop(source, None, self.maker, part.place)
        if self.work.publishes and (target := self.target):
            for column in target[1]:
                own = target[0].at(column)
                yield Hop(own, own._replace(kind="reporting"), self.maker, "reporting layer")

    @property
    def target(self) -> Shape | None:
        return self.shapes.get((None, self.work.target or ""))

    def find_table(self, schema: str | None, name: str) -> Rows:
        if schema in (None, "pg_temp") and name in self.temporary:
            return self.temporary[name]
        return Rows.stored(*shape) if (shape := self.shapes.get((schema, name))) else Rows.unknown()

    def follow(self, part: Part, tracer: Tracer) -> Iterator[Hop]:
        rows, name = self.rows_of(part)
        mapped = part.assignments
        for piece in sql_pieces(part.pieces):
            tracer.dialect = piece.dialect
            for tree in self.parse(piece):
                if piece.form == "script":
                    for column, origin in follow_statement(tree, tracer, self.temporary):
                        yield from self.write(column, origin, part.place)
                elif piece.form == "expression":
                    value = (
                        tree.expressions[0].this if isinstance(tree.expressions[0], exp.Paren) else tree.expressions[0]
                    )
                    origin = tracer.expression(value, Scope(tables={name: rows}, rows=rows))
                    if piece in mapped:
                        yield from self.write(mapped[piece], origin, part.place)
                else:
                    yield from self.result(part, piece, tracer.query(tree, Scope()), tracer)
        if part.loading and not mapped and self.target:
            for column in self.target[1]:
                if column != TYPOLOGY_COLUMN and (rows.other or rows.find(column)):
                    note = (BY_NAME,) * bool(part.outside)
                    yield from self.write(column, replace(rows.get(column), definitions=note), part.place)

    def rows_of(self, part: Part) -> tuple[Rows, str]:
        """Return the rows that the part's expressions see, with their name."""
        if outside := part.outside:
            source = Point(self.workspace, *outside)
            return Rows([], lambda column: Origin.stored(source, column)), outside[1]
        host, _, code = (part.loading.name if part.loading else self.work.target or "").rpartition(".")
        return self.find_table(host or None, code), code

    def parse(self, piece: Piece) -> list[exp.Expr]:
        if len(piece.text) > MAX_PARSED_LENGTH or hides_reads(piece.text.lower()):
            raise Untraceable
        return [tree for tree in parse_in(as_statement(piece, self.work.parsable(piece)), piece.dialect) if tree]

    def result(self, part: Part, piece: Piece, rows: Rows, tracer: Tracer) -> Iterator[Hop]:
        if part.export:
            file = Point(self.workspace, "export", part.export)
            for name, origin in rows.columns + [("", HIDDEN)] * bool(rows.other):
                yield from self.hops(file.at(name), origin, piece.place)
        elif part.writes and self.target:
            for column in self.target[1]:
                if found := rows.find(column) or (rows.other and HIDDEN):
                    yield from self.write(column, found, part.place)
        else:
            tracer.named |= rows.whole().sources

    def write(self, column: str, origin: Origin, place: str) -> Iterator[Hop]:
        if self.target and column in self.target[1]:
            yield from self.hops(self.target[0].at(column), origin, place)

    def hops(self, target: Point, origin: Origin, place: str) -> Iterator[Hop]:
        texts = origin.expressions + origin.definitions
        for source in sorted(origin.sources):
            yield Hop(source, target, self.maker, place, texts)
        if origin.is_hidden or not origin.sources:
            yield Hop(None, target, self.maker, place, texts, PARTLY_HIDDEN * origin.is_hidden)

    def hidden(self, part: Part) -> Iterator[Hop]:
        """Say of each column that the part may read or write that its way is hidden. None is linked to another."""
        reason = part.hidden or UNREADABLE
        read = [self.shapes[table] for table in sorted(part.tables | part.mentioned, key=str) if table in self.shapes]
        for table, columns in read:
            yield from (Hop(table.at(column), None, self.maker, part.place, (), reason) for column in columns)
        if part.export:
            yield Hop(None, Point(self.workspace, "export", part.export), self.maker, part.place, (), reason)
        elif part.writes and (target := self.target):
            yield from (Hop(None, target[0].at(column), self.maker, part.place, (), reason) for column in target[1])
