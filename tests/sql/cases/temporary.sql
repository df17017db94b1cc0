-- A temporary table comes before a lasting one of its name.
CREATE TABLE t AS SELECT 'lasting' AS kind;
--> ok 1
SELECT pg_my_temp_schema();
--> pg_my_temp_schema oid
--> 0
BEGIN;
--> ok 0
CREATE TEMP TABLE t (kind text);
--> ok 0
ROLLBACK;
--> ok 0
SELECT * FROM t;
--> kind text
--> lasting
SELECT * FROM pg_temp.t;
--> error 42P01
CREATE LOCAL TEMPORARY TABLE t (id serial PRIMARY KEY, kind text, parent int REFERENCES t) ON COMMIT PRESERVE ROWS;
--> ok 0
INSERT INTO t (kind) VALUES ('temporary');
--> ok 1
SELECT t.kind, p.kind, id FROM pg_temp.t, (SELECT kind FROM ONLY t) p;
--> kind text | kind text | id int4
--> temporary | temporary | 1
CREATE TABLE pg_temp."#two" AS SELECT 2 AS n;
--> ok 1
SELECT 3 AS n INTO TEMP three;
--> ok 1
CREATE TEMP SEQUENCE counter;
--> ok 0
CREATE TEMP VIEW both_of AS SELECT n FROM "#two" UNION ALL SELECT n FROM three;
--> ok 0
CREATE INDEX ON three (n);
--> ok 0
SELECT relname, relpersistence FROM pg_class WHERE relnamespace = pg_my_temp_schema() ORDER BY 1;
--> relname name | relpersistence char
--> #two | t
--> both_of | t
--> counter | t
--> t | t
--> t_id_seq | t
--> t_pkey | t
--> three | t
--> three_n_idx | t

CREATE SCHEMA lasting;
--> ok 0
CREATE TEMP TABLE lasting.x (n int);
--> error 42P16
CREATE UNLOGGED TABLE pg_temp.x (n int);
--> error 42P16
CREATE TABLE x (n int) ON COMMIT DROP;
--> error 42P16
CREATE TABLE x (n int REFERENCES t);
--> error 42P16
ALTER TABLE t SET SCHEMA lasting;
--> error 0A000
ALTER TABLE t SET UNLOGGED;
--> error 42P16
DROP SCHEMA lasting;
--> ok 0

-- ON COMMIT.
CREATE TEMP TABLE scratch (n int PRIMARY KEY) ON COMMIT DELETE ROWS;
--> ok 0
INSERT INTO scratch VALUES (1);
--> ok 1
SELECT count(*) FROM scratch;
--> count int8
--> 0
BEGIN;
--> ok 0
INSERT INTO scratch VALUES (1), (2);
--> ok 2
CREATE TEMP TABLE brief ON COMMIT DROP AS SELECT * FROM scratch;
--> ok 2
CREATE TEMP VIEW of_brief AS SELECT * FROM brief;
--> ok 0
SAVEPOINT s;
--> ok 0
DROP TABLE scratch;
--> ok 0
CREATE TEMP TABLE undone (n int) ON COMMIT DROP;
--> ok 0
ROLLBACK TO s;
--> ok 0
SELECT (SELECT count(*) FROM scratch), (SELECT count(*) FROM of_brief);
--> count int8 | count int8
--> 2 | 2
COMMIT;
--> ok 0
SELECT count(*), to_regclass('brief')::text, to_regclass('of_brief')::text FROM scratch;
--> count int8 | to_regclass text | to_regclass text
--> 0 | NULL | NULL
CREATE TEMP TABLE at_once (n int) ON COMMIT DROP;
--> ok 0
SELECT * FROM at_once;
--> error 42P01

-- A read-only transaction may write temporary tables, and nothing else.
BEGIN READ ONLY;
--> ok 0
INSERT INTO three VALUES (nextval('counter'));
--> ok 1
SELECT * FROM three;
--> n int4
--> 1
--> 3
CREATE TEMP TABLE x (n int);
--> error 25006
ROLLBACK;
--> ok 0

-- DISCARD TEMP is part of its transaction.
BEGIN;
--> ok 0
DISCARD TEMP;
--> ok 0
SELECT * FROM t;
--> kind text
--> lasting
ROLLBACK;
--> ok 0
SELECT * FROM both_of;
--> n int4
--> 2
--> 3
DISCARD TEMP;
--> ok 0
SELECT kind, to_regclass('counter')::text FROM t;
--> kind text | to_regclass text
--> lasting | NULL
CREATE TEMP TABLE again (n int);
--> ok 0
DISCARD ALL;
--> ok 0
SELECT * FROM again;
--> error 42P01
