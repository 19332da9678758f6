"""The dialogs for a DTP's loops. URLs use `?loop=`, because a code such as `..` cannot be in a path."""

from django.http import HttpResponse

from tasks.definition.dtps import save_dtp
from tasks.documents.errors import DefinitionError, Place
from tasks.documents.nested_form import NestedForm
from tasks.models import Dtp
from tasks.schema.spec import DtpSpec, LoopSpec
from tasks.schema.validation import validated
from tasks.web.workbench.dtps import close_dialog
from tasks.web.workbench.saving import RevisionForm, SaveOutcome
from workspaces.errors import NotFound
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, posted, refusals_in, show

KINDS = {"for_each": "For each row of a query", "count": "A number of times", "while": "While a condition is true"}


@needs(Action.EDIT, Dtp)
def edit_loop(request: Request, dtp: Dtp) -> HttpResponse:
    """Edit the loop that `?loop=` names, or create one if that parameter is absent."""
    head = DtpSpec.model_validate(dtp.document)
    old = chosen_loop(request, head) if "loop" in request.GET else None
    shown = old or LoopSpec.model_construct(code="", for_each="")
    values = shown.model_dump(by_alias=True) | {"kind": shown.kind, "revision": dtp.revision}
    form = NestedForm.posted(request.POST) if request.method == "POST" else NestedForm(values)
    outcome = SaveOutcome(form)
    if request.method == "POST":
        with outcome.collect_errors():
            new = spec_from_form(form, [loop.code for loop in head.loops if loop is not old])
            loops = [new if loop is old else loop for loop in head.loops] if old else [*head.loops, new]
            outcome.submitted = spec = head.model_copy(update={"loops": tuple(loops)})
            saved = save_dtp(request.user, dtp, spec, form.number("revision"), {old.code: new.code} if old else {})
            warnings = [each for each in saved.warnings if each.place.path[:2] == ("loops", loops.index(new))]
            return close_dialog(request, dtp, f"Saved the loop {new.code}", warnings)
    context = {
        "title": f"Loop {old.code}" if old else "New loop",
        "form": form.in_dialog(),
        "outcome": outcome,
        "kinds": KINDS,
    }
    return show(request, "tasks/workbench/loop_form.html", context, status=outcome.status)


@needs(Action.EDIT, Dtp)
def delete_loop(request: Request, dtp: Dtp) -> HttpResponse:
    head = DtpSpec.model_validate(dtp.document)
    old, form = chosen_loop(request, head), RevisionForm(posted(request), initial={"revision": dtp.revision})
    if form.is_valid():
        with refusals_in(form):
            spec = head.model_copy(update={"loops": tuple(loop for loop in head.loops if loop is not old)})
            save_dtp(request.user, dtp, spec, form.cleaned_data["revision"])
            return close_dialog(request, dtp, f"Deleted the loop {old.code}")
    text = "A loop can be deleted only if no activity or operation belongs to it."
    return ask(request, form, f"Delete the loop {old.code}?", "Delete", text=text, danger=True)


def chosen_loop(request: Request, head: DtpSpec) -> LoopSpec:
    if loop := next((loop for loop in head.loops if loop.code == request.GET.get("loop")), None):
        return loop
    raise NotFound(f"The DTP {head.code} has no such loop. Someone may have renamed or deleted it.")


def spec_from_form(form: NestedForm, taken: list[str]) -> LoopSpec:
    kind, code = form.text("kind") if form.text("kind") in KINDS else "for_each", form.text("code").strip()
    if code in taken:
        raise DefinitionError(Place(path=("code",)), f"There is a loop {code} already. Choose another code.")
    limit = {"max_passes": form.text("max_passes")} if form.text("max_passes") else {}
    loop = validated(LoopSpec, {"code": code, kind: form.text(kind), **limit})
    if not loop.text.strip():
        raise DefinitionError(Place(path=(kind,)), "Say what the loop repeats over.")
    return loop
