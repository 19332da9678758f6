"""The engine's own statements on an activity's target. They name the schema, as a temporary table could hide it."""

from collections.abc import Mapping, Sequence

from tasks.execution.context import RunContext
from tasks.execution.statements import Code, Part, Sql, Staging, enclosed
from workspaces.errors import Refusal, suggestion
from workspaces.matching import find_column
from workspaces.warehouse.conversions import conversion, converting
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, partition_name, quoted


def where(*conditions: Code | None) -> list[Part]:
    parts: list[Part] = []
    for condition in (each for each in conditions if each):
        parts += [" and " if parts else " where ", *enclosed(condition)]
    return parts


class Target:
    def __init__(self, context: RunContext, dataset: str, typology: str | None, slice: Code | None) -> None:
        shape = context.shape(dataset)
        if (typology or "") not in (shape.typologies or [""]):
            raise Refusal(f"The typologies of {dataset} have changed. Choose the activity's typology again.")
        self.dataset, self.slice = dataset, slice
        self.columns = {**shape.columns, TYPOLOGY_COLUMN: "text"} if typology else shape.columns
        self.key = shape.key
        self.key_suffix = [TYPOLOGY_COLUMN] if typology else []
        self.table = quoted(context.target_schema, partition_name(dataset, typology))
        self.copy = quoted(context.site.reporting_schema, partition_name(dataset, typology))
        self.alias = quoted(dataset)

    def match(self, place: str, names: Sequence[str]) -> dict[str, str]:
        """From each of the target's columns to the name that meets it."""
        matched: dict[str, str] = {}
        for number, name in enumerate(names, 1):
            if name == "?column?":
                raise Refusal(
                    f"Column {number} of {place} has no name. Name it with AS, after a column of {self.dataset}."
                )
            if (column := find_column(name, self.columns)) is None:
                hint = suggestion(name, self.columns) or f" It has: {', '.join(self.columns)}."
                raise Refusal(f"The target {self.dataset} has no column {name} ({place}).{hint}")
            if column in matched:
                raise Refusal(f"The column {name} appears twice in {place}.")
            matched[column] = name
        if not matched:
            raise Refusal(f"There is no column in {place}.")
        return matched

    def emptying(self) -> Sql:
        if self.slice:
            return self.deleting("empty dataset", None)
        return Sql("empty dataset", [f"select tierflow.empty({literal(self.table)})"], tally=True, counts_itself=True)

    def deleting(self, place: str, condition: Code | None) -> Sql:
        return Sql(place, [f"delete from {self.table} as {self.alias}", *where(condition, self.slice)], tally=True)

    def updating(self, place: str, expressions: Mapping[str, Code], condition: Code | None) -> Sql:
        parts: list[Part] = [f"update {self.table} as {self.alias}"]
        for column, name in self.match(place, list(expressions)).items():
            before, after = conversion(column, self.columns[column], column in self.key)
            parts += [", " if len(parts) > 1 else " set ", f"{quoted(column)} = {before}"]
            parts += [*enclosed(expressions[name]), after]
        return Sql(place, [*parts, *where(condition, self.slice)], tally=True)

    def appending(
        self, place: str, query: Sequence[Part], names: Sequence[str], merge: bool = False, sources: Sequence[str] = ()
    ) -> Sql:
        """With `sources`, the tables that it reads, a large query may take the detour that gets a parallel plan."""
        matched = self.match(place, names)
        casts = ", ".join(
            converting(f"q.{quoted(name)}", column, self.columns[column], column in self.key)
            for column, name in matched.items()
        )
        # In a merge, PostgreSQL has its own use for the name excluded.
        alias = "tierflow_target" if merge and self.dataset == "excluded" else self.alias
        head = f"insert into {self.table} as {alias} ({', '.join(map(quoted, matched))}) select {casts} from "
        tail = self.on_conflict(place, matched) if merge else ""
        direct = Sql(place, [f"{head}(", *query, f"\n) as q{tail}"], tally=True)
        if sources:
            staged = Sql(place, [f"{head}pg_temp.tierflow_staged as q{tail}"], tally=True)
            direct.staged = Staging(list(sources), Sql(place, ["select * from (", *query, "\n) as q"]), staged)
        return direct

    def on_conflict(self, place: str, matched: Mapping[str, str]) -> str:
        if not self.key:
            raise Refusal(f"A merge needs a key, and {self.dataset} has none ({place}).")
        if missing := [column for column in self.key if column not in matched]:
            raise Refusal(f"The query of {place} lacks {', '.join(missing)}, which the key of {self.dataset} needs.")
        # With only the key to set, a repeated key must still be noticed.
        changed = [column for column in matched if column not in self.key] or self.key[:1]
        assignments = ", ".join(f"{quoted(column)} = excluded.{quoted(column)}" for column in changed)
        return f" on conflict ({', '.join(map(quoted, [*self.key, *self.key_suffix]))}) do update set {assignments}"

    def publishing(self, row_filter: Code | None) -> list[Sql]:
        """Deleting and inserting in one transaction shows readers the old rows or the new, and never blocks them.

        It is one statement, so that a filter that reads the copy means the same rows in both halves.
        """
        columns, matching = ", ".join(map(quoted, self.columns)), where(row_filter or self.slice)
        deleting = [f"with tierflow_replaced as (delete from {self.copy} as {self.alias}", *matching, ") "]
        copying = f"insert into {self.copy} ({columns}) select {columns} from {self.table} as {self.alias}"
        return [Sql("reporting layer", [*deleting, copying, *matching], tally=True)]
