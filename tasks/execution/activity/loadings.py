"""Loadings: appending rows from a dataset, an upload or an external database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tasks.documents.pieces import Piece
from tasks.engines.postgresql import column_names
from tasks.execution.activity.attempt import Attempt
from tasks.schema.spec import LoadingSpec
from tasks.transaction.statements import FilledCode, Fragment, Statement, enclosed
from tasks.transaction.target import Target, where
from tasks.uses.loadings import source_of
from variables.placeholders import Value
from workspaces.datasets.matching import Coverage, match_by_name, record_coverage
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.warehouse.names import quoted

FETCHED_ROWS = 50_000


class Staged(NamedTuple):
    relation: str
    """What follows FROM."""
    columns: list[str]
    """Empty where PostgreSQL must be asked."""
    replacements: Mapping[str, str] = {}
    """By key of the mapping, the SQL to select in place of its expression."""


def load(
    attempt: Attempt,
    target: Target,
    place: str,
    loading: LoadingSpec,
    pieces: Sequence[Piece],
    values: Mapping[str, Value],
) -> None:
    codes = {piece.path[2:]: attempt.fill(piece, values) for piece in pieces}
    condition, mapping = codes.get(("where",)), {name: codes["columns", name] for name in loading.columns}
    if loading.dataset:
        source = Staged(quoted(*attempt.context.table(loading.dataset)), [])
    elif loading.connection:
        source = from_connection(attempt, place, loading.connection, codes["query",])
    else:
        source = from_upload(attempt, target, place, loading.file or "", mapping, condition)
    selected: list[Fragment] = []
    for name, code in mapping.items():
        expression = [source.replacements[name]] if name in source.replacements else enclosed(code)
        selected += [", " if selected else "", *expression, f" as {quoted(name)}"]
    names = list(mapping) or names_in_common(attempt, target, place, loading, source)
    query = ["select ", *(selected or [", ".join(map(quoted, names))]), f" from {source.relation}", *where(condition)]
    attempt.transaction.add(target.appending(place, query, names))


def names_in_common(attempt: Attempt, target: Target, place: str, loading: LoadingSpec, source: Staged) -> list[str]:
    offered = source.columns or column_names(attempt.transaction, place, [f"select * from {source.relation}"])
    # The shape has no typology column: the activity's own typology counts, not that of the rows that it takes.
    shape = attempt.context.shape(target.dataset)
    key, coverage = source_of(attempt.context.run.workspace, loading), Coverage.of(offered, shape.columns)
    if shape.coverages.get(key) != list(coverage):
        if loss := record_coverage(Dataset.objects.get(pk=shape.id), key, coverage):
            raise Refusal(
                f"In {place}: {loss} The source has: {', '.join(offered)}. "
                "Restore the column's name, or map the loading's columns."
            )
        shape.coverages[key] = list(coverage)
    if not coverage.filled:
        raise Refusal(f"The source of {place} shares no column name with {target.dataset}. Map its columns.")
    return list(match_by_name(offered, shape.columns))


@contextmanager
def staging(attempt: Attempt, place: str, query: FilledCode | None = None) -> Iterator[None]:
    """Adds the place to a refusal."""
    try:
        with attempt.transaction.explaining([Statement(place, [])]):
            yield
    except Refusal as refusal:
        position = getattr(refusal, "position", None)
        raise Refusal(f"In {query.where(position) if query and position is not None else place}: {refusal}") from None


def new_table(attempt: Attempt) -> str:
    return f"tierflow_source_{next(attempt.transaction.numbers)}"


def from_connection(attempt: Attempt, place: str, name: str, query: FilledCode) -> Staged:
    # The file readers take a tenth of a second to import, which most workers never need.
    from workspaces.sources.staging import stage_external

    run, watch, connection, table = attempt.context.run, attempt.watch, attempt.transaction.flush(), new_table(attempt)
    with staging(attempt, place, query):
        columns = stage_external(
            connection, table, run.workspace, name, query.text, run.timezone, lambda: bool(watch.stop_reason)
        )
    return Staged(f"{quoted('pg_temp', table)} as source", columns)


def from_upload(
    attempt: Attempt,
    target: Target,
    place: str,
    name: str,
    mapping: Mapping[str, FilledCode],
    condition: FilledCode | None,
) -> Staged:
    from workspaces.files.options import Unreadable
    from workspaces.sources.staging import ROW_NUMBER, mapped_column, stage_upload, upload_relation
    from workspaces.sources.upload_columns import upload_columns
    from workspaces.sources.uploads import version_at

    run, transaction = attempt.context.run, attempt.transaction
    connection, table = transaction.flush(), new_table(attempt)

    def rejected_rows(condition: FilledCode) -> Iterator[int]:
        unmapped, trial = layout._replace(mapped={}), new_table(attempt)
        stage_upload(connection, trial, version, unmapped, run.timezone)
        head = f"select {quoted(ROW_NUMBER)} from {upload_relation(quoted('pg_temp', trial), unmapped)} where "
        rows = transaction.open(Statement(place, [head, *enclosed(condition), " is not true"]))
        while batch := rows.fetch(FETCHED_ROWS):
            yield from (int(number or 0) for (number,) in batch)
        rows.close()

    with staging(attempt, place):
        version = version_at(run.workspace, name, run.frozen_at)
        expressions = {key: code.text for key, code in mapping.items()}
        layout = upload_columns(version, attempt.context.shape(target.dataset).columns, expressions)
        try:
            with connection.transaction():
                notes = stage_upload(connection, table, version, layout, run.timezone)
        except Unreadable:
            if not (condition and layout.mapped):
                raise
            # A row that the filter rejects, such as a subtotal, need not fit the target.
            notes = stage_upload(connection, table, version, layout, run.timezone, rejected_rows(condition))
    for note in notes:
        attempt.watch.log(f"{place.capitalize()}: {note}\n")
    replacements = {key: mapped_column(layout, key) for key in layout.mapped}
    return Staged(upload_relation(quoted("pg_temp", table), layout), list(layout.visible), replacements)
