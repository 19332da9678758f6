"""Convert an activity's form to its document. The definition's schema validates the result."""

from typing import Any

from tasks.documents.nested_form import NestedForm, Tree, expressions, require_choice
from tasks.loadings.base import Loading
from tasks.loadings.dataset import DatasetLoading
from tasks.loadings.registry import LOADING_KINDS
from tasks.operations.base import Operation
from tasks.operations.registry import KINDS
from tasks.operations.sql import SqlScript


def activity_document(form: NestedForm) -> Tree:
    """Return the activity's document, without its description."""
    document: Tree = {key: form.text(key) for key in ("slice", "reporting_filter", "condition")}
    document |= {key: form.text(key) or None for key in ("target", "typology", "loop")}
    document |= {key: text for key in ("level", "retries", "timeout", "engine") if (text := form.text(key).strip())}
    document |= {key: form.flag(key) for key in ("empty", "update_reporting", "distributed")}
    return document | {
        "code": form.text("code").strip(),
        "enabled": not form.flag("disabled"),
        "after": form.texts("after"),
        "reads": form.texts("reads"),
        "parameters": parameter_documents(form),
        "outputs": {row.text("name").strip(): output_document(row) for row in form.rows("outputs")},
        "loadings": [loading_document(row) for row in form.rows("loadings")],
        "operations": [operation_document(row) for row in form.rows("operations")],
        "call": call_document(form.part("call")) if form.flag("call") else None,
    }


def parameter_documents(form: NestedForm) -> Tree:
    return {row.path[-1]: parameter_document(row) for row in form.rows("parameters")}


def parameter_document(row: NestedForm) -> Tree:
    document: Tree = {"type": row.text("type"), "insert_as": row.text("insert_as") or None}
    if document["type"] == "local":
        document["value"] = row.optional("value")
    if document["type"] == "cross_node":
        document["from"], _, document["output"] = row.text("from").strip().partition(":")
    return document


def output_document(row: NestedForm) -> Tree:
    return {"description": row.text("description"), "default": row.optional("default")}


def renamed_outputs(form: NestedForm) -> dict[str, str]:
    return {row.text("was"): row.text("name").strip() for row in form.rows("outputs") if row.text("was")}


def loading_kind(row: NestedForm) -> type[Loading]:
    return LOADING_KINDS.get(row.text("kind"), DatasetLoading)


def loading_document(row: NestedForm) -> Tree:
    columns = {} if row.flag("by_name") else expressions(row, "columns")
    return loading_kind(row).from_form(row) | {"where": row.text("where"), "columns": columns}


def operation_kind(row: NestedForm) -> type[Operation[Any]]:
    return KINDS.get(row.text("kind"), SqlScript)


def operation_document(row: NestedForm) -> Tree:
    return {"loop": row.text("loop") or None} | operation_kind(row).from_form(row)


def call_document(subform: NestedForm) -> Tree:
    given = {row.path[-1]: row.optional("value") for row in subform.rows("parameters")}
    return {"dtp": subform.text("dtp"), "parameters": {name: text for name, text in given.items() if text is not None}}


def require_complete(form: NestedForm) -> None:
    """Drop blank rows, and raise for duplicates and missing choices, which the document could not represent."""
    form.drop_blank("outputs", "name", "description", "default")
    form.require_distinct("outputs", "output", ("outputs",))
    for index, row in enumerate(form.rows("loadings")):
        kind = loading_kind(row)
        require_choice(
            row.text(kind.key), f"Choose the {kind.label.lower()} to load from.", "loadings", index, kind.key
        )
        is_mapped = row.flag("by_name") or expressions(row, "columns")
        require_choice(is_mapped, "Map a column, or match the columns by name.", "loadings", index, "columns")
    for index, row in enumerate(form.rows("operations")):
        operation_kind(row).check_form(row, ("operations", index, operation_kind(row).key))
    for row in form.rows("parameters"):
        has_source = row.text("type") != "cross_node" or row.values.setdefault("from", "")
        require_choice(has_source, f"Choose the output that {row.path[-1]} reads.", *row.path, "from")
    if form.flag("call"):
        require_choice(form.part("call").text("dtp"), "Choose the DTP to call.", "call", "dtp")
