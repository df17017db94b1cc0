-- A savepoint takes back rows, definitions and settings, and mends a failed transaction.
CREATE TABLE t (k int PRIMARY KEY, v text);
--> ok 0
INSERT INTO t VALUES (1, 'a'), (2, 'b');
--> ok 2
SAVEPOINT outside;
--> error 25P01
RELEASE outside;
--> error 25P01
ROLLBACK TO outside;
--> error 25P01
LOCK TABLE t;
--> error 25P01

BEGIN;
--> ok 0
UPDATE t SET v = 'c' WHERE k = 1;
--> ok 1
SAVEPOINT one;
--> ok 0
DELETE FROM t;
--> ok 2
INSERT INTO t SELECT n, 'bulk' FROM generate_series(1, 20000) n;
--> ok 20000
SET LOCAL DateStyle = 'German';
--> ok 0
SAVEPOINT two;
--> ok 0
ALTER TABLE t ADD COLUMN w int DEFAULT 4;
--> ok 0
CREATE TABLE u (n int);
--> ok 0
SELECT count(*), sum(w) FROM t;
--> count int8 | sum int8
--> 20000 | 80000
ROLLBACK TO two;
--> ok 0
SELECT * FROM t WHERE k = 7;
--> k int4 | v text
--> 7 | bulk
SELECT * FROM u;
--> error 42P01
SELECT 1;
--> error 25P02
SAVEPOINT three;
--> error 25P02
RELEASE two;
--> error 25P02
ROLLBACK TO SAVEPOINT missing;
--> error 3B001
ROLLBACK WORK TO SAVEPOINT one;
--> ok 0
SHOW DateStyle;
--> DateStyle text
--> ISO, MDY
SELECT * FROM t;
--> k int4 | v text
--> 1 | c
--> 2 | b
INSERT INTO t VALUES (3, 'd'), (2, 'twice');
--> error 23505
ROLLBACK TO one;
--> ok 0
INSERT INTO t VALUES (3, 'e');
--> ok 1
ROLLBACK TO two;
--> error 3B001
ROLLBACK TO one;
--> ok 0
INSERT INTO t VALUES (3, 'f');
--> ok 1
COMMIT;
--> ok 0
SELECT * FROM t;
--> k int4 | v text
--> 1 | c
--> 2 | b
--> 3 | f

-- A name may be used again, and a release brings back the earlier one.
BEGIN;
--> ok 0
SAVEPOINT s;
--> ok 0
DELETE FROM t WHERE k = 1;
--> ok 1
SAVEPOINT s;
--> ok 0
TRUNCATE t;
--> ok 0
ROLLBACK TO s;
--> ok 0
SELECT k FROM t;
--> k int4
--> 2
--> 3
RELEASE SAVEPOINT s;
--> ok 0
ROLLBACK TO s;
--> ok 0
SELECT k FROM t;
--> k int4
--> 1
--> 2
--> 3
SAVEPOINT savepoint;
--> ok 0
DROP TABLE t;
--> ok 0
ROLLBACK TO savepoint;
--> ok 0
LOCK t, ONLY t IN SHARE ROW EXCLUSIVE MODE NOWAIT;
--> ok 0
LOCK TABLE missing;
--> error 42P01
COMMIT;
--> ok 0
SELECT k FROM t;
--> k int4
--> 1
--> 2
--> 3
