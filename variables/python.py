"""Substitutes values into Python code. They become constants in the syntax tree, so they are never parsed."""

import ast
import io
import marshal
import re
import tokenize
import warnings
from collections.abc import Container, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import accumulate
from secrets import token_hex

from variables.masking import MASK
from variables.placeholders import NUMBER, Placeholder, Value, apply_edits, names_of, scan
from variables.programs import PLAIN, PLAIN_ONLY, Role
from variables.python_data_flow import DataFlow
from variables.python_uses import Uses
from variables.query_values import QueryValues
from variables.script import Script, refused, text_of, unix_lines
from workspaces.errors import Refusal

FILENAME = "<script>"
_PASS_SEPARATELY = (
    "Keep the code fixed, and pass the value separately: "
    """subprocess.run(["sh", "-c", 'program "$1"', "sh", value])."""
)


def find_names(code: str, listed: Container[str] = ()) -> list[str]:
    """Return the parameters that the code uses, in order of appearance."""
    return names_of(_outside_comments(unix_lines(code), listed))


def fill(code: str, values: Mapping[str, Value]) -> Script:
    """Compile the code with its values. A placeholder without a value is left unchanged."""
    code = unix_lines(code)
    filler = _Filler(code, [found for found in _outside_comments(code, values) if found.name in values], values)
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = compile(filler.tree(), FILENAME, "exec", dont_inherit=True, optimize=0)
    except (SyntaxError, ValueError) as error:
        line = f" (line {error.lineno})" if isinstance(error, SyntaxError) and error.lineno else ""
        raise Refusal(f"{type(error).__name__}: {error.args[0]}{line}") from None
    except (RecursionError, MemoryError):
        raise Refusal("The Python code is nested too deeply. Split its longest expression.") from None
    return Script(code, marshal.dumps(compiled), filler.shown(), filler.queried)


def _outside_comments(code: str, listed: Container[str]) -> list[Placeholder]:
    placeholders = list(scan(code, listed))
    if not placeholders or "#" not in code:
        return placeholders
    masked = apply_edits(code, ((found.start, found.end, "_" * (found.end - found.start)) for found in placeholders))
    line_starts = [0, *accumulate(len(line) + 1 for line in masked.split("\n"))]
    commented: set[int] = set()
    # Unfinished scripts can be saved too, so everything after a syntax error counts as code.
    with suppress(tokenize.TokenError, SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for token in tokenize.generate_tokens(io.StringIO(masked.replace("\0", " ")).readline):
            if token.type == tokenize.COMMENT:
                start = line_starts[token.start[0] - 1] + token.start[1]
                commented.update(range(start, start + len(token.string)))
    return [found for found in placeholders if found.start not in commented]


class _Filler(ast.NodeTransformer):
    """Parses the code with a unique name in place of each placeholder, then replaces the names with values."""

    def __init__(self, code: str, placeholders: list[Placeholder], values: Mapping[str, Value]) -> None:
        self.code, self.values = code, values
        prefix = f"_{token_hex(8)}_"
        self.stand_in = re.compile(rf"{prefix}\d+_")
        self.placeholders = {f"{prefix}{index}_": found for index, found in enumerate(placeholders)}
        self.spellings: dict[Placeholder, str] = {}
        self.queried = QueryValues(values)

    def tree(self) -> ast.Module:
        edits = ((found.start, found.end, name) for name, found in self.placeholders.items())
        tree = ast.parse(apply_edits(self.code, edits), FILENAME)
        if self.placeholders:
            self.uses, self.data_flow = Uses(tree), DataFlow(tree, self.stand_in)
            self.visit(tree)
        for found in self.placeholders.values():
            if found not in self.spellings:
                advice = "Put it in a string, or use it alone as a value."
                raise refused(self.code, found, f"is used where Python expects a name, not a value. {advice}")
        return tree

    def shown(self) -> str:
        edits = (
            (found.start, found.end, MASK if self.values[found.name].secret else spelling)
            for found, spelling in self.spellings.items()
        )
        return apply_edits(self.code, edits)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        found = self.placeholders.get(node.id)
        if not found or not isinstance(node.ctx, ast.Load):
            return node
        text = self._text(found, node, is_pasted=False)
        value = self._number(found, text) if NUMBER.fullmatch(text) else text
        self.spellings[found] = repr(value)
        return ast.copy_location(
            ast.Constant(self.queried.stand_in(found.name) if node in self.uses.sql else value), node
        )

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if isinstance(node.value, str):
            node.value = self._filled(node.value, node)
        elif isinstance(node.value, bytes):
            literal = node.value.decode(errors="surrogateescape")
            node.value = self._filled(literal, node).encode(errors="surrogateescape")
        return node

    def _filled(self, literal: str, node: ast.Constant) -> str:
        """Return the literal with its values. In a format string, a value's % or braces are doubled to stay text."""
        doubled = {ord(mark): mark * 2 for mark in self.uses.format_marks.get(node, "")}

        def value(match: re.Match[str]) -> str:
            found = self.placeholders[match[0]]
            text = self._text(found, node, is_pasted=match[0] != literal).translate(doubled)
            self.spellings[found] = "".join(f"\\{char}" if char in "'\"" else repr(char)[1:-1] for char in text)
            return self.queried.stand_in(found.name).translate(doubled) if node in self.uses.sql else text

        return self.stand_in.sub(value, literal)

    def _text(self, found: Placeholder, node: ast.expr, is_pasted: bool) -> str:
        text = text_of(self.code, found, self.values)
        role = Role.DATA if NUMBER.fullmatch(text) else self.data_flow.role(node, is_pasted)
        if role >= Role.CODE:
            raise refused(self.code, found, f"is used in text that Python or a shell runs as code. {_PASS_SEPARATELY}")
        if role == Role.UNKNOWN and not re.fullmatch(PLAIN, text):
            consumer = self.data_flow.runner or self.data_flow.package or "a program"
            advice = (
                _PASS_SEPARATELY
                if consumer != self.data_flow.package
                else "Pass it as a separate argument, not inside a string."
            )
            raise refused(self.code, found, f"may reach {consumer}, which can run it as code, {PLAIN_ONLY} {advice}")
        return text

    def _number(self, found: Placeholder, text: str) -> int | float:
        with suppress(ValueError):
            return int(text)
        with suppress(InvalidOperation):
            if Decimal(repr(float(text))) == Decimal(text):
                return float(text)
        advice = f'Write "${{{found.name}}}" for text, or Decimal("${{{found.name}}}").'
        raise refused(self.code, found, f"is a number that a float cannot hold exactly. {advice}")
