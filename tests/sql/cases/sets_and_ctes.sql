-- Set operations, VALUES and common table expressions.
CREATE TABLE a (n int, s text);
--> ok 0
CREATE TABLE b (n bigint, s varchar(5));
--> ok 0
CREATE TABLE parts (id int PRIMARY KEY, parent int, cost int);
--> ok 0
INSERT INTO a VALUES (1, 'x'), (1, 'x'), (1, 'x'), (2, 'y'), (NULL, NULL), (NULL, NULL), (3, NULL);
--> ok 7
INSERT INTO b VALUES (1, 'x'), (1, 'x'), (NULL, NULL), (3, 'z'), (4, 'w');
--> ok 5
INSERT INTO parts VALUES (1, NULL, 10), (2, 1, 5), (3, 1, 7), (4, 3, 1), (5, 4, 2), (6, NULL, 100);
--> ok 6

-- Nulls are equal here, and ALL counts duplicates.
SELECT * FROM a UNION SELECT * FROM b;
--> n int8 | s text
--> 1 | x
--> 2 | y
--> 3 | NULL
--> 3 | z
--> 4 | w
--> NULL | NULL
SELECT count(*) FROM (SELECT * FROM a UNION ALL SELECT * FROM b) u;
--> count int8
--> 12
SELECT * FROM a INTERSECT SELECT * FROM b;
--> n int8 | s text
--> 1 | x
--> NULL | NULL
SELECT * FROM a INTERSECT ALL SELECT * FROM b;
--> n int8 | s text
--> 1 | x
--> 1 | x
--> NULL | NULL
SELECT * FROM a EXCEPT SELECT * FROM b;
--> n int8 | s text
--> 2 | y
--> 3 | NULL
SELECT * FROM a EXCEPT ALL SELECT * FROM b;
--> n int8 | s text
--> 1 | x
--> 2 | y
--> 3 | NULL
--> NULL | NULL

-- Precedence, ordering and types.
SELECT 9 AS n UNION SELECT n FROM a INTERSECT SELECT n FROM b ORDER BY n DESC;
--> n int8
--> NULL
--> 9
--> 3
--> 1
(SELECT n FROM a ORDER BY n LIMIT 1) UNION ALL (SELECT n FROM b ORDER BY n DESC NULLS LAST LIMIT 2) ORDER BY 1 LIMIT 2;
--> n int8
--> 1
--> 3
SELECT 1 AS first UNION ALL SELECT 2.50 AS second UNION ALL SELECT NULL;
--> first numeric
--> 1
--> 2.50
--> NULL
SELECT date '2025-01-01' UNION SELECT timestamp '2025-01-01 00:00' UNION SELECT '2025-01-02';
--> date timestamp
--> 2025-01-01 00:00:00
--> 2025-01-02 00:00:00
SELECT * FROM (SELECT n, 'a' AS side FROM a UNION ALL SELECT n, 'b' FROM b) u WHERE n > 2 AND side = 'b';
--> n int8 | side text
--> 3 | b
--> 4 | b
VALUES (1, 'one'), (2.5, NULL) ORDER BY 1 DESC;
--> column1 numeric | column2 text
--> 2.5 | NULL
--> 1 | one
SELECT n, s FROM a UNION SELECT n FROM b;
--> error 42601
SELECT n FROM a UNION SELECT s FROM b;
--> error 42804

-- Common table expressions.
WITH t AS (SELECT n, count(*) AS c FROM a GROUP BY n) SELECT x.n, y.n FROM t x JOIN t y ON x.c = y.c + 1;
--> n int4 | n int4
--> 1 | NULL
--> NULL | 2
--> NULL | 3
WITH one(v) AS (SELECT 1), two AS (SELECT v + 1 AS v FROM one) SELECT * FROM one, two;
--> v int4 | v int4
--> 1 | 2
WITH a AS (SELECT n * 10 AS n FROM a WHERE n > 1) SELECT * FROM a;
--> n int4
--> 20
--> 30
WITH t AS (SELECT 1 AS v) SELECT (WITH t AS (SELECT 2 AS v) SELECT v FROM t) AS inner, v FROM t;
--> inner int4 | v int4
--> 2 | 1
WITH r AS (SELECT random() AS v) SELECT x.v = y.v AS once FROM r x, r y;
--> once bool
--> t
WITH unused AS (SELECT 1 / (n - n) FROM a) SELECT 'fine' AS said;
--> said text
--> fine
WITH m AS MATERIALIZED (SELECT n FROM b) SELECT n FROM a WHERE n IN (SELECT n FROM m) AND n < (SELECT max(n) FROM m);
--> n int4
--> 1
--> 1
--> 1
--> 3
WITH t AS (SELECT 1), t AS (SELECT 2) SELECT * FROM t;
--> error 42712
