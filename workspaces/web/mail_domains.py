"""The domains that exported files may be mailed to."""

from django import forms
from django.http import HttpResponse
from django.urls import path

from workspaces.accounts.recipients import allowed_domains, set_allowed_domains
from workspaces.web.access import Request, system_administrator
from workspaces.web.responses import ask, go, posted, refusals_in


class DomainsForm(forms.Form):
    domains = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 6, "placeholder": "example.com"}),
        help_text="One on each line. Any editor can then mail a workspace's data to any address there.",
    )


@system_administrator
def choose_mail_domains(request: Request) -> HttpResponse:
    form = DomainsForm(posted(request), initial={"domains": "\n".join(allowed_domains())})
    if form.is_valid():
        with refusals_in(form, "domains"):
            set_allowed_domains(request.user, form.cleaned_data["domains"].replace(",", " ").split())
            return go(request, "system_settings", message="Saved the domains.")
    return ask(request, form, "Allowed mail domains", "Save")


urlpatterns = [path("system/settings/mail-domains/", choose_mail_domains, name="system_mail_domains")]
