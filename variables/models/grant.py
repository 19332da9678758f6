"""Grants of permission to use a controlled global, and requests for them."""

from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db import models
from django.db.models import Q
from django.utils import timezone
from guardian.models import UserObjectPermissionBase

from variables.models.global_variable import GlobalVariable
from workspaces.models import User, Workspace

Account = User | Group | Workspace
"""A person, the members of a group, or a workspace's production account."""

MAX_REASON = 128
MAX_COMMENT = 500
ACCOUNT_FIELDS = ("user", "group", "workspace")
ONE_ACCOUNT = Q(user=None, group=None) ^ Q(user=None, workspace=None) ^ Q(group=None, workspace=None)
ONE_ACCOUNT &= ~Q(user=None, group=None, workspace=None)


def account_fields(account: Account) -> dict[str, Any]:
    return {str(account._meta.model_name): account}


def account_name(account: Account) -> str:
    if isinstance(account, Workspace):
        return f"the production account of {account}"
    return f"the group {account}" if isinstance(account, Group) else str(account)


class ForAccount(models.Model):
    user = models.ForeignKey(User, models.CASCADE, null=True)
    group = models.ForeignKey(Group, models.CASCADE, null=True)
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True)
    until = models.DateField(null=True, help_text="The last day. None: no end.")

    class Meta:
        abstract = True

    @property
    def account(self) -> Account:
        account = self.user or self.group or self.workspace
        assert account
        return account


class Grant(ForAccount, UserObjectPermissionBase):  # type: ignore[misc]
    """A django-guardian object permission with an end date, for one account."""

    content_object = models.ForeignKey(GlobalVariable, models.CASCADE, related_name="grants", db_index=False)
    permission = models.ForeignKey(  # type: ignore[assignment]
        Permission, models.CASCADE, null=True, db_index=False, help_text="Taken away once the expiry is announced."
    )
    expires_at = models.DateTimeField(null=True, db_index=True)
    warned = models.BooleanField(default=False, help_text="The coming expiry was announced.")
    granted_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    granted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        constraints = [
            models.CheckConstraint(condition=ONE_ACCOUNT, name="a_grant_has_one_account"),
            models.UniqueConstraint(
                fields=["content_object", *ACCOUNT_FIELDS], nulls_distinct=False, name="one_grant_an_account"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.content_object} for {account_name(self.account)}"

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class PermissionRequest(ForAccount):
    """A request for one variable. Each variable gets its own request, because owners decide separately."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"
        LAPSED = "lapsed"

    variable = models.ForeignKey(GlobalVariable, models.CASCADE, related_name="requests")
    requester = models.ForeignKey(User, models.PROTECT, related_name="+")
    reason = models.CharField(max_length=MAX_REASON)
    needed_in = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="+")
    needed_for = models.TextField(blank=True, help_text="The activity that it was asked from, as dtp/code.")
    expires_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=9, choices=State, default=State.PENDING)
    decided_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    comment = models.CharField(max_length=MAX_COMMENT, blank=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.CheckConstraint(condition=ONE_ACCOUNT, name="a_request_has_one_account"),
            models.UniqueConstraint(
                fields=["variable", *ACCOUNT_FIELDS],
                condition=Q(state="pending"),
                nulls_distinct=False,
                name="one_pending_request",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.variable} for {account_name(self.account)}"
