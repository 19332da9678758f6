from datetime import UTC, date, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from variables.access import denied, hidden_from, require_use
from variables.globals import delete_global
from variables.grants import grant
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User


def test_owners_and_system_administrators_need_no_grant(cast):
    rate, label = cast.variable(), cast.variable("label", controlled=False)
    names = [rate.name, label.name, "unknown"]
    assert denied(cast.owner, names) == denied(cast.root, names) == []
    assert denied(cast.ana, names) == denied(cast.workspace, names) == [rate.name]
    with pytest.raises(Forbidden, match=f"production account of {cast.tag} .* {rate.name}. Request"):
        require_use(cast.workspace, names)


def test_a_grant_is_for_its_account_alone(cast):
    rate, other = cast.variable(), cast.variable("other")
    grant(cast.owner, [rate], cast.ana, None)
    grant(cast.owner, [other], cast.workspace, None)
    names = [rate.name, other.name]
    assert [denied(account, names) for account in (cast.ana, cast.workspace)] == [[other.name], [rate.name]]
    assert denied(cast.ben, names) == sorted(names)
    assert [user.has_perm("use_globalvariable", rate) for user in (cast.ana, cast.ben)] == [True, False]


def test_expiry_and_deactivation_count_at_once(cast):
    rate = cast.variable()
    for person in (cast.ana, cast.ben):
        grant(cast.owner, [rate], person, cast.today)
    assert denied(cast.ana, [rate.name]) == []
    rate.grants.filter(user=cast.ana).update(expires_at=timezone.now())
    User.objects.filter(pk__in=[cast.ben.pk, cast.owner.pk, cast.root.pk]).update(is_active=False)
    for person in (cast.ana, cast.ben, cast.owner, cast.root):
        assert denied(person, [rate.name]) == [rate.name]


def test_the_last_day_is_included(cast):
    rate = cast.variable()
    for account in (cast.ana, cast.workspace):
        grant(cast.owner, [rate], account, date(2099, 1, 1))
    ends = [given.expires_at for given in rate.grants.order_by("pk")]
    assert ends == [datetime(2099, 1, 2, tzinfo=UTC), datetime(2099, 1, 2, 5, tzinfo=UTC)]


def test_a_check_is_one_query_and_none_for_no_names(cast):
    with CaptureQueriesContext(connection) as queries:
        for names in ([], ["a", "b"]):
            denied(cast.ana, names)
            hidden_from(cast.ana, names, timezone.now())
    assert len(queries) == 2


def test_turning_control_on_hides_earlier_records(cast):
    rate = cast.variable(controlled=False)
    then = timezone.now()
    assert hidden_from(cast.ana, [rate.name], then) == []
    cast.save(rate, controlled=True, value="new")
    assert hidden_from(cast.ana, [rate.name], then) == [rate.name]
    grant(cast.owner, [rate], cast.ana, None)
    assert hidden_from(cast.ana, [rate.name], then) == []


def test_turning_control_off_releases_the_current_value_alone(cast):
    rate = cast.variable()
    then = timezone.now()
    cast.save(rate, value="public")
    cast.save(rate, controlled=False)
    assert hidden_from(cast.ana, [rate.name], timezone.now()) == []
    assert hidden_from(cast.ana, [rate.name], then) == hidden_from(cast.ana, [rate.name]) == [rate.name]
    with pytest.raises(Refusal, match="still controlled"):
        cast.read(rate, then)


def test_a_deleted_global_stays_hidden(cast):
    rate = cast.variable()
    then = timezone.now()
    delete_global(cast.owner, rate)
    assert hidden_from(cast.ana, [rate.name], timezone.now()) == [rate.name]
    assert hidden_from(cast.owner, [rate.name], then) == []
    with pytest.raises(Refusal, match="was the name of a controlled"):
        cast.variable(by=cast.person("eve", "admin"))
    cast.variable(controlled=False)
    assert hidden_from(cast.ana, [rate.name], then) == [rate.name]
    assert hidden_from(cast.ana, [rate.name], timezone.now()) == []
