"""The form for a dataset's columns, key, typologies, indexes and partitions."""

import csv
import hashlib
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from workspaces.models import Connection, Dataset
from workspaces.spec import DatasetSpec, FilesSpec
from workspaces.web.files.forms import DATE_ORDERS, DECIMALS, choice

FILE_OPTIONS = ("decimal", "date_order", "null")


@dataclass(frozen=True)
class ColumnRow:
    """One row of the column editor. The browser adds, moves and removes rows, so a key checkbox refers to `id`."""

    id: str
    source: str = ""
    """The column's current name, or an empty string for a new column."""
    name: str = ""
    type: str = "text"
    digits: str = ""
    is_key: bool = False
    rules: Mapping[str, Any] = field(default_factory=dict)
    """Its properties, or those of them that the form has sent."""

    @property
    def allowed(self) -> str:
        return "\n".join(self.rules.get("values", ()))

    @property
    def full_type(self) -> str:
        digits = self.digits.strip("() ")
        return f"numeric({digits})" if self.type == "numeric" and digits else self.type


def index_line(columns: Iterable[str]) -> str:
    """Write an index as the form shows it. A name that contains a comma is quoted, as in CSV."""
    return ", ".join('"' + name.replace('"', '""') + '"' if {*name} & {*',"'} else name for name in columns)


def lines_of(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.splitlines())))


