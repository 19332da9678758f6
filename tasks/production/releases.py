"""The changes that publishing or going back would make in production, and the problems that prevent them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256
from typing import Any

from django.db.models import QuerySet

from tasks.definition.freezing import (
    calls_of,
    lacking_defaults,
    snapshot_by_id,
    snapshots_by_code,
    starts_of,
    upstream_dtps,
)
from tasks.definition.history import Difference
from tasks.definition.links import reachable
from tasks.models import Dtp, Run, Snapshot, Version
from tasks.production.links import awaits_in, live_versions
from tasks.production.seeds import SeedChange, seed_changes
from tasks.production.triggers.releasing import trigger_problems
from tasks.runs.todays_plan import plan_from, todays_inputs
from variables.access import HOW_TO_ASK, denied
from workspaces.datasets.definitions import differences, spec_of
from workspaces.errors import Refusal
from workspaces.models import Environment, User
from workspaces.spec import DatasetSpec
from workspaces.utilities.phrases import listed

Renames = Mapping[str, Mapping[str, str]]
"""For each dataset, a mapping from production's column names to development's."""
ALL_COLUMNS = re.compile(r"(select|distinct|[.,])(\s|\\[nt])*\*", re.IGNORECASE)


def documents_of(snapshots: Mapping[str, int]) -> dict[str, Any]:
    stored = dict(Snapshot.objects.filter(pk__in=snapshots.values()).values_list("pk", "document"))
    return {code: json.loads(stored[pk]) for code, pk in snapshots.items()}


def by_name(documents: Mapping[str, Any]) -> dict[str, Any]:
    """Index the documents: each DTP's own under its code, and each activity under dtp/code."""
    named = {}
    for code, frozen in documents.items():
        named[code] = {key: value for key, value in frozen["dtp"].items() if key != "activities"}
        named |= {f"{code}/{activity['code']}": activity for activity in frozen["dtp"]["activities"]}
    return named


def pins_of(documents: Mapping[str, Any]) -> dict[str, dict[int, Any]]:
    """Return the documents of the pinned templates, by code and version."""
    pins: dict[str, dict[int, Any]] = defaultdict(dict)
    for frozen in documents.values():
        for pin, document in frozen.get("templates", {}).items():
            code, _, number = pin.rpartition(":")
            pins[code][int(number)] = document
    return pins


def templates_by_name(documents: Mapping[str, Any]) -> dict[str, Any]:
    """Index the pinned templates. No DTP's code contains a space."""
    return {
        f"template {code}": {"code": code, "versions": [{"version": n} | pinned[n] for n in sorted(pinned)]}
        for code, pinned in pins_of(documents).items()
    }


def compare(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Difference]:
    before, after = (by_name(each) | templates_by_name(each) for each in (old, new))
    found = (Difference(code, before.get(code), after.get(code)) for code in after | before)
    return [each for each in found if json.dumps(each.before) != json.dumps(each.after)]


def upstream_needs(named: Mapping[str, Any]) -> set[tuple[str, str]]:
    """Return the activities of other DTPs that these documents wait for, and the outputs that they read."""
    needs = {(upstream, "") for document in named.values() for upstream in document.get("after", ())}
    inputs = (
        entry for name, document in named.items() if "/" in name for entry in document.get("parameters", {}).values()
    )
    needs |= {(entry["from"], entry["output"]) for entry in inputs if "from" in entry and "output" in entry}
    return {(source, output) for source, output in needs if "/" in source and source.partition("/")[0] not in named}


def unmet_needs(needs: set[tuple[str, str]], dtp: str, named: Mapping[str, Any]) -> list[str]:
    """Describe the needed activities and outputs that this DTP does not provide."""
    return [
        f"the output {output} of {source}" if output else f"the activity {source}"
        for source, output in sorted(needs)
        if source.partition("/")[0] == dtp
        and (output not in named[source].get("outputs", {}) and output if source in named else not output)
    ]


