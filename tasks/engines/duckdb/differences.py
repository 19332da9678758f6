"""Finding where a query is valid in DuckDB and in PostgreSQL, but gives other results."""

from collections.abc import Iterator

from variables.sql.lexer import Token, key_at, tokenize

DOUBLE = "which has only about 15 exact digits. Round the result, or use PostgreSQL where every digit counts"
DIFFERENCES = {
    "/": f"In DuckDB, / gives a double, {DOUBLE}. 7 / 2 is 3.5, and 7 // 2 is 3.",
    "avg": f"In DuckDB, avg gives a double, {DOUBLE}.",
    "numeric": "In DuckDB, a numeric without a precision is rounded to 3 decimal places. Write numeric(38, 10).",
    "float": "In DuckDB, float has only about 7 exact digits. Write double.",
    "desc": "In DuckDB, desc puts NULL last, and in PostgreSQL first. Add nulls first or nulls last.",
    "~": "In DuckDB, ~ must match the whole text. Use regexp_matches to find a part of it.",
    "like": "In DuckDB, a backslash in a like pattern is an ordinary character. Add escape '\\'.",
    "second": "In DuckDB, the second of a time has no fraction. Use microsecond to keep it.",
    "sum": "Where a union, case or coalesce combines a sum with a number that has more decimal places, DuckDB "
    "rounds to those of the sum. Cast both to one type, such as numeric(38, 10).",
}


def duckdb_differences(query: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the explanation of the first use of each."""
    tokens, seen = list(tokenize(query)), set[str]()
    has_union = any(token.key in ("union", "except", "intersect") for token in tokens)
    for index, token in enumerate(tokens):
        if (kind := _kind(query, tokens, index, has_union)) and kind not in seen:
            seen.add(kind)
            yield token.start, DIFFERENCES[kind]


def _kind(query: str, tokens: list[Token], index: int, has_union: bool) -> str | None:
    key, before, after = tokens[index].key, key_at(tokens, index - 1), key_at(tokens, index + 1)
    following = query[tokens[index + 1].start : tokens[index + 1].end] if index + 1 < len(tokens) else ""
    match key:
        case "/" | "~" if key not in (before, after):
            return key
        case "avg" | "mean" if after == "(":
            return "avg"
        case "numeric" | "decimal" | "float" if before in ("::", "as") and after != "(":
            return "float" if key == "float" else "numeric"
        case "desc" if after != "nulls":
            return key
        case "like" | "ilike" if "\\" in following and key_at(tokens, index + 2) != "escape":
            return "like"
        case "second" if after == "from":
            return key
        case "sum" if after == "(" and (has_union or before in ("then", "else")):
            return key
    return None
