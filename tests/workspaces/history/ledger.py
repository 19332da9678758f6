"""A workspace whose datasets are loaded, run and read as of earlier times."""

from pathlib import Path
from tempfile import TemporaryDirectory

from django.utils import timezone

from tests.cast import unique
from tests.spaces import Space
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset
from workspaces.datasets.history.as_of import query_as_of
from workspaces.datasets.history.differences import difference_of
from workspaces.datasets.history.log import list_changes
from workspaces.datasets.history.undoing import undo
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.models import User
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import first_rows

COLUMNS = {"id": "integer", "amount": "numeric"}


def load_rows(workspace, environment, code, text, **write_mode):
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        path.write_text(text)
        load_file(User.system(), Load(workspace, environment, code, **write_mode), path, path.name, ReadOptions())


class Ledger(Space):
    def __init__(self):
        super().__init__({"timezone": "Europe/Berlin"})
        self.site = Site.of(self.workspace, "prod")

    def new(self, **entry):
        code = unique("t")
        self.change(code, **{"columns": COLUMNS} | entry)
        return code

    def change(self, code, **entry):
        self.update({"datasets": [{"code": code, **entry}]}, allow_data_loss=True)

    def delete(self, code):
        with changing(self.workspace, "prod", [code]) as change:
            delete_dataset(change, User.system(), self.dataset(code), True)

    def dataset(self, code):
        return self.workspace.datasets.get(code=code)

    def load(self, code, rows, header="id,amount", **write_mode):
        load_rows(self.workspace, "prod", code, "\n".join([header, *rows.split()]) + "\n", **write_mode)

    def write(self, code, sql, **activity):
        return self.define({"target": code, "operations": [{"sql": sql.replace("$T", code)}], **activity}).run()

    def undo(self, code, to=None, **options):
        return undo(User.system(), self.workspace, "prod", code, to, **options)

    def query(self, sql, moment=None):
        return first_rows(self.site, query_as_of(self.site, sql, moment), 1000).rows

    def state(self, code, moment=None):
        return sorted(self.query(f"select to_jsonb(q) from {code} q", moment))

    def snapshot(self, code):
        return timezone.now(), self.state(code)

    def changes(self, code):
        return list_changes(self.dataset(code), 100)

    def latest_rows(self, code):
        return difference_of(self.dataset(code), self.changes(code)[0], 100).rows
