"""Describes how bash's built-in commands, and those that Tierflow adds, use their arguments."""

import re
from collections.abc import Sequence
from itertools import pairwise

from variables.bash.commands import CommandReader
from variables.bash.places import INTEGER, VARIABLE, Use, Word, restrict, role_rule
from variables.programs import Invocation, Role, names, starts_code

ASSIGNMENT = re.compile(r"(\w+)(\[.*\])?\+?=")
DECLARATIONS = names("declare export local readonly typeset")
_TAKE_DATA = DECLARATIONS | names("""
    : [ [[ } break case cd continue done esac exit fi for function getopts kill let literal mapfile popd pushd query
    read readarray return select set setv shift shopt type ulimit umask unset wait write
""")
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_INTEGER_VARIABLES = {"RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS"}


def builtin(words: Sequence[str]) -> Invocation | None:
    """Describe a call of a built-in command, or return None if the command is not a known built-in."""
    program, *arguments = words
    if program in ("eval", "trap", "alias", "source", "."):
        # An alias or a file can turn any later command into another.
        is_known = program in ("eval", "trap") and not starts_code(" ".join(arguments))
        return Invocation(program, [Role.PROGRAM, *[Role.CODE] * len(arguments)], is_known)
    has_callback = program in ("mapfile", "readarray") and any(re.match(r"-\w*C", each) for each in arguments)
    if program in _TAKE_DATA and not has_callback:
        return Invocation(program, [Role.PROGRAM, *[Role.DATA] * len(arguments)])
    return None


def restrict_arguments(reader: CommandReader, calls: list[tuple[str, list[Word]]]) -> None:
    """Restrict the arguments that bash reads as a number, a variable's name or an array."""
    integers = set(_INTEGER_VARIABLES)
    for program, arguments in calls:
        _mark_sql_and_formats(program, arguments)
        for word in _arithmetic_operands(program, arguments):
            restrict(word.own_places, INTEGER)
            reader.note_arithmetic(word.text)
        for word in _variable_names(program, arguments):
            _restrict_name(word)
            reader.evaluates_variables |= "$" in word.text.partition("=")[0]
        if program in DECLARATIONS and any(re.match(r"-\w*[in]", word.text) for word in arguments):
            integers.update(word.plain.partition("=")[0] for word in arguments)
            reader.evaluates_variables = True
        if program in DECLARATIONS and any(re.match(r"-\w*[aA]", word.text) for word in arguments):
            for word in arguments:
                if not re.match(r"\w+\+?=\(", word.text):
                    restrict(word.own_places, role_rule(Role.CODE, program))
                    reader.evaluates_variables |= bool(word.variables)
    for word in (word for command in reader.commands for word in command.words):
        if (assignment := ASSIGNMENT.match(word.plain)) and assignment[1] in integers:
            restrict(word.own_places, INTEGER)
            reader.evaluates_variables |= bool(word.variables)


def _mark_sql_and_formats(program: str, arguments: list[Word]) -> None:
    """Mark the placeholders in the first operand of `query` as SQL, and of `printf` as a format."""
    uses: dict[str, Use] = {"query": "sql", "printf": "format"}
    if program in uses:
        operands = arguments[2:] if arguments and arguments[0].text == "-v" else arguments
        first = next((word for word in operands if word.text != "--"), None)
        for place in first.own_places if first else ():
            if place.use == "text" and place.quoting != "number":
                place.use = uses[program]


def _arithmetic_operands(program: str, arguments: list[Word]) -> list[Word]:
    if program == "[[":
        return [word for pair in pairwise(arguments) if _COMPARISONS & {pair[0].text, pair[1].text} for word in pair]
    return arguments if program == "let" else []


def _variable_names(program: str, arguments: list[Word]) -> list[Word]:
    if program in DECLARATIONS or program == "unset":
        return arguments
    if program in ("read", "mapfile", "readarray"):
        after = zip(["", *(word.text for word in arguments)], arguments, strict=False)
        return [word for option, word in after if not re.fullmatch(r"-\w*[dip]", option)]
    if program in ("[[", "[", "test", "printf"):
        return [word for option, word in pairwise(arguments) if option.text == "-v"]
    return []


def _restrict_name(word: Word) -> None:
    name_end = word.start + len(word.text.partition("=")[0])
    restrict([place for place in word.own_places if place.placeholder.start < name_end], VARIABLE)
