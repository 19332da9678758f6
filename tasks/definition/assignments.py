"""Finding where code assigns outputs with setv.

The search reads plain text, so it also finds calls in a DO block, in the SQL of a script, and in code that does not
parse yet. Any use of the word that it cannot read counts as an assignment to an unknown name.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tasks.documents.pieces import Piece
from variables.placeholders import apply_edits

MAX_CALL_LENGTH = 5000
WORD = re.compile(r"\bsetv\b", re.IGNORECASE)
SHELL_ARGUMENT = re.compile(r"""['"]?(?:[ \t]|\\\n)+(['"]?)(?P<name>\w+)\1(?=[ \t]|\\\n)""")
OPENING = re.compile(r'"?\s*\(')
ARGUMENT_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[][(){},]""")
KEYWORD = re.compile(r'\s*"?(\w+)"?\s*(?:=>|:=|=(?!=))')
LITERAL = re.compile(r"""\s*[eErRuU]?(\\?'+|\\?"+|\$\w*\$)(?P<name>\w+)\1(?:::(?i:text|varchar))?\s*""")


@dataclass(frozen=True, slots=True)
class Assignment:
    """One use of setv. `name` is None where the code does not spell the output's name out."""

    piece: Piece
    offset: int
    name: str | None = None
    name_offset: int = 0


def assignments_in(piece: Piece) -> list[Assignment]:
    # Most code has no setv, and the pattern takes ten times as long to find that out.
    if piece.form == "external" or piece.language == "text" or "setv" not in piece.text.lower():
        return []
    words = list(WORD.finditer(piece.text))
    # Each language knows which of its placeholders are in comments, so each word is replaced by a placeholder.
    marked = apply_edits(piece.text, ((*word.span(), f"${{setv_{word.start()}}}") for word in words))
    in_code = set(replace(piece, text=marked).names(()))
    return [assignment_at(piece, word) for word in words if f"setv_{word.start()}" in in_code]


def assignment_at(piece: Piece, word: re.Match[str]) -> Assignment:
    found = SHELL_ARGUMENT.match(piece.text, word.end()) if piece.language == "shell" else None
    if opening := OPENING.match(piece.text, word.end()):
        found = name_argument(piece.text, opening.end())
    if not found:
        return Assignment(piece, word.start())
    return Assignment(piece, word.start(), found["name"], found.start("name"))


def name_argument(text: str, start: int) -> re.Match[str] | None:
    """Find the literal that a call passes as the name, by position or by keyword."""
    for begin, end in arguments(text, start):
        keyword = KEYWORD.match(text, begin, end)
        if not keyword or keyword[1].lower() == "name":
            return LITERAL.fullmatch(text, keyword.end() if keyword else begin, end)
    return None


def arguments(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each argument. `start` is just after the opening parenthesis."""
    depth = 0
    for token in ARGUMENT_TOKEN.finditer(text, start, start + MAX_CALL_LENGTH):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0 or (depth == 0 and token[0] == ","):
            yield start, token.start()
            start = token.end()
        if depth < 0:
            return
