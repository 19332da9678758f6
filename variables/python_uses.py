"""Finds the text in Python code that is interpreted again: as a format or as SQL."""

import ast
from collections.abc import Iterator

_FORMATTERS = ("format", "format_map")


class Uses:
    def __init__(self, tree: ast.Module) -> None:
        self.format_marks: dict[ast.expr, str] = {}
        self.sql: set[ast.expr] = set()
        for node in ast.walk(tree):
            match node:
                case ast.BinOp(left=text, op=ast.Mod()):
                    self.format_marks |= dict.fromkeys(_pieces(text), "%")
                case ast.Attribute(value=text, attr=method) if method in _FORMATTERS:
                    self.format_marks |= dict.fromkeys(_pieces(text), "{}")
                case ast.Call(func=ast.Name(id="query"), args=[text]) if not _defines_query(tree):
                    self.sql.update(_pieces(text))


def _defines_query(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.FunctionDef) and node.name == "query" for node in tree.body)


def _pieces(text: ast.expr) -> Iterator[ast.expr]:
    """The expressions whose text becomes part of this one's."""
    match text:
        case ast.JoinedStr(values=parts):
            yield from parts
        case ast.BinOp(left=first, op=ast.Add(), right=second) | ast.IfExp(body=first, orelse=second):
            yield from _pieces(first)
            yield from _pieces(second)
        case ast.BinOp(left=template, op=ast.Mod()):
            yield from _pieces(template)
        case ast.Call(func=ast.Attribute(value=template, attr=method)) if method in _FORMATTERS:
            yield from _pieces(template)
        case _:
            yield text