def documents_naming(documents: Mapping[str, Any], dataset: str) -> list[str]:
    """Return the JSON of each DTP, activity and template in which the dataset's code appears."""
    templates = (each for frozen in documents.values() for each in frozen.get("templates", {}).values())
    texts = (json.dumps(each, ensure_ascii=False) for each in [*by_name(documents).values(), *templates])
    return [text for text in texts if dataset in text.lower()]


def reads_column(documents: Mapping[str, Any], dataset: str, column: str) -> bool:
    """Return whether the code may read the column. A name after AS is written, not read."""
    naming = re.compile(rf'(?<!\bas )(?<!\w){re.escape(column)}(?!\w)|"dataset": "{dataset}"', re.IGNORECASE)
    # In JSON, a line break or a tab is written with a letter.
    texts = (re.sub(r"\\[nt]", " ", text) for text in documents_naming(documents, dataset))
    return any(naming.search(text) or ALL_COLUMNS.search(text) for text in texts)


def selects_new_column(old: DatasetSpec, new: DatasetSpec, documents: Mapping[str, Any]) -> str:
    """Describe a new column that `select *` would read, if any. An insert fails if its target lacks the column."""
    added = new.columns.keys() - old.columns.keys()
    is_affected = added and any(map(ALL_COLUMNS.search, documents_naming(documents, new.code)))
    return f"gets the column {min(added)}, and it selects *" if is_affected else ""


def unknown_arguments(documents: Mapping[str, Any]) -> Iterator[str]:
    for name, activity in by_name(documents).items():
        if call := activity.get("call"):
            declared = documents[call["dtp"]]["dtp"].get("parameters", {})
            for parameter in sorted(call.get("parameters", {}).keys() - declared.keys()):
                yield f"{name} passes {parameter}, which {call['dtp']} does not have. Publish the caller separately."


