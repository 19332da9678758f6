"""Validating a document against its spec, with error messages that an analyst can act on."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tasks.documents.errors import DefinitionError, Path, Place
from workspaces.errors import suggestion
from workspaces.spec import Spec

MAX_ERRORS = 20
AnySpec = TypeVar("AnySpec", bound=Spec)
Document = Mapping[str, Any]

EXPECTED = {
    "string_type": "must be a text. In a file, put quotes around a text that starts with [ or {{",
    "tuple_type": "must be a list, such as [a, b]",
    "dict_type": "must be a mapping, such as {{name: value}}",
    "model_type": "must be a mapping of keys to values",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_parsing_size": "is too large",
    "int_from_float": "must be a whole number",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "string_too_long": "may have at most {max_length:,} characters",
    "too_long": "is too long: the limit is {max_length:,}",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
    "missing": "is missing",
}


def validated(kind: type[AnySpec], document: AnySpec | Document, place: Place = Place()) -> AnySpec:  # noqa: B008
    """Return the spec for a document that has the workspace file's keys, or raise DefinitionError."""
    if isinstance(document, kind):
        return document
    try:
        return kind.model_validate(document, by_name=False)
    except ValidationError as error:
        raise definition_error_from(kind, error, place) from None


def only_key(spec: Spec, keys: Collection[str], what: str) -> str:
    """Return the one key of `keys` that the spec has. Raise if it has none or several."""
    present = [key for key in keys if getattr(spec, key) is not None]
    if len(present) != 1:
        choices, found = (", ".join(key.rstrip("_") for key in names) for names in (keys, present))
        raise ValueError(f"{what} has exactly one of {choices}. This one has {found or 'none'}.")
    return present[0]


def definition_error_from(kind: type[Spec], error: ValidationError, place: Place) -> DefinitionError:
    # A misspelt key is the cause of the missing one, so it comes first.
    details = sorted(error.errors(include_url=False), key=lambda detail: detail["type"] != "extra_forbidden")
    first, *others = (
        DefinitionError(place.at(*path_of(detail)), explain(kind, detail)) for detail in details[:MAX_ERRORS]
    )
    return DefinitionError(first.place, first.problem, others)


def path_of(detail: ErrorDetails) -> Path:
    return tuple(step for step in detail["loc"] if step not in ("[key]", "[text]", "[each]"))


def explain(kind: type[Spec], detail: ErrorDetails) -> str:
    path, context, given = path_of(detail), detail.get("ctx", {}), detail["input"]
    if detail["type"] == "value_error":
        return str(context["error"])
    if detail["type"] == "extra_forbidden":
        return unknown_key(str(path[-1]), keys_at(kind, path[:-1]))
    subject = next((step for step in reversed(path) if isinstance(step, str)), "The document")
    if path and isinstance(path[-1], int):
        subject = f"Entry {path[-1] + 1} of {subject}"
    if detail["type"] not in EXPECTED:
        return f"{subject}: {detail['msg']}."
    found = f" It is {given!r}." if isinstance(given, str) and len(given) <= 80 else ""
    return f"{subject} {EXPECTED[detail['type']].format(**context)}.{found}"


def unknown_key(key: str, known: list[str]) -> str:
    advice = suggestion(key, known) or f" The keys here are {', '.join(known)}."
    return f"There is no key {key[:80]!r} here.{advice}"


def keys_at(kind: type[Spec], path: Path) -> list[str]:
    steps = iter(path)
    for step in steps:
        annotation = {field.alias or name: field for name, field in kind.model_fields.items()}[str(step)].annotation
        kind = next(specs_in(annotation))
        if {dict, tuple} & {getattr(option, "__origin__", None) for option in (annotation, *get_args(annotation))}:
            next(steps, None)
    return [field.alias or name for name, field in kind.model_fields.items()]


def specs_in(annotation: Any) -> Iterator[type[Spec]]:
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        yield annotation
    for argument in get_args(annotation):
        yield from specs_in(argument)
