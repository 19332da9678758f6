"""Keeping text in a CSV export from becoming a formula, in a way that loading can undo exactly."""

import pyarrow as pa
import pyarrow.compute as pc

RISKY = r"'*(?:[\t\r]|\s*[=+\-@])"


def guard(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"^({RISKY})", r"'\1", max_replacements=1)


def unguard(texts: pa.Array) -> pa.Array:
    if not pc.starts_with(texts, "'").true_count:
        return texts
    return pc.if_else(pc.match_substring_regex(texts, f"^'{RISKY}"), pc.utf8_slice_codeunits(texts, 1), texts)
