"""Fetch the first rows that a piece of code reads or changes. Every query uses the read-only login."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tasks.definition.inspection import CodeProblem
from tasks.definition.scope import columns_of
from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm
from tasks.documents.pieces import Piece
from tasks.engines.outside import QueryFailed
from tasks.loadings.base import Loading
from tasks.operations.registry import KINDS
from tasks.schema.code import pieces
from tasks.transaction.statements import FilledCode, Fragment, Statement, enclosed
from tasks.web.workbench.cards import matched_by_name
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.engine_preview import preview_outside
from tasks.web.workbench.preview_values import CodeError, PreviewValues
from variables import sql
from workspaces.datasets.matching import find_column
from workspaces.errors import Refusal, suggestion
from workspaces.models import Workspace
from workspaces.sources.base import SourceError
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal, quoted
from workspaces.warehouse.queries import QueryError, Sample, preview


def place_of(form: NestedForm, name: str) -> Path:
    """Return the path of the property, loading, operation or sheet that contains the field."""
    key, row, *_ = *name.split("."), ""
    if key not in ("loadings", "operations"):
        return (key,)
    if row not in (keys := list(form.part(key).values)):
        raise Refusal("The previewed loading or operation has been removed.")
    if (inner := name.split(".")[2:])[:2] == ["export", "sheets"] and inner[2:]:
        return key, keys.index(row), *inner[:2], form.part(key, row, *inner[:3]).text("name")
    return key, keys.index(row)


def pieces_at(analysis: DraftAnalysis, place: Path) -> list[Piece]:
    for error in analysis.errors:
        if error.place.path[: len(place[:2])] == place[:2] and "fields" not in error.place.path:
            raise Refusal(error.problem)
    is_in_slice = (
        place[0] == "operations" and KINDS[analysis.spec.operations[int(place[1])].kind].code_form == "expression"
    )
    found = pieces(analysis.spec, analysis.names.catalog.templates)
    return [each for each in found if each.path[: len(place)] == place or (is_in_slice and each.path == ("slice",))]


def query_columns(analysis: DraftAnalysis, place: Path) -> list[str]:
    """Return the column names of a Set Variables query, or of a loading from a connection or a store."""
    found = [piece for piece in pieces_at(analysis, place) if piece.path[-1] in ("query", "path")]
    if not found or not found[0].text.strip():
        raise Refusal(f"Write the {found[0].path[-1] if found else 'query'} first.")
    if found[0].language == "sql" and (columns := columns_of(found[0].text)):
        return list(columns)
    rows = RowPreview(PreviewValues.of(analysis, found, analysis.scope(), {}), found)
    if place[0] == "loadings":
        return list(rows.loading_at(place).preview(rows).columns)
    sample = rows.fetch(["select * from ", *enclosed(rows.preview_values.code(found[0])), " as q limit 0"])
    return [column.name for column in sample.columns]


@dataclass(frozen=True)
class RowPreview:
    preview_values: PreviewValues
    pieces: list[Piece]

    @property
    def analysis(self) -> DraftAnalysis:
        return self.preview_values.analysis

    # With these four members, the class implements tasks.loadings.base.PreviewedActivity.

    @property
    def workspace(self) -> Workspace:
        return self.analysis.names.catalog.workspace

    @property
    def target_columns(self) -> dict[str, str]:
        target = self.analysis.names.catalog.datasets.get(self.analysis.spec.target or "")
        return target.columns if target else {}

    def fill(self, piece: Piece) -> FilledCode:
        return self.preview_values.code(piece)

    def error_in(self, code: FilledCode, error: SourceError) -> Refusal:
        return self.located_error(str(error), Statement("", [code]), error.position)

    def loading_at(self, place: Path) -> Loading:
        return self.analysis.spec.loadings[int(place[1])].loading(int(place[1]))

    def at(self, place: Path) -> tuple[str, Sample] | None:
        """Return a caption and the sample rows for the code at `place`, or None for a script."""
        if place[0] == "loadings":
            return self.loaded(self.loading_at(place))
        if not self.pieces:
            return None
        if place[0] == "condition":
            return "The result", self.fetch(["select ", *self.enclosed(self.pieces[0]), "::boolean as runs"])
        if self.pieces[-1].form == "expression":
            return "The target's rows that it applies to", self.affected_rows()
        piece = self.pieces[0]
        if piece.dialect != "postgres":
            return "The query's first rows", self.fetch_outside(piece)
        if piece.form == "query" or (piece.form == "script" and is_one_query(piece.text)):
            return "The query's first rows", self.fetch([self.preview_values.code(piece)])
        return None

    def check_columns(self, sample: Sample) -> None:
        """Raise CodeError if the query returns a column that the target does not have."""
        target = self.analysis.names.catalog.datasets.get(self.analysis.spec.target or "")
        path = self.pieces[0].path if self.pieces else ()
        if (
            target
            and not target.columns_from_query
            and path[:1] == ("operations",)
            and KINDS[str(path[2])].appends_query
        ):
            known = [*target.columns, *[TYPOLOGY_COLUMN] * bool(target.typologies)]
            for name in (column.name for column in sample.columns):
                if not find_column(name, known):
                    problem = f"The target {target} has no column {name}.{suggestion(name, known)}"
                    raise CodeError(self.pieces[0], CodeProblem(problem))

    def affected_rows(self) -> Sample:
        activity = self.analysis.spec
        if not activity.target:
            raise Refusal("Choose a target dataset first.")
        new = [piece for piece in self.pieces if piece.path[-2:-1] == ("set",)]
        own = f"{TYPOLOGY_COLUMN} = {literal(activity.typology)}" if activity.typology else "true"
        source = f" from {quoted(activity.target)} where {own}"
        conditions = [piece for piece in self.pieces if piece not in new]
        return self.fetch(["select *", *self.select_list(new, "new "), source, *self.and_conditions(conditions)])

    def loaded(self, loading: Loading) -> tuple[str, Sample]:
        if not self.target_columns:
            raise Refusal("Choose a target dataset first, under Activity properties.")
        if not loading.name:
            raise Refusal("Choose what to load from first.")
        source = loading.preview(self)
        mapped: list[Fragment] = []
        for name, piece in loading.mapping.items():
            expression = [source.replacements[name]] if name in source.replacements else self.enclosed(piece)
            mapped += [", ", *expression, f" as {quoted(name)}"]
        by_name = matched_by_name(self.target_columns, source.columns)
        selected = mapped[1:] or [", ".join(f"{match} as {quoted(name)}" for name, match in by_name.items() if match)]
        if selected == [""]:
            raise Refusal(f"The source shares no column name with {self.analysis.spec.target}. Map its columns.")
        conditions = self.and_conditions([loading.filter] if loading.filter else [])
        return loading.preview_title, self.fetch(["select ", *selected, f" from {source.sql} where true", *conditions])

    def enclosed(self, piece: Piece) -> list[Fragment]:
        return enclosed(self.preview_values.code(piece))

    def select_list(self, columns: Iterable[Piece], prefix: str) -> list[Fragment]:
        labelled = ((piece, quoted(f"{prefix}{piece.path[-1]}")) for piece in columns)
        return [fragment for piece, label in labelled for fragment in (", ", *self.enclosed(piece), f" as {label}")]

    def and_conditions(self, conditions: Iterable[Piece]) -> list[Fragment]:
        return [fragment for piece in conditions for fragment in (" and ", *self.enclosed(piece))]

    def fetch(self, fragments: list[Fragment]) -> Sample:
        workspace, query = self.analysis.names.catalog.workspace, Statement("", fragments)
        try:
            return preview(Site.of(workspace, workspace.editing_environment), query.text)
        except QueryError as error:
            raise self.located_error(error.cause, query, error.position - 1 if error.position else None) from None

    def fetch_outside(self, piece: Piece) -> Sample:
        catalog, code = self.analysis.names.catalog, self.preview_values.code(piece)
        site = Site.of(catalog.workspace, catalog.workspace.editing_environment)
        try:
            return preview_outside(site, catalog.datasets, self.analysis.spec.engine, code.text)
        except QueryFailed as failure:
            cause = f"{failure.cause.rstrip('!')}. {failure.advice}".strip()
            raise self.located_error(cause, Statement("", [code]), failure.offset) from None

    def located_error(self, cause: str, query: Statement, offset: int | None) -> Refusal:
        """Return an error that has the line and column in the author's text, if they are known."""
        where = query.where(offset) if offset is not None else ""
        place, _, position = where.rpartition(", line ")
        if not (piece := next((piece for piece in self.pieces if piece.place == place), None)):
            return Refusal(cause)
        line, column = map(int, position.split(", column "))
        return CodeError(piece, CodeProblem(f"Line {line}, column {column}: {cause}", line, column))


def is_one_query(script: str) -> bool:
    statements = sql.split_statements(script)
    return len(statements) == 1 and bool(re.match(r"(?is)(\s|--.*?\n|\()*+(select|values|table)\b", statements[0].text))
