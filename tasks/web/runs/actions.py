"""Cancel, Resume and Rerun from here."""

from django import forms
from django.http import HttpResponse

from tasks.models import Run, Step
from tasks.runs.cancelling import cancel
from tasks.runs.report import first_failure
from tasks.runs.resuming import resume
from tasks.web.runs.failure import is_mended
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, posted, refusals_in


class ResumeForm(forms.Form):
    code = forms.ChoiceField(
        choices=[("frozen", "As it ran"), ("current", "Today's code, globals and uploads")],
        initial="frozen",
        widget=forms.RadioSelect,
        help_text="Choose today's code if you have mended an activity. In production, that is the published version.",
    )

    def advise(self, run: Run, concerned: Step | None) -> None:
        """Offer today's code where someone has mended it. Edits reach production only by a publish."""
        field, live = self.fields["code"], run.dtp.live_version
        if run.version and live and live.number != run.version:
            field.initial = "current"
            field.help_text = f"It ran version {run.version}, and version {live} is live now."
        elif concerned and is_mended(run, concerned):
            if run.version:
                field.help_text = f"{concerned} has been changed in development. Publish that first, to resume with it."
            else:
                field.initial = "current"
                field.help_text = f"{concerned} has been changed since this run was launched."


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
    text = f"{step} runs again, with all that follows from it or has not succeeded. Earlier attempts are kept."
    return ask_to_resume(request, step.run, step, f"Rerun from {step}", "Rerun", text)


def ask_to_resume(request: Request, run: Run, step: Step | None, title: str, submit: str, text: str) -> HttpResponse:
    form = ResumeForm(posted(request))
    if not form.is_bound:
        form.advise(run, step or first_failure(request.user, run))
    if form.is_valid():
        with refusals_in(form):
            resume(request.user, run, form.cleaned_data["code"] == "current", step)
            if run.backfill_id and "calendar" in request.GET:
                return go(request, "backfill_detail", run.backfill_id)
            return go(request, "run_detail", run.pk)
    is_production = run.environment != request.workspace.editing_environment
    return ask(request, form, title, submit + " in production" * is_production, text=text, danger=is_production)
