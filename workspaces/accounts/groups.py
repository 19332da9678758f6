"""Groups of users, which can be given roles."""

from django.contrib.auth.models import Group

from workspaces import audit
from workspaces.accounts.users import managing_accounts
from workspaces.errors import Refusal
from workspaces.models import User


def name_group(actor: User, group: Group, name: str) -> None:
    """Rename a group, or save a new one."""
    with managing_accounts(actor):
        if Group.objects.exclude(pk=group.pk).filter(name__iexact=name).exists():
            raise Refusal(f"There is a group {name} already. Choose another name.")
        action, detail = ("group.rename", audit.change(group, name)) if group.pk else ("group.create", "")
        group.name = name
        group.save()
        audit.record(actor, action, group, detail=detail)


def delete_group(actor: User, group: Group) -> None:
    with managing_accounts(actor):
        audit.record(actor, "group.delete", group)
        Group.objects.filter(pk=group.pk).delete()


def add_to_group(actor: User, group: Group, user: User) -> None:
    with managing_accounts(actor):
        user.groups.add(group)
        audit.record(actor, "group.add", group, detail=user.username)


def remove_from_group(actor: User, group: Group, user: User) -> None:
    with managing_accounts(actor):
        user.groups.remove(group)
        audit.record(actor, "group.remove", group, detail=user.username)
