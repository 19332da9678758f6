-- pricing
select l_returnflag, l_linestatus, sum(l_quantity) as quantity, sum(l_extendedprice) as gross,
    sum(l_extendedprice * (1 - l_discount)) as net, sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as taxed,
    round(avg(l_discount), 6) as discount, count(*) as lines
from lineitem where l_shipdate < date '1998-09-01' group by all;

-- cheapest_offers
select p_partkey, s_name, n_name, ps_supplycost
from part join partsupp on ps_partkey = p_partkey join supplier on s_suppkey = ps_suppkey
join nation on n_nationkey = s_nationkey join region on r_regionkey = n_regionkey
where p_size = 20 and p_type like '%STEEL' and r_name = 'ASIA'
qualify ps_supplycost = min(ps_supplycost) over (partition by p_partkey);

-- open_orders
select o_orderkey, o_orderdate, sum(l_extendedprice * (1 - l_discount)) as revenue
from customer join orders on o_custkey = c_custkey join lineitem on l_orderkey = o_orderkey
where c_mktsegment = 'MACHINERY' and o_orderdate < date '1996-06-01' and l_shipdate > date '1996-06-01'
group by all order by revenue desc, o_orderkey limit 50;

-- late_by_priority
select o_orderpriority, count(*) as orders from orders
where o_orderdate between date '1995-01-01' and date '1995-03-31'
    and exists (from lineitem where l_orderkey = o_orderkey and l_receiptdate > l_commitdate)
group by all;

-- domestic_revenue
select n_name, sum(l_extendedprice * (1 - l_discount)) as revenue
from lineitem join orders on o_orderkey = l_orderkey join customer on c_custkey = o_custkey
join supplier on s_suppkey = l_suppkey and s_nationkey = c_nationkey join nation on n_nationkey = s_nationkey
where n_regionkey = 3 and o_orderdate between date '1996-01-01' and date '1996-12-31' group by all;

-- discounts_given
select l_discount, sum(l_extendedprice * l_discount) as given from lineitem
where l_shipdate between date '1997-01-01' and date '1997-12-31' and l_quantity < 20 group by all;

-- trade_between_nations
select seller.n_name as seller, buyer.n_name as buyer, year(l_shipdate) as shipped, sum(l_extendedprice) as volume
from lineitem join supplier on s_suppkey = l_suppkey join orders on o_orderkey = l_orderkey
join customer on c_custkey = o_custkey join nation seller on seller.n_nationkey = s_nationkey
join nation buyer on buyer.n_nationkey = c_nationkey
where seller.n_name in ('JAPAN', 'INDIA') and buyer.n_name in ('JAPAN', 'INDIA') and l_shipdate >= date '1996-01-01'
group by all;

-- market_share
select year(o_orderdate) as ordered, sum(l_extendedprice) filter (s_nationkey = 7) as german, sum(l_extendedprice) as total
from part join lineitem on l_partkey = p_partkey join supplier on s_suppkey = l_suppkey
join orders on o_orderkey = l_orderkey join customer on c_custkey = o_custkey join nation on n_nationkey = c_nationkey
where n_regionkey = 3 and p_type = 'SMALL PLATED COPPER' group by all;

-- margin
select n_name, year(o_orderdate) as ordered, sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity) as margin
from lineitem join part on p_partkey = l_partkey join partsupp on ps_partkey = l_partkey and ps_suppkey = l_suppkey
join supplier on s_suppkey = l_suppkey join nation on n_nationkey = s_nationkey join orders on o_orderkey = l_orderkey
where p_name like '%navy%' group by all;

-- returning_customers
select c_custkey, c_name, c_phone, sum(l_extendedprice * (1 - l_discount)) as lost
from customer join orders on o_custkey = c_custkey join lineitem on l_orderkey = o_orderkey
where l_returnflag = 'R' and o_orderdate between date '1994-04-01' and date '1994-06-30'
group by all order by lost desc, c_custkey limit 100;

