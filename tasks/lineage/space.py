"""The lineage graph of one environment of one workspace."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from tasks.lineage.definitions import works_in
from tasks.lineage.hops import Hop, Maker, Point, Shape
from tasks.lineage.work import Table, Work
from workspaces.datasets.sharing import shared_with
from workspaces.models import Workspace
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site
from workspaces.warehouse.versions import Kind, latest_loads, latest_versions

FIELDS = ("pk", "code", "columns", "typologies", "view", "view_reads", "files")
Made = tuple[Maker | None, Work]


@lru_cache(maxsize=1024)
def _view(workspace: str, code: str, query: str, reads: tuple[str, ...]) -> Work:
    return Work.of_view(code, query, reads)


class Space:
    def __init__(self, workspace: Workspace, environment: str) -> None:
        self.workspace, self.code, self.environment = workspace, workspace.code, environment
        self.site = Site.of(workspace, environment)
        rows = workspace.datasets.filter(environment=environment).order_by("code").values_list(*FIELDS, named=True)
        self.datasets: dict[str, Any] = {row.code: row for row in rows}

    def point(self, code: str) -> Point:
        return Point(self.code, "dataset", code)

    @cached_property
    def shapes(self) -> dict[Table, Shape]:
        """The datasets that SQL here can read, under each name that it can use."""
        found: dict[Table, Shape] = {}
        for code, row in self.datasets.items():
            point, columns = self.point(code), columns_of(row)
            found[None, code] = found[self.code, code] = found[self.site.schema, code] = point, columns
            copy = Point(self.code, "reporting", code), columns
            found[f"{self.code}_reporting", code] = found[self.site.reporting_schema, code] = copy
        for row in shared_with(self.workspace, self.environment):
            host = row.workspace
            shape = Point(host.code, "dataset", row.code), columns_of(row)
            found[host.code, row.code] = found[host.schema(self.environment), row.code] = shape
        return found

    @cached_property
    def works(self) -> list[Made]:
        views = (_view(self.code, c, row.view, tuple(row.view_reads)) for c, row in self.datasets.items() if row.view)
        return [*((None, view) for view in views), *works_in(self.workspace, self.environment)]

    @cached_property
    def touching(self) -> dict[Point, list[Made]]:
        """The works that read each dataset or write it."""
        found: dict[Point, list[Made]] = defaultdict(list)
        for made in self.works:
            for point in {shape[0] for shape in self.shapes_for(made[1]).values()}:
                found[point].append(made)
        return found

    def shapes_for(self, work: Work) -> dict[Table, Shape]:
        tables = [(None, work.target or ""), *(table for part in work.parts for table in part.tables | part.mentioned)]
        tables += [(self.site.reporting_schema, work.target or "")] * work.publishes
        return {table: self.shapes[table] for table in tables if table in self.shapes}

    @cached_property
    def arrivals(self) -> dict[Point, Hop]:
        """The files whose rows reach a dataset without an activity."""
        with connect_as_owner() as owner:
            loaded = latest_loads(owner, self.site.schema)
        found = {}
        for code, row in self.datasets.items():
            if row.files:
                source = Point(self.code, "files", f"{row.files['connection']}/{row.files['path']}")
                found[self.point(code)] = Hop(source, self.point(code), place="read in place")
            elif loaded.get(code):
                source = Point(self.code, "file", loaded[code])
                found[self.point(code)] = Hop(source, self.point(code), place="the latest load")
        return found

    def all_hops(self) -> list[Hop]:
        return [*self.arrivals.values(), *(hop for made in self.works for hop in self.hops_of(*made, False))]

    def hops_into(self, point: Point) -> Iterator[Hop]:
        if hop := self.arrivals.get(point.at("")):
            yield Hop(hop.source, point, place=hop.place)
        for maker, work in self.touching.get(point.at(""), ()):
            if work.target == point.name:
                yield from (hop for hop in self.hops_of(maker, work, bool(point.column)) if hop.target == point)

    def hops_from(self, point: Point) -> Iterator[Hop]:
        for made in self.touching.get(point.at(""), ()):
            yield from (hop for hop in self.hops_of(*made, bool(point.column)) if hop.source == point)

    def hops_of(self, maker: Maker | None, work: Work, by_column: bool) -> list[Hop]:
        shapes = self.shapes_for(work)
        state, hops = work.traced.get(by_column, (None, []))
        if state != (maker, shapes):
            if by_column:
                # The parser takes long to import, and the graph of datasets seldom needs it.
                from tasks.lineage.columns import ColumnHops

                hops = list(ColumnHops(work, self.code, maker, shapes))
            else:
                hops = list(self.dataset_hops(maker, work, shapes))
            work.traced[by_column] = (maker, shapes), hops
        return hops

    def dataset_hops(self, maker: Maker | None, work: Work, shapes: dict[Table, Shape]) -> Iterator[Hop]:
        own = self.point(work.target) if work.target in self.datasets else None
        in_temporary_tables: set[Point] = set()
        for part in work.parts:
            sources = {shapes[table][0] for table in part.tables if table in shapes}
            if any(table not in shapes for table in part.tables):
                sources |= in_temporary_tables
            if part.operation and part.operation.may_create_tables:
                in_temporary_tables |= sources
            if part.outside:
                sources.add(Point(self.code, *part.outside))
            target = Point(self.code, "export", part.export) if part.export else own if part.writes else None
            sources.discard(target)
            hidden = part.hidden if target else ""
            yield from (Hop(source, target, maker, part.place, (), hidden) for source in sorted(sources))
            for source in sorted({shapes[table][0] for table in part.mentioned if table in shapes} - {own, *sources}):
                yield Hop(source, None, maker, part.place, (), part.hidden)
            if target and not sources:
                yield Hop(None, target, maker, part.place, (), part.hidden)
        if own and work.publishes:
            yield Hop(own, own._replace(kind="reporting"), maker, "reporting layer")

    def changed_at(self, points: Iterable[Point]) -> dict[Point, datetime]:
        """Return when these datasets and reporting copies last changed."""
        schemas = {"dataset": self.site.schema, "reporting": self.site.reporting_schema}
        wanted = {(schemas[each.kind], each.name): each.at("") for each in points if each.kind in schemas}
        with connect_as_owner() as owner:
            versions = sorted(latest_versions(owner, wanted), key=lambda version: version.at)
        return {
            wanted[each.schema, each.dataset]: each.at
            for each in versions
            if each.kind not in (Kind.FIRST, Kind.CREATE)
        }


def columns_of(dataset: Any) -> tuple[str, ...]:
    return (*dataset.columns, *[TYPOLOGY_COLUMN] * bool(dataset.typologies))
