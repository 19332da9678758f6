-- Made-up orders for last year, this year and the next, so that a run for any recent date finds some.
select setseed(0.42);
truncate orders;

insert into orders (id, day, product, quantity, status)
select row_number() over (), date_trunc('year', now())::date + n, 1 + floor(random() * 8), 1 + floor(random() * 3),
    case when random() < 0.1 then 'cancelled' else 'paid' end
from generate_series(-366, 730) as n, generate_series(1, 8);

analyze orders;
