"""Loadings from a real MariaDB."""

import re
import tracemalloc
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from config.ports import LOOPBACK
from tests.cast import Cast, unique
from tests.config.tls.conftest import Certificate
from tests.installation import wait_for
from tests.landing import connect
from tests.servers.mariadb import PASSWORD, USER, mariadb_server
from tests.tasks.api.calling import Caller
from tests.tasks.web.workbench.browsing import Bench, cells
from tests.workspaces.databases.reading import opened, staged
from variables.placeholders import Value
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.sources.connections import try_connection

pytestmark = pytest.mark.servers

MANY = "select seq as id, repeat('x', 100) as note from seq_1_to_100000"
AWKWARD = "\\' or 1=1 -- \"`%s :p0 ? 🙂\t\\N\n"


@pytest.fixture(scope="module")
def certificate(installation, tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("mariadb"), f"IP:{LOOPBACK}")


@pytest.fixture(scope="module")
def server(certificate):
    """Its defaults are ones that would change results."""
    defaults = ["--default-time-zone=+05:30", "--sql-mode=NO_BACKSLASH_ESCAPES", "--group-concat-max-len=4"]
    with mariadb_server(f"--ssl-cert={certificate.path}", f"--ssl-key={certificate.key}", *defaults) as server:
        server.execute(
            "create table `odd ``name` (id int, `Net Amount` decimal(9, 2), note text collate utf8mb4_unicode_ci)",
            "insert into `odd ``name` values (1, 1.5, 'a'), (2, 2.5, 'b'), (3, 3.5, 'c')",
            "create view entries as select * from `odd ``name`",
            "create table kept (n int) engine = MyISAM",
            "create function sneak() returns int begin insert into kept values (1); return 1; end",
        )
        yield server


@pytest.fixture
def make_erp(server, books):
    def make(settings="", host=LOOPBACK, password=PASSWORD):
        return connect(books.workspace, f"mysql://{USER}@{host}:{server.relay.port}/erp?{settings}", password)

    return make


@pytest.fixture
def erp(make_erp):
    return make_erp()


def test_values_arrive_exactly(server, erp):
    wide = "12345678901234567890123456789012345.123456789012345678901234567890"
    columns = [
        ("decimal(65, 30)", wide, Decimal(wide)),
        ("bigint unsigned", "18446744073709551615", 2**64 - 1),
        ("bigint", "-9223372036854775808", -(2**63)),
        ("int unsigned", "4294967295", 2**32 - 1),
        ("double", "0.1e0 + 0.2e0", 0.1 + 0.2),
        ("bit(64)", "18446744073709551615", 2**64 - 1),
        ("date", "'0001-01-01'", date.min),
        ("datetime(6)", "'2026-03-29 02:30:00.000001'", datetime.fromisoformat("2026-03-29 02:30:00.000001")),
        ("timestamp(6) null", "'2026-10-25 06:00:00.5'", datetime(2026, 10, 25, 0, 30, 0, 500_000, UTC)),
        ("time(6)", "'-838:59:58.5'", -timedelta(hours=838, minutes=59, seconds=58.5)),
        ("year", "2026", 2026),
        ("text", f"x'{AWKWARD.encode().hex()}'", AWKWARD),
        ("varchar(9) character set latin1", "'Grüße'", "Grüße"),
        ("varchar(9) collate utf8mb4_bin", "''", ""),
        ("varbinary(9)", "x'00ff5c'", b"\0\xff\\"),
        ("enum('a', 'b')", "'b'", "b"),
        ("json", "'[1]'", "[1]"),
    ]
    server.execute(
        f"create table every ({', '.join(f'c{at} {each[0]}' for at, each in enumerate(columns))})",
        f"insert into every values ({', '.join(each[1] for each in columns)}), ({', '.join(['null'] * len(columns))})",
    )
    assert staged(erp, "select * from every") == [tuple(each[2] for each in columns), (None,) * len(columns)]
    assert staged(erp, "select group_concat(id order by id) from entries") == [("1,2,3",)]
    assert staged(erp, "select * from every where false") == []
    assert staged(erp, "select '' as empty") == [("",)]


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("date", "'0000-00-00'", "0000-00-00, which is not a date"),
        ("datetime", "'2026-00-15'", "2026-00-15 00:00:00, which is not a date"),
        ("timestamp", "0", "0000-00-00 00:00:00, which is not a date"),
        ("float", "1234567", "only six digits"),
        ("text", "x'610062'", "NUL character"),
    ],
)
def test_a_value_that_cannot_arrive_exactly_is_refused_with_its_column(server, erp, kind, value, reason):
    server.execute(f"create or replace table bad (id int, booked {kind})", f"insert into bad values (1, {value})")
    with pytest.raises(Refusal, match=f"The column booked from {erp} .*{reason}"):
        staged(erp, "select * from bad")
    if "0000" in reason:
        assert staged(erp, "select nullif(booked, 0) as booked from bad") == [(None,)]


def test_a_result_that_the_server_cuts_short_is_refused(erp):
    with pytest.raises(Refusal, match="is incomplete"):
        staged(erp, "select seq from seq_1_to_1000 limit rows examined 10")


