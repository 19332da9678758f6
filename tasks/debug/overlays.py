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
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal, overlay_names, partition_name, quoted

LIMITS = {"low": ">=", "high": "<="}
NEEDS_A_TABLE = re.compile(
    r"\b(merge|truncate|copy|lock|analyze|conflict|returning|ctid|tableoid|current\s+of|default|only)\b"
    r"|\bfor\s+(update|share|no|key)\b|\bset\s*\(|\)\s*=\s*\(\s*select\b|\bwith\b[^;]*\b(insert|update|delete)\b",
    re.IGNORECASE,
)
"""Finds what a script may be able to do with a table, but not through a view's rules."""


def slices_by_target(context: RunContext) -> dict[str, str]:
    """Return the texts of the slices of each target that an overlay can stand for.

    Every writer needs a slice, and its scripts must be plain enough to write through a view.
    """
    slices: dict[str, str] = {}
    whole = set()
    for block in context.plan.blocks:
        definition = context.definition(block.dtp)
        for node in (node for node in block.nodes if node.kind == "activity" and not node.is_disabled):
            if target := (activity := definition.activities[node.code]).target:
                slices[target] = f"{slices.get(target, '')}\n{activity.slice}"
                scripts = (each.text for each in pieces(activity, definition.frozen.templates) if each.form == "script")
                if not activity.slice.strip() or any(map(NEEDS_A_TABLE.search, scripts)):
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
            f"create view {overlay.view} as select * from {stored.sql} union all {overlay.rows_not_copied}",
            *overlay._rules(),
        ]
        for typology in real.typologies:
            part = quoted(site.debug_schema, partition_name(real.name, typology))
            statements += [
                f"create view {part} as select * from {overlay.view} where {TYPOLOGY_COLUMN} = {literal(typology)}",
                f"alter view {part} alter {TYPOLOGY_COLUMN} set default {literal(typology)}",
            ]
        owner.execute(";".join(statements))

    def _rules(self) -> list[str]:
        """Return the rules by which a script's statements on the view change the stored table.

        A row that was not copied lies outside the slice, so changing it fails as it would in the real table.
        """
        names = list(map(quoted, self.stored.names))
        old, new, own = (f"row({', '.join(f'{row}.{name}' for name in names)})::text" for row in ("old", "new", "own"))
        # The typology lets PostgreSQL leave the other parts alone.
        is_same = f"{own} = {old}" + (f" and own.{names[-1]} = old.{names[-1]}" if self.stored.typologies else "")
        refusal = f"select tierflow.refuse('This row lies outside the slice: ' || left({old}, 500))"
        outside = f"{refusal} where not {self._is_copied('old')}"
        actions = {
            "insert": f"insert into {self.stored.sql} values ({', '.join(f'new.{name}' for name in names)})",
            "delete": f"({outside}; delete from {self.stored.sql} as own where {is_same})",
            "update": f"({outside} and {old} <> {new}; update {self.stored.sql} as own "
            f"set {', '.join(f'{name} = new.{name}' for name in names)} where {is_same})",
        }
        return [
            f"create rule on_{verb} as on {verb} to {self.view} do instead {each}" for verb, each in actions.items()
        ]

    @property
    def view(self) -> str:
        return quoted(self.site.debug_schema, self.code)

    @property
    def ranges(self) -> str:
        return quoted(self.site.debug_schema, overlay_names(self.code)[1])

    @property
    def real(self) -> str:
        return quoted(self.site.schema, self.code)

    @property
    def rows_not_copied(self) -> str:
        columns = ddl.column_list(self.stored.names)
        return f"select {columns} from {self.real} as source where not {self._is_copied('source')}"

    def _is_copied(self, row: str) -> str:
        tests = (
            f"(copied.{end}_{place} is null or {row}.{self._name(place)} {operator} copied.{end}_{place})"
            for place in self.places
            for end, operator in LIMITS.items()
        )
        return f"exists (select from {self.ranges} as copied where {' and '.join(tests)})"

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
