"""Resolves each parameter's value and origin. Planning and execution differ only in their Scope."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from variables.dates import RunTimes
from variables.dtp_parameters import check_value
from variables.expressions import UnknownName, expand
from variables.placeholders import Value
from variables.spec import DtpParameterSpec, ParameterSpec
from workspaces.errors import IF_TAKEN_BACK, Refusal, suggestion

BIZDATE = "bizdate"
SCOPE_DEPTH = {"parent": 1, "grandparent": 2, "root": None, "workspace": None}
"""How many DTPs, counted outward from the one that sets it, see a variable of each scope. None means all."""


@dataclass(frozen=True, slots=True)
class Variable:
    text: str | None
    """None while planning, for a value that is known only later."""
    origin: str
    globals_used: tuple[str, ...] = ()
    """The globals that the value is derived from. A user needs permission for all of them to see it."""
    secret: bool = False
    controlled: bool = False
    chosen: bool = False
    """True if a launch or a call supplied the value."""
    run: int | None = None
    """The id of the earlier run that supplied the value."""
    warning: str = ""


LATER = Variable(None, "known only later")


class Unresolved(Refusal):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class Scope(ABC):
    times: RunTimes

    @abstractmethod
    def inherited(self, name: str) -> Variable | None:
        """Return the variable from the loop pass, the DTP, its callers or the stored variables."""

    @abstractmethod
    def schema(self, workspace: str) -> str | None: ...

    @abstractmethod
    def stored_global(self, name: str) -> Variable | None: ...

    def cross_node(self, source: str, output: str) -> Variable:
        return LATER

    def known_names(self) -> Iterable[str]:
        """Return the names to suggest when a name is not found."""
        return ()

    def global_variable(self, name: str) -> Variable | None:
        return Variable(self.times.bizdate, "built-in global") if name == BIZDATE else self.stored_global(name)

    def workspace_name(self, name: str) -> Variable | None:
        return Variable(schema, "workspace name") if (schema := self.schema(name)) else None

    def referenced(self, name: str) -> Variable | None:
        """Return the variable that `${name}` in a value refers to. Raise if it is a controlled global."""
        found = self.inherited(name) or self.workspace_name(name) or self.global_variable(name)
        if found and found.controlled:
            raise Refusal(
                f"The global {name} is under permission control, so a value cannot refer to it. "
                "Use it in the code, as a parameter of the type Global."
            )
        return found

    def unresolved(self, name: str, problem: str) -> Unresolved:
        return Unresolved(name, f"{problem}{suggestion(name, set(self.known_names()) - {name})}")

    def expanded(self, text: str, origin: str, refuse_references: str = "") -> Variable:
        """Return a variable for the author's text, with its date expressions and references filled in."""
        if "$" not in text:
            return Variable(text, origin)
        used: list[Variable] = []

        def lookup(name: str) -> str | None:
            if (found := self.referenced(name)) is None:
                return None
            if refuse_references:
                raise Refusal(refuse_references)
            used.append(found)
            return found.text or ""

        try:
            result = expand(text, self.times, lookup)
        except UnknownName as unknown:
            raise self.unresolved(unknown.name, str(unknown)) from None
        is_known = all(each.text is not None for each in used)
        return Variable(result if is_known else None, f"{origin} {text}", source_globals(used))


def source_globals(variables: Iterable[Variable]) -> tuple[str, ...]:
    return tuple(sorted({name for variable in variables for name in variable.globals_used}))


