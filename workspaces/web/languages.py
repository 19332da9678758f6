"""The system's active languages, and each person's choice among them."""

from django import forms
from django.http import HttpResponse
from django.urls import path

from workspaces.accounts.languages import NAMES, active_languages, set_languages
from workspaces.accounts.recipients import allowed_domains
from workspaces.web.access import Request, signed_in, system_administrator
from workspaces.web.navigation import PANEL, USER_MENU, Link, administration
from workspaces.web.responses import ask, go, posted, show


class LanguagesForm(forms.Form):
    default = forms.ChoiceField(
        label="Default language",
        choices=NAMES.items(),
        help_text="Shown where a description is missing in the reader's language.",
    )
    others = forms.MultipleChoiceField(
        label="Other active languages",
        choices=NAMES.items(),
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "many"}),
    )


class OwnLanguageForm(forms.Form):
    language = forms.ChoiceField(
        label="Show descriptions in",
        choices=lambda: list(active_languages().items()),
        help_text="A system administrator chooses which languages are offered.",
    )


@system_administrator
def choose_languages(request: Request) -> HttpResponse:
    default, *others = active_languages()
    form = LanguagesForm(posted(request), initial={"default": default, "others": others})
    if form.is_valid():
        set_languages(request.user, **form.cleaned_data)
        return go(request, "system_settings", message="Saved the languages.")
    return show(
        request, "workspaces/system_settings.html", {"form": form, "domains": allowed_domains()}, partial="form"
    )


@signed_in
def choose_own_language(request: Request) -> HttpResponse:
    form = OwnLanguageForm(posted(request), initial={"language": request.user.language})
    if form.is_valid():
        request.user.language = form.cleaned_data["language"]
        request.user.save(update_fields=["language"])
        return go(request, "home", message="Saved your language.")
    return ask(request, form, "Your language", "Save")


PANEL.append(administration("System settings", "system_settings", "cog-6-tooth", 190))
USER_MENU.append(Link("Language", "own_language", "language", 10))

urlpatterns = [
    path("system/settings/", choose_languages, name="system_settings"),
    path("accounts/language/", choose_own_language, name="own_language"),
]
