"""The part of the definition schema that describes parameters, outputs and Set Variables."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from variables.placeholders import NAME, InsertAs
from workspaces.spec import Exact, Spec, Text, documented

MAX_LOCAL_VALUE = 258

ParameterType = Literal["local", "global", "workspace_name", "cross_node", "non_variable"]
VariableScope = Literal["parent", "grandparent", "root", "workspace"]


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not a valid variable name. Use 1 to 32 letters, digits or underscores.")
    return name


Name = Annotated[str, AfterValidator(check_name), documented(NAME.pattern)]


class ParameterSpec(Spec):
    """An input parameter of an activity, or a task parameter of a template."""

    type: ParameterType = "local"
    value: Exact | None = Field(default=None, max_length=MAX_LOCAL_VALUE, description="None inherits from the scope.")
    insert_as: InsertAs | None = None
    source: Exact | None = Field(default=None, alias="from", description="The upstream activity of a Cross-node.")
    output: Exact | None = None

    @model_validator(mode="after")
    def check_fits_type(self) -> Self:
        if self.value is not None and self.type != "local":
            raise ValueError(f"Only a Local has a value of its own, and this is a {self.type}.")
        if self.type == "cross_node" and not (self.source and self.output):
            raise ValueError(
                "A Cross-node parameter names an upstream activity (from) and one of its outputs (output)."
            )
        if self.type != "cross_node" and (self.source or self.output):
            raise ValueError("Only a parameter of the type cross_node has from and output.")
        return self


class DtpParameterSpec(Spec):
    default: Exact | None = Field(default=None, description="If None, a launch or a call must supply a value.")
    type: Literal["text", "number", "date"] = "text"
    choices: tuple[Exact, ...] = Field(default=(), max_length=1000)


class OutputSpec(Spec):
    default: Exact | None = None
    description: Exact = Field(default="", max_length=128)


class FieldSpec(Spec):
    """One row of Set Variables."""

    field: Exact
    variable: Name
    scope: VariableScope = "root"
    default: Exact | None = None
    format: Exact = ""


class SetVariablesSpec(Spec):
    name: Exact = ""
    query: Text = ""
    apply_formatting: bool = True
    fields: tuple[FieldSpec, ...] = Field(default=(), max_length=1000)
