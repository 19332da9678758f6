from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections, transaction
from django.utils import timezone

from tests.installation import wait_for
from variables.global_spec import GlobalSpec
from variables.globals import StaleGlobal, document_of, read_global, save_global
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent


def test_only_an_admin_creates_a_global(cast):
    with pytest.raises(Forbidden, match="workspace admin"):
        cast.variable(by=cast.ana)
    assert cast.variable().owner == cast.owner


def test_reserved_names_are_refused(cast):
    for name in ("bizdate", cast.workspace.code):
        with pytest.raises(Refusal, match="reserved"):
            save_global(cast.owner, GlobalSpec(name=name, value="1"))


def test_omitted_fields_keep_their_values(cast):
    rate = cast.variable(dev_value="0", group="tax")
    assert cast.save(rate, description="VAT") == ["description"]
    assert cast.save(rate, value="0.2") == ["value"]
    rate.refresh_from_db()
    assert (rate.group, rate.controlled, cast.read(rate), cast.read(rate, development=True)) == (
        "tax",
        True,
        "0.2",
        "0",
    )
    assert cast.save(rate, dev_value=None) == ["dev_value"]
    assert cast.read(rate, development=True) == "0.2"


def test_a_run_reads_the_value_of_its_time(cast):
    before = timezone.now()
    rate = cast.variable(value="first")
    cast.save(rate, value="second")
    between = timezone.now()
    cast.save(rate, value="third")
    assert [cast.read(rate, moment) for moment in (before, between, None)] == ["first", "second", "third"]
    assert read_global("no_such_global", development=False, as_of=between) is None


def test_a_run_created_during_a_save_reads_one_value(cast):
    rate = cast.variable(value="old")

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("select from pg_locks where locktype = 'advisory' and not granted")
            return cursor.rowcount

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            cast.save(rate, value="new")
            created = timezone.now()
            early = pool.submit(cast.read, rate, created)
            wait_for(lambda: early.done() or is_waiting())
        assert early.result() == cast.read(rate, created)
        pool.submit(connections.close_all)


def test_a_global_without_a_value_is_never_read_as_empty(cast):
    key = cast.variable(kind="secret", value=None)
    with pytest.raises(Refusal, match="no value yet"):
        cast.read(key)


@pytest.mark.parametrize("fields", [{}, {"kind": "secret"}, {"controlled": False, "dev_value": "", "group": "tax"}])
def test_anyone_may_import_what_was_exported(cast, fields):
    rate = cast.variable(**fields)
    document = document_of(rate)
    assert ("0.7319" in str(document)) != rate.controlled
    assert save_global(cast.ana, GlobalSpec(**document)) == []


@pytest.mark.parametrize("field", ["value", "dev_value"])
def test_a_right_guess_is_refused_like_a_wrong_one(cast, field):
    rate = cast.variable(dev_value="0.7319")
    refusals = set()
    for guess in ("0.7319", "0.5"):
        with pytest.raises(Forbidden) as refusal:
            cast.save(rate, by=cast.ana, **{field: guess})
        refusals.add(str(refusal.value))
    assert len(refusals) == 1


def test_only_managers_change_a_global(cast):
    rate = cast.variable(controlled=False)
    for change in ({"value": "1"}, {"controlled": True}, {"owner": cast.ana.username}):
        with pytest.raises(Forbidden):
            cast.save(rate, by=cast.person(f"admin_{next(iter(change))}", "admin"), **change)
    assert cast.save(rate, by=cast.root, owner=cast.ana.username) == ["owner"]
    assert cast.save(rate, by=cast.ana, value="1") == ["value"]


def test_a_stale_save_is_refused(cast):
    rate = cast.variable()
    cast.save(rate, revision=rate.revision, value="theirs")
    with pytest.raises(StaleGlobal):
        cast.save(rate, revision=rate.revision, value="mine")
    assert cast.read(rate) == "theirs"


def test_a_secret_is_controlled_and_its_history_is_encrypted(cast):
    key = cast.variable(value="old-hunter", controlled=False)
    with pytest.raises(Refusal, match="new value"):
        cast.save(key, kind="secret")
    cast.save(key, kind="secret", value="new-hunter", dev_value="dev-hunter")
    with pytest.raises(Refusal, match="always controlled"):
        cast.save(key, controlled=False)
    with pytest.raises(Refusal, match="new value"):
        cast.save(key, kind="text")
    assert (cast.read(key), cast.read(key, development=True)) == ("new-hunter", "dev-hunter")
    assert "hunter" not in str([*key.history.values(), *AuditEvent.objects.filter(subject=key.name).values()])

    cast.save(key, kind="text", value="open", controlled=False)
    assert cast.read(key, development=True) == "open"


def test_a_date_global_needs_a_date_expression(cast):
    with pytest.raises(Refusal, match="month_frist_day"):
        cast.variable(kind="date", value="${month_frist_day(yyyy-MM-dd,0)}")
    assert cast.read(cast.variable(kind="date", value="${yyyy-MM}-01")) == "${yyyy-MM}-01"
