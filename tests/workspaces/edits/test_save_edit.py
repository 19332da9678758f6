import json
import random
from decimal import Decimal

import pytest

from tests.cast import HTMX
from tests.tasks.api.calling import Caller
from workspaces.datasets.history.undoing import undo
from workspaces.datasets.row_locks import lock_rows
from workspaces.edits.saving import EditRefused, save_edit
from workspaces.edits.spec import MAX_ROWS, RowsEdit, parse_edit
from workspaces.errors import Forbidden, Refusal
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import AuditEvent
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.versions import latest_versions


def add(**after):
    return {"after": after}


def change(before, **after):
    return {"before": before, "after": after}


def delete(**before):
    return {"before": before}


def test_an_edit_is_one_change_with_its_comment_and_can_be_undone(mapping):
    before = mapping.rows()
    rows = add(account="007", line="O'Neil \\ %s"), change({"account": "1"}, share="(1,200.5)"), delete(account="2")
    report = mapping.save(*rows, comment="Ticket 12")
    assert report == [f"Edited {mapping.code}: 1 row added, 1 row changed, 1 row deleted."]
    expected = [("007", "O'Neil \\ %s", None), ("1", "Cash", Decimal("-1200.50")), ("3", "Debt", None)]
    assert mapping.rows() == expected
    assert (mapping.save(*rows), mapping.rows()) == ([], expected)
    event = AuditEvent.objects.get(action="dataset.edit", subject__endswith=mapping.code)
    assert (event.actor, event.detail) == (mapping.books.editor.username, f"{report[0]}\nTicket 12")
    with connect_as_owner() as owner:
        (version,) = latest_versions(owner, [(mapping.books.workspace.code, mapping.code)])
    assert (version.kind, version.actor, version.comment) == ("edit", event.actor, "Ticket 12")
    assert (version.added, version.changed, version.removed) == (1, 1, 1)
    assert "Ticket 12" in mapping.books.client("viewer").get(f"/datasets/{mapping.dataset.pk}/history/").text
    undo(mapping.books.editor, mapping.books.workspace, "prod", mapping.code)
    assert mapping.rows() == before


def test_every_type_is_read_as_in_a_file_and_can_be_edited_as_it_was_read(editable):
    typed = {
        "integer": ("1.200", "1200"),
        "numeric": ("1.234,50 €", "1234.50"),
        "double": ("0,1", "0.1"),
        "boolean": ("ja", "t"),
        "date": ("31.03.2026", "2026-03-31"),
        "timestamp": ("31.03.2026 14:00", "2026-03-31 14:00:00"),
        "timestamptz": ("2026-03-31 14:00", "2026-03-31 14:00:00+02"),
        "jsonb": ('{"a":null}', '{"a": null}'),
        "text": (" NA\r\n", " NA\r\n"),
    }
    names = {kind: f'{kind} "%s' for kind in typed}
    table = editable({name: kind for kind, name in names.items()} | {"note": "text"}, list(names.values()))
    table.save({"after": {names[kind]: text for kind, (text, _) in typed.items()}}, decimal=",")
    page = Caller(table.books.viewer).get(f"datasets/{table.dataset.pk}/rows")
    assert page["rows"] == [[*(stored for _, stored in typed.values()), None]]
    table.save(change(dict(zip(page["columns"], page["rows"][0], strict=True)), note=""), decimal=",")
    assert table.rows("note, 1") == [("", 1)]


def test_each_invalid_cell_is_named_and_nothing_changes(mapping):
    before = mapping.rows()
    rows = [
        add(account="4", share="abc"),
        add(account="5", share="1.005"),
        add(line="No key"),
        *(add(account="6", line=line) for line in "ab"),
        change({"account": "1"}, account="2"),
        change({"line": "Debt"}, share="1"),
        change({"account": "3"}, lines="x"),
        add(account="7", share="2.5"),
    ]
    with pytest.raises(EditRefused, match=r"Row 1 \(account = '4'\), column share: 'abc' is not a number\.\n") as error:
        mapping.save(*rows)
    assert [(name, text[:24]) for row in error.value.review.rows for name, text in row.problems.items()] == [
        ("share", "'abc' is not a number."),
        ("share", "'1.005' would be rounded"),
        ("account", "This cell is empty, but "),
        *[("account", "Another edited row has t")] * 2,
        ("account", "A stored row has this ke"),
        ("", "The row cannot be found "),
        ("", f"{mapping.code} has no column"[:24]),
    ]
    assert mapping.rows() == before


def test_an_ambiguous_value_is_settled_by_its_column_or_an_option(editable):
    table = editable({"id": "integer", "day": "date"}, ["id"])
    unclear = add(id="1", day="03/04/2026")
    assert "“Date order” = dmy" in table.review(unclear).rows[0].problems["day"]
    assert table.review(unclear, add(id="2", day="04/13/2026")).rows[0].values["day"] == "2026-03-04"
    assert table.review(unclear, date_order="dmy").rows[0].values["day"] == "2026-04-03"


def test_a_column_of_invalid_cells_is_reported_up_to_a_limit(editable):
    review = editable({"id": "integer"}, ["id"]).review(*(add(id=f"x{n}") for n in range(MAX_ROWS)))
    assert ([bool(row.problems) for row in review.rows], review.changes) == ([True] * 100 + [False] * 4900, [])


