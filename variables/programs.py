"""Describes how programs use their arguments. A program that is not listed here is assumed to be unsafe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from variables.placeholders import NUMBER


class Role(IntEnum):
    """How a program may use a text, from the safest use to the least safe."""

    DATA = 0
    UNKNOWN = 1
    CODE = 2
    PROGRAM = 3


DATE = r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?"
PLAIN = rf"(\w[\w.-]*)?|{NUMBER.pattern}|{DATE}"
"""Text that cannot end a quote, add a command or begin an option, in any language."""
PLAIN_ONLY = "so it must be a number, a date or one word of letters, digits, dots, hyphens and underscores."


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PRINTERS = names("""
    b2sum base32 base64 basename cat cksum cmp column comm cut date dirname du echo egrep expand expr false fgrep fmt
    fold grep head hexdump id join ls md5sum nl nproc od paste printf pwd readlink realpath rev seq sha1sum sha224sum
    sha256sum sha384sum sha512sum sleep stat tac tail test tr true tsort uname unexpand wc which whoami yes zcat
""")
"""These programs run nothing, and write only to their output."""
_WRITERS = names("""
    bunzip2 bzip2 chmod cp csplit dd diff gunzip gzip iconv ln mkdir mkfifo mktemp mv printenv rm rmdir shuf tee touch
    truncate uniq unxz unzip xxd xz
""")
# For each tool: the arguments that make it run something, and the options that are followed by data.
_TOOLS = {
    "find": (r"-(exec|ok).*", r".* -i?(name|path|regex)"),
    "jq": (r"(?!)", r".* --arg(json)? \S+"),
    "sed": (r"-\w*f.*|--fi.*|(?!-\w+$)(.*[^a-zA-Z])?[gpiImM]*e[gpiImM]*([^a-zA-Z].*)?", r"(?!)"),
    "sort": (r"--co.*", r".* -[to]"),
    "split": (r"--f.*", r"(?!)"),
}
# For each program that starts another: its options without an argument, and those with one.
_WRAPPERS = {
    "builtin": (r"(?!)", r"(?!)"),
    "command": (r"-p", r"(?!)"),
    "env": (r"-i|\w+=.*", r"-u"),
    "exec": (r"-[cl]", r"-a"),
    "nice": (r"-n?\d+", r"-n"),
    "nohup": (r"(?!)", r"(?!)"),
    "stdbuf": (r"-[ioe]\w+", r"-[ioe]"),
    "timeout": (r"-v|-[sk]\w+|--(foreground|preserve-status|verbose|(signal|kill-after)=\w+)", r"-[sk]"),
    "xargs": (r"-[0rtx]+|-[dILnP].+", r"-[dILnP]"),
}
_SHELL = (r"[-+][a-np-zA-NP-Z]+|--(norc|noprofile|posix)?", r"[-+][a-zA-Z]*[oO]")
_PYTHON = (r"-[BEIOSbcdqsuv]+", r"-[WX]")
_AWK = (r"-F.+|-v\w+=.*", r"-[Fv]")
_INTERPRETERS = {"bash": _SHELL, "sh": _SHELL, "dash": _SHELL, "python": _PYTHON, "python3": _PYTHON}
_STARTS_CODE = re.compile(
    r"\b(eval|exec\w*|system|popen|subprocess|source|xargs|(ba|da)?sh)\b|(^|[;&|(\n])\s*\"?\$(?!\()"
)


@dataclass(frozen=True)
class Invocation:
    program: str
    """The program that finally runs, after any `timeout` or `env`."""
    roles: list[Role]
    """The role of each word, the program's name included."""
    is_known: bool = True
    """False if the program may also run code from its input, its environment or a file."""
    code_from: Literal["input", "file"] | None = None
    start: int = 0
    """The index of the program's name."""


def starts_code(code: str) -> bool:
    """Return whether an inner script visibly runs further code. If not, it is trusted to treat data as data."""
    return bool(_STARTS_CODE.search(code))


