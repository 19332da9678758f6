"""Renaming an output in the code that assigns it.

An assignment to the old name would be ignored, and the downstream would get the default. So a rename that cannot
reach every assignment is refused.
"""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from tasks.definition.assignments import Assignment, assignments_in
from tasks.definition.overrides import pins_of
from tasks.definition.renaming import Renames
from tasks.definition.scope import Names
from tasks.documents.errors import DefinitionError, Path, Place
from tasks.documents.pieces import Piece
from tasks.planning.resource_usage import loop_piece
from tasks.schema.code import pieces
from tasks.schema.spec import ActivitySpec
from variables.placeholders import Edit, apply_edits, line_and_column


def with_outputs_renamed(
    names: Names, place: Place, activity: ActivitySpec, stored: ActivitySpec, renames: Renames
) -> ActivitySpec:
    """Rename the outputs, unless the activity has the new names already, and their assignments. Pin templates first."""
    if not renames:
        return activity
    document = activity.model_dump(by_alias=True, exclude_unset=True)
    if not activity.outputs.keys() >= set(renames.values()):
        document["outputs"] = {renames.get(name, name): entry for name, entry in document.get("outputs", {}).items()}
    own, shared = code_of(names, activity)
    found = assignments_of(names, activity)
    is_edited = [each.name for each in found] != [each.name for each in assignments_of(names, stored)]
    parameters = (parameter.value or "" for parameter in activity.parameters.values())
    words = set(re.findall(r"\w+", " ".join([*(piece.text for piece in own + shared), *parameters])))
    for old, new in renames.items():
        if is_edited and old in document["outputs"]:
            problem = f"Another output takes the name {old}, so it is not clear which one the changed code means."
            raise DefinitionError(
                place.at("outputs", new), f"{problem} Save the new names first, and then change the code."
            )
        is_done_by_hand = new in words and old not in words
        for each in found:
            refused = f"The output {old} cannot be renamed to {new}: {describe_position(each)}"
            if each.name is None and not is_done_by_hand:
                remedy = f"Replace {old} in the code yourself, or add {new} as a second output and delete {old} later."
                raise DefinitionError(place.at("outputs", new), f"{refused} computes the name for setv. {remedy}")
            if each.name == old and each.piece in shared:
                remedy = "Change the name there, and then take that version together with the rename."
                raise DefinitionError(place.at("outputs", new), f"{refused} assigns it. {remedy}")
    edits: dict[Piece, list[Edit]] = defaultdict(list)
    for each in found:
        if each.name and each.name in renames:
            edits[each.piece].append(Edit(each.name_offset, each.name_offset + len(each.name), renames[each.name]))
    for piece, its_edits in edits.items():
        put_text(document, piece.path, apply_edits(piece.text, its_edits))
    return ActivitySpec.model_validate(document)


def check_still_assigned(names: Names, place: Place, activity: ActivitySpec, stored: ActivitySpec) -> None:
    """Refuse an incomplete rename, in which only the output or only the template that assigns it has the new name."""
    if activity.outputs.keys() == stored.outputs.keys() and pins_of(activity) == pins_of(stored):
        return
    found = assignments_of(names, activity)
    unassigned = activity.outputs.keys() - {each.name for each in found}
    for undeclared in (each for each in found if each.name and each.name not in activity.outputs):
        if undeclared.name in stored.outputs:
            lost = unassigned - stored.outputs.keys()
        else:
            lost = unassigned & {each.name for each in assignments_of(names, stored)}
        if lost:
            cause = f"{describe_position(undeclared)} assigns {undeclared.name}, which is not an output"
            problem = f"Nothing assigns the output {min(lost)}: {cause}."
            raise DefinitionError(
                place.at("outputs", min(lost)), f"{problem} Give the output and the code the same name."
            )


def code_of(names: Names, activity: ActivitySpec) -> tuple[list[Piece], list[Piece]]:
    """Return the activity's own code, and the shared code of its templates and operation loops."""
    own, shared = [], []
    for piece in pieces(activity, names.catalog.templates):
        operation = activity.operations[int(piece.path[1])] if piece.path[0] == "operations" else None
        if operation and operation.template:
            shared.append(replace(piece, place=f"version {operation.version} of the template {operation.template}"))
        else:
            own.append(piece)
    for name, parameter in activity.parameters.items():
        if parameter.insert_as == "sql" and parameter.value:
            own.append(Piece(f"parameter {name}", parameter.value, "expression", ("parameters", name, "value")))
    loops = {operation.loop for operation in activity.operations}
    return own, shared + [loop_piece(loop) for loop in names.dtp.head.loops if loop.code in loops]


def assignments_of(names: Names, activity: ActivitySpec) -> list[Assignment]:
    own, shared = code_of(names, activity)
    return [assignment for piece in own + shared for assignment in assignments_in(piece)]


def describe_position(assignment: Assignment) -> str:
    return f"line {line_and_column(assignment.piece.text, assignment.offset)[0]} of {assignment.piece.place}"


def put_text(document: dict[str, Any], path: Path, text: str) -> None:
    parent: Any = document
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = text
