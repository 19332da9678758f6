"""Checks of one activity's structure, and of its references to objects outside its DTP."""

from collections.abc import Iterable
from itertools import groupby
from typing import get_args

from tasks.definition.catalog import Catalog
from tasks.documents.errors import DefinitionError, Place
from tasks.engines.names import BUILT_IN
from tasks.loadings.connection import connections_of
from tasks.schema.code import ARGUMENT_STEM, loadings_of, operations_of
from tasks.schema.spec import ActivitySpec, TemplateSpec
from variables.spec import FieldSpec, VariableScope
from workspaces.errors import Refusal, suggestion
from workspaces.models import Connection

TARGET_PROPERTIES = {
    "typology": "A typology",
    "slice": "A slice",
    "empty": "Empty dataset",
    "update_reporting": "Update reporting layer",
    "reporting_filter": "A reporting layer filter",
    "loadings": "A loading",
}


def missing(place: Place, kind: str, name: str, known: Iterable[str], advice: str = "") -> DefinitionError:
    return DefinitionError(place, f"There is no {kind} {name or repr(name)}.{suggestion(name, known)}{advice}")


def check_unique(place: Place, kind: str, codes: Iterable[str]) -> None:
    """Raise if a code appears twice. `place` is the location of the list."""
    seen = set()
    for index, code in enumerate(codes):
        if code in seen:
            raise DefinitionError(place.at(index), f"The {kind} {code} appears twice. Remove or rename one of them.")
        seen.add(code)


def pin_templates(catalog: Catalog, place: Place, activity: ActivitySpec) -> ActivitySpec:
    """Return the activity with a version on each template operation. The default is the newest version."""
    operations = list(activity.operations)
    for index, operation in enumerate(operations):
        if code := operation.template:
            newest = catalog.templates.newest
            if code not in newest:
                raise missing(place.at("operations", index, "template"), "template", code, newest)
            version = operation.version or newest[code]
            try:
                template = catalog.templates[f"{code}:{version}"]
            except KeyError:
                problem = f"The template {code} has no version {version}. Its newest is {newest[code]}."
                raise DefinitionError(place.at("operations", index, "version"), problem) from None
            check_arguments(place.at("operations", index, "arguments"), operation.arguments, template)
            operations[index] = operation.model_copy(update={"version": version})
    return activity.model_copy(update={"operations": tuple(operations)})


def check_arguments(place: Place, arguments: Iterable[str], template: TemplateSpec) -> None:
    stems: dict[str, str] = {}
    for name in arguments:
        if name not in (known := template.variable_names()):
            advice = suggestion(name, known) or f" It has {', '.join(known) or 'none'}."
            raise DefinitionError(place.at(name), f"The template {template.code} has no parameter {name}.{advice}")
        if (other := stems.setdefault(name[:ARGUMENT_STEM], name)) != name:
            problem = f"The arguments {other} and {name} begin with the same {ARGUMENT_STEM} characters. Rename one."
            raise DefinitionError(place.at(name), problem)


def check_activity(catalog: Catalog, place: Place, activity: ActivitySpec) -> None:
    """Raise if the activity's structure is invalid. Its templates must already be pinned."""
    if activity.call and (activity.target or activity.loadings or activity.operations):
        problem = "An activity that calls a DTP has no target, loadings or operations. Move them to another activity."
        raise DefinitionError(place.at("call"), problem)
    if activity.distributed and not catalog.workspace.distributed:
        problem = f"The workspace {catalog.workspace} was not created with distributed execution. Switch it off here."
        raise DefinitionError(place.at("distributed"), problem)
    if activity.engine not in BUILT_IN and activity.engine not in catalog.engines:
        advice = f" Choose {' or '.join(catalog.engines)}. A system administrator can add a Spark connection."
        raise missing(place.at("engine"), "engine", activity.engine, catalog.engines, advice)
    check_unique(place.at("after"), "upstream", activity.after)
    check_target(catalog, place, activity)
    check_sources(catalog, place, activity)
    check_stores(catalog, place, activity)
    check_operation_loops(place, activity)
    check_variables(place, activity)


