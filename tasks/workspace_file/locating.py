"""Finding the line and, in a folder, the file for a place in a definition."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tasks.documents.errors import DefinitionError, DefinitionWarning, Path, Place
from tasks.workspace_file.errors import WorkspaceFileError, position
from tasks.workspace_file.folder.layout import is_yaml
from tasks.workspace_file.reader import line_of
from workspaces.errors import Refusal


class Locator:
    def __init__(self, document: Any, files: Mapping[Path, str] | None = None, digests: Collection[str] = ()) -> None:
        self.document = document
        self.digests = digests
        """For a folder, the digest of each object's files."""
        self.files = files or {}
        """For a folder, the name of the file that has each part of the document."""
        self.indexes: dict[Path, dict[str, int]] = {}

    def path_of(self, place: Place) -> Path | None:
        """Return a place's path from the top of the document, or None if the place is not in the document."""
        path: Path = ()
        for key, code in (("dtps", place.dtp), ("activities", place.activity), ("templates", place.template)):
            if code is not None:
                if (index := self.index((*path, key)).get(code)) is None:
                    return None
                path = (*path, key, index)
        return *path, *place.path

    def locate(self, path: Path, line_in_text: int | None = None) -> tuple[int, str]:
        """Return the line and the file. A text that has a file of its own counts its lines there."""
        starts = (path[:length] for length in range(len(path), -1, -1))
        file = next((self.files[start] for start in starts if start in self.files), "")
        return (line_of(self.document, path) if is_yaml(file) or not file else line_in_text or 1), file

    def where(self, path: Path, line_in_text: int | None = None) -> str:
        return position(*self.locate(path, line_in_text))

    def index(self, path: Path) -> dict[str, int]:
        if path not in self.indexes:
            parent = self.document
            for step in path[:-1]:
                parent = parent[step]
            self.indexes[path] = {entry["code"]: index for index, entry in enumerate(parent.get(path[-1], ()))}
        return self.indexes[path]

    def describe(self, found: DefinitionWarning | DefinitionError) -> str:
        if (path := self.path_of(found.place)) is None:
            return str(found)
        if found.place.template and (*path, "query") in self.files:
            # The warnings about a template name only its kind, such as check.
            path = (*path, "query")
        line_in_text = found.line if isinstance(found, DefinitionWarning) else line_named_in(found)
        return f"{self.where(path, line_in_text)}: {found}"

    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Add a line number to a refusal: that of its own place if the file has it, or else that of `path`."""
        try:
            yield
        except WorkspaceFileError:
            raise
        except DefinitionError as error:
            own = self.path_of(error.place)
            line, file = self.locate(path if own is None else own, line_named_in(error))
            raise WorkspaceFileError(line, "\n".join([str(error), *map(self.describe, error.others)]), file) from None
        except Refusal as refusal:
            # Keep the exception's class, so that the API can tell a missing permission from invalid input.
            refusal.args = (f"{self.where(path, line_named_in(refusal))}: {refusal}",)
            raise


def line_named_in(refusal: Refusal) -> int | None:
    """Return the line of a text, such as a query or a seed's rows, that a message is about."""
    return int(found[1]) if (found := re.search(r"\b[Ll]ine ([0-9]{1,9})\b", str(refusal))) else None
