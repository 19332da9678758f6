from django.urls import reverse

from tests.cast import HTMX, unique
from workspaces.models import Workspace


def test_a_system_administrator_creates_a_workspace(cast):
    client, code = cast.client("root"), unique("ws")
    fields = {"code": code, "name": "Close", "timezone": "Europe/Berlin", "mode": "dev_prod", "distributed": "on"}
    refused = client.post("/workspaces/new/", fields | {"code": "public"}, headers=HTMX)
    assert "system schema" in refused.context["form"].errors["code"][0]
    assert "Did you mean Europe/Berlin" in client.post("/workspaces/new/", fields | {"timezone": "Europe/Berln"}).text
    assert client.post("/workspaces/new/", fields).url == reverse("dtp_list", args=[code])
    workspace = Workspace.objects.get(code=code)
    assert (workspace.timezone, workspace.is_dev_prod, workspace.distributed) == ("Europe/Berlin", True, True)


def test_distributed_is_offered_only_where_the_system_has_it(cast, settings):
    settings.DISTRIBUTED = False
    assert "distributed" not in cast.client("root").get("/workspaces/new/").context["form"].fields


def test_a_stale_save_shows_both_versions_and_a_second_one_decides(cast):
    client, url = cast.client("admin"), f"/w/{cast.workspace}/settings/"
    fields = {"timezone": "UTC", "mode": "basic", "revision": 1}
    client.post(url, fields | {"name": "Theirs"})
    stale = client.post(url, fields | {"name": "Mine"}, headers=HTMX)
    assert (stale.status_code, "Theirs" in stale.text, 'value="Mine"' in stale.text) == (422, True, True)
    client.post(url, fields | {"name": "Mine", "revision": stale.context["form"]["revision"].value()})
    assert Workspace.objects.get(pk=cast.workspace.pk).name == "Mine"
