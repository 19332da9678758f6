"""The dialogs for a run's actions: Cancel, Resume and Rerun from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from tasks.models import Run, Step
from tasks.runs.cancelling import cancel
from tasks.runs.report import first_failure
from tasks.runs.resuming import resume
from tasks.runs.staleness import StaleResults
from tasks.web.runs.failure import is_edited_since
from workspaces.permissions import Action
from workspaces.utilities.phrases import listed
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, posted, refusals_in


class ResumeForm(forms.Form):
    code = forms.ChoiceField(
        choices=[("frozen", "As it ran"), ("current", "Today's code, globals and uploads")],
        initial="frozen",
        widget=forms.RadioSelect,
        help_text="Choose today's code if you have fixed an activity. In production, that is the published version.",
    )

    results = forms.ChoiceField(
        label="Results whose inputs have changed",
        required=False,
        widget=forms.RadioSelect,
        choices=[("rerun", ""), ("keep", "")],
    )

    def offer_choice(self, names: list[str]) -> None:
        """Offer to rerun or keep stale results. This follows a refused resume, so the user has seen the reason."""
        if not names:
            del self.fields["results"]
            return
        field: Any = self.fields["results"]
        field.choices = [("rerun", f"Rerun from {listed(names)}"), ("keep", "Keep the results, and record that I did")]

    def suggest_code(self, run: Run, step: Step | None) -> None:
        """Suggest today's code if the activity has changed. In production, a change must be published first."""
        field, live = self.fields["code"], run.dtp.live_version
        if run.version and live and live.number != run.version:
            field.initial = "current"
            field.help_text = f"It ran version {run.version}, and version {live} is live now."
        elif step and is_edited_since(run, step):
            if run.version:
                field.help_text = f"{step} has been changed in development. Publish that first, to resume with it."
            else:
                field.initial = "current"
                field.help_text = f"{step} has been changed since this run was launched."


@needs(Action.RUN, Run)
def cancel_run(request: Request, run: Run) -> HttpResponse:
    if request.method == "POST":
        cancel(request.user, run)
        return go(request, "run_detail", run.pk)
    text = "What is running is stopped and rolled back. Activities that have succeeded keep their changes."
    return ask(request, None, f"Cancel run {run.pk}", "Cancel the run", text=text, danger=True)


@needs(Action.RUN, Run)
def resume_run(request: Request, run: Run) -> HttpResponse:
    text = "What has not succeeded runs again, with the same date and parameters. Earlier attempts are kept."
    return ask_to_resume(request, run, None, f"Resume run {run.pk}", "Resume", text)


@needs(Action.RUN, Step)
def rerun_step(request: Request, step: Step) -> HttpResponse:
    text = f"{step} runs again, with all that depends on it or has not succeeded. Earlier attempts are kept."
    return ask_to_resume(request, step.run, step, f"Rerun from {step}", "Rerun", text)


def ask_to_resume(request: Request, run: Run, step: Step | None, title: str, submit: str, text: str) -> HttpResponse:
    def resume_as_chosen(is_current: bool, steps: list[Step], keep_results: bool) -> None:
        resume(request.user, run, is_current, [step, *steps] if step else steps, keep_results)

    dialog = ResumeDialog(run, title, submit, text, resume_as_chosen, step)
    return dialog.respond(request, reverse("run_detail", args=[run.pk]))


@dataclass(frozen=True)
class ResumeDialog:
    """Asks which code to resume with and, if inputs have changed, what to do with the earlier results."""

    run: Run
    title: str
    submit: str
    text: str
    resume: Callable[[bool, list[Step], bool], None]
    """Takes whether to use today's code, further steps to rerun, and whether to keep stale results."""
    step: Step | None = None

    def respond(self, request: Request, next_url: str) -> HttpResponse:
        form = ResumeForm(posted(request))
        if not form.is_bound:
            form.suggest_code(self.run, self.step or first_failure(request.user, self.run))
        stale_names: list[str] = []
        if form.is_valid():
            is_current, results = form.cleaned_data["code"] == "current", form.cleaned_data["results"]
            with refusals_in(form):
                try:
                    self.resume(is_current, [], results == "keep")
                except StaleResults as stale:
                    stale_names = stale.names
                    if results != "rerun":
                        raise
                    self.resume(is_current, stale.steps, False)
                return go(request, next_url)
        form.offer_choice(stale_names)
        is_production = self.run.environment != request.workspace.editing_environment
        submit = self.submit + " in production" * is_production
        return ask(request, form, self.title, submit, text=self.text, danger=is_production)