def check_target(catalog: Catalog, place: Place, activity: ActivitySpec) -> None:
    target = activity.target
    if target is None:
        check_needs_no_target(catalog, place, activity)
        return
    if target in catalog.shared:
        raise DefinitionError(
            place.at("target"), f"The dataset {target} is shared read-only, so it cannot be a target."
        )
    if not (dataset := catalog.datasets.get(target)):
        raise missing(place.at("target"), "dataset", target, catalog.datasets)
    if dataset.view:
        problem = f"{target} is a view, so it is read-only. Choose another target, or make it a table first."
        raise DefinitionError(place.at("target"), problem)
    if dataset.files:
        raise DefinitionError(
            place.at("target"), f"{target} is a file dataset, so it is read-only. Choose another target."
        )
    if dataset.seed:
        raise DefinitionError(
            place.at("target"), f"{target} is a seed, so no activity can change its rows. Choose another target."
        )
    choices = ", ".join(dataset.typologies)
    if choices and activity.typology is None:
        raise DefinitionError(
            place.at("typology"), f"The dataset {target} has typologies. Choose a typology: {choices}."
        )
    if activity.typology is not None and activity.typology not in dataset.typologies:
        advice = f" The dataset {target} has {choices or 'no typologies'}."
        raise missing(place.at("typology"), "typology", activity.typology, dataset.typologies, advice)
    for operation in operations_of(activity, catalog.templates):
        if operation.needs_key and not dataset.key:
            problem = f"A {operation.key} needs a key, and the dataset {target} has none."
            raise DefinitionError(place.at(*operation.path), f"{problem} Give it a key, or use an insert.")


def check_needs_no_target(catalog: Catalog, place: Place, activity: ActivitySpec) -> None:
    for key, what in TARGET_PROPERTIES.items():
        if getattr(activity, key):
            raise DefinitionError(place.at(key), f"{what} needs a target dataset. Choose one.")
    for operation in operations_of(activity, catalog.templates):
        if operation.needs_target:
            problem = f"{operation.place.capitalize()} needs a target dataset. Choose one."
            raise DefinitionError(place.at("operations", operation.index), problem)


def check_sources(catalog: Catalog, place: Place, activity: ActivitySpec) -> None:
    for index, name in enumerate(activity.reads):
        check_readable(catalog, place.at("reads", index), name)
    for loading in loadings_of(activity):
        at = place.at(*loading.path, loading.key)
        for name in loading.datasets_read:
            check_readable(catalog, at, name)
        try:
            loading.check(catalog)
        except Refusal as refusal:
            raise DefinitionError(at, str(refusal)) from None


def check_stores(catalog: Catalog, place: Place, activity: ActivitySpec) -> None:
    for operation in operations_of(activity, catalog.templates):
        for key, name in operation.stores.items():
            if name not in (stores := connections_of(catalog, Connection.Kind.STORE)):
                advice = " A system administrator defines stores, and chooses which workspaces may use each."
                raise missing(place.at(*operation.path, key), "store", name, stores, advice)


def check_readable(catalog: Catalog, place: Place, written: str) -> None:
    name = catalog.dataset_name(written)
    if name not in catalog.datasets and name not in catalog.shared:
        advice = " Another workspace's dataset must be shared with this one." if "." in name else ""
        raise missing(place, "dataset", written, [*catalog.datasets, *catalog.shared], advice)


def check_variables(place: Place, activity: ActivitySpec) -> None:
    """Two rows of a Set Variables may share a variable only if both values can be read afterwards."""
    for index, operation in enumerate(activity.operations):
        earlier: dict[str, FieldSpec] = {}
        for number, row in enumerate(operation.operation().variables_set):
            if (first := earlier.get(row.variable)) and overwrites(row, first):
                problem = f"The fields {first.field} and {row.field} both set {row.variable}, so one value is lost."
                at = place.at("operations", index, operation.kind, "fields", number, "variable")
                raise DefinitionError(at, f"{problem} Give each field its own variable.")
            earlier[row.variable] = row


def overwrites(later: FieldSpec, earlier: FieldSpec) -> bool:
    """Return whether the earlier value is lost. A value in a wider scope stays visible outside a narrower one."""
    scopes = get_args(VariableScope)
    is_same_value = later.model_dump(exclude={"scope"}) == earlier.model_dump(exclude={"scope"})
    return not is_same_value and scopes.index(later.scope) >= scopes.index(earlier.scope)


def check_operation_loops(place: Place, activity: ActivitySpec) -> None:
    seen = set()
    for loop, members in groupby(enumerate(activity.operations), lambda member: member[1].loop):
        if loop is None:
            continue
        at = place.at("operations", next(members)[0], "loop")
        if loop == activity.loop:
            raise DefinitionError(
                at, f"The activity is in the loop {loop} already. Give its operations another loop, or none."
            )
        if loop in seen:
            raise DefinitionError(at, f"The operations of the loop {loop} must be consecutive. Move them together.")
        seen.add(loop)
