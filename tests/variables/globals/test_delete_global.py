import pytest
from django.db import transaction
from django.utils import timezone

from tasks.models import Dtp, Run, Snapshot, Version
from variables.globals import delete_global, global_names
from workspaces.errors import Forbidden, Refusal


def test_only_managers_delete_a_global(cast):
    rate = cast.variable()
    with pytest.raises(Forbidden):
        delete_global(cast.ana, rate)
    delete_global(cast.owner, rate)
    assert rate.name not in global_names()


def test_a_global_that_a_definition_uses_cannot_be_deleted(cast):
    in_code, in_default, in_template = (cast.variable(name, controlled=False) for name in ("a", "b", "c"))
    cast.use(in_code, parameters={"p": {"default": f"${{{in_default}}}"}})
    cast.define(templates=[{"code": "shared", "sql": f"select '${{{in_template}}}'"}])
    for variable, user in ((in_code, "activity daily/A"), (in_default, "DTP daily"), (in_template, "template shared")):
        with pytest.raises(Refusal, match=f"in use by the {user} in {cast.tag}"):
            delete_global(cast.owner, variable)


def test_the_refusal_names_no_workspace_that_the_reader_cannot_see(cast):
    rate = cast.variable(owner=cast.outsider.username, by=cast.root)
    cast.use(rate)
    with pytest.raises(Refusal, match="a workspace that you are not a member of") as refusal:
        delete_global(cast.outsider, rate)
    assert "daily" not in str(refusal.value)


def test_a_live_version_or_an_active_run_prevents_deletion(cast):
    rate, now = cast.variable(), timezone.now()
    cast.define(dtps=[{"code": "daily"}])
    dtp = Dtp.objects.get(workspace=cast.workspace)
    snapshot = Snapshot.objects.create(workspace=cast.workspace, code="daily", summary={"globals": {rate.name: []}})
    frozen = {"dtp": dtp, "snapshots": {"daily": snapshot.pk}}
    live = Version.objects.create(number=3, published_by=cast.owner, **frozen)
    Dtp.objects.filter(pk=dtp.pk).update(live_version=live)
    with pytest.raises(Refusal, match="published version 3 of daily"):
        delete_global(cast.owner, rate)

    Dtp.objects.filter(pk=dtp.pk).update(live_version=None)
    times = {"scheduled_at": now, "frozen_at": now, "business_date": now.date()}
    with transaction.atomic():  # No worker ever sees this half-made run as active.
        run = Run.objects.create(workspace=cast.workspace, started_by=cast.ana, **frozen, **times)
        with pytest.raises(Refusal, match=f"run {run} of daily"):
            delete_global(cast.owner, rate)
        run.delete()
    delete_global(cast.owner, rate)
