"""Static checks of values: a Local's value, a default, a call's argument and the names in a loop."""

import re
from collections.abc import Iterable, Iterator

from django.utils import timezone

from tasks.definition.inspection import CodeProblem
from tasks.definition.scope import Names
from variables.dates import RunTimes
from variables.dtp_parameters import check_value
from variables.expressions import expand, is_date_format, referenced_names
from variables.placeholders import Value, line_and_column
from variables.scope import BIZDATE
from variables.spec import DtpParameterSpec, ParameterSpec
from workspaces.errors import Refusal, suggestion


def is_fixed(text: str) -> bool:
    return "${" not in text and "$[" not in text


def static_value(names: Names, name: str, parameter: ParameterSpec) -> Value:
    """Return what is known about a parameter's value at editing time."""
    variable = names.catalog.globals.get(name) if parameter.type == "global" else None
    text = name if parameter.type == "workspace_name" else parameter.value
    known = text if text is not None and is_fixed(text) else None
    return Value(known, parameter.insert_as, secret=bool(variable and variable.kind == "secret"))


def gives_a_day(names: Names, parameter: ParameterSpec) -> bool:
    """Return whether the parameter's own value is a date as SQL writes it, in every run."""
    try:
        text = expand(parameter.value or "", RunTimes.at(timezone.now(), names.catalog.workspace.timezone), None)
    except Refusal:
        return False
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text))


def globals_among(names: Names, referred: Iterable[str]) -> set[str]:
    return {name for name in referred if name not in names.own and name in names.catalog.globals}


def unresolved(names: Names, name: str, text: str) -> CodeProblem:
    nearest = names.catalog.hint(name, names.own, names.catalog.globals, names.catalog.workspace_names, [BIZDATE])
    advice = nearest or " Give it a value, or declare it as a parameter of the DTP."
    offset = max(text.find(f"${{{name}}}"), 0)
    return CodeProblem(f"Nothing gives ${{{name}}} a value.{advice}", *line_and_column(text, offset))


def inspect_references(names: Names, referred: Iterable[str], text: str) -> Iterator[CodeProblem]:
    """Check that each name is in the run's scope, is a workspace, or is a global without permission control."""
    catalog = names.catalog
    for name in referred:
        if name in names.own or name in catalog.workspace_names:
            continue
        if name in catalog.globals and catalog.globals[name].controlled:
            yield CodeProblem(
                f"The global variable {name} is controlled, so only a parameter of the type Global reads it."
            )
        elif not catalog.is_global(name) and not names.may_be_in_scope(name):
            yield unresolved(names, name, text)


def inspect_value(names: Names, text: str) -> tuple[set[str], list[CodeProblem]]:
    """Return the globals that a value refers to, and the value's problems."""
    if text in names.valid_values:
        return names.valid_values[text], []
    catalog, referred = names.catalog, []

    def lookup(name: str) -> str | None:
        is_variable = name in names.own or name in catalog.workspace_names or catalog.is_global(name)
        if not is_variable and is_date_format(name):
            return None
        referred.append(name)
        return ""

    try:
        expand(text, RunTimes.at(timezone.now(), catalog.workspace.timezone), lookup)
        problems = list(inspect_references(names, referred, text))
    except Refusal as refusal:
        place = re.search(r"at character (\d+)", str(refusal))
        problems = [CodeProblem(str(refusal), *line_and_column(text, int(place[1]) - 1 if place else 0))]
    found = globals_among(names, referred)
    if not problems:
        names.valid_values[text] = found
    return found, problems


def inspect_default(name: str, parameter: DtpParameterSpec) -> Iterator[CodeProblem]:
    if parameter.default is not None and is_fixed(parameter.default):
        try:
            check_value(name, parameter.default, parameter.type, parameter.choices)
        except Refusal as refusal:
            yield CodeProblem(f"The default does not fit. {refusal}")


def inspect_parameter(names: Names, name: str, parameter: ParameterSpec) -> Iterator[CodeProblem]:
    value = parameter.value
    if value is not None and name in names.dtp.head.parameters and f"${{{name}}}" not in value:
        yield CodeProblem(f"Its own value hides the DTP parameter {name}. Clear the value to use the DTP's.")
    if parameter.type == "workspace_name" and name not in names.catalog.workspace_names:
        advice = suggestion(name, names.catalog.workspace_names)
        yield CodeProblem(f"{name} is neither this workspace nor one that shares a dataset with it.{advice}")
    if parameter.insert_as == "sql" and (value is None or not all(map(is_date_format, referenced_names(value)))):
        yield CodeProblem("Insert as sql is only for a Local with a value of its own that refers to no other variable.")
