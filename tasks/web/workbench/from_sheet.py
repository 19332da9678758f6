"""From an activity's form to its document. Whether that is valid is for the definition's schema to say."""

from tasks.definition.faults import Fault, Place
from tasks.web.workbench.sheet import Sheet, Tree

OPERATIONS = {
    "insert": ("Insert", "Appends a query's rows to the target."),
    "merge": ("Merge", "Inserts a query's rows, and updates those whose key exists."),
    "update": ("Update", "Changes the target's rows that match a condition."),
    "delete": ("Delete", "Removes the target's rows that match a condition."),
    "sql": ("SQL", "A free script. It may change the target alone."),
    "check": ("Check", "Fails the activity if its query returns a row."),
    "python": ("Python", "A script with query(sql), write(rows) and setv(name, value)."),
    "shell": ("Shell", "A bash script with query, write and setv."),
    "set_variables": ("Set Variables", "Turns one row into variables for later activities."),
    "template": ("Template", "Code that the workspace shares, pinned at a version."),
}
LOADINGS = {"dataset": "Dataset", "file": "Upload", "connection": "Connection"}


def activity_document(sheet: Sheet) -> Tree:
    """Without its description."""
    document: Tree = {key: sheet.text(key) for key in ("slice", "reporting_filter", "condition")}
    document |= {key: sheet.text(key) or None for key in ("target", "typology", "loop")}
    document |= {key: text for key in ("level", "retries", "timeout") if (text := sheet.text(key).strip())}
    document |= {key: sheet.flag(key) for key in ("empty", "update_reporting", "distributed")}
    return document | {
        "code": sheet.text("code").strip(),
        "enabled": not sheet.flag("disabled"),
        "after": sheet.texts("after"),
        "reads": sheet.texts("reads"),
        "parameters": parameter_documents(sheet),
        "outputs": {row.text("name").strip(): output_document(row) for row in sheet.rows("outputs")},
        "loadings": [loading_document(row) for row in sheet.rows("loadings")],
        "operations": [operation_document(row) for row in sheet.rows("operations")],
        "call": call_document(sheet.part("call")) if sheet.flag("call") else None,
    }


def parameter_documents(sheet: Sheet) -> Tree:
    return {row.path[-1]: parameter_document(row) for row in sheet.rows("parameters")}


def parameter_document(row: Sheet) -> Tree:
    document: Tree = {"type": row.text("type"), "insert_as": row.text("insert_as") or None}
    if document["type"] == "local":
        document["value"] = row.optional("value")
    if document["type"] == "cross_node":
        document["from"], _, document["output"] = row.text("from").strip().partition(":")
    return document


def output_document(row: Sheet) -> Tree:
    return {"description": row.text("description"), "default": row.optional("default")}


def renamed_outputs(sheet: Sheet) -> dict[str, str]:
    return {row.text("was"): row.text("name").strip() for row in sheet.rows("outputs") if row.text("was")}


def expressions(holder: Sheet, key: str) -> dict[str, str]:
    return {row.text("name"): row.text("expression") for row in holder.rows(key) if row.text("expression").strip()}


def loading_kind(row: Sheet) -> str:
    return kind if (kind := row.text("kind")) in LOADINGS else "dataset"


def loading_document(row: Sheet) -> Tree:
    kind, columns = loading_kind(row), {} if row.flag("by_name") else expressions(row, "columns")
    return {kind: row.text(kind), "query": row.text("query"), "where": row.text("where"), "columns": columns}


def operation_kind(row: Sheet) -> str:
    return kind if (kind := row.text("kind")) in OPERATIONS else "sql"


def operation_document(row: Sheet) -> Tree:
    kind = operation_kind(row)
    document: Tree = {"loop": row.text("loop") or None, kind: row.text(kind)}
    if kind == "template":
        document["version"] = row.text("version") or None
    elif kind == "update":
        document[kind] = {"set": expressions(row.part(kind), "set"), "where": row.part(kind).text("where")}
    elif kind == "check":
        document[kind] = {key: row.part(kind).text(key) for key in ("query", "message")}
    elif kind == "set_variables":
        document[kind] = set_variables_document(row.part(kind))
    return document


def set_variables_document(part: Sheet) -> Tree:
    fields = [
        {key: row.text(key) for key in ("field", "variable", "scope", "format")} | {"default": row.optional("default")}
        for row in part.rows("fields")
    ]
    texts = {key: part.text(key) for key in ("name", "query")}
    return texts | {"apply_formatting": part.flag("apply_formatting"), "fields": fields}


def call_document(part: Sheet) -> Tree:
    given = {row.path[-1]: row.optional("value") for row in part.rows("parameters")}
    return {"dtp": part.text("dtp"), "parameters": {name: text for name, text in given.items() if text is not None}}


def require_complete(sheet: Sheet) -> None:
    """Drop the rows that were left blank, and refuse what a document could not tell from something else."""
    sheet.drop_blank("outputs", "name", "description", "default")
    sheet.require_distinct("outputs", "output", ("outputs",))
    for index, row in enumerate(sheet.rows("loadings")):
        kind = loading_kind(row)
        require_choice(row.text(kind), f"Choose the {LOADINGS[kind].lower()} to load from.", "loadings", index, kind)
        is_mapped = row.flag("by_name") or expressions(row, "columns")
        require_choice(is_mapped, "Map a column, or match the columns by name.", "loadings", index, "columns")
    for index, row in enumerate(sheet.rows("operations")):
        require_complete_operation(row, index)
    for row in sheet.rows("parameters"):
        has_source = row.text("type") != "cross_node" or row.values.setdefault("from", "")
        require_choice(has_source, f"Choose the output that {row.path[-1]} reads.", *row.path, "from")
    if sheet.flag("call"):
        require_choice(sheet.part("call").text("dtp"), "Choose the DTP to call.", "call", "dtp")


def require_complete_operation(row: Sheet, index: int) -> None:
    kind = operation_kind(row)
    place = ("operations", index, kind)
    if kind == "template":
        require_choice(row.text(kind), "Choose a template.", *place)
    elif kind == "set_variables":
        row.part(kind).drop_blank("fields", "field", "variable", "default", "format")
    elif kind == "update":
        require_choice(expressions(row.part(kind), "set"), "Give a column its new value.", *place, "set")
        row.part(kind).drop_blank("set", "expression")
        for number, line in enumerate(row.part(kind).rows("set")):
            require_choice(line.text("name"), "Choose the column.", *place, "set", number, "name")
        row.part(kind).require_distinct("set", "column", (*place, "set"))


def require_choice(given: object, problem: str, *path: str | int) -> None:
    if not given:
        raise Fault(Place(path=path), problem)
