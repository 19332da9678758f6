import threading
from datetime import UTC, datetime

import pytest

from tests.cast import unique
from tests.installation import wait_for
from workspaces.errors import Forbidden, Refusal
from workspaces.files.options import ReadOptions
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import AuditEvent, Turn

pytestmark = pytest.mark.usefixtures("command_messages")

COLUMNS = {"id": "integer", "name": "text"}


def test_the_command_creates_a_dataset_and_refuses_a_wrong_file(store, installation):
    code = unique("d")
    done = installation.cli("load", store.code, code, store.file("ID;Full name\n1;a\\b\n2;NA\n"), "--null", "NA")
    assert "Loaded 2 rows" in done.stdout, done.stderr
    assert "--null NA" in "".join(store.load(unique("d"), "n\n1\nNA\n"))
    refused = installation.cli("load", store.code, code, store.file("id\nx\n"))
    assert refused.returncode == 2
    assert "row 2, column id: 'x'" in refused.stderr
    assert store.sql(f"select id, full_name from {code} order by 1") == [(1, "a\\b"), (2, None)]
    assert AuditEvent.objects.filter(action="dataset.load", subject=f"{store.code}.{code}").count() == 1
    assert store.sql(f"select count(*) > 0 from pg_stats where tablename = '{code}'") == [(True,)]


def test_replace_append_and_replace_by(store):
    code = store.dataset(COLUMNS)
    store.load(code, "id,name\n9,gone\n")
    store.load(code, "name,id\na,1\nb,2\n")
    store.load(code, "id,name\n,nobody\n", append=True)
    store.load(code, "id,name\n2,new\n,somebody\n", replace_by=("ID",))
    assert store.rows(code) == [(1, "a"), (2, "new"), (None, "somebody")]


def test_an_error_in_the_last_row_loads_nothing(store):
    code, new = store.dataset(COLUMNS), unique("d")
    store.load(code, "id,name\n1,kept\n")
    with pytest.raises(Refusal, match="row 100002"):
        store.load(code, "id,name\n" + "1,some longer name\n" * 100_000 + "x,b\n")
    with pytest.raises(Refusal, match="ambiguous"):
        store.load(new, "day\n03/04/2026\n")
    assert store.rows(code) == [(1, "kept")]
    assert store.sql(f"select to_regclass('{new}')") == [(None,)]
    assert not store.workspace.datasets.filter(code=new)


@pytest.mark.parametrize(
    ("content", "write_mode", "message"),
    [
        ("id,name\n5,a\n\n6,b\n05,c\n", {}, "row 5: the key id = '5' appears in row 2 too"),
        ("id,name\n5,a\n1,b\n", {"append": True}, "row 3: the key id = '1' is in .* already"),
        ("id,name\n2,two\n1,two\n", {"replace_by": ("name",)}, "row 3: the key id = '1' is in"),
        ("id,name\n5,a\n,b\n", {}, "row 3, column id: it is empty"),
        ("name\na\n", {}, "lacks the column id"),
    ],
)
def test_a_repeated_or_missing_key_names_the_row(store, content, write_mode, message):
    code = store.dataset(COLUMNS, key=["id"])
    store.load(code, "id,name\n1,one\n2,two\n")
    with pytest.raises(Refusal, match=message):
        store.load(code, content, **write_mode)
    assert store.rows(code) == [(1, "one"), (2, "two")]


def test_typologies_are_replaced_alone(store):
    code = store.dataset({"id": "integer"}, key=["id"], typologies=["actual", "budget", "plan"])
    store.load(code, "id,Typology\n1,actual\n1,budget\n1,plan\n")
    store.load(code, "id\n2\n", typology="budget")
    store.load(code, "id,typology\n3,plan\n")
    store.load(code, "id,typology\n1,plan\n", replace_by=("id",))
    for content, write_mode, message in [
        ("id\n1\n", {}, "--typology"),
        ("id,typology\n1,actual\n", {"typology": "plan"}, "row 2, column typology: 'actual' is not"),
        ("id,typology\n1,\n", {}, "row 2, column typology"),
    ]:
        with pytest.raises(Refusal, match=message):
            store.load(code, content, **write_mode)
    assert store.sql(f"select id, typology from {code} order by 1, 2") == [
        *[(1, "actual"), (1, "plan"), (2, "budget"), (3, "plan")]
    ]


def test_a_time_with_no_offset_is_in_the_workspaces_zone(store):
    code = store.dataset({"at": "timestamptz"})
    store.load(code, "at\n2026-07-01 12:00:00\n2026-07-01T12:00:00Z\n")
    assert store.rows(code) == [(datetime(2026, 7, 1, hour, tzinfo=UTC),) for hour in (10, 12)]
    store.load(code, "at\n2026-07-01 12:00:00\n1.7.2026 13:00\n", ReadOptions(timezone="UTC"))
    assert store.rows(code) == [(datetime(2026, 7, 1, hour, tzinfo=UTC),) for hour in (12, 13)]


def test_who_may_load_where(dev_prod):
    cast, content = dev_prod.cast, "id,name\n1,a\n"
    code = dev_prod.dataset(COLUMNS, env="prod")
    for actor, env in [(cast.operator, "dev"), (cast.editor, "prod")]:
        with pytest.raises(Forbidden):
            dev_prod.load(code, content, actor=actor, env=env)
    with pytest.raises(Refusal, match="Production has no dataset"):
        dev_prod.load("other", content, actor=cast.admin, env="prod")
    dev_prod.load(code, content, actor=cast.admin, env="prod")
    dev_prod.load(code, "id\n2\n", actor=cast.editor)
    assert (dev_prod.rows(code, env="prod"), dev_prod.rows(code)) == ([(1, "a")], [(2,)])


def test_a_load_waits_for_its_turn(store):
    code = store.dataset(COLUMNS)
    loading = threading.Thread(target=store.load, args=(code, "id,name\n1,a\n"))
    with taking_turn(store.workspace, "a reader", Resources.of(reads=[Resource(store.code, code)])):
        loading.start()
        wait_for(Turn.objects.filter(workspace=store.workspace, granted=False).exists)
        assert store.rows(code) == []
    loading.join()
    assert store.rows(code) == [(1, "a")]


def test_a_file_with_no_rows_replaces_rows_only_when_allowed(store, installation):
    code = store.dataset(COLUMNS)
    store.load(code, "id,name\n")
    options = ["--no-header", "--skip-last", "1", "--ignore-column", "column_2"]
    done = installation.cli("load", store.code, code, store.file("1,x,kept\nEnd\n"), *options)
    assert "Left out 1 row at its end, from row 2 on." in done.stdout, done.stderr
    with pytest.raises(Refusal, match=r"would only delete 1 row .* --allow-data-loss"):
        store.load(code, "id,name\n")
    store.load(code, "id,name\n", append=True)
    store.load(code, "id,name\n", replace_by=("id",))
    assert store.rows(code) == [(1, "kept")]
    installation.cli("load", store.code, code, store.file("id,name\n"), "--allow-data-loss")
    assert store.rows(code) == []
