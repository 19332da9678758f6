"""What the form shows beside each operation, loading and call: choices, columns, a template's code."""

from collections.abc import Collection, Iterable
from typing import Any

from tasks.definition.catalog import Catalog
from tasks.documents.nested_form import NestedForm, column_values, expressions
from tasks.operations.template import TemplateUse
from tasks.schema.spec import LoadingSpec
from tasks.schema.yaml_text import as_yaml
from tasks.uses.loadings import offered_columns, source_of
from tasks.web.workbench.from_form import LOADINGS, loading_kind, operation_kind
from workspaces.datasets.matching import Coverage, last_coverage, match_by_name
from workspaces.warehouse.names import quoted_if_needed
from workspaces.web.diff import difference

MODES = {"python": "python", "shell": "sh"}


def operation_card(catalog: Catalog, row: NestedForm) -> dict[str, Any]:
    kind = operation_kind(row)
    card = {"row": row, "kind": kind.key, "label": kind.label, "purpose": kind.purpose}
    return card | template_facts(catalog, row) if kind is TemplateUse else card


def template_facts(catalog: Catalog, row: NestedForm) -> dict[str, Any]:
    code, number = row.text("template"), row.number("version")
    if not (newest := catalog.templates.newest.get(code)):
        return {}
    try:
        pinned = catalog.templates[f"{code}:{number or newest}"]
    except KeyError:
        return {"versions": range(newest, 0, -1)}
    row.values["version"] = number or newest
    text = getattr(pinned, pinned.kind)
    facts = {"versions": range(newest, 0, -1), "text": text, "template_kind": pinned.kind}
    facts["mode"] = MODES.get(pinned.kind, "pgsql")
    if 0 < number < newest:
        latest = catalog.templates[f"{code}:{newest}"]
        facts |= {"newer": newest, "diff": difference(as_yaml(pinned.document()), as_yaml(latest.document()))}
    return facts


def target_columns(catalog: Catalog, sheet: NestedForm) -> dict[str, str]:
    target = catalog.datasets.get(sheet.text("target"))
    return target.columns if target else {}


def loading_of(row: NestedForm) -> LoadingSpec:
    """Only its source and mapping, unchecked, as the form may be unfinished."""
    kind, columns = loading_kind(row), {} if row.flag("by_name") else expressions(row, "columns")
    source: dict[str, Any] = {kind: row.text(kind) if row.text(kind).isprintable() else ""}
    return LoadingSpec.model_construct(**source, columns=columns)


def source_columns(catalog: Catalog, row: NestedForm, targets: dict[str, str] | None = None) -> dict[str, str]:
    """An upload's columns take the names of the target's columns that their headers match."""
    workspace = catalog.workspace
    return offered_columns(workspace, workspace.editing_environment, loading_of(row), targets or {})


def matched_by_name(targets: Collection[str], sources: Iterable[str]) -> dict[str, str]:
    """Each target column with the source's column that a run takes for it, as SQL, or with nothing."""
    matched = {column: quoted_if_needed(name) for name, column in match_by_name(sources, targets).items()}
    return dict.fromkeys(targets, "") | matched


def lost_columns(catalog: Catalog, sheet: NestedForm, row: NestedForm, sources: Iterable[str]) -> str:
    """Why a run would refuse this loading by name, if it would."""
    target = catalog.datasets.get(sheet.text("target"))
    if not (target and sources and row.flag("by_name")):
        return ""
    before = last_coverage(target, source_of(catalog.workspace, loading_of(row)))
    return Coverage.of(sources, target.columns).loss_since(before)


def completed(mapped: dict[str, str], targets: Iterable[str]) -> dict[str, str]:
    """With blanks for the other columns. In the target's order, unless saving that would reorder the mapping."""
    whole = dict.fromkeys(targets, "") | mapped if mapped else {}
    return whole if [name for name in whole if name in mapped] == list(mapped) else mapped | whole


def loading_card(catalog: Catalog, sheet: NestedForm, row: NestedForm) -> dict[str, Any]:
    """Gives the row's mapping one line for each column of the target."""
    kind, targets = loading_kind(row), target_columns(catalog, sheet)
    sources = source_columns(catalog, row, targets)
    proposal = matched_by_name(targets, sources)
    if not row.flag("by_name") and not any(name.startswith(row.name_of("columns.")) for name in row.errors):
        row.values["columns"] = column_values(completed(expressions(row, "columns"), targets) or proposal)
    return {
        "row": row,
        "kind": kind,
        "label": LOADINGS[kind],
        "sources": {quoted_if_needed(name): column_type for name, column_type in sources.items()},
        "proposal": proposal,
        "loss": lost_columns(catalog, sheet, row, sources),
    }


def call_arguments(catalog: Catalog, call: NestedForm) -> list[tuple[str, NestedForm, str]]:
    """Each parameter of the called DTP, with what it takes where it is not passed."""
    called = catalog.head(call.text("dtp"))
    return [
        (name, call.part("parameters", name), f"The caller's {name}" + (f", or {one.default}" if one.default else ""))
        for name, one in (called.parameters if called else {}).items()
    ]