@dataclass
class Release:
    dtp: Dtp
    snapshots: dict[str, int]
    datasets: list[DatasetSpec]
    """The datasets that the release needs, as they will be defined in production."""
    renames: Renames = field(default_factory=dict)
    obstacles: list[str] = field(default_factory=list)
    new_codes: dict[str, str] = field(default_factory=dict)
    """For each of production's datasets that gets another code, that code."""
    carried: Renames = field(default_factory=dict)
    """The part of `renames` that development has recorded, so that nobody need choose it."""
    restored: Version | None = None
    """The version that production goes back to."""
    risks: list[str] = field(default_factory=list)
    """Why the restored version may not work as it did."""
    settled: list[int] = field(default_factory=list)
    """The queued runs that were cancelled or moved when the release became live."""
    passed_tests: int = 0
    """How many tests ran before it became live."""

    @cached_property
    def documents(self) -> dict[str, Any]:
        return documents_of(self.snapshots)

    @cached_property
    def live_documents(self) -> dict[str, Any]:
        return documents_of(self.dtp.live_version.snapshots) if self.dtp.live_version else {}

    @cached_property
    def others(self) -> dict[str, Version]:
        return {code: each for code, each in live_versions(self.dtp.workspace).items() if code != self.dtp.code}

    @cached_property
    def shapes(self) -> dict[str, DatasetSpec]:
        """Production's datasets as they are, under the codes that they will have."""
        shapes = {each.code: spec_of(each) for each in self.dtp.workspace.datasets.filter(environment=Environment.PROD)}
        moved = {new: shapes.pop(old).model_copy(update={"code": new}) for old, new in self.new_codes.items()}
        return shapes | moved

    @cached_property
    def changes(self) -> list[Difference]:
        return compare(self.live_documents, self.documents)

    @cached_property
    def view_changes(self) -> list[Difference]:
        """The queries of views and the rows of seeds are code too, so a reviewer sees them like activities."""
        before = {code: {"view": spec.view} for code, spec in self.shapes.items() if spec.view}
        found = (Difference(f"view {s.code}", before.get(s.code), {"view": s.view}) for s in self.datasets if s.view)
        rows = (
            Difference(f"seed {code}", {"rows": each.before} if each.before else None, {"rows": each.after})
            for code, each in self.seeds.items()
        )
        return [each for each in (*found, *rows) if each.before != each.after]

    @cached_property
    def seeds(self) -> dict[str, SeedChange]:
        """The seeds that get development's rows. Going back changes no rows."""
        codes = [spec.code for spec in self.datasets if spec.seed and not self.restored]
        return seed_changes(self.dtp.workspace, codes, self.new_codes)

    @cached_property
    def dataset_changes(self) -> list[str]:
        lines = [f"Renamed the dataset {old} to {new}." for old, new in self.new_codes.items()] + [
            line
            for spec in self.datasets
            for line in (
                differences(self.shapes[spec.code], spec, self.renames.get(spec.code, {}))
                if spec.code in self.shapes
                else [f"Created the dataset {spec.code}."]
            )
        ]
        return lines + [f"Seed {code}: took the rows of development." for code in self.seeds]

    @property
    def summary(self) -> list[str]:
        """One line for each change."""
        return [*(f"{change.kind} {change.code}" for change in self.changes), *self.dataset_changes]

    @property
    def is_live(self) -> bool:
        if self.dtp.live_version and self.dtp.live_version.snapshots == self.snapshots:
            return not self.dataset_changes
        return self.documents == self.live_documents and not (self.changes or self.dataset_changes)

    @property
    def fingerprint(self) -> str:
        """A digest that changes with anything that a reviewer has been shown."""
        shapes = [(spec, self.shapes.get(spec.code), self.seeds.get(spec.code)) for spec in self.datasets]
        callers = [each.dtp.live_version_id for each in self.callers]
        return sha256(
            repr((self.snapshots, self.dtp.live_version_id, shapes, callers, self.new_codes, self.carried)).encode()
        ).hexdigest()

    @cached_property
    def callers(self) -> list["Release"]:
        """A release for each live version that contains different code of this DTP, with this release's code in it."""
        found = []
        for code, version in self.others.items():
            if self.dtp.code in version.snapshots and code not in self.snapshots:
                snapshots = version.snapshots | self.snapshots
                activities = {name: each.summary["activities"] for name, each in snapshots_by_code(snapshots).items()}
                called = reachable(code, {name: calls_of(each.values()) for name, each in activities.items()})
                caller = Release(version.dtp, {name: snapshots[name] for name in [code, *sorted(called)]}, [])
                if caller.changes:
                    caller.obstacles += unknown_arguments(caller.documents)
                    found.append(caller)
        return found

    @cached_property
    def queued_runs(self) -> QuerySet[Run]:
        """The queued runs of the live version that this release replaces."""
        live = self.dtp.live_version
        runs = self.dtp.runs.filter(state=Run.State.QUEUED, version=live.number if live else 0)
        return runs.none() if live and live == self.restored else runs

    @cached_property
    def globals(self) -> dict[int, set[str]]:
        """By author, the globals that their work uses."""
        used = defaultdict(set)
        for snapshot in snapshots_by_code(self.snapshots).values():
            for name, authors in snapshot.summary["globals"].items():
                for author in authors:
                    used[author].add(name)
        return used

    @cached_property
    def denied_to_production(self) -> list[str]:
        return denied(self.dtp.workspace, set().union(*self.globals.values()))

    @cached_property
    def problems(self) -> list[str]:
        """The problems that prevent the release."""
        return [
            *self.obstacles,
            *self.permission_problems(),
            *self.upstream_problems(),
            *self.start_problems(),
            *self.plan_problems(),
        ]

    def start_problems(self) -> Iterator[str]:
        summary = snapshot_by_id(self.snapshots[self.dtp.code]).summary
        head = {"parameters": summary["parameters"], **starts_of(summary)}
        yield from (problem for _, problem in lacking_defaults(head))
        if head.get("triggers"):
            yield from trigger_problems(self.dtp, self.snapshots, self.others)

    def plan_problems(self) -> Iterator[str]:
        try:
            plan_from(todays_inputs(self.dtp, Environment.PROD, self.snapshots))
        except Refusal as refusal:
            yield str(refusal)

    def permission_problems(self) -> Iterator[str]:
        if names := self.denied_to_production:
            yield (
                f"The production account of {self.dtp.workspace} lacks permission to use {', '.join(names)}. "
                + HOW_TO_ASK
            )
        for author in User.objects.filter(pk__in=self.globals).order_by("username"):
            if names := denied(author.responsible, self.globals[author.pk]):
                yield (
                    f"{author} saved work that uses {', '.join(names)}, and lacks that permission. "
                    "They can request it, or someone who has it can save the work and publish it."
                )

    def upstream_problems(self) -> Iterator[str]:
        if not (upstreams := upstream_dtps(snapshots_by_code(self.snapshots))):
            return
        needs = upstream_needs(by_name(self.documents))
        for code in sorted(upstreams):
            if not (version := self.others.get(code)):
                yield f"It waits for {code}, which is not published. Publish {code} first."
            elif missing := unmet_needs(needs, code, by_name(documents_of({code: version.snapshots[code]}))):
                yield f"It needs {', '.join(missing)}, which version {version} of {code} lacks. Publish {code} first."
        try:
            TopologicalSorter(self.awaits | {self.dtp.code: upstreams}).prepare()
        except CycleError as error:
            cycle = " → ".join(error.args[1][::-1])
            yield f"In production these DTPs would wait for each other in a cycle: {cycle}. Publish the others first."

    @cached_property
    def awaits(self) -> dict[str, set[str]]:
        return awaits_in(self.dtp.workspace, Environment.PROD)

    @cached_property
    def breakages(self) -> list[str]:
        """What may stop working in production. It needs a confirmation, as two DTPs cannot be published at once."""
        found = list(self.risks)
        found += [
            f"{listed(each.overwritten)} changed the rows of {code} in production, and development's rows replace them."
            for code, each in self.seeds.items()
            if each.overwritten
        ]
        for code, version in self.others.items():
            subject = f"Version {version} of {code}"
            if self.dtp.code in self.awaits[code]:
                needs = upstream_needs(by_name(documents_of(version.snapshots)))
                found += [
                    f"{subject} needs {each}." for each in unmet_needs(needs, self.dtp.code, by_name(self.documents))
                ]
            used = {each["code"] for each in version.datasets}
            found += [
                f"{subject} uses {old}, which becomes {new}." for old, new in self.new_codes.items() if old in used
            ]
            for spec in (spec for spec in self.reshaped if spec.code in used):
                old = self.shapes[spec.code]
                if cause := self.narrowing(spec) or selects_new_column(old, spec, documents_of(version.snapshots)):
                    found.append(f"{subject} uses {spec.code}, which {cause}.")
        shared = set(self.dtp.workspace.shares.values_list("dataset", flat=True))
        found += [
            f"Another workspace reads {old}, which becomes {new}."
            for old, new in self.new_codes.items()
            if old in shared
        ]
        for spec in (spec for spec in self.reshaped if spec.code in shared):
            if cause := self.narrowing(spec):
                found.append(f"Another workspace reads {spec.code}, which {cause}.")
        return found

    @cached_property
    def reshaped(self) -> list[DatasetSpec]:
        return [
            spec
            for spec in self.datasets
            if self.shapes.get(spec.code, spec).document() != spec.document() or spec.code in self.renames
        ]

    def narrowing(self, new: DatasetSpec) -> str:
        old, renamed = self.shapes[new.code], self.renames.get(new.code, {})
        if old.view != new.view:
            return "gets another query"
        causes = [
            f"loses the column {name}" if name in renamed or name not in new.columns else f"changes the type of {name}"
            for name, kind in old.columns.items()
            if name in renamed or new.columns.get(name) != kind
        ]
        causes += ["gets another key"] * (set(old.key) != set(new.key))
        causes += ["gets other typologies"] * (not set(old.typologies or [""]) <= set(new.typologies or [""]))
        return " and ".join(causes)
