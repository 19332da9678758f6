"""Finding where a query is valid in Spark and in PostgreSQL, but gives other results."""

from collections.abc import Iterator

from variables.sql.lexer import Token, key_at, tokenize
from variables.sql.spark import as_postgresql_reads

DIFFERENCES = {
    "/": "In Spark, / gives a double for integers, and rounds decimals, to at least 6 places. 7 / 2 is 3.5, and "
    "7 div 2 is 3.",
    "avg": "In Spark, avg gives a double for integers, and rounds decimals to 4 more places than they have.",
    "numeric": "In Spark, a numeric without a precision is rounded to a whole number. Write numeric(38, 10).",
    "float": "In Spark, float has only about 7 exact digits. Write double.",
    "integer": "In Spark, a cast to an integer drops the fraction, and in PostgreSQL it rounds. Use round or floor.",
    "timestamp": "In Spark, timestamp has a time zone. A dataset's timestamp is timestamp_ntz there.",
    "order": "In Spark, NULL sorts as the smallest value, and in PostgreSQL as the largest. Add nulls first or "
    "nulls last.",
    '"': 'In Spark, "…" is a text, not a name. Write a name as `…`.',
    "\\": "In Spark, a backslash in a string escapes the next character. Double it to keep it.",
    "concat": "In Spark, concat gives NULL if any part is NULL. Use concat_ws('', …) to leave those out.",
    "^": "In Spark, ^ is the exclusive or of bits. Use power.",
    "dow": "In Spark, dow counts Sunday as 1, and in PostgreSQL as 0.",
    "log": "In Spark, log with one argument is the natural logarithm. Write log10 or ln.",
}


def spark_differences(query: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the explanation of the first use of each."""
    tokens, seen = list(tokenize(as_postgresql_reads(query))), set[str]()
    for index, token in enumerate(tokens):
        if (kind := _kind(query, tokens, index)) and kind not in seen:
            seen.add(kind)
            yield token.start, DIFFERENCES[kind]


def _kind(query: str, tokens: list[Token], index: int) -> str | None:
    token, before, after = tokens[index], key_at(tokens, index - 1), key_at(tokens, index + 1)
    is_cast = before == "::" or (before == "as" and after == ")")
    match token.key:
        case "" if token.kind == "string" and query[token.start - 1 : token.start] not in ("r", "R"):
            text = query[token.start : token.end]
            return '"' if text[0] == '"' else "\\" if "\\" in text.replace("\\\\", "") else None
        case "/" | "^":
            return token.key
        case "avg" | "mean" | "concat" | "log" if after == "(":
            return "avg" if token.key == "mean" else token.key
        case "numeric" | "decimal" if is_cast and after != "(":
            return "numeric"
        case "int" | "integer" | "bigint" if is_cast:
            return "integer"
        case "float" | "timestamp" if is_cast:
            return token.key
        case "order" if after == "by" and not any(each.key == "nulls" for each in tokens[index : index + 20]):
            return "order"
        case "dow" if after == "from":
            return "dow"
    return None
