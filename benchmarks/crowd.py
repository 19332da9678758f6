"""The workspace of the page tests, which has one object of each kind, enlarged to the size of a large company's."""

import json
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import Model

from benchmarks import ledger
from benchmarks.bench import Bench, expect
from benchmarks.books import Books
from tasks.models import Run, RunPlan, Step
from tasks.testing import running
from tests.web.world import World
from variables.globals import find_global
from variables.models import GlobalValue, GlobalVariable
from workspaces.accounts import members
from workspaces.models import User


class Crowd(World):
    """A large workspace. Its samples are a DTP of 1,000 activities, its run, and a dataset of a million rows."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench.installation)
        self.bench, code = bench, self.workspace.code
        rate = {"name": "rate_0", "value": 1, "group": "group_0"}
        bench.define(code, mode="dev_prod", globals=[rate], **ledger.workspace(bench.sized(1000)))
        self.workspace.refresh_from_db()
        _multiply_global(find_global("rate_0"), bench.sized(5000))
        bench.define(code, datasets=[ledger.PASSES], dtps=[ledger.loop("looping", bench.sized(10_000))])
        self.books = Books(bench, self.workspace, bench.sized(1_000_000))
        tested = running.finished(running.start_tests(self.admin, self.books.check.run.dtp, ()))
        expect("the tests' results", {each.state for each in tested}, {"passed"})
        people = User.objects.bulk_create(User(username=f"{code}_{n}", password="!") for n in range(bench.sized(1000)))
        members.set_roles(User.system(), self.workspace, dict.fromkeys(people, "viewer"))
        self.launch("seed")
        self.multiply(self.launch("close", "--only", "step_0"), bench.sized(10_000))
        self.long_run, self.wide_run = self.launch("looping"), self.launch("close")
        expect("passes", self.long_run.steps.filter(code="add", state="succeeded").count(), bench.sized(10_000))
        dtp = self.wide_run.dtp
        activity = dtp.activities.order_by("pk").last()
        step = self.wide_run.steps.get(code=activity.code)
        large = (dtp, activity, self.wide_run, step, self.books.dataset, self.books.check)
        self.samples = {type(sample): sample for sample in large}
        # Autovacuum would have done this long before a real installation grew so large.
        connection.cursor().execute("analyze")
        bench.data.execute("vacuum analyze")

    def sample(self, model: type[Model]) -> Any:
        return self.samples.get(model) or super().sample(model)

    def launch(self, dtp: str, *options: str) -> Run:
        report = json.loads(self.bench.cli("run", self.workspace, dtp, "--force", "--json", *options))
        return Run.objects.get(pk=report["id"])

    def multiply(self, run: Run, count: int) -> None:
        """Create `count` copies of a real run, scheduled at ten-minute intervals before it."""
        moments = [run.scheduled_at - timedelta(minutes=10 * n) for n in range(count, 0, -1)]
        runs = Run.objects.bulk_create(_copy(run, scheduled_at=at, business_date=at.date()) for at in moments)
        RunPlan.objects.bulk_create(RunPlan(run=each, document=run.plan.document) for each in runs)
        root, *children = run.steps.order_by("pk")
        roots = Step.objects.bulk_create(_copy(root, run_id=each.pk) for each in runs)
        Step.objects.bulk_create(_copy(step, run_id=top.run_id, parent_id=top.pk) for top in roots for step in children)


def _multiply_global(variable: GlobalVariable, count: int) -> None:
    copies = (_copy(variable, name=f"rate_{n}", group=f"group_{n % 50}") for n in range(1, count))
    value = variable.history.get()
    GlobalValue.objects.bulk_create(
        _copy(value, variable_id=each.pk) for each in GlobalVariable.objects.bulk_create(copies)
    )


def _copy(row: Any, **changes: object) -> Any:
    values = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return type(row)(**values | changes | {"id": None})
