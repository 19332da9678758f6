"""Descriptions of datasets and columns, and the comments that they become."""

from django.urls import reverse

from tasks.production.publishing import publish
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast
from workspaces.models import User
from workspaces.warehouse.comments import write_comments
from workspaces.warehouse.connections import connect_as_owner

TEXT = "It's 100% <b>net</b> \\"
SHOP = """
datasets:
  - code: orders
    description: Orders as booked
    typologies: [actual]
    columns: {id: int, amount: {type: int, description: 'It''s 100% <b>net</b> \\'}}
  - code: paid
    view: select id, amount as amount from orders
    description: Paid
    columns: {id: {description: The order}}
  - {code: totals, columns: {total: int}}
dtps:
  - code: main
    activities:
      - {code: sum, target: totals, empty: true, operations: [{insert: select sum(amount) as total from paid}]}
"""


def comments(schema, code):
    query = """
        select coalesce(attname, ''), description from pg_description
        left join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
        where objoid = %s::regclass and classoid = 'pg_class'::regclass
    """
    with connect_as_owner() as owner:
        return dict(owner.execute(query, [f"{schema}.{code}"]))


def test_comments_follow_rebuilds_publishing_and_a_restore(make_space):
    space = make_space(f"mode: dev_prod{SHOP}")

    def assert_described(schema):
        for layer in (schema, f"{schema}_reporting"):
            assert comments(layer, "orders") == {"": "Orders as booked", "amount": TEXT}
        assert comments(schema, "paid") == {"": "Paid", "id": "The order"}

    assert_described(f"{space.code}_dev")
    reordered = {"amount": {"type": "bigint", "description": TEXT}, "id": "int"}
    space.update({"datasets": [{"code": "orders", "columns": reordered}]})
    assert_described(f"{space.code}_dev")
    exported = export_workspace(User.system(), space.workspace)
    assert "The order" in exported and not import_workspace(User.system(), exported).changes
    publish(User.system(), space.dtp())
    assert_described(space.code)

    # A restore brings back tables without comments.
    with connect_as_owner() as owner:
        owner.execute(f"comment on column {space.code}_reporting.orders.amount is null")
        write_comments(owner, space.workspace)
    assert_described(space.code)

    space.update({"datasets": [{"code": "paid", "description": ""}]})
    assert comments(space.code, "paid")[""] == "Paid"
    publish(User.system(), space.dtp())
    assert comments(space.code, "paid") == {"id": "The order"}


def test_describing_changes_no_rows(make_space):
    space = make_space(SHOP)
    first, client = space.run(force=False), Cast(space.workspace).client("editor")

    def versions():
        with connect_as_owner() as owner:
            return owner.execute(
                "select id from tierflow.versions where schema ~ %s order by 1", [space.code]
            ).fetchall()

    assert "Orders as" in client.get(reverse("search"), {"q": "booked"}).text
    before = versions()
    for dataset in space.workspace.datasets.all():
        url, column = reverse("dataset_describe", args=[dataset.pk]), next(iter(dataset.columns))
        form = {"description": "A\r\nB", f"column-{column.encode().hex()}": "New", "revision": dataset.revision}
        assert client.post(url, form | {"description": "\0"}).status_code == 422
        assert client.post(url, form).status_code == 302
        assert client.post(url, form | {"description": "Late"}).status_code == 409
        assert comments(space.code, dataset.code).items() >= {"": "A\nB", column: "New"}.items()
        assert list(space.workspace.datasets.get(pk=dataset.pk).columns) == list(dataset.columns)
    assert versions() == before
    assert space.run(force=False).entry("sum")["reused"] == first["id"]

    orders = space.workspace.datasets.get(code="orders")
    assert 'title="It&#x27;s 100% &lt;b&gt;net' in client.get(reverse("dataset_detail", args=[orders.pk])).text
    rows = {"row": [0, 1], "source": ["id", "amount"], "name": ["id", "amount"], "type": ["integer", "integer"]}
    form = rows | {"digits": ["", ""], "typologies": "actual\nplan", "revision": orders.revision}
    assert client.post(reverse("dataset_edit", args=[orders.pk]), form).status_code == 302
    assert comments(space.code, "orders") == {"": "A\nB", "id": "New", "amount": TEXT}

    renamed = {"id": "int", "net": {"type": "int", "description": TEXT, "renamed_from": "amount"}}
    space.update({"datasets": [{"code": "sales", "renamed_from": "orders", "columns": renamed}]})
    assert comments(f"{space.code}_reporting", "sales") == {"": "A\nB", "net": TEXT}
    assert comments(space.code, "paid") == {"": "A\nB", "id": "New"}


def test_columns_from_a_query_are_described_without_their_types(make_space):
    def file(query, **columns):
        activity = {"code": "a", "target": "totals", "empty": True, "operations": [{"insert": query}]}
        described = {"n": {"description": "Count", "required": True}} | columns
        return {
            "datasets": [{"code": "totals", "columns": described}],
            "dtps": [{"code": "main", "activities": [activity]}],
        }

    space = make_space(first := file("select 'a' as name, null::int as n"))
    assert space.workspace.datasets.get().columns == {"name": "text", "n": "integer"}
    assert "n of totals is required" in space.fail()["error"]
    assert not space.update(first).changes

    wider = file(
        "select 'a' as name, 1::bigint as n, 2.5 as mean", mean={"description": "New"}, nme={"description": "?"}
    )
    [warning] = space.update(wider).warnings
    assert "gives no column nme" in warning and "Did you mean name" in warning
    assert comments(f"{space.code}_reporting", "totals") == {"n": "Count", "mean": "New"}
    assert not space.update(wider).changes
    assert not import_workspace(User.system(), export_workspace(User.system(), space.workspace)).changes
    space.update({"datasets": [{"code": "totals", "columns_from_query": False}]})
    space.update({"datasets": [{"code": "totals", "columns": {"name": {"description": "Declared"}}}]})
    assert (comments(space.code, "totals"), len(space.workspace.datasets.get().columns)) == ({"name": "Declared"}, 3)
