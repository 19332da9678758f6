tierflow: 1
workspace: books
name: books
timezone: UTC
mode: dev_prod
datasets:
  - code: amounts
    columns: {account: text, amount: numeric, approved: boolean}
  - code: balances
    columns: {account: text, day: date, amount: numeric, note: text}
  - code: converted
    columns: {amount: numeric}
  - code: mapped
    columns: {code: text, booked: date, value: "numeric(12,2)"}
  - code: previous
    columns: {n: integer}
  - code: rates
    columns: {rate: numeric}
  - code: staged
    columns: {n: integer}
dtps:
  - code: collect
    activities:
      - code: by_name
        target: balances
        empty: true
        loadings:
          - file: trial
      - code: with_mapping
        target: mapped
        empty: true
        loadings:
          - file: trial
            columns: {code: account, booked: day, value: amount}
      - code: from_dataset
        level: 2
        target: amounts
        empty: true
        loadings:
          - dataset: balances
  - code: convert
    activities:
      - code: filled
        operations:
          - check: {query: select where not exists (select from amounts)}
      - code: multiply
        level: 2
        target: converted
        empty: true
        operations:
          - check: {query: select where not exists (select from rates), message: no rate yet}
          - insert: select sum(amount * rate) as amount from amounts, rates
  - code: rotate
    parameters:
      n: {default: 1}
    activities:
      - code: keep
        target: previous
        empty: true
        operations:
          - insert: select n from staged
      - code: stage
        target: staged
        empty: true
        operations:
          - insert: select ${n} as n
  - code: rotate_by_call
    activities:
      - code: call
        call:
          dtp: rotate
          parameters: {n: 5}