class DatasetForm(forms.Form):
    code = forms.CharField(max_length=63, help_text="The table's name: lower-case letters, digits and underscores.")
    typologies = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Optional, one per line, such as actual and budget. Each is written and emptied separately.",
    )
    history = forms.CharField(
        required=False,
        help_text="Optional. A number of days, or forever, to keep the rows that activities change. "
        "What people change is always kept for 30 days.",
    )
    indexes = forms.CharField(
        required=False,
        max_length=40_000,
        widget=forms.Textarea({"rows": 2}),
        help_text="Optional, one per line, such as entity, account. An index speeds up queries that look for a few "
        "rows by these columns. Slices get theirs automatically.",
    )
    partition_by = forms.CharField(
        required=False,
        help_text="Optional, for many millions of rows. Each month of this column, or each value if it is not a date, "
        "is stored by itself. A key must include it.",
    )
    columns_from_query = forms.BooleanField(
        label="Take the columns from the query that fills it",
        required=False,
        help_text="They then follow whenever an activity that inserts into it is saved.",
    )
    seed = forms.BooleanField(
        label="Seed: keep its rows with its definition",
        required=False,
        help_text="For a small table that people maintain. Exports of the workspace, imports and publishing then "
        "carry its rows.",
    )
    store = forms.ChoiceField(
        label="Rows are kept in",
        required=False,
        help_text="A dataset in a store is read-only, and is read from its files by DuckDB, Spark and loadings.",
    )
    path = forms.CharField(label="Files", required=False, help_text="For a store: a pattern, such as sales/*.parquet.")
    decimal = choice("Decimal mark", DECIMALS)
    date_order = choice("Date order", DATE_ORDERS)
    null = forms.CharField(label="Missing value", required=False, max_length=100)
    revision = forms.IntegerField(widget=forms.HiddenInput)
    confirmed = forms.CharField(required=False)

    def __init__(self, data: QueryDict | None, dataset: Dataset, suggested_index: str = "") -> None:
        initial = {"code": dataset.code, "typologies": "\n".join(dataset.typologies), "revision": dataset.revision}
        lines = dict.fromkeys([*map(index_line, dataset.indexes), suggested_index])
        initial |= {"indexes": "\n".join(lines).strip(), "partition_by": dataset.partition_by}
        initial |= {"columns_from_query": dataset.columns_from_query, "seed": dataset.seed}
        files = dataset.files or {}
        initial |= {"store": files.get("connection"), "path": files.get("path"), **files.get("options", {})}
        super().__init__(data, initial=initial | {"history": dataset.history or ""})
        self.dataset = dataset
        self.fields["code"].disabled = bool(dataset.pk)
        self.stores = self._stores()
        own = [] if files else [("", "PostgreSQL")]
        self.fields["store"].choices = [*own, *((name, f"The store {name}") for name in self.stores)]  # type: ignore[attr-defined]
        self.rows = self._stored_rows() if data is None else self._posted_rows(data)

    def _stores(self) -> list[str]:
        """Return the stores on offer. An ordinary dataset cannot become a file dataset."""
        dataset = self.dataset
        if dataset.pk and not dataset.files:
            return []
        usable = dataset.workspace.connections.filter(kind=Connection.Kind.STORE).values_list("name", flat=True)
        return sorted({*usable, *([dataset.files["connection"]] if dataset.files else [])})

    def _files(self) -> FilesSpec | None:
        chosen = self.cleaned_data
        if not chosen["store"]:
            if chosen["path"]:
                raise forms.ValidationError({"store": "Choose the store that has these files, or leave Files empty."})
            return None
        options = (self.dataset.files or {}).get("options", {}) | {key: chosen[key] for key in FILE_OPTIONS}
        return FilesSpec(connection=chosen["store"], path=chosen["path"], options=options)

    def _stored_rows(self) -> list[ColumnRow]:
        rows = []
        for number, (name, full_type) in enumerate(self.dataset.columns.items()):
            kind, _, digits = full_type.rstrip(")").partition("(")
            rules = self.dataset.column_properties.get(name, {})
            rows.append(ColumnRow(str(number), name, name, kind, digits, name in self.dataset.key, rules))
        return rows or [ColumnRow("0")]

    @staticmethod
    def _posted_rows(data: QueryDict) -> list[ColumnRow]:
        cells, keys = [data.getlist(name) for name in ("row", "source", "name", "type", "digits")], data.getlist("key")
        rules = (
            {"required": bool(required), "values": lines_of(values), "references": references.strip()}
            for required, values, references in zip(
                *map(data.getlist, ("required", "values", "references")), strict=False
            )
        )
        return [
            ColumnRow(row, source, name.strip(), kind, digits, row in keys, next(rules, {}))
            for row, source, name, kind, digits in zip(*cells, strict=False)
        ]

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            self.rows = [row for row in self.rows if row.name or row.source] or self.rows[:1]
            self.renames = {row.source: row.name for row in self.rows if row.source not in ("", row.name)}
            self.spec = self._spec()
        return self.cleaned_data

    def _columns(self) -> dict[str, Any]:
        columns = {}
        for row in self.rows:
            stored = self.dataset.column_properties.get(row.source, {})
            columns[row.name] = {"type": row.full_type, **stored, **row.rules}
            # Lines cannot express an empty value or spaces around one, so a list that was not edited stays.
            if row.rules.get("values") == lines_of("\n".join(listed := stored.get("values", []))):
                columns[row.name]["values"] = listed
        return columns

    def _spec(self) -> DatasetSpec:
        names = [row.name for row in self.rows]
        follows = self.cleaned_data["columns_from_query"]
        if not any(names) and not follows:
            raise forms.ValidationError("Give the dataset at least one column.")
        shape = [(row.name, row.full_type) for row in self.rows if row.name or row.source]
        if (
            follows
            and self.dataset.columns_from_query
            and (self.renames or shape != list(self.dataset.columns.items()))
        ):
            raise forms.ValidationError("The columns follow the query. Change the query, or untick that option first.")
        if len(set(names)) < len(names):
            raise forms.ValidationError(f"The column {max(names, key=names.count)} appears twice. Rename one.")
        # The key keeps its order, which its index follows.
        positions = {name: position for position, name in enumerate(self.dataset.key)}
        key = sorted(
            (row for row in self.rows if row.is_key), key=lambda row: positions.get(row.source, len(positions))
        )
        # The two text fields may still have a column's old name.
        new_names = {name: name for name in names} | {old: new for old, new in self.renames.items() if old not in names}
        stored = {tuple(index): tuple(self.renames.get(n, n) for n in index) for index in self.dataset.indexes}
        lines = csv.reader(io.StringIO(self.cleaned_data["indexes"], newline=None), skipinitialspace=True)
        written = (tuple(filter(None, map(str.strip, line))) for line in lines)
        column = self.cleaned_data["partition_by"]
        try:
            return DatasetSpec(
                indexes=tuple(stored.get(each) or tuple(new_names.get(n, n) for n in each) for each in written if each),
                partition_by=(self.renames if column == self.dataset.partition_by else new_names).get(column, column),
                code=self.cleaned_data["code"],
                description=self.dataset.description,
                files=self._files(),
                columns=self._columns() if shape else {},
                columns_from_query=follows,
                seed=self.cleaned_data["seed"],
                key=tuple(row.name for row in key),
                typologies=tuple(lines_of(self.cleaned_data["typologies"])),
                history=self.cleaned_data["history"] or 0,
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            name, message = next(iter(first_error["loc"]), None), first_error["msg"].removeprefix("Value error, ")
            raise forms.ValidationError({str(name): message} if name in self.fields else message) from None

    @property
    def fingerprint(self) -> str:
        """Return a hash of the change, so that a confirmation applies only to the change that was shown."""
        return hashlib.sha256(repr((self.spec, self.renames)).encode()).hexdigest()
