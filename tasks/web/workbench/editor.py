"""The template context for the page of one activity."""

from collections.abc import Iterator
from typing import Any, get_args

from django.conf import settings

from tasks.definition.catalog import Catalog
from tasks.definition.query_check import checked
from tasks.definition.review import review_activity
from tasks.documents.errors import DefinitionWarning, Place
from tasks.documents.nested_form import NestedForm
from tasks.engines.dialects import DIALECTS
from tasks.engines.names import BUILT_IN
from tasks.loadings.registry import LOADING_KINDS
from tasks.models import Activity
from tasks.operations.registry import KINDS
from tasks.schema.code import pieces
from tasks.schema.spec import ActivitySpec
from tasks.web.workbench.cards import call_arguments, loading_card, operation_card, target_columns
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.inputs import inputs_of, warnings_in
from variables.placeholders import line_and_column
from variables.spec import VariableScope
from workspaces.web.access import Request

SECTIONS = {"properties": "Activity properties", "loadings": "Loadings", "operations": "Operations", "loop": "Loop"}
SECTION_OF = {"loadings": "loadings", "operations": "operations", "call": "operations", "loop": "loop"}
IN_PANE = ("parameters", "outputs")
MAX_SUGGESTED = 1000


def findings(request: Request, activity: Activity, form: NestedForm, analysis: DraftAnalysis) -> dict[str, Any]:
    """Return the context that is updated while the user types: input parameters and warnings."""
    author = request.user if request.method == "POST" else activity.saved_by
    context = inputs_of(analysis, form)
    notices = checked(analysis.names, analysis.spec, review_activity(analysis.names, analysis.spec, author, {})[1])
    hints = warnings_in(form, dialect_hints(analysis))
    return context | {"activity": activity, "form": form, "warnings": warnings_in(form, notices), "hints": hints}


def dialect_hints(analysis: DraftAnalysis) -> Iterator[DefinitionWarning]:
    """Yield the places where the engine's results differ from PostgreSQL's. Only the editor shows them."""
    for piece in pieces(analysis.spec, analysis.names.catalog.templates):
        place = Place(analysis.names.dtp.head.code, analysis.spec.code).at(*piece.path)
        for offset, message in DIALECTS[piece.dialect].differences(piece.text):
            yield DefinitionWarning(place, piece.place, message, *line_and_column(piece.text, offset))


def editor(request: Request, activity: Activity, form: NestedForm, analysis: DraftAnalysis) -> dict[str, Any]:
    catalog, workspace = analysis.names.catalog, request.workspace
    target = catalog.datasets.get(form.text("target"))
    loadings = [loading_card(catalog, form, row) for row in form.rows("loadings")]
    choices = {key: LOADING_KINDS[key].choices(catalog) for key in sorted({card["kind"] for card in loadings})}
    operations = [operation_card(catalog, row) for row in form.rows("operations")]
    return {
        **findings(request, activity, form, analysis),
        **view_of(request, form),
        "loadings": [card | {"choices": choices[card["kind"]]} for card in loadings],
        "operations": operations,
        "arguments": call_arguments(catalog, form.part("call")) if form.flag("call") else [],
        "datasets": sorted(catalog.datasets),
        "readable": [*sorted(catalog.datasets), *sorted(catalog.shared)],
        "typologies": target.typologies if target else [],
        "target_columns": list(target_columns(catalog, form)),
        "query_hint": f"select {', '.join(list(target.columns)[:8]) if target else '…'} from …",
        "upstreams": possible_upstreams(activity, analysis.spec, analysis.names.dtp.activities)
        if form.editable
        else [],
        "loops": analysis.names.dtp.head.loops,
        "loop_codes": [loop.code for loop in analysis.names.dtp.head.loops],
        "templates": sorted(catalog.templates.newest),
        "callable": sorted(catalog.rows.keys() - {activity.dtp.code}),
        "loading_choices": choices,
        "loading_kinds": [(key, kind.origin, kind.icon) for key, kind in LOADING_KINDS.items()],
        "engines": engine_choices(catalog, form.text("engine")),
        "may_distribute": settings.DISTRIBUTED and workspace.distributed,
        "operation_kinds": [(key, kind.label, kind.purpose) for key, kind in KINDS.items()],
        "scopes": get_args(VariableScope),
    }


def engine_choices(catalog: Catalog, chosen: str) -> dict[str, str]:
    """A connection that the workspace has lost stays on offer, so that a save cannot change the engine unnoticed."""
    built_in = {engine: DIALECTS[dialect].label for engine, dialect in BUILT_IN.items()}
    clusters = [name for name in (*catalog.engines, chosen) if name and name not in built_in]
    return built_in | {name: f"Spark: {name}" for name in clusters}


def view_of(request: Request, form: NestedForm) -> dict[str, Any]:
    """Return the section and the pane to show: those in the URL, unless another contains an error."""
    section, keys = request.GET.get("section"), [name.partition(".")[0] for name in form.errors]
    invalid = [SECTION_OF.get(key, "properties") for key in keys if key not in IN_PANE]
    if invalid and section not in invalid:
        section = invalid[0]
    has_pane = bool(request.GET.get("pane")) or any(key in IN_PANE for key in keys)
    return {"sections": SECTIONS, "section": section if section in SECTIONS else "properties", "has_pane": has_pane}


def possible_upstreams(activity: Activity, spec: ActivitySpec, all_of_dtp: dict[str, ActivitySpec]) -> list[str]:
    """Return the activities to suggest as upstreams, nearest first. The user can also type any other."""
    earlier = (other for other in all_of_dtp.values() if other.level <= spec.level and other is not spec)
    own = [other.code for other in sorted(earlier, key=lambda other: -other.level)][:MAX_SUGGESTED]
    others = Activity.objects.filter(dtp__workspace=activity.dtp.workspace_id).exclude(dtp=activity.dtp_id)
    pairs = others.order_by("dtp_id", "code").values_list("dtp__code", "code")[: MAX_SUGGESTED - len(own)]
    return [name for name in (*own, *map("/".join, pairs)) if name not in spec.after]
