"""The schema of DTPs and templates: for the file, the API, published versions and a run's frozen copy."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, Self, cast, get_args

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from variables.spec import DtpParameterSpec, Name, OutputSpec, ParameterSpec, SetVariablesSpec
from workspaces.spec import Exact, Spec, Text, documented

MAX_ACTIVITIES = 20_000
MAX_OPERATIONS = 1_000
MAX_CALL_DEPTH = 50
MAX_PASSES = 1_000_000
CODE = "[!-~]{1,64}"

Order = Literal["code", "data_flow"]
OperationKind = Literal[
    "insert", "merge", "update", "delete", "sql", "check", "python", "shell", "set_variables", "template"
]


def check_code(code: str) -> str:
    if not re.fullmatch(CODE, code) or re.search(r"""[=|,'"/\\:*?<>]""", code):
        raise ValueError(
            f"{code!r} is no code. Use 1 to 64 ASCII characters, with no space and none of = | , ' \" / \\ : * ? < >"
        )
    return code


def check_language(language: str) -> str:
    if not re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8}){0,2}", language):
        raise ValueError(f"{language!r} is no language code. Use one such as en, de or pt-br.")
    return language


def check_cron(cron: str) -> str:
    advice = "Write five fields (minute, hour, day, month, weekday), such as 30 2 * * *"
    if len(cron.split()) != 5:
        raise ValueError(f"{cron!r} is no cron expression. {advice}")
    try:
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, ValueError, StopIteration) as error:
        cause = str(error).lower() or "no such day ever comes"
        raise ValueError(f"The cron expression {cron!r} is impossible: {cause}. {advice}") from None
    return cron


Code = Annotated[str, AfterValidator(check_code), documented(CODE)]
Description = Annotated[
    Annotated[Text, Tag("[text]")]
    | Annotated[dict[Annotated[str, AfterValidator(check_language)], Text], Tag("[each]")],
    Discriminator(lambda given: "[each]" if isinstance(given, dict) else "[text]"),
]


def the_one(spec: Spec, keys: tuple[str, ...], what: str) -> str:
    """Which of the keys the spec has, where exactly one must be there."""
    present = [key for key in keys if getattr(spec, key) is not None]
    if len(present) != 1:
        choices, found = (", ".join(key.rstrip("_") for key in names) for names in (keys, present))
        raise ValueError(f"{what} has exactly one of {choices}. This one has {found or 'none'}.")
    return present[0]


class UpdateSpec(Spec):
    set: dict[Exact, Text] = Field(min_length=1)
    where: Text = ""


class CheckSpec(Spec):
    query: Text
    message: Text = ""


class OperationSpec(Spec):
    insert: Text | None = None
    merge: Text | None = None
    update: UpdateSpec | None = None
    delete: Text | None = None
    sql: Text | None = None
    check: CheckSpec | None = None
    python: Text | None = None
    shell: Text | None = None
    set_variables: SetVariablesSpec | None = None
    template: Code | None = None
    version: int | None = Field(default=None, ge=1, le=2**31 - 1, description="Saving pins the newest if left out.")
    loop: Code | None = None

    @property
    def kind(self) -> OperationKind:
        return cast(OperationKind, the_one(self, get_args(OperationKind), "An operation"))

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        if self.kind != "template" and self.version:
            raise ValueError("Only a template operation has a version.")
        return self


class LoadingSpec(Spec):
    dataset: Exact | None = Field(default=None, description="A code, or workspace.code for a shared dataset.")
    file: Exact | None = None
    connection: Exact | None = None
    query: Text = ""
    where: Text = ""
    columns: dict[Exact, Text] = Field(default={}, description="Target column to expression. Empty: by name.")

    @property
    def kind(self) -> str:
        return the_one(self, ("dataset", "file", "connection"), "A loading")

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        if (self.kind == "connection") != bool(self.query):
            raise ValueError("A loading from a connection needs a query, and no other loading has one.")
        return self


class CallSpec(Spec):
    dtp: Code
    parameters: dict[Name, Text] = {}


class ActivitySpec(Spec):
    code: Code
    description: Description = ""
    enabled: bool = Field(default=True, description="False: every run skips it.")
    level: int = Field(default=1, ge=-1_000_000, le=1_000_000)
    target: Exact | None = None
    typology: Exact | None = None
    slice: Text = ""
    empty: bool = False
    update_reporting: bool = False
    reporting_filter: Text = ""
    condition: Text = ""
    loop: Code | None = None
    distributed: bool = False
    after: tuple[Exact, ...] = Field(default=(), description="Upstreams: a code, or dtp/code for another DTP's.")
    reads: tuple[Exact, ...] = ()
    retries: int = Field(default=0, ge=0, le=100)
    timeout: int = Field(default=3600, ge=1, le=7 * 24 * 3600)
    parameters: dict[Name, ParameterSpec] = {}
    outputs: dict[Name, OutputSpec] = {}
    loadings: tuple[LoadingSpec, ...] = Field(default=(), max_length=MAX_OPERATIONS)
    operations: tuple[OperationSpec, ...] = Field(default=(), max_length=MAX_OPERATIONS)
    call: CallSpec | None = None


class LoopSpec(Spec):
    code: Code
    for_each: Text | None = None
    count: Text | None = Field(default=None, description="A whole number, or a ${name} that gives one.")
    while_: Text | None = Field(default=None, alias="while")
    max_passes: int = Field(default=1000, ge=1, le=MAX_PASSES, description="For a while loop.")

    @property
    def kind(self) -> str:
        return the_one(self, ("for_each", "count", "while_"), "A loop").rstrip("_")

    @property
    def text(self) -> str:
        return self.for_each or self.count or self.while_ or ""

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        _ = self.kind
        return self


class ScheduleSpec(Spec):
    cron: Annotated[str, Field(max_length=200), AfterValidator(check_cron)]


class DtpSpec(Spec):
    code: Code
    description: Description = ""
    parameters: dict[Name, DtpParameterSpec] = {}
    order: Order | None = Field(default=None, description="Within a level: by code, or writers before readers.")
    overlap_levels: bool = False
    schedule: ScheduleSpec | None = None
    loops: tuple[LoopSpec, ...] = Field(default=(), max_length=MAX_ACTIVITIES)
    activities: tuple[ActivitySpec, ...] = Field(default=(), max_length=MAX_ACTIVITIES)


class TemplateSpec(Spec):
    code: Code
    description: Description = ""
    sql: Text | None = None
    insert: Text | None = None
    python: Text | None = None
    shell: Text | None = None
    parameters: dict[Name, ParameterSpec] = {}

    @property
    def kind(self) -> str:
        return the_one(self, ("sql", "insert", "python", "shell"), "A template")

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        _ = self.kind
        return self


KeptAnalysis = tuple[list[tuple[str | None, str]], tuple[str, ...] | None, bool]
"""Of one piece of SQL: the tables that it reads, its columns, and whether it is costly."""


class FrozenDtp(Spec):
    """What a snapshot holds: all that running a DTP needs."""

    dtp: DtpSpec
    templates: dict[str, TemplateSpec] = Field(default={}, description="By 'code:version'.")
    authors: dict[str, int] = Field(default={}, description="Activity code to the id of who saved it last.")
    analyses: dict[str, dict[str, KeptAnalysis]] = Field(default={}, description="By activity code and place.")
    author: int | None = Field(default=None, description="Who answers for the defaults and loops.")
