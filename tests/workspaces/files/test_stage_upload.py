from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.cast import unique
from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.files.options import ReadOptions
from workspaces.models import Chunk
from workspaces.sources.upload_columns import upload_columns
from workspaces.sources.upload_staging import stage_upload, upload_relation
from workspaces.sources.uploads import Waivers, delete_upload, restore_version, save_upload, version_at
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login


def upload(store, name, content, actor=None, waivers=None, **options):
    path = store.file(content)
    return save_upload(
        actor or store.actor,
        store.workspace,
        name,
        path,
        "sample",
        ReadOptions(**options),
        waivers=waivers or Waivers(),
    )


def staged(store, name, moment=None, **columns):
    version = version_at(store.workspace, name, moment)
    layout = upload_columns(version, columns, {})
    with connect(store.site(), Login.RUNNER) as connection, connection.transaction():
        stage_upload(connection, "in put", version, layout, "UTC")
        relation = upload_relation('"in put"', layout)
        return list(layout.visible), connection.execute(f"select source.* from {relation}").fetchall()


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
    with pytest.raises(Refusal, match=rf"{name} \(version 1\), row 4, column Net Amount: '1,50' is not a whole"):
        staged(store, name, net_amount="integer")


def test_a_file_of_several_chunks_is_kept_and_deleted_whole(store):
    version = upload(store, unique("u"), "n,text\n" + f"1,{'x' * 999}\n" * 2500)
    assert len(staged(store, version.upload.name)[1]) == version.rows == 2500
    delete_upload(store.actor, version.upload)
    assert not Chunk.objects.filter(file=version.file_id)


def test_what_cannot_be_read_is_not_stored(store):
    with pytest.raises(Refusal, match="“Date order”"):
        upload(store, "unclear", "day\n03/04/2026\n")
    with pytest.raises(Forbidden):
        upload(store, "unclear", "n\n1\n", store.cast.operator)
    with pytest.raises(NotFound, match="no upload unclear"):
        staged(store, "unclear")


def test_a_version_keeps_the_options_and_types_of_the_one_before(store):
    name = unique("u")
    upload(store, name, "Code;Day;Amount\n0420;13/04/2026;1,5\n0430;14/04/2026;k.A.\n", null="k.A.")
    upload(store, name, "Title\n\nAMOUNT;code;Day;Note\n1.500;7;03/04/2026;a\nk.A.;8;04/04/2026;b\n")
    assert staged(store, name) == (
        ["amount", "code", "day", "note"],
        [(1500, "7", date(2026, 4, 3), "a"), (None, "8", date(2026, 4, 4), "b")],
    )
    wrong = "Amount;Code;Day;Note\n1O;7;2026-04-03;a\n"
    with pytest.raises(Refusal, match=r"row 2, column Amount: '1O'.* version 2.*“Start over”"):
        upload(store, name, wrong)
    assert upload(store, name, wrong, types={"Amount": "text"}).columns["code"] == "text"
    assert upload(store, name, wrong, waivers=Waivers(start_over=True)).columns["code"] == "integer"


def test_a_chosen_code_page_is_kept_but_does_not_garble_unicode(store):
    name = unique("u")
    upload(store, name, "town\nŁódź\n".encode("cp1250"), encoding="cp1250")
    for encoding in ("utf-8", "cp1250"):
        upload(store, name, "town\nGdańsk\n".encode(encoding))
        assert staged(store, name)[1] == [("Gdańsk",)]


@pytest.mark.parametrize(("content", "problem"), [("id,Amount\n", "has no rows"), ("id,Sum\n1,2\n", "lacks Amount")])
def test_a_version_that_loses_data_needs_a_confirmation(store, installation, content, problem):
    name = unique("u")
    upload(store, name, "id,Amount\n1,2\n")
    with pytest.raises(Refusal, match=f"{problem}.*“Allow missing columns or no rows”"):
        upload(store, name, content)
    assert "version 2" in installation.cli("upload", store.code, name, store.file(content), "--allow-data-loss").stdout


def test_an_earlier_version_becomes_current_again(store, installation, client):
    name = unique("u")
    upload(store, name, "n\n1\n")
    second = upload(store, name, "n\n2\n")
    assert "restores version 1" in installation.cli("upload", store.code, name, "--restore", "1").stdout
    assert (staged(store, name)[1], staged(store, name, second.created_at)[1]) == ([(1,)], [(2,)])
    client.force_login(store.cast.editor)
    client.post(f"/uploads/{second.upload_id}/restore/?version=2")
    assert staged(store, name)[1] == [(2,)]
    with pytest.raises(NotFound, match="no version 9"):
        restore_version(store.actor, store.workspace, name, 9)
    with pytest.raises(Forbidden):
        restore_version(store.cast.operator, store.workspace, name, 1)
    delete_upload(store.actor, second.upload)
    assert not Chunk.objects.filter(file=second.file_id)
