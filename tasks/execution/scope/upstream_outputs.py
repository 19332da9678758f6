"""The value of a Cross-node parameter: from this run, from the upstream's history, or its default."""

import json

from django.conf import settings

from tasks.execution.scope.frames import Frame
from tasks.models import Run, Step
from tasks.runs.context import RunContext
from tasks.runs.output_history import DtpParameters, attempt_in_history, declared_output, former_outputs
from variables.scope import Variable
from workspaces.errors import Refusal
from workspaces.utilities.phrases import listed
from workspaces.utilities.prepared import fetch

# Passes run in order, so the latest attempt in this call of the DTP is the right one.
IN_THIS_CALL = """
    select state, record, globals_used from tasks_step as step
    where run_id = %s and code = %s and kind <> 'loop' and not superseded and (
        parent_id = %s or (select kind = 'loop' and parent_id = %s from tasks_step where id = step.parent_id)
    )
    order by id desc limit 1
"""


class NoOutput(Refusal):
    """The upstream produced no value, and there is no default."""


def upstream_output(context: RunContext, frame: Frame, source: str, output: str, used: DtpParameters) -> Variable:
    own = frame.dtps[0]
    dtp, _, code = source.rpartition("/")
    origin, warning, run_id = f"output {output} of {source}", "", None
    if not dtp and code in own.codes:
        step = attempt_in_run(context.run, own, code)
    elif context.test:
        given = context.test.given_outputs.get(context.activity_name(dtp or own.block.dtp, code), {})
        if output in given:
            return Variable(given[output], f"{origin}, given by the test")
        step, warning = None, f"{source} does not run in this test, given_outputs has no value for it"
    elif step := attempt_in_history(context.run, dtp or own.block.dtp, code, used):
        origin, run_id = f"{origin}, from run {step.run_id} for {step.run.business_date}", step.run_id
    else:
        warning = f"{source} has no successful run in the {settings.LOOKBACK_DAYS} days up to this one"
    value = (step.record or {}).get("outputs", {}).get(output) if step else None
    if step and value is not None:
        return Variable(value, origin, tuple(step.globals_used), run=run_id)
    if step and (former := former_outputs(context, dtp or own.block.dtp, code, step, output)):
        raise NoOutput(
            f"{source} assigned {listed(former)} when it last ran, but its outputs have been renamed or removed "
            f"since, so it has no value for {output}. Run {source} again for this date."
        )
    default = declared_output(context, dtp or own.block.dtp, code, output).default
    if default is None:
        cause = warning or f"{source} {'was skipped' if step and step.state == 'skipped' else 'assigned nothing'}"
        raise NoOutput(f"{cause}, and its output {output} has no default. Give it one.")
    return Variable(
        default, f"default of {origin}", run=run_id, warning=warning and f"{warning}: {output} took its default."
    )


def attempt_in_run(run: Run, dtp_frame: Frame, code: str) -> Step | None:
    for state, record, used in fetch(IN_THIS_CALL, [run.pk, code, dtp_frame.step_id, dtp_frame.step_id]):
        return Step(state=state, record=record and json.loads(record), globals_used=used)
    return None
