from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from tests.cast import unique
from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.files.options import ReadOptions
from workspaces.files.staging import stage_upload, upload_preview
from workspaces.files.uploads import delete_upload, save_upload, version_at
from workspaces.models import Chunk
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login


def upload(store, name, content, actor=None, **options):
    path = store.file(content)
    return save_upload(actor or store.actor, store.workspace, name, path, "sample", ReadOptions(**options))


def staged(store, name, moment=None, **columns):
    with connect(store.site(), Login.RUNNER) as connection, connection.transaction():
        names = stage_upload(connection, "in put", store.workspace, name, moment or timezone.now(), columns, "UTC")
        return names, connection.execute('table "in put"').fetchall()


def test_a_run_reads_the_version_that_was_current(store, installation):
    name = unique("u")
    first = upload(store, name, "n\n1\n")
    assert "version 2" in installation.cli("upload", store.code, name, store.file("n\n2\n")).stdout
    assert staged(store, name, first.created_at)[1] == [(1,)]
    assert staged(store, name, first.created_at - timedelta(days=1))[1] == [(1,)]
    assert staged(store, name)[1] == [(2,)]


def test_columns_take_the_targets_names_and_types(store):
    name = unique("u")
    upload(store, name, "Title\n\nZIP;Due Day;Net Amount;\n420;03/04/2026;1,50;\n", date_order="mdy")
    assert version_at(store.workspace, name).columns == {"zip": "integer", "due_day": "date", "net_amount": "numeric"}
    assert staged(store, name, Zip="text", other="date") == (
        ["Zip", "due_day", "net_amount"],
        [("420", date(2026, 3, 4), Decimal("1.50"))],
    )
    assert upload_preview(store.workspace, name, {}).rows == [("420", "2026-03-04", "1.50")]
    with pytest.raises(Refusal, match=rf"{name} \(version 1\), row 4, column Net Amount: '1,50' is no whole"):
        staged(store, name, net_amount="integer")


def test_a_file_of_several_chunks_is_kept_and_deleted_whole(store):
    version = upload(store, unique("u"), "n,text\n" + f"1,{'x' * 999}\n" * 2500)
    assert len(staged(store, version.upload.name)[1]) == version.rows == 2500
    delete_upload(store.actor, version.upload)
    assert not Chunk.objects.filter(file=version.file_id)


def test_what_cannot_be_read_is_not_stored(store):
    with pytest.raises(Refusal, match="--date-order"):
        upload(store, "unclear", "day\n03/04/2026\n")
    with pytest.raises(Forbidden):
        upload(store, "unclear", "n\n1\n", store.cast.operator)
    with pytest.raises(NotFound, match="no upload unclear"):
        staged(store, "unclear")
