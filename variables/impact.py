"""Who and what would stop working if a global came under permission control."""

from dataclasses import dataclass

from django.db.models import Q

from variables.access import live_grants
from variables.models import GlobalVariable
from variables.usage import Use, uses_of, visible_to
from workspaces.accounts.role_holders import members
from workspaces.models import User
from workspaces.permissions import Action


@dataclass(frozen=True)
class Impact:
    stopped: list[tuple[Use, list[str]]]
    """The uses that would stop working, each with its reasons."""
    people: list[str]
    """The users who may start runs in the workspaces that use the global, and have no grant."""
    unseen: int
    """The number of uses in workspaces that the reader is not a member of."""


def impact_of_control(variable: GlobalVariable, reader: User) -> Impact:
    all_uses = uses_of([variable.name])
    uses = visible_to(reader, all_uses)
    grants = live_grants().filter(content_object=variable)
    granted = Q(pk__in=grants.exclude(user=None).values("user"))
    without_grant = User.objects.exclude(Q(is_active=True) & (Q(is_superuser=True) | Q(pk=variable.owner_id) | granted))
    authors = without_grant.in_bulk({author for use in uses for author in use.authors})
    workspaces = set(grants.values_list("workspace", flat=True))
    runners = members({use.workspace for use in uses}, Action.RUN).filter(pk__in=without_grant)
    return Impact(
        stopped=[(use, why) for use in uses if (why := reasons(use, authors, use.workspace.pk in workspaces))],
        people=sorted(runners.values_list("username", flat=True)),
        unseen=len(all_uses) - len(uses),
    )


def reasons(use: Use, without_grant: dict[int, User], production_has_grant: bool) -> list[str]:
    found = [
        f"It was saved by {without_grant[pk]}, who has no grant." for pk in sorted(use.authors) if pk in without_grant
    ]
    if use.in_production and not production_has_grant:
        found.append(f"The production account of {use.workspace} runs it, and has no grant.")
    if use.needs_no_control:
        found.append(
            "A Local's value, a default, a call or a loop refers to it, and these cannot use a controlled variable."
        )
    return found
