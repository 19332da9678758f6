"""Completing an activity's input parameters: one for each name in its code, each with its type."""

from tasks.definition.overrides import UNSET, Parameters, follow_templates, pins_of, task_parameters
from tasks.definition.scope import Names
from tasks.definition.structure import missing
from tasks.documents.errors import DefinitionError, Place
from tasks.schema.code import ARGUMENT_NAME, argument_parameters, input_names
from tasks.schema.spec import ActivitySpec
from variables.scope import BIZDATE
from variables.spec import ParameterSpec


def stored_parameters(names: Names, stored: ActivitySpec | None, activity: ActivitySpec) -> Parameters:
    """Return the stored activity's parameters, updated to the templates that the activity has now."""
    return follow_templates(names, stored.parameters, pins_of(stored), activity) if stored else {}


def inherited_parameters(names: Names, stored: ActivitySpec | None, activity: ActivitySpec) -> Parameters:
    """Return the stored Locals that take their value from the run. A newer global must not replace them."""
    copied = task_parameters(names.catalog.templates, pins_of(activity))
    return {
        name: entry
        for name, entry in (stored.parameters if stored else {}).items()
        if entry == UNSET and name not in copied and names.type_of_new(name) == "global" and names.may_be_in_scope(name)
    }


def with_copies_updated(names: Names, stored: ActivitySpec, activity: ActivitySpec) -> ActivitySpec:
    """Update the parameters that a client read and sent back unchanged, along with another template or version."""
    unchanged = {name: entry for name, entry in activity.parameters.items() if stored.parameters.get(name) == entry}
    if (followed := follow_templates(names, unchanged, pins_of(stored), activity)) == unchanged:
        return activity
    kept = {name: entry for name, entry in activity.parameters.items() if name not in unchanged}
    return activity.model_copy(update={"parameters": kept | followed})


def complete_parameters(names: Names, activity: ActivitySpec, earlier: Parameters) -> dict[str, ParameterSpec]:
    """Return a parameter for each name in the code.

    The order of precedence is: the activity's own entries, earlier choices, its templates' entries, and the default for
    a new name.
    """
    templates = names.catalog.templates
    copied = task_parameters(templates, pins_of(activity))
    given = activity.parameters if "parameters" in activity.model_fields_set else dict(earlier)
    given = given | argument_parameters(activity, templates)
    listed = activity.model_copy(update={"parameters": copied | given})
    in_code = input_names(listed, templates)
    if any(name not in listed.parameters for name in in_code):
        # Listing a new name makes its %%name%% count too, and that may appear earlier.
        in_code = input_names(listed.model_copy(update={"parameters": dict.fromkeys(in_code)}), templates)
    choices = {**copied, **earlier, **given}
    completed = {name: choices.get(name) or ParameterSpec(type=names.type_of_new(name)) for name in in_code}
    typed = {name: entry for name, entry in given.items() if entry.value is not None}
    return completed | {name: entry for name, entry in typed.items() if not ARGUMENT_NAME.fullmatch(name)}


def check_choices(names: Names, place: Place, chosen: Parameters, earlier: Parameters) -> None:
    """Check the newly chosen parameters. Old ones are skipped, so that a later share cannot block a save."""
    catalog = names.catalog
    for name, parameter in chosen.items():
        if earlier.get(name) == parameter:
            continue
        if name in catalog.workspace_names and parameter.type != "workspace_name":
            problem = f"{name} is a workspace's code, so its type is always Workspace name. Use another name."
            raise DefinitionError(place.at("parameters", name), problem)
        if parameter.type == "global" and not catalog.is_global(name):
            raise missing(place.at("parameters", name), "global variable", name, [*catalog.globals, BIZDATE])


def chosen_parameters(names: Names, activity: ActivitySpec) -> dict[str, ParameterSpec]:
    """Return the stored parameters that differ from what `complete_parameters` would infer."""
    if not activity.parameters:
        return {}
    inferred = complete_parameters(names, activity.model_copy(update={"parameters": {}}), {})
    return {name: entry for name, entry in activity.parameters.items() if inferred.get(name) != entry}
