from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from tests.cast import HTMX
from workspaces.web.diff import difference
from workspaces.web.forms import CodeField
from workspaces.web.tags import duration, moment


@pytest.mark.parametrize(
    ("length", "text"),
    [(None, "–"), (0, "0 ms"), (0.9996, "1.0 s"), (59.96, "1 min 0 s"), (timedelta(seconds=3725), "1 h 2 min")],
)
def test_durations_round_into_the_next_unit(length, text):
    assert duration(length) == text


def test_moments_are_in_the_current_zone():
    with timezone.override("Europe/Berlin"):
        assert ">2026-07-01 02:30:00<" in moment(datetime(2026, 7, 1, 0, 30, tzinfo=UTC))


def test_a_difference_numbers_both_sides():
    [stretch] = difference("a\nb\nc", "a\nx\ny\nc")
    assert [(line.kind, line.old_number, line.new_number) for line in stretch] == [
        ("same", 1, 1),
        ("removed", 2, None),
        ("added", None, 2),
        ("added", None, 3),
        ("same", 3, 4),
    ]
    assert difference("a", "a") == []


def test_code_keeps_its_indentation_and_loses_its_carriage_returns():
    assert CodeField("sh").clean("  echo\r\n") == "  echo\n"


def test_search_finds_only_what_the_person_may_see(cast):
    for role, is_found in (("viewer", True), ("outsider", False)):
        found = cast.client(role).get("/search/", {"q": cast.workspace.code}, headers=HTMX)
        assert (f"/w/{cast.workspace}/" in found.text, "<html" in found.text) == (is_found, False)


@pytest.mark.parametrize(
    ("address", "status"), [("/search/?q=%00", 400), ("/w/{}/members/?env=dev", 400), ("/dtps/{}/roles/", 404)]
)
def test_a_bad_address_gets_a_page_that_says_so(cast, address, status):
    answer = cast.client("viewer").get(address.format(cast.workspace if "/w/" in address else "9" * 30))
    assert (answer.status_code, "Go to your workspaces" in answer.text) == (status, True)
