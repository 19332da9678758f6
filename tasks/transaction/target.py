"""Generated statements on an activity's target. They name the schema, as a temporary table could hide the target."""

from collections.abc import Sequence

from tasks.transaction.statements import FilledCode, Fragment, Staging, Statement, enclosed
from tasks.transaction.tables import RunTables
from workspaces.datasets.matching import find_column
from workspaces.errors import Refusal, suggestion
from workspaces.warehouse.conversions import converting
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, partition_name, quoted

NO_COLUMNS = " It has none yet. Save the activity again, and see the warning about its query."


def where(*conditions: FilledCode | None) -> list[Fragment]:
    parts: list[Fragment] = []
    for condition in (each for each in conditions if each):
        parts += [" and " if parts else " where ", *enclosed(condition)]
    return parts


class Target:
    def __init__(self, tables: RunTables, dataset: str, typology: str | None, slice: FilledCode | None) -> None:
        shape = tables.shape(dataset)
        if (typology or "") not in (shape.typologies or [""]):
            raise Refusal(f"The typologies of {dataset} have changed. Choose the activity's typology again.")
        self.dataset, self.slice = dataset, slice
        self.columns = {**shape.columns, TYPOLOGY_COLUMN: "text"} if typology else shape.columns
        self.key = shape.key
        self.key_suffix = [TYPOLOGY_COLUMN] if typology else []
        self.table = quoted(tables.target_schema, partition_name(tables.stored_name(dataset), typology))
        self.copy = quoted(tables.reporting_schema, partition_name(dataset, typology))
        self.alias = quoted(dataset)
        self.implied: dict[str, list[str]] = {}
        """Tests that follow from the condition at each place, and for which PostgreSQL can use an index."""

    def selecting(self, *conditions: FilledCode | None) -> list[Fragment]:
        """Return the WHERE clause for the target's rows that meet the conditions."""
        implied = (test for each in conditions if each for test in self.implied.get(each.place, ()))
        return [*where(*conditions), *(f" and {test}" for test in implied)]

    def match(self, place: str, names: Sequence[str]) -> dict[str, str]:
        """Map the target's columns to the given names that match them. Raise if a name is unknown or repeated."""
        matched: dict[str, str] = {}
        for number, name in enumerate(names, 1):
            if name == "?column?":
                raise Refusal(
                    f"Column {number} of {place} has no name. Name it with AS, after a column of {self.dataset}."
                )
            if (column := find_column(name, self.columns)) is None:
                known = f" It has: {', '.join(self.columns)}." if self.columns else NO_COLUMNS
                hint = suggestion(name, self.columns) or known
                raise Refusal(f"The target {self.dataset} has no column {name} ({place}).{hint}")
            if column in matched:
                raise Refusal(f"The column {name} appears twice in {place}.")
            matched[column] = name
        if not matched:
            raise Refusal(f"There is no column in {place}.")
        return matched

    def emptying(self) -> Statement:
        if self.slice:
            return self.deleting("empty dataset", None)
        return Statement(
            "empty dataset", [f"select tierflow.empty({literal(self.table)})"], tally=True, counts_itself=True
        )

    def deleting(self, place: str, condition: FilledCode | None) -> Statement:
        return Statement(
            place, [f"delete from {self.table} as {self.alias}", *self.selecting(condition, self.slice)], tally=True
        )

    def appending(
        self,
        place: str,
        query: Sequence[Fragment],
        names: Sequence[str],
        sources: Sequence[str] = (),
        on_conflict: str = "",
    ) -> Statement:
        """Build the insert of a query's rows.

        If `sources` names the tables that it reads, a large query may use a temporary table to get a parallel plan.
        """
        matched = self.match(place, names)
        casts = ", ".join(
            converting(f"q.{quoted(name)}", column, self.columns[column], column in self.key)
            for column, name in matched.items()
        )
        # With ON CONFLICT, PostgreSQL has its own use for the name excluded.
        alias = "tierflow_target" if on_conflict and self.dataset == "excluded" else self.alias
        head = f"insert into {self.table} as {alias} ({', '.join(map(quoted, matched))}) select {casts} from "
        direct = Statement(place, [f"{head}(", *query, f"\n) as q{on_conflict}"], tally=True)
        if sources:
            staged = Statement(place, [f"{head}pg_temp.tierflow_staged as q{on_conflict}"], tally=True)
            direct.staged = Staging(list(sources), Statement(place, ["select * from (", *query, "\n) as q"]), staged)
        return direct

    def publishing(self, row_filter: FilledCode | None) -> list[Statement]:
        """Build the statement that replaces rows of the reporting copy.

        Readers see either the old rows or the new ones, and are never blocked. The delete and the insert are one
        statement, so that a filter that reads the copy selects the same rows in both.
        """
        columns, matching = ", ".join(map(quoted, self.columns)), self.selecting(row_filter or self.slice)
        deleting = [f"with tierflow_replaced as (delete from {self.copy} as {self.alias}", *matching, ") "]
        copying = f"insert into {self.copy} ({columns}) select {columns} from {self.table} as {self.alias}"
        return [Statement("reporting layer", [*deleting, copying, *matching], tally=True)]
