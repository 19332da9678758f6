"""Making a test from a debug run: what it read is given, and what it wrote is expected."""

from collections.abc import Iterable
from typing import Any

from tasks.debug.copies import partition_of
from tasks.definition.dtp_tests import outside_loadings
from tasks.loadings.base import Loading
from tasks.models import Run, Step
from tasks.runs.context import context_of
from tasks.runs.report import cause_of, redact
from tasks.schema.dtp_tests import DtpTestSpec, Row
from tasks.schema.spec import ActivitySpec
from tasks.schema.validation import validated
from tasks.testing.comparing import rows_of
from tasks.testing.copies import Copies
from variables.models import GlobalVariable
from workspaces.errors import Refusal
from workspaces.locking.resources import Resource
from workspaces.models import User
from workspaces.sources.base import PREVIEW_ROWS
from workspaces.warehouse.names import Site, quoted
from workspaces.warehouse.queries import reading

SAMPLE_ROWS = 20
"""What a test gets of a dataset that is too large for it."""
MAX_STEPS = 5000


class Drafter:
    """After `draft`, `notes` says what the test lacks. The test is not saved."""

    def __init__(self, actor: User, run: Run) -> None:
        partition_of(actor, run)
        if run.state not in (Run.State.SUCCEEDED, Run.State.FAILED):
            raise Refusal(f"Run {run} has not come to its end, so it has no result that a test could expect.")
        self.actor, self.run, self.context = actor, run, context_of(run.pk, run.resumes)
        self.copies = Copies(self.context, DtpTestSpec(code="draft"))
        self.notes: list[str] = []
        self.test: dict[str, Any] = {key: {} for key in ("variables", "given_outputs", "expect_outputs", "types")}
        self.sources: dict[tuple[str, int], dict[str, Any]] = {}

    def draft(self) -> DtpTestSpec:
        run, inputs, outputs, refilled = self.run, dict[str, None](), dict[str, None](), set[str]()
        found = run.steps.filter(kind__in=(Step.Kind.ACTIVITY, Step.Kind.CALL, Step.Kind.LOOP), superseded=False)
        steps = list(found.exclude(started_at=None).order_by("started_at", "pk")[:MAX_STEPS])
        redact(self.actor, run, steps)
        blocks = self.context.plan.blocks
        nodes = {(block.dtp, str(node.kind), node.code): node for block in blocks for node in block.nodes}
        for step in steps:
            node = nodes[step.dtp, step.kind, step.code]
            if step.kind == Step.Kind.LOOP:
                inputs |= dict.fromkeys(self.names_read(node.decides_on) - refilled)
                continue
            activity = self.context.definition(step.dtp).activities[step.code]
            self.take_values(step, activity)
            if step.kind == Step.Kind.CALL:
                continue
            if activity.target and activity.empty and not (activity.slice or activity.typology):
                refilled.update([activity.target] if step.state == Step.State.SUCCEEDED else ())
            targets = {activity.target} if activity.target in self.copies.datasets else set()
            inputs |= dict.fromkeys((self.names_read(node.reads) | targets) - refilled)
            outputs |= dict.fromkeys(targets)
        self.note_globals(steps)
        own = [step.code for step in steps if step.dtp == self.context.dtp and step.kind != Step.Kind.LOOP]
        self.test |= {
            "code": f"run_{run.pk}",
            "date": run.business_date.isoformat(),
            "only": list(dict.fromkeys(own)) if run.stop_after else run.only,
            "parameters": run.parameters,
            "given": {name: rows for name in sorted(inputs) if (rows := self.real_rows(name))},
            "sources": list(self.sources.values()),
            "expect": {name: self.copied_rows(name) for name in outputs},
        }
        if cause := cause_of(run) if run.state == Run.State.FAILED else None:
            redact(self.actor, run, [cause])
            self.test["expect_failure"] = cause.error.partition("\n")[0]
        return validated(DtpTestSpec, self.test)

    def names_read(self, reads: Iterable[Resource]) -> set[str]:
        names = {
            f"{space}.{read.name}".removeprefix(".")
            for space, schema in self.copies.spaces.items()
            for read in reads
            if read.space == schema
        }
        datasets = self.copies.datasets
        return {name for name in names & datasets.keys() if not (datasets[name].view or self.copies.is_seed(name))}

    def real_rows(self, name: str) -> list[Row]:
        dataset, space = self.copies.datasets[name], name.rpartition(".")[0]
        if dataset.workspace_id != self.run.workspace_id:
            self.test["types"][name] = dataset.columns
        if dataset.files:
            self.notes.append(f"{name} is a file dataset, so its rows are not included. Add some.")
            return []
        real = Site.of(self.run.workspace, self.run.environment)
        rows = self.rows(real, quoted(self.copies.spaces[space], dataset.code), name)
        # A column that is left out is NULL.
        return [{column: value for column, value in row.items() if value is not None} for row in rows]

    def copied_rows(self, name: str) -> list[Row]:
        return self.rows(self.context.site, quoted(*self.context.table(name)), name)

    def rows(self, site: Site, table: str, name: str) -> list[Row]:
        with reading(site) as reader:
            rows, is_whole = rows_of(reader, table, self.copies.table(name).names)
        if not is_whole:
            self.notes.append(f"{name} has too many rows for a test, so only {SAMPLE_ROWS} are included.")
        return rows if is_whole else rows[:SAMPLE_ROWS]

    def take_values(self, step: Step, activity: ActivitySpec) -> None:
        name, record = self.context.activity_name(step.dtp, step.code), step.record or {}
        if outputs := record.get("outputs"):
            self.test["expect_outputs"][name] = outputs
        for parameter, entry in record.get("parameters", {}).items():
            spec = activity.parameters.get(parameter)
            if entry["origin"].startswith("stored, "):
                self.test["variables"][parameter] = entry["value"]
            elif "run" in entry and spec and spec.source:
                dtp, _, code = spec.source.rpartition("/")
                upstream = self.context.activity_name(dtp or step.dtp, code)
                self.test["given_outputs"].setdefault(upstream, {})[spec.output] = entry["value"]
        for loading in outside_loadings(activity) if step.state != Step.State.SKIPPED else ():
            if (key := (name, loading.index + 1)) not in self.sources:
                number = {"loading": key[1]} if len(outside_loadings(activity)) > 1 else {}
                self.sources[key] = {"activity": name, **number, **self.source(name, activity, loading)}

    def source(self, name: str, activity: ActivitySpec, loading: Loading) -> dict[str, Any]:
        from workspaces.sources.upload_columns import upload_columns
        from workspaces.sources.upload_staging import upload_preview
        from workspaces.sources.uploads import version_at

        target = self.copies.datasets.get(activity.target or "")
        # Only an upload with a fixed name is sure to have the same rows again.
        if not (target and loading.is_repeatable):
            self.notes.append(f"The rows that {name} loads from {loading.origin} are not kept. Add some.")
            return {}
        version = version_at(self.run.workspace, loading.name, self.run.uploads_moment())
        layout = upload_columns(version, target.columns, loading.values["columns"])
        found = upload_preview(version, layout, self.run.timezone).rows
        if len(found) >= PREVIEW_ROWS:
            self.notes.append(f"Only the first {PREVIEW_ROWS} rows of the upload {loading.name} are included.")
        types = {column: each.type for column, each in layout.visible.items()}
        return {"types": types, "rows": [dict(zip(types, row, strict=False)) for row in found]}

    def note_globals(self, steps: list[Step]) -> None:
        used = GlobalVariable.objects.filter(name__in={name for step in steps for name in step.globals_used})
        for variable in used.order_by("name"):
            if variable.controlled or variable.kind == GlobalVariable.Kind.SECRET:
                self.notes.append(f"A test cannot read the global {variable}. Give it a value under globals.")
