"""The JSON Schema of the workspace file and of a folder's files, which gives editors completion and checks."""

from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from tasks.workspace_file.folder.layout import FINAL_NEWLINE, FROM_FILE, TESTS
from tasks.workspace_file.renames import KEY as RENAMED_FROM
from tasks.workspace_file.schema import FORMAT, WorkspaceFile
from workspaces.spec import COLUMN_TYPES, MAX_CODE_LENGTH, DatasetSpec

Schema = dict[str, Any]
FOLDER = ".tierflow"
PARTS = {"datasets": "DatasetEntry", "templates": "TemplateEntry", "dtps": "DtpSpec", TESTS: "DtpTestSpec"}
ANY_SCALAR = ["string", "number", "boolean", "null"]
"""Editors take 007, no and a blank for other types. Tierflow reads each of them as the text that it is."""
REFERENCE = {
    "type": "object",
    "properties": {
        FROM_FILE: {"type": "string", "description": "In a folder: the file that has this text."},
        FINAL_NEWLINE: {"type": "boolean", "description": "Whether the file's last line break is part of the text."},
    },
    "required": [FROM_FILE],
    "additionalProperties": False,
}


def file_for(section: str) -> str:
    return f"{FOLDER}/{section.removesuffix('s') or 'workspace'}.json"


def schema_files() -> dict[str, Schema]:
    parts = {file_for(section): {"$ref": f"workspace.json#/definitions/{name}"} for section, name in PARTS.items()}
    return {file_for(""): workspace_schema()} | parts


@cache
def workspace_schema() -> Schema:
    models: Any = [(WorkspaceFile, "validation"), (DatasetSpec, "validation")]
    found = models_json_schema(models, ref_template="#/definitions/{model}")[1]["$defs"]
    # An entry is checked as a DatasetSpec only after it has been merged with what is stored.
    dataset, entry = found.pop("DatasetSpec")["properties"], found["DatasetEntry"]["properties"]
    entry.update({key: dataset[key] for key in entry.keys() & dataset.keys()})
    column = found["ColumnSpec"]["properties"]
    column["type"] = {"type": "string", "examples": [*COLUMN_TYPES, "numeric(12,2)"]}
    entry["columns"]["additionalProperties"] = {"anyOf": [column["type"], {"$ref": "#/definitions/ColumnSpec"}]}
    for properties in (entry, column, found["DtpSpec"]["properties"]):
        properties[RENAMED_FROM] = {"type": "string", "description": "Its earlier name. An import renames it."}
    whole = found.pop("WorkspaceFile")
    whole["properties"]["tierflow"] = {"enum": [FORMAT, str(FORMAT)], "description": "The version of the format."}
    definitions = {name: _as_editors_read(each) for name, each in found.items()} | {"FromFile": REFERENCE}
    start = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Tierflow workspace"}
    return {**start, **_as_editors_read(whole), "definitions": definitions}


def _as_editors_read(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return list(map(_as_editors_read, schema)) if isinstance(schema, list) else schema
    own = {key: value for key, value in schema.items() if key != "title" and (key, value) != ("default", None)}
    for key in own.keys() & {"items", "additionalProperties", "anyOf", "oneOf"}:
        own[key] = _as_editors_read(own[key])
    for key in own.keys() & {"properties", "patternProperties"}:
        own[key] = {name: _as_editors_read(each) for name, each in own[key].items()}
    if own.get("type") != "string" or "enum" in own:
        return own
    if own.pop("maxLength", 0) < MAX_CODE_LENGTH:
        return own | {"type": ANY_SCALAR}
    del own["type"]
    return own | {"anyOf": [{"type": ANY_SCALAR}, {"$ref": "#/definitions/FromFile"}]}
