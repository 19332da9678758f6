"""The files that an export writes, and who may have them."""

import hashlib
import re
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest
from django.db import transaction
from python_calamine import CalamineWorkbook

from tasks.models import Run, RunFile
from tasks.runs.files import discard_unused_files
from tests.cast import Cast, new_user, unique
from tests.landing import connect
from tests.tasks.api.calling import Caller, content_of
from tests.tasks.exports.reports import LEDGER, bytes_of, csv, reporting
from workspaces.accounts.recipients import address_of, set_allowed_domains
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent, StoredFile, User
from workspaces.utilities.bulk_delete import delete_in_bulk

BALANCES = """
    select * from (values
        ('0420', 2026, -1234567.50, date '2026-11-30', timestamptz '2026-11-30 22:30:00.25+00'),
        ('=1+1', 2025, 0.25, null, null)
    ) as v(account, year, amount, day, booked) order by year
"""


def test_each_format_has_the_rows_of_the_transaction(make_space):
    sheets = {"Balances ${month}": BALANCES, "Own rows": "table ledger", "Empty": "select 1 as one where false"}
    postgresql = reporting()
    postgresql["operations"] += [
        {"export": {"file": "Close ${month}.xlsx", "sheets": sheets}},
        {"export": {"file": "many.parquet", "query": "select i::numeric(12,2) from generate_series(1, 25000) i"}},
    ]
    duckdb = {"export": {"file": "duck.csv", "query": "select n + range as n from ledger, range(3) order by 1 desc"}}
    space = make_space(f"{LEDGER}timezone: Europe/Berlin").define(
        postgresql,
        {"code": "B", "level": 2, "engine": "duckdb", "operations": [duckdb]},
        parameters={"month": {"default": "2026-11"}},
    )
    own, workbook, parquet, duck = space.run()["files"]

    assert (bytes_of(own), bytes_of(duck)) == (csv(1), csv(3, 2, 1))
    assert (own["rows"], own["sha256"], own["deliveries"]) == (1, hashlib.sha256(csv(1)).hexdigest(), [])
    table = pq.read_table(BytesIO(bytes_of(parquet)))
    assert str(table.schema[0].type) == "decimal128(12, 2)"
    assert table["i"].to_pylist() == list(map(Decimal, range(1, 25001)))

    book, parts = CalamineWorkbook.from_filelike(BytesIO(bytes_of(workbook))), ZipFile(BytesIO(bytes_of(workbook)))
    assert (workbook["path"], book.sheet_names) == ("Close 2026-11.xlsx", ["Balances 2026-11", "Own rows", "Empty"])
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:] == [
        ["=1+1", 2025, 0.25, "", ""],
        ["0420", 2026, -1234567.5, date(2026, 11, 30), datetime(2026, 11, 30, 23, 30)],  # noqa: DTZ001
    ]
    assert book.get_sheet_by_index(2, load_merged_cells=False).to_python() == [["one"]]
    sheet, styles = parts.read("xl/worksheets/sheet1.xml").decode(), parts.read("xl/styles.xml").decode()
    assert 'state="frozen"' in sheet
    assert '<autoFilter ref="A1:E3"/>' in sheet
    assert "<f>" not in sheet
    assert "<b/>" in styles
    assert 'numFmtId="4"' in styles or "#,##0.00" in styles
    assert float(re.search(r'<col min="3" max="3" width="([\d.]+)"', sheet)[1]) > len("-1,234,567.50")


def test_a_file_is_as_private_as_the_log_and_goes_with_its_run(make_space, installation, tmp_path):
    rate = unique("rate")
    space = make_space(f"{LEDGER}globals: [{{name: {rate}, value: 41, controlled: true}}]")
    failing = {"code": "C", "level": 2, "operations": [{"export": {"file": "lost.csv", "query": "select 1"}}]}
    failing["operations"].append({"sql": "select 1 / 0"})
    controlled = {"export": {"file": f"rate_${{{rate}}}.csv", "query": f"select ${{{rate}}} as n"}}
    result = space.define(reporting(), {"code": "B", "operations": [controlled]}, failing).fail()
    cast, run = Cast(space.workspace), result.run
    ids = dict(run.files.values_list("path", "pk"))
    assert {file["path"] for file in result["files"]} == {"out/n.csv", "rate_41.csv"}

    viewer, caller = cast.client("viewer"), Caller(cast.viewer)
    assert [file["path"] for file in caller.items(f"runs/{run.pk}/files")] == ["out/n.csv"]
    for page in (viewer.get(f"/runs/{run.pk}/"), viewer.get(f"/runs/{run.pk}/files/")):
        assert "out/n.csv" in page.text
        assert "rate_41" not in page.text
    for path, status in {"out/n.csv": 200, "rate_41.csv": 403, "lost.csv": 404}.items():
        assert viewer.get(f"/run-files/{ids[path]}/").status_code == status
        assert caller.send("GET", f"run-files/{ids[path]}/content").status_code == status
    assert content_of(cast.client("root").get(f"/run-files/{ids['rate_41.csv']}/")) == csv(41)
    assert AuditEvent.objects.filter(workspace=space.code, action="file.download").count() == 3
    saved = installation.cli("download", run.pk, "--to", tmp_path, "--as", cast.viewer)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"n.csv": csv(1)}, saved.stderr

    stored = StoredFile.objects.filter(workspace=space.workspace)
    discard_unused_files()
    assert {each.name for each in stored.all()} == {"n.csv", "rate_41.csv"}
    with transaction.atomic():
        delete_in_bulk(Run.objects.filter(pk=run.pk))
    assert cast.client("root").get(f"/run-files/{ids['out/n.csv']}/").status_code == 404
    discard_unused_files()
    assert not stored.exists()
    assert not RunFile.objects.filter(pk__in=ids.values()).exists()


