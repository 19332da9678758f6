"""Parses bash words, including quotes, expansions and arithmetic."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from variables.bash.places import BACKTICKS, DIGITS, INTEGER, UNCLEAR, VARIABLE, Place, Quoting, Word, restrict
from variables.placeholders import Placeholder

_WORD_ENDS = " \t\n;&|<>()"
_RANGE = re.compile(r"\{(?:(?:-?\d+|\$\{\w+\}|%%\w+%%)(?:\.\.|(?=\}))){2,3}\}")
_ASSOCIATIVE = re.compile(r"\b(?:declare|local|typeset) +-\w*A\w* +(\w+)")
_FIXED_OUTPUT = re.compile(r"(?:mktemp|seq|date)(?: [\w %+./:-]*)?\)")


class WordReader(ABC):
    """Reads words and records the quoting around each placeholder.

    A parsing mistake could change how a value arrives, but cannot run it, because a value's text never enters the code.
    """

    def __init__(self, code: str, placeholders: Iterable[Placeholder]) -> None:
        self.code, self.at, self.end, self.depth = code, 0, len(code), 0
        self.placeholders = {found.start: found for found in placeholders}
        self.associative = set(_ASSOCIATIVE.findall(code))
        self.places: list[Place] = []
        self.edits: list[tuple[int, int, str]] = []
        self.evaluates_variables = False
        self.expanded: list[str] = []
        self.expands_prompts = False

    @abstractmethod
    def read_commands(self) -> None:
        """Read commands up to and including the closing parenthesis, or to the end of the text."""

    def take(self, pattern: str) -> str:
        match = re.compile(pattern).match(self.code, self.at, self.end)
        self.at = match.end() if match else self.at
        return match[0] if match else ""

    def is_before(self, stops: str) -> bool:
        return self.at < self.end and self.code[self.at] not in stops

    @contextmanager
    def up_to(self, end: int) -> Iterator[None]:
        outer, self.end = self.end, end
        yield
        self.at, self.end = end, outer

    def take_placeholder(self, quoting: Quoting) -> bool:
        found = self.placeholders.get(self.at)
        if found:
            self.places.append(Place(found, quoting, self.depth))
            if quoting == "number":
                restrict(self.places[-1:], DIGITS if self.code.endswith("10#", 0, self.at) else INTEGER)
            self.at = found.end
        return bool(found)

    def read_word(self, in_array: bool = False) -> Word:
        start, first, first_variable = self.at, len(self.places), len(self.expanded)
        if name := self.take(r"\w*\[(?=[^\n]*?\]\+?=)" if in_array else r"\w+\[(?=[^\n]*?\]\+?=)"):
            self._read_subscript(name[:-1])
        while True:
            if self.take(r"[<>]\("):
                self._read_substitution()
            elif self.at > start and self.take(r"(?<=[=?*+@!])\("):
                self._read_array()
            elif numbers := _RANGE.match(self.code, self.at, self.end):
                # Bash expands {1..9} before any variable.
                with self.up_to(numbers.end()):
                    self.read_text("", "number")
            elif self.is_before(_WORD_ENDS):
                self._read_next("bare")
            else:
                text = self.code[start : self.at]
                return Word(text, start, self.depth, self.places[first:], self.expanded[first_variable:])

    def read_text(self, closer: str, quoting: Quoting) -> None:
        while self.is_before(closer):
            self._read_next(quoting)
        self.at += 1

    def read_arithmetic(self, opener: str, closer: str) -> None:
        start, level = self.at, 1
        while level and self.at < self.end:
            level += (self.code[self.at] == opener) - (self.code[self.at] == closer)
            self._read_next("number")
        self.note_arithmetic(self.code[start : self.at])

    def note_arithmetic(self, expression: str) -> None:
        self.evaluates_variables |= bool(re.search(r"[A-Za-z_]|\$[\d@*]", expression))

    def _read_next(self, quoting: Quoting) -> None:
        if self.take_placeholder(quoting):
            return
        if self.take(r"\\"):
            self._read_escaped(quoting)
        elif self.take("`"):
            self._read_backticks()
        elif self.take(r"\$"):
            self._read_expansion(quoting)
        elif quoting == "bare" and self.take("'"):
            self._read_single("single")
        elif quoting == "bare" and self.take('"'):
            self.read_text('"', "double")
        else:
            if quoting == "bare" and self.code[self.at] in "*?":
                self.expanded.append("*")
            self.at += 1

    def _read_escaped(self, quoting: Quoting) -> None:
        """Read the character after a backslash.

        In bash, `\\${name}` is the literal text `${name}`, but `\\%` is not an escape inside quotes.
        """
        if self.code.startswith("%", self.at) and self.take_placeholder(quoting):
            restrict(self.places[-1:], UNCLEAR)
        else:
            self.at += 1

    def _read_single(self, quoting: Quoting) -> None:
        while self.is_before("'"):
            if quoting == "ansi" and self.take(r"\\"):
                self._read_escaped(quoting)
            elif not self.take_placeholder(quoting):
                self.at += 1
        self.at += 1

    def _read_expansion(self, quoting: Quoting) -> None:
        if self.at in self.placeholders:
            # A currency sign, as in $${price}, must not join what replaces the placeholder.
            self.edits.append((self.at - 1, self.at, r"\$"))
        elif self.take(r"\((?=\()"):
            self.read_arithmetic("(", ")")
        elif self.take(r"\["):
            self.read_arithmetic("[", "]")
        elif self.take(r"\("):
            self._read_substitution()
        elif self.take(r"\{"):
            self._read_parameter(quoting)
        elif quoting == "bare" and self.take("'"):
            self._read_single("ansi")
        elif name := self.take(r"[$@*?]|\w+"):
            self.expanded.append(name)

    def _read_substitution(self) -> None:
        if not _FIXED_OUTPUT.match(self.code, self.at, self.end):
            self.expanded.append("(")
        self.depth += 1
        self.read_commands()
        self.depth -= 1

    def _read_backticks(self) -> None:
        start, first = self.at, len(self.places)
        body = self.take(r"(?s)(?:[^`\\]|\\.)*")
        self.at = start
        with self.up_to(start + len(body)):
            while self.at < self.end:
                self._read_substitution()
        self.at += 1
        # Bash removes one layer of backslashes before it reads the commands.
        if re.search(r"\\[\\`$\"]|<<|\$[$%]", body):
            restrict(self.places[first:], BACKTICKS)

    def _read_parameter(self, quoting: Quoting) -> None:
        """Read the rest of a parameter expansion, such as `${name[subscript]:offset}` or `${name:-word}`."""
        name = self.take(r"[!#]?(?:\w+|[@*#?!-])")
        self.evaluates_variables |= name.startswith("!")
        self.expanded.append(name)
        if self.take(r"\["):
            self._read_subscript(name.lstrip("!#"))
        if self.take(r":(?![-=+?])"):
            self.read_arithmetic("{", "}")
            return
        start, first = self.at, len(self.places)
        operator = self.take(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|@")
        is_default = operator.endswith(("-", "=", "+", "?"))
        # Inside quotes, single quotes in a default are ordinary characters. Elsewhere they start a string.
        is_quoted = quoting != "bare" and is_default
        while self.is_before("}"):
            if is_quoted and self.take('"'):
                self.read_text('"', "double")
            else:
                self._read_next("double" if is_quoted else "bare")
        self.at += 1
        own = [place for place in self.places[first:] if place.depth == self.depth]
        # An unquoted ${x:=...} splits the value, and here-documents take quotes in patterns literally.
        splits = quoting == "bare" and operator.endswith("=")
        if not operator or operator == "@" or splits or (quoting == "heredoc" and not is_default):
            restrict(own, UNCLEAR)
        elif quoting == "number":
            restrict(own, INTEGER)
        for place in () if is_default else own:
            place.use = "pattern"
        self.expands_prompts |= self.code.startswith("@P", start)

    def _read_subscript(self, array: str) -> None:
        if array in self.associative:
            first = len(self.places)
            self.read_text("]", "bare")
            restrict(self.places[first:], VARIABLE)
        else:
            self.read_arithmetic("[", "]")

    def _read_array(self) -> None:
        """Read the rest of `name=(...)` or of a pattern such as `@(a|b)`."""
        while self.is_before(")"):
            if not self.take(r"(?<=\s)#.*|[ \t\n;&|(]|[<>](?!\()"):
                self.read_word(in_array=True)
        self.at += 1
