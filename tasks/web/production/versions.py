"""The pages that publish a DTP, list its versions and go back to an earlier version."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from django import forms
from django.http import HttpResponse

from tasks.definition.freezing import snapshots_by_code
from tasks.definition.history import Difference
from tasks.models import Dtp, Version
from tasks.production import publishing
from tasks.production.earlier_versions import earlier_release
from tasks.production.four_eyes import objection_to
from tasks.production.publish_requests import MAX_NOTE, open_request
from tasks.production.publishing import Consent
from tasks.production.release_tests import FailedTests, tested_dtps
from tasks.production.releases import Release, compare, documents_of
from tasks.schema.yaml_text import as_yaml
from workspaces.datasets.losses import DataLoss
from workspaces.errors import Refusal
from workspaces.permissions import Action, may
from workspaces.utilities.phrases import listed
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.diff import difference
from workspaces.web.responses import go, page_of, posted, show, wants_partial

LISTED = 10
QUICK_ACTIVITIES = 300
"""The checks of a release plan and review every activity. More of them would delay the page."""


class ReleaseForm(forms.Form):
    note = forms.CharField(required=False, max_length=MAX_NOTE, help_text="What is new in this version.")
    fingerprint = forms.CharField(widget=forms.HiddenInput)
    breaking = forms.BooleanField(required=False, label="Continue, although these may fail")
    data_loss = forms.BooleanField(required=False, label="Continue, and lose these values permanently")
    callers = forms.BooleanField(required=False, label="Publish these callers too")
    queued_runs = forms.ChoiceField(
        required=False,
        widget=forms.RadioSelect,
        choices=[("move", "Move them to the restored version"), ("cancel", "Cancel them")],
    )

    def __init__(self, data: Any, release: Release) -> None:
        super().__init__(data)
        self.columns: dict[str, tuple[str, str]] = {}
        for code, (lost, gained) in ({} if release.restored else publishing.renamable(release)).items():
            for column in lost if gained else ():
                name = f"column_{len(self.columns)}"
                choices = [("", "Drop it"), *((each, f"Rename it to {each}") for each in gained)]
                label = f"The column {column} of {code}"
                self.fields[name] = forms.ChoiceField(label=label, choices=choices, required=False)
                self.columns[name] = code, column

    def renamings(self) -> list[forms.BoundField]:
        return [self[name] for name in self.columns]

    def consent(self) -> Consent:
        chosen, renames = self.cleaned_data, defaultdict[str, dict[str, str]](dict)
        for name, (code, column) in self.columns.items():
            if chosen[name]:
                renames[code][column] = chosen[name]
        return Consent(
            chosen["data_loss"],
            chosen["breaking"],
            dict(renames),
            chosen["fingerprint"],
            chosen["callers"],
            chosen["queued_runs"] or None,
        )


@needs(Action.VIEW, Dtp)
def list_versions(request: Request, dtp: Dtp) -> HttpResponse:
    page = page_of(request, dtp.versions.select_related("published_by").defer("datasets").order_by("-number"))
    release = publishing.next_release(dtp) if dtp.workspace.is_dev_prod else None
    return show(request, "tasks/production/versions.html", {"dtp": dtp, "page": page, "release": release})


@needs(Action.VIEW, Version)
def show_version(request: Request, version: Version) -> HttpResponse:
    before = version.dtp.versions.filter(number__lt=version.number).order_by("-number").first()
    changes = compare(documents_of(before.snapshots) if before else {}, documents_of(version.snapshots))
    context = {"dtp": version.dtp, "tab": "version_list", "version": version, "before": before}
    return show(request, "tasks/production/version.html", context | paged(request, changes))


@needs(Action.VIEW, Dtp, post=Action.ADMINISTER)
def publish_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    """Review and publish a DTP. Every member sees the checks, so an editor can fix errors before asking an admin."""
    if not dtp.workspace.is_dev_prod and request.method != "POST":
        return go(request, "version_list", dtp.pk)

    def perform(form: ReleaseForm) -> str:
        version, done = publishing.publish(request.user, dtp, form.cleaned_data["note"], form.consent(), short_wait())
        outcome = "Production runs" if done.is_live else "Published"
        return f"{outcome} version {version}.{consequences(done, form.consent())}"

    release = publishing.next_release(dtp)
    # The template calls these, so a publication that succeeds does not wait for them.
    findings = {"warnings": publishing.warnings_of, "empty": empty_datasets}
    return review(request, release, perform, {name: cache(partial(find, release)) for name, find in findings.items()})


def empty_datasets(release: Release) -> list[str]:
    """Return the datasets that are new to production and that no activity of the release writes."""
    summaries = (each.summary for each in snapshots_by_code(release.snapshots).values())
    targets = {activity.get("target") for summary in summaries for activity in summary["activities"].values()}
    return [each.code for each in release.datasets if each.code not in release.shapes and each.code not in targets]


@needs(Action.VIEW, Version, post=Action.ADMINISTER)
def go_back_to(request: Request, version: Version) -> HttpResponse:
    def perform(form: ReleaseForm) -> str:
        done = publishing.go_back(request.user, version, form.consent(), short_wait())
        return f"Production runs version {version} again.{consequences(done, form.consent())}"

    return review(request, earlier_release(version.dtp, version), perform, {"version": version})


def consequences(release: Release, consent: Consent) -> str:
    text = ""
    if callers := listed([each.dtp.code for each in release.callers]):
        text += f" Published its callers: {callers}." if consent.callers else f" Its callers are unchanged: {callers}."
    if release.settled:
        text += f" Queued runs {'cancelled' if consent.queued_runs == 'cancel' else 'moved'}: {len(release.settled):,}."
    return text


def review(
    request: Request, release: Release, perform: Callable[[ReleaseForm], str], context: dict[str, Any]
) -> HttpResponse:
    form, asked = ReleaseForm(posted(request), release), open_request(release.dtp, release.restored)
    if asked:
        form.initial = {"note": asked.note, "callers": asked.with_callers}
    try:
        if form.is_valid():
            return go(request, "version_list", release.dtp.pk, message=perform(form))
    except DataLoss as loss:
        context["losses"] = loss.losses
    except publishing.Breaking:
        form.add_error("breaking", "Confirm this, or change the DTP.")
    except publishing.RunsAreQueued:
        form.add_error("queued_runs", "Choose what happens to the queued runs.")
    except FailedTests as failed:
        form.add_error(None, failed.summary)
        context["failed_tests"] = failed.results[:LISTED]
    except Refusal as refusal:
        form.add_error(None, str(refusal))
    context |= {"dtp": release.dtp, "tab": "version_list", "release": release, "form": form}
    is_admin = may(request.user, Action.ADMINISTER, release.dtp)
    objection = objection_to(request.user, release, with_callers=release.is_live) if is_admin else ""
    context |= {"asked": asked, "objection": objection, "may_publish": is_admin and not objection}
    if not release.restored:
        context["test_count"] = sum(len(dtp.document["tests"]) for dtp in tested_dtps(release))
    else:
        context["queued"] = [(each.dtp, n) for each in [release, *release.callers] if (n := each.queued_runs.count())]
    context |= paged(request, release.changes + release.view_changes) | {"is_pending": must_wait(request, release)}
    status = 422 if form.is_bound else None
    return show(request, "tasks/production/release.html", context, partial="results", status=status)


def must_wait(request: Request, release: Release) -> bool:
    """Return whether the difference should appear before the checks.

    The form then comes with the difference again, so that its fingerprint is that of what the user sees.
    """
    if request.method == "POST" or wants_partial(request):
        return False
    return (
        sum(len(each.summary["activities"]) for each in snapshots_by_code(release.snapshots).values())
        > QUICK_ACTIVITIES
    )


def paged(request: Request, changes: list[Difference]) -> dict[str, Any]:
    page = page_of(request, changes, LISTED)
    texts = ([as_yaml(side) if side else "" for side in (change.before, change.after)] for change in page)
    return {"page": page, "changes": [(change, difference(*pair)) for change, pair in zip(page, texts, strict=True)]}
