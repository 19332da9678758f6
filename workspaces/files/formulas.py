"""Keeping text in a CSV export from becoming a formula, in a way that loading can undo exactly."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

RISKY = r"'*(?:[\t\r]|\s*[=+\-@])"
_starts_risky = re.compile(RISKY).match


def guard_one(text: str) -> str:
    """For what is written row by row, which need not wait for Arrow's import."""
    return f"'{text}" if _starts_risky(text) else text


def guard(texts: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return pc.replace_substring_regex(texts, f"^({RISKY})", r"'\1", max_replacements=1)


def unguard(texts: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if not pc.starts_with(texts, "'").true_count:
        return texts
    return pc.if_else(pc.match_substring_regex(texts, f"^'{RISKY}"), pc.utf8_slice_codeunits(texts, 1), texts)
