"""What a rename would change, worked out before anything is changed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from tasks.schema.yaml_text import as_yaml
from workspaces.errors import Refusal


class Edited(NamedTuple):
    place: str
    before: str
    after: str


@dataclass
class Plan(ABC):
    old: str
    new: str

    def __post_init__(self) -> None:
        self.edits: list[Edited] = []
        self.remaining: list[str] = []
        """One sentence for each thing that cannot follow by itself."""
        self.prepare()

    @property
    @abstractmethod
    def subject(self) -> str:
        """What is renamed, such as 'the dataset orders'."""

    @abstractmethod
    def prepare(self) -> None:
        """Refuse an impossible rename, and find its edits."""

    @property
    def done(self) -> str:
        return f"Renamed {self.subject} to {self.new}."

    @property
    def fingerprint(self) -> str:
        """A digest that changes with anything that the user has been shown."""
        return sha256(repr((self.subject, self.new, self.edits, self.remaining)).encode()).hexdigest()

    def note(self, place: str, before: dict[str, Any], after: dict[str, Any]) -> bool:
        """Show the difference of two documents, and return whether they differ."""
        if before != after:
            self.edits.append(Edited(place, as_yaml(before), as_yaml(after)))
        return before != after

    def check_new(self, kind: Any) -> None:
        try:
            TypeAdapter(kind).validate_python(self.new)
        except ValidationError as error:
            raise Refusal(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        if self.new == self.old:
            raise Refusal(f"It is called {self.new} already. Give another name.")
