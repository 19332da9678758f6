from decimal import Decimal

import psycopg
import pytest
from django.urls import reverse

from tasks.runs.resuming import resume
from tasks.runs.staleness import StaleResults
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast
from tests.landing import REMOTE
from workspaces.errors import Refusal
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.models import User

COLUMNS = {"shop": "text", "amount": "numeric"}
FILES = {"sales/1.csv": "shop,amount\n007,1.5\n", "sales/2.csv": "Amount;Note;Shop\n2,25;x;008\n"}
COPY = {"target": "totals", "empty": True, "loadings": [{"dataset": "sales", "where": "sales.amount > 0"}]}


@pytest.fixture
def make_lake(make_space, make_landing):
    def make(scheme="file"):
        space = make_space("")
        space.landing = make_landing(space.workspace, scheme).put(FILES)
        sales = {"code": "sales", "columns": COLUMNS, "files": {"connection": space.landing.name, "path": "sales/*"}}
        space.update({"datasets": [sales, *({"code": code, "columns": COLUMNS} for code in ("totals", "later"))]})
        return space

    return make


@pytest.mark.parametrize("scheme", ["file", *REMOTE])
def test_its_files_are_its_version(make_lake, scheme):
    space = make_lake(scheme).define(COPY)
    first = space.run(force=False)
    assert space.rows("table totals order by 1") == [("007", Decimal("1.5")), ("008", Decimal("2.25"))]
    assert "sales/1.csv, sales/2.csv" in first.entry("A")["log"]
    assert space.run(force=False).entry("A")["reused"] == first["id"]
    space.landing.put({"sales/1.csv": "shop,amount\n007,10.5\n"})
    assert space.run(force=False).entry("A")["reused"] is None
    assert space.column("select sum(amount) from totals") == [Decimal("12.75")]
    space.landing.put({"sales/3.csv": "shop,total\n1,1\n"})
    assert "sales/3.csv lacks amount, which the dataset sales has" in space.fail()["error"]


def test_a_run_keeps_its_list_and_a_resume_notices_another(make_lake):
    space = make_lake()
    pause = {"code": "B", "level": 2, "operations": [{"sql": "select pg_sleep(1)"}]}
    failing = {"code": "D", "level": 4, "operations": [{"sql": "select 1 / 0"}]}
    run = space.define(COPY, pause, COPY | {"code": "C", "level": 3, "target": "later"}, failing).launch()
    space.wait_until_running(run, "B")
    space.landing.put({"sales/3.csv": "shop,amount\n009,4\n"})
    assert space.wait(run).states["C"] == "succeeded"
    assert space.column("select shop from later order by 1") == ["007", "008"]
    run.refresh_from_db()
    with pytest.raises(StaleResults, match="A read the files of sales"):
        resume(User.system(), run)


def test_postgresql_never_takes_it_for_empty_and_nothing_writes_it(make_lake, make_space):
    space, guest = make_lake(), make_space({"datasets": [{"code": "totals", "columns": COLUMNS}]})
    # Another order of columns builds the table again.
    space.update(
        {"datasets": [{"code": "sales", "columns": dict(reversed(COLUMNS.items())), "shared_with": [guest.code]}]}
    )
    for reader in (space, guest):
        with pytest.raises(psycopg.Error, match="is a file dataset"):
            reader.rows(f"select count(*) from {space.code}.sales")
    assert (
        "is a file dataset"
        in space.define({"target": "totals", "operations": [{"insert": "table sales"}]}).fail()["error"]
    )
    guest.define({"target": "totals", "loadings": [{"dataset": f"{space.code}.sales"}]}).run()
    assert guest.column("select shop from totals order by 1") == ["007", "008"]

    files = {"connection": space.landing.name, "path": "*"}
    for problem, entry in {
        "cannot have key": {"code": "sales", "key": ["shop"]},
        "that cannot change": {"code": "later", "files": files},
        "has no store other": {"code": "sales", "files": files | {"connection": "other"}},
        "not a path within": {"code": "sales", "files": files | {"path": "../*"}},
    }.items():
        with pytest.raises(Refusal, match=problem):
            space.update({"datasets": [entry]})
    with pytest.raises(Refusal, match="read-only"):
        space.define({"target": "sales"})
    with pytest.raises(Refusal, match="read-only"):
        path = space.landing.folder / "sales/1.csv"
        load_file(User.system(), Load(space.workspace, "prod", "sales"), path, "1.csv", ReadOptions())
    text = export_workspace(User.system(), space.workspace)
    assert "path: sales/*" in text
    assert not import_workspace(User.system(), text).changes


def test_it_is_defined_and_browsed_in_the_pages(make_lake):
    space = make_lake()
    client = Cast(space.workspace).client("editor")
    form = {"code": "shops", "revision": 0, "row": 0, "source": "", "name": "shop", "type": "text", "digits": ""}
    form |= {"store": space.landing.name, "path": "**/*.csv", "null": "007"}
    assert client.post(reverse("dataset_create", args=[space.code]), form).status_code == 302
    pk = space.workspace.datasets.get(code="shops").pk

    def shown(query=""):
        return [row[0].value for row in client.get(reverse("dataset_detail", args=[pk]) + query).context["rows"]]

    assert (shown(), shown("?file=sales/2.csv")) == ([None, "008"], ["008"])
    assert "sales/2.csv" in client.get(reverse("dataset_files", args=[pk])).text
    [shop] = client.get(reverse("dataset_columns", args=[pk]) + "?profile").context["profile"].columns
    assert (shop.empty, shop.histogram) == (1, [("008", "008", 1)])
    assert 'value="**/*.csv"' in client.get(reverse("dataset_edit", args=[pk])).text
    space.landing.connection.workspaces.clear()
    assert "no permission to use a connection" in client.get(reverse("dataset_detail", args=[pk])).text
