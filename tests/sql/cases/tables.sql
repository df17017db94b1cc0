-- CREATE, INSERT, TRUNCATE and DROP.
CREATE TABLE item (id int NOT NULL, name text DEFAULT 'un' || 'named', qty smallint NOT NULL DEFAULT 1, seen timestamptz DEFAULT now(),
  CONSTRAINT item_key PRIMARY KEY (id));
--> ok 0
INSERT INTO item (id) VALUES (1);
--> ok 1
INSERT INTO item (qty, id, name) VALUES (DEFAULT, 2, NULL), (2.6, '3', 42);
--> ok 2
INSERT INTO item VALUES (4, 'short row');
--> ok 1
INSERT INTO item (id, qty) SELECT id + 10, qty * 2 FROM item WHERE id > 2;
--> ok 2
INSERT INTO item (id) VALUES (20);
--> ok 1
SELECT id, name, qty, seen <= now() AS stamped FROM item;
--> id int4 | name text | qty int2 | stamped bool
--> 1 | unnamed | 1 | t
--> 13 | unnamed | 6 | t
--> 14 | unnamed | 2 | t
--> 2 | NULL | 1 | t
--> 20 | unnamed | 1 | t
--> 3 | 42 | 3 | t
--> 4 | short row | 1 | t
SELECT id, name FROM item GROUP BY id HAVING id = 1;
--> id int4 | name text
--> 1 | unnamed

-- A statement that fails stores nothing.
INSERT INTO item DEFAULT VALUES;
--> error 23502
INSERT INTO item (id, qty) VALUES (30, 1), (31, NULL);
--> error 23502
INSERT INTO item (id) SELECT 100000 / (10000 - n) * 0 + 100 + n FROM generate_series(1, 10000) n;
--> error 22012
INSERT INTO item (id, qty) VALUES (32, true);
--> error 42804
INSERT INTO item (id, colour) VALUES (33, 'red');
--> error 42703
INSERT INTO item (id, id) VALUES (34, 35);
--> error 42701
INSERT INTO item (id) VALUES (36, 37);
--> error 42601
SELECT count(*) FROM item;
--> count int8
--> 7

-- Definitions that are refused.
CREATE TABLE item (id int);
--> error 42P07
CREATE TABLE IF NOT EXISTS item (other text);
--> ok 0
CREATE TABLE bad (a int, a text);
--> error 42701
CREATE TABLE bad (a money_bag);
--> error 42704
CREATE TABLE bad (a int PRIMARY KEY, b int PRIMARY KEY);
--> error 42P16
CREATE TABLE bad (a int, PRIMARY KEY (b));
--> error 42703
CREATE TABLE bad (a int DEFAULT 'many');
--> error 22P02
CREATE TABLE bad (a int) WITH (no_such_parameter = 1);
--> error 22023
SELECT * FROM bad;
--> error 42P01

-- CREATE TABLE AS takes names and types from its query.
CREATE TABLE summary AS SELECT qty, count(*), avg(id) AS mean, 'x' AS mark, max(name)::varchar(4) AS name FROM item GROUP BY qty;
--> ok 4
SELECT * FROM summary;
--> qty int2 | count int8 | mean numeric | mark text | name varchar
--> 1 | 4 | 6.7500000000000000 | x | unna
--> 2 | 1 | 14.0000000000000000 | x | unna
--> 3 | 1 | 3.0000000000000000 | x | 42
--> 6 | 1 | 13.0000000000000000 | x | unna
INSERT INTO summary (name) VALUES ('too long');
--> error 22001
CREATE TABLE renamed (a, b) AS SELECT id, name FROM item WITH NO DATA;
--> ok 0
SELECT * FROM renamed;
--> a int4 | b text
CREATE TABLE failed AS SELECT 1 / (id - 4) AS x FROM item;
--> error 22012
SELECT * FROM failed;
--> error 42P01

-- Quoted names keep their case.
CREATE TABLE "Mixed Case" ("Select" int, plain INT);
--> ok 0
INSERT INTO "Mixed Case" VALUES (1, 2);
--> ok 1
SELECT "Select", PLAIN, m.* FROM "Mixed Case" AS M;
--> Select int4 | plain int4 | Select int4 | plain int4
--> 1 | 2 | 1 | 2

-- A name that is used again is another table.
TRUNCATE item, summary;
--> ok 0
INSERT INTO item (id) VALUES (1);
--> ok 1
SELECT (SELECT count(*) FROM item) AS item, (SELECT count(*) FROM summary) AS summary;
--> item int8 | summary int8
--> 1 | 0
SELECT name FROM item WHERE id = 1;
--> name text
--> unnamed
DROP TABLE item, missing;
--> error 42P01
DROP TABLE IF EXISTS item, missing;
--> ok 0
CREATE TABLE item (name int, id text PRIMARY KEY);
--> ok 0
INSERT INTO item VALUES (7, '1');
--> ok 1
SELECT name FROM item WHERE id = '1';
--> name int4
--> 7
SELECT name FROM item WHERE id = 1;
--> error 42883
TRUNCATE missing;
--> error 42P01
