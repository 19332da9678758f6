"""Loadings: appending rows from a dataset, an upload or an external database."""

from collections.abc import Mapping, Sequence

from tasks.definition.code import Piece
from tasks.definition.spec import LoadingSpec
from tasks.execution.attempt import Attempt
from tasks.execution.operations import column_names
from tasks.execution.statements import Code, Part, Sql, enclosed
from tasks.execution.target import Target, where
from variables.placeholders import Value
from workspaces.errors import Refusal
from workspaces.warehouse.names import TYPOLOGY_COLUMN, quoted


def load(
    attempt: Attempt,
    target: Target,
    place: str,
    loading: LoadingSpec,
    pieces: Sequence[Piece],
    values: Mapping[str, Value],
) -> None:
    codes = {piece.path[2:]: attempt.fill(piece, values) for piece in pieces}
    if loading.dataset:
        source, offered = quoted(*attempt.context.table(loading.dataset)), None
    else:
        table = f"tierflow_source_{next(attempt.transaction.numbers)}"
        source = f"{quoted('pg_temp', table)} as source"
        offered = stage(attempt, target, place, loading, table, codes.get(("query",)))
    selected: list[Part] = []
    if loading.columns:
        names = list(loading.columns)
        for name in names:
            selected += [", " if selected else "", *enclosed(codes["columns", name]), f" as {quoted(name)}"]
    else:
        offered = offered or column_names(attempt, place, [f"select * from {source}"])
        # The activity's own typology counts, not that of the rows that it takes.
        names = [name for name in offered if target.find(name) and not (target.key_suffix and name == TYPOLOGY_COLUMN)]
        if not names:
            raise Refusal(f"The source of {place} shares no column name with {target.dataset}. Map its columns.")
        selected = [", ".join(map(quoted, names))]
    query = ["select ", *selected, f" from {source}", *where(codes.get(("where",)))]
    attempt.transaction.add(target.appending(place, query, names))


def stage(
    attempt: Attempt, target: Target, place: str, loading: LoadingSpec, table: str, query: Code | None
) -> list[str]:
    # The file readers take a tenth of a second to import, which most workers never need.
    from workspaces.files.staging import stage_external, stage_upload

    run, watch, connection = attempt.context.run, attempt.watch, attempt.transaction.flush()
    try:
        with attempt.transaction.explaining([Sql(place, [])]):
            if query and loading.connection:
                return stage_external(
                    connection,
                    table,
                    run.workspace,
                    loading.connection,
                    query.text,
                    run.timezone,
                    lambda: bool(watch.stop_reason),
                )
            return stage_upload(
                connection, table, run.workspace, loading.file or "", run.frozen_at, target.columns, run.timezone
            )
    except Refusal as refusal:
        position = getattr(refusal, "position", None)
        raise Refusal(f"In {query.where(position) if query and position is not None else place}: {refusal}") from None
