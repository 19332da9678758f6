"""Building a table's earlier states, as SQL, from its present rows and the rows that history.sql has kept."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

from django.utils import timezone

from workspaces.datasets.recording import parts_of
from workspaces.errors import Refusal
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import quoted
from workspaces.warehouse.versions import HISTORY_SCHEMA, Kind, Version

WHOLE_PREFIX = "whole_"
"""The start of the name of a table that keeps one large part as it was, and nothing else."""
ONE_SPELLING = ("text", "integer", "bigint", "boolean", "date", "timestamp", "numeric(")


class NotKept(Refusal):
    """The state that was asked for cannot be built."""


class Term(NamedTuple):
    """Rows with weights. A state is the sum of its terms."""

    table: str
    columns: tuple[str, ...]
    version: int | None = None
    """The version whose kept rows these are. Without one, they are the table's present rows."""
    is_plain: bool = True
    """Whether these are exactly the rows that a part had at one time, so that their weights can be ignored."""


Part = tuple[Term, ...] | Version
"""The terms of a part's rows, or the version before which they are unknown."""


@dataclass(frozen=True)
class State:
    schema: str
    code: str
    table: Table | None
    """The table's columns, key and typologies, or None while it did not exist."""
    parts: Mapping[str, Part]
    names: Mapping[str, str]
    """The name that each of today's columns had, if it existed."""
    has_todays_key: bool = True
    """Whether the key has been the same ever since."""

    @classmethod
    def present(cls, owner: Connection, schema: str, code: str) -> "State":
        if not (table := read_tables(owner, schema, [code]).get(code)):
            return cls(schema, code, None, {}, {})
        parts = {each: (Term(table.partition(each), tuple(map(quoted, table.names))),) for each in parts_of(table)}
        return cls(schema, code, table, parts, {name: name for name in table.names})

    def before(self, change: Sequence[Version]) -> "State":
        """Return the state before a change, if this is the state after it."""
        table, parts, names, has_todays_key = self.table, dict(self.parts), self.names, self.has_todays_key
        if change[0].kind == Kind.CREATE:
            return replace(self, table=None, parts={}, names={})
        if shape := change[0].old_shape:
            columns = tuple((name, kind) for name, kind in shape["columns"])
            table = Table(self.schema, self.code, columns, tuple(shape["key"]), frozenset(shape["typologies"]))
            old_names = {new: old for old, new in shape["names"].items()}
            names = {today: old_names[name] for today, name in names.items() if name in old_names}
            if not self.table:
                names = {name: name for name in table.names}
            elif {shape["names"].get(name) for name in table.key} != set(self.table.key):
                has_todays_key = False
        for version in change:
            after = parts.get(version.typology, version)
            if version.kept == "whole":
                parts[version.typology] = kept_terms(version, table)
            elif not version.kept:
                parts[version.typology] = version
            elif isinstance(after, Version):
                parts[version.typology] = after
            elif shape and table and self.table:
                places = [self.table.names.index(shape["names"][name]) for name in table.names]
                parts[version.typology] = tuple(
                    term._replace(columns=tuple(term.columns[place] for place in places)) for term in after
                )
            else:
                parts[version.typology] = after + kept_terms(version, table)
        return replace(self, table=table, parts=parts, names=names, has_todays_key=has_todays_key)

    def terms(self, typologies: Collection[str] | None = None) -> list[Term]:
        """Return the terms of these parts, by default of all. Raise NotKept if one is unknown."""
        if not self.table:
            raise NotKept(f"The dataset {self.label} did not exist at that time.")
        terms: list[Term] = []
        for typology in parts_of(self.table) if typologies is None else typologies:
            if isinstance(part := self.parts.get(typology, ()), Version):
                raise NotKept(f"That state of {self.label} was not kept: {why_unknown(part)}")
            terms += part
        return terms

    def rows(self, clauses: str = "") -> str:
        """Return a query for the rows. Raise NotKept if they are unknown.

        `clauses` filter and limit each source of rows by itself, so the caller must apply them to the result too.
        """
        terms = self.terms()
        assert self.table
        table, names = self.table, numbered(self.table)
        plain, changes = [term for term in terms if term.is_plain], [term for term in terms if not term.is_plain]
        if changes and not (table.key and self.has_todays_key):
            # Only a key tells which of the plain rows the changes have left alone.
            plain, changes = [], terms
        sources = [f"select {', '.join(term.columns)} from {term.table} as plain" for term in plain]
        if changes:
            sources = [
                f"{source} where {_is_unchanged(table, term)}" for source, term in zip(sources, plain, strict=True)
            ]
        if changes or not plain:
            sources.append(f"select {', '.join(names)} from net, generate_series(1, weight)")
        heading = f"({', '.join(map(quoted, table.names))})" if names else ""
        narrowed = (f"(select * from ({source}) as q{heading} {clauses})" for source in sources)
        return f"with net as ({weighted_rows(table, changes)}) {' union all '.join(narrowed)}"

    @property
    def label(self) -> str:
        return f"{self.schema}.{self.code}"


