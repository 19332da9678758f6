"""Finding where a part of a file's old document is in its new one, although lists may have another order."""

from collections import defaultdict
from typing import Any

from tasks.documents.errors import Path


class Pairing:
    def __init__(self, old: Any, new: Any) -> None:
        self.old, self.new = old, new
        self.lists: dict[Path, dict[int, int]] = {}

    def new_path(self, path: Path) -> Path | None:
        """Return the counterpart of a path in the old document, or None if that part is gone."""
        old, new, found = self.old, self.new, list[Any]()
        for length, step in enumerate(path):
            if isinstance(step, int) and isinstance(new, list):
                if path[:length] not in self.lists:
                    self.lists[path[:length]] = _paired(old, new)
                found.append(self.lists[path[:length]].get(step))
            else:
                found.append(step if isinstance(new, dict) and step in new else None)
            if found[-1] is None:
                return None
            old, new = old[step], new[found[-1]]
        return tuple(found)


def _paired(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Pair entries by their names or their content, and then the changed ones without a name in their order."""
    old_keys, new_keys = list(map(_identity, old)), list(map(_identity, new))
    pairs = {index: index for index, (one, other) in enumerate(zip(old_keys, new_keys, strict=False)) if one == other}
    free = defaultdict(list)
    for index in reversed(range(len(new))):
        if index not in pairs:
            free[new_keys[index]].append(index)
    for index, key in enumerate(old_keys):
        if index not in pairs and free[key]:
            pairs[index] = free[key].pop()
    left = [index for index in range(len(old)) if index not in pairs and not _name(old[index])]
    changed = sorted(index for indexes in free.values() for index in indexes if not _name(new[index]))
    return pairs | dict(zip(left, changed, strict=False))


def _identity(entry: Any) -> str:
    return _name(entry) or repr(sorted(_texts_in(entry)))


def _name(entry: Any) -> str:
    if not isinstance(entry, dict):
        return ""
    # The earlier versions of a template all have its code.
    return f"{entry['code']} {entry.get('version')}" if "code" in entry else str(entry.get("name", ""))


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts_in(each)]
    return [str(value).lower()]
