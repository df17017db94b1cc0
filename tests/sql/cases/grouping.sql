-- Aggregates, their result types, grouping and DISTINCT.
CREATE TABLE rain (station text, month smallint, mm int, total bigint, cost numeric(8,2), rate float8, wet bool);
--> ok 0
SELECT count(*), count(mm), sum(mm), avg(cost), min(station), bool_or(wet) FROM rain;
--> count int8 | count int8 | sum int8 | avg numeric | min text | bool_or bool
--> 0 | 0 | NULL | NULL | NULL | NULL
SELECT station, count(*) FROM rain GROUP BY station;
--> station text | count int8
INSERT INTO rain VALUES ('hill', 1, 120, 9000000000000000000, 10.50, 0.5, true), ('hill', 2, 80, 9000000000000000000, 0.25, 1.5, true),
  ('bay', 1, 30, 5, 99.99, 2.25, false);
--> ok 3
INSERT INTO rain VALUES ('bay', 2, NULL, NULL, NULL, NULL, NULL), ('bay', 2, 30, -7, 1.00, 4, true),
  (NULL, 1, 2147483647, 1, 3.33, 8, false), (NULL, 3, 2147483647, 2, NULL, NULL, false), ('dry', 3, NULL, NULL, NULL, NULL, NULL);
--> ok 5

-- Sums widen, and averages have PostgreSQL's digits.
SELECT sum(month), sum(mm), sum(total), sum(cost), sum(rate) FROM rain;
--> sum int8 | sum int8 | sum numeric | sum numeric | sum float8
--> 15 | 4294967554 | 18000000000000000001 | 115.07 | 16.25
SELECT station, avg(month), avg(mm), avg(total), avg(cost), avg(rate) FROM rain GROUP BY station;
--> station text | avg numeric | avg numeric | avg numeric | avg numeric | avg float8
--> NULL | 2.0000000000000000 | 2147483647.00000000 | 1.5000000000000000 | 3.3300000000000000 | 8
--> bay | 1.6666666666666667 | 30.0000000000000000 | -1.00000000000000000000 | 50.4950000000000000 | 3.125
--> dry | 3.0000000000000000 | NULL | NULL | NULL | NULL
--> hill | 1.5000000000000000 | 100.0000000000000000 | 9000000000000000000 | 5.3750000000000000 | 1
SELECT station, count(*), count(mm), min(cost), max(total), bool_and(wet), every(mm > 50) FROM rain GROUP BY 1;
--> station text | count int8 | count int8 | min numeric | max int8 | bool_and bool | every bool
--> NULL | 2 | 2 | 3.33 | 2 | f | t
--> bay | 3 | 2 | 1.00 | 5 | f | f
--> dry | 1 | 0 | NULL | NULL | NULL | NULL
--> hill | 2 | 2 | 0.25 | 9000000000000000000 | t | t
SELECT min(station), max(station), min(month), max(rate), bit_or(month), bit_and(mm) FROM rain;
--> min text | max text | min int2 | max float8 | bit_or int2 | bit_and int4
--> bay | hill | 1 | 8 | 3 | 16
SELECT var_samp(month), var_pop(cost), round(stddev(cost), 8), round(corr(month, rate)::numeric, 8) FROM rain;
--> var_samp numeric | var_pop numeric | round numeric | round numeric
--> 0.69642857142857142857 | 1494.4361040000000000 | 43.22088766 | -0.15485740
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY rate), percentile_disc(0.25) WITHIN GROUP (ORDER BY cost),
  mode() WITHIN GROUP (ORDER BY station) FROM rain;
--> percentile_cont float8 | percentile_disc numeric | mode text
--> 2.25 | 1.00 | bay

-- DISTINCT, FILTER and ORDER BY within a call.
SELECT count(DISTINCT station), count(DISTINCT mm), sum(DISTINCT mm), avg(DISTINCT month), count(*) FROM rain;
--> count int8 | count int8 | sum int8 | avg numeric | count int8
--> 3 | 4 | 2147483877 | 2.0000000000000000 | 8
SELECT month, count(*) FILTER (WHERE wet), sum(mm) FILTER (WHERE station = 'bay'), count(DISTINCT station) FILTER (WHERE mm > 0)
  FROM rain GROUP BY month;
--> month int2 | count int8 | sum int8 | count int8
--> 1 | 1 | 30 | 2
--> 2 | 2 | 30 | 2
--> 3 | 0 | NULL | 0
SELECT month, string_agg(station, ',' ORDER BY station DESC), string_agg(DISTINCT station, '/' ORDER BY station) FROM rain GROUP BY month;
--> month int2 | string_agg text | string_agg text
--> 1 | hill,bay | bay/hill
--> 2 | hill,bay,bay | bay/hill
--> 3 | dry | dry
SELECT sum(100 / (month - 1)) FILTER (WHERE month > 1) FROM rain;
--> sum int8
--> 400

