"""Checks of a DTP's schedule, triggers and deadline."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from tasks.definition.catalog import Catalog
from tasks.definition.freezing import STARTS, lacking_defaults
from tasks.definition.references import missing_dtp
from tasks.definition.structure import check_readable, missing
from tasks.definition.trigger_loops import Document, Member, loop_among, loop_problem
from tasks.documents.errors import DefinitionError, Place
from tasks.models import Activity, Trigger
from tasks.schema.spec import DtpSpec
from tasks.schema.starts import TriggerSpec
from variables.dates import RunTimes
from variables.expressions import UnknownName, expand
from variables.timetable import Timetable
from workspaces.errors import Refusal
from workspaces.models import Dataset, Workspace
from workspaces.stores.paths import check_pattern


def check_starts(catalog: Catalog, head: DtpSpec) -> None:
    """Raise if a DTP could not start as it says. What is stored already does not block other edits."""
    place, stored = Place(head.code), catalog.stored(head.code)
    before, after = (each.document() if each else {} for each in (stored and stored.head, head))
    changed = {key for key in (*STARTS, "parameters") if before.get(key) != after.get(key)}
    for key in changed & after.keys() & {"schedule", "deadline"}:
        timetable = Timetable.of(after[key], catalog.workspace.timezone, catalog.workspace.working_days)
        if not timetable.next_slot(timezone.now()):
            problem = f"The {key} never falls on a working day. Change it, or the workspace's calendar."
            raise DefinitionError(place.at(key), problem)
    for name, problem in lacking_defaults(after) if changed else ():
        raise DefinitionError(place.at("parameters", name), problem)
    seen = set()
    for index, trigger in enumerate(head.triggers):
        if trigger in seen:
            raise DefinitionError(place.at("triggers", index), "This trigger appears twice. Remove one of them.")
        seen.add(trigger)
        if not (stored and trigger in stored.head.triggers):
            check_trigger(catalog, place.at("triggers", index, trigger.kind), trigger)
        try:
            if trigger.files and changed:
                patterns_at(trigger.files.paths, after.get("parameters", {}), catalog.workspace, timezone.now())
        except Refusal as refusal:
            raise DefinitionError(place.at("triggers", index, "files", "paths"), str(refusal)) from None


def patterns_at(paths: Sequence[str], parameters: Mapping[str, Any], workspace: Workspace, now: datetime) -> list[str]:
    """Return a trigger's patterns with the dates and the parameters' defaults of a run that starts now."""
    times = RunTimes.at(now, workspace.timezone).on(workspace.working_days)

    def default_of(name: str) -> str | None:
        default = parameters.get(name, {}).get("default")
        return default and glob.escape(expand(default, times, None))

    try:
        patterns = [expand(path, times, default_of) for path in paths]
    except UnknownName as error:
        raise Refusal(
            f"A trigger's pattern cannot use ${{{error.name}}}. It may use date expressions, and the DTP's parameters "
            "whose defaults contain no other variable."
        ) from None
    for pattern in patterns:
        check_pattern(pattern)
    return list(dict.fromkeys(patterns))


def check_trigger(catalog: Catalog, place: Place, trigger: TriggerSpec) -> None:
    # These modules bring the file readers with them, and most saves need none.
    from workspaces.sources.connections import usable_connector
    from workspaces.sources.connectors.base import StoreConnector
    from workspaces.sources.uploads import check_upload_name

    if trigger.dataset is not None:
        check_readable(catalog, place, trigger.dataset)
        definitions = definitions_of(catalog, catalog.dataset_name(trigger.dataset))
        if view := next((each for each in definitions if each.view), None):
            problem = f"{view} is a view, so it has no changes of its own."
            raise DefinitionError(place, f"{problem} Use triggers on the datasets that it reads.")
        if any(each.files for each in definitions):
            problem = f"{trigger.dataset} is a file dataset, whose rows Tierflow does not change."
            raise DefinitionError(place, f"{problem} Use a trigger on its files.")
        known = sorted({typology for each in definitions for typology in each.typologies})
        if trigger.typology is not None and trigger.typology not in known:
            advice = f" The dataset {trigger.dataset} has {', '.join(known) or 'no typologies'}."
            raise missing(place, "typology", trigger.typology, known, advice)
    if trigger.dtp and not catalog.head(trigger.dtp):
        raise missing_dtp(catalog, place, trigger.dtp)
    try:
        if trigger.upload is not None:
            check_upload_name(trigger.upload)
        if trigger.files:
            usable_connector(catalog.workspace, trigger.files.connection, StoreConnector)  # type: ignore[type-abstract]
    except Refusal as refusal:
        raise DefinitionError(place, str(refusal)) from None


def definitions_of(catalog: Catalog, name: str) -> list[Dataset]:
    if name in catalog.datasets:
        return [catalog.datasets[name]]
    host, _, code = name.partition(".")
    datasets = catalog.workspace.shares_received.get(workspace__code=host, dataset=code).workspace.datasets
    return list(datasets.filter(code=code))


def check_all_triggers(catalog: Catalog) -> None:
    """Raise if the drafts delete a DTP that a trigger names, or close a loop of triggers."""
    triggers = {code: row.document.get("triggers", ()) for code, row in catalog.rows.items()}
    for code, draft in catalog.drafts.items():
        triggers[code] = [each.document() for each in draft.head.triggers] if draft else ()
    deleted = {code for code, draft in catalog.drafts.items() if draft is None}
    for code, own in triggers.items():
        for source in deleted.intersection(each.get("dtp") for each in own):
            raise Refusal(f"{code} starts when {source} succeeds. Remove that trigger on its Schedule tab first.")
    live = Trigger.objects.filter(dtp__workspace=catalog.workspace, kind=Trigger.Kind.DTP, subject__in=deleted)
    for code, source in live.values_list("dtp__code", "subject")[:1]:
        raise Refusal(f"In production, {code} starts when {source} succeeds. Publish it without that trigger first.")
    if not any(triggers.values()):
        return
    if loop := loop_among(members_of(catalog, triggers), catalog.workspace.code):
        raise DefinitionError(place_in(catalog, loop), loop_problem(loop))


def members_of(catalog: Catalog, triggers: Mapping[str, Sequence[Document]]) -> dict[str, Member]:
    families = {code: catalog.family(code) for code, own in triggers.items() if own}
    involved = set().union(*families.values())
    watched = {catalog.dataset_name(each.get("dataset", "")) for own in triggers.values() for each in own}
    # Only an activity that writes a watched dataset or exports a file can close a loop.
    stored = Activity.objects.alias(text=Cast("document", TextField())).filter(
        Q(uses__overlap=[f"target:{code}" for code in watched]) | Q(text__contains='"export":'),
        dtp__workspace=catalog.workspace,
        dtp__code__in=involved - catalog.drafts.keys(),
    )
    activities = defaultdict(list)
    for code, document in stored.values_list("dtp__code", "document"):
        activities[code].append(document)
    for code, draft in catalog.drafts.items():
        activities[code] = [
            each.document()
            for each in (draft.activities.values() if draft and code in involved else ())
            if each.target in watched or any(operation.kind == "export" for operation in each.operations)
        ]
    return {
        code: Member.of(triggers[code], (activity for each in family for activity in activities[each]))
        for code, family in families.items()
    }


def place_in(catalog: Catalog, loop: Iterable[str]) -> Place:
    return Place(
        next((code for code in loop if code in catalog.drafts), next(iter(catalog.drafts))), path=("triggers",)
    )
