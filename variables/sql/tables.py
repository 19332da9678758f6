"""Finds the positions in SQL where a table's name is expected."""

from dataclasses import dataclass

from variables.sql.lexer import Token, key_at

_BEFORE_TABLE = frozenset({"join", "into", "update", "references", "view", "copy", "only", "exists"})
_BEFORE_TABLES = frozenset({"table", "truncate", "analyze", "lock"})
_AFTER_TABLES = frozenset(
    "where group having window order limit offset fetch for union intersect except returning select values set "  # noqa: SIM905
    "into loop add alter drop using".split()
)
_FUNCTIONS_WITH_FROM = frozenset({"extract", "substring", "trim", "overlay"})


@dataclass
class _Bracket:
    """The parser's state since an opening bracket, or since the start of the statement."""

    function: str = ""
    in_table_list: bool = False
    table_after: str = ""


def table_positions(tokens: list[Token]) -> set[int]:
    """Return the indexes of the tokens at which a table's name would begin."""
    positions: set[int] = set()
    brackets = [_Bracket()]
    for index, token in enumerate(tokens):
        if token.key == ";":
            brackets = [_Bracket()]
        elif token.key in ("(", "["):
            brackets.append(_Bracket(function=key_at(tokens, index - 1)))
            if index in positions and key_at(tokens, index - 1) != "exists":
                brackets[-1].in_table_list = True
                positions.add(index + 1)
        elif token.key in (")", "]"):
            brackets = brackets[:-1] or [_Bracket()]
        elif key_at(tokens, index - 1) != "." and _precedes_table(tokens, index, brackets[-1]):
            positions.add(index + 1)
    return positions


def _precedes_table(tokens: list[Token], index: int, bracket: _Bracket) -> bool:
    key, previous = tokens[index].key, key_at(tokens, index - 1)
    if key == "from":
        compares = previous == "distinct" and key_at(tokens, index - 2) in ("is", "not")
        if compares or bracket.function in _FUNCTIONS_WITH_FROM:
            return False
    if key in ("delete", "merge", "index"):
        bracket.table_after = "on" if key == "index" else "using"
    elif key == "from" or key in _BEFORE_TABLES or (key and key == bracket.table_after):
        bracket.in_table_list = True
        return True
    elif key in _AFTER_TABLES and not (key == "using" and key_at(tokens, index + 1) == "("):
        bracket.in_table_list = False
    return key in _BEFORE_TABLE or (key == "," and bracket.in_table_list) or (key == "like" and previous == "(")
