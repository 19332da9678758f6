"""A debug run's copy of a large dataset that only sliced activities write.

Three objects stand for the copy. The stored table has the rows that activities may have changed. The table of ranges
says which rows these are. A view with the dataset's name adds all other rows from the real table. The ranges are rows
and not part of the view, because every login can read a view's text, and replacing a view waits for its readers.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import psycopg

from tasks.planning.ranges import ORDERED_TYPES, Range
from tasks.runs.context import RunContext
from tasks.schema.code import pieces
from workspaces.errors import Refusal
from workspaces.utilities.supervision import interruptible
from workspaces.warehouse import ddl
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal, overlay_names, quoted

LIMITS = {"low": ">=", "high": "<="}
MAY_WRITE = re.compile(r"\b(insert|update|delete|merge|truncate|copy|lock)\b", re.IGNORECASE)


def slices_by_target(context: RunContext) -> dict[str, str]:
    """Return the texts of the slices of each target that an overlay can stand for.

    Every writer needs a slice. A script names its target itself, so it would write to the view.
    """
    slices: dict[str, str] = {}
    whole = set()
    for block in context.plan.blocks:
        definition = context.definition(block.dtp)
        for node in (node for node in block.nodes if node.kind == "activity" and not node.is_disabled):
            if target := (activity := definition.activities[node.code]).target:
                slices[target] = f"{slices.get(target, '')}\n{activity.slice}"
                scripts = (each.text for each in pieces(activity, definition.frozen.templates) if each.form == "script")
                if not activity.slice.strip() or any(map(MAY_WRITE.search, scripts)):
                    whole.add(target)
    return {target: text for target, text in slices.items() if target not in whole}


def limited_columns(table: Table, slices: str) -> list[str]:
    """Return the columns that the slices may give ranges for."""
    ordered = (name for name, kind in table.columns if kind.partition("(")[0] in ORDERED_TYPES)
    return [name for name in ordered if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", slices, re.IGNORECASE)]


@dataclass(frozen=True)
class Overlay:
    site: Site
    code: str
    stored: Table
    places: Sequence[int]
    """The positions of the columns that ranges may limit."""

    @classmethod
    def find(cls, owner: Connection, site: Site, code: str) -> Self | None:
        stored, ranges = overlay_names(code)
        if len(found := read_tables(owner, site.debug_schema, [stored, ranges])) < 2:
            return None
        places = [int(name.removeprefix("low_")) for name in found[ranges].names if name.startswith("low_")]
        return cls(site, code, found[stored], places)

    @classmethod
    def create(cls, owner: Connection, site: Site, real: Table, columns: Collection[str]) -> None:
        stored = replace(real, schema=site.debug_schema, name=overlay_names(real.name)[0], partition_by="")
        limited = [*columns, TYPOLOGY_COLUMN] if real.typologies else columns
        overlay = cls(site, real.name, stored, [place for place, name in enumerate(real.names) if name in limited])
        limits = [f"{end}_{place} {real.columns[place][1]}" for place in overlay.places for end in LIMITS]
        statements = [
            *ddl.create(stored),
            *ddl.add_key_and_indexes(stored),
            f"create table {overlay.ranges} ({', '.join(limits)})",
            f"analyze {overlay.ranges}",
            f"create view {quoted(site.debug_schema, real.name)} as "
            f"select * from {stored.sql} union all {overlay.rows_not_copied}",
        ]
        owner.execute(";".join(statements))

    @property
    def ranges(self) -> str:
        return quoted(self.site.debug_schema, overlay_names(self.code)[1])

    @property
    def real(self) -> str:
        return quoted(self.site.schema, self.code)

    @property
    def rows_not_copied(self) -> str:
        tests = (
            f"(copied.{end}_{place} is null or source.{self._name(place)} {operator} copied.{end}_{place})"
            for place in self.places
            for end, operator in LIMITS.items()
        )
        is_copied = f"exists (select from {self.ranges} as copied where {' and '.join(tests)})"
        return f"select {ddl.column_list(self.stored.names)} from {self.real} as source where not {is_copied}"

    def copy_rows(self, owner: Connection, ranges: Sequence[Range], typology: str | None) -> None:
        """Copy the real rows within the ranges, except those that were copied earlier."""
        own = [Range(TYPOLOGY_COLUMN, literal(typology), literal(typology))] if typology else []
        try:
            with interruptible(owner.cancel_safe):
                try:
                    self._copy(owner, [*ranges, *own])
                except (psycopg.DataError, psycopg.ProgrammingError):
                    # A limit does not fit its column. If the slice is wrong, the activity will say where.
                    self._copy(owner, own)
        except (psycopg.IntegrityError, psycopg.ProgrammingError):
            raise Refusal(f"The real {self.code} has changed during this debug run. Start another.") from None

    def _copy(self, owner: Connection, ranges: Sequence[Range]) -> None:
        limits = []
        for place in self.places:
            name, kind = self.stored.columns[place]
            for end, function in (("low", "greatest"), ("high", "least")):
                values = [getattr(each, end) for each in ranges if each.column == name and getattr(each, end)]
                limits.append(f"{function}({', '.join([f'null::{kind}', *values])})::{kind}::text")
        with owner.transaction():
            owner.execute(f"set local lock_timeout = 0; set local timezone = {literal(self.site.timezone)}")
            [texts] = owner.execute(f"select {', '.join(limits)}")
            row = ", ".join("null" if text is None else literal(text) for text in texts)
            owner.execute(
                f"insert into {self.stored.sql} {self.rows_not_copied} and {self._within(texts)};"
                f"insert into {self.ranges} values ({row}); analyze {self.ranges}"
            )
        owner.execute(f"analyze (skip_locked) {self.stored.sql}")

    def copied_condition(self, owner: Connection) -> str:
        """Return a condition for the real rows that the stored table stands for."""
        limits = ", ".join(f"{end}_{place}::text" for place in self.places for end in LIMITS)
        return " or ".join(map(self._within, owner.execute(f"select distinct {limits} from {self.ranges}"))) or "false"

    def _within(self, texts: Sequence[str | None]) -> str:
        tests = (f"{self._name(place)} {operator}" for place in self.places for operator in LIMITS.values())
        limited = [f"{test} {literal(text)}" for test, text in zip(tests, texts, strict=True) if text is not None]
        return f"({' and '.join(limited) or 'true'})"

    def _name(self, place: int) -> str:
        return quoted(self.stored.names[place])
