-- Made-up figures for last year, this year and the next, so that a run for any recent date finds some.
select setseed(0.42);
truncate entities, accounts, fx_rates, ledger;

insert into entities (entity, name, currency) values
    ('DE01', 'Germany', 'EUR'), ('FR01', 'France', 'EUR'), ('UK01', 'United Kingdom', 'GBP'), ('US01', 'United States', 'USD');

insert into accounts (account, name, line) values
    ('4000', 'Product sales', 'Revenue'), ('4100', 'Services', 'Revenue'),
    ('5000', 'Materials', 'Cost of sales'), ('5100', 'Freight', 'Cost of sales'),
    ('6000', 'Salaries', 'Operating costs'), ('6100', 'Rent', 'Operating costs'), ('6200', 'Marketing', 'Operating costs');

create temp table months on commit drop as
select (date_trunc('year', now()) + make_interval(months => n))::date as month, n from generate_series(-12, 23) as n;

create temp table usual on commit drop as
select entity, account, month, amount * size * (1 + n / 150.0) as amount
from months,
    (values ('DE01', 1.0), ('FR01', 0.6), ('UK01', 0.45), ('US01', 1.4)) as entity(entity, size),
    (values ('4000', 820000), ('4100', 240000), ('5000', -390000), ('5100', -36000), ('6000', -330000), ('6100', -48000),
        ('6200', -75000)) as account(account, amount);

insert into fx_rates (month, currency, rate)
select month, currency, rate * (1 + swing * sin(n / 3.0))
from months, (values ('EUR', 1, 0), ('GBP', 1.17, 0.02), ('USD', 0.92, 0.04)) as usual(currency, rate, swing);

insert into ledger (day, entity, account, amount, typology)
select month, entity, account, round(amount, -2), 'budget' from usual
union all
select month + posting * 2, entity, account, amount / 12 * (0.55 + random() * 0.9), 'actual'
from usual, generate_series(1, 12) as posting;

analyze entities, accounts, fx_rates, ledger;
