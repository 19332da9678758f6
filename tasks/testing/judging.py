"""What a worker does at the start and at the end of a test's run."""

import re
from collections.abc import Iterator
from decimal import Decimal

from django.db.models.functions import Right
from django.utils import timezone

from tasks.documents.errors import DefinitionError
from tasks.models import DtpTestResult, LogChunk, Step
from tasks.runs.context import RunContext
from tasks.runs.report import name_in_run, pass_around
from tasks.schema.dtp_tests import DtpTestSpec, Rows
from tasks.testing.comparing import difference_of, rows_of
from tasks.testing.copies import Copies
from tasks.testing.findings import Finding, shown
from workspaces.errors import Refusal
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.queries import reading

Verdict = DtpTestResult.Verdict
LOG_CHARACTERS = 8000
LOG_CHUNKS = 50
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def set_up(context: RunContext, test: DtpTestSpec) -> None:
    try:
        Copies(context, test).make()
    except DefinitionError as mistake:
        record(context, Verdict.INVALID, [Finding(path=list(mistake.place.path), message=mistake.problem)])
        raise


def judge(context: RunContext, test: DtpTestSpec, root_id: int, error: str) -> None:
    """Store the verdict of a run that is about to end. `error` is that of its root."""
    run = context.run
    if not DtpTestResult.objects.filter(run=run, verdict="", run__cancel_requested=False).exists():
        return
    failed = Step.objects.filter(run=run, state=Step.State.FAILED, superseded=False).exclude(pk=root_id)
    if cause := failed.order_by("finished_at").first() if error else None:
        where = pass_around(cause)
        error = f"{name_in_run(run, cause)}: {cause.error}" + (f"\nThat was in {where}." if where else "")
    findings = list(about_failure(test, error))
    if not findings:
        try:
            findings = [*about_rows(context, test), *about_outputs(context, test)]
        except Refusal as refusal:
            findings = [Finding(path=["expect"], message=f"The rows could not be compared. {refusal}")]
    record(context, Verdict.FAILED if findings else Verdict.PASSED, findings)


def record(context: RunContext, verdict: str, findings: list[Finding]) -> None:
    began = Step.objects.filter(run=context.run, code="", parent=None).values_list("started_at", flat=True).first()
    seconds = (timezone.now() - began).total_seconds() if began else None
    results = DtpTestResult.objects.filter(run=context.run, verdict="")
    results.update(verdict=verdict, findings=findings, seconds=seconds, log=log_of(context))


def log_of(context: RunContext) -> str:
    chunks = LogChunk.objects.filter(step__run=context.run).order_by("-pk")
    texts = list(chunks.values_list(Right("text", LOG_CHARACTERS), flat=True)[:LOG_CHUNKS])
    warned = Step.objects.filter(run=context.run, superseded=False, record__isnull=False).order_by("pk")
    warnings = dict.fromkeys(
        f"{name_in_run(context.run, step)}: {warning}\n"
        for step in warned.only("dtp", "code", "kind", "record").iterator()
        for warning in (step.record or {}).get("warnings", ())
    )
    return "".join([*reversed(texts), *warnings])[-LOG_CHARACTERS:]


def about_failure(test: DtpTestSpec, error: str) -> Iterator[Finding]:
    wanted = test.expect_failure
    if wanted is None and error:
        yield Finding(path=[], message=f"The run failed. {error}")
    elif wanted is not None and wanted not in error:
        instead = f"It failed in another way. {error}" if error else "It succeeded."
        yield Finding(path=["expect_failure"], message=f"The run should fail with {wanted!r}. {instead}")


def about_rows(context: RunContext, test: DtpTestSpec) -> Iterator[Finding]:
    if not test.expect:
        return
    copies = Copies(context, test)
    # The owner must not read a view.
    with reading(context.site, patient=True) as reader:
        for name, rows in test.expect.items():
            yield from about_table(reader, copies, name, rows)


def about_table(reader: Connection, copies: Copies, name: str, rows: Rows) -> Iterator[Finding]:
    table = copies.table(name)
    types = copies.types(name, rows) if rows else dict(table.columns)
    if difference := difference_of(reader, table.sql, rows, types):
        counts = ", ".join(f"{difference[kind]:,} {kind}" for kind in ("missing", "unexpected", "equal"))
        finding = Finding(path=["expect", name], message=f"The rows of {name} differ: {counts}.", difference=difference)
        actual, is_whole = rows_of(reader, table.sql, list(types))
        if is_whole:
            finding["actual"] = actual
        yield finding


def about_outputs(context: RunContext, test: DtpTestSpec) -> Iterator[Finding]:
    for name, outputs in test.expect_outputs.items():
        owner, _, code = name.rpartition("/")
        dtp = owner or context.dtp
        attempts = Step.objects.filter(run=context.run, dtp=dtp, code=code, superseded=False, state__in=Step.DONE)
        if not (step := attempts.exclude(kind=Step.Kind.LOOP).order_by("pk").last()):
            yield Finding(
                path=["expect_outputs", name], message=f"{name} did not run to its end, so it has no outputs."
            )
            continue
        declared = context.definition(dtp).activities[code].outputs
        for output, expected in outputs.items():
            actual = (step.record or {}).get("outputs", {}).get(output, declared[output].default)
            if not is_same_output(expected, actual):
                message = f"The output {output} of {name} should be {shown(expected)}, but is {shown(actual)}."
                yield Finding(path=["expect_outputs", name, output], message=message)


def is_same_output(expected: str | None, actual: str | None) -> bool:
    """An output has no type, so two numbers are compared by value, and anything else as text."""
    if expected and actual and NUMBER.fullmatch(expected) and NUMBER.fullmatch(actual):
        return Decimal(expected) == Decimal(actual)
    return expected == actual
