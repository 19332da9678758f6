"""Letting datasets follow the queries that fill them. The app that has the queries responds to the signal."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from workspaces.datasets.changes import Change, changing
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.uses import effects_of_changing, queries_changed
from workspaces.models import Dataset, User, Workspace
from workspaces.spec import DatasetSpec
from workspaces.warehouse.locks import OnWait

Result = TypeVar("Result")
MAX_EFFECTS = 20


class NeedsTurn(Exception):
    """The columns of these datasets may have to change, and the change has no turn for them."""

    def __init__(self, codes: Collection[str]) -> None:
        self.codes = codes


class FollowerLosesData(DataLoss):
    """Following its query would take values from these columns of a dataset."""

    def __init__(self, losses: list[str], dataset: Dataset, columns: list[str]) -> None:
        super().__init__(losses)
        self.dataset, self.columns = dataset, columns


@contextmanager
def showing_effects(reader: User) -> Iterator[None]:
    """Add what depends on a follower's columns to its losses, as one confirmation covers those further down too.

    The block must contain the change, so that lineage reads the stored definitions.
    """
    try:
        yield
    except FollowerLosesData as loss:
        lines = effects_of_changing(reader, loss.dataset, loss.columns)
        more = [f"There are {len(lines) - MAX_EFFECTS:,} more effects. See its lineage."] * (len(lines) > MAX_EFFECTS)
        raise DataLoss([*loss.losses, *lines[:MAX_EFFECTS], *more]) from None


@dataclass
class Followed:
    lines: list[str] = field(default_factory=list)
    warnings: list[Any] = field(default_factory=list)
    """A DefinitionWarning for each query whose columns could not be worked out. Its dataset stays as it is."""


def with_followers(attempt: Callable[[set[str]], Result]) -> Result:
    """Call a function that makes one change, with the datasets that it must add to its turn.

    Which datasets follow is known only inside the change, so it is rolled back and repeated if one does. A save that
    changes no column then waits for no run.
    """
    followers = set[str]()
    while True:
        try:
            return attempt(followers)
        except NeedsTurn as needed:
            followers = followers.union(needed.codes)


def has_followers(workspace: Workspace) -> bool:
    return workspace.datasets.filter(environment=workspace.editing_environment, columns_from_query=True).exists()


def follow_queries(
    change: Change, actor: User, workspace: Workspace, allow_data_loss: bool = False, targets: Collection[str] = ()
) -> Followed:
    """Update the columns of these targets, and of all that follow them or the datasets that the change has saved.

    Call this last in a change of the editing environment, inside `with_followers`.
    """
    if not has_followers(workspace):
        return Followed()
    arguments = {"actor": actor, "workspace": workspace, "allow_data_loss": allow_data_loss, "targets": targets}
    answers: list[tuple[object, Any]] = list(queries_changed.send(Workspace, change=change, **arguments))
    return next((answer for _, answer in answers), Followed())


def settle_columns(given: Mapping[str, Any], stored: DatasetSpec | None) -> dict[str, Any]:
    """Return the keys that an author has given for a dataset, with what they imply about where its columns come from.

    A new dataset follows its query unless it lists types, and listing types makes any dataset a plain table. A list
    without types only describes columns. So does any list beside `columns_from_query`: its types are what the query
    gave earlier, so they must not undo what the query has given since.
    """
    given, listed = dict(given), given.get("columns")
    detailed = {name: each for name, each in (listed or {}).items() if isinstance(each, Mapping)}
    has_types = any(name not in detailed or detailed[name].get("type") for name in listed or ())
    if stored and stored.view and "view" not in given and (has_types or given.get("columns_from_query")):
        given["view"] = ""
    if stored and bool(given.get("view", stored.view)) != bool(stored.view):
        return _of_other_kind(stored) | settle_columns(given, None)
    if given.get("view", stored and stored.view):
        return given
    if "columns_from_query" not in given and (has_types or not (stored or given.get("files"))):
        given["columns_from_query"] = not has_types
    if not (stored and stored.columns):
        return given
    if listed is None and given.get("columns_from_query") is False:
        given["columns"] = stored.written_columns(stored.columns)
    elif listed is not None and (given.get("columns_from_query") or (listed and not has_types)):
        untyped = {name: {**each, "type": None} for name, each in detailed.items() if name not in stored.columns}
        present = {n: {**detailed[n], "type": kind} if n in detailed else kind for n, kind in stored.columns.items()}
        given["columns"] = present | untyped
    return given


def _of_other_kind(stored: DatasetSpec) -> dict[str, Any]:
    """Return what remains of a definition when a table becomes a view, or a view a table: only the descriptions."""
    described = ((name, each.description) for name, each in stored.column_properties.items())
    kept = {"description": stored.description, "columns": {n: {"description": text} for n, text in described if text}}
    return DatasetSpec(code=stored.code).model_dump(mode="json") | kept


def change_dataset(
    actor: User,
    workspace: Workspace,
    environment: str,
    touched: DatasetSpec | str,
    save: Callable[[Change], list[str]],
    allow_data_loss: bool = False,
    on_wait: OnWait = None,
) -> list[str]:
    """Save one dataset in a change of its own, with those that follow it. Return a sentence for each change."""
    purpose = f"a change of {touched if isinstance(touched, str) else touched.code}"

    def attempt(followers: set[str]) -> list[str]:
        with changing(workspace, environment, [touched, *followers], purpose, on_wait) as change:
            lines = save(change)
            if environment != workspace.editing_environment:
                return lines
            followed = follow_queries(change, actor, workspace, allow_data_loss)
            return [*lines, *followed.lines, *(warning.message for warning in followed.warnings)]

    with showing_effects(actor):
        return with_followers(attempt)
