from tasks.demo import add_demo
from tasks.production.publishing import next_release
from tests.spaces import Space
from workspaces.datasets.history.log import list_changes


def test_the_demo_is_added_once_and_every_dtp_runs(installation):
    add_demo()
    demo = Space("", code="finance")
    results = [demo.run(dtp.code) for dtp in demo.workspace.dtps.all()]
    assert [entry for result in results for entry in result["activities"] if entry["warnings"]] == []
    assert demo.column(
        "select count(distinct entity) from finance_reporting.income_statement where actual <> budget"
    ) == [4]
    filled, _ = list_changes(demo.workspace.datasets.get(code="entities"), 3)
    assert (filled.file, filled.added) == ("finance.sql", 4)
    demo.define(dtp="year_to_date")
    add_demo()
    assert not demo.dtp("year_to_date").activities.exists()


def test_the_shop_is_published_and_paused_and_has_something_new_to_publish(installation):
    add_demo()
    shop = Space("", code="webshop")
    dtp = shop.dtp("daily_sales")
    assert dtp.schedule.is_paused
    assert [change.code for change in next_release(dtp).changes] == ["daily_sales/check_revenue"]
    for environment in ("dev", "prod"):
        shop.run("daily_sales", environment=environment)
        assert shop.rows("select sum(revenue) > 0 from daily_sales", environment) == [(True,)]
