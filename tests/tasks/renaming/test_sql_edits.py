import pytest

from tasks.renaming.sql_edits import NewName, Sql, rewrite
from tasks.renaming.sql_scopes import Tables, Unclear

TABLES = Tables("shop", {"orders": ["id", "amount"], "refunds": ["id", "amount"], "taxes": ["id", "net"]})
SALES, NET = NewName("orders", "sales"), NewName("orders", "net", "amount")
SHIELD = "(select id, net as amount from orders)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "SELECT ORDERS.id -- orders\n  FROM  ORDERS where x = 'orders'",
            "SELECT SALES.id -- orders\n  FROM  SALES where x = 'orders'",
        ),
        (
            'select orders.* from ${shop}."orders" where id = ${id}',
            'select sales.* from ${shop}."sales" where id = ${id}',
        ),
        ("select orders.id from refunds orders, other.orders o", None),
        ("with orders as (table orders) table orders", "with orders as (table sales) table orders"),
        ("select orders.id from orders, taxes sales", "select orders.id from sales as orders, taxes sales"),
        ("select to_json(orders) from orders", "select to_json(orders) from sales as orders"),
        ("truncate orders; insert into orders (id) select 1", "truncate sales; insert into sales (id) select 1"),
        ("update orders set id = orders.id", "update sales set id = sales.id"),
        ("delete from taxes using orders where orders.id = 1", "delete from taxes using sales where sales.id = 1"),
    ],
)
def test_a_dataset_is_renamed_and_nothing_else(before, after):
    assert rewrite(Sql(before), TABLES, SALES) == (after or before)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select amount from orders order by amount", "select net as amount from orders order by amount"),
        ("select sum(amount) as amount from orders o", "select sum(net) as amount from orders o"),
        ("select cast(o.amount as text), 1 from orders o", "select cast(o.net as text) as amount, 1 from orders o"),
        ("select amount::numeric(9, 2) from orders", "select net::numeric(9, 2) as amount from orders"),
        ("select id as net from orders order by amount", "select id as net from orders order by orders.net"),
        ("select amount + net as x from orders, taxes t", "select orders.net + t.net as x from orders, taxes t"),
        ("select r.amount from orders o, refunds r", None),
        (
            "select (select max(amount) from refunds) - amount from orders",
            "select (select max(amount) from refunds) - net from orders",
        ),
        ("select (select amount + 1 from taxes) from orders", "select (select orders.net + 1 from taxes) from orders"),
        ("with o as (table orders) select -amount from o", "with o as (table orders) select -net from o"),
        ("table orders", "select id, net as amount from orders"),
        ("select o.*, 1 from orders o", "select o.id, o.net as amount, 1 from orders o"),
        (
            "select amount from refunds union select amount from orders",
            "select amount from refunds union select net from orders",
        ),
        (
            "select 1 from orders join refunds using (amount)",
            f"select 1 from {SHIELD} as orders join refunds using (amount)",
        ),
        ("select to_json(o) from orders o", f"select to_json(o) from {SHIELD} o"),
        (
            "update orders set amount = amount + net from taxes",
            "update orders set net = orders.net + taxes.net from taxes",
        ),
        (
            "insert into orders (id, amount) select id, amount from refunds "
            "on conflict (amount) do update set amount = excluded.amount",
            "insert into orders (id, net) select id, amount from refunds "
            "on conflict (net) do update set net = excluded.net",
        ),
        ("create temp table t as select * from orders", "create temp table t as select id, net as amount from orders"),
    ],
)
def test_a_column_is_renamed_and_each_result_keeps_its_names(before, after):
    assert rewrite(Sql(before), TABLES, NET) == (after or before)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select 1 as Amount order by amount", "select 1 as net order by net"),
        ("select amount from refunds", "select amount as net from refunds"),
        ("select * from (values (1, 2)) v(id, amount)", "select id, amount as net from (values (1, 2)) v(id, amount)"),
        ("select id + 1 as amount from taxes group by amount", Unclear),
        ("select * from orders", "select * from orders"),
        ("select * from other.thing", Unclear),
    ],
)
def test_a_query_that_fills_the_dataset_gives_the_new_name(before, after):
    if after is Unclear:
        with pytest.raises(Unclear):
            rewrite(Sql(before, fills="orders"), TABLES, NET)
    else:
        assert rewrite(Sql(before, fills="orders"), TABLES, NET) == after


def test_expressions_and_other_dialects():
    assert rewrite(Sql("amount > ${floor} -- amount", row_of="orders"), TABLES, NET) == "net > ${floor} -- amount"
    assert rewrite(Sql("orders.id > 0", row_of="orders"), TABLES, SALES) == "sales.id > 0"
    spaced = NewName("orders", "Net sum", "amount")
    assert rewrite(Sql("select -AMOUNT from Orders", "spark"), TABLES, spaced) == "select -`Net sum` from Orders"
    excluding = Sql("select * exclude (amount) from orders", "duckdb")
    assert rewrite(excluding, TABLES, NET) == f"select * exclude (amount) from {SHIELD} as orders"


@pytest.mark.parametrize(
    "text",
    [
        "do $$ begin delete from orders; end $$",
        "select 'orders'::regclass",
        "select from ${schema}.orders",
        "with sales as (select 1) select from orders",
        "select from orders where (",
    ],
)
def test_what_is_not_certain_is_not_rewritten(text):
    with pytest.raises(Unclear):
        rewrite(Sql(text), TABLES, SALES)
