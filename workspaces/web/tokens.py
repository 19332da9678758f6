"""A person's own API tokens."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.views.decorators.cache import never_cache

from workspaces.accounts.tokens import MAX_DAYS, create_token, revoke_token
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import USER_MENU, Link
from workspaces.web.responses import ask, go, posted, refusals_in, show


class TokenForm(forms.Form):
    name = forms.CharField(max_length=64, help_text="What will use it, such as “Nightly export”.")
    days = forms.TypedChoiceField(
        label="Expires after", coerce=int, initial=90, choices=[(n, f"{n} days") for n in (7, 30, 90, MAX_DAYS)]
    )


@signed_in
def list_tokens(request: Request) -> HttpResponse:
    return show(request, "workspaces/tokens/list.html", {"tokens": request.user.tokens.order_by("-pk")})


@signed_in
@never_cache
def new_token(request: Request) -> HttpResponse:
    form = TokenForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            key = create_token(request.user, **form.cleaned_data)
            return show(request, "workspaces/tokens/key.html", {"key": key, "title": "Your new token"})
    return ask(request, form, "New API token", "Create", text="Anyone who has it can act with your permissions.")


@signed_in
def end_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=pk)
    if request.method == "POST":
        revoke_token(request.user, token)
        return go(request, "token_list", message=f"Revoked {token}.")
    return ask(request, None, f"Revoke {token}?", "Revoke", text="Whatever uses it stops working at once.", danger=True)


USER_MENU.append(Link("API tokens", "token_list", "command-line", 30))

urlpatterns = [
    path("tokens/", list_tokens, name="token_list"),
    path("tokens/new/", new_token, name="token_create"),
    path("tokens/<int:pk>/revoke/", end_token, name="token_revoke"),
]
