"""Permission to use globals, as it applies to a whole run."""

from collections.abc import Mapping

from tasks.definition.freezing import calls_of
from tasks.definition.links import reachable
from tasks.models import Run, Snapshot
from variables.access import denied, require_use
from variables.models import GlobalVariable
from workspaces.errors import Forbidden
from workspaces.models import User


def require_run_globals(run: Run, snapshots: Mapping[str, Snapshot]) -> None:
    """Raise unless the run's account, and the author of each activity that will run, may use its globals."""
    if not any(snapshot.summary["globals"] for snapshot in snapshots.values()):
        return
    wanted: dict[tuple[int, str], str] = {}
    # Nobody starts or publishes such a run, so the author of a call needs permission for the called DTP's globals.
    callers_count = run.is_unattended and not run.workspace.is_dev_prod
    pending, seen = [(next(iter(snapshots)), run.only)], set[str]()
    while pending:
        dtp, only = pending.pop()
        chosen = {code: each for code, each in snapshots[dtp].summary["activities"].items() if not only or code in only}
        wanted |= {
            (each["author"], name): f"{dtp}/{code}"
            for code, each in chosen.items()
            for name in (globals_under(each["call"], snapshots) if callers_count and "call" in each else set()).union(
                each.get("globals", ())
            )
        }
        pending += [(called, []) for called in calls_of(chosen.values()) - seen]
        seen |= calls_of(chosen.values())
    controlled = GlobalVariable.objects.filter(controlled=True, name__in={name for _, name in wanted})
    names = set(controlled.values_list("name", flat=True))
    require_use(run.account, names)
    for (author, name), activity in wanted.items():
        if name in names:
            require_author(User.objects.get(pk=author), [name], f"The activity {activity}")


def globals_under(dtp: str, snapshots: Mapping[str, Snapshot]) -> set[str]:
    calls = {code: calls_of(snapshot.summary["activities"].values()) for code, snapshot in snapshots.items()}
    return {name for code in {dtp, *reachable(dtp, calls)} for name in snapshots[code].summary["globals"]}


def require_author(author: User, names: list[str], subject: str) -> None:
    if not (lacking := ", ".join(denied(author.responsible, names))):
        return
    saved = f"{subject} was last saved by {author}" + f" and taken over by {author.successor}" * bool(author.successor)
    if not author.responsible.is_active:
        raise Forbidden(
            f"{saved}, whose account is deactivated, and it uses {lacking}. It runs once a system administrator takes "
            f"over their work under Users, or once someone who may use {lacking} saves it."
        )
    raise Forbidden(
        f"{saved}, who lacks permission to use {lacking}. "
        "It runs once they have it, or once someone who has it saves it."
    )
