"""Profiles, amounts, totals and charts."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tests.cast import Cast, assert_accessible
from tests.spaces import Space
from workspaces import profiles
from workspaces.datasets.amounts import adds_up, is_amount
from workspaces.datasets.row_locks import lock_rows, unlock_rows
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.queries import Column, Sample
from workspaces.web.datasets.chart import chart_of

LEDGER = """
datasets:
  - code: ledger
    description: Postings as the ERP has them
    columns:
      id: int
      konto: int
      day: date
      side: text
      amount: {type: numeric, description: Net of tax}
      fee: double
      paid: boolean
      extra: jsonb
  - {code: debits, view: select * from ledger where side = 'debit'}
  - {code: odd, columns: {amount: numeric, day: date, note: text}}
dtps:
  - code: main
    activities:
      - code: a
        target: ledger
        operations:
          - insert: >
              select n as id, 4000 + n % 3 as konto, date '2026-01-01' + n as day,
                (array['debit', 'credit', '', null])[n % 4 + 1] as side, n * 1000.25 as amount, 0.1 as fee,
                n > 30 as paid, '{}'::jsonb as extra
              from generate_series(1, 4000) n
      - code: b
        target: odd
        operations:
          - insert: >
              select n::numeric as amount, date '2026-01-01' + n as day, repeat('x', 200) || n as note
              from generate_series(1, 20) n
              union all values ('NaN'::numeric, 'infinity'::date, ''), (1e40 + 0.01, null, null)
