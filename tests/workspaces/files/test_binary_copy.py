"""A value must arrive the same in the binary format as in text, which PostgreSQL parses itself."""

import io
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from workspaces.errors import Refusal
from workspaces.files import copying
from workspaces.files.options import ReadOptions
from workspaces.loads import writing
from workspaces.warehouse.connections import connect_as_owner

DAYS = st.integers(-1_000_000, 3_000_000)
MICROSECONDS = st.integers(-(10**17), 3 * 10**17)


def decimals(scale):
    return st.integers(-(10**38) + 1, 10**38 - 1).map(lambda digits: Decimal(f"{digits}e-{scale}"))


KINDS = [
    ("text", pa.large_string(), st.text(st.characters(codec="utf-8", exclude_characters="\0"))),
    ("smallint", pa.int16(), st.integers(-(2**15), 2**15 - 1)),
    ("bigint", pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    ("double", pa.float64(), st.floats()),
    ("boolean", pa.bool_(), st.booleans()),
    ("bytea", pa.binary(), st.binary()),
    ("jsonb", pa.string(), st.sampled_from(['{"a": [1.50, "\\n"]}', "null"])),
    ("date", pa.date32(), DAYS),
    ("timestamp", pa.timestamp("us"), MICROSECONDS),
    ("timestamptz", pa.timestamp("us", "Asia/Tokyo"), MICROSECONDS),
    *(("numeric", pa.decimal128(38, scale), decimals(scale)) for scale in (0, 1, 2, 3, 4, 9, 37, 38)),
]


def as_parquet(**columns):
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file)
    return file.getvalue()


@pytest.fixture
def formats(monkeypatch):
    """Collect, for each batch that is sent, whether it is binary."""
    seen, encode = [], copying._encode
    monkeypatch.setattr(copying, "_encode", lambda *given: seen.append((block := encode(*given)).is_binary) or block)
    return seen


def test_arrow_values_arrive_the_same_in_both_formats(pg, formats):
    types = {f"c{place}": kind for place, (kind, _, _) in enumerate(KINDS)} | {"format": "numeric"}

    @settings(max_examples=25, deadline=None)
    @given(st.lists(st.tuples(*(st.none() | values for _, _, values in KINDS)), min_size=2, max_size=6))
    def check(rows):
        columns = [pa.array(values, kind)[1:] for values, (_, kind, _) in zip(zip(*rows), KINDS)]  # noqa: B905
        marks = pa.repeat(Decimal(1), len(rows) - 1), pa.repeat("2", len(rows) - 1)
        batches = [pa.record_batch([*columns, mark], names=list(types)) for mark in marks]
        with pg.transaction(force_rollback=True):
            table = copying.create_temporary(pg, "both", types)
            assert copying.copy_arrow(pg, table, list(types), batches) == 2 * (len(rows) - 1)
            query = f"select row({', '.join(list(types)[:-1])})::text from {table} where format = %s"
            assert pg.execute(query, [1]).fetchall() == pg.execute(query, [2]).fetchall()
        assert formats[-2:] == [True, False]

    check()


def test_files_load_in_binary_with_the_values_and_errors_of_text(store, formats):
    code = store.dataset({"id": "integer", "amount": "numeric(6,2)", "rate": "numeric", "at": "timestamptz"})
    exact = f"select row(t.*)::text from {code} t order by id"
    content = as_parquet(
        id=[1, 2],
        amount=pa.array([Decimal("1.5000"), None]),
        rate=pa.array([Decimal("0.10"), Decimal("-7.00")]),
        at=pa.array([0, 10**9], pa.timestamp("ns", "UTC")),
    )
    store.load(code, content)
    typed = store.sql(exact)
    store.load(code, content, ReadOptions(null="none"))
    assert store.sql(exact) == typed
    assert typed[0] == ('(1,1.50,0.10,"1970-01-01 01:00:00+01")',)
    store.load(code, "id,rate\n1,1.5\n2,1.50\n")
    assert store.sql(f"select rate::text from {code} order by id") == [("1.5",), ("1.50",)]
    assert formats == [True, True, False]
    for columns, problem in [
        ({"id": [1, 2**31]}, "row 2, column id: '2147483648' is too large"),
        ({"amount": [Decimal("1.000"), Decimal("1.005")]}, "row 2, column amount: '1.005' would be rounded"),
        ({"amount": [10_000]}, "row 1, column amount: '10000' is too large"),
    ]:
        with pytest.raises(Refusal, match=problem):
            store.load(code, as_parquet(**columns))


def test_a_key_that_is_built_afterwards_holds_as_before(store, monkeypatch):
    monkeypatch.setattr(writing, "MANY_ROWS", 2)
    code = store.dataset({"id": "integer"}, key=["id"])
    with pytest.raises(Refusal, match="row 3: the key id = '1' appears in row 1 too"):
        store.load(code, as_parquet(id=[1, 2, 1]))
    store.load(code, as_parquet(id=[1, 2, 3]))
    with connect_as_owner() as owner:
        table = f"{store.code}.{code}"
        assert owner.execute("select relallvisible from pg_class where oid = %s::regclass", [table]).fetchone() == (1,)
    with pytest.raises(Refusal, match="already"):
        store.load(code, "id\n3\n", append=True)
