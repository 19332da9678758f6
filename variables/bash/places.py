"""The places of placeholders in bash code, and the rules for which values each place accepts."""

import re
from dataclasses import dataclass, field
from typing import Literal

from variables.placeholders import Placeholder
from variables.programs import DATE, PLAIN, PLAIN_ONLY, Role

Quoting = Literal["bare", "double", "single", "ansi", "heredoc", "number"]
Use = Literal["text", "pattern", "format", "sql"]


@dataclass(frozen=True)
class Rule:
    """Limits the values at a place to those that bash will not interpret there."""

    allowed: str
    reason: str

    def allows(self, text: str) -> bool:
        return bool(re.fullmatch(self.allowed, text))


_WHOLE_NUMBER, _NOTHING = r"[+-]?(0|[1-9][0-9]{0,17})", r"(?!)"
INTEGER = Rule(
    _WHOLE_NUMBER,
    "is used where bash calculates, so it must be a whole number of up to 18 digits. "
    "If it can start with a zero, write 10# before it.",
)
DIGITS = Rule(r"[0-9]{1,18}", "is used where bash accepts only digits, so it must consist of up to 18 digits.")
VARIABLE = Rule(r"\w+", "is part of a variable's name or key, so it may contain only letters, digits and underscores.")
DELIMITER = Rule(_NOTHING, "cannot be part of a here-document's delimiter. Use a fixed word.")
BACKTICKS = Rule(_NOTHING, "cannot be delivered exactly between these backticks. Write $(...) instead.")
UNCLEAR = Rule(_NOTHING, "cannot be delivered exactly here. Set a variable first (v=...), and use that.")
EVALUATED = Rule(
    r"(?s)(?!.*(\$[({[]|`|[<>]\()).*",
    "contains a command, which bash would run if it reached this script's arithmetic. Use Python for it.",
)
_NUMBER_OR_DATE = rf"[+-]?[0-9]+(\.[0-9]+)?|{DATE}"
_PASS_SEPARATELY = (
    """Keep the code fixed, and pass the value separately: sh -c 'program "$1"' sh VALUE, or awk -v x=VALUE."""
)


def role_rule(role: Role, program: str) -> Rule:
    """Return the rule for a value in an argument that is not data."""
    if role == Role.PROGRAM:
        return Rule(_NOTHING, "is used where bash expects a command, and a value is never run. Make it an argument.")
    if role == Role.CODE:
        return Rule(
            _NUMBER_OR_DATE,
            f"is used in text that is run as code, so it must be a number or a date. {_PASS_SEPARATELY}",
        )
    return Rule(PLAIN, f"is used where {program} may run it as code, {PLAIN_ONLY} {_PASS_SEPARATELY}")


def stored_value_rule(role: Role, program: str) -> Rule:
    """Return the rule for a value that the script stores, and that `program` could later use in this role."""
    allowed, only = (
        (PLAIN, PLAIN_ONLY) if role == Role.UNKNOWN else (_NUMBER_OR_DATE, "so it must be a number or a date.")
    )
    return Rule(
        allowed,
        f"goes into a variable, a file or a pipe, from where {program} may run it as code, {only} "
        f"Write the placeholder in the command that needs it, or change how {program} is called. {_PASS_SEPARATELY}",
    )


@dataclass(eq=False)
class Place:
    placeholder: Placeholder
    quoting: Quoting
    depth: int
    """The number of command substitutions around the placeholder."""
    rules: list[Rule] = field(default_factory=list)
    use: Use = "text"


@dataclass
class Word:
    text: str
    start: int
    depth: int
    places: list[Place]
    variables: list[str]
    """The shell variables that the word expands, with `(` for a command's output and `*` for file names."""

    @property
    def plain(self) -> str:
        return re.sub(r"""["'\\]""", "", self.text)

    @property
    def own_places(self) -> list[Place]:
        """Return the places whose value becomes part of the word, but not those in a command substitution."""
        return [place for place in self.places if place.depth == self.depth]


@dataclass(eq=False)
class Command:
    words: list[Word] = field(default_factory=list)
    stdin_words: list[Word] = field(default_factory=list)
    """The words that go to the command's standard input."""
    piped_from: "Command | None" = None
    reads_file: bool = False
    is_captured: bool = False
    """True if the command's output goes to a file, a substitution or a group of commands."""


def restrict(places: list[Place], rule: Rule) -> None:
    for place in places:
        place.rules.append(rule)
