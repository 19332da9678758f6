import json
from datetime import timedelta

import pytest
from django.utils import timezone
from psycopg.errors import InsufficientPrivilege, UniqueViolation

from tasks.debug.comparing import compare
from tasks.debug.copies import delete_copies, expire_copies, make_copies
from tasks.models import DebugPartition, Run
from tests.cast import Cast
from tests.workspaces.datasets.house import House
from workspaces.datasets.browsing import Selection
from workspaces.errors import Forbidden, Refusal
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Login

COLUMNS = {"id": "integer", "note": "text"}


@pytest.fixture
def house(house):
    house.save("t", COLUMNS, ["id"], ["a"])
    house.save("u", COLUMNS)
    house.sql("insert into t values (1, 'x', 'a'), (2, null, 'a'), (3, 'z', 'a'); insert into u values (1), (1), (2)")
    return house


def leftovers(run_id):
    with connect_as_owner() as owner:
        names = "select nspname from pg_namespace union select rolname from pg_roles"
        return [name for (name,) in owner.execute(names) if f"debug${run_id}_" in f"{name}_"]


def test_each_run_writes_its_own_copies_and_reads_the_rest(house):
    first, second = house.debug("t"), house.debug("u")
    house.sql('insert into "t$a" (id) select 3 + count(*) from u', debug_run=first.pk)
    house.sql("insert into u select id from t", debug_run=second.pk)
    make_copies(first.run, ["t"])
    counts = (
        f"select (select count(*) from t), (select count(*) from u), (select count(*) from {house.code}_reporting.t)"
    )
    assert [house.sql(counts, Login.READER, debug_run=run) for run in (None, first.pk, second.pk)] == [
        [(3, 3, 0)],
        [(4, 3, 0)],
        [(3, 6, 0)],
    ]
    with pytest.raises(UniqueViolation):
        house.sql("insert into t table t", debug_run=first.pk)
    house.save("t", {"note": "text", "id": "integer"}, ["id"], ["a"])
    assert len(house.sql("table t", debug_run=second.pk)) == 3
    for sql in (f"table {house.code}.t", f'table {house.code}."t$a"', "delete from u", f'table "debug${second.pk}".u'):
        with pytest.raises(InsufficientPrivilege):
            house.sql(sql, debug_run=first.pk)


def test_a_share_ends_for_debug_runs_too(house):
    guest = House()
    house.share("u", guest)
    partition = guest.debug()
    assert len(guest.sql(f"table {house.code}.u", debug_run=partition.pk)) == 3
    house.share("u")
    with pytest.raises(InsufficientPrivilege):
        guest.sql(f"table {house.code}.u", debug_run=partition.pk)


def test_comparing_by_key_and_without_one(house):
    partition = house.debug("t", "u")
    house.sql(
        "delete from t where id = 1; update t set note = 'y' where id = 2; insert into t values (4, null, 'a');"
        "delete from u; insert into u values (1), (2), (2), (2)",
        debug_run=partition.pk,
    )
    keyed, plain = compare(partition, "t", "changed", Selection()), compare(partition, "u", "added", Selection())
    assert keyed.counts == {"added": 1, "removed": 1, "changed": 1}
    assert keyed.sample.rows == [("2", "y", "a", "2", None, "a")]
    assert (plain.counts, plain.sample.rows) == ({"added": 2, "removed": 1}, [("2", None)] * 2)
    house.save("u", {"id": "integer"})
    assert compare(partition, "u", "added", Selection()).left_out == ["note"]


def test_query_reads_the_copies_for_their_owner_and_admins(installation, house):
    cast = Cast(house.workspace)
    partition = house.debug("u", user=cast.admin)
    house.sql("delete from u", debug_run=partition.pk)
    command = ("query", house.code, f"table u union all table {house.code}.u", "--debug-run", partition.pk, "--json")
    assert json.loads(installation.cli(*command, "--as", cast.admin).stdout)["rows"] == []
    assert "lacks permission" in installation.cli(*command, "--as", cast.editor).stdout


def test_deleting_is_for_the_owner_once_the_run_has_ended(house):
    partition = house.debug("t")
    run_id = partition.pk
    with pytest.raises(Forbidden):
        delete_copies(Cast(house.workspace).editor, partition)
    partition.run.state = Run.State.RUNNING
    with pytest.raises(Refusal, match="still working"):
        delete_copies(house.actor, partition)
    assert len(leftovers(run_id)) == 3
    partition.run.state = Run.State.FAILED
    delete_copies(house.actor, partition)
    assert not leftovers(run_id)


def test_copies_expire_after_seven_days_or_with_their_run(house):
    young, old, orphan = (house.debug("u").pk for _ in range(3))
    for pk, age in ((young, 6.9), (old, 7.1)):
        DebugPartition.objects.filter(pk=pk).update(created_at=timezone.now() - timedelta(days=age))
    Run.objects.filter(pk=orphan).delete()
    expire_copies(timezone.now())
    assert [len(leftovers(pk)) for pk in (young, old, orphan)] == [3, 0, 0]
