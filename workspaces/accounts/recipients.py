"""Who may get a workspace's files by mail: its members, and the domains that a system administrator allows."""

import re
from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.core.validators import validate_domain_name, validate_email
from django.db import transaction

from workspaces import audit
from workspaces.accounts.role_holders import active_people
from workspaces.errors import Refusal
from workspaces.models import SystemSettings, User, Workspace
from workspaces.permissions import Action, may, require_system_administrator

MAX_DOMAINS = 1000
PLAIN_ADDRESS = re.compile(r"[A-Za-z0-9.'_+=&#-]+@[A-Za-z0-9.-]+")
"""Some mail servers pass an address with %, ! or quotes on to another domain."""


def address_of(workspace: Workspace, recipient: str) -> str:
    """Return the address for a user name or an address, or raise if the workspace may not send files there."""
    people = active_people()
    for user in [*people.filter(username=recipient), *people.filter(email__iexact=recipient)]:
        if may(user, Action.VIEW, workspace):
            if not user.email:
                raise Refusal(f"{user} has no e-mail address. Ask a system administrator to enter one.")
            return user.email
    if not is_address(recipient):
        raise Refusal(
            f"{recipient[:100]!r} is neither an active member of {workspace} nor an e-mail address. Correct it, or add "
            "the member."
        )
    if (domain := recipient.rpartition("@")[2].lower()) not in allowed_domains():
        raise Refusal(
            f"{recipient} is not the address of a member of {workspace}, and files may not be mailed to {domain}. "
            "A system administrator can allow the domain under System settings."
        )
    return recipient


def is_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return bool(PLAIN_ADDRESS.fullmatch(text))


def allowed_domains() -> list[str]:
    return SystemSettings.current().mail_domains


@transaction.atomic
def set_allowed_domains(actor: User, domains: Iterable[str]) -> None:
    require_system_administrator(actor, "choose the domains that files may be mailed to")
    chosen = sorted({checked_domain(domain) for domain in domains})
    if len(chosen) > MAX_DOMAINS:
        raise Refusal(f"At most {MAX_DOMAINS:,} domains can be allowed. Remove some.")
    SystemSettings.objects.update_or_create(pk=SystemSettings.current().pk, defaults={"mail_domains": chosen})
    audit.record(actor, "system.mail_domains", "mail domains", detail=", ".join(chosen) or "None.")


def checked_domain(written: str) -> str:
    try:
        validate_domain_name(domain := written.strip().removeprefix("@").lower())
        return domain.rstrip(".").encode("idna").decode()
    except (ValidationError, UnicodeError):
        raise Refusal(
            f"{written[:100]!r} is not a domain. Write what follows the @, such as example.com, and list each "
            "subdomain by itself."
        ) from None
