"""What needs no further server. PostgreSQL stands in for a database that only SQLAlchemy knows."""

import socket
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.conf import settings
from django.urls import reverse
from OpenSSL import crypto
from playwright.sync_api import expect
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

from config.ports import LOOPBACK
from tests.cast import Cast, assert_accessible, unique
from tests.config.tls.conftest import Certificate
from tests.landing import connect
from tests.tasks.web.workbench.browsing import Bench, Form
from tests.workspaces.databases.reading import staged
from variables.placeholders import Value
from variables.sql.binding import bind, find_external_names
from workspaces.errors import Refusal
from workspaces.models import Connection, User
from workspaces.sources.connections import try_connection
from workspaces.sources.connectors import drivers, urls
from workspaces.sources.connectors.registry import connector_of
from workspaces.sources.databases import columns_of, find_tables
from workspaces.sources.drivers.sql_server import names_host
from workspaces.sources.syntax import MYSQL, ORACLE, SQL_SERVER

VALUES = {
    "v": Value("a'\\"),
    "n": Value("-5"),
    "day": Value("2026-01-31"),
    "word": Value("user"),
    "name": Value("Net Amount", "name"),
    "list": Value("x, y'", "list"),
    "key": Value("hush", secret=True),
}


class Elephant(PGDialect_psycopg):
    supports_statement_cache = True

    def create_connect_args(self, url):
        """The tests' user signs in only through PostgreSQL's socket."""
        return super().create_connect_args(url.set(host=settings.OWNER_DATABASE["host"]))


@pytest.fixture
def scratch(books, scratch_database, monkeypatch):
    registry.register("elephant", __name__, "Elephant")
    monkeypatch.setattr(urls, "is_installed", "elephant".__eq__)

    def make(scheme, options):
        url = "{}://{user}@{}:{port}/scratch?{}".format(scheme, LOOPBACK, options, **scratch_database)
        return connect(books.workspace, url, scratch_database["password"])

    return make


@pytest.mark.parametrize(
    ("syntax", "code", "sent", "arguments"),
    [
        (MYSQL, r"'\'${v}\_', ${name}, ${list} # ${v}", "?, `Net Amount`, ?, ? # ${v}", ["'a'\\\\_", "x", "y'"]),
        (SQL_SERVER, r"N'\${v}', [it's ${word}], ${n} from ${word}", "?, [it's user], ? from [user]", ["\\a'\\", -5]),
        (ORACLE, "q'[it's]', date '${day}' from v$a, t_${word}", "q'[it's]', ? from v$a, t_user", [date(2026, 1, 31)]),
    ],
)
def test_values_leave_the_text_by_the_rules_of_each_database(syntax, code, sent, arguments):
    bound = bind(f"select {code}", VALUES, syntax)
    text = bound.text
    for start, end, _ in reversed(bound.arguments):
        text = f"{text[:start]}?{text[end:]}"
    assert (text, [each.value for each in bound.arguments]) == (f"select {sent}", arguments)


@pytest.mark.parametrize(
    ("syntax", "code", "reason"),
    [
        (MYSQL, "${v}", "is not a number"),
        (MYSQL, "'${key}'", "is a secret"),
        (MYSQL, '"${v}"', "take no value"),
        (MYSQL, r"'\${v}'", "follows a backslash"),
        (MYSQL, "`${v}`", "used as a name"),
        (MYSQL, "1 order by ${n}", "would be a constant"),
        (ORACLE, "date '${v}'", "does not make a date"),
        (SQL_SERVER, "1delete from t", "line 1, column 9: .* DELETE"),
        (SQL_SERVER, "1 /* /* */ ' */ commit --'", "cannot contain"),
    ],
)
def test_what_cannot_be_bound_or_could_write_is_refused(syntax, code, reason):
    with pytest.raises(Refusal, match=reason):
        bind(f"select {code}", VALUES, syntax)


def test_a_parameter_is_found_if_any_database_would_see_it():
    assert find_external_names("select 'it\\'s -- ${a}' /* ${b} */") == ["a"]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("sqlite:////srv/books.db", "this host's files"),
        ("duckdb://u@127.0.0.1/books", "this host's files"),
        ("sqlalchemy://u@127.0.0.1/books?dialect=sqlite", "this host's files"),
        ("mssql+pyodbc://u@127.0.0.1/erp", "this host's files"),
        ("mysql+mysqldb://u@127.0.0.1/erp", "Use mysql://"),
        ("mysql://u@127.0.0.1/erp?local_infile=1", "no setting 'local_infile'"),
        ("mysql://u@127.0.0.1/erp?read_default_file=my.cnf", "no setting 'read_default_file'"),
        ("mysql://u@%2Fsocket/erp", "a name or an IP address"),
        ("oracle://u@127.0.0.1/erp)(wallet=x", "A service name"),
        ("elephant://u@127.0.0.1/erp?passfile=x", "passfile is not allowed"),
        ("elephant://u@127.0.0.1/erp;passfile=x", "a name on the server"),
        ("sqlalchemy://u@127.0.0.1/erp?dialect=absent", "absent needs its SQLAlchemy dialect"),
    ],
)
def test_no_url_reaches_this_host_s_files(books, scratch, url, reason):
    with pytest.raises(Refusal, match=reason):
        connect(books.workspace, url, "secret")


