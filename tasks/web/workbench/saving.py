"""Saving a sheet: each fault beside its field, and both versions where someone else saved first."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django import forms
from django.http import HttpResponse
from django.utils.text import capfirst
from django_htmx.http import trigger_client_event

from tasks.documents.errors import Conflict, DefinitionError, DefinitionWarning, StillInUse
from tasks.documents.nested_form import NestedForm
from tasks.schema.yaml_text import as_yaml
from workspaces.permissions import Action, may
from workspaces.spec import Spec
from workspaces.web.access import Request
from workspaces.web.diff import Line, difference
from workspaces.web.responses import INVALID

STALE = 409


class RevisionForm(forms.Form):
    """A confirmation that holds only for what was shown."""

    revision = forms.IntegerField(widget=forms.HiddenInput)


@dataclass
class Outcome:
    """`mine` is what was to be saved. `activity` is the code that the sheet gives its activity, if it has one."""

    sheet: NestedForm
    activity: str | None = None
    mine: Spec | None = None
    problems: list[str] = field(default_factory=list)
    conflict: Conflict | None = None
    diff: list[list[Line]] = field(default_factory=list)

    @property
    def status(self) -> int:
        return STALE if self.conflict else INVALID if self.problems else 200

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except DefinitionError as fault:
            for each in (fault, *fault.others):
                self.note(each)
        except Conflict as conflict:
            self.conflict, self.sheet.values["revision"] = conflict, conflict.revision
            theirs = as_yaml(dict(conflict.stored or {}))
            self.diff = difference(theirs, as_yaml(self.mine.document()) if self.mine else "")

    def note(self, fault: DefinitionError) -> None:
        is_mine = not isinstance(fault, StillInUse) and fault.place.activity in (None, self.activity)
        self.problems.append(fault.problem if is_mine else str(fault))
        if is_mine and (name := self.sheet.locate(fault.place.path)):
            self.sheet.errors[name].append(fault.problem)


def announcing(response: HttpResponse, text: str, warnings: Iterable[DefinitionWarning] = ()) -> HttpResponse:
    lines = [f"{capfirst(warning.label)}: {warning.message}" for warning in warnings]
    text = "\n".join(
        [f"{text}, with {len(lines)} warning{'s' * (len(lines) > 1)}." if lines else f"{text}.", *lines[:3]]
    )
    return trigger_client_event(response, "toast", {"text": text, "tone": "warning" if lines else "success"})


def is_editable(request: Request) -> bool:
    """Definitions are edited in development."""
    is_development = request.environment == request.workspace.editing_environment
    return is_development and may(request.user, Action.EDIT, request.subject)
