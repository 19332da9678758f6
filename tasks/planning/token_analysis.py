"""Finding the tables in SQL that the parser does not know, from its tokens alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot.tokenizer_core import Token, TokenType

from variables.sql.lexer import fold

HIDE_READS = {
    "do",
    "call",
    "execute",
    "function",
    "procedure",
    "copy",
    "explain",
    "declare",
    "prepare",
    "fetch",
    "rule",
}
QUERY_WORDS = {"select", "update", "delete", "merge"}
END_A_LIST = {"select", "values", "where", "group by", "order by", "having", "window", "returning", "set", ";"}


@dataclass
class Level:
    """The state inside one pair of parentheses."""

    is_query: bool = False
    lists_tables: bool = False


def tables_in(tokens: Sequence[Token]) -> frozenset[tuple[str | None, str]] | None:
    """Return each name that stands where a table may, or None if the SQL may read others. CTEs are among them."""
    words = [*map(word_of, tokens), "", ""]
    if HIDE_READS.intersection(
        words[index] for index in range(len(tokens)) if words[index - 1] in ("", ";", "create", "replace")
    ):
        return None
    tables, levels, expects_table = set[tuple[str | None, str]](), [Level()], False
    for index, word in enumerate(words[: len(tokens)]):
        level, is_expected, expects_table = levels[-1], expects_table, False
        if word in ("(", "["):
            levels.append(Level(lists_tables=is_expected))
            expects_table = is_expected
        elif word in (")", "]"):
            levels = levels[:-1] or levels
        elif word in QUERY_WORDS | END_A_LIST and not (is_expected and word == "values" and words[index + 1] != "("):
            level.is_query, level.lists_tables = level.is_query or word in QUERY_WORDS, False
        elif word == "join" or (word in ("from", "using") and level.is_query and not continues_clause(words, index)):
            level.lists_tables = expects_table = True
        elif word == ",":
            expects_table = level.lists_tables
        elif is_expected and word in ("lateral", "only"):
            expects_table = True
        elif is_expected and words[index + 1] == "." and index + 2 < len(tokens):
            tables.add((name_of(tokens[index]), name_of(tokens[index + 2])))
        elif is_expected and words[index + 1] != "(":
            tables.add((None, name_of(tokens[index])))
    return frozenset(tables) if len(levels) == 1 else None


def continues_clause(words: Sequence[str], index: int) -> bool:
    """Return whether this is the FROM of IS DISTINCT FROM, or the USING of a join."""
    return words[index - 1] == "distinct" if words[index] == "from" else words[index + 1] == "("


def word_of(token: Token) -> str:
    is_quoted = token.token_type == TokenType.IDENTIFIER or token.token_type.name.endswith("STRING")
    return "quoted" if is_quoted else " ".join(token.text.lower().split())


def name_of(token: Token) -> str:
    return token.text if token.token_type == TokenType.IDENTIFIER else fold(token.text)
