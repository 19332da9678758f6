"""The schema of DTPs and templates: for the file, the API, published versions and a run's frozen copy."""

import re
from typing import Annotated, Literal, Self, cast, get_args

from pydantic import AfterValidator, Field, model_validator

from variables.spec import DtpParameterSpec, Name, OutputSpec, ParameterSpec, SetVariablesSpec
from workspaces.spec import Spec

MAX_ACTIVITIES = 20_000
MAX_OPERATIONS = 1_000
MAX_PASSES = 1_000_000
MAX_CODE_LENGTH = 1_000_000

OperationKind = Literal[
    "insert", "merge", "update", "delete", "sql", "check", "python", "shell", "set_variables", "template"
]


def check_code(code: str) -> str:
    if not re.fullmatch(r"[!-~]{1,64}", code) or re.search(r"""[=|,'"/\\:*?<>]""", code):
        raise ValueError(
            f"{code!r} is no code. Use 1 to 64 ASCII characters, with no space and none of = | , ' \" / \\ : * ? < >"
        )
    return code


def check_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("The text holds a NUL character, which PostgreSQL cannot store. Remove it.")
    return text.replace("\r\n", "\n")


Code = Annotated[str, AfterValidator(check_code)]
Text = Annotated[str, Field(max_length=MAX_CODE_LENGTH), AfterValidator(check_text)]
Description = Text | dict[str, Text]


def the_one(spec: Spec, keys: tuple[str, ...], what: str) -> str:
    """Which of the keys the spec has, where exactly one must be there."""
    present = [key for key in keys if getattr(spec, key) is not None]
    if len(present) != 1:
        choices, found = (", ".join(key.rstrip("_") for key in names) for names in (keys, present))
        raise ValueError(f"{what} has exactly one of {choices}. This one has {found or 'none'}.")
    return present[0]


class UpdateSpec(Spec):
    set: dict[str, Text] = Field(min_length=1)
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
    dataset: str | None = Field(default=None, description="A code, or workspace.code for a shared dataset.")
    file: str | None = None
    connection: str | None = None
    query: Text = ""
    where: Text = ""
    columns: dict[str, Text] = Field(default={}, description="Target column to expression. Empty: by name.")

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
    level: int = Field(default=1, ge=-1_000_000, le=1_000_000)
    target: str | None = None
    typology: str | None = None
    slice: Text = ""
    empty: bool = False
    update_reporting: bool = False
    reporting_filter: Text = ""
    condition: Text = ""
    loop: Code | None = None
    distributed: bool = False
    after: tuple[str, ...] = Field(default=(), description="Upstreams: a code, or dtp/code for another DTP's.")
    reads: tuple[str, ...] = ()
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
    cron: str = Field(max_length=200)


class DtpSpec(Spec):
    code: Code
    description: Description = ""
    parameters: dict[Name, DtpParameterSpec] = {}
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


class FrozenDtp(Spec):
    """What a snapshot holds: all that running a DTP needs."""

    dtp: DtpSpec
    templates: dict[str, TemplateSpec] = Field(default={}, description="By 'code:version'.")
    authors: dict[str, int] = Field(default={}, description="Activity code to the id of who saved it last.")
