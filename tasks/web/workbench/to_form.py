"""Convert a stored activity to the values of its form."""

from tasks.definition.overrides import pins_of
from tasks.documents.nested_form import Tree, column_values, keyed, optional
from tasks.schema.spec import ActivitySpec, LoadingSpec, OperationSpec
from variables.spec import OutputSpec, ParameterSpec

NESTED = {"description", "enabled", "after", "reads", "parameters", "outputs", "loadings", "operations", "call"}


def activity_values(activity: ActivitySpec) -> Tree:
    values = activity.model_dump(exclude=NESTED) | {
        "pins": " ".join(pins_of(activity)),
        "disabled": not activity.enabled,
        "after": keyed(activity.after),
        "reads": keyed(activity.reads),
        "parameters": {name: parameter_values(each) for name, each in activity.parameters.items()},
        "outputs": keyed(output_values(name, each) for name, each in activity.outputs.items()),
        "loadings": keyed(map(loading_values, activity.loadings)),
        "operations": keyed(map(operation_values, activity.operations)),
    }
    if call := activity.call:
        arguments = {name: optional("value", text) for name, text in call.parameters.items()}
        values["call"] = {"dtp": call.dtp, "parameters": arguments}
    return values


def parameter_values(parameter: ParameterSpec) -> Tree:
    source = f"{parameter.source}:{parameter.output}" if parameter.source else ""
    return {"type": parameter.type, "insert_as": parameter.insert_as, "from": source} | optional(
        "value", parameter.value
    )


def output_values(name: str, output: OutputSpec) -> Tree:
    return {"name": name, "was": name, "description": output.description} | optional("default", output.default)


def loading_values(loading: LoadingSpec) -> Tree:
    own = {"kind": loading.kind, "by_name": not loading.columns, "columns": column_values(loading.columns)}
    return loading.model_dump(exclude={"columns"}) | own | loading.loading().form_values()


def operation_values(spec: OperationSpec) -> Tree:
    arguments = {name: optional("value", text) for name, text in spec.arguments.items()}
    own = {"kind": spec.kind, spec.kind: spec.operation().form_values(), "arguments": arguments}
    return spec.model_dump(exclude_none=True) | own
