CREATE TABLE a (k int PRIMARY KEY, g int, v int);
--> ok 0
CREATE TABLE b (k int, w int);
--> ok 0
INSERT INTO a VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30), (4, 2, NULL), (5, 3, 50);
--> ok 5
INSERT INTO b VALUES (1, 1), (2, 2), (2, 3), (9, 0);
--> ok 4

SELECT count(*) FROM (SELECT UNION ALL SELECT WHERE true UNION ALL SELECT) s;
--> count int8
--> 3
SELECT k left, g AS from, v values FROM ONLY a ORDER BY k USING > OFFSET 1 ROW FETCH FIRST (1 + 1) ROWS ONLY;
--> left int4 | from int4 | values int4
--> 4 | 2 | NULL
--> 3 | 2 | 30
(TABLE b ORDER BY w FETCH NEXT ROW ONLY OFFSET 1) UNION ALL (TABLE b ORDER BY w LIMIT ALL OFFSET 3) ORDER BY 2;
--> k int4 | w int4
--> 1 | 1
--> 2 | 3
SELECT g, count(*) FROM a GROUP BY DISTINCT ROLLUP (g), ROLLUP (g) ORDER BY 1;
--> g int4 | count int8
--> 1 | 2
--> 2 | 2
--> 3 | 1
--> NULL | 5
SELECT k FROM a ORDER BY k USING =;
--> error 42809
SELECT k FROM (a);
--> error 42601
SELECT 1 FROM a JOIN b;
--> error 42601

-- Joins.
SELECT j.*, j.k, a.g, w FROM a FULL JOIN b USING (k) AS j ORDER BY 1, w;
--> k int4 | k int4 | g int4 | w int4
--> 1 | 1 | 1 | 1
--> 2 | 2 | 1 | 2
--> 2 | 2 | 1 | 3
--> 3 | 3 | 2 | NULL
--> 4 | 4 | 2 | NULL
--> 5 | 5 | 3 | NULL
--> 9 | 9 | NULL | 0
SELECT j.w FROM a JOIN b USING (k) AS j;
--> error 42703
SELECT 1 FROM a JOIN b USING (k) AS a;
--> error 42712
SELECT a.k, b.w, c.k FROM a LEFT JOIN b NATURAL JOIN b b2 JOIN a c ON c.k = b.w ON a.k = b.k ORDER BY 1, 2;
--> k int4 | w int4 | k int4
--> 1 | 1 | 1
--> 2 | 2 | 2
--> 2 | 3 | 3
--> 3 | NULL | NULL
--> 4 | NULL | NULL
--> 5 | NULL | NULL
SELECT a.k, w FROM a LEFT JOIN b ON EXISTS (SELECT FROM a x WHERE x.k = b.w AND x.g = a.g) ORDER BY 1, 2;
--> k int4 | w int4
--> 1 | 1
--> 1 | 2
--> 2 | 1
--> 2 | 2
--> 3 | 3
--> 4 | 3
--> 5 | NULL
SELECT a.k, b.k, w FROM a FULL JOIN b ON a.k = b.k AND (SELECT count(*) FROM a x WHERE x.k <= b.w AND x.g = a.g) = 2 AND (SELECT v) > w ORDER BY 1, 3;
--> k int4 | k int4 | w int4
--> 1 | NULL | NULL
--> 2 | 2 | 2
--> 2 | 2 | 3
--> 3 | NULL | NULL
--> 4 | NULL | NULL
--> 5 | NULL | NULL
--> NULL | 9 | 0
--> NULL | 1 | 1

-- Counts and offsets from subqueries and from enclosing queries.
SELECT k FROM a ORDER BY k LIMIT 2 OFFSET (SELECT count(*) - 1 FROM b);
--> k int4
--> 4
--> 5
SELECT w, ARRAY(SELECT k FROM a ORDER BY k OFFSET w LIMIT b.k) FROM b ORDER BY w;
--> w int4 | array _int4
--> 0 | {1,2,3,4,5}
--> 1 | {2}
--> 2 | {3,4}
--> 3 | {4,5}
SELECT k FROM a ORDER BY g, k < 3 OFFSET (SELECT 2) FETCH FIRST (SELECT 1) ROW WITH TIES;
--> k int4
--> 3
--> 4
SELECT count(*) FROM (SELECT FROM a LIMIT 2 + (random() * 0.4)::int) s;
--> count int8
--> 2
SELECT k FROM a LIMIT (SELECT -1);
--> error 2201W
SELECT k FROM a OFFSET (SELECT -1);
--> error 2201X
SELECT k FROM a ORDER BY k FETCH FIRST NULL ROWS WITH TIES;
--> error 2201W
SELECT w, (SELECT array_agg(s ORDER BY k) FROM (SELECT k, sum(k) OVER (ORDER BY k ROWS w PRECEDING) s FROM a) x) FROM b ORDER BY w;
--> w int4 | array_agg _int8
--> 0 | {1,2,3,4,5}
--> 1 | {1,3,5,7,9}
--> 2 | {1,3,6,9,12}
--> 3 | {1,3,6,10,14}
SELECT k, count(*) OVER (ORDER BY k RANGE (SELECT 2) PRECEDING) FROM a ORDER BY k;
--> k int4 | count int8
--> 1 | 1
--> 2 | 2
--> 3 | 3
--> 4 | 3
--> 5 | 3
SELECT sum(k) OVER (ORDER BY k ROWS (SELECT -1) PRECEDING) FROM a;
--> error 22013
SELECT g, (SELECT sum((SELECT max(w) FROM b WHERE b.k <= a.k))) FROM a GROUP BY g ORDER BY g;
--> g int4 | sum int8
--> 1 | 4
--> 2 | 6
--> 3 | 3
SELECT k, k > 1 AND (SELECT 2 / (k - 1)) = 1 FROM a ORDER BY k;
--> k int4 | ?column? bool
--> 1 | f
--> 2 | f
--> 3 | t
--> 4 | f
--> 5 | f

