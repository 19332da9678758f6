"""Finding the activities that need permission for a global without naming it.

A run checks permission for each value that may derive from a controlled global. So it is also needed by whatever reads
a variable or an output of an activity that uses the global, and by whoever starts a DTP that calls that activity's DTP.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tasks.definition.links import Links
from tasks.models import Activity, Dtp
from tasks.uses.globals import scheduled_dtps
from variables.models import StoredVariable
from variables.usage import Use
from workspaces.models import Workspace


def find_indirect_uses(names: Collection[str], direct: Collection[Use]) -> Iterator[Use]:
    users: dict[tuple[Workspace, str], set[int]] = defaultdict(set)
    stored: dict[tuple[Workspace, str], set[str]] = defaultdict(set)
    for use in direct:
        if use.activity_id:
            users[use.workspace, use.name].add(use.activity_id)
    for variable in StoredVariable.objects.filter(globals_used__overlap=list(names)).select_related("workspace"):
        for name in set(names) & set(variable.globals_used):
            stored[variable.workspace, name].add(variable.name)
    flows = {workspace: ValueFlow(workspace) for workspace, _ in users | stored}
    for workspace, name in users | stored:
        yield from flows[workspace].uses(name, users[workspace, name], stored[workspace, name])


@dataclass
class ValueFlow:
    """How values pass between the saved activities of one workspace."""

    workspace: Workspace

    @cached_property
    def activities(self) -> list[Activity]:
        return list(Activity.objects.filter(dtp__workspace=self.workspace).select_related("dtp").defer("analyses"))

    @cached_property
    def links(self) -> dict[int, Links]:
        return {activity.pk: Links.of(filter(is_link, activity.uses)) for activity in self.activities}

    @cached_property
    def scheduled(self) -> set[str]:
        return scheduled_dtps({self.workspace.pk})[self.workspace.pk]

    def uses(self, name: str, direct: set[int], stored: set[str]) -> Iterator[Use]:
        reached = [activity for activity in self.activities if activity.pk in direct]
        others = [activity for activity in self.activities if activity.pk not in direct]
        variables = set(stored)
        while True:
            variables |= {variable for activity in reached for _, variable in self.links[activity.pk].sets}
            sources = {f"{activity.dtp}/{activity}" for activity in reached}
            readers = {each: through for each in others if (through := derived_input(each, variables, sources))}
            if not readers:
                break
            yield from (self.use(name, activity, through) for activity, through in readers.items())
            reached, others = [*reached, *readers], [each for each in others if each not in readers]
        dtps = {activity.dtp for activity in reached}
        for dtp in {activity.dtp for activity in self.activities}:
            if read := [each for each in sorted(variables) if f"${{{each}}}" in json.dumps(dtp.document)]:
                dtps.add(dtp)
                yield self.use_by_dtp(name, dtp, f"the variable {read[0]}")
        yield from self.calls(name, {dtp.code for dtp in dtps}, others)

    def calls(self, name: str, called: set[str], candidates: list[Activity]) -> Iterator[Use]:
        while callers := [activity for activity in candidates if self.links[activity.pk].calls & called]:
            for activity in callers:
                use = self.use(name, activity, f"its call of {activity.document['call']['dtp']}")
                # A call's author needs permission only where nobody starts or publishes the run.
                yield use if activity.dtp.code in self.scheduled else replace(use, authors=frozenset())
            called = {activity.dtp.code for activity in callers}
            candidates = [activity for activity in candidates if activity not in callers]

    def use(self, name: str, activity: Activity, through: str) -> Use:
        return replace(
            self.use_by_dtp(name, activity.dtp, through),
            label=f"{activity.dtp}/{activity}",
            kind="activity",
            authors=frozenset([activity.saved_by_id]),
            activity_id=activity.pk,
        )

    def use_by_dtp(self, name: str, dtp: Dtp, through: str) -> Use:
        authors = frozenset(filter(None, [dtp.saved_by_id]))
        in_production = dtp.code in self.scheduled or dtp.live_version_id is not None
        return Use(name, self.workspace, dtp.code, "DTP", authors, in_production, dtp_id=dtp.pk, through=through)


def is_link(use: str) -> bool:
    return use.startswith(("call:", "sets:"))


def derived_input(activity: Activity, variables: set[str], sources: set[str]) -> str:
    """Describe an input of the activity that is one of these variables or an output of these activities, if any is."""
    document = activity.document
    values = list(document.get("call", {}).get("parameters", {}).values())
    for name, parameter in document.get("parameters", {}).items():
        if source := parameter.get("from"):
            if (source if "/" in source else f"{activity.dtp}/{source}") in sources:
                return f"the output {parameter['output']} of {source}"
        elif parameter.get("type", "local") in ("local", "global"):
            values.append(parameter.get("value", f"${{{name}}}"))
    read = (variable for variable in sorted(variables) if any(f"${{{variable}}}" in value for value in values))
    return next((f"the variable {variable}" for variable in read), "")
