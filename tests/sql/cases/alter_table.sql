-- ALTER TABLE, on rows that may be fresh, in files or both.
CREATE TABLE t (id int, n int2, label varchar(3), CHECK (t.n >= 0));
--> ok 0
INSERT INTO t SELECT g, g % 5, 'r' || g % 7 FROM generate_series(1, 3000) g;
--> ok 3000
INSERT INTO t VALUES (3001, NULL, NULL);
--> ok 1

ALTER TABLE t ADD site int NOT NULL DEFAULT 3 + 4, ADD COLUMN memo text, ALTER site SET DEFAULT 8;
--> ok 0
INSERT INTO t (id) VALUES (3002);
--> ok 1
SELECT site, memo, count(*) FROM t GROUP BY 1, 2 ORDER BY 1;
--> site int4 | memo text | count int8
--> 7 | NULL | 3001
--> 8 | NULL | 1
SELECT count(*) FROM t WHERE site = 7 AND memo IS NULL;
--> count int8
--> 3001
ALTER TABLE t ADD site int;
--> error 42701
ALTER TABLE t ADD IF NOT EXISTS site int;
--> ok 0
ALTER TABLE t ADD must int NOT NULL;
--> error 23502
ALTER TABLE t ADD low int DEFAULT 1 CHECK (low > 1);
--> error 23514
ALTER TABLE t ADD same int DEFAULT 1 UNIQUE;
--> error 23505
ALTER TABLE t ADD broken int DEFAULT 1 / 0;
--> error 22012
ALTER TABLE t ADD since timestamptz DEFAULT now();
--> ok 0
INSERT INTO t (id, since) VALUES (3003, NULL);
--> ok 1
SELECT count(DISTINCT since), count(since) FROM t;
--> count int8 | count int8
--> 1 | 3002

-- Each row gets its own value of these.
ALTER TABLE t ADD serial_no bigserial, ADD doubled bigint GENERATED ALWAYS AS (serial_no * 2) STORED, ADD token uuid DEFAULT gen_random_uuid();
--> ok 0
INSERT INTO t (id) VALUES (3004);
--> ok 1
SELECT count(DISTINCT serial_no), max(serial_no), bool_and(doubled = serial_no * 2), count(DISTINCT token) FROM t;
--> count int8 | max int8 | bool_and bool | count int8
--> 3004 | 3004 | t | 3004
ALTER TABLE t DROP serial_no;
--> error 2BP01
ALTER TABLE t ALTER serial_no TYPE int;
--> error 0A000
ALTER TABLE t ALTER doubled SET EXPRESSION AS (id * 3);
--> ok 0
SELECT sum(doubled) FROM t;
--> sum numeric
--> 13540530
ALTER TABLE t ALTER doubled DROP EXPRESSION;
--> ok 0
ALTER TABLE t ALTER doubled DROP EXPRESSION;
--> error 55000
INSERT INTO t (id, doubled) VALUES (3005, -1);
--> ok 1
ALTER TABLE t DROP serial_no, DROP doubled, DROP token, DROP since, DROP IF EXISTS absent;
--> ok 0
SELECT nextval('t_serial_no_seq');
--> error 42P01
ALTER TABLE t DROP absent;
--> error 42703

-- Drops come first, whatever the order.
ALTER TABLE t ADD site text DEFAULT 'new', DROP site;
--> ok 0
SELECT * FROM t WHERE id IN (1, 3002) ORDER BY id;
--> id int4 | n int2 | label varchar | memo text | site text
--> 1 | 1 | r1 | NULL | new
--> 3002 | NULL | NULL | NULL | new

-- A check follows its columns and its table through renames.
ALTER TABLE t RENAME n TO units;
--> ok 0
ALTER TABLE t RENAME COLUMN id TO n;
--> ok 0
ALTER TABLE t RENAME TO u;
--> ok 0
INSERT INTO u (n, units) VALUES (1, -1);
--> error 23514
INSERT INTO u (n, units) VALUES (-1, 1);
--> ok 1
SELECT count(*) FROM t;
--> error 42P01
ALTER TABLE u RENAME n TO units;
--> error 42701
ALTER TABLE u RENAME absent TO other;
--> error 42703
ALTER TABLE IF EXISTS t RENAME TO v;
--> ok 0
ALTER TABLE t ADD x int;
--> error 42P01
ALTER TABLE u RENAME CONSTRAINT t_n_check TO positive;
--> ok 0
ALTER TABLE u DROP CONSTRAINT t_n_check;
--> error 42704
ALTER TABLE u DROP CONSTRAINT IF EXISTS t_n_check;
--> ok 0

