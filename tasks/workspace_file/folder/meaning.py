"""What a file of a folder means, apart from its layout, its spellings and the default values that it repeats."""

import json
from typing import Any

from tasks.documents.errors import DefinitionError
from tasks.schema.spec import DtpSpec
from tasks.schema.validation import validated
from tasks.workspace_file.folder.layout import TESTS
from tasks.workspace_file.renames import KEY as RENAMED_FROM
from tasks.workspace_file.schema import FORMAT, DatasetEntry, WorkspaceFile, parse_file
from workspaces.spec import DatasetSpec

HEAD = {"tierflow": str(FORMAT), "workspace": "any"}
DEFAULTS = {"timezone": "UTC", "mode": "basic"}
IN_ANY_ORDER = ("members", "parameters", "outputs", "arguments")


def meaning_of(section: str, document: dict[str, Any], newest_templates: dict[str, int]) -> str | None:
    """Return a text that is equal for documents that define the same, or None if the document is not valid."""
    try:
        if not section:
            return _as_text(_head(parse_file(document)))
        if section == TESTS:
            return _as_text(parse_file(HEAD | {"dtps": [{"code": "any", TESTS: [document]}]}).dtps[0].document())
        [entry] = getattr(parse_file(HEAD | {section: [_without_renames(document)]}), section)
        if isinstance(entry, DtpSpec):
            return _as_text(_dtp(entry, newest_templates))
        return _as_text(_dataset(entry) if isinstance(entry, DatasetEntry) else entry.document())
    except DefinitionError:
        return None


def _without_renames(document: dict[str, Any]) -> dict[str, Any]:
    """An export has no renamed_from, but other installations may still need it."""
    kept = {key: value for key, value in document.items() if key != RENAMED_FROM}
    if isinstance(columns := kept.get("columns"), dict):
        kept["columns"] = {
            name: _without_renames(each) if isinstance(each, dict) else each for name, each in columns.items()
        }
    return kept


def _head(file: WorkspaceFile) -> dict[str, Any]:
    document = file.document() | {"globals": sorted((each.document() for each in file.globals), key=_as_text)}
    defaults = DEFAULTS | {"name": file.workspace}
    return {key: value for key, value in document.items() if value and value != defaults.get(key)}


def _dataset(entry: DatasetEntry) -> dict[str, Any]:
    given = entry.model_dump(exclude_none=True)
    spec = validated(DatasetSpec, {key: value for key, value in given.items() if key in DatasetSpec.model_fields})
    rest = {key: value for key, value in given.items() if value and key not in DatasetSpec.model_fields}
    return spec.document() | {key: sorted(value) if isinstance(value, tuple) else value for key, value in rest.items()}


def _dtp(dtp: DtpSpec, newest_templates: dict[str, int]) -> dict[str, Any]:
    document = dtp.document()
    for key in ("activities", TESTS):
        document[key] = sorted(document.get(key, ()), key=lambda entry: str(entry["code"]))
    for operation in (one for activity in document["activities"] for one in activity.get("operations", ())):
        if "template" in operation and operation.get("version") == newest_templates.get(operation["template"]):
            operation.pop("version", None)
    return document


def _as_text(document: Any) -> str:
    return json.dumps(_ordered(document))


def _ordered(value: Any, key: str = "") -> Any:
    """Sort the mappings whose order means nothing. That of columns or sheets does."""
    if isinstance(value, dict):
        return [(name, _ordered(value[name], name)) for name in (sorted(value) if key in IN_ANY_ORDER else value)]
    return list(map(_ordered, value)) if isinstance(value, list) else value
