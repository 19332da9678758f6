"""The files of file datasets, as a run has fixed them. The first step that needs a list fixes it for all others."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from tasks.models import Run
from workspaces.datasets.sharing import shared_with
from workspaces.locking.resources import Resource
from workspaces.models import Dataset
from workspaces.sources.file_datasets import Listing, list_files
from workspaces.stores.base import StoreFile
from workspaces.utilities.prepared import fetch

FIXED = "select files::text from tasks_filelist where run_id = %s and resumes = %s and dataset_id = %s"
FIX = """
    insert into tasks_filelist (run_id, resumes, dataset_id, version, files) values (%s, %s, %s, %s, %s)
    on conflict do nothing
"""


class RunFiles:
    def __init__(self, run: Run, may_have_any: bool = True) -> None:
        self.run, self.may_have_any = run, may_have_any
        self.listings: dict[Dataset, Listing] = {}

    @cached_property
    def datasets(self) -> dict[tuple[str, str], Dataset]:
        """The file datasets that the run may read, by schema and code."""
        if not self.may_have_any:
            return {}
        workspace, environment = self.run.workspace, self.run.environment
        readable = workspace.datasets.filter(environment=environment), shared_with(workspace, environment)
        found = (dataset for datasets in readable for dataset in datasets.filter(files__isnull=False))
        return {(dataset.workspace.schema(dataset.environment), dataset.code): dataset for dataset in found}

    def of(self, schema: str, code: str, is_stopped: Callable[[], bool] | None = None) -> Listing | None:
        """Return a file dataset's listing, or None for any other table."""
        if not (dataset := self.datasets.get((schema, code))):
            return None
        if dataset not in self.listings:
            self.listings[dataset] = self._fixed(dataset, is_stopped)
        return self.listings[dataset]

    def read_by(self, reads: Iterable[Resource], is_stopped: Callable[[], bool] | None = None) -> list[Listing]:
        found = (self.of(read.space, read.name, is_stopped) for read in reads) if self.datasets else ()
        return list(filter(None, found))

    def changed(self) -> Iterator[tuple[Resource, Dataset]]:
        """Yield the datasets whose files are no longer those that the run fixed last."""
        versions = dict(self.run.file_lists.order_by("resumes").values_list("dataset", "version"))
        for table, dataset in self.datasets.items() if versions else ():
            if dataset.pk in versions and list_files(dataset).version != versions[dataset.pk]:
                yield Resource(*table), dataset

    def _fixed(self, dataset: Dataset, is_stopped: Callable[[], bool] | None) -> Listing:
        # A forecast has no stored run.
        if not self.run.pk:
            return list_files(dataset, is_stopped)
        key = [self.run.pk, self.run.resumes, dataset.pk]
        if not (fixed := fetch(FIXED, key)):
            listing = list_files(dataset, is_stopped)
            fetch(FIX, [*key, listing.version, json.dumps(listing.files)])
            fixed = fetch(FIXED, key)
        return Listing(dataset, [StoreFile(*file) for file in json.loads(fixed[0][0])])
