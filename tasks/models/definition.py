"""What analysts edit. Each `document` follows tasks.schema.spec."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from workspaces.fields import DocumentField
from workspaces.models import User, Workspace
from workspaces.permissions import GuardedQuerySet

USES = "What it refers to: global:NAME, target:CODE, reads:CODE, template:CODE, call:DTP, after:DTP/CODE and so on."


class Dtp(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="dtps", db_index=False)
    code = models.CharField(max_length=64)
    former_codes = DocumentField(default=dict, help_text="Each earlier code, with when it was given up.")
    document = DocumentField(help_text="A DtpSpec without its activities.")
    uses = ArrayField(models.TextField(), default=list, help_text=USES)
    revision = models.PositiveIntegerField(default=1, help_text="Of the document; each activity has its own.")
    saved_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", help_text="Who answers for its defaults and loops."
    )
    snapshot = models.ForeignKey(
        "Snapshot", models.SET_NULL, null=True, related_name="+", help_text="Of today's definition. A save clears it."
    )
    live_version = models.ForeignKey(
        "Version", models.SET_NULL, null=True, related_name="+", help_text="What production runs, in Dev-Prod."
    )

    workspace_path = "workspace"
    dtp_path = "pk"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        verbose_name = "DTP"
        default_permissions = ()
        permissions = [("run_dtp", "Can run this DTP"), ("edit_dtp", "Can edit this DTP")]
        constraints = [models.UniqueConstraint(fields=["workspace", "code"], name="one_dtp_a_code")]

    def __str__(self) -> str:
        return self.code


class DtpUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Dtp, models.CASCADE, related_name="user_permissions")


class DtpGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Dtp, models.CASCADE, related_name="group_permissions")


class Activity(models.Model):
    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="activities", db_index=False)
    code = models.CharField(max_length=64)
    document = DocumentField(help_text="An ActivitySpec. Every input parameter is listed, every template pinned.")
    uses = ArrayField(models.TextField(), default=list, help_text=USES)
    analyses = DocumentField(default=dict, help_text="What its SQL reads, so that no run need parse it again.")
    revision = models.PositiveIntegerField(default=1)
    saved_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    saved_at = models.DateTimeField(auto_now=True)

    workspace_path = "dtp__workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "activities"
        constraints = [models.UniqueConstraint(fields=["dtp", "code"], name="one_activity_a_code")]
        indexes = [GinIndex(fields=["uses"], name="activity_uses")]

    def __str__(self) -> str:
        return self.code


class Template(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="templates", db_index=False)
    code = models.CharField(max_length=64)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "code"], name="one_template_a_code")]

    def __str__(self) -> str:
        return self.code


class TemplateVersion(models.Model):
    template = models.ForeignKey(Template, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    document = DocumentField(help_text="A TemplateSpec.")
    saved_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    saved_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["template", "number"], name="one_template_version")]
