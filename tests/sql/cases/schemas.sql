-- SELECT INTO, LIKE, UNLOGGED and named NOT NULL constraints.
SELECT 1 AS a, 'x' AS b INTO made UNION ALL SELECT 2, 'y';
--> ok 2
WITH w AS (SELECT * FROM made) SELECT b INTO UNLOGGED TABLE made_too FROM w WHERE a = 2;
--> ok 1
SELECT * FROM (SELECT 1 INTO nested) s;
--> error 42601
CREATE TABLE pairs AS SELECT (1, 2) AS pair;
--> error 42P16
CREATE VIEW shape AS SELECT b, a FROM made;
--> ok 0
CREATE UNLOGGED TABLE copy (k int CONSTRAINT has_k NOT NULL, LIKE shape, CONSTRAINT has_a NOT NULL a, c text COLLATE "C");
--> ok 0
CREATE TABLE bad (n int COLLATE "C");
--> error 42804
ALTER TABLE copy ADD CONSTRAINT has_k NOT NULL b;
--> error 42710
ALTER TABLE copy ADD CONSTRAINT again NOT NULL k;
--> error 55000
ALTER TABLE copy ADD NOT NULL b, DROP CONSTRAINT has_k;
--> ok 0
ALTER TABLE copy RENAME CONSTRAINT has_a TO needs_a;
--> ok 0
ALTER TABLE copy RENAME b TO bb;
--> ok 0
INSERT INTO copy (bb, a) VALUES ('x', NULL);
--> error 23502
INSERT INTO copy (bb, a) VALUES ('x', 1) RETURNING *;
--> k int4 | bb text | a int4 | c text
--> NULL | x | 1 | NULL
SELECT conname, contype, conkey FROM pg_constraint WHERE conrelid = 'copy'::regclass ORDER BY 1;
--> conname name | contype char | conkey _int2
--> copy_b_not_null | n | {2}
--> needs_a | n | {3}
ALTER TABLE made_too SET LOGGED, ALTER b SET STATISTICS 500, ALTER b SET STORAGE EXTERNAL, REPLICA IDENTITY FULL,
  SET (autovacuum_enabled = false), SET WITHOUT OIDS;
--> ok 0
ALTER TABLE made_too CLUSTER ON nope;
--> error 42704
ALTER TABLE made_too SET TABLESPACE nope;
--> error 42704
SELECT relname, relpersistence, reloptions FROM pg_class WHERE relname IN ('made', 'made_too', 'copy') AND pg_table_is_visible(oid) ORDER BY 1;
--> relname name | relpersistence char | reloptions _text
--> copy | u | NULL
--> made | p | NULL
--> made_too | p | {autovacuum_enabled=false}

-- Schemas, the search path, and moving and renaming what is in them.
CREATE SCHEMA sales;
--> ok 0
CREATE SCHEMA sales;
--> error 42P06
CREATE SCHEMA IF NOT EXISTS sales;
--> ok 0
CREATE SCHEMA pg_mine;
--> error 42939
CREATE SCHEMA "Old Data" AUTHORIZATION CURRENT_USER;
--> ok 0
CREATE SCHEMA other AUTHORIZATION nobody;
--> error 42704
CREATE TABLE sales.orders (id serial PRIMARY KEY, total int NOT NULL CHECK (total > 0));
--> ok 0
CREATE TABLE "Old Data".orders AS SELECT -1 AS id;
--> ok 1
INSERT INTO sales.orders (total) VALUES (5), (7);
--> ok 2
SELECT * FROM orders;
--> error 42P01
SELECT sales.orders.total, "Old Data".orders.id FROM sales.orders, "Old Data".orders ORDER BY 1;
--> total int4 | id int4
--> 5 | -1
--> 7 | -1
SELECT orders.id FROM sales.orders, "Old Data".orders;
--> error 42P09
SELECT nowhere.orders.id FROM sales.orders;
--> error 42P01
SELECT * FROM nowhere.orders;
--> error 42P01
SELECT * FROM elsewhere.sales.orders;
--> error 0A000
CREATE TABLE pg_catalog.mine (n int);
--> error 42501
DROP TABLE nowhere.orders;
--> error 3F000
DROP TABLE IF EXISTS nowhere.orders;
--> ok 0

-- The first schema of the path that exists takes new objects, and the first that has a name gives it.
SET search_path = missing, "Old Data", sales;
--> ok 0
CREATE TABLE notes (n int);
--> ok 0
SELECT (SELECT min(id) FROM orders), 'notes'::regclass::text, 'sales.orders'::regclass::text, current_schema();
--> min int4 | text text | text text | current_schema name
--> -1 | notes | sales.orders | Old Data
SET search_path = '';
--> ok 0
CREATE TABLE lost (n int);
--> error 3F000
SELECT '"Old Data".notes'::regclass::text;
--> text text
--> "Old Data".notes
SET search_path = sales;
--> ok 0

