"""The rows of a run's timeline. One chain of calls, loops and passes is open at a time, and each level is paged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib.postgres.aggregates import ArrayAgg
from django.core.paginator import Page, Paginator
from django.db.models import Max, Min
from django.utils import timezone

from tasks.models import LoopRow, Run, Step
from tasks.runs.report import redact, shown_state
from tasks.web.runs.address import RunPageUrl
from tasks.web.runs.axis import Axis, Bar
from tasks.web.runs.graph import Graph, block_under, lineage, plan_of
from workspaces.models import User
from workspaces.utilities.numbers import whole_number

STEPS_ON_A_PAGE = 50
PASSES_ON_A_PAGE = 20
DEEPEST_INDENT = 6
FILTERS = {"failed": "Failed", "running": "Running", "queued": "Waiting", "critical": "Critical path"}
WORST_FIRST = ("failed", "cancelled", "not_run", "succeeded")


@dataclass
class Row:
    key: str
    depth: int
    label: str
    state: str
    bar: Bar
    url: str = ""
    note: str = ""
    remark: str = ""
    fold_url: str = ""
    is_open: bool = False
    is_selected: bool = False
    is_critical: bool = False


@dataclass
class Pager:
    key: str
    depth: int
    noun: str
    page: Page[Any]
    links: list[tuple[str, str, str]]
    loop: int | None = None


class Timeline:
    def __init__(self, reader: User, run: Run, address: RunPageUrl, root: Step, selected: Sequence[Any]) -> None:
        self.reader, self.run, self.address, self.plan = reader, run, address, plan_of(run)
        self.axis = Axis(root.started_at, run.finished_at or timezone.now())
        self.selected = selected[-1].id if selected else None
        if selected and not address.text("open"):
            address.query["open"] = f"{selected[-1].parent_id}.{selected[-1].pass_number}"
        container, _, number = address.text("open").partition(".")
        if jump := address.query.pop("pass", ""):
            address.query["open"], number = f"{container}.{jump}", jump
        chain = lineage(run, whole_number(container))
        self.open = {step.parent_id: step.pass_number for step in chain} | {
            whole_number(container): whole_number(number)
        }
        self.wanted = {step.parent_id: step.id for step in [*selected, *chain]}
        self.warned = set(run.failed_checks.filter(severity="warn").values_list("step", flat=True).distinct())
        self.rows: list[Row | Pager] = []
        self.size = self.add_frame([], root.pk, 1, None)

    def add_frame(self, containers: list[Any], parent_id: int, number: int, outer: Row | None) -> int:
        depth = outer.depth + 1 if outer else 0
        graph = Graph(block_under(self.plan, containers), parent_id, number)
        shown = graph.with_undone()
        steps = shown if containers else [step for step in shown if self.matches(graph, step)]
        index = next((index for index, step in enumerate(steps) if step.id == self.wanted.get(parent_id)), 0)
        page, pager = self.paged(f"p{parent_id}", steps, STEPS_ON_A_PAGE, index, depth, "Activities")
        for step in page:
            self.rows.append(row := self.row_of(graph, step, depth))
            row.is_critical = step.id in graph.critical and (outer is None or outer.is_critical)
            if row.is_open and step.kind == Step.Kind.LOOP:
                self.add_passes([*containers, step], row)
            elif row.is_open:
                self.add_frame([*containers, step], step.id, 1, row)
        self.rows += pager
        return len(shown)

    def matches(self, graph: Graph, step: Any) -> bool:
        wanted = self.address.text("show")
        is_kind = step.id in graph.critical if wanted == "critical" else wanted in ("", state_of(step))
        return is_kind and self.address.text("q").casefold() in step.code.casefold()

    def row_of(self, graph: Graph, step: Any, depth: int) -> Row:
        bar = self.axis.bar(step.started_at, step.finished_at)
        state = "warned" if step.state == Step.State.SUCCEEDED and step.id in self.warned else state_of(step)
        row = Row(f"step-{step.id}", min(depth, DEEPEST_INDENT), step.code, state, bar)
        row.url, row.is_selected = self.address.selecting(step.id), step.id == self.selected
        if step.kind == Step.Kind.LOOP:
            row.note = f"loop, {step.passes:,} pass{'es' * (step.passes != 1)}"
        elif step.reused_run:
            row.note = f"reused from run {step.reused_run}"
        elif step.kind == Step.Kind.CALL or step.attempt > 1:
            row.note = "call" if step.kind == Step.Kind.CALL else f"attempt {step.attempt}"
        if step.superseded:
            row.note, row.remark = "to be rerun", f"Attempt {step.attempt}"
        elif step.state == Step.State.WAITING and (wait := next(graph.waits(step, only_pending=True), None)):
            row.remark = f"Waits for {wait.name} ({wait.reason})"
        elif not step.started_at:
            row.remark = str(Step.State(step.state).label).capitalize()
        if step.passes:
            row.is_open = step.id in self.open
            row.fold_url = self.address.url(open=f"{step.parent_id}.{step.pass_number}" if row.is_open else step.id)
        return row

    def add_passes(self, containers: list[Any], outer: Row) -> None:
        loop, depth = containers[-1], outer.depth + 1
        numbers, index = range(1, loop.passes + 1), max(self.open[loop.id] - 1, 0)
        page, pager = self.paged(f"l{loop.id}", numbers, PASSES_ON_A_PAGE, index, depth, "Passes")
        for each in pager:
            each.loop = loop.id
        values = self.values_of_passes(loop.id, list(page))
        for number, states, started, finished in passes_of(loop.id, list(page)):
            state, is_open = state_of_pass(states, started), number == self.open[loop.id]
            bar = self.axis.bar(started, None if state in Run.ACTIVE else finished)
            row = Row(f"pass-{loop.id}-{number}", min(depth, DEEPEST_INDENT), f"Pass {number:,}", state, bar)
            row.note, row.is_open, row.is_critical = values.get(number, ""), is_open, outer.is_critical
            row.fold_url = self.address.url(open=loop.id if is_open else f"{loop.id}.{number}")
            self.rows.append(row)
            if is_open:
                self.add_frame(containers, loop.id, number, row)
        self.rows += pager

    def values_of_passes(self, loop_id: int, numbers: list[int]) -> dict[int, str]:
        if redact(self.reader, self.run, Step.objects.filter(pk=loop_id).only("globals_used", "error")):
            return {}
        rows = LoopRow.objects.filter(step=loop_id, pass_number__in=numbers).values_list("pass_number", "values")
        return {number: ", ".join(row.values())[:80] for number, row in rows}

    def paged(
        self, key: str, items: Any, size: int, index: int, depth: int, noun: str
    ) -> tuple[Page[Any], list[Pager]]:
        """Return the page that the URL names, or else the page that contains `index`. Later links keep that page."""
        page = Paginator(items, size).get_page(self.address.number(key) or index // size + 1)
        if not page.has_other_pages():
            return page, []
        self.address.query[key], last = str(page.number), page.paginator.num_pages
        targets = [
            ("First", "chevron-double-left", 1),
            ("Previous", "chevron-left", max(page.number - 1, 1)),
            ("Next", "chevron-right", min(page.number + 1, last)),
            ("Last", "chevron-double-right", last),
        ]
        links = [(label, icon, self.address.url(**{key: number})) for label, icon, number in targets]
        return page, [Pager(key, min(depth, DEEPEST_INDENT), noun, page, links)]


def state_of(step: Any) -> str:
    return shown_state(step.state, step.started_at is not None)


def passes_of(loop_id: int, numbers: list[int]) -> Any:
    steps = Step.objects.filter(parent=loop_id, pass_number__in=numbers, superseded=False).exclude(kind=Step.Kind.GATE)
    grouped = steps.values_list("pass_number").order_by("pass_number")
    return grouped.annotate(states=ArrayAgg("state", distinct=True), start=Min("started_at"), end=Max("finished_at"))


def state_of_pass(states: list[str], started: datetime | None) -> str:
    if set(states) & set(Step.UNFINISHED):
        return "running" if started else "queued"
    return next((state for state in WORST_FIRST if state in states), "skipped")
