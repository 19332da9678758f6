"""Traces where each value can flow in a shell script, and restricts those that could be run as code."""

import re
from collections import Counter
from itertools import takewhile

from variables.bash.builtins import ASSIGNMENT, DECLARATIONS, builtin, restrict_arguments
from variables.bash.commands import CommandReader
from variables.bash.places import EVALUATED, Command, Word, restrict, role_rule, stored_value_rule
from variables.programs import PRINTERS, Invocation, Role, invocation, names, starts_code

_CONSUMERS = names("query setv write")
_PRINTERS = PRINTERS | names(": [ [[ case literal")
_CODE_VARIABLES = re.compile(r"(PS4|BASH_ENV|ENV|PROMPT_COMMAND|BASH_ALIASES|BASH_CMDS|LD_\w+)(\[.*\])?\+?=")
_FIXED_VARIABLES = names("$ # ? HOME TMPDIR RANDOM LINENO")
_QUOTED = re.compile(r"""(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")


def restrict_places(reader: CommandReader) -> None:
    """Add to each place the rules of its own command and of every command that could receive its value."""
    _DataFlow(reader).restrict()


class _DataFlow:
    """Tracks whether a value is consumed by its command or stored in a variable, file, pipe or function argument.

    Stored values are not traced individually. Each must be safe for the most dangerous use that the script makes of
    any text that is not constant.
    """

    def __init__(self, reader: CommandReader) -> None:
        self.reader = reader
        self.calls = {command: self._invocation(command) for command in reader.commands if _program_words(command)}
        self.next_in_pipe = {command.piped_from: command for command in reader.commands}
        self.fixed = self._fixed_variables()
        self.captures_all = reader.captures_groups or any(
            call.program in reader.functions and (command.is_captured or command in self.next_in_pipe)
            for command, call in self.calls.items()
        )
        self.exposure, self.exposed_by = Role.DATA, ""

    def restrict(self) -> None:
        reader = self.reader
        for command in reader.commands:
            for word in command.words:
                if _CODE_VARIABLES.match(word.plain):
                    self._use(word, Role.CODE, word.plain.partition("=")[0])
        for command, call in self.calls.items():
            self._check(command, call)
        if reader.expands_prompts:
            self._expose(Role.CODE, "@P")
        restrict_arguments(
            reader, [(call.program, _program_words(command)[call.start + 1 :]) for command, call in self.calls.items()]
        )
        consumed = {
            place
            for command in self.calls
            if self._consumes(command)
            for word in (*_program_words(command), *command.stdin_words)
            for place in word.own_places
        }
        # Bash keeps the last argument, the last command and the last match in variables of its own.
        if re.search(r"\$\{?_\b|\bBASH_(?!SOURCE|VERSION)|\$\{\w+:?=|\bBASH_XTRACEFD", reader.code):
            consumed.clear()
        stored = [place for place in reader.places if place not in consumed]
        if self.exposure:
            restrict(stored, stored_value_rule(self.exposure, self.exposed_by))
        if reader.evaluates_variables:
            # After x=${v}, $((x + 1)) evaluates the value, and runs any command in a subscript.
            restrict(stored, EVALUATED)

    def _invocation(self, command: Command) -> Invocation:
        words = [word.plain for word in _program_words(command)]
        if words[0] in self.reader.functions:
            return Invocation(words[0], [Role.PROGRAM, *[Role.DATA] * len(words[1:])])
        call = invocation(words)
        if inner := builtin(words[call.start :]):
            return Invocation(inner.program, call.roles[: call.start] + inner.roles, inner.is_known, start=call.start)
        return call

    def _check(self, command: Command, call: Invocation) -> None:
        # Where some arguments are not data, a variable that is split into words could shift into their place.
        can_shift = any(role in (Role.UNKNOWN, Role.CODE) for role in call.roles) and call.program not in PRINTERS
        for word, role in zip(_program_words(command), call.roles, strict=True):
            self._use(word, role, call.program)
            if can_shift and self._varies(word.variables) and "$" in _QUOTED.sub("", word.text):
                self._expose(Role.UNKNOWN, call.program)
        if call.code_from == "input":
            for word in command.stdin_words:
                self._use(word, Role.CODE, call.program)
            if command.piped_from:
                self._expose(Role.CODE, call.program)
            elif not command.stdin_words or any(starts_code(word.text) for word in command.stdin_words):
                self._expose(Role.UNKNOWN, call.program)
        may_run_file = call.code_from == "file" or (call.code_from and command.reads_file)
        if not call.is_known or (may_run_file and self._may_write_values()):
            self._expose(Role.UNKNOWN, call.program)

    def _use(self, word: Word, role: Role, program: str) -> None:
        if role == Role.DATA:
            return
        restrict(word.own_places, role_rule(role, program))
        if self._varies(word.variables):
            # A function such as retry() { "$@"; } runs a command that its caller wrote.
            self._expose(Role.UNKNOWN if word.text == '"$@"' else min(role, Role.CODE), program)
        elif word.variables and role == Role.CODE:
            self._expose(Role.UNKNOWN, program)

    def _expose(self, role: Role, program: str) -> None:
        if role > self.exposure:
            self.exposure, self.exposed_by = role, program

    def _varies(self, variables: list[str]) -> bool:
        return not self.fixed.issuperset(variables)

    def _fixed_variables(self) -> set[str]:
        """Return the variables that are only ever assigned constant text, and so cannot contain a value."""
        assigned: list[tuple[str, list[Word]]] = []
        for command in self.reader.commands:
            if len(command.words) > 3 and command.words[0].text == "for":
                assigned.append((command.words[1].text, command.words[3:]))
            else:
                assigned += [(found[1], [word]) for word in command.words if (found := ASSIGNMENT.match(word.text))]
        mentions = Counter(re.findall(r"(?<![$\w/.-])(?<!\$\{)\w+|(?<=\$\{)\w+(?=:?=)", self.reader.code))
        fixed, found_fixed = {name for name in _FIXED_VARIABLES if not mentions[name]}, Counter[str]()
        for name, words in assigned:
            if not any(word.places or not fixed.issuperset(word.variables) for word in words):
                found_fixed[name] += 1
                if found_fixed[name] == mentions[name] and not re.fullmatch(r"_|REPLY|OPTARG|MAPFILE|\w*PWD", name):
                    fixed.add(name)
        return fixed

    def _consumes(self, command: Command) -> bool:
        """Return whether the command's arguments and input can reach only the log or the database."""
        call = self.calls.get(command)
        if call is None or call.program in self.reader.functions:
            return False
        if call.program in _CONSUMERS:
            return True
        prints = call.program in _PRINTERS or call.code_from or Role.CODE in call.roles
        assigns = call.program == "printf" and any(word.plain.startswith("-v") for word in command.words)
        if not (prints and call.is_known) or assigns or command.is_captured:
            return False
        following = self.next_in_pipe.get(command)
        if following is None:
            return not self.captures_all
        return self._consumes(following) and self.calls[following].code_from != "input"

    def _may_write_values(self) -> bool:
        return any(
            # An inner script can print what it finds in the environment.
            word.places or self._varies(word.variables) or (Role.CODE in call.roles and not call.code_from)
            for command, call in self.calls.items()
            if call.program not in DECLARATIONS and not self._consumes(command)
            for word in (*_program_words(command), *command.stdin_words)
        )


def _program_words(command: Command) -> list[Word]:
    """Return a command's words without the variable assignments before the program's name."""
    return command.words[len(list(takewhile(lambda word: ASSIGNMENT.match(word.text), command.words))) :]
