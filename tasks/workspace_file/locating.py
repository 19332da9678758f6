"""Finding the line in the file for a place in a definition."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tasks.documents.errors import DefinitionError, DefinitionWarning, Path, Place
from tasks.workspace_file.errors import WorkspaceFileError
from tasks.workspace_file.reader import line_of
from workspaces.errors import Refusal


class Locator:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.indexes: dict[Path, dict[str, int]] = {}

    def line(self, place: Place) -> int | None:
        """Return the line of a place, or None if the place is not in the file."""
        path: Path = ()
        for key, code in (("dtps", place.dtp), ("activities", place.activity), ("templates", place.template)):
            if code is not None:
                if (index := self.index((*path, key)).get(code)) is None:
                    return None
                path = (*path, key, index)
        return line_of(self.document, (*path, *place.path))

    def index(self, path: Path) -> dict[str, int]:
        if path not in self.indexes:
            parent = self.document
            for step in path[:-1]:
                parent = parent[step]
            self.indexes[path] = {entry["code"]: index for index, entry in enumerate(parent.get(path[-1], ()))}
        return self.indexes[path]

    def describe(self, found: DefinitionWarning | DefinitionError) -> str:
        line = self.line(found.place)
        return f"Line {line}: {found}" if line else str(found)

    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Add a line number to a refusal: that of its own place if the file has it, or else that of `path`."""
        try:
            yield
        except WorkspaceFileError:
            raise
        except DefinitionError as error:
            line = self.line(error.place) or line_of(self.document, path)
            raise WorkspaceFileError(line, "\n".join([str(error), *map(self.describe, error.others)])) from None
        except Refusal as refusal:
            # Keep the exception's class, so that the API can tell a missing permission from invalid input.
            refusal.args = (f"Line {line_of(self.document, path)}: {refusal}",)
            raise