-- A table takes its indexes and sequences along.
CREATE SCHEMA archive;
--> ok 0
ALTER TABLE orders SET SCHEMA "Old Data";
--> error 42P07
CREATE TABLE archive.orders_pkey (n int);
--> ok 0
ALTER TABLE orders SET SCHEMA archive;
--> error 42P07
DROP TABLE archive.orders_pkey;
--> ok 0
SELECT last_value >= 2, is_called, s.log_cnt >= 0 FROM orders_id_seq s;
--> ?column? bool | is_called bool | ?column? bool
--> t | t | t
ALTER SEQUENCE orders_id_seq SET SCHEMA archive;
--> error 0A000
ALTER TABLE orders_pkey SET SCHEMA archive;
--> error 42809
ALTER TABLE orders SET SCHEMA nowhere;
--> error 3F000
ALTER TABLE orders SET SCHEMA archive;
--> ok 0
ALTER TABLE IF EXISTS orders SET SCHEMA archive;
--> ok 0
ALTER SCHEMA archive RENAME TO sales;
--> error 42P06
ALTER SCHEMA archive RENAME TO pg_archive;
--> error 42939
ALTER SCHEMA archive RENAME TO attic;
--> ok 0
INSERT INTO attic.orders (total) VALUES (9) RETURNING id, pg_get_serial_sequence('attic.orders', 'id');
--> id int4 | pg_get_serial_sequence text
--> 3 | attic.orders_id_seq
SELECT relname, relkind FROM pg_class WHERE relnamespace = 'attic'::regnamespace ORDER BY 1;
--> relname name | relkind char
--> orders | r
--> orders_id_seq | S
--> orders_pkey | i

-- Tables, views, sequences and indexes share names, and so do types and the rows of tables and views.
CREATE TYPE mood AS ENUM ('ok');
--> ok 0
CREATE VIEW big AS SELECT id FROM attic.orders WHERE total > 6;
--> ok 0
CREATE SEQUENCE tickets;
--> ok 0
CREATE TABLE mood (n int);
--> error 42710
CREATE TABLE mood AS SELECT 1;
--> error 42710
CREATE TYPE big AS ENUM ();
--> error 42710
ALTER VIEW big RENAME TO tickets;
--> error 42P07
ALTER VIEW big RENAME TO mood;
--> error 42710
ALTER TYPE mood RENAME TO big;
--> error 42710
ALTER VIEW tickets RENAME TO x;
--> error 42809
ALTER TABLE big RENAME TO large;
--> ok 0
ALTER SEQUENCE tickets RENAME TO mood;
--> ok 0
ALTER VIEW large SET SCHEMA attic;
--> ok 0
ALTER TYPE mood SET SCHEMA attic;
--> ok 0
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN n * 2;
--> ok 0
CREATE FUNCTION twice(n text) RETURNS text LANGUAGE sql IMMUTABLE RETURN n || n;
--> ok 0
CREATE FUNCTION doubled(int) RETURNS int LANGUAGE sql RETURN 0;
--> ok 0
ALTER FUNCTION twice RENAME TO doubled;
--> error 42725
ALTER FUNCTION twice(IN n integer) RENAME TO doubled;
--> error 42723
ALTER FUNCTION twice(bigint) RENAME TO doubled;
--> error 42883
ALTER FUNCTION twice(text) RENAME TO doubled;
--> ok 0
ALTER FUNCTION twice SET SCHEMA attic;
--> ok 0
SELECT attic.twice(id), doubled('ab'::text), 'ok'::attic.mood::text FROM attic.large ORDER BY 1;
--> twice int4 | doubled text | text text
--> 4 | abab | ok
--> 6 | abab | ok

