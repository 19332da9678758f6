"""The tables that a node may read and write, and the messages for a failed check before the commit."""

import re
from collections.abc import Sequence

import psycopg

from tasks.transaction.tables import RunTables
from workspaces.errors import IF_TAKEN_BACK, suggestion
from workspaces.locking.resources import Resource
from workspaces.warehouse.names import overlay_names, partition_name, quoted


class AllowedTables:
    def __init__(
        self, context: RunTables, reads: Sequence[Resource], target: str | None = None, typology: str | None = None
    ) -> None:
        self.context, self.target, self.typology = context, target, typology
        site = context.site
        self.readable = [f"{read.space}.{read.name}" for read in reads if not read.is_variable]
        if site.debug_run:
            private = (read for read in reads if read.space in context.redirected)
            self.readable += [f"{context.private_schema(read.space)}.{read.name}" for read in private]
            for code in (
                each for each in context.overlaid if each == target or f"{site.schema}.{each}" in self.readable
            ):
                self.readable += [f"{site.schema}.{code}", *(f"{site.debug_schema}.{n}" for n in overlay_names(code))]
        stored = context.stored_name(target) if target else ""
        tables = [stored, partition_name(stored, typology)] if target else []
        self.writable = [f"{context.target_schema}.{table}" for table in tables]
        self.published = [f"{context.reporting_schema}.{table}" for table in tables]
        # A debug run's copies have no versions.
        self.part = quoted(site.schema, tables[1]) if target and not site.debug_run else None
        self.copy = quoted(site.reporting_schema, tables[1]) if target else None

    def describe_violation(self, error: psycopg.Error) -> str:
        schema, table = error.diag.schema_name, error.diag.table_name or ""
        dataset, _, typology = table.partition("$")
        if error.sqlstate == "TF001":
            return (
                f"It read {schema}.{dataset}, which could not be worked out beforehand, so nothing was changed. "
                f"Add {dataset} to the activity's reads."
            )
        if schema == self.context.reporting_schema:
            return f"Its SQL wrote {schema}.{dataset}. Only Update reporting layer may write the reporting layer."
        if schema in ("pg_catalog", "tierflow"):
            return f"Its SQL changed {schema}.{table}. An activity may leave nothing behind but the rows of its target."
        if dataset == self.target:
            return (
                f"Its SQL reached the typology {typology} of {dataset}, and may change only {self.typology}. "
                f"An update or delete must say: where typology = '{self.typology}'"
            )
        allowed = f"may change only its target, {self.target}" if self.target else "has no target dataset"
        return f"Its SQL changed {dataset}, but the activity {allowed}. Nothing was changed."

    def advice(self, error: psycopg.Error) -> str:
        cause = error.diag.message_primary or ""
        if cause.startswith("permission denied for schema "):
            if self.context.run.test and cause.rpartition(" ")[2] in self.context.redirected:
                return "A test reads only its own copies. Check the dataset's name, and write it out in the SQL."
            if cause.rpartition(" ")[2] in (self.context.site.schema, self.context.target_schema):
                return "An activity's SQL can create only temporary objects, as with CREATE TEMP TABLE."
            return (
                f"SQL reaches only its workspace and what is shared with it. {IF_TAKEN_BACK} "
                "Otherwise, write a schema as ${workspace}."
            )
        if cause.startswith("permission denied for table "):
            if cause.removeprefix("permission denied for table ") in self.context.copied:
                return "A debug run works on copies. In a name that is put together as the SQL runs, omit the schema."
            return (
                "An activity changes only its target, and reads another workspace's dataset only once it is shared. "
                + IF_TAKEN_BACK
            )
        missing = re.fullmatch(r'relation "(?:.*\.)?(.*)" does not exist', cause)
        return suggestion(missing[1], self.context.datasets) if missing else ""
