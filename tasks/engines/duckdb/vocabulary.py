"""DuckDB's keywords and functions, for the editor's completion."""

from functools import cache

import duckdb

from tasks.engines.outside import Vocabulary

KEYWORDS = "select list(keyword_name) from duckdb_keywords()"
FUNCTIONS = """
    select list(distinct function_name) from duckdb_functions()
    where function_type in ('scalar', 'aggregate', 'window', 'macro') and function_name ~ '[a-z]\\w*'
        and not starts_with(function_name, 'icu_collate')
"""


@cache
def vocabulary() -> Vocabulary:
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as database:
        keywords, functions = (sorted(database.execute(query).fetchall()[0][0]) for query in (KEYWORDS, FUNCTIONS))
    return Vocabulary(keywords, functions, [])