ALTER TABLE u ALTER units TYPE bigint, ALTER label TYPE text;
--> ok 0
INSERT INTO u (n, units, label) VALUES (4000, 5000000000, 'longer');
--> ok 1
SELECT sum(units), max(units), min(label), count(*) FILTER (WHERE units > 3) FROM u;
--> sum numeric | max int8 | min text | count int8
--> 5000006001 | 5000000000 | longer | 601
ALTER TABLE u ALTER units TYPE numeric(14, 2);
--> ok 0
INSERT INTO u (n, units) VALUES (4001, 0.5);
--> ok 1
SELECT sum(units), count(*) FILTER (WHERE units = 2) FROM u;
--> sum numeric | count int8
--> 5000006001.50 | 600
ALTER TABLE u ALTER units TYPE int;
--> error 22003
ALTER TABLE u ALTER label TYPE varchar(2);
--> error 22001
ALTER TABLE u ALTER label TYPE int;
--> error 42804
ALTER TABLE u ALTER label TYPE int USING label;
--> error 42804
ALTER TABLE u ALTER site TYPE int USING 1;
--> error 42804
ALTER TABLE u ALTER units TYPE numeric USING -units;
--> error 23514
ALTER TABLE u ALTER units TYPE text;
--> error 42883
ALTER TABLE u ALTER units TYPE bigint USING (SELECT 1);
--> error 0A000
ALTER TABLE u ALTER label TYPE int USING length(label) + n, ALTER n TYPE text;
--> ok 0
SELECT n, label FROM u WHERE n IN ('1', '4000', '4001') ORDER BY n;
--> n text | label int4
--> 1 | 3
--> 4000 | 4006
--> 4001 | NULL
ALTER TABLE u ALTER n SET DATA TYPE int USING n::int, ALTER site DROP DEFAULT, ALTER site TYPE int USING 1, ALTER site SET DEFAULT 2;
--> ok 0
INSERT INTO u (n) VALUES (4002);
--> ok 1
SELECT site, count(*) FROM u GROUP BY 1 ORDER BY 1;
--> site int4 | count int8
--> 1 | 3008
--> 2 | 1

ALTER TABLE u ALTER units SET NOT NULL;
--> error 23502
UPDATE u SET units = 0 WHERE units IS NULL;
--> ok 6
ALTER TABLE u ALTER units SET NOT NULL;
--> ok 0
INSERT INTO u (n) VALUES (5000);
--> error 23502
ALTER TABLE u ALTER units DROP NOT NULL;
--> ok 0
ALTER TABLE u ADD CONSTRAINT small CHECK (units < 10);
--> error 23514
ALTER TABLE u ADD CONSTRAINT small CHECK (units < 10) NOT VALID;
--> ok 0
INSERT INTO u (n, units) VALUES (5000, 10);
--> error 23514
ALTER TABLE u VALIDATE CONSTRAINT small;
--> error 23514
DELETE FROM u WHERE units > 10;
--> ok 1
ALTER TABLE u VALIDATE CONSTRAINT small;
--> ok 0
ALTER TABLE u ADD CHECK (false);
--> error 23514

-- Keys on a full table. Deleted rows do not count.
INSERT INTO u (n) VALUES (17), (NULL);
--> ok 2
ALTER TABLE u ADD UNIQUE (n);
--> error 23505
DELETE FROM u WHERE n = 17 AND units IS NULL;
--> ok 1
ALTER TABLE u ADD PRIMARY KEY (n);
--> error 23502
DELETE FROM u WHERE n IS NULL;
--> ok 1
ALTER TABLE ONLY u ADD PRIMARY KEY (n);
--> ok 0
ALTER TABLE u ADD PRIMARY KEY (units);
--> error 42P16
ALTER TABLE u ALTER n DROP NOT NULL;
--> error 42P16
INSERT INTO u (n) VALUES (17);
--> error 23505
SELECT units FROM u WHERE n = 17;
--> units numeric
--> 2.00
ALTER TABLE u ALTER n TYPE int USING n / 2;
--> error 23505
ALTER TABLE u ALTER n TYPE bigint;
--> ok 0
INSERT INTO u (n) VALUES (18);
--> error 23505
CREATE UNIQUE INDEX ON u (memo) NULLS NOT DISTINCT;
--> error 23505
CREATE UNIQUE INDEX ON u USING btree (memo DESC, site);
--> ok 0
CREATE UNIQUE INDEX IF NOT EXISTS u_memo_site_idx ON u (n);
--> ok 0
INSERT INTO u (n, memo) VALUES (6000, 'm');
--> ok 1
INSERT INTO u (n, memo) VALUES (6001, 'm');
--> error 23505
ALTER TABLE u DROP CONSTRAINT u_memo_site_idx;
--> error 42704
DROP INDEX u_pkey;
--> error 2BP01
DROP TABLE u_pkey;
--> error 42809
DROP INDEX u;
--> error 42809
ALTER INDEX u_memo_site_idx RENAME TO by_memo;
--> ok 0
DROP INDEX by_memo;
--> ok 0
DROP INDEX by_memo;
--> error 42704
INSERT INTO u (n, memo) VALUES (6001, 'm');
--> ok 1
ALTER TABLE u DROP CONSTRAINT u_pkey;
--> ok 0
CREATE UNIQUE INDEX by_n ON u (n);
--> ok 0
ALTER TABLE u ADD CONSTRAINT n_key PRIMARY KEY USING INDEX by_n;
--> ok 0
INSERT INTO u (n) VALUES (6001);
--> error 23505
ALTER TABLE u DROP n;
--> ok 0
INSERT INTO u DEFAULT VALUES;
--> ok 1
SELECT count(*) FROM u;
--> count int8
--> 3011

