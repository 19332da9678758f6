"""The base class of all definition schemas, and the schema of a dataset."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_serializer,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from workspaces.column_types import COLUMN_TYPES as COLUMN_TYPES
from workspaces.column_types import MAX_COLUMNS as MAX_COLUMNS
from workspaces.column_types import SYSTEM_COLUMNS as SYSTEM_COLUMNS
from workspaces.column_types import column_type_of
from workspaces.errors import suggestion
from workspaces.warehouse.names import MAX_IDENTIFIER_BYTES, TIME_TYPES, TYPOLOGY_COLUMN, UNSTORABLE

MAX_TYPOLOGIES = 100
MAX_INDEXES = 16
MAX_VALUES = 1000
LISTABLE_TYPES = ("text", "integer", "bigint", "numeric", "boolean", "date")
PARTITION_TYPES = (*TIME_TYPES, "text", "integer", "bigint")
MAX_CODE_LENGTH = 1_000_000
MAX_DESCRIPTION_LENGTH = 10_000
DATASET_CODE = "[a-z_][a-z0-9_]{0,62}"


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, defer_build=True)

    def document(self) -> dict[str, Any]:
        """Return the document that is stored and exported. It uses the file's keys and omits default values."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def over(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return the stored document, updated with the keys that were explicitly set on this spec."""
        return {**stored, **self.model_dump(mode="json", by_alias=True, exclude_unset=True)}


def documented(pattern: str) -> WithJsonSchema:
    """Publish a string's pattern in the API schema. A separate validator enforces it with a clearer message."""
    return WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


def with_tuples(value: Any, depth: int = 4) -> Any:
    if depth and isinstance(value, dict):
        return {key: with_tuples(each, depth - 1) for key, each in value.items()}
    return tuple(with_tuples(each, depth - 1) for each in value) if depth and isinstance(value, list) else value


def check_storable(text: str) -> str:
    if found := UNSTORABLE.search(text):
        raise ValueError(f"The text contains the character U+{ord(found[0]):04X}, which cannot be stored. Remove it.")
    return text


def check_text(text: str) -> str:
    """Check that the text can be stored, and convert CRLF to LF. Browsers submit CRLF, which breaks bash."""
    return re.sub(r"(?<!\r)\r++\n", "\n", check_storable(text)) if "\r" in text else check_storable(text)


def check_dataset_code(code: str) -> str:
    if not re.fullmatch(DATASET_CODE, code) or code.startswith("pg_"):
        raise ValueError(
            f"{code!r} is not a dataset code. Use up to 63 lower-case letters, digits and underscores, "
            "starting with neither a digit nor pg_."
        )
    return code


def check_label(name: str) -> str:
    if not name.isprintable() or name != name.strip() or not 0 < len(name.encode()) <= MAX_IDENTIFIER_BYTES:
        raise ValueError(
            f"{name!r} is not a valid name. Use 1 to {MAX_IDENTIFIER_BYTES} bytes, with no space at either end."
        )
    return name


def check_column_type(written: str) -> str:
    if not (name := column_type_of(written)):
        raise ValueError(f"{written!r} is not a column type. Use {', '.join(COLUMN_TYPES)} or numeric(p,s).")
    return name


def check_history(written: object) -> int | str:
    if written == "forever":
        return "forever"
    if not re.fullmatch("[0-9]{1,5}", str(written)):
        raise ValueError(f"{written!r} is not a time to keep history. Use a number of days, forever, or 0 for none.")
    return int(str(written))


def check_reference(written: str) -> str:
    if written and not re.fullmatch(rf"{DATASET_CODE}\..{{1,63}}", check_storable(written)):
        raise ValueError(f"{written[:200]!r} is not a column of a dataset. Write it as accounts.code.")
    return written


def scalar_as_text(written: object) -> object:
    return str(written).lower() if isinstance(written, int | float) else written


