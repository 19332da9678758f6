"""Choosing a typology for each activity that writes a dataset whose typologies change."""

from collections.abc import Mapping

from workspaces.datasets.uses import Use, uses_of
from workspaces.models import Workspace
from workspaces.spec import DatasetSpec


class WriterChoices:
    """The writers that no longer fit the dataset, and the typologies that the user has chosen for them."""

    def __init__(self, workspace: Workspace, spec: DatasetSpec, posted: Mapping[str, object]) -> None:
        self.typologies = spec.typologies or ("",)
        self.writers = [
            use for use in uses_of(workspace, spec.code) if use.writes and use.typology not in self.typologies
        ]
        given = {use: posted.get(f"writer-{use.activity_id}") for use in self.writers}
        self.chosen: dict[Use, str] = {use: str(name) for use, name in given.items() if name in self.typologies}

    @property
    def is_complete(self) -> bool:
        return len(self.chosen) == len(self.writers)

    def rows(self) -> list[tuple[Use, str]]:
        return [(use, self.chosen.get(use, self.typologies[0])) for use in self.writers]