CREATE TABLE people (id int NOT NULL, other int);
--> ok 0
ALTER TABLE people ALTER other ADD GENERATED ALWAYS AS IDENTITY;
--> error 55000
ALTER TABLE people ALTER id ADD GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME people_ids START WITH 5);
--> ok 0
INSERT INTO people DEFAULT VALUES;
--> ok 1
INSERT INTO people VALUES (1);
--> error 428C9
ALTER TABLE people ALTER id SET DEFAULT 1;
--> error 42601
ALTER TABLE people ALTER id SET GENERATED BY DEFAULT SET INCREMENT BY 10 RESTART WITH 100;
--> ok 0
INSERT INTO people VALUES (1), (DEFAULT), (DEFAULT);
--> ok 3
ALTER TABLE people ALTER id TYPE bigint;
--> ok 0
SELECT setval('people_ids', 3000000000);
--> setval int8
--> 3000000000
INSERT INTO people DEFAULT VALUES;
--> ok 1
SELECT id FROM people ORDER BY id;
--> id int8
--> 1
--> 5
--> 100
--> 110
--> 3000000010
DROP SEQUENCE people_ids CASCADE;
--> error 2BP01
ALTER TABLE people ALTER id DROP IDENTITY;
--> ok 0
ALTER TABLE people ALTER id DROP IDENTITY;
--> error 55000
ALTER TABLE people ALTER id RESTART;
--> error 55000
INSERT INTO people DEFAULT VALUES;
--> error 23502
SELECT nextval('people_ids');
--> error 42P01

-- A transaction's own rows change with the others, and a rollback undoes it all.
CREATE TABLE w (k int, v text);
--> ok 0
INSERT INTO w VALUES (1, '10'), (2, '20');
--> ok 2
BEGIN;
--> ok 0
INSERT INTO w VALUES (3, '30');
--> ok 1
DELETE FROM w WHERE k = 1;
--> ok 1
ALTER TABLE w ADD c int DEFAULT 5;
--> ok 0
INSERT INTO w VALUES (1, '11', 6);
--> ok 1
ALTER TABLE w ALTER v TYPE int USING v::int, ADD PRIMARY KEY (k);
--> ok 0
UPDATE w SET v = v + 1 WHERE k = 2;
--> ok 1
SAVEPOINT s;
--> ok 0
ALTER TABLE w DROP c;
--> ok 0
INSERT INTO w VALUES (3, 0);
--> error 23505
ROLLBACK TO s;
--> ok 0
SELECT * FROM w ORDER BY k;
--> k int4 | v int4 | c int4
--> 1 | 11 | 6
--> 2 | 21 | 5
--> 3 | 30 | 5
ROLLBACK;
--> ok 0
SELECT * FROM w ORDER BY k;
--> k int4 | v text
--> 1 | 10
--> 2 | 20
BEGIN;
--> ok 0
INSERT INTO w VALUES (3, '30');
--> ok 1
DELETE FROM w WHERE k = 1;
--> ok 1
ALTER TABLE w ALTER v TYPE int USING v::int, ADD PRIMARY KEY (k);
--> ok 0
UPDATE w SET v = v + 1 WHERE k = 2;
--> ok 1
ALTER TABLE w ADD c int DEFAULT 5;
--> ok 0
ALTER TABLE w ADD UNIQUE (v);
--> ok 0
CREATE TABLE next AS SELECT 9 AS k;
--> ok 1
ALTER TABLE next ADD PRIMARY KEY (k), ADD s serial;
--> ok 0
ALTER TABLE w RENAME TO former;
--> ok 0
ALTER TABLE next RENAME TO w;
--> ok 0
COMMIT;
--> ok 0
SELECT * FROM former ORDER BY k;
--> k int4 | v int4 | c int4
--> 2 | 21 | 5
--> 3 | 30 | 5
SELECT * FROM w;
--> k int4 | s int4
--> 9 | 1
BEGIN READ ONLY;
--> ok 0
ALTER TABLE w ADD x int;
--> error 25006
ROLLBACK;
--> ok 0