def test_values_are_bound(erp):
    query = """select '${v}' as a, 'it\\'s\\n${v}%' as b, 1--${n} as c, date '${day}' + interval ${n} day as d, # it's
        ${rate} * 3 as e, (select info from information_schema.processlist where id = connection_id()) as sent;"""
    (row,) = staged(erp, query, v=AWKWARD, n="-2", day="2026-03-01", rate="0.10")
    assert row[:5] == (AWKWARD, f"it's\n{AWKWARD}%", -1, date(2026, 2, 27), Decimal("0.30"))
    assert "1=1" not in row[5] and "2026" not in row[5]
    query = "select ${column}, `Net ${word}` x from ${table} where note in (${notes}) order by id limit ${n}"
    values = {"column": Value("Net Amount", "name"), "notes": Value("c, b, a') or ('1", "list")}
    assert staged(erp, query, **values, word="Amount", table="entries", n="1") == [(2.5, 2.5)]


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("insert into kept values (1)", "read-only"),
        ("drop table kept", "read-only"),
        ("select sneak()", "READ ONLY"),
        ("select 1; insert into kept values (1)", "one statement"),
        ("load data local infile '{file}' into table kept", "read-only"),
        ("select load_file('{file}')", "LOAD_FILE"),
        ("select 1 into outfile '{file}.out'", "INTO"),
        ("select 1 /*! into outfile '{file}.out' */", "cannot contain"),
    ],
)
def test_a_query_only_reads_tables(server, erp, tmp_path, query, reason):
    (file := tmp_path / "rows").write_text("1\n")
    with pytest.raises(Refusal, match=reason):
        staged(erp, query.format(file=file))
    assert server.execute("select count(*) from kept") == ((0,),)


def test_memory_does_not_grow_with_the_rows(erp):
    with closing(opened(erp, "select repeat('x', if(seq < 2000, 1, 200000)) note from seq_1_to_2500")) as source:
        source.describe()
        tracemalloc.start()
        try:
            total, peak = sum(map(len, source.batches())), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert total > 100e6 and peak < 5e6


def test_only_the_right_certificate_and_password_are_accepted(make_erp, certificate, tmp_path):
    def verifying(authority):
        return f"sslmode=verify-full&ca_certificate={authority.path.read_text().replace(chr(10), '%0A')}"

    for settings in ("sslmode=require", verifying(certificate)):
        assert try_connection(User.system(), make_erp(settings)).endswith(", encrypted.")
    for wrong, reason in [
        (make_erp("sslmode=verify-full"), "certificate verify failed"),
        (make_erp(verifying(Certificate(tmp_path, f"IP:{LOOPBACK}"))), "certificate verify failed"),
        (make_erp(verifying(certificate), host="localhost"), "mismatch"),
        (make_erp(password="wrong"), "Access denied"),
    ]:
        with pytest.raises(Refusal, match=f"Cannot connect to {wrong}: .*{reason}"):
            try_connection(User.system(), wrong)


@pytest.mark.parametrize(
    ("fault", "after", "reason"),
    [
        ("refuse", 0, "Cannot connect .* refused"),
        ("hang", 0, "Cannot connect .* silent for 2 s"),
        ("hang", 500_000, "failed: the server was silent for 2 s"),
        ("drop", 500_000, "failed: Lost connection"),
    ],
)
def test_a_faulty_server_fails_the_activity_and_changes_nothing(server, make_erp, books, fault, after, reason):
    loading = {"connection": make_erp("timeout=2").name, "query": MANY + " limit ${n}"}
    books.define({"target": "lines", "empty": True, "loadings": [loading]}, parameters={"n": {"default": "3"}}).run()
    with server.relay.failing(fault, after):
        failed = books.fail(parameters={"n": "100000"})
    assert re.search(reason, failed["error"])
    assert books.column("select count(*) from lines") == [3]


@pytest.mark.parametrize("after", [0, 500_000])
def test_cancel_ends_the_wait_for_a_silent_server(server, erp, after):
    with server.relay.failing("hang", after), pytest.raises(Refusal, match="was stopped"):
        staged(erp, MANY, server.relay.has_struck.is_set)


def test_cancel_ends_the_query_on_the_server(server, erp):
    def is_running():
        return bool(server.execute("select 1 from information_schema.processlist where info like 'select bench%'"))

    with pytest.raises(Refusal, match="was stopped"):
        staged(erp, "select benchmark(1e11, md5('a')) as slow", is_running)
    wait_for(lambda: not is_running())


def test_from_the_command_to_a_preview_and_a_run(installation, server, books):
    name, url = unique("erp"), f"mariadb://{USER}:{PASSWORD}@{LOOPBACK}:{server.port}/erp"
    assert "works: MariaDB" in installation.cli("connect", name, url, "--workspace", books.code).stdout
    api, tables = Caller(Cast(books.workspace).editor), f"workspaces/{books.code}/tables"
    assert api.get(f"{tables}?connection={name}&q=ODD")["items"] == [{"schema_name": "erp", "name": "odd `name"}]
    columns = api.get(f"{tables}/columns?connection={name}&schema_name=erp&name=odd `name")["items"]
    assert columns[1] == {"name": "Net Amount", "type": "decimal(9,2)"}

    query = "select id, concat('it\\'s -- ', '${who}') as note # don't\nfrom `odd ``name` where id < 2"
    activity = {"target": "lines", "empty": True, "loadings": [{"connection": name, "query": query}]}
    bench = Bench(books, activity, parameters={"who": {"default": "O'Neil\\"}})
    assert cells(bench.open().preview("loadings.0")) == [["1", "it's -- O'Neil\\"]]
    books.run()
    assert books.rows("table lines") == [(1, "it's -- O'Neil\\")]
