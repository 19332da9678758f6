"""An entry that names only some keys must not delete the rest."""

CODES = [f"a{number}" for number in range(12)]
WHOLE = f"""
    templates: [{{code: t, sql: "select ${{low}}", parameters: {{low: {{value: 1}}}}}}]
    dtps:
      - code: d
        parameters: {{p: {{default: 1}}}}
        overlap_levels: true
        schedule: {{cron: "30 2 1 1 *"}}
        loops: [{{code: twice, count: 2}}]
        activities: [{", ".join(f"{{code: {code}, loop: twice}}" for code in CODES)}]
"""


def test_a_dtp_entry_without_activities_changes_only_the_keys_that_it_has(desk):
    desk.load(WHOLE)
    before = desk.dtp().document
    assert desk.load("dtps: [{code: d}]").changes == []
    report = desk.load("dtps: [{code: d, description: Daily, overlap_levels: false}]")
    assert report.changes == ["DTP d: changed its own settings."]
    del before["overlap_levels"]
    assert desk.dtp().document == before | {"description": "Daily"}
    assert desk.dtp().activities.count() == len(CODES)
    assert "There is no loop twice" in desk.refusal("dtps: [{code: d, loops: []}]")


def test_an_import_names_everything_that_it_removes_from_a_dtp(desk):
    desk.load(WHOLE)
    removed = [line.removeprefix("DTP d: removed ") for line in desk.load("dtps: [{code: d, activities: []}]").changes]
    activities = {f"the activity {code}." for code in CODES}
    assert set(removed[1:]) == activities | {"the schedule 30 2 1 1 *.", "the parameter p.", "the loop twice."}
    assert "activities: []" in desk.export()


def test_a_template_entry_without_code_changes_only_the_keys_that_it_has(desk):
    desk.load(WHOLE)
    versions = desk.workspace.templates.get().versions
    desk.load("templates: [{code: t, description: Shared}]")
    assert versions.get(number=2).document == versions.get(number=1).document | {"description": "Shared"}
    assert "Template t: removed the parameter low." in desk.load("templates: [{code: t, sql: select 1}]").changes
    assert "exactly one of insert, sql" in desk.refusal("templates: [{code: unknown, description: Shared}]")
