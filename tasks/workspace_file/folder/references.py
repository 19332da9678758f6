"""Finding the places where `{from_file: NAME}` stands for a text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from tasks.documents.errors import Path
from tasks.workspace_file.folder.layout import FROM_FILE
from tasks.workspace_file.schema import WorkspaceFile
from workspaces.spec import Spec


def references_in(value: Any, start: Path, path: Path = ()) -> Iterator[Path]:
    """List the paths inside a value, which is at `start` in the workspace's document.

    The schema decides, because a column or a parameter may also be named from_file.
    """
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, dict) and FROM_FILE in inner and takes_text((*start, *path, step)):
            yield (*path, step)
        elif isinstance(inner, dict | list):
            yield from references_in(inner, start, (*path, step))


def takes_text(path: Path) -> bool:
    return str in _types_at(tuple(0 if isinstance(step, int) else step for step in path))


def value_at(document: Any, path: Path) -> Any:
    for step in path:
        document = document[step]
    return document


def replaced(document: Any, values: Mapping[Path, Any]) -> Any:
    """Return a copy with other values at these paths. What lies on no path is shared with the original."""
    if () in values:
        return values[()]
    by_step = defaultdict[str | int, dict[Path, Any]](dict)
    for path, value in values.items():
        by_step[path[0]][path[1:]] = value
    copy = document.copy()
    for step, inner in by_step.items():
        copy[step] = replaced(document[step], inner)
    return copy


@lru_cache(maxsize=1000)
def _types_at(path: Path) -> tuple[Any, ...]:
    if not path:
        return (WorkspaceFile,)
    return tuple(each for outer in _types_at(path[:-1]) for each in _alternatives(_inside(outer, path[-1])))


def _inside(kind: Any, step: str | int) -> Any:
    if get_origin(kind) in (tuple, list):
        return get_args(kind)[0] if isinstance(step, int) else None
    if get_origin(kind) is dict:
        return get_args(kind)[1]
    if isinstance(kind, type) and issubclass(kind, Spec):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}.get(str(step))
    return None


def _alternatives(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [each for option in get_args(kind) for each in _alternatives(option)]
    return [kind]