Reference = Annotated[str, AfterValidator(check_reference)]
Allowed = Annotated[str, Field(max_length=1000), AfterValidator(check_storable), BeforeValidator(scalar_as_text)]
Exact = Annotated[str, AfterValidator(check_storable)]
Text = Annotated[str, Field(max_length=MAX_CODE_LENGTH), AfterValidator(check_text)]
Description = Annotated[str, Field(max_length=MAX_DESCRIPTION_LENGTH), AfterValidator(check_text)]
DatasetCode = Annotated[str, AfterValidator(check_dataset_code), documented(DATASET_CODE)]
Label = Annotated[str, AfterValidator(check_label)]
ColumnType = Annotated[str, AfterValidator(check_column_type)]
History = Annotated[int | Literal["forever"], BeforeValidator(check_history)]


class ReadingSpec(Spec):
    """How the files of a store are read. What is left out is detected for each file."""

    encoding: Exact = ""
    separator: Exact = Field(default="", description="One character, or tab.")
    sheet: Exact = ""
    header_row: int | None = Field(default=None, ge=1, le=10_000)
    no_header: bool = False
    skip_last: int | None = Field(default=None, ge=0, le=10_000)
    ignore_column: tuple[Exact, ...] = Field(default=(), max_length=MAX_COLUMNS)
    decimal: Literal["", ".", ","] = ""
    date_order: Literal["", "dmy", "mdy", "ymd"] = ""
    null: Exact = ""
    timezone: Exact = ""
    types: dict[Exact, ColumnType] = Field(default={}, max_length=MAX_COLUMNS)
    allow_no_rows: bool = False

    def as_texts(self) -> dict[str, Any]:
        """Return the values of a form's fields, where a list has one item on each line."""
        types = "\n".join(f"{name}: {kind}" for name, kind in self.types.items())
        return self.document() | {"ignore_column": "\n".join(self.ignore_column), "types": types}

    @staticmethod
    def document_from(texts: Mapping[str, Any]) -> dict[str, Any]:
        """Reverse `as_texts`, valid or not."""
        ignored, typed = (
            [line.strip() for line in (texts.get(key) or "").splitlines() if line.strip()]
            for key in ("ignore_column", "types")
        )
        types = {name.strip(): kind.strip() for name, _, kind in (line.rpartition(":") for line in typed)}
        return {key: value for key, value in {**texts, "ignore_column": ignored, "types": types}.items() if value}


class FilesSpec(Spec):
    connection: Exact = Field(description="A store.")
    path: Exact = Field(description="A pattern, such as sales/*.parquet.")
    options: ReadingSpec = ReadingSpec.model_construct()


class ColumnProperties(Spec):
    """What a column has besides its name and type."""

    required: bool = Field(default=False, description="A rule: it is never NULL.")
    values: tuple[Allowed, ...] = Field(default=(), max_length=MAX_VALUES, description="A rule: its allowed values.")
    references: Reference = Field(default="", description="A rule: the dataset.column that has each of its values.")
    description: Description = ""


class ColumnSpec(ColumnProperties):
    """The long form of a column."""

    type: ColumnType | None = Field(default=None, description="Not needed where a query gives the columns.")

    @model_validator(mode="before")
    @classmethod
    def check_keys(cls, written: Any) -> Any:
        for key in written.keys() - cls.model_fields.keys() if isinstance(written, dict) else ():
            advice = suggestion(key, cls.model_fields) or f" It can have {', '.join(cls.model_fields)}."
            raise ValueError(f"A column has no key {key[:80]!r}.{advice}")
        return written

    @model_validator(mode="after")
    def check_type(self, info: ValidationInfo) -> Self:
        """The context says whether the dataset declares its columns."""
        if info.context and not self.type:
            raise ValueError("The type is missing. It can be left out only where a query gives the columns.")
        return self

    def properties(self) -> ColumnProperties:
        return ColumnProperties.model_construct(**{key: getattr(self, key) for key in ColumnProperties.model_fields})


class LongColumns(Spec):
    columns: dict[Label, ColumnSpec]


