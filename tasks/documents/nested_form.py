"""Forms whose fields make a tree, as a definition does: `operations.3.check.query`.

A form contains what was typed, valid or not. Each row keeps its key when rows move, so a field keeps its name.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tasks.documents.errors import DefinitionError, Path, Place
from workspaces.utilities.numbers import whole_number

MAX_DEPTH = 8
EMPTY = "_empty"
"""The suffix of the checkbox that distinguishes an empty text from no value."""
Tree = dict[str, Any]


def keyed(rows: Iterable[Any]) -> Tree:
    return {str(index): row for index, row in enumerate(rows)}


def optional(key: str, text: str | None) -> Tree:
    return {key: text or "", key + EMPTY: text == ""}


@dataclass(frozen=True)
class NestedForm:
    values: Tree
    editable: bool = True
    path: tuple[str, ...] = ()
    errors: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The errors of the whole tree, by field name. Rendering an error removes it."""
    prefix: str = "field"
    """The prefix of the fields' ids. A dialog has its own, because the page may contain another form."""

    @classmethod
    def posted(cls, data: Mapping[str, Any]) -> "NestedForm":
        form = cls({})
        for name, value in data.items():
            *branches, leaf = name.split(".", MAX_DEPTH)
            form.part(*branches).values[leaf] = value.replace("\r\n", "\n")
        return form

    def in_dialog(self) -> "NestedForm":
        return replace(self, prefix="dialog")

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def has_values(self) -> bool:
        return any(self.values.values())

    def name_of(self, key: str) -> str:
        return ".".join((*self.path, key))

    def text(self, key: str) -> str:
        value = self.values.get(key)
        return str(value) if type(value) in (str, int) else ""

    def flag(self, key: str) -> bool:
        return bool(self.values.get(key))

    def optional(self, key: str) -> str | None:
        return self.text(key) or ("" if self.flag(key + EMPTY) else None)

    def number(self, key: str) -> int:
        return whole_number(self.text(key))

    def part(self, *keys: str) -> "NestedForm":
        node = self.values
        for key in keys:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        return replace(self, values=node, path=(*self.path, *keys))

    def rows(self, key: str) -> list["NestedForm"]:
        parent = self.part(key)
        return [parent.part(each) for each in parent.values]

    def texts(self, key: str) -> list[str]:
        parent = self.part(key)
        return list(dict.fromkeys(text for each in parent.values if (text := parent.text(each).strip())))

    def add(self, row: Tree) -> "NestedForm":
        key = str(max(map(whole_number, self.values), default=-1) + 1)
        self.values[key] = row
        return self.part(key)

    def move(self, key: str, by: int) -> None:
        keys = list(self.values)
        if key in keys:
            position = keys.index(key)
            keys.insert(max(0, position + by), keys.pop(position))
            for each in keys:
                self.values[each] = self.values.pop(each)

    def locate(self, path: Path) -> str:
        """Return the name of the field at a path in the document, or of the nearest enclosing field."""
        node, found = self.values, []
        for step in path:
            if not isinstance(node, dict) or (key := key_for(node, step)) is None:
                break
            found.append(key)
            node = node[key]
        # In a document, a named row is a key with its value.
        if isinstance(node, dict) and found[-1:] != list(path[-1:]):
            found += [key for key in ("expression", "name") if key in node][:1]
        return ".".join(found)

    def require_distinct(self, key: str, kind: str, place: Path) -> None:
        """Raise if two rows have the same name, as the second would silently replace the first in the document."""
        seen = set()
        for index, row in enumerate(self.rows(key)):
            if (name := row.text("name").strip()) in seen:
                problem = f"The {kind} {name} appears twice. Remove or rename one of them."
                raise DefinitionError(Place(path=(*place, index, "name")), problem)
            seen.add(name)

    def drop_blank(self, key: str, *fields: str) -> None:
        for row in self.rows(key):
            if not any(map(row.text, fields)):
                del self.values[key][row.path[-1]]


def key_for(node: Tree, step: str | int) -> str | None:
    if isinstance(step, int):
        return next(iter(list(node)[step:]), None)
    named = (key for key, row in node.items() if key.isdecimal() and isinstance(row, dict) and row.get("name") == step)
    return next(named, step if step in node else None)


def expressions(parent: NestedForm, key: str) -> dict[str, str]:
    return {row.text("name"): row.text("expression") for row in parent.rows(key) if row.text("expression").strip()}


def column_values(expressions: dict[str, str]) -> Tree:
    return keyed({"name": name, "expression": expression} for name, expression in expressions.items())


def require_choice(given: object, problem: str, *path: str | int) -> None:
    if not given:
        raise DefinitionError(Place(path=path), problem)
