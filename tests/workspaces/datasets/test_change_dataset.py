from decimal import Decimal

import pytest
from psycopg import errors

from tests.workspaces.datasets.house import House, unique
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset, save_dataset
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.tables import StaleDataset
from workspaces.errors import Refusal
from workspaces.lifecycle import create_workspace
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Dataset, Workspace
from workspaces.spec import DatasetSpec
from workspaces.warehouse.connections import connect, connect_as_owner
from workspaces.warehouse.names import Login

COLUMNS = {"id": "integer", "note": "text"}
BOTH = ("actual", "o'b\\ %s")


@pytest.fixture
def house(shared_house):
    return shared_house


@pytest.fixture
def t():
    return unique("t")


def give_up(reason):
    raise TimeoutError(reason)


@pytest.mark.parametrize("typologies", [(), BOTH])
def test_rows_survive_adding_reordering_and_renaming_in_both_layers(house, t, typologies):
    house.save(t, COLUMNS, ["id"], typologies)
    tail = typologies[:1]
    house.sql(f"insert into {t} values {(1, 'a', *tail)}; insert into {house.code}_reporting.{t} table {t}")
    assert house.save(t, COLUMNS, ["id"], typologies) == []
    assert house.save(t, {**COLUMNS, "n": "date"}, ["id"], typologies) == [f"Dataset {t}: added the column n (date)."]
    house.save(
        t, {"note": "integer", "id": "text", "n": "date"}, ["note"], typologies, renames={"id": "note", "note": "id"}
    )
    house.save(t, {'%"x': "text", "note": "bigint"}, ["note"], typologies, renames={"id": '%"x'})
    for table in (t, f"{house.code}_reporting.{t}"):
        assert house.sql(f"table {table}", Login.READER) == [("a", 1, *tail)]
    with pytest.raises(errors.UniqueViolation):
        house.sql(f"insert into {t} table {t}")


def test_a_partition_fills_in_its_typology(house, t):
    house.save(t, COLUMNS, ["id"], ["actual"])
    house.save(t, COLUMNS, ["id"], ["actual", "budget"])
    house.sql(f'insert into "{t}$actual" (id) values (1); insert into "{t}$budget" (id) values (1)')
    assert house.sql(f"select typology from {t} order by 1") == [("actual",), ("budget",)]


def test_only_a_real_loss_needs_confirmation(house, t):
    house.save(t, {**COLUMNS, "empty": "text"}, typologies=["a", "b", "c"])
    house.sql(f"insert into {t} values (1, null, null, 'a'), (2, null, null, 'b')")
    house.sql(f"insert into {house.code}_reporting.{t} values (1, 'x', null, 'a')")
    house.save(t, COLUMNS, typologies=["a", "b"])
    with pytest.raises(DataLoss) as refusal:
        house.save(t, {"id": "integer"}, typologies=["a"])
    assert refusal.value.losses == [
        f"The typology b of {t} contains 1 row.",
        f"The column note of the reporting copy of {t} contains 1 value.",
    ]
    assert len(house.sql(f"select note from {t}")) == 2
    house.save(t, {"id": "integer"}, typologies=["a"], allow_data_loss=True)
    assert house.sql(f"table {t}") == [(1, "a")]


@pytest.mark.parametrize(
    ("old", "value", "new", "result"),
    [
        ("numeric", "2.00", "integer", 2),
        ("double", "0.30000000000000004", "numeric", Decimal("0.30000000000000004")),
        ("text", "12", "integer", 12),
        ("boolean", "true", "bigint", 1),
        ("date", "2026-03-01", "text", "2026-03-01"),
        ("numeric", "1.5", "integer", DataLoss),
        ("numeric", "1.005", "numeric(9,2)", DataLoss),
        ("bigint", "9007199254740993", "double", DataLoss),
        ("text", "007", "integer", DataLoss),
        ("timestamp", "2026-03-01 10:00", "date", DataLoss),
    ],
)
def test_a_type_changes_freely_where_values_come_back_the_same(house, t, old, value, new, result):
    house.save(t, {"v": old})
    house.sql(f"insert into {t} values ('{value}'), (null)")
    if result is DataLoss:
        with pytest.raises(DataLoss, match=f"column v of {t} changes 1 value as .*: {value}"):
            house.save(t, {"v": new})
    else:
        house.save(t, {"v": new})
        assert house.sql(f"select v from {t} order by 1") == [(result,), (None,)]


