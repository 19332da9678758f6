"""What the loadings that read files share."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from tasks.loadings.base import Loading, LoadingActivity, PreviewedActivity, Relation, new_table_name
from tasks.transaction.statements import FilledCode, Statement, enclosed
from workspaces.files.options import UnreadableFile
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import quoted

if TYPE_CHECKING:
    from workspaces.sources.upload_columns import Layout

FETCHED_ROWS = 50_000

Stager = Callable[[Connection, str, "Layout", Iterable[int]], list[str]]
"""It fills a new temporary table, leaves the mapped columns of the rejected rows NULL, and returns notes."""


class FileLoading(Loading):
    def expressions(self, activity: LoadingActivity | PreviewedActivity) -> dict[str, str]:
        return {column: activity.fill(piece).text for column, piece in self.mapping.items()}

    def stage_with(self, stager: Stager, activity: LoadingActivity, layout: "Layout") -> Relation:
        connection, table = activity.transaction.flush(), new_table_name(activity.transaction)
        try:
            with connection.transaction():
                notes = stager(connection, table, layout, ())
        except UnreadableFile:
            if not (self.filter and layout.mapped):
                raise
            # A row that the filter rejects, such as a subtotal, need not fit the target.
            rejected = self.rejected_rows(stager, activity, layout, activity.fill(self.filter))
            notes = stager(connection, table, layout, rejected)
        if notes:
            activity.log("".join(f"{self.place.capitalize()}: {note}\n" for note in notes))
        return relation_of(quoted("pg_temp", table), layout)

    def rejected_rows(
        self, stager: Stager, activity: LoadingActivity, layout: "Layout", condition: FilledCode
    ) -> Iterator[int]:
        """Stage the rows without their mapped columns, and yield the numbers of those that the filter rejects."""
        from workspaces.sources.upload_staging import ROW_NUMBER

        transaction = activity.transaction
        unmapped, table = layout._replace(mapped={}), new_table_name(transaction)
        stager(transaction.flush(), table, unmapped, ())
        head = f"select {quoted(ROW_NUMBER)} from {relation_of(quoted('pg_temp', table), unmapped).sql} where "
        rows = transaction.open(Statement(self.place, [head, *enclosed(condition), " is not true"]))
        while batch := rows.fetch(FETCHED_ROWS):
            yield from (int(number or 0) for (number,) in batch)
        rows.close()


def relation_of(table: str, layout: "Layout") -> Relation:
    from workspaces.sources.upload_staging import mapped_column, upload_relation

    replacements = {key: mapped_column(layout, key) for key in layout.mapped}
    return Relation(upload_relation(table, layout), list(layout.visible), replacements)
