from urllib.parse import quote

import pytest
from django.conf import settings
from django.urls import reverse

from tests.cast import Cast, unique
from tests.landing import connect
from tests.tasks.api.calling import Caller
from workspaces.errors import Forbidden, Refusal
from workspaces.models import Connection, User
from workspaces.sources.connections import open_store
from workspaces.sources.connectors.registry import connector_of
from workspaces.sources.databases import open_query


def test_the_command_defines_and_redefines_a_connection(installation, workspace, scratch_database, tmp_path):
    name, place = unique("erp"), scratch_database | {"host": quote(scratch_database["host"], safe="")}
    url = "postgresql://{user}@{host}:{port}/scratch?sslmode=prefer".format(**place)
    made = installation.cli(
        "connect", name, url, "--workspace", workspace.code, input=f"{scratch_database['password']}\n"
    )
    assert (made.returncode, "works: PostgreSQL" in made.stdout) == (0, True), made.stderr
    again = installation.cli("connect", name, url)
    assert f"for {workspace}.\n{name} works" in again.stdout
    refused = installation.cli("connect", name, f"file://{tmp_path}")
    assert (refused.returncode, "is a database" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("file://{home}", "Tierflow's own home"),
        ("file://{home}/keys", "Tierflow's own home"),
        ("file://{home}/..", "Tierflow's own home"),
        ("file://{link}", "Tierflow's own home"),
        ("file://landing", "three slashes"),
        ("file://", "folder is missing"),
        ("/srv/landing", "not a URL"),
        ("ftp://127.0.0.1/x", "no type of connection 'ftp'"),
        ("sftp://u@127.0.0.1:x/", "invalid host or port"),
        ("sftp://u@127.0.0.1/?quiet=1", "no setting 'quiet'"),
        ("sftp://u@127.0.0.1/?timeout=0", "from 1 to 3600"),
        ("sftp://u@127.0.0.1/?host_key=x", "ssh-keyscan"),
        ("s3://key@lake", "both the access key ID and the secret"),
        ("s3://lake/a/../b", "not a path within"),
    ],
)
def test_a_bad_url_is_refused(workspace, tmp_path, url, problem):
    (tmp_path / "link").symlink_to(settings.HOME)
    with pytest.raises(Refusal, match=problem):
        connect(workspace, url.format(home=settings.HOME, link=tmp_path / "link"))


def test_a_connection_serves_only_its_workspaces_and_its_kind(workspace, make_landing, cast):
    name = make_landing(workspace).name
    with pytest.raises(Forbidden), open_store(cast.workspace, name):
        pass
    with pytest.raises(Refusal, match=r"is a store\. Choose a database"):
        open_query(workspace, name, "select 1", "UTC")


def test_a_store_is_defined_in_the_pages_and_its_secret_goes_to_no_new_address(workspace):
    root, name = Cast(workspace).client("root"), unique("lake")
    form = {"name": name, "revision": 1, "bucket": "lake", "user": "key", "endpoint": "http://127.0.0.1:1"}
    create = f"{reverse('connection_create')}?type=s3"
    assert "endpoint" in root.post(create, form | {"endpoint": "ftp://x"}).context["form"].errors
    assert root.post(create, form | {"new_password": "secret"}).status_code == 302
    connection = Connection.objects.get(name=name)
    assert (connection.kind, connector_of(connection).address) == ("store", "s3://key@lake/")
    edit = reverse("connection_edit", args=[connection.pk])
    assert "enter the password again" in root.post(edit, form | {"endpoint": "http://127.0.0.1:2"}).text
    assert root.post(edit, form | {"folder": "in"}).status_code == 302
    assert connector_of(Connection.objects.get(name=name)).password == "secret"

    api, path = Caller(User.system()), f"connections/{connection.pk}"
    read = api.get(path)
    assert (read["kind"], read["definition"]["options"]["folder"]) == ("store", "in")
    assert api.put(path, {"definition": read["definition"], "revision": 2})["definition"] == read["definition"]
