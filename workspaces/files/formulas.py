"""Escaping text in a CSV export so that a spreadsheet does not run it as a formula. Loading reverses this exactly."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

FORMULA_START = r"'*(?:[\t\r]|\s*[=+\-@])"
_looks_like_formula = re.compile(FORMULA_START).match


def escape_formula(text: str) -> str:
    """Escape one text. This does not import Arrow, which is slow to load."""
    return f"'{text}" if _looks_like_formula(text) else text


def escape_formulas(texts: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return pc.replace_substring_regex(texts, f"^({FORMULA_START})", r"'\1", max_replacements=1)


def unescape_formulas(texts: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if not pc.starts_with(texts, "'").true_count:
        return texts
    return pc.if_else(pc.match_substring_regex(texts, f"^'{FORMULA_START}"), pc.utf8_slice_codeunits(texts, 1), texts)
