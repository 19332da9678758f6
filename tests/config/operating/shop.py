"""A small installation with one of everything that users store, and the proof that it is whole."""

import json
from pathlib import Path

FILE = Path(__file__).with_name("workspace.yaml")
KINDS = [
    [
        "1",
        "tab\t, line\n, \\N and 東京",
        "1234567890123456.7891",
        "0.30000000000000004",
        "2026-03-29 03:30:00+02",
        '{"a": [null]}',
        "budget",
    ]
]


def succeed(tierflow, *arguments):
    result = tierflow.cli(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def rows(tierflow, sql):
    return json.loads(succeed(tierflow, "query", "shop", sql, "--json"))["rows"]


def stock(tierflow):
    for name in ("ana", "vera"):
        succeed(tierflow, "adduser", name)
    succeed(tierflow, "import", FILE)
    succeed(tierflow, "grant", "rate", "--user", "ana", "--until", "2099-01-01")
    succeed(tierflow, "run", "shop", "fill", "--date", "2026-03-01")


def assert_whole(tierflow):
    assert rows(tierflow, "select * from kinds union all select * from shop_reporting.kinds") == KINDS * 2
    assert json.loads(succeed(tierflow, "status", 1, "--json"))["activities"][0]["outputs"] == {"n": "7"}
    assert "permission" in tierflow.cli("run", "shop", "fill", "--as", "vera").stderr
    succeed(tierflow, "run", "shop", "recall", "--date", "2026-03-02", "--as", "ana")
    assert rows(tierflow, "select v from notes") == [["from a template"], ["7 42 0.7319"]]
    succeed(tierflow, "run", "shop", "secret")
    assert rows(tierflow, "select v from notes") == [["14z"]]
