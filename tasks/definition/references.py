"""Checks of the references between activities: upstreams, outputs, loops and calls."""

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.structure import missing
from tasks.documents.errors import DefinitionError, Place
from tasks.schema.spec import ActivitySpec, CallSpec
from variables.spec import ParameterSpec
from workspaces.errors import suggestion


def check_references(catalog: Catalog, dtp: Outline, activity: ActivitySpec) -> None:
    place = Place(dtp.head.code, activity.code)
    upstreams = {name: upstream(catalog, dtp, activity, index) for index, name in enumerate(activity.after)}
    for name, parameter in activity.parameters.items():
        if parameter.type == "cross_node":
            check_cross_node(place.at("parameters", name), parameter, upstreams)
    if activity.loop and activity.loop not in dtp.loops:
        raise missing(place.at("loop"), "loop", activity.loop, dtp.loops)
    for index, operation in enumerate(activity.operations):
        if operation.loop and operation.loop not in dtp.loops:
            raise missing(place.at("operations", index, "loop"), "loop", operation.loop, dtp.loops)
    if activity.call:
        check_call(catalog, place.at("call"), activity.call)


def upstream(catalog: Catalog, dtp: Outline, activity: ActivitySpec, index: int) -> ActivitySpec:
    name = activity.after[index]
    found = dtp.activities.get(name)
    if found and found.level <= activity.level:
        return found
    place = Place(dtp.head.code, activity.code, path=("after", index))
    if found:
        problem = f"The upstream {name} has the level {found.level}, higher than this activity's {activity.level}."
        raise DefinitionError(place, f"{problem} Change one of the levels, or remove the upstream.")
    owner, separator, code = name.partition("/")
    if not separator:
        raise missing(place, "upstream activity", name, dtp.activities)
    if owner == dtp.head.code:
        raise DefinitionError(place, f"The upstream {name} is in this DTP. Write just {code}.")
    if not (other := catalog.dtp(owner)):
        raise missing_dtp(catalog, place, owner)
    if code not in other.activities:
        raise missing(place, "upstream activity", name, [f"{owner}/{known}" for known in other.activities])
    return other.activities[code]


def check_cross_node(place: Place, parameter: ParameterSpec, upstreams: dict[str, ActivitySpec]) -> None:
    source, output = parameter.source or "", parameter.output or ""
    if source not in upstreams:
        problem = f"The parameter {place.path[-1]} reads from {source}, which is not a direct upstream."
        raise DefinitionError(
            place.at("from"), f"{problem}{suggestion(source, upstreams) or ' Add it to the upstreams.'}"
        )
    if output not in upstreams[source].outputs:
        advice = suggestion(output, upstreams[source].outputs) or " Declare it there."
        raise DefinitionError(place.at("output"), f"The upstream {source} has no output {output}.{advice}")


def check_call(catalog: Catalog, place: Place, call: CallSpec) -> None:
    if not (called := catalog.head(call.dtp)):
        raise missing_dtp(catalog, place.at("dtp"), call.dtp)
    for name in call.parameters:
        if name not in called.parameters:
            advice = suggestion(name, called.parameters) or " A call may set only declared parameters."
            raise DefinitionError(place.at("parameters", name), f"The DTP {call.dtp} has no parameter {name}.{advice}")


def missing_dtp(catalog: Catalog, place: Place, code: str) -> DefinitionError:
    return missing(place, "DTP", code, {*catalog.rows, *catalog.drafts} - {code})
