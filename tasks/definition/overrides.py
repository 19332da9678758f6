"""Keeping an activity's parameters in step with its templates.

An activity stores a copy of each task parameter. The copy counts as overridden where it differs from what the
templates defined. Everything else follows when the activity takes another template or version.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tasks.definition.catalog import Catalog
from tasks.definition.scope import Names
from tasks.documents.errors import DefinitionError, Place
from tasks.schema.code import input_names
from tasks.schema.spec import ActivitySpec, TemplateSpec
from variables.spec import ParameterSpec

Parameters = Mapping[str, ParameterSpec]
UNSET = ParameterSpec()
OVERRIDDEN_TOGETHER = (("type", "value", "source", "output"), ("insert_as",))


def pins_of(activity: ActivitySpec) -> list[str]:
    """List the activity's templates, each as 'code:version'."""
    return [f"{operation.template}:{operation.version}" for operation in activity.operations if operation.template]


def task_parameters(templates: Mapping[str, TemplateSpec], pins: Sequence[str]) -> dict[str, ParameterSpec]:
    """Return the templates' parameters. Where templates disagree, the parameter is left unset for the analyst."""
    return {
        name: entries[0] if len(entries) == 1 else UNSET for name, entries in template_entries(templates, pins).items()
    }


def template_entries(templates: Mapping[str, TemplateSpec], pins: Sequence[str]) -> dict[str, list[ParameterSpec]]:
    """Return the distinct entries that the templates have for each parameter name."""
    found: dict[str, list[ParameterSpec]] = {}
    for pin in pins:
        for name, entry in templates[pin].parameters.items():
            if entry not in found.setdefault(name, []):
                found[name].append(entry)
    return {name: [entry for entry in entries if entry != UNSET] or entries for name, entries in found.items()}


def check_disagreements(catalog: Catalog, place: Place, activity: ActivitySpec) -> None:
    """Raise if templates disagree about an unset parameter, so that none runs with the value of another."""
    for name, entries in template_entries(catalog.templates, pins_of(activity)).items():
        if len(entries) > 1 and activity.parameters.get(name) == UNSET:
            problem = f"The activity's templates give {name} different values, and it can have only one."
            remedy = "Set its value here, or move one template to another activity."
            raise DefinitionError(place.at("parameters", name), f"{problem} {remedy}")


def follow_templates(
    names: Names, parameters: Parameters, old_pins: Sequence[str], activity: ActivitySpec
) -> dict[str, ParameterSpec]:
    """Update parameters that were made for the templates `old_pins` to the templates that the activity has now."""
    templates, pins = names.catalog.templates, pins_of(activity)
    if pins == old_pins:
        return dict(parameters)
    old, new = task_parameters(templates, old_pins), task_parameters(templates, pins)
    listed = activity.model_copy(update={"parameters": {**new, **parameters}})
    in_code = input_names(listed, templates)
    in_templates = input_names(only_templates(listed), templates)
    followed = {}
    for name, entry in parameters.items():
        unlisted = ParameterSpec(type=names.type_of_new(name))
        if name in in_code and (name in new or name in in_templates):
            followed[name] = merge_overrides(entry, old.get(name, unlisted), new.get(name, unlisted))
        elif name in in_code or entry != old.get(name):
            # The activity's own code still needs the value, or the analyst typed it.
            followed[name] = entry
    return followed


def only_templates(activity: ActivitySpec) -> ActivitySpec:
    operations = tuple(operation for operation in activity.operations if operation.template)
    return ActivitySpec.model_construct(code=activity.code, parameters=activity.parameters, operations=operations)


def merge_overrides(entry: ParameterSpec, old: ParameterSpec, new: ParameterSpec) -> ParameterSpec:
    update: dict[str, Any] = {}
    for keys in OVERRIDDEN_TOGETHER:
        if all(getattr(entry, key) == getattr(old, key) for key in keys):
            update |= {key: getattr(new, key) for key in keys}
    return entry.model_copy(update=update)
