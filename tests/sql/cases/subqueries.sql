-- Scalar, EXISTS, IN and quantified subqueries, correlated and not.
CREATE TABLE hives (id int PRIMARY KEY, site text, queen int);
--> ok 0
CREATE TABLE harvests (hive int, year int, kg numeric(5,1));
--> ok 0
INSERT INTO hives VALUES (1, 'orchard', 2021), (2, 'orchard', 2023), (3, 'moor', NULL), (4, NULL, 2022);
--> ok 4
INSERT INTO harvests VALUES (1, 2021, 18.5), (1, 2022, 22.0), (2, 2022, 9.0);
--> ok 3
INSERT INTO harvests VALUES (2, NULL, 11.5), (3, 2023, NULL), (NULL, 2024, 3.0);
--> ok 3

-- Scalars: no row is null, and two rows are an error.
SELECT (SELECT max(kg) FROM harvests), (SELECT kg FROM harvests WHERE false), (SELECT 1 AS one);
--> max numeric | kg numeric | one int4
--> 22.0 | NULL | 1
SELECT (SELECT kg FROM harvests);
--> error 21000
SELECT id, (SELECT kg FROM harvests WHERE hive = id AND year = 2022) FROM hives;
--> id int4 | kg numeric
--> 1 | 22.0
--> 2 | 9.0
--> 3 | NULL
--> 4 | NULL
SELECT id, (SELECT kg FROM harvests WHERE hive = id) FROM hives;
--> error 21000
SELECT id, (SELECT kg FROM harvests WHERE hive = id) FROM hives WHERE id >= 3;
--> id int4 | kg numeric
--> 3 | NULL
--> 4 | NULL
SELECT (SELECT hive, year FROM harvests);
--> error 42601

-- A count over no rows is zero, not null.
SELECT id, (SELECT count(*) FROM harvests WHERE hive = id) FROM hives;
--> id int4 | count int8
--> 1 | 2
--> 2 | 2
--> 3 | 1
--> 4 | 0
SELECT id FROM hives WHERE (SELECT count(kg) FROM harvests WHERE hive = id) = 0;
--> id int4
--> 3
--> 4
SELECT id, (SELECT coalesce(sum(kg), -1) + count(*) FROM harvests WHERE hive = id) AS v FROM hives;
--> id int4 | v numeric
--> 1 | 42.5
--> 2 | 22.5
--> 3 | 0
--> 4 | -1
SELECT id, (SELECT count(*) FROM harvests WHERE hive = id HAVING count(*) < 2) FROM hives;
--> id int4 | count int8
--> 1 | NULL
--> 2 | NULL
--> 3 | 1
--> 4 | 0
SELECT id, (SELECT count(*) FROM harvests WHERE hive = id GROUP BY hive) FROM hives;
--> id int4 | count int8
--> 1 | 2
--> 2 | 2
--> 3 | 1
--> 4 | NULL

-- Correlation by more than equality.
SELECT id, (SELECT sum(kg) FROM harvests WHERE year > queen) FROM hives;
--> id int4 | sum numeric
--> 1 | 34.0
--> 2 | 3.0
--> 3 | NULL
--> 4 | 3.0
SELECT id, (SELECT count(*) FROM harvests WHERE hive = id OR queen IS NULL) FROM hives;
--> id int4 | count int8
--> 1 | 2
--> 2 | 2
--> 3 | 6
--> 4 | 0
SELECT id, (SELECT max(year - queen) FROM harvests) FROM hives;
--> id int4 | max int4
--> 1 | 3
--> 2 | 1
--> 3 | NULL
--> 4 | 2
SELECT id, (SELECT year FROM harvests WHERE hive = id ORDER BY kg DESC LIMIT 1) FROM hives;
--> id int4 | year int4
--> 1 | 2022
--> 2 | NULL
--> 3 | 2023
--> 4 | NULL
SELECT hive, year FROM harvests h WHERE kg > (SELECT avg(kg) FROM harvests WHERE hive = h.hive);
--> hive int4 | year int4
--> 1 | 2022
--> 2 | NULL

