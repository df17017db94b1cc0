CREATE TABLE edges (src int, dst int, cost numeric(5, 1));
--> ok 0
INSERT INTO edges VALUES (1, 2, 1.5), (1, 3, 4), (2, 3, 1), (3, 4, 2), (4, 2, 1), (5, 6, 1), (7, NULL, 0);
--> ok 7

WITH RECURSIVE t (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM t WHERE n < 100) SELECT sum(n), count(*) FROM t;
--> sum int8 | count int8
--> 5050 | 100
WITH RECURSIVE r AS (SELECT 1 n UNION SELECT dst FROM r JOIN edges ON src = n) SELECT * FROM r ORDER BY 1;
--> n int4
--> 1
--> 2
--> 3
--> 4
WITH RECURSIVE r (n, s) AS (VALUES (NULL::int, 'a'), (NULL, 'a') UNION SELECT n, 'b' FROM r) SELECT * FROM r ORDER BY 2;
--> n int4 | s text
--> NULL | a
--> NULL | b
WITH RECURSIVE r (n, total, path) AS (
  SELECT 1, 0.0, ARRAY[1] UNION ALL
  SELECT dst, total + cost, path || dst FROM r JOIN edges ON src = n WHERE dst <> ALL (path))
SELECT * FROM r ORDER BY path;
--> n int4 | total numeric | path _int4
--> 1 | 0.0 | {1}
--> 2 | 1.5 | {1,2}
--> 3 | 2.5 | {1,2,3}
--> 4 | 4.5 | {1,2,3,4}
--> 3 | 4.0 | {1,3}
--> 4 | 6.0 | {1,3,4}
--> 2 | 7.0 | {1,3,4,2}

-- It runs only as far as it is read: the 47th number would overflow.
WITH RECURSIVE f (a, b) AS (SELECT 0, 1 UNION ALL SELECT b, a + b FROM f) SELECT max(a) FROM (SELECT a FROM f LIMIT 46) s;
--> max int4
--> 1134903170
WITH RECURSIVE t (n) AS MATERIALIZED (SELECT 1 UNION ALL SELECT n + 1 FROM t)
SELECT (SELECT n FROM t OFFSET 5 LIMIT 1), (SELECT n FROM t WHERE n % 9 = 0 LIMIT 1), EXISTS (SELECT FROM t WHERE n = 30);
--> n int4 | n int4 | exists bool
--> 6 | 9 | t

-- Correlated, and with subqueries and summaries in the step.
SELECT src, CASE WHEN src < 6 THEN (
  WITH RECURSIVE r (n) AS (SELECT e.src UNION SELECT dst FROM edges JOIN r ON edges.src = n AND dst <> e.dst)
  SELECT array_agg(n ORDER BY n) FROM r) END FROM edges e ORDER BY src, dst;
--> src int4 | case _int4
--> 1 | {1,3,4}
--> 1 | {1,2}
--> 2 | {2}
--> 3 | {3}
--> 4 | {4}
--> 5 | {5}
--> 7 | NULL
SELECT k, (WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < k) SELECT sum(n) FROM t) FROM (VALUES (3), (NULL), (5), (3)) v (k) ORDER BY 1;
--> k int4 | sum int8
--> 3 | 6
--> 3 | 6
--> 5 | 15
--> NULL | 1
WITH RECURSIVE r (n, fan) AS (
  SELECT 1, 0::bigint UNION
  SELECT (SELECT min(dst) FROM edges WHERE src = n), f.c FROM r JOIN (SELECT src, count(*) c FROM edges GROUP BY 1) f ON f.src = n)
SELECT * FROM r ORDER BY 1, 2;
--> n int4 | fan int8
--> 1 | 0
--> 2 | 1
--> 2 | 2
--> 3 | 1
--> 4 | 1
WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL (WITH w AS (SELECT * FROM t) SELECT a.n + b.n FROM w a, w b WHERE a.n < 9)) SELECT * FROM t ORDER BY 1;
--> n int4
--> 1
--> 2
--> 4
--> 8
--> 16
WITH RECURSIVE o (n) AS (SELECT 1 UNION ALL SELECT n + s FROM o, LATERAL (
  WITH RECURSIVE i (m) AS (SELECT 1 UNION ALL SELECT m + 1 FROM i WHERE m < o.n) SELECT count(*)::int s FROM i) x WHERE n < 10)