def test_stale_rows_are_refused_with_their_stored_values(mapping):
    rows = [
        change({"account": "1", "line": "Till"}, share="5"),
        change({"account": "9"}, share="5"),
        add(account="2", line="Goods"),
        delete(account="3", share="0"),
        add(account="4"),
    ]
    path, before = f"datasets/{mapping.dataset.pk}/edits", mapping.rows()
    answer = Caller(mapping.books.editor).refused(409, "POST", path, {"rows": rows, "comment": "Late"})
    assert {position: row and row["line"] for position, row in answer["stored"].items()} == {
        "0": "Cash",
        "1": None,
        "2": "Stock",
        "3": "Debt",
    }
    assert "Someone changed this row after you read it. It has line = 'Cash'." in answer["error"]
    assert mapping.rows() == before


def test_random_edits_of_keys_and_typologies_give_the_rows_of_a_model(editable):
    table = editable({"id": "integer", "note": "text"}, ["id"], typologies=["actual", "budget"])
    chance, model = random.Random(16), {}
    keys = [(str(number), typology) for number in range(4) for typology in ("actual", "budget")]
    for step in range(12):
        touched = chance.sample(sorted(model), chance.randint(0, len(model)))
        wanted = {key: note for key, note in model.items() if key not in touched}
        free = [key for key in keys if key not in wanted]
        targets = chance.sample(free, chance.randint(0, len(free)))
        rows = []
        for old, new in zip([*touched, *[None] * 8], [*targets, *[None] * 8], strict=False):
            before = old and {"id": old[0], "typology": old[1], "note": model[old]}
            after = new and {"id": new[0], "typology": new[1], "note": f"{step} {len(rows)}"}
            rows += [{"before": before, "after": after}] if old or new else []
            wanted |= {new: after["note"]} if new else {}
        table.save(*rows)
        model = wanted
        assert {(number, typology): note for number, typology, note in table.rows("id::text, typology, note")} == model
    assert "'plan' is not the typology actual or budget." in str(table.review(add(id="9", typology="plan")).rows)


def test_an_edit_waits_only_for_the_typologies_that_it_names(editable):
    table = editable({"id": "integer", "note": "text"}, ["id"], typologies=["actual", "budget"])
    workspace = table.books.workspace

    def give_up(reason):
        raise Refusal(reason)

    def save(typology):
        edit = RowsEdit(rows=[add(id="1", typology=typology)], comment="Test")
        save_edit(table.books.editor, table.dataset, edit, give_up)

    with taking_turn(workspace, "the close", Resources.of(writes=[Resource(workspace.code, table.code, "actual")])):
        save("budget")
        with pytest.raises(Refusal, match="Waits for the close"):
            save("actual")
    assert table.rows() == [(1, None, "budget")]


def test_the_review_names_the_lock_of_each_closed_row(editable):
    rows = "values (1, '2026-11-30'), (2, '2026-12-01'), (3, '2026-12-02')"
    table = editable({"id": "integer", "booked": "date"}, ["id"], rows)
    books = table.books
    lock_rows(books.admin, books.workspace, "prod", "november", {"booked": ["2026-11"]}, "Reported", [table.code])
    edits = [
        change({"id": "1"}, booked="2026-12-31"),
        change({"id": "2"}, booked="30.11.2026"),
        add(id="4", booked="2026-11-01"),
        delete(id="3"),
    ]
    assert [row.outcome for row in table.review(*edits).rows] == ["invalid", "invalid", "invalid", "deleted"]
    request = {"edit": json.dumps({"rows": edits}), "comment": "Late", "save": "true"}
    page = books.client("editor").post(f"/datasets/{table.dataset.pk}/rows/review/", request, headers=HTMX)
    assert (page.text.count(": The lock november closes this row."), len(table.rows())) == (3, 3)
    assert table.save(edits[-1]) == [f"Edited {table.code}: 1 row deleted."]


def test_an_edit_needs_permission_a_key_a_comment_and_a_bounded_size(mapping, editable):
    with pytest.raises(Forbidden):
        save_edit(mapping.books.operator, mapping.dataset, RowsEdit(rows=[], comment="Test"))
    with pytest.raises(Refusal, match="has no key"):
        editable({"id": "integer"}, []).save(add(id="1"))
    with pytest.raises(Refusal, match="needs a reason"):
        mapping.save(add(account="4"), comment=" ")
    with pytest.raises(Refusal, match="up to 5,000 rows"):
        parse_edit(json.dumps({"rows": [add(account="4")] * (MAX_ROWS + 1)}))
    with pytest.raises(Refusal, match="PostgreSQL refuses a value"):
        mapping.save(delete(account="1", share="one"))


def test_the_api_and_the_command_review_and_save(mapping, installation, tmp_path):
    caller, path = Caller(mapping.books.editor), f"datasets/{mapping.dataset.pk}/edits"
    edit = {"rows": [change({"account": "1"}, share="3"), delete(account="3")], "comment": "Agreed"}
    assert caller.post(f"{path}/review", edit)["changes"] == [
        "In the row with account = '1', change share = '1.00' to share = '3.00'.",
        "Delete account = '3', line = 'Debt', share = NULL.",
    ]
    problems = caller.refused(422, "POST", path, edit | {"rows": [add(account="4", share="x")]})["problems"]
    assert problems == [{"path": ["rows", 0, "after", "share"], "message": "'x' is not a number."}]
    (tmp_path / "edit.json").write_text(json.dumps(edit))
    done = installation.cli("edit", mapping.books.workspace, mapping.code, tmp_path / "edit.json")
    assert (done.stdout, done.stderr) == (f"Edited {mapping.code}: 1 row changed, 1 row deleted.\n", "")
    assert caller.post(path, edit | {"rows": [add(account="4")]})["changes"] == [f"Edited {mapping.code}: 1 row added."]
    assert mapping.rows("account, share") == [("1", 3), ("2", 2), ("4", None)]
