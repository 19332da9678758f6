"""Messages name an option in the way that their reader enters it."""

import ast
import re
from pathlib import Path

import pytest

from workspaces.utilities.option_names import LABELS, messages_for, option
from workspaces.web.files.forms import LoadForm

ROOT = Path(__file__).parents[2]
FLAG = re.compile(r"--[a-z][a-z-]*")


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
    for name in {*form.fields, *LABELS} - {"allow_data_loss", "write_mode"}:
        assert option(name) == f"“{form[name].label}”"


def strings_in(path):
    """Return a module's string literals, without its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_only_commands_write_flags_in_their_messages():
    paths = [path for package in ("tasks", "variables", "workspaces") for path in (ROOT / package).rglob("*.py")]
    commands = {path for path in paths if "management" in path.parts}
    flags = {text for path in commands for text in strings_in(path) if FLAG.fullmatch(text)}
    assert "--date-order" in flags
    found = [
        (str(path.relative_to(ROOT)), text)
        for path in sorted(set(paths) - commands)
        for text in strings_in(path)
        # A text without spaces is another program's argument. A quoted command is meant for a terminal.
        if " " in text and flags.intersection(FLAG.findall(re.sub(r"`tierflow [^`]*", "", text)))
    ]
    assert found == []
