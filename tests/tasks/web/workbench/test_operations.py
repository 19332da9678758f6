from tasks.definition.templates import save_template
from tests.cast import unique


def test_operations_are_added_moved_and_removed_and_only_saving_stores_them(bench):
    work = bench({"target": "orders", "operations": [{"sql": "select 1"}, {"sql": "select 2"}]})
    form = work.open().press("operation operations update")
    form.press("up operations.2", {"operations.2.update.set.0.name": "id", "operations.2.update.set.0.expression": "7"})
    form.press("remove operations.0")
    assert "data-dirty" in form.text and len(work.stored()["operations"]) == 2
    form.save()
    assert work.stored()["operations"] == [{"update": {"set": {"id": "7"}}}, {"sql": "select 2"}]


def test_a_column_that_is_set_twice_is_refused(bench):
    form = bench({"target": "orders", "operations": [{"update": {"set": {"id": "1", "amount": "2"}}}]}).open()
    assert form.submit({"operations.0.update.set.1.name": "id"}).invalid == ["operations.0.update.set.1.name"]


def test_get_fields_adds_the_query_s_columns_and_keeps_existing_rows(bench):
    setter = {"query": "select * from orders", "fields": [{"field": "id", "variable": "N", "scope": "parent"}]}
    work = bench({"operations": [{"set_variables": setter}]})
    work.open().press("get_fields operations.0.set_variables.fields").save()
    assert work.stored()["operations"][0]["set_variables"]["fields"] == [
        *setter["fields"],
        {"field": "region", "variable": "REGION"},
        {"field": "amount", "variable": "AMOUNT"},
    ]


def test_get_fields_says_why_it_cannot(bench):
    form = bench({"operations": [{"set_variables": {"query": "select * from nowhere"}}]}).open()
    assert '"nowhere" does not exist' in form.press("get_fields operations.0.set_variables.fields").text


def test_a_template_brings_its_parameters_and_a_newer_version_is_only_offered(bench):
    work, code = bench({}), unique("template")
    document = {"code": code, "sql": "select ${floor}", "parameters": {"floor": {"value": "100"}}}
    save_template(work.editor, work.workspace, document, None)
    form = work.open().press("operation operations template")
    assert form.submit().invalid == ["operations.0.template"]
    form.press("changed operations.0.template", {"operations.0.template": code}).save()
    assert work.stored()["parameters"] == {"floor": {"value": "100"}}
    save_template(work.editor, work.workspace, document | {"sql": "select 2 * ${floor}"}, None)
    assert "Take version 2" in form.save().text and work.stored()["operations"][0]["version"] == 1
    form.press("version operations.0 2").save()
    assert work.stored()["operations"][0]["version"] == 2


def test_a_call_passes_the_arguments_that_are_given(bench):
    work = bench({})
    work.space.define(dtp="called", parameters={name: {"default": "1"} for name in "abc"})
    form = work.open().press("call").press("changed call.dtp", {"call.dtp": "called"})
    form.save({"call.parameters.a.value": "${yyyy}", "call.parameters.b.value_empty": "on"})
    assert work.stored()["call"] == {"dtp": "called", "parameters": {"a": "${yyyy}", "b": ""}}
    form.press("remove call").save()
    assert work.stored() == {"code": "A"}


def test_a_loading_s_mapping_is_proposed_by_name(bench):
    work = bench({"target": "totals", "typology": "actual"})
    form = work.open().press("loading loadings dataset")
    assert form.submit().invalid == ["loadings.0.dataset"]
    form.press("redraw", {"loadings.0.dataset": "totals", "loadings.0.by_name": None}).save()
    assert work.stored()["loadings"][0]["columns"] == {"region": "region", "amount": "amount", "order": '"order"'}
    form.press("propose loadings.0.columns", {"loadings.0.dataset": "orders"}).save()
    assert work.stored()["loadings"][0]["columns"] == {"region": "region", "amount": "amount"}


def test_get_fields_gives_each_field_its_own_variable(bench):
    long = "x" * 32
    query = f'select 1 as "net amount", 2 as net_amount, 3 as "Net-Amount", 4 as {long}a, 5 as {long}b'
    work = bench({"operations": [{"set_variables": {"query": query}}]})
    work.open().press("get_fields operations.0.set_variables.fields").save()
    variables = [row["variable"] for row in work.stored()["operations"][0]["set_variables"]["fields"]]
    assert variables == ["NET_AMOUNT", "NET_AMOUNT_2", "NET_AMOUNT_3", "X" * 32, "X" * 30 + "_2"]


def test_two_columns_of_one_name_cannot_become_variables(bench):
    setter = {"query": "select sum(id), sum(amount) from orders", "fields": [{"field": "sum", "variable": "SUM"}]}
    work = bench({"operations": [{"set_variables": setter}]})
    assert "several columns named sum" in work.open().press("get_fields operations.0.set_variables.fields").text
    assert "several columns named sum" in work.space.fail()["error"]


def test_two_fields_with_one_variable_are_refused_where_a_value_is_lost(bench):
    fields = [{"field": "id", "variable": "A"}, {"field": "amount", "variable": "B"}]
    form = bench({"operations": [{"set_variables": {"query": "select * from orders", "fields": fields}}]}).open()
    rows = "operations.0.set_variables.fields"
    assert form.submit({f"{rows}.1.variable": "A"}).invalid == [f"{rows}.1.variable"]
    assert form.submit({f"{rows}.0.scope": "parent"}).invalid == [f"{rows}.1.variable"]
    form.save({f"{rows}.0.scope": "workspace"})


def floor_template(work, floor, code=None):
    document = {"code": code or unique("t"), "sql": "select ${floor}", "parameters": {"floor": {"value": floor}}}
    return save_template(work.editor, work.workspace, document, None).version.template.code


def test_the_form_s_values_follow_the_template_until_they_are_overridden(bench):
    work = bench({})
    first, second = floor_template(work, "100"), floor_template(work, "5")
    form = work.open().press("operation operations template")

    def pick(code):
        return form.press("changed operations.0.template", {"operations.0.template": code}).values.get(floor)

    floor = "parameters.floor.value"
    assert [pick(first), pick(second), pick(first)] == ["100", "5", "100"]
    form.save()
    assert [pick(""), pick(second)] == [None, "5"]
    form.save({floor: "100"})
    assert work.stored()["parameters"] == {"floor": {"value": "100"}}
    floor_template(work, "6", second)
    assert form.press("version operations.0 2").values[floor] == "100"


def test_take_version_brings_its_values(bench):
    work = bench({})
    code = floor_template(work, "100")
    work.space.define({"operations": [{"template": code}]})
    floor_template(work, "200", code)
    work.open().press("version operations.0 2").save()
    assert work.stored()["parameters"] == {"floor": {"value": "200"}}
