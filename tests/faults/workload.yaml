# Every activity appends rows, so one that is lost or repeated shows. So does a lost output or variable.
distributed: true
datasets:
  - {code: journal, columns: &columns {tag: text, what: text}, history: forever}
  - {code: side, columns: *columns}
  - {code: inbox, columns: *columns}
  - {code: diary, columns: {tag: text, place: integer, what: text}}
dtps:
  - code: main
    parameters: {tag: {default: clean}}
    loops:
      - {code: regions, for_each: "select unnest(array['north', 'south']) as region"}
      - {code: twice, count: 2}
      - {code: drain, while: "${left} > 0"}
    activities:
      - code: first
        target: journal
        outputs: {n: {default: lost}}
        operations:
          - insert: select '${tag}' as tag, 'first ' || i as what from generate_series(1, 2) i, pg_sleep(0.15)
          - sql: select setv('n', count(*)) from journal where tag = '${tag}'
          - set_variables: {name: Left, query: select 2 as n, fields: [{field: n, variable: left, scope: root}]}
      - code: collect
        target: inbox
        loadings: [{connection: $LANDING, path: "*.csv", new_only: true}]
        operations: [{sql: select pg_sleep(0.1)}]
      - code: beside
        target: side
        distributed: true
        operations:
          - insert: select '${tag}' as tag, 'beside' as what
          - shell: sleep 0.2; printf 'tag,what\n%s,shell\n' ${tag} | write
      - code: script
        level: 2
        target: journal
        after: [first]
        parameters: {n: {type: cross_node, from: first, output: n}}
        outputs: {seen: {default: lost}}
        operations:
          - python: |
              import time
              write([{"tag": "${tag}", "what": "python got ${n}"}])
              time.sleep(0.2)
              setv("seen", len(list(query("select 1 as one from journal where tag = '${tag}'"))))
      - code: repeated
        level: 2
        target: side
        after: [script]
        parameters: {seen: {type: cross_node, from: script, output: seen}}
        operations:
          - {insert: "select '${tag}' as tag, 'saw ${seen}, pass ${loop_index}' as what from pg_sleep(0.05)", loop: twice}
      - code: each
        level: 3
        loop: regions
        call: {dtp: inner, parameters: {place: "${region}"}}
      - code: countdown
        level: 4
        loop: drain
        target: journal
        update_reporting: true
        reporting_filter: tag = '${tag}'
        operations:
          - insert: select '${tag}' as tag, 'left ${left} after ${last}' as what from pg_sleep(0.1)
          - set_variables: {name: Left, query: "select ${left} - 1 as n", fields: [{field: n, variable: left, scope: root}]}
          - set_variables: {name: Tag, query: "select '${tag}' as tag", fields: [{field: tag, variable: latest, scope: workspace}]}
      # It counts rows of a columnar copy and of its own transaction. Losing DuckDB or its files uses a retry.
      - code: duck
        level: 5
        engine: duckdb
        target: side
        retries: 5
        operations:
          - insert: select '${tag}' as tag, 'duck saw ' || count(*) as what from journal where tag = '${tag}'
          - insert: |
              select '${tag}' as tag, concat('duck then ', count(*), sleep_ms(150)) as what from side where tag = '${tag}'
  # For backfills and slots. Each row counts those before it, so the order shows. Its slots are those that a test makes due.
  - code: dated
    schedule: {cron: "0 0 29 2 *"}
    parameters: {tag: {default: slots}, day: {default: "${yyyy-MM-dd}"}}
    activities:
      - code: begin
        target: diary
        operations:
          - insert: select '${tag}' as tag, count(*) as place, 'begin ${day}' as what from diary where tag = '${tag}'
          - sql: select pg_sleep(0.1)
      - code: end
        level: 2
        target: diary
        distributed: true
        operations:
          - insert: select '${tag}' as tag, count(*) as place, 'end ${day}' as what from diary where tag = '${tag}'
          - sql: select pg_sleep(0.1)
  - code: inner
    parameters: {tag: {default: none}, place: {default: none}}
    activities:
      - code: count
        target: journal
        operations:
          - insert: select '${tag}' as tag, '${place} found ' || count(*) as what from journal where tag = '${tag}'
          - set_variables: {name: Last, query: "select '${place}' as place", fields: [{field: place, variable: last, scope: root}]}
      - code: slow
        target: side
        operations:
          - insert: select '${tag}' as tag, 'slow ${place}' as what from pg_sleep(0.15)
