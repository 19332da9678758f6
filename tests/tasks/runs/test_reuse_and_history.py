"""Two workspaces get the same random changes. One reuses results and the other never does, and they must not differ.

REUSE_SEEDS=20 tries more sequences.
"""

import os
from contextlib import suppress
from random import Random

import pytest
from django.utils import timezone

from tasks.runs.context import RunContext
from tasks.runs.forecast import forecast
from tasks.runs.launching import Launch, draft_run
from tests.cast import unique
from tests.tasks.activities import on, setting
from tests.workspaces.history.ledger import COLUMNS, Ledger
from workspaces.edits.saving import save_edit
from workspaces.edits.spec import RowEdit, RowsEdit
from workspaces.errors import Refusal
from workspaces.models import User

ROUNDS = 15
KEPT = ("sales", "rates", "priced", "totals", "plan", "journal")
DATASETS = [
    {"code": "sales", "key": ["id"]},
    {"code": "rates", "key": ["id"]},
    {"code": "priced", "history": "forever", "key": ["id"]},
    {"code": "totals", "history": "forever"},
    {"code": "plan", "history": "forever", "typologies": ["actual", "budget"]},
    {"code": "journal", "history": "forever"},
    {"code": "summary"},
]
TABLES = (*KEPT, "summary", "$WS_reporting.summary")
ROWS = "(select string_agg(q::text, ' ' order by q::text) from {} q)"


def activities(rate, edition):
    """Return activities that pass on rows, an output and a variable. Each number of `edition` changes one of them."""

    def refill(code, target, query, *more, **properties):
        return on(target, {"insert": query}, *more, code=code, empty=True, **properties)

    return [
        refill(
            "price",
            "priced",
            f"select id, s.amount * coalesce(r.amount, 1) / 3 + {edition[0]} as amount "
            "from sales s left join rates r using (id)",
            {"sql": "select setv('top', max(id)) from priced"},
            outputs={"top": {"default": "0"}},
        ),
        {"code": "count", "operations": [setting("COUNT", f"(select count(*) + {edition[1]} from rates)")]},
        refill("actual", "plan", "select id, amount * ${k} as amount from sales", typology="actual"),
        refill(
            "budget",
            "plan",
            "select id, amount * ${rate} as amount from rates",
            typology="budget",
            parameters={"rate": {"value": f"${{{rate}}}"}},
        ),
        refill(
            "total",
            "totals",
            "select ${k} as id, sum(amount) + ${top} + (select count(*) from totals) as amount from priced",
            slice="id = ${k}",
            after=["price"],
            parameters={"top": {"type": "cross_node", "from": "price", "output": "top"}},
        ),
        refill(
            "summarise",
            "summary",
            "select ${COUNT} as id, sum(amount) as amount from plan",
            level=2,
            condition=f"(select count(*) from sales) > {edition[2]}",
            update_reporting=edition[3] != 1,
        ),
        on("journal", {"insert": "select id, amount from totals"}, code="append", level=2),
        {"code": "check", "level": 3, "operations": [{"check": {"query": "select from rates where amount = 9"}}]},
    ]


class Twin(Ledger):
    def __init__(self, force, rate):
        super().__init__()
        self.force, self.rate, self.edition = force, rate, [0] * 4
        self.update({"datasets": [{"columns": COLUMNS} | each for each in DATASETS]})
        self.redefine(0, 0)
        self.marks, self.reused = [], []

    def redefine(self, place, number):
        self.edition[place] = number
        self.define(*activities(self.rate, self.edition), parameters={"k": {"default": "1"}}, order="data_flow")

    def edit(self, code, key, amount):
        before = {"id": str(key)} if self.rows(f"select from {code} where id = {key}") else None
        after = None if before and not amount else {"id": str(key), "amount": str(amount)}
        edit = RowsEdit(rows=(RowEdit(before=before, after=after),), comment="A correction.")
        save_edit(User.system(), self.dataset(code), edit)

    def mark(self):
        self.marks.append({code: self.changes(code)[0].id for code in KEPT})

    def go_back(self, code, mark):
        if self.changes(code)[0].id != self.marks[mark][code]:
            self.undo(code, self.marks[mark][code])

    def results(self, **request):
        """Run the DTP, and return what a user could see of its results."""
        context = RunContext(draft_run(User.system(), self.dtp(), Launch(force=self.force, **request))[0])
        foreseen = {entry.code for entry in forecast(context, context.make_plan()) if entry.reused}
        entries = self.wait(self.launch(force=self.force, **request))["activities"]
        reused = {entry["code"] for entry in entries if entry["reused"]}
        assert foreseen <= reused | {entry["code"] for entry in entries if entry["state"] == "not_run"}
        self.reused += reused
        return {entry["code"]: [entry[key] for key in ("state", "outputs", "variables")] for entry in entries}

    def states(self, tables=TABLES, moment=None):
        return self.query(f"select {', '.join(map(ROWS.format, tables))}".replace("$WS", self.code), moment)[0]


def random_change(random, rate, marks):
    """Return a function that makes one change in a workspace."""
    rows = " ".join(f"{key},{random.randrange(10)}" for key in random.sample(range(1, 6), random.randint(1, 4)))
    keyed, kept = random.choice(["sales", "rates", "priced"]), random.choice(KEPT)
    key, number, place, mark = random.randint(1, 5), random.randrange(3), random.randrange(4), random.randrange(marks)
    loaded, columns = random.choice(["sales", "rates", "totals", "summary"]), COLUMNS | {"amount": "numeric(20,1)"}
    changes = [
        lambda twin: twin.load(loaded, rows),
        lambda twin: twin.load(keyed, rows, replace_by=("id",)),
        lambda twin: twin.edit(keyed, key, number),
        lambda twin: twin.go_back(kept, mark),
        lambda twin: twin.redefine(place, number),
        lambda twin: twin.change(kept, columns=columns if number else COLUMNS),
        lambda twin: twin.update({"globals": [{"name": rate, "value": str(key)}]}),
    ]
    return random.choice(changes)


@pytest.mark.parametrize("seed", range(int(os.environ.get("REUSE_SEEDS", 1))))
def test_reuse_changes_no_result_and_every_earlier_state_is_right(installation, seed):
    random, rate, snapshots = Random(seed), unique("rate"), []
    Ledger().update({"globals": [{"name": rate, "value": "1"}]})
    twins = reusing, forced = Twin(False, rate), Twin(True, rate)

    def in_both(action):
        assert action(reusing) == action(forced)
        states = reusing.states()
        assert states == forced.states()
        snapshots.append((timezone.now(), states))

    for twin in twins:
        twin.load("sales", "1,5 2,7 3,1")
        twin.load("rates", "1,2 2,3")
    for marks in range(1, ROUNDS + 1):
        for twin in twins:
            twin.mark()
        for _ in range(random.randrange(3)):
            change = random_change(random, rate, marks)
            in_both(lambda twin, change=change: change(twin) and None)
        request = random.choice([{}, {}, {}, {"parameters": {"k": "2"}}, {"only": ["price", "budget"]}])
        in_both(lambda twin, request=request: twin.results(**request))

    assert not forced.reused
    assert {"price", "count", "actual", "budget", "total", "check"} <= set(reusing.reused)
    for moment, states in snapshots:
        assert reusing.states(KEPT, moment) == states[: len(KEPT)]
        # Without history, a state may be unknown, but it must never be wrong.
        with suppress(Refusal):
            assert reusing.states(TABLES[len(KEPT) :], moment) == states[len(KEPT) :]
