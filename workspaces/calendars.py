"""Saving a workspace's calendar of working days."""

from datetime import date
from typing import Annotated, Any, Self

from django.db import transaction
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from workspaces import audit
from workspaces.errors import suggestion
from workspaces.lifecycle import StaleWorkspace
from workspaces.models import Calendar, User, Workspace
from workspaces.permissions import Action, require
from workspaces.spec import Exact, Spec
from workspaces.utilities.phrases import listed
from workspaces.utilities.working_days import countries, subdivisions

MAX_OWN_DAYS = 5000


def read_day(given: object) -> date:
    try:
        if (day := date.fromisoformat(str(given))).isoformat() == str(given):
            return day
    except ValueError:
        pass
    raise ValueError(f"{str(given)[:40]!r} is not a day. Write it as 2026-12-24.")


def check_country(code: str) -> str:
    if code and code not in (known := countries()):
        codes = {word.lower(): key for key, name in known.items() for word in (key, name)}
        hint = f" Did you mean {codes[code.lower()]}?" if code.lower() in codes else ""
        raise ValueError(f"No holidays are known for {code[:40]!r}. Use a country's code, such as DE or US.{hint}")
    return code


Days = Annotated[
    tuple[Annotated[date, BeforeValidator(read_day)], ...],
    Field(max_length=MAX_OWN_DAYS),
    AfterValidator(lambda days: tuple(sorted(set(days)))),
]


class CalendarSpec(Spec):
    country: Annotated[Exact, AfterValidator(check_country)] = Field(default="", description="Such as DE.")
    subdivision: Exact = Field(default="", description="A state or region that has holidays of its own, such as BY.")
    closed: Days = Field(default=(), description="Further days on which nobody works.")
    open: Days = Field(default=(), description="Weekend days and holidays on which people work.")

    @model_validator(mode="after")
    def check_parts_agree(self) -> Self:
        if self.subdivision and not self.country:
            raise ValueError("A subdivision belongs to a country. Name the country too.")
        if self.subdivision and self.subdivision not in (known := subdivisions(self.country)):
            hint = suggestion(self.subdivision, known) or f" It has: {', '.join(sorted(known)) or 'none'}."
            raise ValueError(f"{self.country} has no subdivision {self.subdivision[:40]!r}.{hint}")
        if both := sorted(set(self.closed) & set(self.open)):
            raise ValueError(f"A day cannot be both closed and open: {listed(both)}. Remove it from one list.")
        return self


def calendar_document(workspace: Workspace) -> dict[str, Any]:
    return workspace.calendar.document if workspace.calendar else {}


@transaction.atomic
def save_calendar(actor: User, workspace: Workspace, spec: CalendarSpec, revision: int | None = None) -> list[str]:
    """Replace the calendar, and return a sentence if it changed. Only a change requires the admin role."""
    saved = Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk)
    before, after = calendar_document(saved), spec.document()
    if before == after:
        return []
    require(actor, Action.ADMINISTER, workspace)
    if revision not in (None, saved.revision):
        raise StaleWorkspace(f"Someone else has changed the settings of {saved}. Review them, and save again.")
    saved.calendar = Calendar.objects.create(document=after) if after else None
    saved.revision += 1
    saved.save(update_fields=["calendar", "revision"])
    workspace.refresh_from_db()
    audit.record(actor, "workspace.calendar", saved, saved, differences(before, after, MAX_OWN_DAYS))
    return [f"Calendar: {differences(before, after, 10)}."]


def differences(before: dict[str, Any], after: dict[str, Any], most_days: int) -> str:
    found = [
        f"changed the {key} from {before.get(key, 'none')} to {after.get(key, 'none')}"
        for key in ("country", "subdivision")
        if before.get(key) != after.get(key)
    ]
    for key in ("closed", "open"):
        old, new = set(before.get(key, ())), set(after.get(key, ()))
        changes = {"added": sorted(new - old), "removed": sorted(old - new)}
        found += [f"{verb} the {key} days {listed(days, most_days)}" for verb, days in changes.items() if days]
    return "; ".join(found)
