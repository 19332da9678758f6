"""The forms for choosing a file, how it is read and where it goes."""

from dataclasses import fields
from typing import Any

from django import forms

from workspaces.files.options import MAX_HEADER_ROW, MAX_SKIPPED_ROWS, MAX_STORED_BYTES, MEGABYTE, ReadOptions
from workspaces.models import Dataset

AUTOMATIC = ("", "Automatic")
TYPE_PREFIX = "type."
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "cp1252": "Western (cp1252)",
    "cp1250": "Central European (cp1250)",
    "cp1251": "Cyrillic (cp1251)",
    "cp1253": "Greek (cp1253)",
    "cp1254": "Turkish (cp1254)",
    "cp1255": "Hebrew (cp1255)",
    "cp1256": "Arabic (cp1256)",
    "cp1257": "Baltic (cp1257)",
    "cp932": "Japanese (cp932)",
    "gb18030": "Chinese, simplified (GB18030)",
    "cp950": "Chinese, traditional (cp950)",
    "cp949": "Korean (cp949)",
    "mac_roman": "Mac Roman",
    "cp850": "DOS (cp850)",
}
SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space"}
DECIMALS = {".": "Point (1,234.5)", ",": "Comma (1.234,5)"}
DATE_ORDERS = {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"}


def choice(label: str, choices: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[AUTOMATIC, *choices.items()], required=False)


class FileForm(forms.Form):
    file = forms.FileField(
        help_text=f"CSV, TSV, XLSX or Parquet, up to {MAX_STORED_BYTES // MEGABYTE:,} MB.",
        widget=forms.FileInput({"data-limit": MAX_STORED_BYTES}),
    )


class ReadingForm(forms.Form):
    sheet = forms.CharField(required=False, strip=False, widget=forms.Select)
    encoding = choice("Encoding", ENCODINGS)
    separator = choice("Separator", SEPARATORS)
    header_row = forms.IntegerField(required=False, min_value=1, max_value=MAX_HEADER_ROW)
    no_header = forms.BooleanField(label="No header", required=False)
    skip_last = forms.IntegerField(
        label="Rows to skip at the end", required=False, min_value=0, max_value=MAX_SKIPPED_ROWS
    )
    ignore_column = forms.CharField(
        label="Columns to ignore", required=False, help_text="One on each line.", widget=forms.Textarea({"rows": 2})
    )
    decimal = choice("Decimal mark", DECIMALS)
    date_order = choice("Date order", DATE_ORDERS)
    null = forms.CharField(
        label="Missing value", required=False, max_length=100, widget=forms.TextInput({"placeholder": "Such as NA"})
    )
    timezone = forms.CharField(label="Time zone", required=False, max_length=64)

    def clean_ignore_column(self) -> list[str]:
        return [name for line in self.cleaned_data["ignore_column"].splitlines() if (name := line.strip())]

    def read_options(self) -> ReadOptions:
        given = {each.name: self.cleaned_data[each.name] for each in fields(ReadOptions) if each.name in self.fields}
        return ReadOptions(**given, types=self.chosen_types())

    def chosen_types(self) -> dict[str, str]:
        return {
            key.removeprefix(TYPE_PREFIX): kind
            for key, kind in self.data.items()
            if key.startswith(TYPE_PREFIX) and kind
        }

    def forget_types(self) -> None:
        self.data = {key: value for key, value in self.data.items() if not key.startswith(TYPE_PREFIX)}

    def show_detected(self, detected: dict[str, Any]) -> None:
        """Show in each control the value that Automatic detected."""
        for name, value in detected.items():
            if value is None:
                continue
            widget = self.fields[name].widget
            if isinstance(widget, forms.Select):
                labels = dict(widget.choices)
                widget.choices = list((labels | {"": f"Automatic: {labels.get(value, value)}"}).items())
            else:
                widget.attrs["placeholder"] = f"Automatic: {value}"


class UploadForm(ReadingForm):
    name = forms.CharField(max_length=63, help_text="The name that loadings use. An existing name gets a new version.")
    start_over = forms.BooleanField(
        label="Start over",
        required=False,
        help_text="Do not keep the current version's options and types.",
    )
    allow_data_loss = forms.BooleanField(label="Allow missing columns or no rows", required=False)


class LoadForm(ReadingForm):
    dataset = forms.CharField(max_length=63, help_text="An existing dataset, or the code of a new one.")
    typology = forms.CharField(required=False, widget=forms.Select)
    write_mode = forms.ChoiceField(
        label="The dataset's rows",
        required=False,
        choices=[("", "Replace them"), ("append", "Keep them, and append"), ("by", "Replace those that match in…")],
    )
    replace_by = forms.CharField(
        label="Columns that must match", required=False, help_text="Separate them with commas."
    )
    allow_data_loss = forms.BooleanField(label="Allow a file with no rows", required=False)

    def adapt_to(self, dataset: Dataset | None) -> list[str]:
        """Offer the dataset's typologies, and return the fields that apply to it."""
        if not dataset:
            return ["dataset"]
        self.fields["typology"].widget.choices = [
            ("", "From the file's typology column"),
            *zip(*[dataset.typologies] * 2, strict=True),
        ]
        by_mode = {"": ["allow_data_loss"], "by": ["replace_by"]}.get(self.data.get("write_mode", ""), [])
        return ["dataset", *["typology"] * bool(dataset.typologies), "write_mode", *by_mode]