def _is_unchanged(table: Table, term: Term) -> str:
    columns = zip(table.names, numbered(table), term.columns, strict=True)
    same_key = (f"net.{number} = plain.{column}" for name, number, column in columns if name in table.key)
    return f"not exists (select from net where net.weight < 0 and {' and '.join(same_key)})"


def kept_terms(version: Version, table: Table | None) -> tuple[Term, ...]:
    if not (version.kept_in and table):
        return ()
    is_plain = version.kept_in.startswith(WHOLE_PREFIX)
    return (Term(quoted(HISTORY_SCHEMA, version.kept_in), tuple(numbered(table)), version.id, is_plain),)


def why_unknown(version: Version) -> str:
    at = f"{timezone.localtime(version.at):%Y-%m-%d %H:%M:%S %Z}"
    if version.kind in (Kind.FIRST, Kind.EARLIER):
        return f"its history begins at {at}."
    if version.kind == Kind.ACTIVITY:
        return (
            f"run {version.run} changed it at {at}, and the rows from before are not stored. A dataset keeps what "
            "activities change only while its history is switched on, and for as long as that says."
        )
    return f"the rows from before change {version.id} ({at}) have expired or were purged."


def walk_back(state: State, versions: Sequence[Version]) -> Iterator[tuple[list[Version], State, State]]:
    """Yield each change with the states before and after it, newest first. `versions` are the table's latest."""
    for _, group in groupby(reversed(versions), key=lambda version: version.id):
        change, after = list(group), state
        state = after.before(change)
        yield change, state, after


def without(state: State, versions: Sequence[Version]) -> State:
    """Return the state before all of these versions, which are the table's latest."""
    for _, before, _ in walk_back(state, versions):
        state = before
    return state


def deleted_definition(versions: Sequence[Version]) -> dict[str, Any]:
    """Return the definition that a dataset had at the first deletion among these versions, if there is one."""
    shape = next((each.old_shape for each in versions if each.kind == Kind.DROP), None) or {}
    return dict(shape.get("definition", {}))


def numbered(table: Table) -> list[str]:
    """Return the names that the table's columns have among weighted rows."""
    return [f"c{place}" for place in range(1, len(table.columns) + 1)]


def weighted_rows(table: Table, plus: Collection[Term], minus: Collection[Term] = ()) -> str:
    """Return a query for the distinct rows of `plus` less `minus`, each with how often it occurs as `weight`.

    Terms on both sides cancel out, so the difference of two near states reads only the rows that were changed.
    """
    names = numbered(table)
    versions: dict[tuple[int, str, tuple[str, ...]], list[int | None]] = defaultdict(list)
    for sign, terms in ((1, set(plus) - set(minus)), (-1, set(minus) - set(plus))):
        for term in terms:
            versions[sign, term.table, term.columns].append(term.version)
    selects = [f"select {', '.join(['0', *(f'null::{kind}' for _, kind in table.columns)])} where false"]
    for (sign, source, columns), found in versions.items():
        ids = sorted(filter(None, found))
        weight = f"{sign} * weight" if ids else str(sign)
        condition = f"version between {ids[0]} and {ids[-1]} and version in ({str(ids)[1:-1]})" if ids else "true"
        selects.append(f"select {', '.join([weight, *columns])} from {source} where {condition}")
    spellings = (_spelling(name, kind) for name, (_, kind) in zip(names, table.columns, strict=True))
    return (
        f"select {', '.join(['sum(weight) as weight', *names])} "
        f"from ({' union all '.join(selects)}) as term({', '.join(['weight', *names])}) "
        f"group by {', '.join([*names, *filter(None, spellings)]) or '()'} having sum(weight) <> 0"
    )


def _spelling(column: str, kind: str) -> str | None:
    """Return what tells a column's equal values apart, such as 1.0 from 1.00, if its type has such values."""
    if kind.startswith(ONE_SPELLING):
        return None
    return f"scale({column})" if kind == "numeric" else f"{column}::text"


def as_text(columns: Sequence[str]) -> str:
    return f"row({', '.join(columns)})::text"
