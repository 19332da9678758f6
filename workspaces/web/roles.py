"""The page that lists users and groups with their roles, for both workspaces and DTPs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpResponse

from workspaces.accounts.members import Member, all_display_names, display_name, find_member, roles_through_groups
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.permissions import ROLES, Action, may
from workspaces.web.access import Request
from workspaces.web.forms import Suggestions
from workspaces.web.responses import ask, confirmation, go, page_of, posted, refusals_in, show

NO_ROLE = "none"
ROLE_DESCRIPTIONS = {
    "viewer": "sees definitions, runs and data",
    "operator": "also runs, backfills and cancels",
    "editor": "also edits, loads and debugs",
    "admin": "also manages members, publishes and shares",
}


class RoleForm(forms.Form):
    member = forms.CharField(
        label="User or group",
        max_length=160,
        widget=Suggestions(all_display_names),
        help_text="A user's name, or “group” and a group's name.",
    )

    def __init__(self, data: Any, roles: Sequence[str], allow_removal: bool = False) -> None:
        super().__init__(data)
        choices = [(role, f"{role.capitalize()}: {ROLE_DESCRIPTIONS[role]}") for role in roles] + [
            (NO_ROLE, "")
        ] * allow_removal
        self.fields["role"] = forms.ChoiceField(choices=choices, initial=roles[0], widget=forms.RadioSelect)


@dataclass(frozen=True)
class RolesPage:
    request: Request
    url: str
    add_url: str
    roles: Sequence[str]
    set_role: Callable[[Member, str | None], None]
    held: dict[Member, str]

    def show(self, template: str, context: dict[str, Any]) -> HttpResponse:
        text = self.request.GET.get("q", "").strip().casefold()
        rows = [(display_name(each), each, role) for each, role in self.held.items() if text in _search_text(each)]
        rows.sort(key=lambda row: (isinstance(row[1], User), row[0].casefold()))
        meanings = {role: ROLE_DESCRIPTIONS[role] for role in self.roles}
        context |= {"page": page_of(self.request, rows), "meanings": meanings, "add_url": self.add_url}
        return show(self.request, template, context, partial="results")

    def add(self, heading: str) -> HttpResponse:
        form = RoleForm(posted(self.request), self.roles)
        if form.is_valid():
            with refusals_in(form, "member"):
                return self._assign(form.cleaned_data["member"], form.cleaned_data["role"], self.url, is_new=True)
        return ask(self.request, form, heading, "Add")

    def change(self) -> HttpResponse:
        form = RoleForm(self.request.POST, self.roles, allow_removal=True)
        if not form.is_valid():
            raise Refusal("The request is missing a member or a role. Reload the page and choose again.")
        role = form.cleaned_data["role"]
        return self._assign(
            form.cleaned_data["member"], None if role == NO_ROLE else role, self.request.get_full_path()
        )

    def _assign(self, name: str, role: str | None, next_url: str, is_new: bool = False) -> HttpResponse:
        member = find_member(name)
        name, earlier, remains = display_name(member), self.held.get(member), self._remaining_role(member, role)
        replaced = (
            f"{name} is {earlier} already, and would become {role}." if is_new and earlier not in (None, role) else ""
        )
        title, submit = (f"Make {name} {role}?", "Change the role") if role else (f"Remove {name}?", "Remove")
        if question := confirmation(self.request, title, submit, f"{replaced} {remains}".strip()):
            return question
        self.set_role(member, role)
        has_left = not may(self.request.user, Action.VIEW, self.request.workspace)
        message = f"{name} is now {role}." if role else f"Removed {name}."
        return go(self.request, "home" if has_left else next_url, message=f"{message} {remains}".strip())

    def _remaining_role(self, member: Member, role: str | None) -> str:
        """Describe a stronger role that the member keeps through a group, or return an empty text."""
        strength = [None, *ROLES].index
        through_groups = roles_through_groups(self.held, member)
        group, kept = max(through_groups.items(), key=lambda each: strength(each[1]), default=(None, None))
        return f"{member} stays {kept} through the group {group}." if strength(kept) > strength(role) else ""


def _search_text(member: Member) -> str:
    return f"{display_name(member)} {getattr(member, 'first_name', '')}".casefold()