def test_what_could_never_work_is_refused_when_it_is_saved(make_space, tmp_path):
    space = make_space(LEDGER)
    store = connect(space.workspace, f"file://{tmp_path}").name
    database = connect(space.workspace, "postgresql://reader@127.0.0.1/erp").name
    book = {"file": "a.xlsx", "query": ""}
    for export, cause in [
        ({"file": "a.pdf"}, "End it with .xlsx"),
        ({"file": "../a.csv"}, "not a path within the store"),
        ({"file": f"{'a' * 255}.csv"}, "at most 255 bytes"),
        ({"query": ""}, "either one query or sheets"),
        ({"query": "", "sheets": {"A": "select 1"}}, "Only a workbook"),
        (book | {"sheets": {"P/L": "select 1"}}, "Excel does not accept 'P/L'"),
        (book | {"sheets": {"a": "select 1", "A": "select 1"}}, "appears twice"),
        ({"connection": "nowhere"}, "There is no store nowhere"),
        ({"connection": database}, "There is no store"),
        ({"connection": store, "dev_connection": store}, "production's store"),
    ]:
        with pytest.raises(Refusal, match=cause):
            space.define(reporting(**export))


def test_what_cannot_be_delivered_fails_the_activity_before_it_changes_anything(make_space):
    space = make_space(LEDGER)
    member = Cast(space.workspace).viewer
    User.objects.filter(pk=member.pk).update(email="vera@example.com")
    looped = reporting()
    looped["operations"][1]["loop"] = "twice"
    cases = {
        "No mail server": reporting(mail_to=[member.username]),
        "may not be mailed to example.net": reporting(mail_to=["bob@example.net"]),
        "several columns named n": reporting(file="a.parquet", query="select 1 as n, 2 as n"),
        "line 2, column 3": reporting(query="select\n  nothing"),
        "Excel does not accept": reporting(file="a.xlsx", query="", sheets={"${value}": "select 1"}),
        "cannot be empty, . or ..": reporting(file="${value}.csv"),
        "already exported out/n.csv": looped,
    }
    for cause, activity in cases.items():
        space.define(activity, parameters={"value": {"default": "../x"}}, loops=[{"code": "twice", "count": 2}])
        assert cause in (result := space.fail())["error"]
        assert result["files"] == []
    assert space.rows("table ledger") == []


def test_mail_goes_to_members_and_allowed_domains(cast):
    domain, home = f"{unique('audit').replace('_', '-')}.example", cast.workspace
    for user in (cast.viewer, cast.outsider, cast.operator):
        User.objects.filter(pk=user.pk).update(email=f"{user}@example.com", is_active=user != cast.operator)
    assert address_of(home, cast.viewer.username) == f"{cast.viewer}@example.com"
    assert address_of(home, f"{cast.viewer}@EXAMPLE.com") == f"{cast.viewer}@example.com"
    with pytest.raises(Forbidden):
        set_allowed_domains(cast.admin, [domain])
    assert "not a domain" in cast.client("root").post("/system/settings/mail-domains/", {"domains": "*.com"}).text
    cast.client("root").post("/system/settings/mail-domains/", {"domains": f"@{domain.upper()}\r\n"})
    assert Caller(new_user(is_superuser=True)).get("mail-domains") == {"domains": [domain]}
    assert address_of(home, f"o'neil@{domain}") == f"o'neil@{domain}"
    for recipient in (
        *(cast.outsider.username, f"{cast.outsider}@example.com", cast.operator.username, cast.editor.username),
        *(f"a@sub.{domain}", f"a@{domain}.example.net", f"a%example.net@{domain}", f"a@{domain}\nBcc: b@example.net"),
    ):
        with pytest.raises(Refusal):
            address_of(home, recipient)
