"""The values that a preview takes from the first pass of the enclosing loops."""

from collections.abc import Collection
from contextlib import suppress

from tasks.documents.errors import Path
from tasks.planning.resource_usage import loop_piece
from tasks.schema.spec import LoopSpec
from tasks.web.workbench.draft_analysis import DraftAnalysis
from variables import sql
from variables.scope import Layer, Scope, Variable, resolve_references, values_for_code
from workspaces.errors import Refusal
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import preview


def in_first_pass(analysis: DraftAnalysis, place: Path, scope: Scope, tried: Collection[str]) -> Scope:
    """Add each loop's first row to the scope. If it cannot be read before a run, the preview asks for values."""
    loops = {loop.code: loop for loop in analysis.names.dtp.head.loops if loop.kind == "for_each"}
    inner = analysis.spec.operations[int(place[1])].loop if place[0] == "operations" else None
    for loop in (loops[code] for code in (analysis.spec.loop, inner) if code in loops):
        with suppress(Refusal):
            origin, row = f"first pass of {loop.code}", first_row(analysis, loop, scope)
            scope = Layer(scope, {name: Variable(text, origin) for name, text in row.items() if name not in tried})
    return scope


def first_row(analysis: DraftAnalysis, loop: LoopSpec, scope: Scope) -> dict[str, str]:
    piece, workspace = loop_piece(loop), analysis.names.catalog.workspace
    variables = resolve_references(piece.names(()), scope, piece.place)
    if any(each.text is None for each in variables.values()):
        return {}
    query = sql.fragment(sql.fill(piece.text, values_for_code(variables, {})).text)
    sample = preview(Site.of(workspace, workspace.editing_environment), query, limit=1)
    return {column.name: text or "" for row in sample.rows for column, text in zip(sample.columns, row, strict=True)}
