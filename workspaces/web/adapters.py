"""Tierflow's changes to the default behaviour of django-allauth."""

import logging
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from workspaces import audit
from workspaces.accounts import users
from workspaces.models import User

logger = logging.getLogger(__name__)


def reject_sign_in(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("account_login")


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "The user name or the password is wrong.",
        "too_many_login_attempts": "There were too many failed attempts. Try again in five minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kw: Any) -> None:
        # The next page already shows that someone has signed in or out.
        if "logged_" not in message_template:
            super().add_message(request, level, message_template, *args, **kw)

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        audit.record(user, "session.refuse", user, detail="deactivated")
        return reject_sign_in(request, "This account is deactivated. Ask a system administrator.")

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        # An unknown name is often a password typed into the wrong field.
        name = User.people().filter(username__iexact=credentials.get("username")).first() or "(unknown name)"
        audit.record(name, "session.refuse", name, detail=f"wrong password, from {self.get_client_ip(request)}")

    def get_reset_password_from_key_url(self, key: str) -> str:
        return users.link_to(key)

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        users.mail_link(user, context["password_reset_url"])

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return "/"


class SingleSignOnAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Link a first sign-in to the existing account that has the same verified e-mail address."""
        if sociallogin.is_existing:
            return
        verified = [address.email.lower() for address in sociallogin.email_addresses if address.verified]
        user = User.people().filter(email__in=verified).first()
        if user is None:
            cause = f"No account has the address {verified[0]}" if verified else "It provided no verified address"
            reason = f"Signing in with {settings.OIDC_NAME} failed. {cause}. Ask a system administrator."
            raise ImmediateHttpResponse(reject_sign_in(request, reason))
        sociallogin.connect(request, user)

    def on_authentication_error(self, request: HttpRequest, *args: Any, **details: Any) -> None:
        logger.warning("Single sign-on failed: %s", details.get("exception") or details.get("error"))
        reason = f"Signing in with {settings.OIDC_NAME} failed or was cancelled. Try again."
        raise ImmediateHttpResponse(reject_sign_in(request, reason))
