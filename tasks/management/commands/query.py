"""Run a read-only query under a workspace's login, and print CSV."""

import json
import re
import shutil
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from tasks.debug.copies import partition_of
from tasks.models import Run
from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.errors import Refusal
from workspaces.files.formulas import escape_formula
from workspaces.management.base import (
    TierflowCommand,
    actor_of,
    add_actor,
    add_environment,
    add_json,
    add_moment,
    workspace_of,
)
from workspaces.management.process import printing_result
from workspaces.permissions import Action
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import Column, Row, reading, stream

MAX_SECONDS = 86_400
NEEDS_QUOTES = re.compile(r'[",\r\n]|^$|^\\\.$')


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("sql")
        parser.add_argument("--debug-run", type=int, metavar="RUN", help="read this debug run's copies")
        parser.add_argument("--timeout", type=float, default=3600, metavar="SECONDS", help="default: 3600")
        add_moment(parser)
        add_environment(parser)
        add_actor(parser)
        add_json(parser)

    def handle(self, **options: Any) -> None:
        if not 0 < options["timeout"] <= MAX_SECONDS:
            raise Refusal(f"--timeout must be above 0 and at most {MAX_SECONDS:,} seconds.")
        site, sql = self.site_and_sql(options)
        with reading(site, sql, options["timeout"], patient=True) as connection:
            columns, rows = stream(connection, sql, chunk=200)
            with closing(rows), printing_result():
                (self.write_json if options["json"] else self.write_csv)(columns, rows)

    def site_and_sql(self, options: dict[str, Any]) -> tuple[Site, str]:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        moment = requested_moment(workspace, options["as_of"], options["before_run"])
        if options["debug_run"] is None:
            site = Site.of(workspace, workspace.environment(options["env"]))
            return site, query_as_of(site, options["sql"], moment)
        if moment:
            raise Refusal("A debug run's copies have no history. Leave out --debug-run to read an earlier state.")
        from variables.sql import Filled, requalify

        run = Run.objects.get_permitted(actor, Action.VIEW, workspace=workspace, pk=options["debug_run"])
        partition = partition_of(actor, run)
        site, sql = partition.site, options["sql"]
        return site, requalify(Filled(sql, sql), site.schema, partition.datasets, site.debug_schema).text

    def write_json(self, columns: list[Column], rows: Iterable[Row]) -> None:
        # Held back until the last row, so that a late error leaves one object on standard output.
        encode = json.JSONEncoder(ensure_ascii=False).encode
        self.stdout.ending = ""
        with tempfile.SpooledTemporaryFile(1 << 22, "w+", encoding="utf-8") as spool:
            spool.write(f'{{"columns": {encode([column.name for column in columns])}, "rows": [')
            for number, row in enumerate(rows):
                spool.write((", " if number else "") + encode(row))
            spool.write("]}\n")
            spool.seek(0)
            shutil.copyfileobj(spool, self.stdout)

    def write_csv(self, columns: list[Column], rows: Iterable[Row]) -> None:
        self.stdout.write(",".join(cell(column.name) for column in columns))
        for row in rows:
            cells = [
                value or "" if column.is_number else cell(value) for column, value in zip(columns, row, strict=True)
            ]
            self.stdout.write(",".join(cells) + "\n")


def cell(value: str | None) -> str:
    if value is None:
        return ""
    value = escape_formula(value)
    return '"' + value.replace('"', '""') + '"' if NEEDS_QUOTES.search(value) else value
