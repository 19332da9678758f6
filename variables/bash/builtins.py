"""The commands that interpret their arguments, where quoting does not keep a value from being run."""

import re
from itertools import dropwhile, pairwise

from variables.bash.commands import CommandReader
from variables.bash.places import CODE, COMMAND, EVALUATED, INTEGER, VARIABLE, Command, Use, Word, restrict

_ASSIGNMENT = re.compile(r"(\w+)(\[.*\])?\+?=")
_WRAPPERS = {"builtin", "command", "env", "exec", "nice", "nohup", "timeout", "xargs"}
_INTERPRETERS = {"bash", "sh", "dash", "source", ".", "python", "python3"}
_DECLARATIONS = {"declare", "typeset", "local", "export", "readonly"}
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_INTEGER_VARIABLES = {"RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS"}


def restrict_arguments(reader: CommandReader) -> None:
    """Adds to each place the rules of the command that it stands in."""
    integers = set(_INTEGER_VARIABLES)
    for command in reader.commands:
        if words := _from_program(command.words):
            restrict(words[0].own_places, COMMAND)
            program, arguments = words[0].plain.rpartition("/")[2], words[1:]
            for word in _run_as_code(program, arguments, command):
                restrict(word.places, CODE)
                reader.run_variables.update(word.variables)
            _note_uses(program, arguments)
            for word in _calculated(program, arguments):
                restrict(word.own_places, INTEGER)
                reader.note_arithmetic(word.text)
            for word in _variable_names(program, arguments):
                _restrict_name(word)
                reader.evaluates_variables |= "$" in word.text.partition("=")[0]
            if program in _DECLARATIONS and any(re.match(r"-\w*[in]", word.text) for word in arguments):
                integers.update(word.plain.partition("=")[0] for word in arguments)
                reader.evaluates_variables = True
            if program in _DECLARATIONS and any(re.match(r"-\w*[aA]", word.text) for word in arguments):
                restrict([place for word in arguments if "=(" not in word.text for place in word.own_places], CODE)
    # Backwards, so that y=$x passes on to x what became known of y.
    for command in reversed(reader.commands):
        _restrict_assignments(command, integers, reader.run_variables)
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


def _run_as_code(program: str, arguments: list[Word], command: Command) -> list[Word]:
    if program in ("eval", "trap", "alias"):
        return arguments
    if program not in _INTERPRETERS:
        return []
    operands = [word for word in arguments if not re.match(r"[-+]|pipefail$", word.text)]
    if operands and {"-", "-s", "/dev/stdin"}.isdisjoint(
        word.plain for word in arguments[: arguments.index(operands[0]) + 1]
    ):
        return operands[:1]
    words, source = list(command.fed), command.piped_from
    while source:
        words += source.fed + source.words
        source = source.piped_from
    return words


def _note_uses(program: str, arguments: list[Word]) -> None:
    """The first operand of these two is in a language of its own."""
    uses: dict[str, Use] = {"query": "sql", "printf": "format"}
    if program in uses:
        operands = arguments[2:] if arguments and arguments[0].text == "-v" else arguments
        first = next((word for word in operands if word.text != "--"), None)
        for place in first.own_places if first else ():
            if place.use == "text" and place.quoting != "number":
                place.use = uses[program]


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


def _restrict_assignments(command: Command, integers: set[str], run_variables: set[str]) -> None:
    for word in command.words:
        if assignment := _ASSIGNMENT.match(word.plain):
            if assignment[1] in integers:
                restrict(word.own_places, INTEGER)
            elif assignment[1] in run_variables:
                restrict(word.own_places, CODE)
                run_variables.update(word.variables)
