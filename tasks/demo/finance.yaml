tierflow: 1
workspace: finance
name: Finance (demo)
timezone: Europe/Berlin
globals:
  - {name: demo_tolerance, value: 0.05, group: Demo, description: The share of the budget from which a variance needs a comment}
  - {name: demo_bonus_rate, value: 0.035, group: Demo, controlled: true, description: The share of the result that is set aside for bonuses}
datasets:
  - {code: entities, columns: {entity: text, name: text, currency: text}, key: [entity]}
  - {code: accounts, columns: {account: text, name: text, line: text}, key: [account]}
  - {code: fx_rates, columns: {month: date, currency: text, rate: "numeric(12,6)"}, key: [month, currency]}
  - code: ledger
    columns: {day: date, entity: text, account: text, amount: "numeric(16,2)"}
    typologies: [actual, budget]
  - code: balances
    columns: {month: date, entity: text, account: text, amount_eur: "numeric(16,2)"}
    key: [month, entity, account]
    typologies: [actual, budget]
  - code: income_statement
    columns: {month: date, entity: text, line: text, actual: "numeric(16,2)", budget: "numeric(16,2)"}
    key: [month, entity, line]
  - code: variances
    columns: {month: date, entity: text, account: text, variance: "numeric(16,2)", share: "numeric(8,4)"}
  - {code: bonus_accruals, columns: {month: date, entity: text, amount_eur: "numeric(16,2)"}, key: [month, entity]}
  - {code: commentary, columns: {month: date, entity: text, remark: text}}
templates:
  - code: balances_in_euros
    description: One month of the ledger, summed by account and converted at the month's rate
    insert: |
      select r.month, l.entity, l.account, sum(l.amount * r.rate) as amount_eur
      from ledger l
      join entities e using (entity)
      join fx_rates r on r.currency = e.currency and r.month = date_trunc('month', l.day)::date
      where l.typology = '${scenario}' and r.month = '${month}'
      group by 1, 2, 3
    parameters: {scenario: {value: actual}}
