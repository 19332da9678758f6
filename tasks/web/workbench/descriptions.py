"""Descriptions, which have one text for each language."""

from collections.abc import Mapping

from workspaces.languages import active_languages
from workspaces.models import User

Description = str | Mapping[str, str]


class Reader:
    """Chooses the reader's language, else the default one."""

    def __init__(self, user: User) -> None:
        self.languages = active_languages()
        self.default = next(iter(self.languages))
        self.own = user.language if user.language in self.languages else self.default

    def __call__(self, description: Description | None) -> str:
        texts = self.by_language(description)
        return texts.get(self.own) or texts.get(self.default) or next(iter(texts.values()), "")

    def by_language(self, description: Description | None) -> dict[str, str]:
        """A single text is in the default language."""
        return {self.default: description} if isinstance(description, str) else dict(description or {})
