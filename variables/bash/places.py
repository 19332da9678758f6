"""The places of placeholders in bash code, and what each may hold."""

import re
from dataclasses import dataclass, field
from typing import Literal

from variables.placeholders import Placeholder
from variables.programs import DATE, PLAIN, PLAIN_ONLY, Role

Quoting = Literal["bare", "double", "single", "ansi", "heredoc", "number"]
Use = Literal["text", "pattern", "format", "sql"]


@dataclass(frozen=True)
class Rule:
    """Narrows the values of a place to those that bash will not interpret there."""

    allowed: str
    reason: str

    def allows(self, text: str) -> bool:
        return bool(re.fullmatch(self.allowed, text))


_WHOLE, _NOTHING = r"[+-]?(0|[1-9][0-9]{0,17})", r"(?!)"
INTEGER = Rule(
    _WHOLE,
    "stands where bash calculates, so it must be a whole number of up to 18 digits. "
    "Where it may start with a zero, write 10# before it.",
)
DIGITS = Rule(r"[0-9]{1,18}", "stands where bash needs up to 18 digits and nothing else.")
VARIABLE = Rule(r"\w+", "is part of a variable's name or key, so it may hold letters, digits and underscores only.")
DELIMITER = Rule(_NOTHING, "cannot be part of a here-document's delimiter. Use a fixed word.")
BACKTICKS = Rule(_NOTHING, "cannot be delivered exactly between these backticks. Write $(...) instead.")
UNCLEAR = Rule(_NOTHING, "cannot be delivered exactly here. Set a variable first (v=...), and use that.")
EVALUATED = Rule(
    r"(?s)(?!.*(\$[({[]|`|[<>]\()).*",
    "holds a command, which bash would run if it reached this script's arithmetic. Use Python for it.",
)
_NUMBER_OR_DATE = rf"[+-]?[0-9]+(\.[0-9]+)?|{DATE}"
_PASS_IT = (
    """Keep the code fixed, and pass the value apart from it: sh -c 'program "$1"' sh VALUE, or awk -v x=VALUE."""
)


def role_rule(role: Role, program: str) -> Rule:
    """The rule for a value in an argument that is not data."""
    if role == Role.PROGRAM:
        return Rule(_NOTHING, "stands where bash expects a command, and a value is never run. Make it an argument.")
    if role == Role.CODE:
        return Rule(
            _NUMBER_OR_DATE, f"stands in text that is run as code, so it must be a number or a date. {_PASS_IT}"
        )
    return Rule(PLAIN, f"stands where {program} may run it as code, {PLAIN_ONLY} {_PASS_IT}")


def kept_rule(role: Role, program: str) -> Rule:
    """The rule for a value that the script keeps, where `program` could give it this role."""
    allowed, only = (
        (PLAIN, PLAIN_ONLY) if role == Role.UNKNOWN else (_NUMBER_OR_DATE, "so it must be a number or a date.")
    )
    return Rule(
        allowed,
        f"goes into a variable, a file or a pipe, from where {program} may run it as code, {only} "
        f"Write the placeholder in the command that needs it, or change how {program} is called. {_PASS_IT}",
    )


@dataclass(eq=False)
class Place:
    placeholder: Placeholder
    quoting: Quoting
    depth: int
    """How many command substitutions enclose it."""
    rules: list[Rule] = field(default_factory=list)
    use: Use = "text"


@dataclass
class Word:
    text: str
    start: int
    depth: int
    places: list[Place]
    variables: list[str]
    """The names of the shell variables that it expands, with `(` for a command's output and `*` for file names."""

    @property
    def plain(self) -> str:
        return re.sub(r"""["'\\]""", "", self.text)

    @property
    def own_places(self) -> list[Place]:
        """Those whose value becomes part of the word, and is not just an argument of a command in it."""
        return [place for place in self.places if place.depth == self.depth]


@dataclass(eq=False)
class Command:
    words: list[Word] = field(default_factory=list)
    fed: list[Word] = field(default_factory=list)
    """What goes to its standard input."""
    piped_from: "Command | None" = None
    reads_file: bool = False
    is_captured: bool = False
    """Whether its output goes to a file, a substitution or a group of commands."""


def restrict(places: list[Place], rule: Rule) -> None:
    for place in places:
        place.rules.append(rule)
