truncate entities, accounts;

insert into entities (entity, name, currency, rate) values
    ('DE01', 'Germany', 'EUR', 1), ('FR01', 'France', 'EUR', 1), ('US01', 'United States', 'USD', 0.9184);

insert into accounts (account, name, line) values
    ('0420', 'Plant and equipment', 'Assets'), ('1200', 'Bank', 'Assets'),
    ('1600', 'Trade payables', 'Liabilities'), ('2000', 'Equity', 'Equity'),
    ('4000', 'Product sales', 'Revenue'), ('5000', 'Materials', 'Costs'), ('6000', 'Salaries', 'Costs');
