"""Each fixture file lists activities, with what each column of the target is made from."""

from pathlib import Path

import pytest
import yaml

from tasks.lineage.walking import Lineage
from tests.spaces import Space
from workspaces.models import User

CASES = {
    f"{path.stem}_{number}": yaml.safe_load(
        yaml.safe_dump(case, sort_keys=False).replace("$TARGET", f"{path.stem}_{number}")
    )
    for path in sorted(Path(__file__).with_name("fixtures").glob("*.yaml"))
    for number, case in enumerate(yaml.safe_load(path.read_text()), 1)
}
SOURCES = [
    {"code": "orders", "columns": {"id": "integer", "day": "date", "amount": "numeric", "tax": "numeric"}},
    {"code": "rates", "columns": {"day": "date", "rate": "numeric"}},
    {"code": "pairs", "columns": {"a": "text"}},
    {"code": "paid", "view": "select amount - tax as received from orders where id > 0"},
]
COPY = {"code": "copy", "insert": "select ${value} as a from ${source}", "parameters": {"value": {"insert_as": "name"}}}


@pytest.fixture(scope="module")
def lineage(installation):
    targets = [{"code": code, "columns": {"a": "text", "b": "text"}} for code in CASES]
    activities = [{"code": code, "target": code, **case["activity"]} for code, case in CASES.items()]
    space = Space(
        {"datasets": SOURCES + targets, "templates": [COPY], "dtps": [{"code": "main", "activities": activities}]}
    )
    return Lineage(User.system(), space.workspace, "prod")


@pytest.mark.parametrize("code", CASES)
def test_columns_are_followed(lineage, code):
    case, home = CASES[code], lineage.home.code
    for column in {"a", "b"} & case.keys():
        hops, expected = (
            [each.hop for each in lineage.around(lineage.find(f"{code}.{column}"), "upstream")],
            case[column],
        )
        assert hops
        assert sorted({hop.source.describe(home) for hop in hops if hop.source}) == expected["from"]
        assert [hop.hidden[: len(expected.get("hidden", "?"))] for hop in hops if hop.hidden] == (
            [expected["hidden"]] if "hidden" in expected else []
        )
        if "as" in expected:
            assert list(dict.fromkeys(text for hop in hops for text in hop.expressions)) == expected["as"]
    if "only_read" in case:
        space = lineage.space(home)
        [made] = [made for made in space.works if made[0] and made[0].code == code]
        assert (
            sorted(hop.source.describe(home) for hop in space.hops_of(*made, True) if not hop.target)
            == case["only_read"]
        )
