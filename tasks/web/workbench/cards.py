"""The context for the card of each operation, loading and call: choices, columns and template code."""

from collections.abc import Collection, Iterable
from typing import Any

from tasks.definition.catalog import Catalog
from tasks.documents.nested_form import NestedForm, column_values, expressions
from tasks.loadings.base import Loading
from tasks.loadings.connection import connections_of
from tasks.operations.check import Check
from tasks.operations.export import Export
from tasks.operations.template import TemplateUse
from tasks.schema.yaml_text import as_yaml
from tasks.web.workbench.from_form import loading_document, loading_kind, operation_kind
from workspaces.datasets.matching import Coverage, last_coverage, match_by_name
from workspaces.models import Connection
from workspaces.warehouse.names import quoted_if_needed
from workspaces.web.diff import difference

SEVERITIES = {"error": "Fail the activity", "warn": "Warn and continue"}
MODES = {"python": "python", "shell": "sh"}


def operation_card(catalog: Catalog, row: NestedForm) -> dict[str, Any]:
    kind = operation_kind(row)
    card: dict[str, Any] = {"row": row, "kind": kind.key, "label": kind.label, "purpose": kind.purpose}
    if kind is Check:
        card["severities"] = SEVERITIES
    if kind is Export:
        card["stores"] = connections_of(catalog, Connection.Kind.STORE)
    return card | template_context(catalog, row) if kind is TemplateUse else card


def template_context(catalog: Catalog, row: NestedForm) -> dict[str, Any]:
    code, number = row.text("template"), row.number("version")
    if not (newest := catalog.templates.newest.get(code)):
        return {}
    try:
        pinned = catalog.templates[f"{code}:{number or newest}"]
    except KeyError:
        return {"versions": range(newest, 0, -1)}
    row.values["version"] = number or newest
    context: dict[str, Any] = {"versions": range(newest, 0, -1), "text": pinned.text, "template_kind": pinned.kind}
    context["arguments"] = [(name, row.part("arguments", name)) for name in pinned.variable_names()]
    context["mode"] = MODES.get(pinned.kind, "pgsql")
    if 0 < number < newest:
        latest = catalog.templates[f"{code}:{newest}"]
        context |= {"newer": newest, "diff": difference(as_yaml(pinned.document()), as_yaml(latest.document()))}
    return context


def target_columns(catalog: Catalog, form: NestedForm) -> dict[str, str]:
    target = catalog.datasets.get(form.text("target"))
    return target.columns if target else {}


def loading_of(row: NestedForm) -> Loading:
    """Return the loading without validating it, as the form may be incomplete."""
    kind, document = loading_kind(row), loading_document(row)
    return kind(document if document[kind.key].isprintable() else document | {kind.key: ""})


def source_columns(catalog: Catalog, row: NestedForm, targets: dict[str, str] | None = None) -> dict[str, str]:
    """Return the source's columns. An upload's column takes the name of the target column that it matches."""
    workspace = catalog.workspace
    return loading_of(row).offered_columns(workspace, workspace.editing_environment, targets or {})


def matched_by_name(targets: Collection[str], sources: Iterable[str]) -> dict[str, str]:
    """Map each target column to the quoted name of the matching source column, or to an empty string."""
    matched = {column: quoted_if_needed(name) for name, column in match_by_name(sources, targets).items()}
    return dict.fromkeys(targets, "") | matched


def lost_columns(catalog: Catalog, form: NestedForm, row: NestedForm, sources: Iterable[str]) -> str:
    """Return why a run would refuse this loading by name, or an empty string if it would not."""
    target = catalog.datasets.get(form.text("target"))
    if not (target and sources and row.flag("by_name")):
        return ""
    before = last_coverage(target, loading_of(row).source_key(catalog.workspace))
    return Coverage.of(sources, target.columns).loss_since(before)


def complete_mapping(mapped: dict[str, str], targets: Iterable[str]) -> dict[str, str]:
    """Add the unmapped target columns as blanks. Use the target's order, unless that reorders the mapping."""
    whole = dict.fromkeys(targets, "") | mapped if mapped else {}
    return whole if [name for name in whole if name in mapped] == list(mapped) else mapped | whole


def loading_card(catalog: Catalog, form: NestedForm, row: NestedForm) -> dict[str, Any]:
    """Return the context for a loading's card, and give the row's mapping one line for each target column."""
    kind, targets = loading_kind(row), target_columns(catalog, form)
    sources = source_columns(catalog, row, targets)
    proposal = matched_by_name(targets, sources)
    if not row.flag("by_name") and not any(name.startswith(row.name_of("columns.")) for name in row.errors):
        row.values["columns"] = column_values(complete_mapping(expressions(row, "columns"), targets) or proposal)
    return {
        "row": row,
        "kind": kind.key,
        "label": kind.label,
        "sources": {quoted_if_needed(name): column_type for name, column_type in sources.items()},
        "proposal": proposal,
        "loss": lost_columns(catalog, form, row, sources),
    }


def call_arguments(catalog: Catalog, call: NestedForm) -> list[tuple[str, NestedForm, str]]:
    """Return each parameter of the called DTP, with its subform and a hint about its value if it is not passed."""
    called = catalog.head(call.text("dtp"))
    return [
        (name, call.part("parameters", name), f"The caller's {name}" + (f", or {one.default}" if one.default else ""))
        for name, one in (called.parameters if called else {}).items()
    ]
