"""The background job that loads a file from the browser into a dataset, or stores it as an upload."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from workspaces import jobs
from workspaces.errors import Refusal
from workspaces.files.options import Progress, ReadOptions
from workspaces.files.storage import on_disk
from workspaces.loads.loading import Load, load_file
from workspaces.models import Arrival, Dataset
from workspaces.sources.uploads import Waivers, save_upload, stored_line


def start_load(arrival: Arrival, options: ReadOptions, load: Load, dataset: Dataset | None) -> None:
    """Queue the load into the dataset that the user saw, or into a new one."""
    chosen = {each.name: getattr(load, each.name) for each in fields(load) if each.name != "workspace"}
    jobs.start(arrival, {"options": options.document(), "load": chosen, "dataset": dataset and dataset.pk})


def start_upload(arrival: Arrival, options: ReadOptions, name: str, waivers: Waivers) -> None:
    jobs.start(arrival, {"options": options.document(), "name": name, "waivers": asdict(waivers)})


def process_arrival(arrival: Arrival, progress: Progress) -> str:
    if not arrival.file:
        raise Refusal(f"{arrival} has been deleted. Send it again.")
    progress("Opening the file", 0)
    work, options = _load if arrival.environment else _store, ReadOptions(**arrival.arguments["options"])
    with on_disk(arrival.file) as path:
        report = work(arrival, path, options, progress)
    arrival.file.delete()
    return report


def _load(arrival: Arrival, path: Path, options: ReadOptions, progress: Progress) -> str:
    chosen: dict[str, Any] = arrival.arguments["load"]
    load = replace(Load(arrival.workspace, **chosen), replace_by=tuple(chosen["replace_by"]))
    # A job that was to create a dataset must never replace the rows of one that appeared while it was queued.
    if getattr(load.dataset(), "pk", None) != arrival.arguments["dataset"]:
        raise Refusal(f"The dataset {load.code} was created or deleted in the meantime. Check it, and try again.")
    return "\n".join(load_file(arrival.user, load, path, arrival.file_name, options, progress))


def _store(arrival: Arrival, path: Path, options: ReadOptions, progress: Progress) -> str:
    name, waivers = arrival.arguments["name"], Waivers(**arrival.arguments["waivers"])
    version = save_upload(arrival.user, arrival.workspace, name, path, arrival.file_name, options, progress, waivers)
    return stored_line(version)
