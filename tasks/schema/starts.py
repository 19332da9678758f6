"""The part of a DTP's schema that says when it starts by itself, and by when it must have succeeded."""

import re
from datetime import UTC, datetime
from typing import Annotated, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from tasks.documents.codes import Code
from tasks.schema.validation import only_key
from workspaces.spec import Exact, Spec, documented

MAX_TRIGGERS = 50
MAX_PATTERNS = 200
TRIGGER_KINDS = ("dataset", "upload", "dtp", "files")
TIME_OF_DAY = "([01]?[0-9]|2[0-3]):[0-5][0-9]"


def check_cron(cron: str) -> str:
    advice = "Write five fields (minute, hour, day, month, weekday), such as 30 2 * * *"
    if len(cron.split()) != 5:
        raise ValueError(f"{cron!r} is not a cron expression. {advice}")
    try:
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, ValueError, StopIteration) as error:
        cause = str(error).lower() or "no date matches it"
        raise ValueError(f"The cron expression {cron!r} is impossible: {cause}. {advice}") from None
    return cron


def check_time(text: str) -> str:
    if not re.fullmatch(TIME_OF_DAY, text):
        raise ValueError(f"{text[:40]!r} is not a time of day. Write it as 06:00 or 18:30.")
    return text.zfill(5)


class ScheduleSpec(Spec):
    cron: Annotated[str, Field(max_length=200), AfterValidator(check_cron)] | None = None
    working_day: int | None = Field(default=None, ge=-31, le=31, description="Of each month. -1 is the last.")
    at: Annotated[str, AfterValidator(check_time), documented(TIME_OF_DAY)] | None = None
    working_days: bool = Field(default=False, description="Leave out the slots on other days.")

    @model_validator(mode="after")
    def check_parts_agree(self) -> Self:
        if self.working_day == 0:
            raise ValueError("There is no working day 0. The month's first is 1, and its last is -1.")
        if self.working_day and (self.cron or not self.at):
            raise ValueError('A working_day needs a time of day, such as at: "06:00", and no cron.')
        only_key(self, ("cron", "at"), "A schedule")
        return self


class FilesSpec(Spec):
    connection: Exact = Field(description="A store.")
    paths: tuple[Annotated[Exact, Field(max_length=1000)], ...] = Field(
        min_length=1, max_length=MAX_PATTERNS, description="Patterns. Each needs a new file."
    )


class TriggerSpec(Spec):
    dataset: Exact | None = Field(default=None, description="A code, or workspace.code for a shared dataset.")
    typology: Exact | None = Field(default=None, description="By default, a change of any typology counts.")
    upload: Exact | None = None
    dtp: Code | None = None
    files: FilesSpec | None = None

    @property
    def kind(self) -> str:
        return only_key(self, TRIGGER_KINDS, "A trigger")

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        if self.kind != "dataset" and self.typology is not None:
            raise ValueError("Only a trigger on a dataset has a typology.")
        return self
