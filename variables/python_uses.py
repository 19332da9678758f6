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
                    self.format_marks |= dict.fromkeys(_text_sources(text), "%")
                case ast.Attribute(value=text, attr=method) if method in _FORMATTERS:
                    self.format_marks |= dict.fromkeys(_text_sources(text), "{}")
                case ast.Call(func=ast.Name(id="query"), args=[text]) if not _defines_query(tree):
                    self.sql.update(_text_sources(text))


def _defines_query(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.FunctionDef) and node.name == "query" for node in tree.body)


def _text_sources(text: ast.expr) -> Iterator[ast.expr]:
    """Yield the expressions whose text becomes part of the given expression's text."""
    match text:
        case ast.JoinedStr(values=segments):
            yield from segments
        case ast.BinOp(left=first, op=ast.Add(), right=second) | ast.IfExp(body=first, orelse=second):
            yield from _text_sources(first)
            yield from _text_sources(second)
        case ast.BinOp(left=template, op=ast.Mod()):
            yield from _text_sources(template)
        case ast.Call(func=ast.Attribute(value=template, attr=method)) if method in _FORMATTERS:
            yield from _text_sources(template)
        case _:
            yield text
