"""The schema of the workspace file. None means that a key is omitted, which keeps the stored value."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from tasks.definition.structure import check_unique
from tasks.documents.errors import DefinitionError, Place
from tasks.operations.registry import TEMPLATE_KINDS
from tasks.schema.spec import DtpSpec, TemplateSpec
from tasks.schema.validation import validated
from tasks.workspace_file.reader import MAX_BYTES
from variables.global_spec import GlobalSpec
from workspaces.calendars import CalendarSpec
from workspaces.spec import DatasetCode, Exact, FilesSpec, Spec, Text

FORMAT = 1
MAX_VERSION = 2**31 - 2


class DatasetEntry(Spec):
    code: DatasetCode
    description: Text | None = None
    columns: dict[str, Any] | None = None
    key: tuple[Exact, ...] | None = None
    typologies: tuple[str, ...] | None = None
    history: str | None = None
    indexes: tuple[tuple[Exact, ...], ...] | None = None
    partition_by: Exact | None = None
    files: FilesSpec | None = None
    view: Text | None = None
    columns_from_query: bool | None = None
    shared_with: tuple[Exact, ...] | None = None
    stewards: tuple[Exact, ...] | None = None
    seed: bool | None = None
    rows: Annotated[Exact, Field(max_length=MAX_BYTES)] | None = Field(default=None, description="A seed's, as CSV.")

    @model_validator(mode="before")
    @classmethod
    def imply_seed(cls, written: Any) -> Any:
        return {"seed": True} | written if isinstance(written, dict) and "rows" in written else written

    @model_validator(mode="after")
    def check_rows(self) -> Self:
        if self.rows is not None and not self.seed:
            raise ValueError("Only a seed has its rows here. Remove either rows or `seed: false`.")
        return self


class VersionEntry(TemplateSpec):
    version: int = Field(ge=1, le=MAX_VERSION)

    def template(self) -> TemplateSpec:
        return TemplateSpec.model_construct(**{key: getattr(self, key) for key in TemplateSpec.model_fields})


class TemplateEntry(VersionEntry):
    version: int = Field(default=1, ge=1, le=MAX_VERSION)
    earlier_versions: tuple[VersionEntry, ...] = ()

    @property
    def has_code(self) -> bool:
        return not self.model_fields_set.isdisjoint(TEMPLATE_KINDS)

    @property
    def is_numbered(self) -> bool:
        """Whether the entry says which code a version has."""
        return self.has_code and "version" in self.model_fields_set

    @model_validator(mode="after")
    def check_kind(self) -> Self:
        """Check the kind only if the entry has code. Otherwise the stored template provides it."""
        if self.has_code:
            _ = self.kind
        return self


class WorkspaceFile(Spec):
    tierflow: str
    workspace: Exact
    based_on: tuple[Exact, ...] = Field(default=(), max_length=1000, description="An export writes this. Keep it.")
    name: Exact | None = None
    timezone: Exact | None = None
    mode: Literal["basic", "dev_prod"] | None = None
    distributed: bool | None = None
    four_eyes: bool | None = None
    calendar: CalendarSpec | None = None
    members: dict[Exact, Literal["viewer", "operator", "editor", "admin"]] = {}
    globals: tuple[GlobalSpec, ...] = ()
    datasets: tuple[DatasetEntry, ...] = ()
    templates: tuple[TemplateEntry, ...] = ()
    dtps: tuple[DtpSpec, ...] = ()


def parse_file(document: Any) -> WorkspaceFile:
    """Validate the file. The path of a DefinitionError starts at the top of the file."""
    check_format(document)
    try:
        file = validated(WorkspaceFile, document)
    except DefinitionError:
        fill_blanks(document)
        file = validated(WorkspaceFile, document)
    check_unique(Place(path=("globals",)), "global variable", (entry.name for entry in file.globals))
    for key, kind in (("datasets", "dataset"), ("templates", "template"), ("dtps", "DTP")):
        check_unique(Place(path=(key,)), kind, (entry.code for entry in getattr(file, key)))
    return file


def check_format(document: Any) -> None:
    if not isinstance(document, dict) or "tierflow" not in document:
        raise DefinitionError(
            Place(), f"This is not a workspace file. It must begin with `tierflow: {FORMAT}` and `workspace: CODE`."
        )
    if document["tierflow"] != str(FORMAT):
        problem = (
            f"The file has the format {str(document['tierflow'])[:20]!r}, and this Tierflow reads format {FORMAT}."
        )
        raise DefinitionError(Place(path=("tierflow",)), f"{problem} For a newer format, upgrade Tierflow.")


def fill_blanks(document: Any) -> None:
    """Replace blank values, which are read as empty texts, with empty lists or mappings where those are expected."""
    try:
        WorkspaceFile.model_validate(document, by_name=False)
    except ValidationError as error:
        for detail in error.errors(include_url=False):
            if detail["input"] == "" and detail["type"] in ("tuple_type", "dict_type", "model_type"):
                parent = document
                for step in detail["loc"][:-1]:
                    parent = parent[step]
                parent[detail["loc"][-1]] = [] if detail["type"] == "tuple_type" else {}
