"""An activity's fingerprint: everything that decides its result, apart from the rows and columns of datasets."""

import hmac
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.conf import settings

from tasks.planning.plan import Node
from tasks.planning.resource_usage import LOOP_INDEX, loop_piece
from tasks.runs.context import RunContext, definition_of
from tasks.schema.code import operations_of, pieces
from tasks.schema.spec import ActivitySpec
from variables.scope import LATER, Layer, Scope, Variable, resolve, resolve_references
from variables.spec import ParameterSpec
from workspaces.sources.uploads import version_at

ROOT = Path(__file__).parents[2]
PLAIN_LOCAL = ParameterSpec()
FROM_LOOP = Variable("\0", "a pass of its loop")
"""A placeholder for a loop's variable. Its values follow from the loop's SQL, which is part of the fingerprint."""


class UnknownValue(Exception):
    """A value that the activity uses is not known yet."""


@dataclass(frozen=True, slots=True)
class Code:
    activity: ActivitySpec
    digest: str
    names: dict[str | None, list[str]]
    """The names of the input parameters, by the operation loop in which they are used."""


def activity_key(context: RunContext, dtp: str, code: str) -> str:
    """Return the key under which an activity's last result is kept."""
    return f"{context.run.workspace_id} {context.run.environment} {dtp}/{code}"


def fingerprint_of(context: RunContext, dtp: str, node: Node, scope: Scope, is_called: bool) -> str:
    """Return the fingerprint, or raise UnknownValue. It is keyed, so that it cannot confirm a guess of a value."""
    parts = json.dumps(fingerprint_parts(context, dtp, node, scope, is_called))
    return hmac.digest(settings.SECRET_KEY.encode(), f"fingerprint {parts}".encode(), "sha256").hex()


def fingerprint_parts(context: RunContext, dtp: str, node: Node, scope: Scope, is_called: bool) -> dict[str, Any]:
    run, code = context.run, code_of(context.run.snapshots[dtp], node.code)
    variables = list(variables_used(context, dtp, node, code, scope))
    if any(variable.text is None for variable in variables):
        raise UnknownValue
    return {
        "program": program_digest(),
        "code": code.digest,
        # The same value from a controlled global and from elsewhere must differ, or a reuse would reveal it.
        "values": [(each.text, each.globals_used, each.warning) for each in variables],
        "timezone": run.timezone,
        "is_called": is_called,
        "uploads": [version_at(run.workspace, name, run.uploads_moment()).pk for name in node.uploads],
        "files": [listing.version for listing in context.files.read_by(node.reads)],
        "reads": node.reads,
    }


def variables_used(context: RunContext, dtp: str, node: Node, code: Code, scope: Scope) -> Iterator[Variable]:
    for loop_code, names in code.names.items():
        inner = scope
        if loop_code:
            loop = context.definition(dtp).loops[loop_code]
            piece, index = loop_piece(loop), {LOOP_INDEX: FROM_LOOP}
            yield from resolve_references(
                piece.names(()), Layer(scope, index if loop.kind == "while" else {}), piece.place
            ).values()
            if (columns := node.columns.get(piece.place) if loop.kind == "for_each" else ()) is None:
                yield LATER
                return
            inner = Layer(scope, dict.fromkeys(columns, FROM_LOOP) | index)
        for name in names:
            if (spec := code.activity.parameters.get(name, PLAIN_LOCAL)).type != "non_variable":
                yield resolve(name, spec, inner)


@lru_cache(maxsize=16384)
def code_of(snapshot_id: int, code: str) -> Code:
    definition = definition_of(snapshot_id)
    activity, templates = definition.activities[code], definition.frozen.templates
    operations = operations_of(activity, templates)
    loop_of = {piece.place: operation.loop for operation in operations for piece in operation.pieces}
    names: dict[str | None, list[str]] = {}
    for piece in (own := pieces(activity, templates)):
        names.setdefault(loop_of.get(piece.place), []).extend(piece.names(activity.parameters))
    texts = [
        activity.model_dump_json(exclude={"description"}),
        [operation.key for operation in operations],
        [piece.text for piece in own],
        [definition.loops[loop].model_dump_json() for loop in names if loop],
    ]
    return Code(activity, sha256(json.dumps(texts).encode()).hexdigest(), names)


@cache
def program_digest() -> str:
    """Return a digest of Tierflow's own code and of DuckDB's version, as a change to them could change a result."""
    packages = [ROOT / name for name in ("tasks", "variables", "workspaces")]
    sources = sorted(path for package in packages for path in package.rglob("*") if path.suffix in (".py", ".sql"))
    versions = f"{settings.VERSION} {version('duckdb')}"
    return sha256(b"".join([versions.encode(), *(path.read_bytes() for path in sources)])).hexdigest()
