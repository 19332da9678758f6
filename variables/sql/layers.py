"""Nested SQL: the text of a function body or command as PostgreSQL reads it, and its position in the script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from variables.placeholders import scan
from variables.sql.lexer import MASK, Token, tokenize
from variables.sql.roles import Role, string_roles
from variables.sql.tables import table_positions

MAX_DEPTH = 16
_STRING_CHARACTER = re.compile(r"''|.", re.DOTALL)


@dataclass(frozen=True)
class Layer:
    text: str
    offsets: Sequence[int]  # The offset in the whole script of each character, and of the end.
    listed: frozenset[str] = frozenset()
    doubled: str = ""  # The characters that the enclosing strings require to be doubled, innermost first.
    depth: int = 0
    structure_only: bool = False  # If true, `tokens` omits words.

    @classmethod
    def whole(cls, text: str, listed: frozenset[str] = frozenset()) -> "Layer":
        return cls(text, range(len(text) + 1), listed)

    @cached_property
    def tokens(self) -> list[Token]:
        if not self.listed:
            return list(tokenize(self.text, structure_only=self.structure_only))
        masked = list(self.text)
        for found in scan(self.text, self.listed):
            if self.text[found.start] == "%":
                masked[found.start : found.end] = MASK * (found.end - found.start)
        return list(tokenize("".join(masked)))

    @cached_property
    def roles(self) -> dict[int, Role]:
        return string_roles(self.text, self.tokens, in_body=self.depth > 0)

    @cached_property
    def tables(self) -> set[int]:
        return table_positions(self.tokens)

    def inner(self, token: Token, role: Role | None) -> "Layer | None":
        """Return the SQL inside a string, or None if it has backslash escapes or is nested too deeply."""
        text, start = self.text[token.inside], token.inside.start
        if self.depth >= MAX_DEPTH or token.kind == "coded" or (token.kind == "escaped" and "\\" in text):
            return None
        doubled = "%" if role is Role.TEMPLATE else ""
        offsets = self.offsets[start : token.inside.stop + 1]
        if token.kind != "dollar":
            offsets = [*(offsets[match.start()] for match in _STRING_CHARACTER.finditer(text)), offsets[-1]]
            text = text.replace("''", "'")
            doubled += "'\\" if token.kind == "escaped" else "'"
        return Layer(text, offsets, self.listed, doubled + self.doubled, self.depth + 1)
