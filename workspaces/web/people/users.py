from django import forms
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path, reverse

from workspaces.accounts import users
from workspaces.accounts.members import workspace_roles
from workspaces.models import User
from workspaces.web.access import Request, system_administrator
from workspaces.web.navigation import PANEL, SEARCH, Hit, SearchProvider, administration
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show


class UserForm(forms.Form):
    full_name = forms.CharField(max_length=150, required=False)
    email = forms.EmailField(
        label="E-mail",
        max_length=254,
        required=False,
        help_text="For notifications, password reset and single sign-on.",
    )
    is_administrator = forms.BooleanField(
        label="System administrator",
        required=False,
        help_text="Manages accounts, and may do anything in any workspace.",
    )


class InvitationForm(UserForm):
    name = forms.CharField(label="User name", max_length=150, help_text="Letters, digits and @ . + - _")
    field_order = ["name"]


@system_administrator
def list_users(request: Request) -> HttpResponse:
    page = page_of(request, matching_users(request.GET.get("q", "").strip()).prefetch_related("groups"))
    return show(request, "workspaces/people/users.html", {"page": page}, partial="results")


@system_administrator
def show_user(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=pk)
    context = {"person": person, "page": page_of(request, workspace_roles(person))}
    return show(request, "workspaces/people/user.html", context)


@system_administrator
def invite_user(request: Request) -> HttpResponse:
    form = InvitationForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            return _send_and_show_link(request, users.create_user(request.user, **form.cleaned_data))
    return ask(request, form, "Invite a user", "Invite")


@system_administrator
def edit_user(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=pk)
    saved = {"full_name": person.first_name, "email": person.email, "is_administrator": person.is_superuser}
    form = UserForm(posted(request), initial=saved)
    if form.is_valid():
        with refusals_in(form):
            users.update_user(request.user, person, **form.cleaned_data)
            return go(request, "user_detail", pk, message=f"Saved {person}.")
    return ask(request, form, f"Edit {person}", "Save")


@system_administrator
def renew_link(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=pk)
    if request.method == "POST":
        return _send_and_show_link(request, person)
    text = "Whoever opens the link chooses this account's password. Earlier links stop working."
    return ask(request, None, f"New password link for {person}", "Make the link", text=text)


def _send_and_show_link(request: Request, person: User) -> HttpResponse:
    link = users.password_link(request.user, person)
    context = {"person": person, "link": link, "is_sent": users.mail_link(person, link)}
    return show(request, "workspaces/people/link.html", context | {"title": f"Password link for {person}"})


def matching_users(text: str) -> QuerySet[User]:
    matches = Q(username__icontains=text) | Q(first_name__icontains=text) | Q(email__icontains=text)
    return User.people().filter(matches).order_by(Lower("username"))


def find_users(user: User, text: str, limit: int) -> list[Hit]:
    found = matching_users(text)[:limit] if user.is_superuser else ()
    return [Hit(each.username, reverse("user_detail", args=[each.pk]), each.first_name) for each in found]


PANEL.append(administration("Users", "user_list", "user", 100))
SEARCH.append(SearchProvider("Users", "user", 90, find_users))

urlpatterns = [
    path("system/users/", list_users, name="user_list"),
    path("system/users/invite/", invite_user, name="user_invite"),
    path("system/users/<int:pk>/", show_user, name="user_detail"),
    path("system/users/<int:pk>/edit/", edit_user, name="user_edit"),
    path("system/users/<int:pk>/link/", renew_link, name="user_link"),
]
