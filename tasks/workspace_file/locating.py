"""From a place in a definition to its line in the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tasks.documents.errors import DefinitionError, DefinitionWarning, Path, Place
from tasks.workspace_file.faults import FileFault
from tasks.workspace_file.reader import line_of
from workspaces.errors import Refusal


class Locator:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.indexes: dict[Path, dict[str, int]] = {}

    def line(self, place: Place) -> int | None:
        """None where the place lies outside the file."""
        path: Path = ()
        for key, code in (("dtps", place.dtp), ("activities", place.activity), ("templates", place.template)):
            if code is not None:
                if (index := self.index((*path, key)).get(code)) is None:
                    return None
                path = (*path, key, index)
        return line_of(self.document, (*path, *place.path))

    def index(self, path: Path) -> dict[str, int]:
        if path not in self.indexes:
            holder = self.document
            for step in path[:-1]:
                holder = holder[step]
            self.indexes[path] = {entry["code"]: index for index, entry in enumerate(holder.get(path[-1], ()))}
        return self.indexes[path]

    def describe(self, found: DefinitionWarning | DefinitionError) -> str:
        line = self.line(found.place)
        return f"Line {line}: {found}" if line else str(found)

    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Give a refusal its line: a fault's own where the file has it, or else that of the path."""
        try:
            yield
        except FileFault:
            raise
        except DefinitionError as fault:
            line = self.line(fault.place) or line_of(self.document, path)
            raise FileFault(line, "\n".join([str(fault), *map(self.describe, fault.others)])) from None
        except Refusal as refusal:
            # It keeps its class, so that the API can tell a lacking permission from a mistake.
            refusal.args = (f"Line {line_of(self.document, path)}: {refusal}",)
            raise