"""


@pytest.fixture(scope="module")
def space(installation):
    space = Space(LEDGER)
    space.run()
    return space


def dataset(space, code="ledger"):
    return space.workspace.datasets.get(code=code)


def test_a_profile_describes_each_type(space):
    profile = profiles.profile_of(dataset(space))
    assert (profile.basis, profile.rows) == ("all", 4000)
    assert [(each.empty, each.distinct, each.minimum, each.maximum) for each in profile.columns] == [
        (0, 4000, "1", "4000"),
        (0, 3, "4000", "4002"),
        (0, 4000, "2026-01-02", "2036-12-14"),
        (2000, 2, "credit", "debit"),
        (0, 4000, "1000.25", "4001000.00"),
        (0, 1, "0.1", "0.1"),
        (0, 2, "false", "true"),
        (0, 1, None, None),
    ]
    assert profile.columns[0].histogram == [(str(n + 1), str(n + 250), 250) for n in range(0, 4000, 250)]
    assert profile.columns[6].histogram == [("true", "true", 3970), ("false", "false", 30)]

    amount, day, note = profiles.profile_of(dataset(space, "odd")).columns
    assert [bar.rows for bar in amount.histogram] == [20, *[0] * 14, 1]
    assert (day.maximum, sum(bar.rows for bar in day.histogram)) == ("infinity", 20)
    assert (note.empty, note.distinct, note.minimum) == (2, 20, "x" * 100 + "…")


def test_a_large_dataset_is_sampled_and_the_page_says_so(space, monkeypatch):
    monkeypatch.setattr(profiles, "MAX_ROWS", 900)
    monkeypatch.setattr(profiles, "estimate_rows", lambda *_: [4000])
    with connect_as_owner() as owner:
        owner.execute(f"analyze {space.code}.ledger")
    sampled, of_view = profiles.profile_of(dataset(space)), profiles.profile_of(dataset(space, "debits"))
    assert sampled.basis == "sample" and sampled.rows <= 1800 and int(sampled.columns[0].maximum) > 2000
    assert (of_view.basis, of_view.rows) == ("first", 900)
    page = Cast(space.workspace).client("viewer").get(reverse("dataset_columns", args=[dataset(space).pk]) + "?profile")
    assert "of about 4,000 rows" in page.text


def test_totals_are_exact_and_follow_the_filter(space, monkeypatch):
    client = Cast(space.workspace).client("viewer")

    def totals(code="ledger", **query):
        context = client.get(reverse("dataset_detail", args=[dataset(space, code).pk]), query).context
        return [cell and cell.value for cell in context.get("totals") or ()]

    everything = [None, None, None, None, "8004000500.00", "400.0", None, None]
    assert totals() == totals(page=3, sort="side") == everything
    assert totals(column="id", test="at most", q="3")[4:6] == ["6001.50", "0.3"]
    assert totals(column="id", test="at most", q="100")[4:6] == ["5051262.50", "10.0"]
    assert totals("debits")[5] == "100.0"
    assert totals("odd")[0] == "NaN"
    assert totals("odd", column="amount", q="0")[0] == f"1{'0' * 38}30.01"
    monkeypatch.setattr("workspaces.datasets.amounts.QUICK_COST", 1)
    assert (totals(), totals(totals=1)) == ([], everything)


def test_identifiers_are_no_amounts():
    def amounts(kind, names):
        return [name for name in names.split() if is_amount(Column.of_type(name, kind), {"bin"})]

    names = "net account_balance balance_id invoiceNo fiscal_year amount_per_month bin orderCount"
    assert amounts("numeric(18,2)", names) == ["net", "account_balance", "amount_per_month", "orderCount"]
    assert amounts("numeric(18,0)", names) == amounts("bigint", names) == ["account_balance", "orderCount"]
    assert amounts("interval", names) == amounts("numeric[]", names) == []
    names = "net total_price unit_cost fx_rate tax_rate_amount avg_amount margin_pct amount_per_month share_capital"
    assert list(filter(adds_up, names.split())) == ["net", "total_price", "tax_rate_amount", "share_capital"]


def test_a_chart_starts_at_zero_and_shows_gaps():
    columns = [Column("day", False), Column("id", True), Column("net", True, True)]
    rows = [("2026-01-01", "1", "-10"), ("2026-01-02", "2", "NaN"), ("2026-01-05", "3", "30.5")]
    chart = chart_of(Sample(columns, rows, False))
    assert [tick["text"] for tick in chart["ticks"]] == ["-10", "0", "10", "20", "30", "40"]
    assert [(each["name"], each["path"]) for each in chart["series"]] == [("net", "M276.7 290.0M983.3 64.8")]
    assert chart_of(Sample(columns, [(None, "1", "0")], False))["ticks"][-1]["text"] == "1.0"
    assert chart_of(Sample(columns, [(None, "1", None)], False)) is None


def test_a_chart_tells_apart_rows_that_share_their_first_column():
    columns = [Column("month", False), Column("entity", False), Column("net", True, True)]
    chart = chart_of(Sample(columns, [("May", "DE", "1"), ("May", None, "2"), ("June", "DE", "3")], False))
    titles = {each["name"]: [mark["title"] for mark in each["marks"]] for each in chart["series"]}
    assert chart["title"] == "net by month, entity"
    assert titles == {"DE": ["May, DE: 1", "June, DE: 3"], "NULL": ["May, NULL: 2"]}
    [series] = chart_of(Sample(columns, [("May", entity, "1") for entity in "ABCDEF"], False))["series"]
    assert series["marks"][5]["title"] == "May · F, net: 1"


def test_closed_rows_are_pointed_out_and_a_view_offers_no_editing(space):
    client = Cast(space.workspace).client("editor")
    ledger, odd, debits = (space.workspace.datasets.get(code=code).pk for code in ("ledger", "odd", "debits"))
    lock, _ = lock_rows(
        User.system(), space.workspace, "prod", name="old", where={"konto": ["-1"]}, datasets=[], reason="Done"
    )
    texts = [client.get(reverse("dataset_detail", args=[pk])).text for pk in (ledger, odd, debits)]
    unlock_rows(User.system(), lock, "Again")
    assert ["Closed: konto = -1" in text for text in texts] == [True, False, False]
    assert ["Set a key" in text for text in texts] == [True, True, False]


def test_the_figures_in_a_browser(space, page):
    Cast(space.workspace).sign_in(page, "editor")

    page.goto(reverse("dataset_detail", args=[dataset(space).pk]))
    # The separators are not part of the text, so a copied amount is a plain number.
    expect(page.locator("tfoot")).to_contain_text("8004000500.00")
    page.get_by_role("link", name="Columns", exact=True).click()
    expect(page.get_by_role("row", name="side")).to_contain_text("50.0%")
    assert_accessible(page)
    page.get_by_role("link", name="Edit descriptions").click()
    expect(page.get_by_label("amount")).to_have_value("Net of tax")

    sql = "select date_trunc('month', day)::date as month, sum(amount) as net, sum(900000 - amount * 4) as rest"
    page.goto(f"{reverse('dataset_console', args=[space.code])}?sql={sql} from ledger group by 1 order by 1 limit 14")
    page.get_by_role("button", name="Run").click()
    for kind in ("Bar", "Line"):
        page.get_by_role("radio", name=f"{kind} chart").check()
        expect(page.get_by_role("img", name="chart of net, rest by month")).to_have_count(1)
    assert_accessible(page)
    page.locator(".ace_content").click()
    page.keyboard.type(" a")
    page.keyboard.press("Control+Space")
    expect(page.get_by_text("Net of tax")).to_be_visible()
