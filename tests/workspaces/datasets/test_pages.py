import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tasks.models import Activity, Dtp
from tasks.production.publishing import publish
from tests.cast import HTMX, Cast
from tests.spaces import Space
from tests.workspaces.datasets.house import House
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.warehouse.connections import connect, connect_as_owner
from workspaces.warehouse.names import Login
from workspaces.web.datasets import waiting

COLUMNS = {"id": "integer", "note": "text"}


@pytest.fixture
def cast(house):
    house.save("t", COLUMNS, ["id"])
    house.sql("insert into t select n, nullif('<b>' || n % 3, '<b>0') from generate_series(1, 60) n")
    return Cast(house.workspace)


def url(house, name, code="t"):
    return reverse(name, args=[house.workspace.datasets.get(code=code).pk])


def first_cells(response):
    return [int(cell) for cell in re.findall(r'<tr><td class="number">(?:<a [^>]*>)?(\d+)', response.text)]


def form(*columns, **fields):
    """Each column is its present name, its new name and its type."""
    source, name, kind = zip(*columns, strict=True)
    rows = {"row": range(len(name)), "source": source, "name": name, "type": kind, "digits": [""] * len(name)}
    return {**rows, "revision": 1, "key": [0], **fields}


def use(house, code, *uses, **document):
    dtp, _ = Dtp.objects.get_or_create(workspace=house.workspace, code="main", defaults={"document": {}})
    Activity.objects.create(dtp=dtp, code=code, uses=list(uses), document=document, saved_by=house.actor)


def test_rows_are_paged_sorted_filtered_and_stay_text(house, cast):
    client, page = cast.client("viewer"), url(house, "dataset_detail")
    assert "&lt;b&gt;1" in client.get(page).text
    for query, ids in [
        ({}, range(1, 51)),
        ({"page": 2}, range(51, 61)),
        ({"page": "9" * 18}, []),
        ({"page": "9" * 5000}, range(1, 51)),
        ({"sort": "id", "order": "desc", "page": 2}, range(10, 0, -1)),
        ({"sort": "note", "order": "desc", "page": 2}, range(30, 0, -3)),
        ({"q": "<B>2"}, range(2, 61, 3)),
        ({"q": "%"}, []),
        ({"q": "' or true --\\"}, []),
        ({"column": "id", "test": "at least", "q": "58"}, [58, 59, 60]),
        ({"column": "note", "test": "is NULL"}, range(3, 61, 3)),
    ]:
        assert first_cells(client.get(page, query, headers=HTMX)) == list(ids), query
    assert "Write a number like 1500" in client.get(page, {"column": "id", "test": "is", "q": "x"}).text
    assert "has no column" in client.get(page, {"sort": "1; drop"}).text


def test_a_locked_table_blocks_no_page(house, cast, monkeypatch):
    monkeypatch.setattr("workspaces.warehouse.queries.PAGE_LOCK_SECONDS", 0.05)
    client = cast.client("viewer")
    with connect(house.site(), Login.RUNNER) as run:
        run.execute("begin; truncate t")
        assert "is rewriting this dataset" in client.get(url(house, "dataset_detail")).text
        assert client.get(reverse("dataset_list", args=[house.code])).status_code == 200


def test_a_loss_is_confirmed_for_that_change_alone(house, cast):
    client, page = cast.client("editor"), url(house, "dataset_edit")
    asked = client.post(page, form(("id", "id", "integer")))
    assert (asked.status_code, asked.context["losses"]) == (409, ["The column note of t contains 40 values."])
    confirmed = asked.context["form"].fingerprint
    assert client.post(page, form(("", "other", "text"), confirmed=confirmed)).status_code == 409
    assert client.post(page, form(("id", "id", "integer"), confirmed=confirmed)).status_code == 302
    assert house.sql("table t order by 1 limit 1") == [(1,)]


def test_removing_a_column_and_adding_its_name_again_keeps_its_values(house, cast):
    cast.client("editor").post(url(house, "dataset_edit"), form(("id", "id", "integer"), ("", "note", "text")))
    assert house.sql("select count(note) from t") == [(40,)]