-- What may be grouped on.
SELECT station, wet, count(*) FROM rain GROUP BY station, wet;
--> station text | wet bool | count int8
--> NULL | f | 2
--> bay | NULL | 1
--> bay | f | 1
--> bay | t | 1
--> dry | NULL | 1
--> hill | t | 2
SELECT month % 2 AS odd, count(*) FROM rain GROUP BY odd;
--> odd int4 | count int8
--> 0 | 3
--> 1 | 5
SELECT upper(station) || '!' AS loud, max(mm) - min(mm) AS spread FROM rain GROUP BY upper(station);
--> loud text | spread int4
--> BAY! | 0
--> DRY! | NULL
--> HILL! | 40
--> NULL | 0
SELECT CASE WHEN mm >= 100 THEN 'high' WHEN mm < 100 THEN 'low' END AS band, count(*) FROM rain GROUP BY 1 ORDER BY 1;
--> band text | count int8
--> high | 3
--> low | 3
--> NULL | 2
SELECT count(*) FROM (VALUES (1.0), (1.00), (1), (2.5), ('NaN'), ('NaN')) v(x) GROUP BY x;
--> count int8
--> 1
--> 2
--> 3
SELECT count(*) FROM (VALUES (interval '1 day'), ('24 hours'), ('1 mon'), ('30 days'), ('1 sec')) v(x) GROUP BY x;
--> count int8
--> 1
--> 2
--> 2
SELECT n % 1000 AS k, count(*), sum(n) FROM generate_series(1, 30000) n GROUP BY 1 ORDER BY 3 DESC LIMIT 2;
--> k int4 | count int8 | sum int8
--> 0 | 30 | 465000
--> 999 | 30 | 464970

-- HAVING.
SELECT station FROM rain GROUP BY station HAVING count(mm) = 2 AND min(month) = 1 ORDER BY sum(cost);
--> station text
--> NULL
--> hill
--> bay
SELECT count(*) FROM rain HAVING count(*) > 100;
--> count int8
SELECT 'one row' AS said FROM rain WHERE false HAVING true;
--> said text
--> one row

-- Grouping sets.
SELECT station, month, count(*), grouping(station, month) FROM rain WHERE month < 3 GROUP BY ROLLUP (station, month);
--> station text | month int2 | count int8 | grouping int4
--> NULL | 1 | 1 | 0
--> NULL | NULL | 1 | 1
--> NULL | NULL | 6 | 3
--> bay | 1 | 1 | 0
--> bay | 2 | 2 | 0
--> bay | NULL | 3 | 1
--> hill | 1 | 1 | 0
--> hill | 2 | 1 | 0
--> hill | NULL | 2 | 1
SELECT wet, month, sum(cost) FROM rain WHERE station = 'hill' GROUP BY CUBE (wet, month);
--> wet bool | month int2 | sum numeric
--> NULL | 1 | 10.50
--> NULL | 2 | 0.25
--> NULL | NULL | 10.75
--> t | 1 | 10.50
--> t | 2 | 0.25
--> t | NULL | 10.75
SELECT station, count(*) FROM rain WHERE false GROUP BY GROUPING SETS ((station), ());
--> station text | count int8
--> NULL | 0

-- DISTINCT, ordering and limits.
SELECT DISTINCT station, wet FROM rain;
--> station text | wet bool
--> NULL | f
--> bay | NULL
--> bay | f
--> bay | t
--> dry | NULL
--> hill | t
SELECT DISTINCT ON (station) station, month, cost FROM rain ORDER BY station, cost DESC NULLS LAST;
--> station text | month int2 | cost numeric
--> bay | 1 | 99.99
--> dry | 3 | NULL
--> hill | 1 | 10.50
--> NULL | 1 | 3.33
SELECT cost FROM rain ORDER BY cost DESC LIMIT 4;
--> cost numeric
--> NULL
--> NULL
--> NULL
--> 99.99
SELECT cost FROM rain ORDER BY cost NULLS FIRST OFFSET 2 FETCH FIRST 2 ROWS ONLY;
--> cost numeric
--> NULL
--> 0.25
SELECT station FROM rain ORDER BY rate LIMIT NULL OFFSET 4 - 1;
--> station text
--> bay
--> NULL
--> bay
--> NULL
--> dry
SELECT month FROM rain LIMIT 0;
--> month int2

SELECT station, mm FROM rain GROUP BY station;
--> error 42803
SELECT station FROM rain WHERE count(*) > 1;
--> error 42803
SELECT max(count(*)) FROM rain;
--> error 42803
SELECT station FROM rain GROUP BY 2;
--> error 42P10
SELECT DISTINCT station FROM rain ORDER BY mm;
--> error 42P10
SELECT sum(station) FROM rain;
--> error 42883
SELECT month FROM rain LIMIT -1;
--> error 2201W
SELECT string_agg(DISTINCT c, ',' ORDER BY c) FROM (VALUES ('b'::char(2)), ('a'::char(2)), ('b'::char(2))) t (c);
--> string_agg text
--> a,b
