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
    """Code to name, the default first."""
    return {code: NAMES.get(code, code) for code in SystemSettings.current().languages}


@transaction.atomic
def set_languages(actor: User, default: str, others: Sequence[str]) -> None:
    """Descriptions in a language that is switched off are kept."""
    require_system_administrator(actor, "choose the active languages")
    languages = list(dict.fromkeys([default, *others]))
    if unknown := set(languages) - set(NAMES):
        raise Refusal(f"{', '.join(sorted(unknown))} is no language that Tierflow knows. Choose from the list.")
    SystemSettings.objects.update_or_create(pk=SystemSettings.current().pk, defaults={"languages": languages})
    audit.record(actor, "system.languages", ", ".join(languages))
