"""Finds out how far each value can get in a shell script, and restricts those that may reach more than data."""

import re
from collections import Counter
from itertools import takewhile

from variables.bash.builtins import ASSIGNMENT, DECLARATIONS, builtin, restrict_arguments
from variables.bash.commands import CommandReader
from variables.bash.places import EVALUATED, Command, Word, kept_rule, restrict, role_rule
from variables.programs import PRINTERS, Invocation, Role, invocation, names, starts_code

_CONSUMERS = names("query setv write")
_PRINTERS = PRINTERS | names(": [ [[ case literal")
_CODE_VARIABLES = re.compile(r"(PS4|BASH_ENV|ENV|PROMPT_COMMAND|BASH_ALIASES|BASH_CMDS|LD_\w+)(\[.*\])?\+?=")
_FIXED_VARIABLES = names("$ # ? HOME TMPDIR RANDOM LINENO")
_QUOTED = re.compile(r"""(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")


def restrict_places(reader: CommandReader) -> None:
    """Adds to each place the rules of its own command, and those of every command that it could be passed on to."""
    _Reach(reader).restrict()


class _Reach:
    """A value is either used up by its own command, or kept: in a variable, a file, a pipe or a function's arguments.

    Kept values are not followed one by one. Each must be fit for the least safe use that the script makes of any text
    that is not fixed.
    """

    def __init__(self, reader: CommandReader) -> None:
        self.reader = reader
        self.calls = {command: self._invocation(command) for command in reader.commands if _from_program(command)}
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
            reader, [(call.program, _from_program(command)[call.start + 1 :]) for command, call in self.calls.items()]
        )
        used_up = {
            place
            for command in self.calls
            if self._uses_up(command)
            for word in (*_from_program(command), *command.fed)
            for place in word.own_places
        }
        # Bash keeps the last argument, the last command and the last match in variables of its own.
        if re.search(r"\$\{?_\b|\bBASH_(?!SOURCE|VERSION)|\$\{\w+:?=|\bBASH_XTRACEFD", reader.code):
            used_up.clear()
        kept = [place for place in reader.places if place not in used_up]
        if self.exposure:
            restrict(kept, kept_rule(self.exposure, self.exposed_by))
        if reader.evaluates_variables:
            # After x=${v}, $((x + 1)) evaluates the value, and runs what stands in a subscript.
            restrict(kept, EVALUATED)

    def _invocation(self, command: Command) -> Invocation:
        words = [word.plain for word in _from_program(command)]
        if words[0] in self.reader.functions:
            return Invocation(words[0], [Role.PROGRAM, *[Role.DATA] * len(words[1:])])
        call = invocation(words)
        if inner := builtin(words[call.start :]):
            return Invocation(inner.program, call.roles[: call.start] + inner.roles, inner.is_known, start=call.start)
        return call

    def _check(self, command: Command, call: Invocation) -> None:
        # Where some arguments are not data, a variable that is split into words could shift into their place.
        can_shift = any(role in (Role.UNKNOWN, Role.CODE) for role in call.roles) and call.program not in PRINTERS
        for word, role in zip(_from_program(command), call.roles, strict=True):
            self._use(word, role, call.program)
            if can_shift and self._varies(word.variables) and "$" in _QUOTED.sub("", word.text):
                self._expose(Role.UNKNOWN, call.program)
        if call.code_from == "input":
            for word in command.fed:
                self._use(word, Role.CODE, call.program)
            if command.piped_from:
                self._expose(Role.CODE, call.program)
            elif not command.fed or any(starts_code(word.text) for word in command.fed):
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
        """The variables that cannot hold a value: each mention of their name assigns text that holds none."""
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

    def _uses_up(self, command: Command) -> bool:
        """Whether what the command is given can end up only in the log or the database."""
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
        return self._uses_up(following) and self.calls[following].code_from != "input"

    def _may_write_values(self) -> bool:
        return any(
            # An inner script can print what it finds in the environment.
            word.places or self._varies(word.variables) or (Role.CODE in call.roles and not call.code_from)
            for command, call in self.calls.items()
            if call.program not in DECLARATIONS and not self._uses_up(command)
            for word in (*_from_program(command), *command.fed)
        )


def _from_program(command: Command) -> list[Word]:
    return command.words[len(list(takewhile(lambda word: ASSIGNMENT.match(word.text), command.words))) :]
