"""Messages name an option in the way that their reader enters it."""

import pytest

from workspaces.utilities.option_names import LABELS, messages_for, option
from workspaces.web.files.forms import LoadForm


@pytest.mark.parametrize(
    ("name", "value", "command", "api", "page"),
    [
        ("date_order", "dmy", "--date-order dmy", "date_order=dmy", "“Date order” = dmy"),
        ("sheet", "", "--sheet", "sheet", "“Sheet”"),
        ("no_header", True, "--no-header", "no_header=true", "“No header”"),
        ("skip_last", 0, "--skip-last 0", "skip_last=0", "“Rows to skip at the end” = 0"),
        ("skip_last", 1, "--skip-last 1", "skip_last=1", "“Rows to skip at the end” = 1"),
        ("null", "#N/A", "--null '#N/A'", "null=#N/A", "“Missing value” = #N/A"),
    ],
)
def test_each_interface_has_its_own_spelling(name, value, command, api, page):
    with messages_for("command"):
        with messages_for("api"):
            assert option(name, value) == api
        assert option(name, value) == command
    assert option(name, value) == page


def test_labels_are_the_ones_that_the_form_shows():
    form = LoadForm()
    for name in {*form.fields, *LABELS} - {"allow_data_loss", "manner"}:
        assert option(name) == f"“{form[name].label}”"
