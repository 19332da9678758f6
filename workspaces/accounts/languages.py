"""The languages that descriptions are written in."""

from collections.abc import Sequence

from django.conf import global_settings
from django.db import transaction

from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import SystemSettings, User
from workspaces.permissions import require_system_administrator

NAMES = dict(sorted(((code, str(name)) for code, name in global_settings.LANGUAGES), key=lambda pair: pair[1]))


def active_languages() -> dict[str, str]:
    """Return the names of the active languages by code, with the default language first."""
    return {code: NAMES.get(code, code) for code in SystemSettings.current().languages}


@transaction.atomic
def set_languages(actor: User, default: str, others: Sequence[str]) -> None:
    """Set the active languages. Descriptions in a deactivated language are kept."""
    require_system_administrator(actor, "choose the active languages")
    languages = list(dict.fromkeys([default, *others]))
    if unknown := set(languages) - set(NAMES):
        raise Refusal(f"{', '.join(sorted(unknown))} is not a supported language. Choose from the list.")
    before = SystemSettings.current()
    SystemSettings.objects.update_or_create(pk=before.pk, defaults={"languages": languages})
    detail = audit.change(", ".join(before.languages), ", ".join(languages))
    audit.record(actor, "system.languages", "active languages", detail=detail)