def invocation(words: Sequence[str]) -> Invocation:
    """Return the program that a command line runs, and the role of each of its words."""
    program, arguments = re.sub(r"^(/usr)?/bin/", "", words[0]), words[1:]
    if program in PRINTERS or program in _WRITERS:
        return Invocation(program, [Role.PROGRAM, *[Role.DATA] * len(arguments)])
    if program in _WRAPPERS:
        return _wrapped(program, arguments)
    if program in _INTERPRETERS:
        return _interpreted(program, arguments)
    if program in ("awk", "gawk", "mawk"):
        return _awk(program, arguments)
    if program in _TOOLS and not any(re.fullmatch(_TOOLS[program][0], each, re.DOTALL) for each in arguments):
        before = (" ".join(["", *words[max(0, index - 2) : index]]) for index in range(1, len(words)))
        roles = [Role.DATA if re.fullmatch(_TOOLS[program][1], each) else Role.UNKNOWN for each in before]
        return Invocation(program, [Role.PROGRAM, *roles])
    return _unknown(program, arguments)


def _unknown(program: str, arguments: Sequence[str]) -> Invocation:
    return Invocation(program, [Role.PROGRAM, *[Role.UNKNOWN] * len(arguments)], is_known=False)


def _count_options(arguments: Sequence[str], alone: str, with_argument: str) -> int:
    count = 0
    while count < len(arguments):
        if re.fullmatch(with_argument, arguments[count]):
            count += 2
        elif re.fullmatch(alone, arguments[count], re.DOTALL):
            count += 1
        else:
            break
    return min(count, len(arguments))


def _wrapped(program: str, arguments: Sequence[str]) -> Invocation:
    # The first operand of timeout is the duration.
    count = _count_options(arguments, *_WRAPPERS[program]) + (program == "timeout")
    own = [Role.DATA if re.match(r"\w+=", each) else Role.UNKNOWN for each in arguments[:count]]
    if count >= len(arguments) or (program == "command" and arguments[0] in ("-v", "-V")):
        return Invocation(program, [Role.PROGRAM, *[Role.UNKNOWN] * len(arguments)])
    if any(each.startswith("-") for each in arguments[count - (program == "timeout") : count + 1]):
        return _unknown(program, arguments)
    inner = invocation(arguments[count:])
    # xargs makes further arguments from its input, and may paste them into code.
    is_known = inner.is_known and (program != "xargs" or inner.program in PRINTERS | _WRITERS)
    return replace(inner, roles=[Role.PROGRAM, *own, *inner.roles], is_known=is_known, start=inner.start + count + 1)


def _interpreted(program: str, arguments: Sequence[str]) -> Invocation:
    count = _count_options(arguments, *_INTERPRETERS[program])
    flags = "".join(each for each in arguments[:count] if re.fullmatch(r"-\w+", each))
    first, *rest = arguments[count:] or ["-"]
    options, data = [Role.PROGRAM, *[Role.UNKNOWN] * count], [Role.DATA] * len(rest)
    if "c" in flags and arguments[count:] and not first.startswith("-"):
        if starts_code(first):
            return Invocation(program, [*options, Role.CODE, *[Role.UNKNOWN] * len(rest)], is_known=False)
        return Invocation(program, [*options, Role.CODE, *data])
    if first in ("-", "/dev/stdin") or ("s" in flags and _INTERPRETERS[program] is _SHELL):
        role = Role.DATA if first == "-" or "--" in arguments[:count] else Role.UNKNOWN
        return Invocation(program, [*options, *[role] * (len(arguments) - count)], code_from="input")
    if first.startswith(("-", "+", "/dev/", "/proc/")):
        return _unknown(program, arguments)
    return Invocation(program, [*options, Role.CODE, *data], code_from="file")


def _awk(program: str, arguments: Sequence[str]) -> Invocation:
    count = _count_options(arguments, *_AWK)
    code, *files = arguments[count:] or ["-"]
    # These are awk's ways to run something.
    if re.search(r"^-|system|@\w|(getline|print)[^;}\n]*(?<!\|)\|(?!\|)|\|&?\s*getline", code):
        return _unknown(program, arguments)
    return Invocation(program, [Role.PROGRAM, *[Role.DATA] * count, Role.UNKNOWN, *[Role.DATA] * len(files)])