-- EXISTS.
SELECT id FROM hives WHERE EXISTS (SELECT FROM harvests WHERE hive = id AND kg > 10);
--> id int4
--> 1
--> 2
SELECT id FROM hives WHERE NOT EXISTS (SELECT 1 FROM harvests WHERE hive = id AND year <> queen);
--> id int4
--> 3
--> 4
SELECT id, EXISTS (SELECT 1 FROM harvests WHERE year = queen) FROM hives;
--> id int4 | exists bool
--> 1 | t
--> 2 | t
--> 3 | f
--> 4 | t
SELECT id FROM hives WHERE site = 'moor' OR NOT EXISTS (SELECT 1 FROM harvests WHERE hive = id);
--> id int4
--> 3
--> 4
SELECT id FROM hives WHERE EXISTS (SELECT count(*) FROM harvests WHERE hive = id AND false);
--> id int4
--> 1
--> 2
--> 3
--> 4
SELECT id FROM hives a WHERE EXISTS (SELECT 1 FROM harvests h WHERE h.hive = a.id
  AND EXISTS (SELECT 1 FROM hives b WHERE b.site = a.site AND b.queen > h.year));
--> id int4
--> 1
--> 2

-- NOT IN is never true against a null, and always true against nothing.
SELECT id FROM hives WHERE id IN (SELECT hive FROM harvests);
--> id int4
--> 1
--> 2
--> 3
SELECT id FROM hives WHERE id NOT IN (SELECT hive FROM harvests);
--> id int4
SELECT id FROM hives WHERE id NOT IN (SELECT hive FROM harvests WHERE hive IS NOT NULL);
--> id int4
--> 4
SELECT id FROM hives WHERE queen NOT IN (SELECT year FROM harvests WHERE year < 2022);
--> id int4
--> 2
--> 4
SELECT id FROM hives WHERE queen NOT IN (SELECT year FROM harvests WHERE false);
--> id int4
--> 1
--> 2
--> 3
--> 4
SELECT id FROM hives WHERE queen NOT IN (SELECT year FROM harvests WHERE hive = id);
--> id int4
--> 4
SELECT id, queen IN (SELECT year FROM harvests WHERE hive = id) AS found FROM hives;
--> id int4 | found bool
--> 1 | t
--> 2 | NULL
--> 3 | NULL
--> 4 | f
SELECT id, id IN (SELECT hive FROM harvests) AS found, id NOT IN (1, NULL) AS listed FROM hives;
--> id int4 | found bool | listed bool
--> 1 | t | f
--> 2 | t | NULL
--> 3 | t | NULL
--> 4 | NULL | NULL
SELECT id FROM hives WHERE (id, queen) IN (SELECT hive, year FROM harvests);
--> id int4
--> 1
SELECT id FROM hives WHERE (id, queen) NOT IN (SELECT hive, year FROM harvests);
--> id int4
--> 4

-- ANY and ALL.
SELECT id, queen > ANY (SELECT year FROM harvests) AS any, queen >= ALL (SELECT year FROM harvests WHERE hive = 1) AS all FROM hives;
--> id int4 | any bool | all bool
--> 1 | NULL | f
--> 2 | t | t
--> 3 | NULL | NULL
--> 4 | t | t
SELECT id FROM hives WHERE queen <= ALL (SELECT year FROM harvests WHERE hive = id);
--> id int4
--> 1
--> 4

