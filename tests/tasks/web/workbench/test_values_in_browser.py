import re

from playwright.sync_api import expect

from tasks.definition.templates import save_template
from tests.cast import unique
from tests.tasks.web.workbench.test_in_browser import add_operation, click


def test_the_downstream_gets_what_the_editor_shows(bench, page):
    reader = {"code": "B", "after": ["A"], "operations": [{"sql": "select '${n}'"}]}
    reader["parameters"] = {"n": {"type": "cross_node", "from": "A", "output": "n"}}
    work = bench({"outputs": {"n": {"default": "0"}}}, reader)
    first, second = unique("t"), unique("t")

    def publish(code, floor, output="n"):
        script = f"setv(name='{output}', value=${{floor}})"
        document = {"code": code, "python": script, "parameters": {"floor": {"value": floor}}}
        save_template(work.editor, work.workspace, document, None)

    def received():
        expect(page.locator("#definition-form")).not_to_have_attribute("data-dirty", "")
        return work.space.run().entry("B")["parameters"]["n"]["value"]

    publish(first, "100")
    publish(second, "5")
    work.sign_in(page, "editor").goto(work.url() + "?pane=1")
    add_operation(page, "Template")
    for code, floor in ((first, "100"), (second, "5")):
        page.get_by_label("Template", exact=True).select_option(code)
        expect(page.get_by_label("Value of floor", exact=True)).to_have_value(floor)
    click(page, "Save")
    assert received() == "5"

    publish(second, "7", "total")
    page.reload()
    page.get_by_label("Output name").fill("total")
    click(page, "Save")
    expect(page.locator("#outputs")).to_contain_text(re.compile(f"line 1 of version 1 of the template {second}"))
    click(page, "Take version 2")
    expect(page.get_by_label("Value of floor", exact=True)).to_have_value("7")
    click(page, "Save")
    assert received() == "7"
