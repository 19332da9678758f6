"""Saving definitions together with the datasets that take their columns from them."""

from collections.abc import Callable
from dataclasses import replace

from tasks.definition.activities import create_activity
from tasks.definition.catalog import Outline
from tasks.definition.dtps import create_dtp
from tasks.definition.store import Saved
from tasks.documents.errors import UnknownColumns
from tasks.models import Dtp
from tasks.schema.validation import validated
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.definitions import create_datasets
from workspaces.datasets.following import follow_queries, has_followers, showing_effects, with_followers
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.spec import DatasetSpec
from workspaces.warehouse.locks import OnWait


def save_and_follow(
    actor: User, workspace: Workspace, save: Callable[[], Saved], allow_data_loss: bool = False, on_wait: OnWait = None
) -> Saved:
    """Save a DTP or an activity, and change the datasets that follow its queries: all or nothing.

    Call this outside any transaction. `save` is called again if the change has to take a turn.
    """
    if not has_followers(workspace):
        return save()

    def attempt(followers: set[str]) -> Saved:
        with changing(workspace, None, followers, "a change of columns", on_wait) as change:
            return _followed(change, actor, save(), allow_data_loss)

    with showing_effects(actor):
        return with_followers(attempt)


def create_from_query(
    actor: User,
    workspace: Workspace,
    dtp_code: str,
    code: str,
    query: str,
    update_reporting: bool = False,
    on_wait: OnWait = None,
) -> Saved:
    """Create a dataset with the columns of the query, and an activity that fills it. The DTP may be new too."""
    spec, environment = (
        validated(DatasetSpec, {"code": code, "columns_from_query": True}),
        workspace.editing_environment,
    )
    if workspace.datasets.filter(environment=environment, code=code).exists():
        raise Refusal(f"There is a dataset {code} already. Choose another code.")

    def attempt(followers: set[str]) -> Saved:
        with changing(workspace, None, followers, "a change of columns", on_wait) as change:
            create_datasets(change, actor, workspace, environment, [spec])
            dtp = workspace.dtps.filter(code=dtp_code).first()
            dtp = dtp or create_dtp(actor, workspace, {"code": dtp_code, "order": "data_flow"}).dtp
            document = {"code": code, "level": _level_after(dtp), "target": code, "empty": True}
            document |= {"update_reporting": update_reporting, "operations": [{"insert": query}]}
            saved = _followed(change, actor, create_activity(actor, dtp, document), False)
            for warning in saved.warnings:
                if isinstance(warning, UnknownColumns) and warning.place.activity == code:
                    raise Refusal(warning.cause)
            return saved

    return with_followers(attempt)


def _level_after(dtp: Dtp) -> int:
    """Return a level at which a new activity runs after those that fill its sources."""
    stored = Outline.stored(dtp)
    levels = [activity.level for activity in stored.activities.values()]
    return max(levels) + (stored.head.order != "data_flow") if levels else 1


def _followed(change: Change, actor: User, saved: Saved, allow_data_loss: bool) -> Saved:
    documents = [*saved.change.before.values(), *saved.change.after.values()] if saved.change else []
    documents += [saved.activity.document] if saved.activity else []
    targets = {document["target"] for document in documents if document and "target" in document}
    followed = follow_queries(change, actor, saved.dtp.workspace, allow_data_loss, targets)
    return replace(saved, warnings=[*saved.warnings, *followed.warnings], dataset_changes=followed.lines)
