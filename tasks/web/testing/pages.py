"""A DTP's Tests tab. URLs use `?test=`, because a code such as `..` cannot be in a path."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.urls import path
from django.views.decorators.http import require_POST

from tasks.documents.errors import Conflict, DefinitionError
from tasks.models import DebugPartition, Dtp, DtpTestResult
from tasks.schema.yaml_text import as_yaml
from tasks.testing import running, saving
from tasks.testing.drafts import Drafter
from tasks.web.testing.form import DtpTestForm
from tasks.web.workbench.saving import STALE, RevisionForm
from workspaces.errors import NotFound
from workspaces.permissions import Action
from workspaces.utilities.numbers import whole_number
from workspaces.web.access import Request, needs
from workspaces.web.diff import difference
from workspaces.web.responses import INVALID, ask, go, page_of, posted, refusals_in, show

LISTED = 25
ICONS = {"passed": "succeeded", "invalid": "failed"}
"""The state of a run that looks the same."""
FORM_ACTIONS = ("add_given", "add_expect", "remove_given", "remove_expect")


@needs(Action.VIEW, Dtp)
def list_tests(request: Request, dtp: Dtp) -> HttpResponse:
    tests, results = dtp.document.get("tests", []), running.latest_results(dtp)
    rows = [row_of(dtp, test, results.get(test["code"])) for test in tests]
    counts = Counter(row["state"] for row in rows)
    page = page_of(request, sorted(rows, key=lambda row: row["icon"] != "failed"), LISTED)
    context = {"dtp": dtp, "page": page, "counts": sorted(counts.items()), "is_live": "running" in counts}
    return show(request, "tasks/testing/list.html", context, partial="results")


def row_of(dtp: Dtp, test: dict[str, Any], result: DtpTestResult | None) -> dict[str, Any]:
    if not result:
        return {"test": test, "state": "not run", "icon": "not_run"}
    is_current = saving.is_current(result, dtp, test)
    return {
        "test": test,
        "result": result,
        "state": result.state,
        "icon": ICONS.get(result.state, result.state),
        "length": result.seconds and timedelta(seconds=result.seconds),
        "is_outdated": not is_current,
        "may_accept": is_current and bool(saving.actual_rows(result)),
    }


@needs(Action.EDIT, Dtp)
@require_POST
def run_tests(request: Request, dtp: Dtp) -> HttpResponse:
    running.start_tests(request.user, dtp, request.GET.getlist("test"))
    return go(request, "dtp_tests", dtp.pk)


@needs(Action.EDIT, Dtp)
@require_POST
def stop_tests(request: Request, dtp: Dtp) -> HttpResponse:
    running.stop_tests(request.user, dtp)
    return go(request, "dtp_tests", dtp.pk)


@needs(Action.VIEW, Dtp, post=Action.EDIT)
def edit_test(request: Request, dtp: Dtp) -> HttpResponse:
    """Edit the test that `?test=` names, or create one if that parameter is absent."""
    code, context = request.GET.get("test"), dict[str, Any]()
    try:
        stored = {} if code is None else saving.stored_test(dtp, code)
    except NotFound:
        if request.method != "POST":
            raise
        stored = {}
    form = DtpTestForm(
        request.POST.copy() if request.method == "POST" else None, dtp, stored, saving.revision_of(stored)
    )
    if any(map(request.POST.get, FORM_ACTIONS)):
        form.errors.clear()
        return show_form(request, dtp, code, form, {"is_dirty": True})
    if form.is_valid():
        try:
            test = form.spec()
            saving.replace_test(request.user, dtp, code, test, form.cleaned_data["revision"])
        except DefinitionError as error:
            form.show_error(error.place.path, error.problem)
        except Conflict as conflict:
            form.data["revision"] = conflict.revision  # type: ignore[index]
            theirs = as_yaml(dict(conflict.stored or {}))
            context["outcome"] = {"conflict": conflict, "diff": difference(theirs, as_yaml(test.document()))}
        else:
            running.start_tests(request.user, dtp, [test.code])
            return go(request, "dtp_tests", dtp.pk, message=f"Saved the test {test.code}.")
    status = STALE if context else INVALID if form.is_bound else None
    return show_form(request, dtp, code, form, context | {"is_refused": status == INVALID}, status)


@needs(Action.EDIT, DebugPartition)
def draft_test(request: Request, partition: DebugPartition) -> HttpResponse:
    drafter, dtp = Drafter(request.user, partition.run), partition.run.dtp
    form = DtpTestForm(None, dtp, drafter.draft().document(), 0)
    return show_form(request, dtp, None, form, {"run": partition.run, "notes": drafter.notes})


def show_form(
    request: Request, dtp: Dtp, code: str | None, form: DtpTestForm, context: dict[str, Any], status: int | None = None
) -> HttpResponse:
    context |= {"dtp": dtp, "tab": "dtp_tests", "code": code, "form": form}
    return show(request, "tasks/testing/form.html", context, partial="form", status=status)


@needs(Action.EDIT, Dtp)
def delete_test(request: Request, dtp: Dtp) -> HttpResponse:
    test = saving.stored_test(dtp, code := request.GET.get("test", ""))
    form = RevisionForm(posted(request), initial={"revision": saving.revision_of(test)})
    if form.is_valid():
        with refusals_in(form):
            saving.replace_test(request.user, dtp, code, None, form.cleaned_data["revision"])
            return go(request, "dtp_tests", dtp.pk, message=f"Deleted the test {code}.")
    text = "It can be restored under Changes."
    return ask(request, form, f"Delete the test {code}?", "Delete", text=text, danger=True)


@needs(Action.EDIT, Dtp)
def accept_result(request: Request, dtp: Dtp) -> HttpResponse:
    if not (result := dtp.test_results.filter(pk=whole_number(request.GET.get("result", ""))).first()):
        raise NotFound("This result has been replaced. Run the test again.")
    if request.method == "POST":
        saving.expect_actual_rows(request.user, dtp, result)
        running.start_tests(request.user, dtp, [result.code])
        return go(request, "dtp_tests", dtp.pk, message=f"The test {result.code} now expects these rows.")
    text = f"They replace the expected rows of {', '.join(saving.actual_rows(result))}. Do this only if they are right."
    return ask(request, None, f"Expect the actual rows in {result.code}?", "Expect them", text=text)


urlpatterns = [
    path("dtps/<int:pk>/tests/", list_tests, name="dtp_tests"),
    path("dtps/<int:pk>/tests/run/", run_tests, name="dtp_tests_run"),
    path("dtps/<int:pk>/tests/stop/", stop_tests, name="dtp_tests_stop"),
    path("dtps/<int:pk>/tests/edit/", edit_test, name="dtp_test_edit"),
    path("dtps/<int:pk>/tests/delete/", delete_test, name="dtp_test_delete"),
    path("dtps/<int:pk>/tests/accept/", accept_result, name="dtp_test_accept"),
    path("debug-partitions/<int:pk>/test/", draft_test, name="dtp_test_draft"),
]
