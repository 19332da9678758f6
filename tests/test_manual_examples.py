"""The manual's examples do what their pages say. Commands run in this process, on the example workspace."""

import os
import re
import subprocess
from datetime import UTC, date, datetime
from importlib import import_module
from io import StringIO
from pathlib import Path

import pyarrow.parquet
import pytest
import xlsxwriter
import yaml
from django.conf import settings
from django.core.management import call_command

from config.entry import ROOT, command_modules
from tasks.workspace_file.importing import import_workspace
from tests.cast import unique
from tests.manual import DOCS, PAGES, blocks_in, commands_in
from tests.spaces import Space
from variables.dates import RunTimes
from variables.globals import find_global
from workspaces.datasets.reporting import bi_address, renew_bi_login
from workspaces.models import User, Workspace
from workspaces.utilities import secrets
from workspaces.warehouse.names import Site

HEADER = "id,day,region,amount\n"
# Tests share an installation, so each of these names is replaced by a unique one.
NAMES = ("sales", "sales_vat", "payroll", "research", "vat", "month_start", "bonus_rate", "api_key")
RUN_HERE = {"workspace-file.md", "files.md", "datasets.md", "debugging.md", "schedules.md", "globals.md"}
RUN_HERE |= {"folder.md", "importing.md", "history.md", "locks.md", "reporting.md"}
# These pages need their own processes and homes. See test_manual.py, test_backup.py and test_sandbox.py.
RUN_ELSEWHERE = {"README.md", "ci.md", "testing.md", "deployment.md", "scripts.md"}
# These pages name servers that do not exist. test_manual.py checks their commands' arguments.
NOT_RUN = {"connections.md", "databases.md", "spark.md"}


def example_in(page, number=0):
    return yaml.safe_load(blocks_in(DOCS / page, "yaml")[number])


class Reader:
    """A user who follows a page in an empty folder, after importing workspace-file.md's example and some orders."""

    def __init__(self):
        self.names = {name: unique(name) for name in NAMES}
        User.objects.get_or_create(username="ana")
        self.space = self.imported("workspace-file.md")
        Path("orders.csv").write_text(f"{HEADER}1,2026-01-01,north,100\n2,2026-03-31,north,200\n3,2026-03-31,south,0\n")
        self.type("load", "sales", "orders", "orders.csv")

    def renamed(self, text):
        return re.sub(r"[\w-]+", lambda word: self.names.get(word[0], word[0]), text)

    def imported(self, page):
        report = import_workspace(User.system(), self.renamed(blocks_in(DOCS / page, "yaml")[0]))
        assert report.warnings == []
        return Space("", report.workspace.code)

    def type(self, name, *arguments, stderr=None):
        arguments, printed = list(map(self.renamed, arguments)), StringIO()
        redirected = arguments[-2:-1] == [">"]
        command = import_module(command_modules()[name]).Command()
        call_command(command, *arguments[: -2 if redirected else None], stdout=printed, stderr=stderr)
        if redirected:
            Path(arguments[-1]).write_text(printed.getvalue())
        return printed.getvalue()

    def follow(self, page):
        """Return a generator that runs the page's commands one at a time and yields the output of each."""
        return (self.type(*words) for words in commands_in(DOCS / page))