@pytest.mark.parametrize(
    ("columns", "key", "message"),
    [
        ({"id": "integer", "note": "date"}, [], "column note .* cannot become date: 'abc'"),
        (COLUMNS, ["id"], r"\(id\)=\(1\) is duplicated"),
        ({"note": "text", "id": "integer"}, ["id"], r"\(id\)=\(1\) is duplicated"),
        (COLUMNS, ["note"], "no value in note"),
    ],
)
def test_the_impossible_is_refused_with_an_example(house, t, columns, key, message):
    house.save(t, COLUMNS)
    house.sql(f"insert into {t} values (1, 'abc'), (1, null)")
    with pytest.raises(Refusal, match=message):
        house.save(t, columns, key, allow_data_loss=True)
    assert Dataset.objects.get(code=t).revision == 1


@pytest.mark.parametrize("typologies", [(), ("a",)])
def test_a_former_key_column_takes_null(house, t, typologies):
    house.save(t, COLUMNS, ["id"], typologies)
    house.save(t, COLUMNS, ["note"], typologies)
    house.sql(f"insert into {t} values (null, 'x'{', $$a$$' if typologies else ''})")
    assert house.sql(f"select id from {t}") == [(None,)]


def test_rows_get_their_typology_from_such_a_column_or_else_the_first(house, t):
    house.save(t, {"id": "integer"})
    house.sql(f"insert into {t} values (1)")
    house.save(t, {"id": "integer"}, typologies=["z", "b"])
    house.save(t, {"id": "integer", "typology": "text"})
    with pytest.raises(Refusal, match="contains z, which is not one"):
        house.save(t, {"id": "integer"}, typologies=["b"])
    house.save(t, {"id": "integer"}, typologies=["b", "z"])
    assert house.sql(f"table {t}") == [(1, "z")]


def test_an_error_undoes_the_workspace_its_tables_and_its_logins(house):
    code = unique("w")
    with pytest.raises(ZeroDivisionError), changing(None) as change:
        workspace = create_workspace(house.actor, code, change=change)
        save_dataset(change, house.actor, workspace, "prod", DatasetSpec(code="t", columns=COLUMNS))
        raise ZeroDivisionError
    assert not Workspace.objects.filter(code=code).exists()
    with connect_as_owner() as owner:
        names = "select nspname from pg_namespace union select rolname from pg_roles"
        assert not [name for (name,) in owner.execute(names) if code in name]


def test_saving_again_heals_a_crash_between_the_two_commits(house, t):
    house.save(t, COLUMNS)
    house.save(t, {**COLUMNS, "n": "date"})
    Dataset.objects.filter(code=t).update(columns=COLUMNS)
    assert house.save(t, COLUMNS) == [f"Dataset {t}: repaired its tables to match its definition."]
    house.sql(f"insert into {t} values (1, 'a')")
    Dataset.objects.filter(code=t).delete()
    house.save(t, COLUMNS)
    assert house.sql(f"table {t}") == [(1, "a")]


def test_only_a_real_change_waits_for_a_run(house, t):
    house.save(t, COLUMNS)
    with taking_turn(house.workspace, "run 7", Resources.of(reads=[Resource(house.code)])):
        house.save(t, COLUMNS, on_wait=give_up)
        house.save(unique("t"), COLUMNS, on_wait=give_up)
        with pytest.raises(TimeoutError, match="run 7"):
            house.save(t, {"id": "integer"}, on_wait=give_up)


def test_a_stale_revision_is_refused(house, t):
    house.save(t, COLUMNS, revision=0)
    house.save(t, {"id": "integer"}, revision=1)
    with pytest.raises(StaleDataset):
        house.save(t, COLUMNS, revision=1)


def test_reporting_readers_neither_queue_nor_find_it_empty(house, t):
    house.save(t, COLUMNS)
    published = f"{house.code}_reporting.{t}"
    house.sql(f"insert into {published} values (1, 'a')")
    seen = []
    with connect(house.site(), Login.READER) as slow, connect(house.site(), Login.READER) as early:
        early.execute("begin isolation level repeatable read; select 1")
        slow.execute(f"begin; table {published}")

        def read_meanwhile(reason):
            seen.extend(house.sql(f"table {published}", Login.READER))
            slow.execute("commit")

        house.save(t, {"note": "text", "id": "bigint"}, on_wait=read_meanwhile)
        assert seen == [(1, "a")]
        assert early.execute(f"table {published}").fetchall() == [("a", 1)]


def test_deleting_needs_confirmation_and_no_guests(house, t):
    def delete(**options):
        with changing(house.workspace, "prod", [t]) as change:
            delete_dataset(change, house.actor, Dataset.objects.get(code=t), **options)

    house.save(t, COLUMNS)
    house.sql(f"insert into {t} values (1, 'a')")
    house.share(t, House())
    with pytest.raises(Refusal, match="is shared"):
        delete(allow_data_loss=True)
    house.share(t)
    with pytest.raises(DataLoss):
        delete()
    delete(allow_data_loss=True)
    assert house.sql(f"select count(*) from pg_class where relname = '{t}'") == [(0,)]
