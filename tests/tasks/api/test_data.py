from tests.tasks.api.calling import content_of
from workspaces.warehouse import queries


def test_load_page_and_export(api, space):
    loads, long = f"{space.home}/loads?dataset=orders", "é" * 5000
    api.post(loads, f"id;note\n3;NA\n1;{long}\n".encode())
    api.post(f"{loads}&append=true&null=NA", b"id,note\n2,NA\n")
    pages = list(api.pages(f"{space.orders}/rows?limit=2"))
    assert [page["rows"] for page in pages] == [[["1", long], ["2", None]], [["3", "NA"]]]
    assert api.get(f"{space.orders}/rows?layer=reporting")["rows"] == []

    exported = content_of(api.send("GET", f"{space.orders}/export?format=parquet"))
    api.post(f"{space.home}/loads?dataset=copy", exported)
    same = api.post(f"{space.home}/query", {"sql": "select count(*) from (table copy intersect table orders) t"})
    assert same == {"columns": ["count"], "rows": [["3"]], "has_more": False}

    assert "1.5" in api.refused(422, "POST", loads, b"id\n1.5\n")["error"]
    assert space.column("select count(*) from orders") == [3]


def test_replace_by_takes_a_list_with_commas(api, space):
    loads = f"{space.home}/loads?dataset=journal"
    api.post(loads, b"period,entity,amount\nnov,DE,1\nnov,FR,2\n")
    for columns in ("period,entity", "period&replace_by=entity"):
        api.post(f"{loads}&replace_by={columns}", b"period,entity,amount\nnov,DE,3\n")
        assert space.column("select amount from journal order by 1") == [2, 3]
    refusal = api.refused(400, "POST", f"{loads}&replace_by=period%20entity", b"period,entity\nnov,DE\n")["error"]
    assert refusal.endswith("Its columns are period, entity. Separate several with commas.")


def test_a_query_only_reads_and_is_bounded(api, space, monkeypatch):
    query = f"{space.home}/query"
    assert "read-only" in api.refused(400, "POST", query, {"sql": "delete from orders"})["error"]
    assert api.post(query, {"sql": "select generate_series(1, 3)", "limit": 2})["has_more"]
    monkeypatch.setattr(queries, "MAX_SAMPLE_LENGTH", 1000)
    assert "export" in api.refused(400, "POST", query, {"sql": "select repeat('x', 2000)"})["error"]