dtps:
  - code: monthly_close
    description: Converts a month's ledger to euros, compares it with the budget and publishes the income statement
    parameters:
      month: {default: "${month_first_day(yyyy-MM-dd,0)}", type: date}
    loops:
      - {code: each_entity, for_each: "select entity, name from entities order by 1"}
    activities:
      - code: check_accounts
        description: Every posting has a known account
        operations:
          - check:
              query: select distinct account from ledger where account not in (select account from accounts)
              message: The ledger has accounts that the chart of accounts lacks
      - code: check_rates
        description: Every currency has a rate for the month
        operations:
          - check:
              query: |
                select currency from entities
                except
                select currency from fx_rates where month = '${month}'
              message: An exchange rate is missing
      - code: actuals
        description: Actual balances in euros
        level: 2
        target: balances
        typology: actual
        slice: month = '${month}'
        empty: true
        operations: [{template: balances_in_euros}]
      - code: budget
        description: Budget balances in euros
        level: 2
        target: balances
        typology: budget
        slice: month = '${month}'
        empty: true
        parameters: {scenario: {value: budget}}
        operations: [{template: balances_in_euros}]
      - code: income_statement
        description: Actual against budget, by line
        level: 3
        target: income_statement
        slice: month = '${month}'
        empty: true
        update_reporting: true
        operations:
          - insert: |
              select b.month, b.entity, a.line,
                     sum(b.amount_eur) filter (where b.typology = 'actual') as actual,
                     sum(b.amount_eur) filter (where b.typology = 'budget') as budget
              from balances b
              join accounts a using (account)
              where b.month = '${month}'
              group by 1, 2, 3
      - code: variances
        description: Accounts that miss their budget by more than the tolerance
        level: 3
        target: variances
        slice: month = '${month}'
        empty: true
        update_reporting: true
        outputs: {found: {default: 0, description: How many variances need a comment}}
        operations:
          - insert: |
              select month, entity, account,
                     a.amount_eur - b.amount_eur as variance,
                     a.amount_eur / b.amount_eur - 1 as share
              from balances a
              join balances b using (month, entity, account)
              where month = '${month}' and a.typology = 'actual' and b.typology = 'budget'
                and abs(a.amount_eur / b.amount_eur - 1) > ${demo_tolerance}
          - sql: select setv('found', count(*)) from variances where month = '${month}'
      - code: name_month
        description: The month's name for the commentary
        level: 3
        operations:
          - set_variables:
              name: Month label
              query: select date '${month}' as month
              fields: [{field: month, variable: LABEL, scope: parent, format: MM/yyyy}]
      - code: commentary
        description: One remark for each entity, on its largest variance
        level: 4
        loop: each_entity
        after: [variances]
        target: commentary
        slice: month = '${month}' and entity = '${entity}'
        empty: true
        update_reporting: true
        condition: ${found} > 0
        parameters: {found: {type: cross_node, from: variances, output: found}}
        operations:
          - insert: |
              select month, entity,
                     format('%s, %s: %s is %s%% off budget.', '${name}', '${LABEL}', a.name, round(share * 100)) as remark
              from variances
              join accounts a using (account)
              where month = '${month}' and entity = '${entity}'
              order by abs(variance) desc
              limit 1
    tests:
      - code: large_variance
        description: A month in dollars is converted, and its variance gets a remark
        parameters: {month: 2026-11-01}
        globals: {demo_tolerance: 0.05}
        given:
          entities: [{entity: US01, name: Chicago, currency: USD}]
          accounts: [{account: "4000", name: Sales, line: Revenue}]
          fx_rates: [{month: 2026-11-01, currency: USD, rate: 0.5}]
          ledger:
            - {day: 2026-11-03, entity: US01, account: "4000", amount: 240, typology: actual}
            - {day: 2026-11-01, entity: US01, account: "4000", amount: 200, typology: budget}
            - {day: 2026-12-01, entity: US01, account: "4000", amount: 999, typology: actual}
        expect:
          income_statement: [{line: Revenue, actual: 120, budget: 100}]
          commentary: [{remark: "Chicago, 11/2026: Sales is 20% off budget."}]
        expect_outputs: {variances: {found: 1}}
      - code: missing_rate
        description: The close stops if a currency has no rate
        given:
          entities: [{entity: US01, currency: USD}]
        expect_failure: An exchange rate is missing
  - code: year_to_date
    description: Closes every month of the year so far, by calling monthly_close in a loop
    loops:
      - code: each_month
        for_each: |
          select generate_series(date_trunc('year', date '${bizdate}'), date '${bizdate}', '1 month')::date as first_day
    activities:
      - {code: close, description: Close one month, loop: each_month, call: {dtp: monthly_close, parameters: {month: "${first_day}"}}}
  - code: bonus_accrual
    description: Uses a global under permission control, and a Python and a Shell script
    parameters:
      month: {default: "${month_first_day(yyyy-MM-dd,0)}", type: date}
    activities:
      - {code: close, description: Close the month first, call: {dtp: monthly_close}}
      - code: accrue
        description: Set aside a share of each entity's result
        level: 2
        target: bonus_accruals
        slice: month = '${month}'
        empty: true
        reads: [income_statement]
        operations:
          - python: |
              from decimal import Decimal

              results = query("""
                  select month, entity, sum(actual) as result
                  from income_statement where month = '${month}' group by 1, 2
              """)
              write(
                  {"month": row["month"], "entity": row["entity"], "amount_eur": max(row["result"], 0) * Decimal("${demo_bonus_rate}")}
                  for row in results
              )
      - code: summary
        description: Print the accruals into the log
        level: 3
        reads: [bonus_accruals]
        operations:
          - shell: query "select * from bonus_accruals order by month desc, entity limit 4"
