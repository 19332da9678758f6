"""Running a loading: its kind provides the rows, and this module filters, maps and appends them."""

from collections.abc import Mapping

from tasks.documents.pieces import Piece
from tasks.engines.postgresql import column_names
from tasks.execution.activity.attempt import Attempt
from tasks.loadings.base import Loading, Relation
from tasks.transaction.statements import FilledCode, Fragment, enclosed
from tasks.transaction.target import Target, where
from variables.placeholders import Value
from variables.sql.binding import bind
from workspaces.datasets.matching import Coverage, match_by_name, record_coverage
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.sources.file_datasets import Listing
from workspaces.warehouse.names import quoted


class LoadingHost:
    """Implements tasks.loadings.base.LoadingActivity for one loading."""

    def __init__(self, attempt: Attempt, target: Target, loading: Loading, values: Mapping[str, Value]) -> None:
        run = attempt.context.run
        self.attempt, self.target, self.transaction = attempt, target, attempt.transaction
        self.workspace, self.timezone, self.frozen_at = run.workspace, run.timezone, run.uploads_moment()
        # All code is filled in first, so that a bad value fails before the source is read.
        self.code = {piece: attempt.fill(piece, values) for piece in loading.pieces if piece.form != "external"}
        self.values = values

    @property
    def target_columns(self) -> dict[str, str]:
        return self.attempt.context.shape(self.target.dataset).columns

    def table_of(self, dataset: str) -> str:
        return quoted(*self.attempt.context.table(dataset))

    def fill(self, piece: Piece) -> FilledCode:
        if not piece.syntax:
            return self.code[piece]
        try:
            bound = bind(piece.text, self.values, piece.syntax)
        except Refusal as refusal:
            raise Refusal(f"In {piece.place}: {refusal}") from None
        self.attempt.note_code(piece.place, bound.filled.text)
        return FilledCode(piece.place, bound.filled, bound.text, arguments=bound.arguments)

    def is_stopped(self) -> bool:
        return bool(self.attempt.watch.stop_reason)

    def stop_if_asked(self) -> None:
        self.attempt.stop_if_asked()

    def files_of(self, dataset: str) -> Listing | None:
        context = self.attempt.context
        return context.files.of(*context.table(dataset), self.is_stopped)

    def warn(self, warning: str) -> None:
        self.attempt.warn(warning)

    def log(self, text: str) -> None:
        self.attempt.watch.log(text)


def load(attempt: Attempt, target: Target, loading: Loading, values: Mapping[str, Value]) -> None:
    host = LoadingHost(attempt, target, loading, values)
    is_given = attempt.context.test and not loading.datasets_read
    if (source := given_source(attempt, host, loading) if is_given else loading.stage(host)) is None:
        return
    selected: list[Fragment] = []
    for name, piece in loading.mapping.items():
        expression = [source.replacements[name]] if name in source.replacements else enclosed(host.fill(piece))
        selected += [", " if selected else "", *expression, f" as {quoted(name)}"]
    names = list(loading.mapping) or common_columns(attempt, target, loading, source)
    condition = where(host.fill(loading.filter) if loading.filter else None)
    query = ["select ", *(selected or [", ".join(map(quoted, names))]), f" from {source.sql}", *condition]
    attempt.transaction.add(target.appending(loading.place, query, names))


def given_source(attempt: Attempt, host: LoadingHost, loading: Loading) -> Relation | None:
    """Return the rows that a test gives in place of those from outside."""
    from tasks.testing.sources import relation_for

    name = attempt.context.activity_name(attempt.frame.block.dtp, attempt.node.code)
    for source in attempt.context.test.sources if attempt.context.test else ():
        if source.activity == name and source.loading in (None, loading.index + 1):
            return relation_for(source, loading, host.target_columns)
    return None


def common_columns(attempt: Attempt, target: Target, loading: Loading, source: Relation) -> list[str]:
    """Return the source's columns that match the target's by name. Raise if one that used to match is gone."""
    place = loading.place
    offered = source.columns or column_names(attempt.transaction, place, [f"select * from {source.sql}"])
    # The shape has no typology column: loaded rows get the activity's typology, not the source's.
    shape = attempt.context.shape(target.dataset)
    key, coverage = loading.source_key(attempt.context.run.workspace), Coverage.of(offered, shape.columns)
    if shape.coverages.get(key) != list(coverage) and not attempt.context.test:
        if loss := record_coverage(Dataset.objects.get(pk=shape.id), key, coverage):
            raise Refusal(
                f"In {place}: {loss} The source has: {', '.join(offered)}. "
                "Restore the column's name, or map the loading's columns."
            )
        shape.coverages[key] = list(coverage)
    if not coverage.filled:
        raise Refusal(f"The source of {place} shares no column name with {target.dataset}. Map its columns.")
    return list(match_by_name(offered, shape.columns))
