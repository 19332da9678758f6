"""Deciding whether a query for DuckDB gives the same result whenever its tables have the same rows.

A function counts only if it is listed. A test compares the lists with DuckDB's catalog.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from tasks.planning import repeatable_words as known
from tasks.schema.spec import Repeatability
from variables.sql import UNKNOWN

# DuckDB's own functions, and the words of its syntax that a parenthesis can follow.
OWN_FUNCTIONS = re.compile(
    r"""year|month|day|quarter|week|hour|minute|second|dayofweek|dayofyear|dayofmonth|isodow|isoyear|weekday|weekofyear
    |yearweek|dayname|monthname|last_day|date_?(add|diff|sub|part|trunc)|epoch(_ms|_us)?|strftime|(try_)?strptime
    |time_bucket|to_(days|months|years|weeks|hours|minutes|seconds)|make_(date|time|timestamp)|extract
    |arg_?(min|max)|(min|max)_by|any_value|count_?if|first|last|list|mean|median|mode|product|fsum|fdiv|mad|geomean
    |quantile(_cont|_disc)?|histogram|group_concat|listagg|grouping(_id)?|skewness|kurtosis|round_even|isnan|isinf
    |contains|prefix|suffix|ends_with|instr|len|strlen|lcase|ucase|printf|strip_accents|str(ing)?_split(_regex)?|split
    |regexp_(extract|extract_all|full_match)|levenshtein|jaro_winkler_similarity|hash|sha1|hex|substring|trim|position
    |list_(value|contains|filter|transform|sort|sum|min|max|distinct|extract|concat|has_any|has_all|slice|position)
    |struct_(pack|extract)|json_(extract|extract_string|keys|type|valid|group_array|group_object)|flatten|range|unnest
    |if|ifnull|nullif|coalesce|greatest|least|(try_)?cast|try|typeof|error|columns|exclude|replace|rename|by|sets|group""",
    re.VERBOSE,
)
SYNTAX = frozenset(
    """select from where join on using as in not and or exists any all some over filter values when then else case
    between like ilike having qualify union except intersect distinct lateral materialized pivot unpivot rollup cube row
    limit offset interval decimal numeric varchar struct map array date left right name""".split()  # noqa: SIM905
)
CHANGING_WORDS = re.compile(
    r"current_\w+|localtime(stamp)?|tablesample|summarize|describe|show|(duckdb|pragma|sqlite|pg)_\w+"
)
"""What needs no parenthesis."""
OTHER_MEANING = frozenset({"age"})
"""The functions of PostgreSQL's list that can read the clock in DuckDB."""


def judge_duckdb(tokens: Sequence[Token]) -> Repeatability:
    words = ["'" if token.token_type == TokenType.STRING else token.text.lower().split(" ")[-1] for token in tokens]
    # After these, a name with a parenthesis is an alias with the names of its columns.
    before_alias = {"as", "with", "recursive", *([] if ("distinct", "on") in pairwise(words) else [")"])}
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if UNKNOWN in word:
            return Repeatability("a name that is made from a value")
        if CHANGING_WORDS.fullmatch(word) or (before, word) == ("using", "sample"):
            return Repeatability(word)
        if after == "(" and word.isidentifier() and before not in before_alias and not is_known(word):
            return Repeatability(f"the function {word}")
    return Repeatability("")


def is_known(word: str) -> bool:
    is_listed = word in known.FUNCTIONS or word in SYNTAX or bool(OWN_FUNCTIONS.fullmatch(word))
    return is_listed and word not in OTHER_MEANING
