import pytest

from tasks.definition.activities import create_activity
from tasks.planning.analysis import analyse
from tasks.production.copying import copy_to_development
from tasks.production.publishing import Breaking, Consent, go_back, next_release, publish, warnings_of
from tests.cast import Cast
from tests.tasks.production.conftest import logged, note, producer, reader
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import delete_dataset
from workspaces.datasets.losses import DataLoss
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User


def published(space, dtp="main", **consent):
    return publish(User.system(), space.dtp(dtp), consent=Consent(**consent))[0]


def reshape(space, code="log", **dataset):
    space.update({"datasets": [{"code": code, **dataset}]}, allow_data_loss=True)


def test_a_version_contains_what_it_calls_and_the_datasets_that_it_needs(shop):
    cast = Cast(shop.define(note("one"), dtp="inner").define({"call": {"dtp": "inner"}}).workspace)
    with pytest.raises(Forbidden):
        publish(cast.editor, shop.dtp())
    assert published(shop) == published(shop)
    assert [each.code for each in shop.workspace.datasets.filter(environment="prod")] == ["log"]
    shop.define(note("two"), dtp="inner").run(environment="prod")
    assert [(each.kind, each.code) for each in next_release(shop.dtp()).changes] == [("changed", "inner/A")]
    assert published(shop).number == shop.run(environment="prod").run.version == 2
    assert (logged(shop, environment="prod"), logged(shop)) == (["one", "two"], [])


def test_production_keeps_a_dataset_until_no_live_version_uses_it(shop):
    def delete():
        with changing(shop.workspace, "prod", ["log"]) as change:
            delete_dataset(change, User.system(), shop.workspace.datasets.get(environment="prod", code="log"))

    published(shop.define(note()))
    shop.define({"target": "broken"})
    with pytest.raises(Refusal, match="used by the live version of main"):
        delete()
    published(shop)
    delete()
    assert [each.code for each in shop.workspace.datasets.filter(environment="prod")] == ["broken"]


def test_a_basic_workspace_refuses(space, installation):
    done = installation.cli("publish", space.define(note()).code, "main")
    assert (done.returncode, "basic workspace" in done.stderr) == (2, True)


def test_warnings_are_shown_and_what_changed_since_the_review_is_refused(shop):
    reviewed = next_release(shop.define(note("${typo}")).dtp())
    assert "typo" in str(warnings_of(reviewed)[0])
    with pytest.raises(Refusal, match="changed meanwhile"):
        published(shop.define(note("other")), fingerprint=reviewed.fingerprint)


def test_data_loss_needs_a_confirmation_and_a_refusal_changes_nothing(shop):
    published(shop.define(note("kept")))
    shop.run(environment="prod")
    reshape(shop, columns={"n": "integer", "text": "text"})
    shop.define({"target": "log"}, {"code": "B", "target": "broken"})
    with pytest.raises(DataLoss, match="column v of log contains 1 value"):
        published(shop)
    assert (shop.dtp().versions.count(), shop.workspace.datasets.filter(environment="prod").count()) == (1, 1)
    with pytest.raises(Refusal, match="cannot be renamed"):
        published(shop, renames={"log": {"n": "text"}})
    published(shop, renames={"log": {"v": "text"}})
    assert shop.rows("select * from log", "prod") == [(0, "kept")]
    reshape(shop, columns={"n": "integer"})
    published(shop, data_loss=True)
    assert shop.rows("select * from log", "prod") == [(0,)]


def test_it_takes_its_turn(shop):
    published(shop.define(note("slow", condition="pg_sleep(0.5) is not null")))
    reshape(shop, columns={"n": "integer", "v": "text", "more": "text"})
    running, heard = shop.launch(environment="prod"), []
    publish(User.system(), shop.dtp(), on_wait=heard.append)
    assert f"run {running.pk} of main" in heard[0]
    assert shop.rows("select * from log", "prod") == [(0, "slow", None)]