-- EXCLUDE.
SELECT k, array_agg(k) OVER (ORDER BY g, k > 3 ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE GROUP) @> ARRAY[2] has_2,
  sum(v) OVER (ORDER BY g GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE TIES),
  string_agg(k::text, '') OVER (ORDER BY k ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW),
  count(*) OVER (ORDER BY g RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING EXCLUDE TIES),
  first_value(k) OVER w, last_value(k) OVER w, nth_value(k, 2) OVER w,
  min(k) OVER (PARTITION BY g ORDER BY k ROWS 1 PRECEDING EXCLUDE NO OTHERS)
FROM a WINDOW w AS (ORDER BY k ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW) ORDER BY k;
--> k int4 | has_2 bool | sum int8 | string_agg text | count int8 | first_value int4 | last_value int4 | nth_value int4 | min int4
--> 1 | f | 10 | 23 | 3 | 2 | 2 | NULL | 1
--> 2 | f | 20 | 134 | 3 | 1 | 3 | 3 | 1
--> 3 | t | 60 | 245 | 1 | 2 | 4 | 4 | 3
--> 4 | t | 30 | 35 | 1 | 3 | 5 | 5 | 3
--> 5 | t | 80 | 4 | 0 | 4 | 4 | NULL | 5

-- TABLESAMPLE.
CREATE TABLE many AS SELECT generate_series(1, 4000) n;
--> ok 4000
SELECT (SELECT count(*) FROM many TABLESAMPLE SYSTEM (100)), (SELECT count(*) FROM many TABLESAMPLE BERNOULLI (0)) none,
  (SELECT count(*) BETWEEN 700 AND 1300 FROM many m TABLESAMPLE BERNOULLI ((SELECT 25))) quarter;
--> count int8 | none int8 | quarter bool
--> 4000 | 0 | t
SELECT (SELECT sum(n) FROM many TABLESAMPLE BERNOULLI (50) REPEATABLE (1)) = (SELECT sum(n) FROM many TABLESAMPLE BERNOULLI (50) REPEATABLE (1)) same,
  (SELECT sum(n) FROM many TABLESAMPLE BERNOULLI (50) REPEATABLE (1)) = (SELECT sum(n) FROM many TABLESAMPLE BERNOULLI (50) REPEATABLE (2)) other;
--> same bool | other bool
--> t | f
SELECT * FROM a TABLESAMPLE SYSTEM (101);
--> error 2202H
SELECT * FROM a TABLESAMPLE SYSTEM (1) REPEATABLE (NULL);
--> error 2202G
SELECT * FROM a TABLESAMPLE reservoir (1);
--> error 42704
WITH w AS (SELECT 1) SELECT * FROM w TABLESAMPLE SYSTEM (1);
--> error 0A000

-- Hidden columns.
SELECT a.tableoid::regclass, b.tableoid::regclass, b.* FROM a LEFT JOIN b USING (k) WHERE a.k IN (1, 3) ORDER BY a.k;
--> tableoid regclass | tableoid regclass | k int4 | w int4
--> a | b | 1 | 1
--> a | NULL | NULL | NULL
SELECT tableoid::regclass, xmin IS NULL FROM pg_namespace WHERE nspname = 'pg_catalog';
--> tableoid regclass | ?column? bool
--> pg_namespace | f

-- A function that looks a name up sees only the rows that the joins and cheaper conditions leave.
CREATE TABLE listed (kind int, name text);
--> ok 0
INSERT INTO listed VALUES (1, 'a'), (2, 'no such table');
--> ok 2
SELECT name FROM listed WHERE name::regclass::text::regclass IS NOT NULL AND kind = 1;
--> name text
--> a
