"""Helpers that read the manual's examples."""

import re
import shlex

from config.entry import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def blocks_in(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands_in(page):
    """Return the arguments of each `tierflow` command on the page, including any redirection."""
    blocks = "\n".join(blocks_in(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"^(?:\w+=\S+ )*(?:\.venv/bin/)?tierflow (.*)", blocks, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]
