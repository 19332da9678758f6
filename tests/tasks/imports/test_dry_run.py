from django.db import connection

from tests.cast import unique
from tests.spaces import Space
from tests.tasks.imports.conftest import activity_in, entry, without
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import AuditEvent, Notification, Workspace
from workspaces.warehouse.connections import connect_as_owner


def rework(shop):
    """Return a file that changes something of every kind."""
    file = shop.export() | {"timezone": "Europe/Berlin"}
    file["members"][shop.viewer.username] = "operator"
    file["globals"][0] |= {"value": "top secret", "controlled": True, "owner": shop.admin.username}
    entry(file["datasets"], "orders")["columns"] = {
        "id": "integer",
        "net": {"type": "numeric", "renamed_from": "amount"},
    }
    entry(file["datasets"], "large")["view"] = "select id from orders where net > 5"
    entry(file["datasets"], "total").update(code="sums", renamed_from="total", history=5)
    file["datasets"].append({"code": "ids"})
    activity_in(file, "fill")["operations"] = [{"merge": "select 1 as id, 500 as net"}]
    activity_in(file).update(target="sums", operations=[{"insert": "select sum(net) as amount\nfrom orders\n"}])
    ids = {"code": "ids", "level": 3, "target": "ids", "operations": [{"insert": f"select id from {shop.code}.large"}]}
    entry(file["dtps"], "main")["activities"].append(ids)
    return without(without(file, "dtps", "old"), "templates", "noop")


def test_a_dry_run_foresees_the_import_and_neither_changes_nor_waits(shop):
    shop.space.run()
    file, before = rework(shop), shop.export()
    records = AuditEvent.objects.filter(workspace=shop.code), Notification.objects.filter(user=shop.admin)
    counts = [each.count() for each in records]
    held = Resources.of(writes={Resource(shop.code, code) for code in ("orders", "total")})
    settings = connection.get_connection_params()
    with (
        taking_turn(shop.workspace, "a run", held),
        connect_as_owner() as run,
        run.transaction(),
        connection.get_new_connection(settings) as launch,
    ):
        run.execute(f"lock table {shop.code}.orders, {shop.code}.total")
        launch.execute("select from workspaces_workspace where code = %s for no key update", [shop.code])
        launch.execute("select from tasks_dtp where workspace_id = %s for update", [shop.workspace.pk])
        launch.execute("select from tasks_schedule where dtp_id = %s for update", [shop.space.dtp("old").pk])
        busy = shop.send(file, dry_run=True, prune=True)
    assert busy.losses == ["The dataset orders may lose values. It is too large or too busy to count them now."]

    dry = shop.send(file, dry_run=True, prune=True, strict=True)
    assert (dry.warnings, dry.losses) == ([], ["The column note of orders contains 1 value."])
    assert [each.count() for each in records] == counts
    assert shop.export() == before and shop.space.rows("table orders") == [(1, 500, "x")]
    text = "\n".join(dry.lines())
    assert "--- activity main/sum\n+++ activity main/sum\n" in text and "top secret" not in text
    assert "\n+      select sum(net) as amount\n       from orders\n" in text
    assert "+columns: {id: integer}" in text and "--- DTP old\n+++ /dev/null" in text

    real = shop.send(file, prune=True, allow_data_loss=True, fingerprint=dry.fingerprint)
    assert real.changes == dry.changes == busy.changes
    assert shop.space.rows("table orders") == [(1, 500)]
    assert shop.send(file, dry_run=True, prune=True).differences == []


def test_a_dry_run_creates_no_workspace(shop):
    file = shop.export() | {"workspace": (code := unique("ws")), "mode": "dev_prod"}
    report = shop.send(file, dry_run=True, strict=True)
    assert (report.refusal, report.changes[0]) == (None, f"Created the workspace {code}.")
    assert not Workspace.objects.filter(code=code).exists()
    assert shop.space.rows(f"select to_regnamespace('{code}')") == [(None,)]
    assert shop.send(file | {"workspace": shop.code}, dry_run=True).changes == [
        f"Workspace {shop.code}: set mode to dev_prod."
    ]


def test_strict_refuses_warnings_and_a_dry_run_refuses_what_the_import_does(shop):
    for query, words in {
        "select o.nope as amount from orders o": "o.nope",
        "select from from": "Warning: Line",
    }.items():
        activity_in(file := shop.export())["operations"] = [{"insert": query}]
        assert words in shop.refusal(file, strict=True)
    assert "sum(amount)" in shop.activity().document["operations"][0]["insert"]
    assert "lacks permission" in shop.refusal(file, shop.viewer)
    entry((file := shop.export())["datasets"], "orders")["columns"].pop("amount")
    assert "The view large would not work" in shop.refusal(file)
    entry((file := shop.export())["datasets"], "total")["columns"]["amount"] = {"type": "numeric", "references": "x.y"}
    assert "references x.y" in shop.refusal(file)


def test_a_change_of_columns_shows_what_it_affects_without_naming_what_is_hidden(shop):
    reading = {"code": "spy", "target": "copy", "operations": [{"insert": f"select note from {shop.code}.orders"}]}
    guest = Space({"datasets": [{"code": "copy", "columns": {"note": "text"}}]})
    shop.space.update({"datasets": [{"code": "orders", "shared_with": [guest.code]}]})
    guest.define(reading)
    shop.space.run()
    entry((file := shop.export())["datasets"], "orders")["columns"].pop("note")
    refusal = shop.refusal(file, shop.editor)
    assert "contains 1 value" in refusal and "1 activity in 1 workspace that you may not see" in refusal
    assert "main/fill" in refusal and "spy" not in refusal and guest.code not in refusal
    assert "spy" in shop.send(file, dry_run=True).effects[0]


def test_pruning_has_the_guards_of_deleting(shop):
    shop.space.run()
    guest = Space("")
    shop.space.update({"datasets": [{"code": "total", "shared_with": [guest.code]}]})
    file = shop.export()
    del file["members"][shop.viewer.username], entry(file["datasets"], "total")["shared_with"]
    lean = without(without(without(file, "dtps", "old"), "templates", "noop"), "datasets", "large")
    assert shop.send(lean).left_behind == [
        "the DTP old, with its schedule",
        "the template noop",
        "the dataset large",
        f"the member {shop.viewer}",
        "the shared_with of the dataset total",
    ]
    assert "is used by main/sum" in shop.refusal(without(file, "datasets", "total"), prune=True)
    assert "is used by old/a" in shop.refusal(without(file, "templates", "noop"), prune=True)
    assert "lacks permission to administer" in shop.refusal(lean, shop.editor, prune=True)
    empty = file | {"dtps": [], "datasets": [], "templates": []}
    assert "is shared" in shop.refusal(empty, prune=True, allow_data_loss=True)

    pruned = shop.send(lean, prune=True)
    assert (len(pruned.changes), pruned.left_behind) == (5, [])
    assert [dtp.code for dtp in shop.workspace.dtps.all()] == ["main"] and not shop.workspace.shares.exists()
    refusal = shop.refusal(empty, prune=True)
    assert "The DTP main has 1 run" in refusal and "There are rows in orders" in refusal
    shop.send(empty, prune=True, allow_data_loss=True)
    assert not shop.workspace.datasets.exists() and not shop.workspace.runs.exists()


def test_a_pruned_dtp_may_not_be_called(shop):
    file = shop.export()
    entry(file["dtps"], "main")["activities"] = [{"code": "call", "call": {"dtp": "old"}}]
    assert "There is no DTP old" in shop.refusal(without(file, "dtps", "old"), prune=True)