def resolve(name: str, spec: ParameterSpec, scope: Scope) -> Variable:
    """Return the value of an input parameter of any type except Non-variable."""
    raw_sql = f"{name} is inserted as sql, which is allowed only for a Local whose own value refers to no variable."
    if spec.insert_as == "sql" and spec.value is None:
        raise Refusal(raw_sql)
    if spec.value is not None:
        try:
            return scope.expanded(spec.value, "local", raw_sql if spec.insert_as == "sql" else "")
        except Unresolved:
            raise
        except Refusal as refusal:
            raise Refusal(f"In the value of {name}: {refusal}") from None
    if spec.source and spec.output:
        return scope.cross_node(spec.source, spec.output)
    if spec.type == "global":
        found, problem = scope.global_variable(name), f"There is no global variable {name}."
    elif spec.type == "workspace_name":
        found, problem = (
            scope.workspace_name(name),
            f"No workspace {name} shares a dataset with this one. {IF_TAKEN_BACK}",
        )
    else:
        # A workspace may have begun to share with this one after the name got its type.
        found = scope.inherited(name) or scope.workspace_name(name)
        problem = f"${{{name}}} has no value: it has none of its own, and the run has no variable of that name."
    if found is None:
        if spec.type == "local" and scope.global_variable(name):
            problem += " To use the global of that name, set the parameter's type to Global."
        raise scope.unresolved(name, problem)
    return found


def values_for_code(variables: Mapping[str, Variable], specs: Mapping[str, ParameterSpec]) -> dict[str, Value]:
    return {
        name: Value(variable.text, specs[name].insert_as if name in specs else None, variable.secret)
        for name, variable in variables.items()
    }


def resolve_references(names: Iterable[str], scope: Scope, place: str) -> dict[str, Variable]:
    """Resolve the names in a loop's SQL, which has no parameters of its own."""
    found = {}
    for name in names:
        if (variable := scope.referenced(name)) is None:
            raise scope.unresolved(name, f"${{{name}}} in {place} has no value.")
        found[name] = variable
    return found


class Layer(Scope):
    """A scope that adds variables to an outer one: those of a loop pass, or a DTP's parameters so far."""

    def __init__(self, outer: Scope, variables: Mapping[str, Variable]) -> None:
        self.outer, self.variables, self.times = outer, variables, outer.times

    def inherited(self, name: str) -> Variable | None:
        return self.variables.get(name) or self.outer.inherited(name)

    def schema(self, workspace: str) -> str | None:
        return self.outer.schema(workspace)

    def stored_global(self, name: str) -> Variable | None:
        return self.outer.stored_global(name)

    def cross_node(self, source: str, output: str) -> Variable:
        return self.outer.cross_node(source, output)

    def known_names(self) -> Iterable[str]:
        return [*self.variables, *self.outer.known_names()]


def start_parameters(
    dtp: str, declared: Mapping[str, DtpParameterSpec], given: Mapping[str, Variable], outer: Scope, *, is_call: bool
) -> dict[str, Variable]:
    """Return the parameters that a DTP starts with. A default may refer to the others, in any order."""
    values = dict(given)

    def resolve_parameter(name: str, pending: tuple[str, ...]) -> None:
        spec = declared[name]
        if name in values:
            return
        if is_call and (inherited_value := outer.inherited(name)):
            values[name] = inherited_value
            return
        if spec.default is None:
            raise Refusal(f"The parameter {name} of {dtp} has no default. Give it a value.")
        for other in re.findall(r"\$\{(\w+)\}", spec.default):
            if other in pending:
                raise Refusal(f"The defaults of {name} and {other} in {dtp} refer to each other.")
            if other in declared and other != name:
                resolve_parameter(other, (*pending, name))
        values[name] = Layer(outer, values).expanded(spec.default, f"default of {dtp}")

    for name in given.keys() - declared.keys():
        raise Refusal(f"{dtp} has no parameter {name}.{suggestion(name, declared)}")
    for name, spec in declared.items():
        resolve_parameter(name, ())
        if (text := values[name].text) is not None:
            check_value(name, text, spec.type, spec.choices)
    return {name: values[name] for name in declared}


def call_arguments(caller: str, arguments: Mapping[str, str], scope: Scope) -> dict[str, Variable]:
    return {name: replace(scope.expanded(text, f"call {caller}"), chosen=True) for name, text in arguments.items()}


def launch_arguments(arguments: Mapping[str, str]) -> dict[str, Variable]:
    return {name: Variable(text, "launch", chosen=True) for name, text in arguments.items()}