def test_what_may_break_another_live_version_needs_a_confirmation(shop):
    copy = {"target": "log", "operations": [{"insert": "select * from log"}]}
    published(shop.define(producer(target="log")))
    published(shop.define(reader("main/A"), dtp="down"), "down")
    published(shop.define(copy, dtp="star"), "star")
    reshape(shop, columns={"n": "integer", "v": "text", "w": "text"})
    assert next_release(shop.dtp()).breakages == [
        "Version 1 of star uses log, which gets the column w, and it selects *."
    ]
    reshape(shop, columns={"n": "integer"})
    shop.define(dtp="down").define({"target": "log"})
    with pytest.raises(Breaking, match=r"down needs the output n of main/A.*down uses log, which loses the column v"):
        published(shop)
    assert published(shop, breaking=True).number == 2


def test_upstreams_must_be_published_and_make_no_cycle(shop):
    shop.define({}, dtp="up").define({"after": ["up/A"]})
    with pytest.raises(Refusal, match="Publish up first"):
        published(shop)
    published(shop, "up")
    published(shop)
    shop.define(producer(), dtp="up").define(reader("up/A"))
    with pytest.raises(Refusal, match="the output n of up/A, which version 1 of up lacks"):
        published(shop)
    shop.define({}).define({"after": ["main/A"]}, dtp="up")
    with pytest.raises(Refusal, match="cycle"):
        published(shop, "up")


def test_going_back_drops_no_column_and_brings_back_those_that_it_needs(shop):
    first = published(shop.define(note("one")))
    reshape(shop, columns={"n": "integer", "new": "text"})
    published(shop.define({"target": "log", "operations": [{"insert": "select 0 as n, 'two' as new"}]}))
    shop.run(environment="prod")
    go_back(User.system(), first)
    assert shop.run(environment="prod").run.version == 1
    assert shop.rows("select n, new, v from log order by n", "prod") == [(0, "two", None), (1, None, "one")]
    assert published(shop, data_loss=True).number == 3


def test_copying_productions_rows_matches_columns_by_name_and_is_all_or_nothing(shop):
    published(shop.define(note("7", update_reporting=True), {"code": "B", "target": "broken"}))
    shop.run(environment="prod")
    shop.define({"target": "broken", "operations": [{"insert": "select 'mine' as day"}]}).run()
    cast = Cast(shop.workspace)
    with pytest.raises(Forbidden):
        copy_to_development(cast.operator, shop.workspace, ["log"])
    reshape(shop, columns={"v": "date"})
    with pytest.raises(Refusal, match="do not fit log"):
        copy_to_development(cast.editor, shop.workspace, ["broken", "log"])
    assert shop.column("select day from broken") == ["mine"]
    reshape(shop, columns={"new": "text", "v": "integer"}, typologies=["actual"])
    assert copy_to_development(cast.editor, shop.workspace, ["broken", "log"]) == {"broken": 0, "log": 1}
    assert shop.rows("select new, v, typology from log") == [(None, 7, "actual")]
    assert shop.column("select v from $WS_dev_reporting.log") == [7]


def test_the_warnings_are_those_of_the_save_without_parsing_valid_queries_again(shop):
    sound = [{"insert": "select n from lgo"}, {"insert": "select ${word} as n"}, {"sql": "select 1; commit"}]
    activity = {"code": "new", "target": "log", "parameters": {"word": {"value": "two words"}}}
    dtp = shop.define(note()).dtp()
    saved = [
        create_activity(User.system(), dtp, activity | {"code": f"new{number}", "operations": [operation]})
        for number, operation in enumerate([*sound, {"insert": "select 1 from from"}])
    ]
    expected = [warning for each in saved for warning in each.warnings if "No code uses" not in warning.message]
    analyse.cache_clear()
    assert len(expected) == 4
    assert warnings_of(next_release(dtp)) == expected
    assert analyse.cache_info().misses == 2


def test_publishing_again_brings_back_a_table_that_is_missing(shop, installation):
    published(shop.define(note()))
    with installation.connect("tierflow_data") as owner:
        owner.execute(f"drop table {shop.code}.log")
    published(shop)
    assert shop.rows("select * from log", "prod") == []
