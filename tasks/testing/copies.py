"""A test's private tables. They are built from the datasets' definitions, so a test waits for no other run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from graphlib import TopologicalSorter

import psycopg

from tasks.debug.copies import lock_copies, runs_with_schema
from tasks.debug.logins import create_logins_in, grant_copies
from tasks.definition.dtp_tests import nameable_datasets, outside_loadings, reporting_name, table_for
from tasks.documents.errors import DefinitionError, Place
from tasks.runs.context import RunContext
from tasks.schema.dtp_tests import DtpTestSpec, Rows, columns_in
from tasks.testing.rows import check_values, select_rows
from tasks.testing.sources import types_of
from workspaces.datasets.views import with_sources
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY
from workspaces.warehouse import ddl
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.column_rules import copy_rules
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.logins import temp_group
from workspaces.warehouse.names import quoted
from workspaces.warehouse.views import copy_view


class Copies:
    def __init__(self, context: RunContext, test: DtpTestSpec) -> None:
        self.context, self.test, self.site = context, test, context.site
        self.datasets = nameable_datasets(context.run.workspace)
        self.spaces = {"": self.site.schema, reporting_name(context.run.workspace): self.site.reporting_schema}
        self.spaces |= {code: schema for code, schema in context.schemas.items() if schema != self.site.schema}
        """The real schema for each first part of a name."""

    def table(self, name: str) -> Table:
        if name not in self.datasets or (space := name.rpartition(".")[0]) not in self.spaces:
            raise Refusal(f"The dataset {name} no longer exists.")
        schema = self.context.private_schema(self.spaces[space])
        declared = table_for(name, self.datasets[name], self.context.run.workspace, schema)
        return replace(declared, indexes=frozenset(), partition_by="")

    def types(self, name: str, rows: Rows) -> dict[str, str]:
        """Return the types of the columns that the rows list."""
        types = dict(self.table(name).columns)
        for column in (column for column in columns_in(rows) if column not in types):
            raise Refusal(f"The dataset {name} no longer has a column {column}.")
        return {column: types[column] for column in columns_in(rows)}

    @cached_property
    def needed(self) -> set[str]:
        """The names of the datasets that the run uses, or that the test mentions."""
        resources = self.context.plan.resources
        used = {(each.space, each.name) for each in resources.reads | resources.writes}
        places = {name: (self.spaces.get(name.rpartition(".")[0]), each.code) for name, each in self.datasets.items()}
        names = {name for name, (schema, code) in places.items() if {(schema, code), (schema, EVERY)} & used}
        return with_sources(self.context.planning_context.views, names.union(self.test.given, self.test.expect))

    def make(self) -> None:
        """Make and fill the tables. After a success, a repeat does nothing."""
        site, run_id = self.site, self.context.run.pk
        views = {
            code: view for code, view in self.context.planning_context.views.items() if code not in self.test.given
        }
        tables = {name: self.table(name) for name in sorted(self.needed - views.keys())}
        schemas = list(map(self.context.private_schema, self.spaces.values()))
        with connect_as_owner(site.timezone) as owner:
            lock_copies(owner, run_id)
            if run_id in runs_with_schema(owner):
                return
            for place, rows, types in self.all_rows():
                check_values(owner, place, rows, types)
            with owner.transaction():
                # These logins are in no group that may read a real table.
                create_logins_in(owner, site, [temp_group()])
                creations = (each for table in tables.values() for each in (*ddl.create(table), *ddl.add_key(table)))
                owner.execute(";".join([*(f"create schema {quoted(schema)}" for schema in schemas), *creations]))
                for name, table in tables.items():
                    self.fill(owner, name, table)
                for code in TopologicalSorter({code: view.reads for code, view in views.items()}).static_order():
                    if code in views and code in self.needed:
                        copy_view(owner, site, code)
                # The rules come after the rows: they bind what the DTP writes, and not what the test gives.
                copy_rules(
                    owner, site, {name: t for name, t in tables.items() if "." not in name}, reads_real_rows=False
                )
                grant_copies(owner, site, schemas)

    def all_rows(self) -> Iterator[tuple[Place, Rows, Mapping[str, str]]]:
        for key, tables in (("given", self.test.given), ("expect", self.test.expect)):
            for name, rows in tables.items():
                yield Place(path=(key, name)), rows, self.types(name, rows)
        for index, source in enumerate(self.test.sources):
            owner, _, code = source.activity.rpartition("/")
            place, dtp = Place(path=("sources", index)), owner or self.context.dtp
            if dtp not in self.context.run.snapshots:
                raise DefinitionError(place.at("activity"), f"{self.context.dtp} does not call {dtp}.")
            activity = self.context.definition(dtp).activities[code]
            for loading in (each for each in outside_loadings(activity) if source.loading in (None, each.index + 1)):
                target = self.datasets[activity.target or ""].columns
                yield place.at("rows"), source.rows, types_of(source, loading, target)

    def is_seed(self, name: str) -> bool:
        """A seed's rows are part of the workspace's definition, so a test starts with them."""
        return "." not in name and self.datasets[name].seed

    def fill(self, owner: Connection, name: str, table: Table) -> None:
        if name not in self.test.given and self.is_seed(name):
            columns = ddl.column_list(table.names)
            owner.execute(f"insert into {table.sql} select {columns} from {quoted(self.site.schema, name)}".encode())
        if not (rows := self.test.given.get(name, ())):
            return
        types = self.types(name, rows)
        columns = f"({ddl.column_list(types)})" if types else ""
        try:
            owner.execute(f"insert into {table.sql} {columns} {select_rows(rows, types)}".encode())
        except psycopg.IntegrityError as error:
            cause = error.diag.message_detail if isinstance(error, psycopg.errors.UniqueViolation) else None
            problem = f"The rows of {name} do not fit its key or typologies: {cause or error.diag.message_primary}"
            raise DefinitionError(Place(path=("given", name)), problem) from None
