"""The pages that list a DTP's changes, show their differences and restore one."""

from functools import partial

from django.forms import BooleanField
from django.http import HttpResponse

from tasks.definition.following import save_and_follow
from tasks.definition.history import Difference, differences, restore
from tasks.definition.store import last_change
from tasks.documents.nested_form import NestedForm
from tasks.models import Change, Dtp
from tasks.schema.yaml_text import as_yaml
from tasks.web.workbench.saving import RevisionForm, is_editable
from workspaces.datasets.following import has_followers
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.diff import Line, difference
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show

DIFFERENCES = 20


@needs(Action.VIEW, Dtp)
def list_changes(request: Request, dtp: Dtp) -> HttpResponse:
    """List the changes. `?change=` selects one by number, and `?from=` is the index of its first difference."""
    query = NestedForm.posted(request.GET)
    page = page_of(request, dtp.changes.order_by("-number").select_related("saved_by").defer("before", "after"))
    number, first = query.number("change") or (page[0].number if page else 0), query.number("from")
    change = dtp.changes.select_related("saved_by").filter(number=number).first()
    found = differences(change) if change else []
    context = {
        "dtp": dtp,
        "page": page,
        "change": change,
        "differences": [(each, lines_of(each)) for each in found[first : first + DIFFERENCES]],
        "more": max(0, len(found) - first - DIFFERENCES),
        "next": first + DIFFERENCES,
        "may_restore": is_editable(request) and number != page.paginator.count,
    }
    return show(request, "tasks/workbench/changes.html", context)


def lines_of(found: Difference) -> list[list[Line]]:
    return difference(as_yaml(found.before or {}), as_yaml(found.after or {}))


@needs(Action.EDIT, Change)
def restore_change(request: Request, change: Change) -> HttpResponse:
    dtp = change.dtp
    form = RevisionForm(posted(request), initial={"revision": last_change(dtp)})
    if has_followers(dtp.workspace):
        help_text = "Allows the datasets that take their columns from its queries to lose columns that have values."
        form.fields["with_values"] = BooleanField(label="Remove these values", required=False, help_text=help_text)
    if form.is_valid():
        with refusals_in(form):
            restoring = partial(restore, request.user, dtp, change.number, form.cleaned_data["revision"])
            save_and_follow(
                request.user, dtp.workspace, restoring, form.cleaned_data.get("with_values", False), short_wait()
            )
            return go(request, "dtp_changes", dtp.pk, message=f"Restored change {change}.")
    text = f"The whole of {dtp} returns to its state after this change. This is saved as a new change."
    return ask(request, form, f"Restore change {change}?", "Restore", text=text)