-- Comments.
COMMENT ON SCHEMA attic IS 'dusty';
--> ok 0
COMMENT ON TABLE attic.orders IS $$it's sold$$;
--> ok 0
COMMENT ON COLUMN attic.orders.total IS 'cents';
--> ok 0
COMMENT ON COLUMN attic.large.id IS 'of a view';
--> ok 0
COMMENT ON VIEW attic.large IS 'view';
--> ok 0
COMMENT ON INDEX attic.orders_pkey IS 'index';
--> ok 0
COMMENT ON CONSTRAINT orders_pkey ON attic.orders IS 'key';
--> ok 0
COMMENT ON CONSTRAINT orders_total_check ON attic.orders IS 'check';
--> ok 0
COMMENT ON CONSTRAINT orders_total_not_null ON attic.orders IS 'not null';
--> ok 0
COMMENT ON SEQUENCE mood IS 'sequence';
--> ok 0
COMMENT ON TYPE attic.mood IS 'type';
--> ok 0
COMMENT ON FUNCTION attic.twice(int) IS 'function';
--> ok 0
COMMENT ON TABLE attic.large IS 'x';
--> error 42809
COMMENT ON COLUMN attic.orders.nope IS 'x';
--> error 42703
COMMENT ON COLUMN total IS 'x';
--> error 42601
COMMENT ON CONSTRAINT nope ON attic.orders IS 'x';
--> error 42704
COMMENT ON TYPE nope IS 'x';
--> error 42704
COMMENT ON SCHEMA nope IS 'x';
--> error 3F000
COMMENT ON DATABASE nope IS 'x';
--> ok 0
SELECT classoid::regclass::text, objsubid, description FROM pg_description WHERE objoid >= 'sales'::regnamespace::oid ORDER BY 3;
--> classoid text | objsubid int4 | description text
--> pg_class | 2 | cents
--> pg_constraint | 0 | check
--> pg_namespace | 0 | dusty
--> pg_proc | 0 | function
--> pg_class | 0 | index
--> pg_class | 0 | 'it''s sold'
--> pg_constraint | 0 | key
--> pg_constraint | 0 | not null
--> pg_class | 1 | of a view
--> pg_class | 0 | sequence
--> pg_type | 0 | type
--> pg_class | 0 | view
COMMENT ON TABLE attic.orders IS NULL;
--> ok 0
COMMENT ON COLUMN attic.large.id IS '';
--> ok 0
ALTER TABLE attic.orders DROP CONSTRAINT orders_total_check, ALTER total DROP NOT NULL;
--> ok 0
ALTER TABLE attic.orders ALTER total SET NOT NULL;
--> ok 0
SELECT description FROM pg_description WHERE objoid >= 'sales'::regnamespace::oid ORDER BY 1;
--> description text
--> cents
--> dusty
--> function
--> index
--> key
--> sequence
--> type
--> view

-- A drop is refused while anything depends on the object, and CASCADE takes just that.
CREATE TABLE uses (id int REFERENCES attic.orders, m attic.mood, n int DEFAULT attic.twice(1) CHECK (attic.twice(n) > 0),
  t bigint DEFAULT nextval('mood'), g int GENERATED ALWAYS AS (attic.twice(t::int)) STORED, UNIQUE (m));
--> ok 0
CREATE INDEX ON uses (attic.twice(n));
--> ok 0
INSERT INTO uses (id, m) VALUES (1, 'ok');
--> ok 1
CREATE VIEW top AS SELECT * FROM attic.large;
--> ok 0
CREATE VIEW spared AS SELECT n FROM uses;
--> ok 0
DROP SCHEMA attic;
--> error 2BP01
DROP TYPE attic.mood;
--> error 2BP01
DROP TYPE uses;
--> error 2BP01
DROP TYPE int4;
--> error 2BP01
DROP FUNCTION attic.twice(int);
--> error 2BP01
DROP SEQUENCE mood;
--> error 2BP01
DROP VIEW attic.large;
--> error 2BP01
DROP VIEW uses;
--> error 42809
DROP MATERIALIZED VIEW top;
--> error 42809
DROP SCHEMA pg_catalog;
--> error 2BP01
DROP VIEW IF EXISTS nope, top, attic.large;
--> ok 0
DROP FUNCTION IF EXISTS nope(int), doubled(nope), nope;
--> ok 0
DROP TYPE IF EXISTS nope, nowhere.nope;
--> ok 0
BEGIN;
--> ok 0
DROP SCHEMA attic, "Old Data" CASCADE;
--> ok 0
SELECT * FROM uses;
--> id int4 | n int4 | t int8
--> 1 | 2 | 1
ROLLBACK;
--> ok 0
SELECT count(*) FROM attic.orders;
--> count int8
--> 3
DROP SCHEMA attic CASCADE;
--> ok 0
DROP SEQUENCE mood CASCADE;
--> ok 0
INSERT INTO uses (id) VALUES (99) RETURNING *;
--> id int4 | n int4 | t int8
--> 99 | NULL | NULL
SELECT * FROM spared;
--> n int4
--> 2
--> NULL
SELECT (SELECT count(*) FROM pg_constraint WHERE conrelid = 'uses'::regclass),
  (SELECT count(*) FROM pg_index WHERE indrelid = 'uses'::regclass), (SELECT count(*) FROM pg_description WHERE objoid >= 'sales'::regnamespace::oid);
--> count int8 | count int8 | count int8
--> 0 | 0 | 0
DROP SCHEMA IF EXISTS attic, sales, "Old Data" CASCADE;
--> ok 0
