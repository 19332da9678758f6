import pytest

from tests.cast import Cast, new_user
from tests.workspaces.datasets.house import unique
from workspaces.errors import Forbidden, Refusal
from workspaces.lifecycle import StaleWorkspace, create_workspace, update_workspace
from workspaces.models import User
from workspaces.permissions import Action, may


@pytest.mark.parametrize(
    "code", ["public", "tierflow", "information_schema", "pg_x", "pg", "Sales", "a$", "a" * 33, ""]
)
def test_a_bad_code_is_refused(installation, code):
    with pytest.raises(Refusal, match="code"):
        create_workspace(User.system(), code)


@pytest.mark.parametrize("ending", ["_dev", "_reporting", "_dev_reporting"])
def test_schemas_collide_in_both_directions(installation, ending):
    for first, second in (("", ending), (ending, "")):
        stem = unique("w")
        create_workspace(User.system(), stem + first)
        with pytest.raises(Refusal, match="collides with the schemas"):
            create_workspace(User.system(), stem + second)


def test_a_system_administrator_creates_it_and_becomes_its_admin(installation):
    with pytest.raises(Forbidden):
        create_workspace(new_user(), unique("w"))
    creator = new_user(is_superuser=True)
    workspace = create_workspace(creator, unique("w"))
    creator.is_superuser = False
    assert may(creator, Action.ADMINISTER, workspace)


def test_settings_are_checked(house):
    cast = Cast(house.workspace)
    with pytest.raises(Forbidden):
        update_workspace(cast.editor, house.workspace, name="New")
    with pytest.raises(Refusal, match="Did you mean Europe/Berlin"):
        update_workspace(cast.admin, house.workspace, timezone="Europe/Berln")
    update_workspace(cast.admin, house.workspace, timezone="Europe/Berlin", revision=1)
    assert house.sql("show timezone") == [("Europe/Berlin",)]
    with pytest.raises(StaleWorkspace):
        update_workspace(cast.admin, house.workspace, name="New", revision=1)


def test_becoming_dev_prod_keeps_production_and_is_permanent(house):
    house.save("t", {"n": "integer"})
    house.sql("insert into t values (1)")
    update_workspace(house.actor, house.workspace, mode="dev_prod")
    assert (house.sql("table t", env="prod"), house.sql("table t", env="dev")) == ([(1,)], [])
    with pytest.raises(Refusal, match="cannot go back"):
        update_workspace(house.actor, house.workspace, mode="basic")
