"""Which texts of a dataset, template or DTP get a file of their own, and how files are named."""

import re
from collections.abc import Iterator
from typing import Any

from tasks.documents.errors import Path
from tasks.documents.pieces import Piece
from tasks.planning.resource_usage import loop_piece
from tasks.schema.code import loadings_of
from tasks.schema.spec import DtpSpec
from tasks.workspace_file.folder.layout import CODE_SUFFIXES, ROWS_SUFFIX
from tasks.workspace_file.schema import TemplateEntry

RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com[0-9]|lpt[0-9]")
SCRIPTS = ("script", "python", "shell")
"""The suffix of such a file says what it is. Other files also have the kind of operation in their names."""


def safe_name(code: str) -> str:
    """Return a name that every file system accepts. Several codes can have the same one."""
    name = re.sub(r"[^a-z0-9_-]|^-", "_", code.lower())
    return f"{name}_" if RESERVED_ON_WINDOWS.fullmatch(name) else name


def code_places(section: str, document: dict[str, Any]) -> dict[Path, str]:
    """Return the path of each such text, with what its file's name adds to that of the YAML file."""
    if section == "datasets":
        return {(key,): suffix for key, suffix in (("view", ".sql"), ("rows", ROWS_SUFFIX)) if key in document}
    if section == "templates":
        return dict(_in_template(TemplateEntry.model_validate(document)))
    return dict(_in_dtp(DtpSpec.model_validate(document))) if section == "dtps" else {}


def _in_template(template: TemplateEntry) -> Iterator[tuple[Path, str]]:
    earlier = ((("earlier_versions", n), f".v{one.version}", one) for n, one in enumerate(template.earlier_versions))
    for start, label, version in (((), "", template), *earlier):
        for piece in filter(_gets_a_file, version.operation().pieces):
            yield (*start, *piece.path[2:]), label + CODE_SUFFIXES[piece.language]


def _in_dtp(dtp: DtpSpec) -> Iterator[tuple[Path, str]]:
    for index, loop in enumerate(dtp.loops):
        if _gets_a_file(piece := loop_piece(loop)):
            yield ("loops", index, loop.kind), _ending(loop.code, loop.kind, piece)
    for index, activity in enumerate(dtp.activities):
        operations = (spec.operation(n) for n, spec in enumerate(activity.operations) if not spec.template)
        holders = [
            *(("loading", one.pieces) for one in loadings_of(activity)),
            *((o.key, o.pieces) for o in operations),
        ]
        for kind, pieces in holders:
            for piece in filter(_gets_a_file, pieces):
                yield ("activities", index, *piece.path), _ending(activity.code, kind, piece)


def _gets_a_file(piece: Piece) -> bool:
    return piece.language in CODE_SUFFIXES and piece.form != "expression" and bool(piece.text)


def _ending(code: str, kind: str, piece: Piece) -> str:
    return f"/{safe_name(code)}{'' if piece.form in SCRIPTS else f'.{kind}'}{CODE_SUFFIXES[piece.language]}"