def test_a_stale_save_shows_both_versions_and_can_be_repeated(house, cast):
    house.save("t", {**COLUMNS, "theirs": "date"}, ["id"])
    mine = form(("id", "id", "integer"), ("note", "mine", "text"))
    client, page = cast.client("editor"), url(house, "dataset_edit")
    answer = client.post(page, mine)
    assert answer.status_code == 409
    assert all(text in answer.text for text in ("theirs: date", "mine: text", 'name="revision" value="2"'))
    client.post(page, mine | {"revision": 2})
    assert house.sql("select count(mine) from t") == [(40,)]


@pytest.mark.parametrize(
    ("code", "columns", "message"),
    [
        ("t", [("", "a", "text")], "There is a dataset t already"),
        ("No Code", [("", "a", "text")], "is not a dataset code"),
        ("u", [("", "a", "text"), ("", "a", "date")], "The column a appears twice"),
        ("u", [("", "", "text")], "at least one column"),
        ("u", [("", "a", "text); drop")], "is not a column type"),
    ],
)
def test_a_bad_new_dataset_is_explained(house, cast, code, columns, message):
    answer = cast.client("editor").post(
        reverse("dataset_create", args=[house.code]), form(*columns, code=code, revision=0)
    )
    assert answer.status_code == 422
    assert message in answer.text


def test_a_change_says_what_it_waits_for(house, cast, monkeypatch):
    monkeypatch.setattr(waiting, "SECONDS", 0)
    with taking_turn(house.workspace, "run 7 of daily", Resources.of(reads=[Resource(house.code, "t")])):
        answer = cast.client("editor").post(url(house, "dataset_edit"), form(("id", "id", "bigint")))
    assert "Waits for run 7 of daily" in answer.text


def test_what_activities_use_does_not_vanish(house, cast):
    house.save("u", COLUMNS, ["id"], ["a", "b"])
    use(house, "fill", "target:u", typology="b", operations=[{"merge": "table t"}])
    use(house, "..", "reads:u")
    client = cast.client("editor")
    assert [(each.activity, each.writes) for each in client.get(url(house, "dataset_usage", "u")).context["page"]] == [
        ("fill", True),
        ("..", False),
    ]
    assert "is used by main/.., main/fill" in client.post(url(house, "dataset_delete", "u")).text
    with pytest.raises(Refusal, match="main/fill writes the typology b of u"):
        house.save("u", COLUMNS, typologies=["a"])
    with pytest.raises(Refusal, match="main/fill merges by the key of u"):
        house.save("u", COLUMNS, typologies=["a", "b"])
    assert "main/fill" in house.save("u", {"id": "integer"}, ["id"], ["a", "b"])[-1]


def test_deleting_rows_requires_confirmation(house, cast):
    client, page = cast.client("editor"), url(house, "dataset_delete")
    assert "There are rows in t" in client.post(page).text
    client.post(page, {"with_rows": "on"})
    assert not house.workspace.datasets.exists()


def test_a_guest_browses_what_is_shared_until_it_is_taken_back(house, cast):
    guest = House()
    visitor, sharing = Cast(guest.workspace).client("viewer"), url(house, "dataset_sharing")
    page = f"{reverse('dataset_shared', args=[guest.code])}?dataset={house.code}.t"
    assert cast.client("editor").post(sharing, {"guest": guest.code}).status_code == 403
    cast.client("admin").post(sharing, {"guest": guest.code})
    assert f"{house.code}.t" in visitor.get(reverse("dataset_list", args=[guest.code])).text
    assert len(first_cells(visitor.get(page))) == 50
    assert visitor.get(url(house, "dataset_detail")).status_code == 404
    rows = {"dataset": f"{house.code}.t", "test": "at least", "q": "60"}
    export = reverse("shared_export", args=[guest.code])
    assert visitor.get(export, rows | {"format": "csv"}).getvalue().endswith(b'"note"\r\n60,\r\n')
    console = reverse("dataset_console", args=[guest.code])
    query = visitor.get(console, rows).context["form"].initial
    assert first_cells(visitor.post(console, query)) == [60]

    cast.client("admin").post(sharing, {"guest": guest.code, "take_back": "on", "confirmed": "1"})
    assert visitor.get(page).status_code == visitor.get(export, rows).status_code == 404
    assert "If a share has been taken back" in visitor.post(console, query).text


