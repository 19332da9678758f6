tierflow: 1
workspace: consolidation
name: Group close (demo)
timezone: Europe/Berlin
datasets:
  - {code: entities, columns: {entity: text, name: text, currency: text, rate: "numeric(12,6)"}, key: [entity]}
  - {code: accounts, columns: {account: text, name: text, line: text}, key: [account]}
  - code: trial_balances
    columns: {period: text, entity: text, account: text, amount: "numeric(16,2)", file: text}
    key: [period, entity, account]
  - code: group_balances
    columns: {period: text, entity: text, account: text, amount_eur: "numeric(16,2)"}
    key: [period, entity, account]
dtps:
  - code: group_close
    description: Waits for the trial balances of three entities, and ends with an Excel report. Its Schedule tab shows what is missing
    parameters: {period: {default: 2026-11}}
    triggers:
      - files:
          connection: demo_files
          paths: ["in/${period}_DE01.csv", "in/${period}_FR01.csv", "in/${period}_US01.csv"]
    activities:
      - code: collect
        description: Load each entity's file once, in whichever format it comes
        target: trial_balances
        loadings:
          - connection: demo_files
            path: in/${period}_*.csv
            new_only: true
            columns:
              period: "'${period}'"
              entity: substring(source_file from '_(\w+)\.csv$')
              account: account
              amount: amount
              file: source_file
      - code: check_files
        description: Every entity has reported, and its books balance
        level: 2
        operations:
          - check:
              query: select entity from entities except select entity from trial_balances where period = '${period}'
              message: An entity has not sent its file for ${period}. In this demo, run send_us_file
          - check:
              query: select entity, sum(amount) from trial_balances where period = '${period}' group by 1 having sum(amount) <> 0
              message: Debits and credits differ
          - check:
              query: select account, file from trial_balances where account not in (select account from accounts)
              message: A file has an account that the chart of accounts lacks
      - code: convert
        description: Balances in euros
        level: 3
        target: group_balances
        slice: period = '${period}'
        empty: true
        update_reporting: true
        operations:
          - insert: |
              select period, entity, account, amount * rate as amount_eur
              from trial_balances join entities using (entity)
              where period = '${period}'
      - code: report
        description: The workbook for the board, kept with the run and delivered to the folder out
        level: 4
        operations:
          - export:
              file: out/group_close_${period}.xlsx
              connection: demo_files
              sheets:
                Group: |
                  select account as "Account", name as "Name", line as "Line",
                         sum(amount_eur) filter (where entity = 'DE01') as "Germany",
                         sum(amount_eur) filter (where entity = 'FR01') as "France",
                         sum(amount_eur) filter (where entity = 'US01') as "United States",
                         sum(amount_eur) as "Group (EUR)"
                  from group_balances join accounts using (account)
                  where period = '${period}'
                  group by 1, 2, 3
                  order by 1
                Entities: |
                  select e.name as "Entity", currency as "Currency", rate as "Rate", file as "File",
                         (date '${period}-01' + interval '1 month - 1 day')::date as "Closing day",
                         round(-sum(amount * rate) filter (where line in ('Revenue', 'Costs')), 2) as "Result (EUR)"
                  from trial_balances join entities e using (entity) join accounts using (account)
                  where period = '${period}'
                  group by 1, 2, 3, 4
                  order by 1
  - code: send_us_file
    description: Run this to play the entity that is late. Its file starts group_close within about 15 seconds
    activities:
      - code: send
        operations:
          - export:
              file: in/2026-11_US01.csv
              connection: demo_files
              query: |
                select * from (values
                    ('0420', 1840000.00), ('1200', 612450.75), ('1600', -298300.10), ('2000', -1845980.40),
                    ('4000', -1484020.55), ('5000', 596410.30), ('6000', 579440.00)
                ) as balances(account, amount)
