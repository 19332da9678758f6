"""Where things are in a folder, and how a text is kept in a file of its own."""

import posixpath
import re

HEADS = ("workspace.yaml", "workspace.yml")
SECTIONS = {"datasets": "dataset", "templates": "template", "dtps": "DTP"}
"""The document's lists whose entries each have a file, in a folder of the same name."""
TESTS = "tests"
NOTES = "based_on"
"""Each note is the name of an empty file. Git merges those without a conflict, and no line differs."""
YAML_SUFFIXES = (".yaml", ".yml")
CODE_SUFFIXES = {"sql": ".sql", "python": ".py", "shell": ".sh"}
ROWS_SUFFIX = ".csv"
TEXT_SUFFIXES = (*CODE_SUFFIXES.values(), ROWS_SUFFIX)
FROM_FILE = "from_file"
FINAL_NEWLINE = "final_newline"
CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


def is_yaml(name: str) -> bool:
    return name.lower().endswith(YAML_SUFFIXES)


def without_suffix(name: str) -> str:
    return posixpath.splitext(name)[0]


def owner_of_test(name: str) -> str | None:
    """For dtps/close/tests/a.yaml, return dtps/close. Return None for a file that is not a test."""
    owner, folder = posixpath.split(posixpath.dirname(name))
    return owner if folder == TESTS and owner.startswith("dtps/") else None


def has_crlf(content: str) -> bool:
    return content[: content.find("\n") + 1].endswith("\r\n")


def text_in(content: str, has_final_newline: bool) -> str:
    """Return the text that a file stands for. Editors add the last line break, and Git on Windows makes it CRLF."""
    if has_crlf(content) or content.endswith("\r\n"):
        content = content.replace("\r\n", "\n")
    elif "\n" not in content:
        content = content.replace("\r", "\n")
    return content.removesuffix("\n") + "\n" * has_final_newline


def content_for(text: str, has_final_newline: bool) -> str:
    return text if has_final_newline else f"{text}\n"


def fits_a_file(text: str) -> bool:
    """Return whether a file would give exactly this text back. Any other text stays in the YAML file."""
    ending = text.endswith("\n")
    is_exact = text_in(content_for(text, ending), ending) == text and not text.startswith("\ufeff")
    return is_exact and bool(text.strip()) and not CONFLICT_MARKER.search(text)