def test_taking_back_a_share_names_what_stops_to_those_who_may_know(house, cast):
    guest = Space({"mode": "dev_prod", "datasets": [{"code": "u", "columns": COLUMNS}]})
    house.share("t", guest)
    guest.define({"target": "u", "operations": [{"insert": f"select * from ${{{house.code}}}.t"}]}, dtp="live")
    publish(house.actor, guest.dtp("live"))
    guest.define({}, dtp="live").define({"target": "u", "loadings": [{"dataset": f"{house.code}.t"}]})
    sharing, choice = url(house, "dataset_sharing"), {"guest": guest.code, "take_back": "on"}
    assert "without it: live (published), main/A." in cast.client("root").post(sharing, choice).text
    assert "this stops 2 DTPs, 1 of them published." in cast.client("admin").post(sharing, choice).text
    assert house.workspace.shares.exists()

    assert "live (published), main/A" in house.share("t")[-1]
    for failed in (guest.fail(), guest.fail("live", environment="prod")):
        assert "If a share has been taken back" in str(failed)


def test_a_copy_with_no_key_shows_its_differences_in_place_of_changed_rows(house, cast):
    house.save("u", COLUMNS)
    partition = house.debug("u")
    house.sql("insert into u values (7)")
    page = reverse("debug_partition_detail", args=[partition.pk])
    answer = cast.client("admin").get(page, {"view": "changed"})
    assert (answer.context["view"], first_cells(answer)) == ("removed", [7])


def test_production_is_browsed_but_not_edited(installation):
    house = House(mode="dev_prod")
    for env in ("dev", "prod"):
        house.save("t", COLUMNS, env=env)
    dev, prod = house.workspace.datasets.order_by("environment")
    client = Cast(house.workspace).client("editor")
    assert client.get(reverse("dataset_detail", args=[dev.pk]), {"env": "prod"}).url == f"/datasets/{prod.pk}/"
    assert "change by publishing" in client.post(reverse("dataset_edit", args=[prod.pk])).text
    assert client.post(reverse("dataset_delete", args=[prod.pk])).status_code == 403


def test_a_partition_is_listed_for_editors_and_opens_for_its_owner_and_admins(house, cast):
    own, other = house.debug("t", user=cast.editor), house.debug("t")
    listing = reverse("debug_partition_list", args=[house.code])
    assert [size > 0 for _, size in cast.client("editor").get(listing).context["rows"]] == [True, True]
    assert cast.client("operator").get(listing).context["rows"] == []
    for role, partition, status in [
        ("editor", own, 200),
        ("editor", other, 403),
        ("admin", own, 200),
        ("viewer", own, 403),
    ]:
        for view in ("", "changed"):
            answer = cast.client(role).get(reverse("debug_partition_detail", args=[partition.pk]), {"view": view})
            assert answer.status_code == status


def test_query_counts_do_not_grow(house, cast):
    client, host = cast.client("admin"), House()
    lists = ("dataset_list", "dataset_reporting_layer", "dataset_console", "debug_partition_list")
    pages = [*(reverse(name, args=[house.code]) for name in lists), url(house, "dataset_usage")]

    def grow_and_count(*codes):
        for code in codes:
            for each in (house, host):
                each.save(code, COLUMNS)
            host.share(code, house)
            house.debug(code)
            use(house, code, "reads:t")
            with connect_as_owner() as owner:
                owner.execute(
                    "update tierflow.versions set kind = 'activity' where schema = %s", [f"{house.code}_reporting"]
                )
        with CaptureQueriesContext(connection) as queries:
            assert {client.get(page).status_code for page in pages} == {200}
        return len(queries)

    assert grow_and_count("a") == grow_and_count("b", "c", "d")
