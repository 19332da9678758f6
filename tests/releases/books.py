"""A Dev-Prod workspace with versions, an upload and a failed run, and checks that they keep their results."""

import json
from pathlib import Path

from tests.config.operating.shop import succeed

FILE = Path(__file__).with_name("books.yaml")
TRIAL_BALANCE = "Account;Day;Amount\n0420;03/04/2026;10,50\n0430;05/04/2026;k.A.\n"
FAILED_RUN = 4


def rows(tierflow, sql, *options):
    return json.loads(succeed(tierflow, "query", "books", sql, "--json", *options))["rows"]


def write(tierflow, name, text):
    (path := tierflow.folder / name).write_text(text)
    return path


def stock(tierflow):
    succeed(tierflow, "import", FILE)
    trial = write(tierflow, "trial.csv", TRIAL_BALANCE)
    succeed(tierflow, "upload", "books", "trial", trial, "--null", "k.A.", "--date-order", "dmy")
    for dtp in ("rotate", "rotate_by_call", "collect"):
        succeed(tierflow, "publish", "books", dtp)
    succeed(tierflow, "run", "books", "rotate", "--env", "prod")
    succeed(tierflow, "run", "books", "collect")
    assert json.loads(tierflow.cli("run", "books", "convert", "--json").stdout)["id"] == FAILED_RUN


def assert_whole(tierflow):
    succeed(tierflow, "load", "books", "rates", write(tierflow, "rates.csv", "rate\n2\n"))
    succeed(tierflow, "resume", FAILED_RUN)
    assert rows(tierflow, "select amount from converted") == [["21.00"]]
    succeed(tierflow, "run", "books", "rotate_by_call", "--env", "prod")
    assert rows(tierflow, "select previous.n, staged.n from previous, staged", "--env", "prod") == [["1", "5"]]
    succeed(tierflow, "run", "books", "rotate")
    assert rows(tierflow, "select (select count(*) from previous), n from staged") == [["0", "1"]]
    for environment in ("dev", "prod"):
        succeed(tierflow, "run", "books", "collect", "--env", environment)
        assert rows(tierflow, "select * from amounts order by 1", "--env", environment) == [
            ["0420", "10.50", None],
            ["0430", None, None],
        ]
        assert rows(tierflow, "select booked, value from mapped order by 1", "--env", environment) == [
            ["2026-04-03", "10.50"],
            ["2026-04-05", None],
        ]
