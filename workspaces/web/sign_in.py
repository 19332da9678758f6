"""The views of django-allauth that Tierflow offers. Sign-up and changing one's own address are not offered."""

from typing import Any

import requests
from allauth.account import signals, views
from allauth.account.adapter import get_adapter
from allauth.socialaccount.providers.openid_connect import views as single_sign_on
from django.conf import settings
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path, re_path
from django.utils.http import base36_to_int
from django.views.decorators.http import require_POST

from workspaces import audit
from workspaces.accounts.users import LINK_PATH
from workspaces.models import User
from workspaces.web.access import View, public, signed_in
from workspaces.web.adapters import reject_sign_in
from workspaces.web.navigation import USER_MENU, Link


@receiver(signals.user_logged_in)
def record_sign_in(request: HttpRequest, user: User, sociallogin: object = None, **signal: Any) -> None:
    how = "single sign-on" if sociallogin else "password"
    audit.record(user, "session.sign_in", user, detail=f"{how}, from {get_adapter().get_client_ip(request)}")


@receiver(signals.user_logged_out)
def record_sign_out(user: User, **signal: Any) -> None:
    audit.record(user, "session.sign_out", user)


@receiver([signals.password_changed, signals.password_reset, signals.password_set])
def record_new_password(user: User, **signal: Any) -> None:
    audit.record(user, "user.password", user)


@public
@require_POST
def start_single_sign_on(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = single_sign_on.login(request, provider_id)
    except requests.RequestException:
        return reject_sign_in(request, f"Cannot reach {settings.OIDC_NAME}. Try again, or ask a system administrator.")
    return response


@public
def open_password_link(request: HttpRequest, uidb36: str, key: str) -> HttpResponseBase:
    # The library would sign the user out without a word, though administrators often open a link only to check it.
    if request.user.is_authenticated and request.user.pk != base36_to_int(uidb36):
        return render(request, "account/other_account.html")
    return _page(views.PasswordResetFromKeyView, "link")(request, uidb36=uidb36, key=key)


def _page(view: Any, template: str) -> View:
    offers = {"single_sign_on": settings.OIDC_URL and settings.OIDC_NAME, "sends_mail": bool(settings.EMAIL_HOST)}
    page: View = view.as_view(template_name=f"account/{template}.html", extra_context=offers)
    return page


USER_MENU.append(Link("Change password", "account_change_password", "key", 20))

_provider = {"provider_id": settings.OIDC_PROVIDER_ID}
urlpatterns = [
    path("accounts/login/", public(_page(views.LoginView, "sign_in")), name="account_login"),
    path("accounts/logout/", public(require_POST(views.logout)), name="account_logout"),
    path("accounts/password/", signed_in(_page(views.PasswordChangeView, "password")), name="account_change_password"),
    path("accounts/password/set/", signed_in(_page(views.PasswordSetView, "password")), name="account_set_password"),
    path("accounts/password/reset/", public(_page(views.PasswordResetView, "forgot")), name="account_reset_password"),
    path(
        "accounts/password/sent/",
        public(_page(views.PasswordResetDoneView, "sent")),
        name="account_reset_password_done",
    ),
    re_path(
        rf"^{LINK_PATH}(?P<uidb36>[0-9a-z]{{1,12}})-(?P<key>[\w-]+)/$",
        open_password_link,
        name="account_reset_password_from_key",
    ),
    path("accounts/sso/", start_single_sign_on, _provider, name="openid_connect_login"),
    path("accounts/sso/callback/", public(single_sign_on.callback), _provider, name="openid_connect_callback"),
]