-- In other clauses.
SELECT hive FROM harvests GROUP BY hive HAVING sum(kg) > (SELECT 2 * avg(kg) FROM harvests);
--> hive int4
--> 1
SELECT site, (SELECT count(*) FROM hives b WHERE b.site = a.site) + count(*) AS twice FROM hives a GROUP BY site;
--> site text | twice int8
--> NULL | 1
--> moor | 2
--> orchard | 4
SELECT sum((SELECT max(kg) FROM harvests WHERE hive = id)) FROM hives;
--> sum numeric
--> 33.5
SELECT id FROM hives ORDER BY (SELECT sum(kg) FROM harvests WHERE hive = id) DESC, id;
--> id int4
--> 3
--> 4
--> 1
--> 2
SELECT id, CASE WHEN id > 2 THEN (SELECT year FROM harvests WHERE hive = id) END AS year FROM hives;
--> id int4 | year int4
--> 1 | NULL
--> 2 | NULL
--> 3 | 2023
--> 4 | NULL
SELECT a.id, h.year FROM hives a LEFT JOIN harvests h ON h.hive = a.id AND h.kg = (SELECT max(kg) FROM harvests WHERE hive = a.id);
--> id int4 | year int4
--> 1 | 2022
--> 2 | NULL
--> 3 | NULL
--> 4 | NULL
SELECT id, (SELECT count(*) FROM (SELECT hive FROM harvests WHERE hive = id UNION SELECT queen) u) FROM hives;
--> id int4 | count int8
--> 1 | 2
--> 2 | 2
--> 3 | 2
--> 4 | 1
SELECT total FROM (SELECT hive, sum(kg) FROM harvests GROUP BY 1) t(hive, total) WHERE hive < 3;
--> total numeric
--> 20.5
--> 40.5
SELECT id, CASE WHEN id <> 2 THEN (SELECT count(*) / (id - 2) FROM harvests) ELSE -1 END FROM hives;
--> id int4 | case int8
--> 1 | -6
--> 2 | -1
--> 3 | 6
--> 4 | 3
SELECT id, CASE WHEN id = 2 THEN false ELSE EXISTS (SELECT FROM harvests WHERE hive = 2 / (id - 2)) END FROM hives;
--> id int4 | exists bool
--> 1 | f
--> 2 | f
--> 3 | t
--> 4 | t
SELECT id, CASE WHEN id = 2 THEN NULL WHEN id IN (SELECT hive / (id - 2) FROM harvests) THEN 'in' ELSE 'out' END FROM hives;
--> id int4 | case text
--> 1 | out
--> 2 | NULL
--> 3 | in
--> 4 | out
SELECT id, coalesce(nullif(id < 3, false)::int, (SELECT year FROM harvests WHERE hive = id)) FROM hives;
--> id int4 | coalesce int4
--> 1 | 1
--> 2 | 1
--> 3 | 2023
--> 4 | NULL
SELECT hive, CASE WHEN count(*) = 1 THEN (SELECT year FROM harvests i WHERE i.hive = o.hive) END FROM harvests o GROUP BY hive;
--> hive int4 | case int4
--> 1 | NULL
--> 2 | NULL
--> 3 | 2023
--> NULL | NULL
SELECT id, CASE WHEN row_number() OVER (ORDER BY id) > 2 THEN (SELECT year FROM harvests WHERE hive = id) END FROM hives;
--> id int4 | case int4
--> 1 | NULL
--> 2 | NULL
--> 3 | 2023
--> 4 | NULL
SELECT a, b, (a, b) NOT IN (SELECT * FROM (VALUES (1, 1), (2, NULL), (NULL, 3)) s) AS absent FROM (VALUES (1, 1), (2, 5), (4, 4), (4, 3), (NULL, 9), (7, NULL), (NULL, NULL)) t (a, b);
--> a int4 | b int4 | absent bool
--> 1 | 1 | f
--> 2 | 5 | NULL
--> 4 | 3 | NULL
--> 4 | 4 | t
--> 7 | NULL | NULL
--> NULL | 9 | NULL
--> NULL | NULL | NULL
SELECT a, b, (a, b) IN (SELECT * FROM (VALUES (1, 1), (2, 2)) s) AS present FROM (VALUES (1, 1), (1, NULL), (3, NULL), (1, 2)) t (a, b);
--> a int4 | b int4 | present bool
--> 1 | 1 | t
--> 1 | 2 | f
--> 1 | NULL | NULL
--> 3 | NULL | f
