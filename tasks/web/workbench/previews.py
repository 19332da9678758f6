"""Fetch the first rows that a piece of code reads or changes. Every query uses the read-only login."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tasks.definition.inspection import CodeProblem
from tasks.definition.scope import columns_of
from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm
from tasks.documents.pieces import Piece
from tasks.operations.registry import KINDS
from tasks.schema.code import pieces
from tasks.schema.spec import LoadingSpec
from tasks.transaction.statements import Fragment, Statement, enclosed
from tasks.uses.loadings import offered_columns
from tasks.web.workbench.cards import matched_by_name
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.preview_values import CodeError, PreviewValues
from variables import sql
from workspaces.datasets.matching import find_column
from workspaces.datasets.sharing import readable_schemas
from workspaces.errors import Refusal, suggestion
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site, literal, quoted, sql_type
from workspaces.warehouse.queries import QueryError, Sample, preview


def place_of(form: NestedForm, name: str) -> Path:
    """Return the path of the property, loading or operation that contains the field."""
    key, row, *_ = *name.split("."), ""
    if key not in ("loadings", "operations"):
        return (key,)
    if row not in (keys := list(form.part(key).values)):
        raise Refusal("The previewed loading or operation has been removed.")
    return key, keys.index(row)


def pieces_at(analysis: DraftAnalysis, place: Path) -> list[Piece]:
    for error in analysis.errors:
        if error.place.path[: len(place)] == place and "fields" not in error.place.path:
            raise Refusal(error.problem)
    is_in_slice = (
        place[0] == "operations" and KINDS[analysis.spec.operations[int(place[1])].kind].code_form == "expression"
    )
    found = pieces(analysis.spec, analysis.names.catalog.templates)
    return [each for each in found if each.path[: len(place)] == place or (is_in_slice and each.path == ("slice",))]


def query_columns(analysis: DraftAnalysis, place: Path) -> list[str]:
    """Return the column names of a Set Variables query, or of a loading from a connection."""
    found = [piece for piece in pieces_at(analysis, place) if piece.path[-1] == "query"]
    if not found or not found[0].text.strip():
        raise Refusal("Write the query first.")
    if columns := columns_of(found[0].text):
        return list(columns)
    rows = RowPreview(PreviewValues.of(analysis, found, analysis.scope(), {}), found)
    if place[0] == "loadings":
        return list(rows.source_rows(analysis.spec.loadings[int(place[1])])[0])
    sample = rows.fetch(["select * from ", *enclosed(rows.preview_values.code(found[0])), " as q limit 0"])
    return [column.name for column in sample.columns]


@dataclass(frozen=True)
class RowPreview:
    preview_values: PreviewValues
    pieces: list[Piece]

    @property
    def analysis(self) -> DraftAnalysis:
        return self.preview_values.analysis

    def at(self, place: Path) -> tuple[str, Sample] | None:
        """Return a caption and the sample rows for the code at `place`, or None for a script."""
        if place[0] == "loadings":
            return self.loaded(self.analysis.spec.loadings[int(place[1])])
        if not self.pieces:
            return None
        if place[0] == "condition":
            return "The result", self.fetch(["select ", *self.enclosed(self.pieces[0]), "::boolean as runs"])
        if self.pieces[-1].form == "expression":
            return "The target's rows that it applies to", self.affected_rows()
        (piece,) = self.pieces
        if piece.form == "query" or (piece.form == "script" and is_one_query(piece.text)):
            return "The query's first rows", self.fetch([self.preview_values.code(piece)])
        return None

    def check_columns(self, sample: Sample) -> None:
        """Raise CodeError if the query returns a column that the target does not have."""
        target = self.analysis.names.catalog.datasets.get(self.analysis.spec.target or "")
        path = self.pieces[0].path if self.pieces else ()
        if target and path[:1] == ("operations",) and KINDS[str(path[2])].appends_query:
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

    def loaded(self, loading: LoadingSpec) -> tuple[str, Sample]:
        catalog = self.analysis.names.catalog
        if not (target := catalog.datasets.get(self.analysis.spec.target or "")):
            raise Refusal("Choose a target dataset first, under Activity properties.")
        if not getattr(loading, loading.kind):
            raise Refusal("Choose what to load from first.")
        expressions = {str(piece.path[3]): piece for piece in self.pieces if piece.path[2] == "columns"}
        replacements: dict[str, str] = {}
        title = "What it loads from the source's first rows"
        if loading.dataset:
            columns = offered_columns(catalog.workspace, catalog.workspace.editing_environment, loading, target.columns)
            title, source = "The first rows that it loads", self.table(loading.dataset)
        elif loading.file:
            columns, source, replacements = self.upload_rows(loading.file, target.columns, expressions)
        else:
            columns, rows = self.source_rows(loading)
            source = as_table(columns, rows, "source")
        mapped: list[Fragment] = []
        for name, piece in expressions.items():
            mapped += [
                ", ",
                *([replacements[name]] if name in replacements else self.enclosed(piece)),
                f" as {quoted(name)}",
            ]
        by_name = matched_by_name(target.columns, columns)
        selected = mapped[1:] or [", ".join(f"{match} as {quoted(name)}" for name, match in by_name.items() if match)]
        if selected == [""]:
            raise Refusal(f"The source shares no column name with {target}. Map its columns.")
        conditions = self.and_conditions(piece for piece in self.pieces if piece.path[2] == "where")
        return title, self.fetch(["select ", *selected, f" from {source} where true", *conditions])

    def table(self, reference: str) -> str:
        workspace, (host, _, code) = self.analysis.names.catalog.workspace, reference.rpartition(".")
        schemas = readable_schemas(workspace, workspace.editing_environment)
        return quoted(schemas.get(host or workspace.code, host), code)

    def upload_rows(
        self, name: str, target: dict[str, str], expressions: dict[str, Piece]
    ) -> tuple[dict[str, str], str, dict[str, str]]:
        """Return the upload's columns, its first rows as SQL, and the SQL that replaces each mapping expression."""
        from workspaces.sources.staging import mapped_column, upload_preview, upload_relation
        from workspaces.sources.upload_columns import upload_columns
        from workspaces.sources.uploads import version_at

        workspace = self.analysis.names.catalog.workspace
        version, texts = (
            version_at(workspace, name),
            {key: self.preview_values.code(each).text for key, each in expressions.items()},
        )
        layout = upload_columns(version, target, texts)
        source = upload_relation(as_table(*upload_preview(version, layout, workspace.timezone), "staged"), layout)
        columns = {name: column.type for name, column in layout.visible.items()}
        return columns, source, {key: mapped_column(layout, key) for key in layout.mapped}

    def source_rows(self, loading: LoadingSpec) -> tuple[dict[str, str], list[tuple[str | None, ...]]]:
        # The file readers take a tenth of a second to import, which most pages never need.
        from workspaces.sources.postgresql import RemoteError
        from workspaces.sources.staging import external_preview

        catalog = self.analysis.names.catalog
        query = self.preview_values.code(self.pieces[0])
        try:
            return external_preview(catalog.workspace, loading.connection or "", query.text)
        except RemoteError as error:
            raise self.located_error(str(error), Statement("", [query]), error.position) from None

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


def as_table(columns: dict[str, str], rows: Sequence[Sequence[str | None]], alias: str) -> str:
    types = [sql_type(each) for each in columns.values()]

    def typed(row: Sequence[str | None]) -> str:
        return ", ".join(f"{'null' if v is None else literal(v)}::{kind}" for v, kind in zip(row, types, strict=True))

    listed = ", ".join(f"({typed(row)})" for row in rows or [[None] * len(types)])
    return f"(values {listed} limit {len(rows)}) as {alias} ({', '.join(map(quoted, columns))})"