class DatasetSpec(Spec):
    code: DatasetCode
    description: Description = ""
    columns: dict[Label, Annotated[ColumnType, BeforeValidator(lambda kind: kind, ColumnType | ColumnSpec)]] = Field(
        default={}, max_length=MAX_COLUMNS, description="For each name a type, or the type with further properties."
    )
    column_properties: SkipJsonSchema[dict[str, ColumnProperties]] = Field(default={}, exclude=True)
    """Only for the columns that have any. In a document they stand beside each column's type.

    Where a query gives the columns, they may name one that is not in `columns`.
    """
    key: tuple[str, ...] = Field(default=(), max_length=31)
    typologies: tuple[Label, ...] = Field(default=(), max_length=MAX_TYPOLOGIES)
    history: History = Field(default=0, description="For how many days it keeps what activities change.")
    indexes: tuple[tuple[str, ...], ...] = Field(default=(), max_length=MAX_INDEXES, description="Each one's columns.")
    partition_by: str = Field(default="", description="A column. Each month or value of it is stored by itself.")
    files: FilesSpec | None = Field(default=None, description="The files that hold the rows of a read-only dataset.")
    view: Text = Field(default="", description="The query of a view. Its columns follow from the query.")
    columns_from_query: bool = Field(default=False, description="Whether its columns follow the queries that fill it.")
    seed: bool = Field(default=False, description="Whether exports, imports and publishing carry its rows.")

    @model_validator(mode="before")
    @classmethod
    def separate_properties(cls, written: Any) -> Any:
        if isinstance(written, dict) and "column_properties" in written:
            raise ValueError("There is no key 'column_properties' here. Write them beside each column's type.")
        # What this returns no longer counts as JSON, so the API's strict mode would not take a list for a tuple.
        written = with_tuples(written) if isinstance(written, dict) else written
        if not isinstance(written, dict) or not isinstance(columns := written.get("columns"), dict):
            return written
        long = {name: column for name, column in columns.items() if isinstance(column, dict)}
        has_types = len(long) < len(columns) or any(column.get("type") for column in long.values())
        is_declared = has_types or "columns_from_query" in written or written.get("files")
        needs_types = is_declared and not (written.get("view") or written.get("columns_from_query"))
        specs = LongColumns.model_validate({"columns": long}, context=needs_types).columns
        types = {name: specs[name].type if name in specs else kind for name, kind in columns.items()}
        return written | {
            "columns": {name: kind for name, kind in types.items() if kind or name not in specs},
            "column_properties": {name: own for name, spec in specs.items() if (own := spec.properties()).document()},
        }

    @field_serializer("columns")
    def join_properties(self, columns: dict[str, str]) -> dict[str, Any]:
        return self.written_columns(columns) | {name: each.document() for name, each in self.untyped.items()}

    def document(self) -> dict[str, Any]:
        # An empty `columns` would be left out as a default.
        return super().document() | ({"columns": self.join_properties(self.columns)} if self.untyped else {})

    @property
    def untyped(self) -> dict[str, ColumnProperties]:
        """The properties that wait for a column from a query."""
        if self.columns and not (self.view or self.columns_from_query):
            return {}
        return {name: each for name, each in self.column_properties.items() if name not in self.columns}

    def properties_for(
        self, columns: Collection[str], renames: Mapping[str, str] | None = None
    ) -> dict[str, ColumnProperties]:
        """Return `column_properties` as far as they still apply to other columns."""
        names = renames or {}
        kept = {
            name: each for name, each in self.column_properties.items() if name in names or name not in names.values()
        }
        return {names.get(name, name): each for name, each in kept.items() if names.get(name, name) in columns}

    def written_columns(self, columns: Mapping[str, str], renames: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Return the `columns` of a document that has these names and types, and keeps their properties."""
        kept = self.properties_for(columns, renames)
        return {
            name: {"type": kind, **kept[name].document()} if name in kept else kind for name, kind in columns.items()
        }

    def storage_for(
        self, columns: Mapping[str, str], renames: Mapping[str, str] | None = None, key: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return `indexes` and `partition_by` as far as they still apply to other columns, and to another key."""
        names = renames or {}
        columns = {name: column_type_of(kind) or kind for name, kind in columns.items()}
        indexes = (tuple(names.get(name, name) for name in index) for index in self.indexes)
        column = names.get(self.partition_by, self.partition_by)
        return {
            "indexes": tuple(index for index in indexes if all(columns.get(n, "jsonb") != "jsonb" for n in index)),
            "partition_by": column if columns.get(column) in PARTITION_TYPES and (column in key or not key) else "",
        }

    @model_validator(mode="after")
    def check_files(self) -> Self:
        if self.files and not self.columns:
            raise ValueError(f"The file dataset {self.code} has no columns. List those that are read from its files.")
        for key in ("key", "typologies", "history", "indexes", "partition_by") if self.files else ():
            if getattr(self, key):
                raise ValueError(f"The rows of {self.code} are in files, so it cannot have {key}. Leave that out.")
        return self

    @model_validator(mode="after")
    def check_view(self) -> Self:
        for key in ("key", "typologies", "history", "indexes", "partition_by", "files") if self.view else ():
            if getattr(self, key):
                raise ValueError(f"The view {self.code} stores no rows, so it cannot have {key}. Leave that out.")
        if self.columns_from_query and (self.view or self.files):
            raise ValueError(f"No activity fills {self.code}, so it cannot have columns_from_query. Leave that out.")
        return self

    @model_validator(mode="after")
    def check_seed(self) -> Self:
        if self.seed and (self.view or self.files):
            raise ValueError(f"{self.code} stores no rows, so it cannot be a seed.")
        if self.seed and (self.columns_from_query or not self.columns):
            raise ValueError(f"No query fills the seed {self.code}, so it needs columns of its own. List them.")
        return self

    @model_validator(mode="after")
    def check_rules(self) -> Self:
        for name, own in self.column_properties.items():
            kind, subject = self.columns.get(name, "text").partition("(")[0], f"The column {name} of {self.code}"
            if (own.required or own.values or own.references) and (self.files or self.view):
                raise ValueError(f"{subject} cannot have rules, because nothing writes its rows. Use a check instead.")
            if own.values and kind not in LISTABLE_TYPES:
                raise ValueError(f"{subject} is {kind}. Values can be listed for: {', '.join(LISTABLE_TYPES)}.")
            if own.references and kind == "jsonb":
                raise ValueError(f"{subject} holds JSON, so it cannot reference another column.")
        return self

    @model_validator(mode="after")
    def check_storage(self) -> Self:
        for index in self.indexes:
            if not 0 < len(set(index)) == len(index) <= 32:
                raise ValueError(
                    f"An index of {self.code} must name 1 to 32 different columns, as in [entity, account]."
                )
            if self.indexes.count(index) > 1:
                raise ValueError(f"The index on {', '.join(index)} appears twice in the dataset {self.code}.")
            for name in index:
                if self._type_of(name, "An index") == "jsonb":
                    raise ValueError(f"The column {name} holds JSON, so it cannot be in an index. Leave it out.")
        if name := self.partition_by:
            if self._type_of(name, "The partitioning") not in PARTITION_TYPES:
                raise ValueError(
                    f"{self.code} cannot be partitioned by {name}, which is {self.columns[name]}. "
                    f"Choose a column of one of these types: {', '.join(PARTITION_TYPES)}."
                )
            if self.key and name not in self.key:
                raise ValueError(
                    f"The key of {self.code} must include {name}, because PostgreSQL checks a key within each "
                    "partition. Add it to the key, or use an index in place of partitions."
                )
        return self

    def _type_of(self, name: str, subject: str) -> str:
        if (self.columns_from_query or self.untyped) and not self.columns:
            # It is checked again when the query has given the columns.
            return "text"
        if "columns" not in self.model_fields_set:
            raise ValueError(f"{subject} names {name}, but this definition of {self.code} has no columns. Add them.")
        if name not in self.columns:
            raise ValueError(
                f"{subject} names {name}, which is not a column of {self.code}.{suggestion(name, self.columns)}"
            )
        return self.columns[name]

    @model_validator(mode="after")
    def check_names(self) -> Self:
        for kind, names in (("column", self.columns), ("key column", self.key), ("typology", self.typologies)):
            seen = set()
            for name in names:
                if name.casefold() in seen:
                    raise ValueError(f"The {kind} {name} appears twice in the dataset {self.code}.")
                seen.add(name.casefold())
        for name in self.columns:
            if name in SYSTEM_COLUMNS or (self.typologies and name.casefold() == TYPOLOGY_COLUMN):
                raise ValueError(f"The dataset {self.code} already has a built-in column {name}. Choose another name.")
        for name in self.key:
            self._type_of(name, "The key")
        return self
