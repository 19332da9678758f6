"""Paths and patterns within a store. They are relative to its root, with / between their parts."""

import fnmatch
import re
from collections.abc import Callable

from workspaces.errors import Refusal
from workspaces.files.options import quote_value

MAX_PATH_LENGTH = 1000
MAX_PARTS = 32
ANY_FOLDERS = "**"
EXCHANGE_FOLDER = "tierflow-exchange"
"""It has the datasets that any workspace has sent to Spark, so no path or pattern leads into it."""
WILDCARD = re.compile(r"[*?\[]")
# The names under which Office, browsers, rsync, WinSCP and Spark keep unfinished files and their own notes.
UNFINISHED = re.compile(r"^(\.|~\$|_temporary$|_SUCCESS$)|\.(tmp|part|partial|filepart|crdownload)$", re.IGNORECASE)


def check_path(path: str) -> list[str]:
    """Return the parts of a path or pattern, or raise if it could name something outside the root."""
    parts = path.split("/")
    if len(path) > MAX_PATH_LENGTH or len(parts) > MAX_PARTS:
        raise Refusal(f"The path is too long. Use at most {MAX_PATH_LENGTH:,} characters and {MAX_PARTS} parts.")
    if "\\" in path or re.search(r"[\x00-\x1f\ud800-\udfff]", path) or {"", ".", ".."} & set(parts):
        raise Refusal(
            f"{quote_value(path)} is not a path within the store. Write it from the store's root, such as "
            "in/rates.csv: with / between its parts, and without a part that is empty, . or .."
        )
    if EXCHANGE_FOLDER in map(str.lower, parts):
        raise Refusal(f"The folder {EXCHANGE_FOLDER} is reserved for exchanging files with Spark. Choose another path.")
    return parts


def check_pattern(pattern: str) -> list[str]:
    parts = check_path(pattern)
    if parts[-1] == ANY_FOLDERS or sum(ANY_FOLDERS in part for part in parts) > min(1, parts.count(ANY_FOLDERS)):
        raise Refusal(
            f"In {quote_value(pattern)}, ** stands for any number of folders. Use it once, as in sales/**/*.csv."
        )
    return parts


def matcher(part: str) -> Callable[[str], bool]:
    """Return a test for the names that one part of a pattern matches. `*.csv` also matches `A.CSV`."""
    matches, wants_unfinished = re.compile(fnmatch.translate(part)).match, UNFINISHED.search(part)

    def test(name: str) -> bool:
        stem, dot, ending = name.rpartition(".")
        is_match = matches(name) or (dot and matches(f"{stem}.{ending.lower()}"))
        return bool(is_match and name != EXCHANGE_FOLDER and (wants_unfinished or not UNFINISHED.search(name)))

    return test
