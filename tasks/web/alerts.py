"""The pages for failure notices: a DTP's dialog and the system's webhooks."""

from typing import Any

from django import forms
from django.conf import settings
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from tasks.alerts.sending import post
from tasks.alerts.subscriptions import choose_webhooks, set_subscribed
from tasks.alerts.webhooks import delete_webhook, host_of, save_webhook
from tasks.models import Delivery, Dtp, Webhook
from workspaces.errors import NotFound, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, may
from workspaces.web.access import Request, needs, system_administrator
from workspaces.web.navigation import PANEL, administration
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show


class NoticesForm(forms.Form):
    subscribed = forms.BooleanField(label="Tell me when a scheduled run fails", required=False)

    def __init__(self, data: Any, user: User, dtp: Dtp) -> None:
        super().__init__(data, initial={"subscribed": dtp.subscriptions.filter(user=user).exists()})
        by_mail = " and by e-mail" if settings.EMAIL_HOST and user.email else ""
        self.fields[
            "subscribed"
        ].help_text = f"Also of failed triggered runs and missed deadlines. You are notified in Tierflow{by_mail}."
        if offered := dtp.workspace.webhooks.order_by("name"):
            self.fields["webhooks"] = forms.ModelMultipleChoiceField(
                offered,
                initial=list(dtp.webhooks.all()),
                required=False,
                disabled=not may(user, Action.EDIT, dtp),
                widget=forms.CheckboxSelectMultiple,
                help_text="Editors choose these for everyone. A system administrator defines them.",
            )


@needs(Action.VIEW, Dtp, post=Action.VIEW)
def edit_notices(request: Request, dtp: Dtp) -> HttpResponse:
    form = NoticesForm(posted(request), request.user, dtp)
    if not form.is_valid():
        text = "A notice names the run and the activity that failed, and links to it. It never includes the error text."
        return ask(request, form, f"Failure notices of {dtp}", "Save", text=text)
    set_subscribed(request.user, dtp, form.cleaned_data["subscribed"])
    if "webhooks" in form.changed_data:
        choose_webhooks(request.user, dtp, form.cleaned_data["webhooks"])
    if not request.htmx:
        return go(request, "dtp_detail", dtp.pk, message="Saved the failure notices.")
    return trigger_client_event(HttpResponse(), "toast", {"text": "Saved the failure notices.", "tone": "success"})


class WebhookForm(forms.Form):
    name = forms.CharField(max_length=64, help_text="Editors choose it by this name.")
    url = forms.CharField(label="URL", max_length=2000, widget=forms.TextInput({"autocomplete": "off"}))
    workspaces = forms.ModelMultipleChoiceField(
        Workspace.objects.order_by("code"),
        label="Workspaces that may use it",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, data: Any, webhook: Webhook) -> None:
        initial = {"name": webhook.name, "workspaces": webhook.workspaces.all()} if webhook.pk else {}
        super().__init__(data, initial=initial)
        self.fields["url"].required = not webhook.pk
        self.fields["url"].help_text = (
            f"Leave it empty to keep the one at {webhook.host}." if webhook.pk else "It is never shown again."
        )

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        if url:
            with refusals_in(self, "url"):
                host_of(url)
        return url


def webhook_of(pk: int) -> Webhook:
    if webhook := Webhook.objects.filter(pk=pk).first():
        return webhook
    raise NotFound(f"There is no webhook {pk}.")


@system_administrator
def list_webhooks(request: Request) -> HttpResponse:
    latest = Delivery.objects.filter(webhook=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    webhooks = Webhook.objects.annotate(uses=Count("dtps"), latest=Subquery(latest)).prefetch_related("workspaces")
    page = page_of(request, webhooks.order_by("name"))
    deliveries = Delivery.objects.in_bulk([webhook.latest for webhook in page if webhook.latest])
    rows = [(webhook, deliveries.get(webhook.latest)) for webhook in page]
    return show(request, "tasks/alerts/webhooks.html", {"page": page, "rows": rows})


@system_administrator
def edit_webhook(request: Request, pk: int | None = None) -> HttpResponse:
    webhook = Webhook() if pk is None else webhook_of(pk)
    title, form = f"Edit {webhook}" if pk else "New webhook", WebhookForm(posted(request), webhook)
    if form.is_valid():
        with refusals_in(form, "name"):
            save_webhook(request.user, webhook, **form.cleaned_data)
            return go(request, "webhook_list", message=f"Saved {webhook}.")
    return ask(request, form, title, "Save")


@system_administrator
@require_POST
def try_webhook(request: Request, pk: int) -> HttpResponse:
    webhook = webhook_of(pk)
    if error := post(webhook, {"event": "test", "text": f"This is a test of the webhook {webhook} in Tierflow."}):
        raise Refusal(f"{webhook} did not accept the test notice. {error}")
    return go(request, "webhook_list", message=f"{webhook} accepted the test notice.")


@system_administrator
def remove_webhook(request: Request, pk: int) -> HttpResponse:
    webhook = webhook_of(pk)
    if request.method == "POST":
        delete_webhook(request.user, webhook)
        return go(request, "webhook_list", message=f"Deleted {webhook}.")
    text = "DTPs will no longer send to this webhook, and its pending notices are dropped."
    return ask(request, None, f"Delete the webhook {webhook}?", "Delete", text=text, danger=True)


PANEL.append(administration("Webhooks", "webhook_list", "signal", 130))

urlpatterns = [
    path("dtps/<int:pk>/notices/", edit_notices, name="dtp_notices"),
    path("system/webhooks/", list_webhooks, name="webhook_list"),
    path("system/webhooks/new/", edit_webhook, name="webhook_create"),
    path("system/webhooks/<int:pk>/", edit_webhook, name="webhook_edit"),
    path("system/webhooks/<int:pk>/test/", try_webhook, name="webhook_test"),
    path("system/webhooks/<int:pk>/delete/", remove_webhook, name="webhook_delete"),
]
