tierflow: 1
workspace: shop
timezone: Europe/Berlin
members: {ana: editor, vera: viewer}
globals:
  - {name: rate, value: 0.7319, controlled: true}
  - {name: api_key, kind: secret, value: "te'st/9x-Qz41"}
datasets:
  - {code: passes, columns: {n: integer}}
  - code: kinds
    columns: {id: bigint, "Free text": text, amount: "numeric(20,4)", ratio: double, at: timestamptz, more: jsonb}
    key: [id]
    typologies: [actual, budget]
  - {code: notes, columns: {v: text}}
templates:
  - {code: noting, insert: "select '${what}' as v", parameters: {what: {value: from a template}}}
dtps:
  - code: fill
    activities:
      - code: kinds
        target: kinds
        typology: budget
        empty: true
        update_reporting: true
        outputs: {n: {default: 0}}
        operations:
          - insert: |
              select 1 as id, E'tab\t, line\n, \\N and 東京' as "Free text", 1234567890123456.7891 as amount,
                0.1::float8 + 0.2::float8 as ratio, '2026-03-29 03:30' as at, '{"a": [null]}' as more
          - sql: select setv('n', 7)
          - set_variables: {query: select 42 as x, fields: [{field: x, variable: MARK, scope: workspace}]}
  - code: recall
    activities:
      - code: note
        target: notes
        empty: true
        after: [fill/kinds]
        parameters: {n: {type: cross_node, from: fill/kinds, output: n}}
        operations:
          - template: noting
          - insert: select '${n} ${MARK} ${rate}' as v
  - code: secret
    activities:
      - {code: length, target: notes, empty: true, operations: [{python: 'write([{"v": "${api_key}"[::-1][:3]}])'}]}
  - code: count_up
    loops: [{code: often, count: 600}]
    activities:
      - {code: append, loop: often, target: passes, operations: [{insert: "select ${loop_index} as n from pg_sleep(0.01)"}]}
