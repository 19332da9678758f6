from tasks.demo import add_demo
from tests.spaces import Space


def test_the_demo_is_added_once_and_every_dtp_runs(installation):
    add_demo()
    demo = Space("", code="finance")
    results = [demo.run(dtp.code) for dtp in demo.workspace.dtps.all()]
    assert [entry for result in results for entry in result["activities"] if entry["warnings"]] == []
    assert demo.column(
        "select count(distinct entity) from finance_reporting.income_statement where actual <> budget"
    ) == [4]
    demo.define(dtp="year_to_date")
    add_demo()
    assert not demo.dtp("year_to_date").activities.exists()