SELECT * FROM o ORDER BY 1;
--> n int4
--> 1
--> 2
--> 4
--> 8
--> 16
-- A query may read a later one, and need not recurse.
WITH RECURSIVE a AS (SELECT (SELECT max(n) FROM b) m UNION SELECT 0 ORDER BY 1 DESC LIMIT 1), b (n) AS (SELECT * FROM c UNION ALL SELECT n + 1 FROM b WHERE n < 3), c AS (SELECT 1) SELECT * FROM a;
--> m int4
--> 3
CREATE TABLE reached (n int);
--> ok 0
WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 3), w AS (INSERT INTO reached SELECT n FROM t RETURNING n) SELECT sum(w.n * t.n) FROM w, t;
--> sum int8
--> 36

WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT dst FROM r JOIN edges ON src = n) SEARCH DEPTH FIRST BY n SET o CYCLE n SET looped USING path SELECT * FROM r ORDER BY o;
--> n int4 | o _record | looped bool | path _record
--> 1 | {(1)} | f | {(1)}
--> 2 | {(1),(2)} | f | {(1),(2)}
--> 3 | {(1),(2),(3)} | f | {(1),(2),(3)}
--> 4 | {(1),(2),(3),(4)} | f | {(1),(2),(3),(4)}
--> 2 | {(1),(2),(3),(4),(2)} | t | {(1),(2),(3),(4),(2)}
--> 3 | {(1),(3)} | f | {(1),(3)}
--> 4 | {(1),(3),(4)} | f | {(1),(3),(4)}
--> 2 | {(1),(3),(4),(2)} | f | {(1),(3),(4),(2)}
--> 3 | {(1),(3),(4),(2),(3)} | t | {(1),(3),(4),(2),(3)}
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT DISTINCT dst FROM r JOIN edges ON src = n) SEARCH BREADTH FIRST BY n SET o CYCLE n SET m TO 'y' DEFAULT 'n' USING p SELECT n, o, m FROM r ORDER BY o, p;
--> n int4 | o record | m text
--> 1 | (0,1) | n
--> 2 | (1,2) | n
--> 3 | (1,3) | n
--> 3 | (2,3) | n
--> 4 | (2,4) | n
--> 2 | (3,2) | n
--> 4 | (3,4) | n
--> 2 | (4,2) | y
--> 3 | (4,3) | y

WITH RECURSIVE t AS (SELECT * FROM t) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT n FROM t UNION SELECT 1) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT a.n FROM t a, t b) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT src FROM edges WHERE src IN (SELECT n FROM t)) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n FROM edges LEFT JOIN t ON n = src) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT 1 UNION (SELECT 2 EXCEPT SELECT n FROM t)) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT max(n) FROM t) SELECT * FROM t;
--> error 42P19
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n FROM t LIMIT 1) SELECT * FROM t;
--> error 0A000
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n + 0.5 FROM t) SELECT * FROM t;
--> error 42804
WITH RECURSIVE t (s) AS (SELECT 'a'::varchar(3) UNION SELECT s || 'b' FROM t) SELECT * FROM t;
--> error 42804
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n, n FROM t) SELECT * FROM t;
--> error 42601
WITH RECURSIVE a (n) AS (SELECT 1 UNION SELECT n FROM b), b (n) AS (SELECT n FROM a) SELECT * FROM a;
--> error 0A000
WITH RECURSIVE t (n) AS (SELECT 1) CYCLE n SET m USING p SELECT * FROM t;
--> error 42601
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n FROM t) SEARCH DEPTH FIRST BY x SET o SELECT * FROM t;
--> error 42601
WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n FROM t) CYCLE n SET n USING p SELECT * FROM t;
--> error 42702
