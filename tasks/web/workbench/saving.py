"""Report the result of saving a form: each error beside its field, or both versions after a conflict."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256

from django import forms
from django.http import HttpResponse
from django.utils.text import capfirst
from django_htmx.http import trigger_client_event

from tasks.documents.errors import Conflict, DefinitionError, DefinitionWarning, StillInUse
from tasks.documents.nested_form import NestedForm
from tasks.schema.yaml_text import as_yaml
from workspaces.datasets.losses import DataLoss
from workspaces.permissions import Action, may
from workspaces.spec import Spec
from workspaces.web.access import Request
from workspaces.web.diff import Line, difference
from workspaces.web.responses import INVALID

STALE = 409


class RevisionForm(forms.Form):
    """A confirmation that is valid only for the revision that the user saw."""

    revision = forms.IntegerField(widget=forms.HiddenInput)


@dataclass
class SaveOutcome:
    """The result of saving a form. `submitted` is the user's definition; `activity` is its activity's code."""

    form: NestedForm
    activity: str | None = None
    submitted: Spec | None = None
    problems: list[str] = field(default_factory=list)
    conflict: Conflict | None = None
    diff: list[list[Line]] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    """What the datasets that follow the query would lose."""

    @property
    def fingerprint(self) -> str:
        """A confirmation of losses is valid only for the definition for which they were shown."""
        return sha256(self.submitted.model_dump_json().encode()).hexdigest() if self.submitted else ""

    @property
    def status(self) -> int:
        return STALE if self.conflict or self.losses else INVALID if self.problems else 200

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        try:
            yield
        except DefinitionError as error:
            for each in (error, *error.others):
                self.note(each)
        except DataLoss as loss:
            self.losses = loss.losses
        except Conflict as conflict:
            self.conflict, self.form.values["revision"] = conflict, conflict.revision
            theirs = as_yaml(dict(conflict.stored or {}))
            self.diff = difference(theirs, as_yaml(self.submitted.document()) if self.submitted else "")

    def note(self, error: DefinitionError) -> None:
        is_mine = not isinstance(error, StillInUse) and error.place.activity in (None, self.activity)
        self.problems.append(error.problem if is_mine else str(error))
        if is_mine and (name := self.form.locate(error.place.path)):
            self.form.errors[name].append(error.problem)


def with_toast(
    response: HttpResponse, text: str, warnings: Iterable[DefinitionWarning] = (), changes: Sequence[str] = ()
) -> HttpResponse:
    lines = [f"{capfirst(warning.label)}: {warning.message}" for warning in warnings]
    text = "\n".join(
        [
            f"{text}, with {len(lines)} warning{'s' * (len(lines) > 1)}." if lines else f"{text}.",
            *lines[:3],
            *changes[:5],
        ]
    )
    return trigger_client_event(response, "toast", {"text": text, "tone": "warning" if lines else "success"})


def is_editable(request: Request) -> bool:
    """Return whether the user may edit definitions here. Only the editing environment allows that."""
    is_development = request.environment == request.workspace.editing_environment
    return is_development and may(request.user, Action.EDIT, request.subject)
