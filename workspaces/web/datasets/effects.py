"""Showing what a change of a dataset affects, before it is saved."""

from collections.abc import Mapping
from typing import Any, Protocol

from workspaces.datasets.effects import effects_of_saving
from workspaces.models import Dataset
from workspaces.spec import DatasetSpec
from workspaces.web.access import Request
from workspaces.web.diff import difference

LISTED = 20


class ConfirmedForm(Protocol):
    cleaned_data: dict[str, Any]

    @property
    def fingerprint(self) -> str: ...


def unseen_effects(
    request: Request, dataset: Dataset, form: ConfirmedForm, spec: DatasetSpec, renames: Mapping[str, str]
) -> dict[str, Any]:
    """Return the context of datasets/effects.html, unless there are no effects or they have been shown."""
    is_seen = form.fingerprint in (request.POST.get("effects_seen"), form.cleaned_data["confirmed"])
    if is_seen or not dataset.pk or form.cleaned_data["revision"] != dataset.revision:
        return {}
    found = effects_of_saving(request.user, dataset, spec, renames)
    if not (found.lines or found.edits or found.remaining):
        return {}
    edits = [(place, difference(before, after)) for place, before, after in found.edits[:LISTED]]
    lines = {"lines": [*found.remaining[:LISTED], *found.lines[:LISTED]], "more": len(found.lines[LISTED:])}
    return {"effects": lines | {"columns": found.columns, "edits": edits, "more_edits": len(found.edits[LISTED:])}}
