"""Deciding whether a query for DuckDB gives the same result whenever its tables have the same rows.

DuckDB has only its built-in functions, so those that do not can be listed. A test compares the list with its catalog.
"""

import re
from collections.abc import Sequence

from sqlglot.tokenizer_core import Token, TokenType

from tasks.schema.spec import Repeatability
from variables.sql import UNKNOWN

CHANGING_FUNCTIONS = re.compile(
    r"age|ago|user|now|today|transaction_timestamp|(get_)?current_\w+|txid_current|random|setseed|(gen_random_)?uuid(v\d)?"
    r"|nextval|currval|setval|sleep_ms|stats|vector_type|write_log|getvariable|reservoir_quantile|approx_\w+"
    r"|(duckdb|pragma|pg)_\w+|query|query_table|json_execute_serialized_sql"
)
CHANGING_WORDS = re.compile(
    r"current_(date|time|timestamp)|localtime(stamp)?|tablesample|summarize|describe|show|(duckdb|pragma|sqlite|pg)_\w+"
)


def judge_duckdb(tokens: Sequence[Token]) -> Repeatability:
    words = ["" if token.token_type == TokenType.STRING else token.text.lower() for token in tokens]
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if UNKNOWN in word:
            return Repeatability("a name that is made from a value")
        if after == "(" and CHANGING_FUNCTIONS.fullmatch(word):
            return Repeatability(f"the function {word}")
        if CHANGING_WORDS.fullmatch(word) or (before, word) == ("using", "sample"):
            return Repeatability(word)
    return Repeatability("")
