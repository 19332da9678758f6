import pytest

from tests.cast import Cast, unique
from tests.spaces import Space
from workspaces.edits.saving import review_edit, save_edit
from workspaces.edits.spec import RowsEdit
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login, Site


class Books(Cast):
    """A workspace that the tests share. Each test adds a dataset of its own."""

    def __init__(self):
        self.space = Space("timezone: Europe/Berlin")
        super().__init__(self.space.workspace)


class Editable:
    def __init__(self, books, columns, key, rows="", **definition):
        self.books, self.code = books, unique("d")
        books.space.update({"datasets": [{"code": self.code, "columns": columns, "key": key, **definition}]})
        self.dataset = books.workspace.datasets.get(code=self.code)
        if rows:
            self.sql(f"insert into $T {rows}")

    def sql(self, statement):
        with connect(Site.of(self.books.workspace, "prod"), Login.RUNNER) as connection:
            connection.execute(statement.replace("$T", self.code))

    def rows(self, columns="*"):
        return self.books.space.rows(f"select {columns} from {self.code} order by 1, 2")

    def save(self, *rows, **options):
        return save_edit(self.books.editor, self.dataset, RowsEdit(rows=rows, **{"comment": "Test"} | options))

    def review(self, *rows, **options):
        return review_edit(self.books.editor, self.dataset, RowsEdit(rows=rows, **options))


@pytest.fixture(scope="package")
def books(installation):
    return Books()


@pytest.fixture
def editable(books):
    return lambda *arguments, **definition: Editable(books, *arguments, **definition)


@pytest.fixture
def mapping(editable):
    columns = {"account": "text", "line": "text", "share": "numeric(7,2)"}
    return editable(columns, ["account"], "values ('1', 'Cash', 1), ('2', 'Stock', 2), ('3', 'Debt', null)")
