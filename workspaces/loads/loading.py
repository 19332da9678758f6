"""Loading a file into a dataset. A load waits for its turn and runs in one transaction."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from workspaces import audit
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import save_dataset
from workspaces.datasets.recording import Origin
from workspaces.datasets.tables import StaleDataset
from workspaces.errors import Refusal
from workspaces.files.options import Progress, ReadOptions, ignore_progress
from workspaces.files.parsing.header_names import match_names
from workspaces.files.readers.opening import open_source
from workspaces.files.reading import Reading, inferred_plan, plan_for
from workspaces.loads.missing_values import likely_marker
from workspaces.loads.near_types import near_types
from workspaces.loads.spooling import LoadSpool
from workspaces.loads.writing import DatasetWriter, WriteResult
from workspaces.locking.resources import EVERY, Resource
from workspaces.models import Dataset, User, Workspace
from workspaces.permissions import require_loader
from workspaces.spec import DatasetSpec, check_dataset_code
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.names import TYPOLOGY_COLUMN
from workspaces.warehouse.versions import Kind


@dataclass(frozen=True)
class Load:
    """The target of a load. The file replaces the dataset's rows unless `append` or `replace_by` is set."""

    workspace: Workspace
    environment: str
    code: str
    typology: str = ""
    append: bool = False
    replace_by: tuple[str, ...] = ()
    allow_data_loss: bool = False
    """Whether a file with no rows may replace the dataset's rows."""

    def dataset(self) -> Dataset | None:
        return self.workspace.datasets.filter(environment=self.environment, code=self.code).first()


def load_file(
    actor: User, load: Load, path: Path, name: str, options: ReadOptions, progress: Progress = ignore_progress
) -> list[str]:
    """Load the file and return the lines of a report for the user."""
    workspace, schema = load.workspace, load.workspace.schema(load.environment)
    require_loader(actor, workspace, load.environment, load.code)
    known = load.dataset()
    reading = prepare_reading(load, known, path, name, options, progress)
    replace_by = _replace_by(load, reading)
    resource = Resource(schema, load.code, load.typology or EVERY)
    purpose = f"the load of a file into {load.code}"
    with changing(workspace, load.environment, [resource], purpose, lambda reason: progress(reason, 0)) as change:
        if not known:
            save_dataset(change, actor, workspace, load.environment, _spec(load, reading), revision=0)
        dataset = load.dataset()
        if not dataset or (known and known.revision != dataset.revision):
            raise StaleDataset(load.code)
        with LoadSpool(dataset.columns, workspace.timezone) as spool:
            observer = None if load.append or replace_by or dataset.typologies else spool.add
            writer = DatasetWriter(change.owner, schema, dataset, reading, load.typology, progress, observer)
            written = writer.write(load.append, replace_by, Origin(Kind.LOAD, str(actor), name))
            spool.keep(change.owner, schema, load.code, written.added)
        if written.removed and not written.added and not load.allow_data_loss:
            raise Refusal(
                f"{name} has no rows, so loading it would only delete {counted(written.removed, 'row')} of {dataset}. "
                "Check the file. To delete them, use "
                f"{option('allow_data_loss', True, label='Allow a file with no rows')}."
            )
        lines = _report(load, dataset, reading, written, is_new=not known)
        audit.record(actor, "dataset.load", f"{schema}.{load.code}", workspace, lines[0])
    return lines


def prepare_reading(
    load: Load,
    dataset: Dataset | None,
    path: Path,
    name: str,
    options: ReadOptions,
    progress: Progress = ignore_progress,
) -> Reading:
    """Open the file and match its columns with the dataset's, without loading anything."""
    if not dataset:
        _check_new(load)
        source = open_source(path, name, options)
        return Reading(source, inferred_plan(source, progress), load.workspace.timezone)
    if options.types:
        raise Refusal(
            f"{option('type')} only applies to a new dataset. {dataset} already has types: change them on its page."
        )
    may_name_typology = dataset.typologies and not (options.no_header and load.typology)
    columns = dataset.columns | ({TYPOLOGY_COLUMN: "text"} if may_name_typology else {})
    source = open_source(path, name, options, columns)
    reading = Reading(source, plan_for(source, dataset.code, columns), load.workspace.timezone)
    if missing := [column for column in dataset.key if column not in reading.types]:
        raise Refusal(f"{name} lacks the column {missing[0]}, which is part of the key of {dataset}.")
    _check_typology(load, dataset, reading)
    return reading


def _check_new(load: Load) -> None:
    if load.environment != load.workspace.editing_environment:
        raise Refusal(
            f"Production has no dataset {load.code}. Create it in development, and publish a DTP that uses it."
        )
    if load.typology:
        raise Refusal(
            f"There is no dataset {load.code} with typologies. Create it first, or leave out {option('typology')}."
        )
    try:
        check_dataset_code(load.code)
    except ValueError as error:
        raise Refusal(str(error)) from None


def _check_typology(load: Load, dataset: Dataset, reading: Reading) -> None:
    choices = ", ".join(dataset.typologies) or "none"
    if load.typology and load.typology not in dataset.typologies:
        raise Refusal(f"The dataset {dataset} has no typology {load.typology}. It has {choices}.")
    if dataset.typologies and not load.typology and TYPOLOGY_COLUMN not in reading.types:
        raise Refusal(
            f"The dataset {dataset} has typologies ({choices}). Choose one with {option('typology')}, "
            "or give the file a typology column."
        )


def _replace_by(load: Load, reading: Reading) -> list[str]:
    """Return the columns that the entries name. An entry is a column's exact name, or a list with commas."""
    names = [
        name
        for entry in load.replace_by
        for name in ([entry] if entry in reading.types else map(str.strip, entry.split(",")))
    ]
    matched = match_names(names, reading.types)
    for index, name in enumerate(names):
        if index not in matched:
            # No suggestion: the nearest name may be one of several that were meant, and would replace too many rows.
            raise Refusal(
                f"{option('replace_by')} names {name}, which is not a column of {reading.source.name}. "
                f"Its columns are {listed(list(reading.types), 30)}. Separate several with commas."
            )
    return list(matched.values())


def _spec(load: Load, reading: Reading) -> DatasetSpec:
    try:
        return DatasetSpec(code=load.code, columns=reading.types)
    except ValidationError as error:
        raise Refusal(f"No dataset can be made from {reading.source.name}: {error.errors()[0]['msg']}") from None


def _report(load: Load, dataset: Dataset, reading: Reading, written: WriteResult, is_new: bool) -> list[str]:
    parts = f" ({', '.join(written.typologies)})" if any(written.typologies) else ""
    replaced = f", in place of {written.removed:,}" if written.removed else ""
    lines = [f"Loaded {counted(written.added, 'row')} from {reading.source.name} into {dataset}{parts}{replaced}."]
    lines += reading.notes()
    if is_new:
        lines.append(f"Created the dataset {load.code}: {', '.join(map(' '.join, reading.types.items()))}.")
        if found := likely_marker(reading):
            marker, names = found
            lines.append(
                f"{marker} appears among the numbers of {', '.join(names)}, so they are text. If it means that "
                f"there is no value, delete the dataset and load the file again with {option('null', marker)}."
            )
        lines += [
            f"{each.reason} To change that, delete the dataset and load the file again with "
            f"{option('type', f'{each.column}={each.type}')}."
            for each in near_types(reading, explained=found[1] if found else ())
        ]
    if missing := [name for name in dataset.columns if name not in reading.types]:
        lines.append(f"The file has no column for {', '.join(missing)}, so these rows contain NULL there.")
    return lines
