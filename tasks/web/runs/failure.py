"""Find the place in the author's code where a run failed."""

import re
from dataclasses import dataclass

from tasks.documents.pieces import Piece
from tasks.models import Activity, Run, Step
from tasks.planning.resource_usage import loop_piece
from tasks.runs.context import definition_of
from tasks.schema.code import pieces
from tasks.web.workbench.editor import SECTION_OF

CONTEXT_LINES = 3


@dataclass(frozen=True)
class Excerpt:
    place: str
    line: int
    lines: list[tuple[int, str]]


def activity_id(run: Run, step: Step) -> int | None:
    """Return the id of the step's activity in the current definition, or None if it no longer exists."""
    own = step.dtp == next(iter(run.snapshots))
    dtp = {"dtp": run.dtp_id} if own else {"dtp__workspace": run.workspace_id, "dtp__code": step.dtp}
    found = Activity.objects.filter(code=step.code, **dtp).values_list("pk", flat=True)
    return None if step.kind == Step.Kind.LOOP else found.first()


def is_edited_since(run: Run, step: Step) -> bool:
    """Return whether the step's activity was saved after the run's definition was frozen."""
    pk = activity_id(run, step)
    return pk is not None and Activity.objects.filter(pk=pk, saved_at__gt=run.frozen_at).exists()


def excerpt_of(run: Run, step: Step) -> Excerpt | None:
    """Return the lines around the error, from the code as it was written, to which the line number refers."""
    for piece in pieces_of(run, step):
        place = re.escape(piece.place)
        found = re.search(rf"{place}, line (\d+), column", step.error) or re.search(
            rf"\AIn {place}: .*?\(line (\d+)[,)]", step.error, re.DOTALL
        )
        lines = list(enumerate(piece.text.rstrip().split("\n"), 1))
        if found and 0 < (line := int(found[1][:9])) <= len(lines):
            return Excerpt(piece.place, line, lines[max(line - 1 - CONTEXT_LINES, 0) : line + CONTEXT_LINES])
    return None


def section_of(run: Run, step: Step) -> str | None:
    """Return the section of the activity's form that contains the code named in the error."""
    named = (piece for piece in pieces_of(run, step) if piece.path and piece.place in step.error)
    return next((SECTION_OF.get(str(piece.path[0]), "properties") for piece in named), None)


def pieces_of(run: Run, step: Step) -> list[Piece]:
    if not step.code or step.dtp not in run.snapshots:
        return []
    definition = definition_of(run.snapshots[step.dtp])
    if step.kind == Step.Kind.LOOP:
        return [loop_piece(definition.loops[step.code])] if step.code in definition.loops else []
    activity = definition.activities.get(step.code)
    return pieces(activity, definition.frozen.templates) if activity else []
