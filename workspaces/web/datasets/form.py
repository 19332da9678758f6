"""The form for a dataset's columns, key and typologies."""

import hashlib
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from workspaces.models import Dataset
from workspaces.spec import DatasetSpec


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

    @property
    def full_type(self) -> str:
        digits = self.digits.strip("() ")
        return f"numeric({digits})" if self.type == "numeric" and digits else self.type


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
    revision = forms.IntegerField(widget=forms.HiddenInput)
    confirmed = forms.CharField(required=False)

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        initial = {"code": dataset.code, "typologies": "\n".join(dataset.typologies), "revision": dataset.revision}
        super().__init__(data, initial=initial | {"history": dataset.history or ""})
        self.dataset = dataset
        self.fields["code"].disabled = bool(dataset.pk)
        self.rows = self._stored_rows() if data is None else self._posted_rows(data)

    def _stored_rows(self) -> list[ColumnRow]:
        rows = []
        for number, (name, full_type) in enumerate(self.dataset.columns.items()):
            kind, _, digits = full_type.rstrip(")").partition("(")
            rows.append(ColumnRow(str(number), name, name, kind, digits, name in self.dataset.key))
        return rows or [ColumnRow("0")]

    @staticmethod
    def _posted_rows(data: QueryDict) -> list[ColumnRow]:
        cells, keys = [data.getlist(name) for name in ("row", "source", "name", "type", "digits")], data.getlist("key")
        return [
            ColumnRow(row, source, name.strip(), kind, digits, row in keys)
            for row, source, name, kind, digits in zip(*cells, strict=False)
        ]

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            self.rows = [row for row in self.rows if row.name or row.source] or self.rows[:1]
            self.renames = {row.source: row.name for row in self.rows if row.source not in ("", row.name)}
            self.spec = self._spec()
        return self.cleaned_data

    def _spec(self) -> DatasetSpec:
        names = [row.name for row in self.rows]
        if not any(names):
            raise forms.ValidationError("Give the dataset at least one column.")
        if len(set(names)) < len(names):
            raise forms.ValidationError(f"The column {max(names, key=names.count)} appears twice. Rename one.")
        # The key keeps its order, which its index follows.
        positions = {name: position for position, name in enumerate(self.dataset.key)}
        key = sorted(
            (row for row in self.rows if row.is_key), key=lambda row: positions.get(row.source, len(positions))
        )
        try:
            return DatasetSpec(
                code=self.cleaned_data["code"],
                columns={row.name: row.full_type for row in self.rows},
                key=tuple(row.name for row in key),
                typologies=tuple(filter(None, map(str.strip, self.cleaned_data["typologies"].splitlines()))),
                history=self.cleaned_data["history"] or 0,
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            field, message = next(iter(first_error["loc"]), None), first_error["msg"].removeprefix("Value error, ")
            raise forms.ValidationError({str(field): message} if field in self.fields else message) from None

    @property
    def fingerprint(self) -> str:
        """Return a hash of the change, so that a confirmation applies only to the change that was shown."""
        return hashlib.sha256(repr((self.spec, self.renames)).encode()).hexdigest()
