"""The commands that interpret their arguments, where quoting does not keep a value from being run."""

import re
from itertools import dropwhile, pairwise

from variables.bash.commands import CommandReader
from variables.bash.places import CODE, COMMAND, EVALUATED, INTEGER, VARIABLE, Command, Word, restrict

_ASSIGNMENT = re.compile(r"(\w+)(\[.*\])?\+?=")
_WRAPPERS = {"builtin", "command", "env", "exec", "nice", "nohup", "timeout", "xargs"}
_SHELLS = {"bash", "sh", "dash", "source", "."}
_DECLARATIONS = {"declare", "typeset", "local", "export", "readonly"}
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_INTEGER_VARIABLES = {"RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS"}
_CODE_VARIABLES = {"PS4", "BASH_ENV"}


def restrict_arguments(reader: CommandReader) -> None:
    """Adds to each place the rules of the command that it stands in."""
    integers = set(_INTEGER_VARIABLES)
    for command in reader.commands:
        if words := _from_program(command.words):
            restrict(words[0].own_places, COMMAND)
            program, arguments = words[0].plain.rpartition("/")[2], words[1:]
            _restrict_code(program, arguments, command)
            for word in _calculated(program, arguments):
                restrict(word.own_places, INTEGER)
                reader.note_arithmetic(word.text)
            for word in _variable_names(program, arguments):
                _restrict_name(word)
            if program in _DECLARATIONS and any(re.match(r"-\w*[in]", word.text) for word in arguments):
                integers.update(word.plain.partition("=")[0] for word in arguments)
                reader.evaluates_variables = True
    for command in reader.commands:
        _restrict_assignments(command, integers)
    if reader.evaluates_variables:
        # After x=${v}, $((x + 1)) evaluates the value, and runs what stands in a subscript.
        restrict(reader.places, EVALUATED)


def _from_program(words: list[Word]) -> list[Word]:
    words = list(dropwhile(lambda word: _ASSIGNMENT.match(word.text), words))
    if not words or words[0].text not in _WRAPPERS:
        return words
    rest = list(dropwhile(lambda word: re.match(r"-|\d|\{\}", word.plain), words[1:]))
    is_duration = words[0].text == "timeout" and rest and rest[0].places
    return _from_program(rest[1:] if is_duration else rest)


def _restrict_code(program: str, arguments: list[Word], command: Command) -> None:
    if program in ("eval", "trap", "alias"):
        restrict([place for word in arguments for place in word.places], CODE)
    elif program in _SHELLS:
        operands = [word for word in arguments if not re.match(r"[-+]|pipefail$", word.text)]
        if operands and operands[0].plain != "/dev/stdin":
            restrict(operands[0].places, CODE)
            return
        restrict(command.fed, CODE)
        source = command.piped_from
        while source:
            restrict(source.fed + [place for word in source.words for place in word.places], CODE)
            source = source.piped_from


def _calculated(program: str, arguments: list[Word]) -> list[Word]:
    if program == "[[":
        return [word for pair in pairwise(arguments) if _COMPARISONS & {pair[0].text, pair[1].text} for word in pair]
    return arguments if program == "let" else []


def _variable_names(program: str, arguments: list[Word]) -> list[Word]:
    if program in _DECLARATIONS or program == "unset":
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


def _restrict_assignments(command: Command, integers: set[str]) -> None:
    for word in command.words:
        if assignment := _ASSIGNMENT.match(word.plain):
            if assignment[1] in integers:
                restrict(word.own_places, INTEGER)
            elif assignment[1] in _CODE_VARIABLES:
                restrict(word.own_places, CODE)
