"""Descriptions, which have one text for each language."""

from collections.abc import Mapping

from tasks.documents.nested_form import NestedForm, Tree
from workspaces.accounts.languages import NAMES, active_languages
from workspaces.models import User

Description = str | Mapping[str, str]


class DescriptionReader:
    """Selects the text of a description in the user's language, or else in the default language."""

    def __init__(self, user: User) -> None:
        self.languages = active_languages()
        self.default = next(iter(self.languages))
        self.own = user.language if user.language in self.languages else self.default

    def __call__(self, description: Description | None) -> str:
        texts = self.by_language(description)
        return texts.get(self.own) or texts.get(self.default) or next(iter(texts.values()), "")

    def by_language(self, description: Description | None) -> dict[str, str]:
        """Return the texts by language. A plain string is in the default language."""
        return {self.default: description} if isinstance(description, str) else dict(description or {})

    def values(self, description: Description) -> Tree:
        """Return the description as form values. Texts in a language that was switched off are kept."""
        return dict.fromkeys(self.languages, "") | self.by_language(description)

    def fields(self, form: NestedForm) -> list[tuple[str, str]]:
        """Return each language code with the label of its field."""
        codes = list(dict.fromkeys([*self.languages, *form.part("description").values]))
        return [(code, f"Description ({NAMES.get(code, code)})" if codes[1:] else "Description") for code in codes]

    def from_form(self, form: NestedForm, stored: Description | None) -> Description:
        subform = form.part("description")
        texts = {code: subform.text(code) for code in subform.values if subform.text(code)}
        if texts == self.by_language(stored):
            return stored or ""
        return texts if texts.keys() - {self.default} else texts.get(self.default, "")
