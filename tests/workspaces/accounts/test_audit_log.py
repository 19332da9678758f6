import csv
import io

import pytest
from django.db import DatabaseError, connection

from tests.cast import Cast
from workspaces import audit


def export(client, url, **filters):
    answer = client.get(url, {"format": "csv", **filters})
    return list(csv.DictReader(io.StringIO(b"".join(answer.streaming_content).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("change", ["update {} set actor = 'x'", "delete from {}", "truncate {}"])
def test_postgresql_refuses_to_change_the_log(installation, change):
    with pytest.raises(DatabaseError, match="append-only"), connection.cursor() as cursor:
        cursor.execute(change.format("workspaces_auditevent"))


def test_an_admin_reads_only_their_workspace(cast):
    other = Cast()
    rows = export(cast.client("admin"), f"/w/{cast.workspace}/audit/", workspace=other.workspace.code)
    assert {row["workspace"] for row in rows} == {cast.workspace.code}
    rows = export(cast.client("root"), "/system/audit/", workspace=other.workspace.code)
    assert {row["workspace"] for row in rows} == {other.workspace.code}


def test_filters_narrow_and_pages_leave_nothing_out(cast):
    for number in range(60):
        audit.record(cast.editor, "run.launch", number, cast.workspace, "even" * (number % 2 == 0))
    client, url = cast.client("admin"), f"/w/{cast.workspace}/audit/"
    first = client.get(url, {"action": "run"}).context
    second = client.get(url, {"action": "run", "before": first["older"]}).context
    assert [int(event.subject) for event in first["events"] + second["events"]] == list(reversed(range(60)))
    assert second["older"] is None
    assert len(export(client, url, actor=cast.editor.username, q="EVEN", since="2020-01-01")) == 30
    assert export(client, url, until="2020-01-01") == []
    assert "valid date" in client.get(url, {"since": "yesterday"}).text


def test_the_export_contains_no_formula(cast):
    audit.record(cast.editor, "dtp.save", "=1+1", cast.workspace, '@SUM(A1), "x"\nmore')
    [row] = export(cast.client("admin"), f"/w/{cast.workspace}/audit/", action="dtp.save")
    assert (row["subject"], row["detail"]) == ("'=1+1", '\'@SUM(A1), "x"\nmore')
