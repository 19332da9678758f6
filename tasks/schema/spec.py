"""The schema of DTPs and templates: for the file, the API, published versions and a run's frozen copy."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, create_model, model_validator

from tasks.documents.codes import Code
from tasks.engines.names import POSTGRESQL
from tasks.loadings.base import Loading
from tasks.loadings.registry import LOADING_KINDS
from tasks.operations.base import Operation
from tasks.operations.registry import KINDS, TEMPLATE_KINDS
from tasks.schema.dtp_tests import MAX_TESTS, DtpTestSpec
from tasks.schema.starts import MAX_TRIGGERS, ScheduleSpec, TriggerSpec
from tasks.schema.validation import only_key
from variables.spec import MAX_LOCAL_VALUE, DtpParameterSpec, Name, OutputSpec, ParameterSpec
from workspaces.spec import Exact, Spec, Text

MAX_ACTIVITIES = 20_000
MAX_OPERATIONS = 1_000
MAX_CALL_DEPTH = 50
MAX_PASSES = 1_000_000

Order = Literal["code", "data_flow"]


def check_language(language: str) -> str:
    if not re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8}){0,2}", language):
        raise ValueError(f"{language!r} is not a language code. Use one such as en, de or pt-br.")
    return language


Description = Annotated[
    Annotated[Text, Tag("[text]")]
    | Annotated[dict[Annotated[str, AfterValidator(check_language)], Text], Tag("[each]")],
    Discriminator(lambda given: "[each]" if isinstance(given, dict) else "[text]"),
]


class Described(Spec):
    code: Code
    description: Description = ""


def with_kinds(base: type[Spec], kinds: dict[str, type[Operation[Any]]]) -> type[Spec]:
    """Extend a schema with one optional key for each kind of operation."""
    fields: Any = {key: (kind.body_type | None, None) for key, kind in kinds.items()}
    model: type[Spec] = create_model(f"{base.__name__}WithKinds", __base__=base, **fields)
    return model


LOADING_FIELDS: Any = {key: field for kind in LOADING_KINDS.values() for key, field in kind.fields.items()}

if TYPE_CHECKING:
    LoadingKinds = Spec
    TemplateKinds = Described

    class OperationKinds(Spec):
        template: str | None = None
else:
    OperationKinds, TemplateKinds = with_kinds(Spec, KINDS), with_kinds(Described, TEMPLATE_KINDS)
    LoadingKinds = create_model("LoadingKinds", __base__=Spec, **LOADING_FIELDS)


class OperationSpec(OperationKinds):
    version: int | None = Field(default=None, ge=1, le=2**31 - 1, description="Saving pins the newest if left out.")
    arguments: dict[Name, Annotated[Exact, Field(max_length=MAX_LOCAL_VALUE)]] = Field(
        default={}, max_length=100, description="Values of a template's parameters for this use only."
    )
    loop: Code | None = None

    @property
    def kind(self) -> str:
        return only_key(self, KINDS, "An operation")

    def operation(self, index: int = 0, loop: str | None = None) -> Operation[Any]:
        return KINDS[kind := self.kind](getattr(self, kind), index, loop)

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        if self.kind != "template" and (self.version or self.arguments):
            raise ValueError(f"Only a template operation has {'a version' if self.version else 'arguments'}.")
        return self


class LoadingSpec(LoadingKinds):
    where: Text = ""
    columns: dict[Exact, Text] = Field(default={}, description="Target column to expression. Empty: by name.")

    @property
    def kind(self) -> str:
        # A kind may use another's key among its own, as one for a store does with `connection`.
        present = (kind for key, kind in LOADING_KINDS.items() if getattr(self, key) is not None)
        borrowed = {key for kind in present for key in kind.fields if key != kind.key}
        return only_key(self, [key for key in LOADING_KINDS if key not in borrowed], "A loading")

    def loading(self, index: int = 0) -> Loading:
        return LOADING_KINDS[self.kind](vars(self), index)

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        own = LOADING_KINDS[self.kind]
        for key in own.required:
            if not getattr(self, key):
                raise ValueError(f"A loading from {own.origin} needs a {key}.{own.advice}")
        for kind in LOADING_KINDS.values():
            for key in kind.fields:
                if key not in own.fields and getattr(self, key):
                    raise ValueError(f"A loading from {kind.origin} may have {key}, and no other loading has one.")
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
    engine: Exact = Field(
        default=POSTGRESQL, description="What runs the queries of inserts, merges, checks and exports."
    )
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
    count: Text | None = Field(default=None, description="A whole number, or a ${name} that contains one.")
    while_: Text | None = Field(default=None, alias="while")
    max_passes: int = Field(default=1000, ge=1, le=MAX_PASSES, description="The limit for a while loop.")

    @property
    def kind(self) -> str:
        return only_key(self, ("for_each", "count", "while_"), "A loop").rstrip("_")

    @property
    def text(self) -> str:
        return self.for_each or self.count or self.while_ or ""

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        _ = self.kind
        return self


class DtpSpec(Spec):
    code: Code
    description: Description = ""
    parameters: dict[Name, DtpParameterSpec] = {}
    order: Order | None = Field(default=None, description="Within a level: by code, or writers before readers.")
    overlap_levels: bool = False
    schedule: ScheduleSpec | None = None
    triggers: tuple[TriggerSpec, ...] = Field(default=(), max_length=MAX_TRIGGERS)
    deadline: ScheduleSpec | None = Field(default=None, description="When it must have succeeded.")
    loops: tuple[LoopSpec, ...] = Field(default=(), max_length=MAX_ACTIVITIES)
    activities: tuple[ActivitySpec, ...] = Field(default=(), max_length=MAX_ACTIVITIES)
    tests: tuple[DtpTestSpec, ...] = Field(default=(), max_length=MAX_TESTS, description="Kept in the order of codes.")


class TemplateSpec(TemplateKinds):
    parameters: dict[Name, ParameterSpec] = {}

    @property
    def kind(self) -> str:
        return only_key(self, TEMPLATE_KINDS, "A template")

    @property
    def text(self) -> str:
        return self.operation().pieces[0].text

    def variable_names(self) -> list[str]:
        """List the names in its code that can be given an argument."""
        names = dict.fromkeys(name for piece in self.operation().pieces for name in piece.names(self.parameters))
        return [name for name in names if self.parameters.get(name, ParameterSpec()).type != "non_variable"]

    def operation(self, index: int = 0, loop: str | None = None) -> Operation[Any]:
        return KINDS[kind := self.kind](getattr(self, kind), index, loop)

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        _ = self.kind
        return self


class Repeatability(NamedTuple):
    """What decides whether a piece of SQL gives the same result for the same rows."""

    obstacle: str = "SQL that Tierflow cannot analyse"
    """The first thing in it that is not known to be repeatable, or an empty text."""
    cast_columns: tuple[str, ...] = ()
    """The columns that it casts to a date or time. That is repeatable unless they are text."""
    made_tables: tuple[str, ...] = ()
    changed_tables: tuple[str, ...] = ()


KeptAnalysis = tuple[list[tuple[str | None, str]], tuple[str, ...] | None, bool, Repeatability]
"""The analysis of one piece of SQL: the tables that it reads, its columns, whether it is costly, and if it repeats."""


class FrozenDtp(Spec):
    """The content of a snapshot: everything that is needed to run a DTP."""

    dtp: DtpSpec
    templates: dict[str, TemplateSpec] = Field(default={}, description="By 'code:version'.")
    authors: dict[str, int] = Field(default={}, description="Activity code to the id of the user who saved it last.")
    analyses: dict[str, dict[str, KeptAnalysis]] = Field(default={}, description="By activity code and place.")
    author: int | None = Field(default=None, description="The author of the defaults and loops.")
