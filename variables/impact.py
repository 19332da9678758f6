"""Who and what would stop working if a global came under permission control, or an account were deactivated."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from variables.access import permitted_users, permitted_workspaces
from variables.models import GlobalVariable
from variables.usage import Use, all_uses_of, visible_to
from workspaces.accounts.role_holders import active_people, members
from workspaces.models import User, Workspace
from workspaces.permissions import Action


@dataclass(frozen=True)
class Impact:
    stopped: list[tuple[Use, list[str]]]
    """The uses that would stop working, each with its reasons."""
    people: list[User]
    """The users who may start what uses the global, and have no permission."""
    accounts: list[User | Workspace]
    """The accounts to which a grant would make a difference."""
    unseen: int
    """The number of uses in workspaces that the reader is not a member of."""


def impact_of_control(variable: GlobalVariable, reader: User) -> Impact:
    all_uses = all_uses_of([variable.name])
    uses = visible_to(reader, all_uses)
    permitted = permitted_users(variable)
    saved = User.objects.select_related("successor").in_bulk({author for use in uses for author in use.authors})
    permitted_ids = set(permitted.values_list("pk", flat=True))
    authors = {pk: user.responsible for pk, user in saved.items() if user.responsible.pk not in permitted_ids}
    in_production = {use.workspace for use in uses if use.in_production}
    workspaces = in_production - set(permitted_workspaces(variable))
    people = list(runners(uses).exclude(pk__in=permitted_ids).order_by("username"))
    users = {*people, *(author for author in authors.values() if author.is_active)}
    return Impact(
        stopped=[(use, why) for use in uses if (why := reasons(use, authors, workspaces))],
        people=people,
        accounts=[*sorted(workspaces, key=str), *sorted(users, key=str)],
        unseen=len(all_uses) - len(uses),
    )


def runners(uses: list[Use]) -> QuerySet[User]:
    """Return the users who may start any of these uses, by a role in its workspace or on its DTP."""
    dtps = {use.dtp_id for use in uses if use.dtp_id}
    by_workspace = Q(pk__in=members({use.workspace for use in uses}, Action.RUN))
    by_dtp = Q(dtpuserpermission__content_object__in=dtps) | Q(groups__dtpgrouppermission__content_object__in=dtps)
    return active_people().filter(by_workspace | Q(pk__in=User.objects.filter(by_dtp)))


def reasons(use: Use, authors: dict[int, User], workspaces: set[Workspace]) -> list[str]:
    """Return why the use would stop working, given the authors and the production accounts that lack permission."""
    found = [f"It was saved by {authors[pk]}, who has no grant." for pk in sorted(use.authors) if pk in authors]
    if use.in_production and use.workspace in workspaces:
        found.append(f"The production account of {use.workspace} runs it, and has no grant.")
    if use.needs_no_control:
        found.append(
            "A Local's value, a default, a call or a loop refers to it, and these cannot use a controlled variable."
        )
    return [f"It depends on the value through {use.through}.", *found] if found and use.through else found


def impact_of_deactivation(user: User) -> list[str]:
    """Describe the work that uses a controlled global, and that the user saved or took over."""
    authors = {user.pk, *User.objects.filter(successor=user).values_list("pk", flat=True)}
    controlled = list(GlobalVariable.objects.filter(controlled=True).values_list("name", flat=True))
    return [
        f"The {use.kind} {use.label} in {use.workspace} uses {use.name}{' in production' * use.in_production}."
        for use in all_uses_of(controlled)
        if use.authors & authors
    ]
