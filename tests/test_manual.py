"""The manual's links are valid, and its commands exist. test_manual_examples.py runs them."""

import re
from importlib import import_module

import pytest

from config.entry import ROOT, command_modules
from tasks.demo import add_demo
from tests.manual import PAGES, commands_in


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_are_valid_and_commands_accept_the_options_shown(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert not re.search(r"^```\ntierflow ", page.read_text(), re.MULTILINE), "mark the block as sh"
    for name, *arguments in commands_in(page):
        arguments = arguments[:-2] if ">" in arguments else arguments
        import_module(command_modules()[name]).Command().create_parser("tierflow", name).parse_args(arguments)


def test_the_readme_lists_every_page_and_the_reference_every_command():
    readme, reference = PAGES[0].read_text(), (ROOT / "docs" / "commands.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
    assert [name for name in command_modules() if f"`{name}" not in reference] == []


def test_the_readmes_commands_work_on_the_demo(installation):
    add_demo()
    results = [installation.cli(*arguments) for arguments in commands_in(PAGES[0])]
    assert [result.returncode for result in results] == [0, 0]
    assert "DE01,Revenue" in results[-1].stdout
