"""Finds the strings that contain SQL: the bodies of DO blocks and functions, and the commands of EXECUTE."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from variables.sql.lexer import STRINGS, Token, key_at

_QUOTING_FUNCTIONS = frozenset({"quote_literal", "quote_nullable", "quote_ident"})
_QUERY_FUNCTIONS = frozenset(
    {"query_to_xml", "query_to_xmlschema", "query_to_xml_and_xmlschema", "ts_stat", "crosstab"}
)
_BEFORE_STATEMENT = frozenset({";", "declare", "begin", "then", "else", "loop"})
_DO = re.compile(r"do(?![a-z0-9_])")
_FORMAT_SPECIFIER = re.compile(r"%(?:([0-9]{1,4})\$)?-?[0-9]*([sIL%])")


class Role(Enum):
    CODE = auto()
    TEMPLATE = auto()  # Code that passes through format() first.
    CONCATENATED = auto()  # Joined with other text into a command, so its context is unknown.


def may_run_strings(text: str) -> bool:
    """Return whether the script contains a keyword that can run a string as SQL."""
    lowered = text.lower()
    return any(word in lowered for word in ("function", "procedure", *_QUERY_FUNCTIONS)) or bool(_DO.search(lowered))


def string_roles(text: str, tokens: list[Token], *, in_body: bool) -> dict[int, Role]:
    """Return the role of each string by token index. A string without a role is a constant."""
    finder = _Finder(text, tokens)
    defines_routine = False
    for index, token in enumerate(tokens):
        following = key_at(tokens, index + 1)
        if token.key in (";", "function", "procedure"):
            defines_routine = token.key != ";"
        elif token.key == "do" or (token.key == "as" and defines_routine):
            finder.body(index + 3 if following == "language" else index + 1)
        elif token.key == "execute" and in_body and following not in ("function", "procedure", "on", ","):
            finder.commands.append((finder.expression(index + 1, ("into", "using", "loop")), True))
        elif token.key in _QUERY_FUNCTIONS and following == "(":
            finder.commands.append((finder.expression(index + 2, (",",)), True))
    finder.follow_commands()
    return finder.roles


class _Finder:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        self.text = text
        self.tokens = tokens
        self.roles: dict[int, Role] = {}
        # Expressions that are run, each with whether it is a whole command.
        self.commands: list[tuple[range, bool]] = []

    def body(self, start: int) -> None:
        end = start
        while end < len(self.tokens) and self.tokens[end].kind in STRINGS:
            end += 1
        if end > start:
            self.commands.append((range(start, end), True))

    def expression(self, start: int, terminators: tuple[str, ...] = ()) -> range:
        depth = 0
        for index in range(start, len(self.tokens)):
            key = self.tokens[index].key
            depth += (key in ("(", "[")) - (key in (")", "]"))
            if key == ";" or depth < 0 or (depth == 0 and key in terminators):
                return range(start, index)
        return range(start, len(self.tokens))

    def follow_commands(self) -> None:
        """Mark the strings in each command, and in the expressions assigned to the variables that it uses."""
        assignments = self._assignments() if self.commands else {}
        followed = set()
        while self.commands:
            span, whole = self.commands.pop()
            for index, role in self._unquoted_tokens(span, whole):
                token = self.tokens[index]
                if token.kind in STRINGS:
                    self.roles[index] = role if self.roles.get(index, role) is role else Role.CONCATENATED
                elif token.key in assignments and (token.key, role) not in followed:
                    followed.add((token.key, role))
                    self.commands += [(assigned, role is Role.CODE) for assigned in assignments[token.key]]

    def _unquoted_tokens(self, span: range, whole: bool) -> Iterator[tuple[int, Role]]:
        """Yield the index and role of each token whose text enters the command unquoted."""
        index = span.start
        while index < span.stop:
            key = self.tokens[index].key
            if key_at(self.tokens, index + 1) != "(" or not (key == "format" or key in _QUOTING_FUNCTIONS):
                yield index, Role.CODE if whole and len(span) == 1 else Role.CONCATENATED
                index += 1
                continue
            arguments = self._arguments(index + 2)
            end = arguments[-1].stop + 1
            if key == "format":
                yield from self._format(arguments, whole and span == range(index, end))
            index = end

    def _format(self, arguments: list[range], whole: bool) -> Iterator[tuple[int, Role]]:
        template = arguments[0]
        if len(template) == 1 and self.tokens[template.start].kind in STRINGS:
            yield template.start, Role.TEMPLATE if whole else Role.CONCATENATED
            pasted = _pasted_arguments(self.text[self.tokens[template.start].inside])
            arguments = [argument for number, argument in enumerate(arguments) if number in pasted]
        self.commands += [(argument, False) for argument in arguments]

    def _arguments(self, start: int) -> list[range]:
        arguments = [self.expression(start, (",",))]
        while key_at(self.tokens, arguments[-1].stop) == ",":
            arguments.append(self.expression(arguments[-1].stop + 1, (",",)))
        return arguments

    def _assignments(self) -> dict[str, list[range]]:
        """Return each variable's expressions, from `name := …`, `name text default …` and `select … into name`."""
        found = defaultdict(list)
        first, selected = 0, 0
        for index, token in enumerate(self.tokens):
            if token.key == "select":
                selected = index + 1
            elif token.key == "into" and selected > first:
                name = key_at(self.tokens, index + 1 + (key_at(self.tokens, index + 1) == "strict"))
                found[name].append(self.expression(selected, ("into", "from")))
            elif token.key == ":=" or (token.key in ("=", "default") and self._declares(first, index)):
                found[self.tokens[first].key].append(self.expression(index + 1))
            elif token.key in _BEFORE_STATEMENT:
                first = index + 1
        return found

    def _declares(self, first: int, index: int) -> bool:
        return index == first + 1 or key_at(self.tokens, index - 1) in ("text", "varchar")


def _pasted_arguments(template: str) -> set[int]:
    """Return the numbers of the arguments that format() inserts unquoted, with %s."""
    pasted, number = set(), 0
    for stated, conversion in _FORMAT_SPECIFIER.findall(template):
        if conversion != "%":
            number = int(stated) if stated else number + 1
        if conversion == "s":
            pasted.add(number)
    return pasted
