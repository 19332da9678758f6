from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models

from workspaces.errors import Refusal
from workspaces.fields import DocumentField
from workspaces.models.workspace import Environment, Workspace
from workspaces.permissions import GuardedQuerySet

RULES = ("required", "values", "references")


class Dataset(models.Model):
    """A table's definition in one environment. Production may differ from development until the next publish."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="datasets", db_index=False)
    environment = models.CharField(max_length=4, choices=Environment)
    code = models.CharField(max_length=63)
    description = models.TextField(blank=True, default="")
    columns = DocumentField(default=dict, help_text="Name to type, in order, without the typology column.")
    column_properties = DocumentField(default=dict, help_text="By column: what it has besides its type, if anything.")
    key = ArrayField(models.TextField(), default=list)
    typologies = ArrayField(models.TextField(), default=list)
    history = models.JSONField(default=int, help_text="For how many days it keeps what activities change, or forever.")
    indexes = models.JSONField(default=list, help_text="The columns of each index.")
    partition_by = models.TextField(blank=True, default="")
    files = DocumentField(null=True, help_text="For a file dataset: its store, pattern and options.")
    view = models.TextField(blank=True, default="", help_text="For a view: its query.")
    view_reads = ArrayField(models.TextField(), default=list, help_text="The datasets that a view's query names.")
    view_changed_at = models.DateTimeField(null=True, help_text="When a view got its present query and columns.")
    columns_from_query = models.BooleanField(default=False)
    seed = models.BooleanField(default=False, help_text="Whether its rows are part of its definition.")
    revision = models.PositiveIntegerField(default=1)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "environment", "code"], name="one_dataset_a_code")]
        indexes = [
            models.Index(fields=["workspace"], condition=models.Q(files__isnull=False), name="file_datasets"),
            models.Index(fields=["workspace"], condition=~models.Q(view=""), name="views"),
        ]

    def __str__(self) -> str:
        return self.code

    @property
    def column_descriptions(self) -> dict[str, str]:
        described = ((name, each.get("description")) for name, each in self.column_properties.items())
        return {name: text for name, text in described if text and name in self.columns}

    @property
    def has_own_rows(self) -> bool:
        return not (self.files or self.view)

    @property
    def rules(self) -> dict[str, dict[str, Any]]:
        """The rules of each column that has any."""
        own = (
            (name, {key: each[key] for key in RULES if key in each}) for name, each in self.column_properties.items()
        )
        return {name: rules for name, rules in own if rules and name in self.columns}

    @property
    def referenced(self) -> set[str]:
        """The codes of the datasets that its columns' rules reference."""
        return {own["references"].partition(".")[0] for own in self.column_properties.values() if "references" in own}

    def require_own_rows(self) -> None:
        if self.view:
            raise Refusal(f"{self} is a view, so it has no rows of its own. Choose one of the datasets that it reads.")
        if self.files:
            raise Refusal(f"{self} is a file dataset, so it is read-only. Change its files, or choose another dataset.")


class Share(models.Model):
    """A dataset that another workspace may read. It refers to the code, so it applies to both environments."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="shares")
    dataset = models.CharField(max_length=63)
    guest = models.ForeignKey(Workspace, models.CASCADE, related_name="shares_received")

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "dataset", "guest"], name="one_share_a_guest")]


class FilledColumns(models.Model):
    """The columns of a dataset that loadings by name fill from one source. See workspaces.datasets.matching."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+", db_index=False)
    source = models.TextField()
    filled = ArrayField(models.TextField())
    unfilled = ArrayField(models.TextField())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "source"], name="one_coverage_a_source")]