@pytest.mark.parametrize(("scheme", "driver"), [("mysql", "PyMySQL"), ("mssql", "python-tds"), ("oracle", "oracledb")])
def test_a_silent_server_times_out_and_a_missing_driver_is_named(books, monkeypatch, scheme, driver):
    with socket.create_server((LOOPBACK, 0)) as silent:
        erp = connect(books.workspace, f"{scheme}://u@{LOOPBACK}:{silent.getsockname()[1]}/erp?timeout=1", "secret")
        with pytest.raises(Refusal, match=f"Cannot connect to {erp}: .*(silent for 1 s|timed out)"):
            try_connection(User.system(), erp)
        monkeypatch.setattr(drivers, "find_spec", lambda module: None)
        with pytest.raises(Refusal, match=rf"{driver}.* not installed.* 'tierflow\[{scheme}\]'"):
            try_connection(User.system(), erp)


def test_each_type_has_its_form(books, scratch):
    root, place = Cast(books.workspace).client("root"), {"host": LOOPBACK, "database": "erp", "user": "u"}
    for scheme, mode in {"mysql": "require", "mssql": "verify-full", "oracle": "require", "sqlalchemy": ""}.items():
        name, url = unique("erp"), f"{reverse('connection_create')}?type={scheme}"
        Form(root, url).submit(place | {"name": name, "new_password": "secret", "dialect": "elephant"})
        assert Connection.objects.values_list("scheme", "sslmode").get(name=name) == (scheme, mode)


def test_sql_server_s_certificate_must_name_the_host(installation, tmp_path):
    pem = Certificate(tmp_path, f"DNS:*.example.com,IP:{LOOPBACK}").path.read_bytes()
    certificate = crypto.load_certificate(crypto.FILETYPE_PEM, pem)
    hosts = ["ERP.example.com", LOOPBACK, "a.b.example.com", "example.com", tmp_path.name]
    assert [names_host(certificate, host.encode()) for host in hosts] == [True, True, False, False, False]


def test_any_dialect_binds_streams_and_only_reads(scratch, pg):
    erp, table = scratch("elephant", "sslmode=prefer"), unique("t")
    pg.execute(f"create table {table} (n serial)")
    assert try_connection(User.system(), erp).endswith("read-only.")
    query = "select '${v}'::text a, ':x %' b, 1.10 c, 10 ^ 30::numeric + ${n} d, to_timestamp(0) e, '\\x00'::bytea f"
    expected = ("a'\\", ":x %", Decimal("1.10"), 10**30 - 5, datetime(1970, 1, 1, tzinfo=UTC), b"\0")
    assert staged(erp, query, **VALUES) == [expected]
    late = staged(erp, "select n, case when n = 30000 then 0.10 end as late from generate_series(1, 30000) n")
    assert (len(late), late[-1]) == (30_000, (30_000, "0.10"))
    for query, reason in {
        f"select nextval('{table}_n_seq')": "read-only",
        "select int4range(1, 2) r": "column r",
    }.items():
        with pytest.raises(Refusal, match=reason):
            staged(erp, query)
    (found,), _ = find_tables(connector_of(erp), table)
    assert columns_of(connector_of(erp), found) == [("n", "integer")]


def test_the_loading_s_form_browses_tables_and_writes_the_query(page, books, scratch, pg):
    erp, table = scratch("postgresql", f"host={settings.OWNER_DATABASE['host']}"), unique("it's_<b>")
    pg.execute(f"""create table "{table}" as select 7 as id, 'seven' as note, 0.5 as "Net Amount" """)
    bench = Bench(
        books, {"target": "lines", "empty": True, "loadings": [{"connection": erp.name, "query": "select 1"}]}
    )
    bench.sign_in(page, "editor")
    page.goto(bench.url())
    page.get_by_role("tab", name="Loadings").click()
    page.get_by_role("button", name="Browse tables").click()
    with page.expect_response(lambda response: "q=" in response.url):
        page.get_by_label("Filter tables").fill(table)
    page.get_by_role("link", name=table).click()
    page.get_by_label("Net Amount").uncheck()
    assert_accessible(page)
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Write the query").click()
    expect(page.locator("[name='loadings.0.query']")).to_have_value(
        f'select\n  "id",\n  "note"\nfrom "public"."{table}"'
    )
    page.locator("#save").click()
    expect(page.get_by_text("Saved A")).to_be_visible()
    books.run()
    assert books.rows("table lines") == [(7, "seven")]
