"""Four eyes: a change goes live only through an admin who did not write it."""

from tasks.production.authors import authors_of
from tasks.production.releases import Release
from workspaces.errors import Refusal
from workspaces.models import Dataset, Environment, User
from workspaces.models.user import SYSTEM_NAME
from workspaces.utilities.option_names import option


def objection_to(actor: User, release: Release, with_callers: bool = False) -> str:
    """Return why four eyes do not let the actor put the release live, or an empty string if they do."""
    workspace = release.dtp.workspace
    if not workspace.four_eyes or (release.is_live and not (with_callers and release.callers)):
        return ""
    if actor.username == SYSTEM_NAME:
        # Anyone who can run commands acts as this account, including the author.
        return (
            f"{workspace} requires four eyes, and the system account could be the author. "
            f"So another admin must publish {release.dtp}: name that person with {option('as')}."
        )
    if actor.username not in authors_of(release, with_callers):
        return ""
    subject = f"go back to version {release.restored} of" if release.restored else "publish"
    return (
        f"{workspace} requires four eyes, and {actor} wrote some of these changes. So another admin must {subject} "
        f"{release.dtp}. To request that, use {option('ask', True, label='Ask an admin')}."
    )


def require_four_eyes(actor: User, release: Release, with_callers: bool) -> None:
    if objection := objection_to(actor, release, with_callers):
        raise Refusal(objection)


def refuse_unreviewed_change(dataset: Dataset) -> None:
    """Raise if the dataset's definition may change only by publishing."""
    if dataset.environment == Environment.PROD and dataset.workspace.four_eyes:
        raise Refusal(
            f"{dataset.workspace} requires four eyes, so production's datasets change only by publishing. "
            f"Change {dataset} in development, and ask another admin to publish a DTP that uses it."
        )
