from django import forms
from django.contrib.auth.models import Group
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.views.decorators.http import require_POST

from workspaces.accounts import groups
from workspaces.accounts.members import active_names, find_member, workspace_roles
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.web.access import Request, system_administrator
from workspaces.web.forms import Suggestions
from workspaces.web.navigation import PANEL, administration
from workspaces.web.people.users import matching_users
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show


class NameForm(forms.Form):
    name = forms.CharField(max_length=150)


class PersonForm(forms.Form):
    name = forms.CharField(label="User name", max_length=150, widget=Suggestions(active_names))


@system_administrator
def list_groups(request: Request) -> HttpResponse:
    found = Group.objects.filter(name__icontains=request.GET.get("q", "").strip())
    page = page_of(request, found.annotate(size=Count("user")).order_by(Lower("name")))
    return show(request, "workspaces/people/groups.html", {"page": page}, partial="results")


@system_administrator
def show_group(request: Request, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    page = page_of(request, matching_users(request.GET.get("q", "").strip()).filter(groups=group))
    context = {"group": group, "page": page, "roles": workspace_roles(group)}
    return show(request, "workspaces/people/group.html", context, partial="results")


@system_administrator
def name_group(request: Request, pk: int | None = None) -> HttpResponse:
    group = Group() if pk is None else get_object_or_404(Group, pk=pk)
    form = NameForm(posted(request), initial={"name": group.name})
    if form.is_valid():
        with refusals_in(form, "name"):
            groups.name_group(request.user, group, form.cleaned_data["name"])
            return go(request, "group_detail", group.pk)
    return ask(request, form, "Rename the group" if pk else "New group", "Save")


@system_administrator
def delete_group(request: Request, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    if request.method == "POST":
        groups.delete_group(request.user, group)
        return go(request, "group_list", message=f"Deleted {group}.")
    text = "Its members lose the roles that they have through it. Their accounts stay."
    return ask(request, None, f"Delete the group {group}?", "Delete", text=text, danger=True)


@system_administrator
def add_person(request: Request, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    form = PersonForm(posted(request))
    if form.is_valid():
        with refusals_in(form, "name"):
            person = find_member(form.cleaned_data["name"])
            if not isinstance(person, User):
                raise Refusal("A group contains people, not other groups. Type a user's name.")
            groups.add_to_group(request.user, group, person)
            return go(request, "group_detail", pk, message=f"Added {person}.")
    return ask(request, form, f"Add a person to {group}", "Add")


@system_administrator
@require_POST
def remove_person(request: Request, pk: int, user_id: int) -> HttpResponse:
    person = get_object_or_404(User.people(), pk=user_id, groups=pk)
    groups.remove_from_group(request.user, get_object_or_404(Group, pk=pk), person)
    return go(request, "group_detail", pk, message=f"Removed {person}.")


PANEL.append(administration("Groups", "group_list", "user-group", 110))

urlpatterns = [
    path("system/groups/", list_groups, name="group_list"),
    path("system/groups/new/", name_group, name="group_create"),
    path("system/groups/<int:pk>/", show_group, name="group_detail"),
    path("system/groups/<int:pk>/rename/", name_group, name="group_rename"),
    path("system/groups/<int:pk>/delete/", delete_group, name="group_delete"),
    path("system/groups/<int:pk>/add/", add_person, name="group_add"),
    path("system/groups/<int:pk>/remove/<int:user_id>/", remove_person, name="group_remove"),
]