-- valuable_stock
with stock as (
    select ps_partkey, sum(ps_supplycost * ps_availqty) as worth
    from partsupp join supplier on s_suppkey = ps_suppkey where s_nationkey = 6 group by all
)
select * from stock where worth * (select count(*) from stock) > 4 * (select sum(worth) from stock);

-- shipping_modes
select l_shipmode, count(*) filter (o_orderpriority < '3') as urgent, count(*) as lines
from lineitem join orders on o_orderkey = l_orderkey
where l_shipmode in ('RAIL', 'TRUCK') and l_receiptdate > l_commitdate and l_commitdate > l_shipdate
    and l_receiptdate between date '1996-01-01' and date '1996-12-31'
group by all;

-- orders_per_customer
select orders, count(*) as customers from (
    select c_custkey, count(o_orderkey) as orders
    from customer left join orders on o_custkey = c_custkey and o_comment not like '%pending%deposits%' group by all
) group by all;

-- promotions
select month(l_shipdate) as shipped, sum(l_extendedprice) filter (p_type like 'PROMO%') as promoted,
    sum(l_extendedprice) as total
from lineitem join part on p_partkey = l_partkey where l_shipdate between date '1997-01-01' and date '1997-03-31'
group by all;

-- best_suppliers
select s_suppkey, s_name, revenue from supplier join (
    select l_suppkey, sum(l_extendedprice * (1 - l_discount)) as revenue from lineitem
    where l_shipdate between date '1997-04-01' and date '1997-06-30' group by all
) on l_suppkey = s_suppkey qualify rank() over (order by revenue desc) <= 10;

-- supplier_choice
select p_brand, p_type, p_size, count(distinct ps_suppkey) as suppliers
from partsupp join part on p_partkey = ps_partkey
where p_size in (2, 8, 16, 21, 30, 35, 41, 48) and ps_suppkey not in (select s_suppkey from supplier where s_acctbal < 0)
group by all;

-- small_orders
select p_container, sum(l_extendedprice) as revenue from lineitem join part on p_partkey = l_partkey
where p_brand = 'Brand#31' and p_container like 'LG %'
    and l_quantity * 5 < (select avg(l_quantity) from lineitem other where other.l_partkey = p_partkey)
group by all;

-- large_orders
select c_name, o_orderkey, o_totalprice, quantity from customer join orders on o_custkey = c_custkey
join (select l_orderkey, sum(l_quantity) as quantity from lineitem group by all having quantity > 290)
    on l_orderkey = o_orderkey;

-- air_freight
select p_brand, sum(l_extendedprice * (1 - l_discount)) as revenue from lineitem join part on p_partkey = l_partkey
where l_shipmode = 'AIR' and l_shipinstruct = 'COLLECT COD'
    and (p_size < 6 and l_quantity < 12 or p_size between 6 and 15 and l_quantity between 12 and 30)
group by all;

-- overstocked
select s_name, count(*) as parts from supplier join partsupp on ps_suppkey = s_suppkey
join part on p_partkey = ps_partkey
where s_nationkey = 12 and p_name like 'lemon%' and ps_availqty * 2 > (
    select sum(l_quantity) from lineitem
    where l_partkey = ps_partkey and l_suppkey = ps_suppkey and l_shipdate between date '1995-01-01' and date '1995-12-31'
)
group by all;

-- sole_late_suppliers
select s_name, count(*) as orders from supplier join lineitem late on l_suppkey = s_suppkey
join orders on o_orderkey = l_orderkey
where s_nationkey = 19 and o_orderstatus = 'F' and l_receiptdate > l_commitdate and not exists (
    from lineitem other
    where other.l_orderkey = late.l_orderkey and other.l_suppkey <> late.l_suppkey and other.l_receiptdate > other.l_commitdate
)
group by all;

-- idle_customers
select left(c_phone, 2) as country, count(*) as customers, sum(c_acctbal) as balance
from customer anti join orders on o_custkey = c_custkey
where c_acctbal > (select avg(c_acctbal) from customer where c_acctbal > 0) group by all;
