"""Deactivating an account, and taking over the work that would stop with it."""

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from workspaces.accounts import users
from workspaces.models import User
from workspaces.web.access import Request, system_administrator
from workspaces.web.responses import ask, go, posted, show

DIALOG = "workspaces/people/deactivate.html"


class DeactivationForm(forms.Form):
    take_over = forms.BooleanField(
        required=False,
        label="Take over this work",
        help_text="It then runs with your permissions, as if you had saved it. Its history still names its author.",
    )


@system_administrator
def activate(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=pk)
    if request.method == "POST":
        users.set_active(request.user, person, True)
        return go(request, "user_detail", pk, message=f"Activated {person}.")
    return ask(
        request, None, f"Activate {person}?", "Activate", text="They can sign in again, with the roles they had."
    )


@system_administrator
def deactivate(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=pk)
    form = DeactivationForm(posted(request))
    if form.is_valid():
        with transaction.atomic():
            users.set_active(request.user, person, False)
            if form.cleaned_data["take_over"]:
                users.take_over(request.user, person)
        return go(request, "user_detail", pk, message=f"Deactivated {person}.")
    context = {"title": f"Deactivate {person}?", "submit": "Deactivate", "danger": True, "form": form}
    return show(request, DIALOG, context | {"person": person, "work": users.work_that_needs(person)})


@system_administrator
def take_over(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=pk)
    if request.method == "POST":
        users.take_over(request.user, person)
        return go(request, "user_detail", pk, message=f"The work of {person} now runs with your permissions.")
    context = {"title": f"Take over the work of {person}?", "submit": "Take over", "person": person}
    return show(request, DIALOG, context | {"work": users.work_that_needs(person)})


urlpatterns = [
    path("system/users/<int:pk>/activate/", activate, name="user_activate"),
    path("system/users/<int:pk>/deactivate/", deactivate, name="user_deactivate"),
    path("system/users/<int:pk>/take-over/", take_over, name="user_take_over"),
]
