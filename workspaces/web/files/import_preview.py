"""A preview of how a file from the browser is read with the options in its form."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workspaces.errors import Refusal
from workspaces.files.options import ReadOptions, UnreadableFile
from workspaces.files.readers.workbook import SheetChoiceRequired
from workspaces.files.reading import Reading, first_rows
from workspaces.files.storage import on_disk
from workspaces.loads.loading import Load, prepare_reading
from workspaces.loads.missing_values import likely_marker
from workspaces.loads.near_types import NearType, near_types
from workspaces.models import Arrival, Dataset, StoredFile
from workspaces.permissions import Action, require_loader
from workspaces.sources.arrivals import start_load, start_upload
from workspaces.sources.uploads import Waivers, check_upload_name, understand_upload
from workspaces.web.files.forms import AUTOMATIC
from workspaces.web.forms import Suggestions

PREVIEW_ROWS = 12
FIELDS = {"Text": ["encoding", "separator", "header_row"], "XLSX": ["sheet", "header_row"], "Parquet": []}


@dataclass
class ImportPreview:
    arrival: Arrival
    form: Any
    dataset: Dataset | None = None
    reading: Reading | None = None
    rows: list[tuple[str | None, ...]] = field(default_factory=list)
    problem: str = ""
    marker: tuple[str, list[str]] | None = None
    near_types: list[NearType] = field(default_factory=list)
    format: str = "Text"
    target_fields: list[str] = field(default_factory=lambda: ["name", "start_over", "allow_data_loss"])

    def __post_init__(self) -> None:
        workspace, environment = self.arrival.workspace, self.arrival.environment
        self.form.fields["timezone"].widget.attrs["placeholder"] = workspace.timezone
        if environment:
            writable = workspace.datasets.permitted(self.arrival.user, Action.WRITE)
            datasets = writable.filter(environment=environment).order_by("code")
            self.form.fields["dataset"].widget = Suggestions(lambda: datasets.values_list("code", flat=True))
            if environment != workspace.editing_environment:
                self.form.fields["dataset"].help_text = "A dataset that has been published."
            self.dataset = self._load().dataset() if self.form.is_valid() else None
            self.target_fields = self.form.adapt_to(self.dataset)

    def read_sample(self, stored: StoredFile) -> None:
        if not self.form.is_valid():
            return None
        with on_disk(stored) as path:
            try:
                self._read(path)
            except Refusal as refusal:
                if isinstance(refusal, UnreadableFile) and refusal.option == "types":
                    # Another choice has changed the columns for which types were chosen.
                    self.form.forget_types()
                    return self.read_sample(stored)
                self.problem = str(refusal)
                if isinstance(refusal, UnreadableFile) and refusal.option:
                    self.form.fields[refusal.option].widget.attrs["aria-invalid"] = "true"
                if isinstance(refusal, SheetChoiceRequired):
                    self._offer_sheets(refusal.sheets)
                elif self.form.cleaned_data["sheet"] and not self.reading:
                    self._offer_sheets((self.form.cleaned_data["sheet"],))

    def _read(self, path: Path) -> None:
        name = self.arrival.file_name
        if self.arrival.environment:
            load = self._load()
            require_loader(self.arrival.user, load.workspace, load.environment, load.code)
            reading = prepare_reading(load, self.dataset, path, name, self._options())
        else:
            check_upload_name(upload := self.form.cleaned_data["name"])
            reading = understand_upload(self.arrival.workspace, path, name, self._options(), upload, self._waivers())
        source = reading.source
        self.reading = reading
        self._offer_sheets(source.sheets)
        self.format = source.format
        self.form.show_detected(
            {name: getattr(source.options, name) for name in FIELDS[self.format] if not self.form.data.get(name)}
        )
        # The file's own text is shown if the conversion below fails.
        self.rows = [
            tuple(row[each.index] for each in reading.columns) for row in first_rows(source.batches(), PREVIEW_ROWS)
        ]
        self.rows = reading.first_rows(PREVIEW_ROWS)
        if not (self.dataset or source.options.null or source.declared_types):
            self.marker = likely_marker(reading)
        if not self.dataset:
            self.near_types = near_types(reading, explained=self.marker[1] if self.marker else ())
        self.form.show_detected(
            {name: value for name, value in reading.conventions().items() if not self.form.data.get(name)}
        )

    def _offer_sheets(self, sheets: tuple[str, ...]) -> None:
        self.format = "XLSX"
        self.form.fields["sheet"].widget.choices = [AUTOMATIC, *zip(sheets, sheets, strict=True)]

    def _options(self) -> ReadOptions:
        options: ReadOptions = self.form.read_options()
        return replace(options, types={}) if self.dataset else options

    def _waivers(self) -> Waivers:
        return Waivers(self.form.cleaned_data["allow_data_loss"], self.form.cleaned_data["start_over"])

    def _load(self) -> Load:
        chosen = self.form.cleaned_data
        by = (chosen["replace_by"],) if chosen["write_mode"] == "by" else ()
        typology = chosen["typology"] if self.dataset and self.dataset.typologies else ""
        return Load(
            self.arrival.workspace,
            self.arrival.environment,
            chosen["dataset"],
            typology,
            chosen["write_mode"] == "append",
            by,
            chosen["allow_data_loss"],
        )

    def start_job(self) -> None:
        if self.arrival.environment:
            start_load(self.arrival, self._options(), self._load(), self.dataset)
        else:
            start_upload(self.arrival, self._options(), self.form.cleaned_data["name"], self._waivers())

    @property
    def error(self) -> str:
        return self.problem or self.arrival.message

    @property
    def notes(self) -> list[str]:
        """The notes on what was guessed or left out in the first rows."""
        return self.reading.notes() if self.reading and not self.problem else []

    @property
    def action(self) -> str:
        return f"fill {self.dataset.pk}" if self.dataset else "create"

    @property
    def target_controls(self) -> list[Any]:
        return [self.form[name] for name in self.target_fields]

    @property
    def reading_controls(self) -> list[Any]:
        layout = [*FIELDS[self.format], *["no_header"] * (self.format != "Parquet"), "skip_last", "ignore_column"]
        return [self.form[name] for name in ("null", *layout, "decimal", "date_order", "timezone")]

    @property
    def columns(self) -> list[dict[str, Any]]:
        chosen = self.form.chosen_types()
        return [
            {"name": each.name, "header": each.header, "type": each.type, "chosen": chosen.get(each.name, "")}
            for each in (self.reading.columns if self.reading else ())
        ]

    @property
    def missing(self) -> list[str]:
        is_known = self.dataset and self.reading
        return [name for name in self.dataset.columns if name not in self.reading.types] if is_known else []  # type: ignore[union-attr]
