import io
import zipfile
from datetime import UTC
from decimal import Decimal

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

from tests.workspaces.files.samples import read, rewritten
from workspaces.errors import NotFound, Refusal
from workspaces.exports.exporting import export_rows
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login

AWKWARD = [
    "",
    " ",
    "=1+1",
    "'=1",
    "''-",
    "'",
    "@x",
    "\tx",
    "a\r\nb",
    '"',
    "\\N",
    "007",
    "_x000D_",
    "<r>&</r>",
    "\ufeff",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
DECIMALS = st.sampled_from(["1.234", "-1.50", "1" * 40 + ".5", "1e-30", "NaN"]).map(Decimal)
VALUES = {
    "text": TEXTS,
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "numeric": DECIMALS | st.decimals(-(10**25), 10**25, places=6),
    "numeric(9,3)": st.decimals(-999, 999, places=3),
    "double": st.floats(),
    "boolean": st.booleans(),
    "date": st.dates(),
    "timestamp": st.datetimes(),
    "timestamptz": st.datetimes().filter(lambda at: 1 < at.year < 9999).map(lambda at: at.replace(tzinfo=UTC)),
    "jsonb": (st.integers() | TEXTS | st.dictionaries(TEXTS, st.none() | TEXTS, max_size=2)).map(Jsonb),
}
COLUMNS = {"id": "integer"} | {f"={name}": name for name in VALUES}
# A spreadsheet's numbers have 15 digits.
IN_WORKBOOK = ", ".join(f'"{name}"' for name, kind in COLUMNS.items() if kind not in ("numeric", "double"))
ROWS = st.lists(st.tuples(*(st.none() | values for values in VALUES.values())), min_size=5, max_size=25)


def exported(store, query, format, actor=None):
    file = io.BytesIO()
    export_rows(actor or store.actor, store.workspace, "prod", query, format, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def pair(store):
    return store.dataset(COLUMNS), store.dataset(COLUMNS)


@settings(max_examples=5, phases=[Phase.explicit, Phase.generate], derandomize=True, deadline=None, database=None)
@given(ROWS)
@example([(text, *[None] * 9) for text in AWKWARD])
@example([])
def test_an_export_loads_back_to_the_same_rows(store, pair, rows):
    original, copy = pair
    with connect(store.site(), Login.RUNNER) as connection, connection.cursor() as cursor:
        cursor.execute(f"delete from {original}")
        marks = ", ".join(["%s"] * len(COLUMNS))
        cursor.executemany(f"insert into {original} values ({marks})", [(n, *row) for n, row in enumerate(rows)])
    for format in ("csv", "xlsx", "parquet"):
        store.load(copy, exported(store, f"select * from {original}", format), allow_data_loss=True)
        kept = IN_WORKBOOK if format == "xlsx" else "*"
        lost = f"select t::text from (select {kept} from {original} except all select {kept} from {copy}) t"
        assert store.sql(lost) == [], (format, store.sql(f"select t::text from {copy} t"))
        assert store.sql(f"select count(*) from {copy}") == [(len(rows),)]


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("others", ["", ", null as b"])
def test_a_row_of_nulls_comes_back(store, format, others):
    content = exported(store, f"select a {others} from (values (null), (1.234), (null)) t(a)", format)
    assert [row[0] for row in read(content)[1]] == [None, "1.234", None]


def test_blank_rows_are_skipped_once_someone_has_saved_the_exported_workbook(store):
    content = exported(store, "select a from (values (null), (1), (null)) t(a)", "xlsx")
    modified = b'<dcterms:modified xsi:type="dcterms:W3CDTF">'
    assert read(rewritten(content, modified + b"2", modified + b"3"))[1] == [("1",)]


def test_text_never_becomes_a_formula(store):
    query = """select '=1+1' as "@a", -5 as n, ' -x' as b, '<r><f>1</f></r>' as c; -- done"""
    assert exported(store, query, "csv").decode("utf-8-sig").splitlines() == [
        '"\'@a","n","b","c"',
        '"\'=1+1",-5,"\' -x","<r><f>1</f></r>"',
    ]
    sheet = zipfile.ZipFile(io.BytesIO(exported(store, query, "xlsx"))).read("xl/worksheets/sheet1.xml")
    assert b"<t>=1+1</t>" in sheet
    assert b"<f>" not in sheet


@pytest.mark.parametrize(
    ("query", "format", "message"),
    [
        ("select generate_series(1, 1048576)", "xlsx", "1,048,575 rows"),
        ("select repeat('x', 40000) as long", "xlsx", "Row 2, column long"),
        ("select 'infinity'::date as day", "parquet", "column day"),
        ("select 1; select 2", "csv", "one statement"),
        ("select 1) to stdout --", "csv", "syntax error"),
        ("set timezone = 'UTC'", "csv", "returns rows"),
        ("select 1 / 0", "csv", "division by zero"),
        ("select 1", "pdf", "formats are"),
    ],
)
def test_refusals(store, query, format, message):
    with pytest.raises(Refusal, match=message):
        exported(store, query, format)


def test_only_members_export_and_nothing_is_changed(store, pair):
    with pytest.raises(NotFound):
        exported(store, "select 1", "csv", store.cast.outsider)
    with pytest.raises(Refusal, match=r"read-only|permission denied"):
        exported(store, f"delete from {pair[0]} returning *", "csv")


def test_the_command_leaves_the_old_file_when_it_fails(store, installation, tmp_path):
    path = tmp_path / "out.csv"
    assert "Wrote 1 row" in installation.cli("dump", store.code, "--sql", "select 1 as n", path).stdout
    assert installation.cli("dump", store.code, "missing", path).returncode == 2
    assert [each.read_text("utf-8-sig") for each in tmp_path.iterdir()] == ['"n"\n1\n']
