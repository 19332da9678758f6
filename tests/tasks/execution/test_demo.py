from python_calamine import CalamineWorkbook

from tasks.demo import add_demo
from tasks.production.publishing import next_release
from tests.installation import wait_for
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


def test_the_group_close_starts_with_the_third_file_and_ends_with_a_workbook(installation):
    add_demo()
    group = Space("", code="consolidation")
    runs = group.dtp("group_close").runs
    assert not runs.exists()
    group.run("send_us_file")
    result = group.wait(wait_for(runs.first, what="the trigger"))
    assert [entry["warnings"] for entry in result["activities"]] == [[]] * 4
    book = CalamineWorkbook.from_path(installation.folder / "home-demo/out/group_close_2026-11.xlsx")
    _, plant, *_ = book.get_sheet_by_name("Group", load_merged_cells=False).to_python()
    assert plant == ["0420", "Plant and equipment", "Assets", 1_325_000, 790_500, 1_689_856, 3_805_356]
