"""Redirects qualified table names to another schema, for debug runs."""

from collections.abc import Collection, Iterator

from variables.placeholders import Edit, apply_edits
from variables.sql.filled import Filled
from variables.sql.layers import Layer
from variables.sql.lexer import Token, key_at
from variables.sql.names import as_name


def requalify(filled: Filled, schema: str, tables: Collection[str], to_schema: str) -> Filled:
    """Change `schema.table` to `to_schema.table` for these tables, also in bodies and EXECUTE commands."""
    if schema not in filled.text.lower():
        return filled
    edits = tuple(
        Edit(start, end, as_name(to_schema)) for start, end in _uses(Layer.whole(filled.text), schema, tables)
    )
    return Filled(apply_edits(filled.text, edits), filled, edits)


def _uses(layer: Layer, schema: str, tables: Collection[str]) -> Iterator[tuple[int, int]]:
    tokens = layer.tokens
    names = [*(_name(layer, token) for token in tokens), "", ""]
    # With a table or alias that is named like the schema, sales.orders can also be its column.
    shadowed = any(name == schema and key_at(tokens, index + 1) != "." for index, name in enumerate(names))
    for index, token in enumerate(tokens):
        if names[index] == schema and key_at(tokens, index + 1) == "." and names[index + 2] in tables:
            if not shadowed or index in layer.tables or key_at(tokens, index + 3) == ".":
                yield layer.offsets[token.start], layer.offsets[token.end]
        elif (index in layer.roles or _is_regclass(tokens, index)) and (inner := layer.inner(token, None)):
            yield from _uses(inner, schema, tables)


def _name(layer: Layer, token: Token) -> str:
    return layer.text[token.inside] if token.kind in ("quoted", "coded_name") else token.key


def _is_regclass(tokens: list[Token], index: int) -> bool:
    return tokens[index].kind == "string" and (key_at(tokens, index + 1), key_at(tokens, index + 2)) == (
        "::",
        "regclass",
    )
