from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.cast import Cast
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login, Site


def test_two_people_debug_beside_a_real_run_and_see_only_their_own_rows(make_space):
    space = make_space("""
        datasets: [{code: t, columns: {who: text}, typologies: [a]}]
        dtps:
          - code: main
            parameters: {who: {default: real}}
            activities:
              - code: add
                target: t
                typology: a
                update_reporting: true
                operations: [{insert: "select '${who}' as who from pg_sleep(0.2)"}]
    """)
    cast = Cast(space.workspace)
    ana = space.launch(actor=cast.editor, trigger="debug", parameters={"who": "ana"})
    real = space.launch()
    ben = space.launch(actor=cast.admin, trigger="debug", parameters={"who": "ben"})
    assert [space.wait(run)["state"] for run in (ana, real, ben)] == ["succeeded"] * 3
    assert space.column("select who from t union all select who from $WS_reporting.t") == ["real", "real"]
    for run, who in ((ana, "ana"), (ben, "ben")):
        assert space.column("select who from t where who <> 'real'", debug_run=run.pk) == [who]


def test_a_reporting_reader_never_finds_100_refreshes_empty_or_mixed(make_space):
    space = make_space("""
        datasets: [{code: t, columns: {pass: integer}}]
        dtps:
          - code: main
            loops: [{code: again, count: 100}]
            activities:
              - code: fill
                loop: again
                target: t
                empty: true
                update_reporting: true
                operations: [{insert: "select ${loop_index} as pass from generate_series(1, 200)"}]
    """)
    space.run()
    done, seen = Event(), set()

    def read():
        with connect(Site.of(space.workspace, "prod"), Login.READER) as reader:
            while not done.wait(0.001):
                seen.update(reader.execute(f"select count(*), min(pass), max(pass) from {space.code}_reporting.t"))

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            space.run()
        finally:
            done.set()
        reading.result()
    assert len(seen) > 1
    assert {(count, first == last) for count, first, last in seen} == {(200, True)}
