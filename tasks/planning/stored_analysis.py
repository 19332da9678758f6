"""Analysing an author's SQL: once when it is saved, and again at planning only where a value names a table."""

from collections.abc import Mapping
from dataclasses import dataclass

from tasks.documents.pieces import Piece
from tasks.engines.dialects import DIALECTS
from tasks.schema.code import pieces
from tasks.schema.spec import ActivitySpec, KeptAnalysis, Repeatability, TemplateSpec
from variables import sql
from variables.placeholders import Value
from variables.sql.clock import may_read_clock
from workspaces.errors import Refusal

# Parsing costs about a second for each 200,000 characters, and a save should not wait for it.
MAX_PARSED_LENGTH = 200_000
OPENING = "select (\n"
UNANALYSED = Repeatability()


@dataclass(frozen=True, slots=True)
class Analysis:
    tables: frozenset[tuple[str | None, str]] = frozenset()
    """The schema and name of each table that the SQL reads. Tables that it only writes are not included."""
    opaque: bool = False
    """Whether the SQL may read tables that the analysis cannot identify."""
    columns: tuple[str, ...] | None = None
    """The names of a query's columns, where the text shows them all."""
    costly: bool = True
    """Whether the SQL does more than copy rows, so that statistics and a parallel plan could matter."""
    repeatability: Repeatability = UNANALYSED
    problem: str | None = None


def as_statement(piece: Piece, text: str) -> str:
    if piece.form == "script":
        return text
    return f"{OPENING}{sql.fragment(text)}\n)" if piece.form == "expression" else sql.fragment(text)


def analysis_of(piece: Piece, values: Mapping[str, Value]) -> Analysis:
    # The parser takes longer to import than most plans take without it.
    from tasks.planning.analysis import analyse

    try:
        return analyse(as_statement(piece, DIALECTS[piece.dialect].fill(piece.text, values).text), piece.dialect)
    except Refusal:
        # The activity reports this error when it runs.
        return Analysis(opaque=True)


def analysis_of_view(query: str) -> Analysis:
    from tasks.planning.analysis import analyse

    if may_read_clock(query):
        return Analysis(repeatability=Repeatability("a text that may stand for the time"))
    return analyse(sql.fragment(query))


def analyses_to_keep(activity: ActivitySpec, templates: Mapping[str, TemplateSpec]) -> dict[str, KeptAnalysis]:
    """Return the analyses that are valid for any parameter values, keyed by place."""
    kept = {}
    for piece in pieces(activity, templates):
        if piece.form in ("query", "expression", "script") and len(piece.text) <= MAX_PARSED_LENGTH:
            specs = {name: activity.parameters.get(name) for name in piece.names(activity.parameters)}
            if not any(spec is None or spec.insert_as or spec.type == "non_variable" for spec in specs.values()):
                found = analysis_of(piece, dict.fromkeys(specs, Value(None)))
                if not found.opaque and not found.problem:
                    kept[piece.place] = (
                        sorted(found.tables, key=str),
                        found.columns,
                        found.costly,
                        found.repeatability,
                    )
    return kept
