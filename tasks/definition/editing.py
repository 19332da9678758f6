"""The procedure for every change to a DTP: lock, normalise, check and write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.dtp_tests import check_tests, with_tests_sorted
from tasks.definition.graph import check_between_dtps, check_shape
from tasks.definition.output_names import check_still_assigned
from tasks.definition.overrides import check_disagreements
from tasks.definition.parameters import (
    check_choices,
    complete_parameters,
    inherited_parameters,
    stored_parameters,
    with_copies_updated,
)
from tasks.definition.references import check_references
from tasks.definition.review import review_activity, review_head
from tasks.definition.scope import Names
from tasks.definition.starts import check_all_triggers, check_starts
from tasks.definition.store import HEAD, Draft, Saved, is_same, write
from tasks.definition.structure import check_activity, check_unique, pin_templates
from tasks.definition.uses import dependants
from tasks.documents.errors import DefinitionError, Place, StillInUse
from tasks.schema.spec import ActivitySpec, DtpSpec, KeptAnalysis
from variables.sql import UNKNOWN
from workspaces.models import User, Workspace


@contextmanager
def editing(workspace: Workspace) -> Iterator[Catalog]:
    """Lock the workspace for one edit, and yield its catalog.

    DTPs refer to each other, so two concurrent saves could each create half of a cycle.
    """
    with transaction.atomic():
        yield Catalog(Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk))


def whole_draft(spec: DtpSpec, summary: str) -> Draft:
    """Return a draft that replaces the DTP and all its activities."""
    check_unique(Place(spec.code, path=("activities",)), "activity", (activity.code for activity in spec.activities))
    dtp = Outline(spec.model_copy(update={"activities": ()}), {activity.code: activity for activity in spec.activities})
    return Draft(dtp, summary, submitted={HEAD, *dtp.activities})


def entry_draft(catalog: Catalog, spec: DtpSpec, summary: str) -> Draft:
    """Return a draft that replaces the whole DTP if `spec` lists activities, or else only the keys in `spec`."""
    if "activities" in spec.model_fields_set or not (stored := catalog.stored(spec.code)):
        return whole_draft(spec, summary)
    head = DtpSpec.model_validate(spec.over(stored.head.document()))
    return Draft(Outline(head, dict(stored.activities)), summary, submitted={HEAD})


def commit(actor: User, catalog: Catalog, drafts: Sequence[Draft]) -> list[Saved]:
    """Save the drafts together, so that they may refer to each other. Call it inside `editing`."""
    catalog.drafts |= {draft.code: draft.dtp for draft in drafts}
    # A launch locks the row while it freezes the DTP, so it sees all of this save or none of it.
    list(catalog.workspace.dtps.filter(code__in=catalog.drafts).select_for_update(no_key=True).values_list("pk"))
    changed = {draft.code: prepare(catalog, draft) for draft in drafts}
    for draft in drafts:
        check_draft(catalog, draft, changed[draft.code])
    check_dependants(catalog)
    if any(draft.dtp.links.calls or draft.dtp.links.awaits for draft in drafts):
        check_between_dtps(catalog)
    check_all_triggers(catalog)
    for draft in drafts:
        review(actor, catalog, draft, changed[draft.code])
        draft.dtp = with_tests_sorted(draft.dtp)
    return [write(actor, catalog, draft) for draft in drafts]


def prepare(catalog: Catalog, draft: Draft) -> set[str]:
    """Bring the submitted activities into their stored form, and check those that changed. Returns their codes."""
    names, stored = Names(catalog, draft.dtp), catalog.stored(draft.code)
    before = {draft.renames.get(code, code): spec for code, spec in (stored.activities if stored else {}).items()}
    changed = set()
    for code, given in draft.dtp.activities.items():
        if code in draft.submitted:
            place, old = Place(draft.code, code), before.get(code)
            activity = stored_form(names, place, given, old, draft)
            draft.dtp.activities[code] = activity
            if not is_same(old, activity):
                check_activity(catalog, place, activity)
                check_disagreements(catalog, place, activity)
                if old:
                    check_still_assigned(names, place, activity, old)
                changed.add(code)
    return changed


def stored_form(
    names: Names, place: Place, given: ActivitySpec, old: ActivitySpec | None, draft: Draft
) -> ActivitySpec:
    activity = pin_templates(names.catalog, place, given)
    if old and draft.follows_templates:
        activity = with_copies_updated(names, old, activity)
    earlier = old.parameters if old else {}
    parameters = complete_parameters(
        names, activity, (stored_parameters if draft.remembers else inherited_parameters)(names, old, activity)
    )
    check_choices(names, place, parameters, earlier)
    unused = {name: entry for name, entry in activity.parameters.items() if name not in parameters}
    if newly_unused := {name: entry for name, entry in unused.items() if earlier.get(name) != entry}:
        draft.dropped[given.code] = newly_unused
    return activity.model_copy(update={"parameters": parameters})


def check_draft(catalog: Catalog, draft: Draft, changed: set[str]) -> None:
    dtp = draft.dtp
    check_unique(Place(draft.code, path=("loops",)), "loop", (loop.code for loop in dtp.head.loops))
    for code in sorted(dtp.activities, key=lambda code: code not in changed):
        activity = dtp.activities[code]
        if code in draft.dropped:
            activity = activity.model_copy(update={"parameters": activity.parameters | draft.dropped[code]})
        check = check_references if code in draft.submitted else check_dependant
        check(catalog, dtp, activity)
    check_shape(dtp, changed)
    if HEAD in draft.submitted:
        check_starts(catalog, dtp.head)
    if HEAD in draft.submitted and dtp.head.tests and not draft.carried:
        check_tests(catalog, dtp)


def check_dependants(catalog: Catalog) -> None:
    """Raise if the drafts break a reference in an activity of another DTP."""
    for owner, activity in dependants(catalog):
        if dtp := catalog.dtp(owner):
            check_dependant(catalog, dtp, activity)


def check_dependant(catalog: Catalog, dtp: Outline, activity: ActivitySpec) -> None:
    try:
        check_references(catalog, dtp, activity)
    except DefinitionError as error:
        raise StillInUse(error) from None


def kept_analyses(catalog: Catalog, dtp: str, unchanged: set[str]) -> dict[str, dict[str, KeptAnalysis]]:
    """Return the stored analyses that spare an import the parser: those in which no value names a table."""
    if len(unchanged) < 2:
        return {}
    rows = catalog.rows[dtp].activities.filter(code__in=unchanged).values_list("code", "analyses")
    return {
        code: {place: kept for place, kept in own.items() if not any(UNKNOWN in f"{s}.{n}" for s, n in kept[0])}
        for code, own in rows
    }


def review(actor: User, catalog: Catalog, draft: Draft, changed: set[str]) -> None:
    """Work out the draft's `uses` and `warnings`."""
    names, stored = Names(catalog, draft.dtp), catalog.stored(draft.code)
    if HEAD in draft.submitted:
        draft.uses[HEAD], draft.warnings = review_head(names)
    kept = kept_analyses(catalog, draft.code, draft.submitted - changed - {HEAD, *draft.renames.values()})
    for code, activity in draft.dtp.activities.items():
        if code in draft.submitted or not stored or stored.activities.get(code) is not activity:
            author = actor if draft.claimed or code in changed else None
            dropped = draft.dropped.get(code, {})
            draft.uses[code], warnings = review_activity(names, activity, author, dropped, kept.get(code))
            draft.warnings += warnings if code in draft.submitted else []
