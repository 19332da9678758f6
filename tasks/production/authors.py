"""Finding who wrote the changes that a release would put live, from the histories of its parts."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tasks.definition.freezing import without_tests
from tasks.definition.store import HEAD
from tasks.models import Change, TemplateVersion, Version
from tasks.production.releases import Release, documents_of, pins_of
from workspaces.models import AuditEvent, Environment
from workspaces.spec import DatasetSpec

Documents = Mapping[str, Any]
"""Frozen DTPs by code."""


def authors_of(release: Release, with_callers: bool) -> set[str]:
    """Return the names of the users who wrote what the release changes in production."""
    releases = [release, *(release.callers if with_callers else ())]
    authors = {name for each in releases for name in code_authors(release, each.live_documents, each.documents)}
    if not (version := release.restored):
        return authors.union(dataset_authors(release), *(each.authors for each in release.seeds.values()))
    if version == release.dtp.live_version:
        return authors
    previous = version.dtp.versions.filter(number__lt=version.number).order_by("-number").first()
    return authors | code_authors(release, documents_of(previous.snapshots) if previous else {}, release.documents)


def code_authors(release: Release, old: Documents, new: Documents) -> set[str]:
    # A DTP or a template that is used for the first time is new only where production does not run it already.
    live = {code: pk for version in release.others.values() for code, pk in version.snapshots.items()}
    live |= {code: version.snapshots[code] for code, version in release.others.items()}
    first_calls = (new.keys() - old.keys() - {release.dtp.code}) & live.keys()
    known = {**old, **documents_of({code: live[code] for code in first_calls})}
    authors = template_authors(release, known, new)
    for code in new.keys() & release.snapshots.keys():
        authors |= dtp_authors(release, code, texts_of(known.get(code)), texts_of(new[code]))
    return authors


def texts_of(frozen: Mapping[str, Any] | None) -> dict[str, str]:
    """Return the JSON of a DTP's documents, under the keys that its history uses."""
    if frozen is None:
        return {}
    head = {key: value for key, value in frozen["dtp"].items() if key != "activities"}
    return {HEAD: json.dumps(head)} | {each["code"]: json.dumps(each) for each in frozen["dtp"]["activities"]}


def dtp_authors(release: Release, code: str, old: Mapping[str, str], new: Mapping[str, str]) -> set[str]:
    """Follow each document that differs back through the DTP's history, until it is as in `old`."""
    trails: dict[str, list[str]] = {key: [] for key in {*old, *new} if old.get(key) != new.get(key)}
    if not trails:
        return set()
    changes = Change.objects.filter(dtp__workspace=release.dtp.workspace, dtp__code=code).order_by("-number")
    if release.restored:
        changes = changes.filter(saved_at__lte=first_published(release.restored, code))
    authors, author = set[str](), ""
    for before, renames, author in changes.values_list("before", "renames", "saved_by__username").iterator(50):
        earlier_keys = {renamed: key for key, renamed in renames.items()}
        for key, trail in [(key, trails.pop(key)) for key in before.keys() & trails.keys()]:
            earlier = earlier_keys.get(key, key)
            if (json.dumps(without_tests(before[earlier])) if before.get(earlier) else None) == old.get(earlier):
                authors.update([*trail, author])
            else:
                trails[earlier] = [*trail, *trails.get(earlier, ()), author]
        if not trails:
            return authors
    if release.restored:
        # The old documents came later in the history, so only the last author of each restored one counts.
        return authors.union(*(trail[:1] for trail in trails.values()))
    # The DTP was deleted and created again, so its creator also made the differences that its history lacks.
    return authors.union(*trails.values(), [author])


def first_published(version: Version, code: str) -> datetime:
    """Return when the version's code of a DTP was first published. A caller's version repeats earlier code."""
    versions = version.dtp.versions.order_by("number").values_list("snapshots", "published_at")
    return next(at for snapshots, at in versions if snapshots.get(code) == version.snapshots[code])


def template_authors(release: Release, old: Documents, new: Documents) -> set[str]:
    """Return who saved each newly pinned version of a template, and the versions since the one that was pinned."""
    known, wanted = pins_of(old), pins_of(new)
    if wanted.keys() - known.keys():
        others = {f"{name}/{code}": pk for name, each in release.others.items() for code, pk in each.snapshots.items()}
        known = pins_of(documents_of(others)) | known
    authors = set[str]()
    for code, pinned in wanted.items():
        pinned_before = known.get(code, {})
        if not (numbers := [number for number in pinned if pinned_before.get(number) != pinned[number]]):
            continue
        stored = TemplateVersion.objects.filter(template__workspace=release.dtp.workspace, template__code=code)
        earlier = stored.filter(number__lte=max(numbers)).order_by("-number")
        is_new = False
        for number, document, author in earlier.values_list("number", "document", "saved_by__username"):
            is_new = number in numbers or (is_new and pinned_before.get(number) != document)
            authors.update([author] if is_new else ())
    return authors


def dataset_authors(release: Release) -> set[str]:
    """Return who has shaped the changing datasets in development since production's shapes were published."""
    workspace = release.dtp.workspace
    codes = {spec.code for spec in release.reshaped} | {spec.code for spec in release.datasets} - release.shapes.keys()
    if not (codes := codes.union(release.new_codes.values())):
        return set()
    published: dict[str, datetime] = {}
    if known := codes & release.shapes.keys():
        versions = Version.objects.filter(dtp__workspace=workspace).order_by("published_at")
        for datasets, at in versions.values_list("datasets", "published_at").iterator(50):
            for each in (each for each in datasets if each["code"] in known - published.keys()):
                if DatasetSpec.model_validate(each).document() == release.shapes[each["code"]].document():
                    published[each["code"]] = at
    subjects = {f"{workspace.schema(Environment.DEV)}.{code}": code for code in codes}
    renames = AuditEvent.objects.filter(workspace=workspace.code, action="dataset.rename").order_by("-id")
    for subject, former_code in renames.values_list("subject", "detail"):
        if subject in subjects:
            subjects.setdefault(f"{workspace.schema(Environment.DEV)}.{former_code}", subjects[subject])
    actions = ["dataset.save", "dataset.delete", "dataset.rename"]
    events = AuditEvent.objects.filter(workspace=workspace.code, action__in=actions, subject__in=subjects)
    authors = set()
    for subject, actor, at in events.order_by("id").values_list("subject", "actor", "at"):
        code = subjects[subject]
        if code in known - published.keys():
            # The first event created the dataset, which production has already.
            published[code] = at
        elif code not in published or at > published[code]:
            authors.add(actor)
    return authors