@pytest.fixture
def reader(installation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader()


def test_the_commands_of_every_page_are_tested():
    assert {page.name for page in PAGES if commands_in(page)} == RUN_HERE | RUN_ELSEWHERE | NOT_RUN


def test_workspace_file(reader):
    _, imported = reader.follow("workspace-file.md")
    assert imported.startswith("Nothing changed")


def test_folder(reader):
    exported, imported = reader.follow("folder.md")
    assert "dtps/daily/totals.insert.sql" in exported and imported.startswith("Nothing changed")
    datasets, page = Path("sales-folder/datasets"), DOCS / "folder.md"
    (datasets / "rates.yaml").write_text(blocks_in(page, "yaml")[1])
    (datasets / "rates.csv").write_text(blocks_in(page, "text")[1])
    reader.type("import", "sales-folder")
    assert reader.space.column("select note from rates order by currency") == [None, "Fixed, by contract"]


def test_importing(reader):
    _, tried, imported = reader.follow("importing.md")
    assert "This is a dry run" in tried and imported.startswith("Nothing changed")


def test_files(reader):
    with xlsxwriter.Workbook("march.xlsx") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Not these"])
        (sheet := book.add_worksheet("Data")).write_row(0, 0, HEADER.strip().split(","))
        sheet.write_row(1, 0, [4, "2026-03-02", "south", 7])
    Path("fix.csv").write_text(f"{HEADER}5,2026-03-31,north,250\n")
    Path("corrections.csv").write_text(f"{HEADER}6,2026-03-31,north,NA\n")
    pyarrow.parquet.write_table(pyarrow.table({"region": ["north"], "amount": [9]}), "budget.parquet")
    list(reader.follow("files.md"))
    assert sorted(pyarrow.parquet.read_table("orders.parquet")["id"].to_pylist()) == [1, 3, 4, 5]
    assert reader.space.rows("select typology, amount from totals") == [("budget", 9)]
    reader.type("load", "sales", "orders", "positive.xlsx")
    reader.space.define({"target": "orders", "loadings": [{"file": "corrections"}]}).run()
    assert reader.space.rows("select id, amount from orders order by 1") == [(1, 100), (4, 7), (5, 250), (6, None)]

    Path("march.csv").write_text("Id,Day\n1,03/04/2026\n")
    with pytest.raises(SystemExit):
        reader.type("load", "sales", "orders", "march.csv", stderr=(refusal := StringIO()))
    assert [refusal.getvalue()] == blocks_in(DOCS / "files.md", "text")


def test_datasets(reader):
    (printed,) = reader.follow("datasets.md")
    assert sorted(printed.splitlines()) == ["north,300", "region,sum", "south,0"]


def test_reporting(reader):
    workspace = reader.space.workspace
    reader.space.define({"target": "orders", "update_reporting": True}).run()
    assert len(list(reader.follow("reporting.md"))) == 1
    address, line = bi_address(Site.of(workspace, "prod")), blocks_in(DOCS / "reporting.md", "sh")[0]
    line = line.replace("PORT", str(address["Port"])).replace("USER", address["User"])
    password = renew_bi_login(User.system(), workspace, "prod")
    environment = {"PATH": f"{settings.PROGRAMS}:{os.defpath}", "PGPASSWORD": password}
    assert re.search(r"^ +1$", subprocess.check_output(line, shell=True, env=environment, text=True), re.MULTILINE)


def test_history(reader):
    Path("december.csv").write_text(f"{HEADER}4,2026-12-01,north,5\n")
    _, changes, row, _, space, _ = reader.follow("history.md")
    assert "december.csv" in changes.splitlines()[0] and "1 added, 3 removed" in changes.splitlines()[0]
    assert re.findall(r"^  (\w+) +id=2", row, re.MULTILINE) == ["removed", "added"]
    assert reader.space.column("select id from orders order by 1") == [1, 2, 3]
    assert "orders: " in space and "orders: " not in reader.type("history", "sales")


def test_debugging(reader):
    reader.space.define(
        {"target": "totals", "typology": "budget", "operations": [{"insert": "select 9 as amount"}]}
    ).run()
    launch, query = commands_in(DOCS / "debugging.md")
    reader.type(*launch)
    run = reader.space.workspace.runs.get(trigger="debug")
    assert (run.state, run.stop_after) == ("succeeded", "totals")
    assert ",9,budget" in reader.type(*query[:-1], str(run.pk))


def test_schedules(reader):
    list(reader.follow("schedules.md"))
    assert reader.space.workspace.runs.filter(state="succeeded").count() == 90
    totals = reader.space.rows("select day, amount from $WS_reporting.totals order by 1")
    assert totals == [(date(2026, 1, 1), 119), (date(2026, 3, 31), 238)]


def test_globals(reader):
    Space(reader.renamed(blocks_in(DOCS / "globals.md", "yaml")[0]), reader.names["payroll"])
    # The page's end date will pass.
    reader.names["2027-03-31"] = f"{datetime.now(UTC).year + 1}-03-31"
    grants, keys = find_global(reader.names["bonus_rate"]).grants, secrets.current_keys()
    counts = [(grants.count(), len(secrets.current_keys())) for _ in reader.follow("globals.md")]
    assert counts == [(1, len(keys)), (2, len(keys)), (1, len(keys)), (1, len(keys) + 1), (1, 1)]
    assert grants.get().account == Workspace.objects.get(code=reader.names["payroll"])


def test_scripts(make_space):
    space = make_space(
        "datasets: [{code: orders, columns: &c {region: text, amount: numeric}}, {code: totals, columns: *c}]"
    )
    space.define(
        {"target": "orders", "operations": [{"insert": "select unnest('{north,test}'::text[]) region, 5 amount"}]}
    )
    space.run()
    (activity,) = example_in("scripts.md")
    result = space.define(activity, parameters={"region": {"default": "north"}}).run()
    assert space.rows("select * from totals order by 2") == [("north", 5), ("north", 10)]
    assert result.entry("totals")["outputs"] == {"n": "2"}


def test_activities_and_loops(make_space):
    columns = {"period": "text", "entity": "text", "account": "text", "amount": "numeric"}
    space = make_space({"datasets": [{"code": code, "columns": columns} for code in ("ledger", "totals")]})
    rows = "select unnest('{1,1,2}'::text[]) period, unnest('{DE,FR,FR}'::text[]) entity, 5 amount"
    space.define({"target": "ledger", "operations": [{"insert": rows}]}).run()
    space.define(*example_in("activities.md"), parameters={"period": {"default": "1"}}).run()
    assert space.rows("select period, amount from totals") == [("1", 10)]
    looping = example_in("loops.md")
    space.define(*looping.pop("activities"), **looping).run()
    assert space.rows("select entity, amount from totals where period is null order by 1") == [("DE", 5), ("FR", 10)]


def test_parameters(reader):
    dtp = example_in("parameters.md")
    dtp["activities"][0]["target"] = "orders"
    setter = {"code": "setter", "level": 2, "operations": example_in("parameters.md", 2)}
    result = reader.space.define(
        *dtp.pop("activities"), *example_in("parameters.md", 1), setter, **dtp, order="code"
    ).run()
    assert result.entry("report")["parameters"]["n"]["value"] == "3"
    assert "31.03.2026" in str(result.entry("setter")["variables"])


def test_distributed(reader):
    """The shared installation has no distributed worker, so the activity then runs with its switch off."""
    space = reader.imported("distributed.md")
    space.define(space.dtp("nightly").activities.get().document | {"distributed": False}).run()
    assert space.column("table scores") == [42]


def test_dates(make_space):
    page = (DOCS / "dates.md").read_text()
    times = RunTimes.at(datetime.fromisoformat(re.search(r"scheduled at (.*?) \|", page)[1]), "UTC")
    examples = re.findall(r"^\| `(\$.*)` \| (.*) \|$", page, re.MULTILINE)
    space = make_space("").define(
        *(
            {"code": text, "condition": "'${v}' <> ''", "parameters": {"v": {"value": expression}}}
            for text, (expression, _) in zip(map(str, range(len(examples))), examples, strict=True)
        )
    )
    result = space.run(times=times)
    found = [result.entry(str(number))["parameters"]["v"]["value"] for number in range(len(examples))]
    assert found == [value for _, value in examples] != []


def test_deployments_sql(installation):
    page = DOCS / "deployment.md"
    (create_role,) = blocks_in(page, "sql")
    rights = "select rolcanlogin, rolcreatedb, rolcreaterole, rolsuper from pg_roles where rolname = 'reader'"
    with installation.connect("postgres", "postgres") as cluster, cluster.transaction(force_rollback=True):
        cluster.execute(create_role.replace("tierflow", "reader"))
        assert cluster.execute(rights).fetchall() == [(True, True, True, False)]
    restrictions = (ROOT / re.search(r"--file (\S+)", page.read_text())[1]).read_bytes()
    may = "select has_function_privilege(who, 'lo_create(oid)', 'execute') from unnest('{public,tierflow}'::name[]) who"
    with installation.connect("tierflow_data", "postgres") as data, data.transaction(force_rollback=True):
        data.execute("revoke execute on function lo_create from tierflow")
        data.execute("grant execute on function lo_create to public")
        data.execute(restrictions)
        assert data.execute(may).fetchall() == [(False,), (True,)]


def test_locks(reader):
    ledger = {"code": "ledger", "columns": {"period": "text", "entity": "text"}, "typologies": ["actual"]}
    reader.names["finance"] = Space({"datasets": [ledger]}).code
    *_, listed, _ = reader.follow("locks.md")
    assert "november" in listed and "de_actuals" in listed
    assert "november" not in reader.type("lock", "finance")
