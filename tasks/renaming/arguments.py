"""Letting the arguments of a template follow a rename, as in `{template: unique, arguments: {column: amount}}`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from tasks.engines.dialects import DIALECTS
from tasks.renaming.sql_edits import NewName, Sql, mentions, rewrite
from tasks.renaming.sql_scopes import Tables, Unclear, spelled_in
from variables.placeholders import Value
from workspaces.errors import Refusal

MAX_TRIED = 4


def followed(arguments: Mapping[str, Value], code: Sequence[Sql], tables: Tables, name: NewName) -> dict[str, str]:
    """Return the arguments that must change, with their new values. Raise Unclear if no such change is right.

    A word in an argument need not mean what is renamed. So a change counts only if filling it into the rewritten
    template gives the same SQL as rewriting the filled template.
    """
    old, dialect = name.column or name.dataset, code[0].dialect if code else "postgres"
    naming = [key for key, value in arguments.items() if mentions(value.text or "", old)][:MAX_TRIED]
    try:
        wanted = [rewrite(replace(sql, text=_filled(sql, sql.text, arguments)), tables, name) for sql in code]
        rewritten = [(sql, rewrite(sql, tables, name)) for sql in code]
        for keys in (keys for size in range(len(naming) + 1) for keys in combinations(naming, size)):
            changed = {key: _renamed(arguments[key], old, name.new, dialect) for key in keys}
            if [_filled(sql, text, {**arguments, **changed}) for sql, text in rewritten] == wanted:
                return {key: value.text or "" for key, value in changed.items()}
    except Refusal:
        raise Unclear("its arguments cannot be put into the template before a run") from None
    raise Unclear("no change of its arguments makes the template follow")


def _filled(sql: Sql, text: str, arguments: Mapping[str, Value]) -> str:
    return DIALECTS[sql.dialect].fill(text, arguments).text


def _renamed(value: Value, old: str, new: str, dialect: str) -> Value:
    spelled = spelled_in(dialect, new) if value.insert_as == "sql" else new
    return replace(value, text=re.sub(rf"(?i)(?<!\w){re.escape(old)}(?!\w)", lambda _: spelled, value.text or ""))
