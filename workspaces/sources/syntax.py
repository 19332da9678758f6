"""How other databases write strings, names and comments, and which of their statements only read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from workspaces.sources.base import SourceError

_STRING, _NAME = r"'(?:[^']++|'')*+'", r'"(?:[^"]++|"")*+"'
_BACKQUOTED = r"`(?:[^`]++|``)*+`"
# Databases disagree on nested comments, and MySQL runs what is in /*! … */.
_BLOCK_COMMENT = r"/\*(?!M?!)(?:(?!/\*|\*/).)*+\*/"
# A number ends before a letter: SQL Server reads 1delete as two words.
_WORD = re.compile(r"0x[0-9a-f]*|\d+\.?\d*(?:e[+-]?\d*)?|[\w@#][\w@#$]*|;", re.IGNORECASE)
_READING = ("select", "with", "values", "table", "show")
_WRITING = "into|update|delete|merge|create|alter|drop|grant|revoke|commit|rollback|exec|execute"


class Span(NamedTuple):
    kind: str
    """string, raw (a string that cannot take a value), name, comment or unclosed."""
    start: int
    end: int


@dataclass(frozen=True)
class Syntax:
    dialect: str = ""
    """sqlglot's name for it."""
    string: str = _STRING
    raw: str = "(?!)"
    name: str = f"{_NAME}|{_BACKQUOTED}"
    line_comment: str = r"--[^\r\n]*+"
    quotes: str = '""'
    """The marks before and after a name."""
    has_escapes: bool = False
    refused_words: str = f"{_WRITING}|insert"
    """A pattern for the words that can write, or reach files, in spite of the transaction that the query runs in."""

    def quoted(self, name: str) -> str:
        opening, closing = self.quotes[0], self.quotes[-1]
        return opening + name.replace(closing, closing * 2) + closing

    def literal(self, text: str) -> str:
        return "'" + (text.replace("\\", "\\\\") if self.has_escapes else text).replace("'", "''") + "'"

    @cached_property
    def _enclosed(self) -> re.Pattern[str]:
        return re.compile(
            f"(?P<raw>{self.raw})|(?P<string>{self.string})|(?P<name>{self.name})"
            rf"""|(?P<comment>{self.line_comment}|{_BLOCK_COMMENT})|(?P<unclosed>(?:/\*|['"`]|{re.escape(self.quotes[0])}).*)""",
            re.DOTALL,
        )

    def spans(self, text: str) -> Iterator[Span]:
        return (Span(str(found.lastgroup), *found.span()) for found in self._enclosed.finditer(text))

    def is_closed(self, text: str) -> bool:
        return all(span.kind != "unclosed" for span in self.spans(text))

    def reading_statement(self, text: str) -> str:
        """Return the query without its closing semicolons. Raise unless it is one statement that only reads."""
        if unclosed := next((span for span in self.spans(text) if span.kind == "unclosed"), None):
            raise SourceError(
                "A quote or comment is never closed. Close it. A comment cannot contain /* or begin with /*!.",
                unclosed.start,
            )
        words = list(_WORD.finditer(self._enclosed.sub(lambda found: " " * len(found[0]), text)))
        while words and words[-1][0] == ";":
            text = text[: words.pop().start()]
        if not words or words[0][0].lower() not in _READING:
            raise SourceError("A connection is read-only, so its query must begin with SELECT or WITH.", 0)
        for word in words:
            if word[0] == ";":
                raise SourceError("Only one statement is allowed here. Remove what follows the ;.", word.start())
            if re.fullmatch(self.refused_words, word[0], re.IGNORECASE):
                raise SourceError(
                    f"A connection only reads tables, so its query cannot use {word[0].upper()}. "
                    "If this is a name, put it in quotes.",
                    word.start(),
                )
        return text


STANDARD = Syntax()
POSTGRESQL = replace(STANDARD, dialect="postgres")
MYSQL = Syntax(
    "mysql",
    string=r"'(?:[^'\\]++|\\.|'')*+'",
    # The server's mode decides whether this is a string or a name.
    raw=r'"(?:[^"\\]++|\\.|"")*+"',
    name=_BACKQUOTED,
    line_comment=r"(?:#|--(?![^\x00-\x20]))[^\n]*+",
    quotes="``",
    has_escapes=True,
    refused_words="into|load_file",
)
# It has no read-only transaction, and needs no semicolon between statements.
SQL_SERVER = Syntax(
    "tsql",
    name=rf"{_NAME}|\[(?:[^\]]++|\]\])*+\]",
    quotes="[]",
    refused_words=f"{_WRITING}|insert|truncate|deny|backup|restore|dbcc|kill|shutdown|reconfigure|checkpoint|set|use"
    "|begin|declare|setuser|writetext|updatetext|trigger|openrowset|opendatasource|openquery",
)
ORACLE = Syntax(
    "oracle",
    raw=r"(?<![\w$#])[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\[{(<]).*?(?P=mark))'",
    name=_NAME,
    refused_words="into|update|pragma|bfilename",
)
OTHERS = (MYSQL, SQL_SERVER, ORACLE)
