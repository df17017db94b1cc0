-- PostgreSQL's catalogs, and the types that they are made of.
CREATE TABLE shelf (id int PRIMARY KEY, title varchar(40) NOT NULL DEFAULT '', price numeric(6, 2) CHECK (price > 0),
  seen timestamptz(3), tag uuid, lot bigint GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (2 * id) STORED)
  WITH (fillfactor = 90);
--> ok 0
CREATE TABLE "Odd ""name""" (n smallint);
--> ok 0
CREATE TABLE "select" (n int);
--> ok 0

SELECT 1::oid, '4294967295'::oid, ' -1 '::oid, (-2)::oid, 4294967295::oid::int, 4294967295::oid::bigint, 7::oid::text;
--> oid oid | oid oid | oid oid | oid oid | int4 int4 | int8 int8 | text text
--> 1 | 4294967295 | 4294967295 | 4294967294 | -1 | 4294967295 | 7
SELECT '4294967296'::oid;
--> error 22003
SELECT 4294967296::oid;
--> error 22003
SELECT (-1)::bigint::oid;
--> error 22003
SELECT 'x'::oid;
--> error 22P02
SELECT 1.5::oid;
--> error 42846
SELECT 1::oid + 1;
--> error 42883
SELECT 1::oid = 1.0;
--> error 42883
SELECT 4294967295::oid > 1, 3::oid = 3::bigint, 3::oid IN (1, 2, 3), 3::oid = '3', coalesce(NULL::oid, 5);
--> ?column? bool | ?column? bool | ?column? bool | ?column? bool | coalesce oid
--> t | t | t | t | 5

SELECT repeat('é', 40)::name, length(repeat('x', 100)::name), 'a '::char(4)::name || '|', 'abc'::name ~ '^a', upper('a'::name);
--> repeat name | length int4 | ?column? text | ?column? bool | upper text
--> ééééééééééééééééééééééééééééééé | 63 | 'a|' | t | A
SELECT 'b'::name > 'a'::text, 'a'::name = 'a'::varchar, repeat('x', 63)::name = repeat('x', 64), current_user = 'postgres';
--> ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> t | t | f | t
SELECT current_database(), current_user;
--> current_database name | current_user name
--> postgres | postgres

SELECT 'abc'::"char", ''::"char", 'é'::"char", '\101'::"char", 65::"char", 'é'::"char"::int, 'r'::"char"::text;
--> char char | char char | char char | char char | char char | int4 int4 | text text
--> a | '' | \303 | A | A | -61 | r
SELECT 'é'::"char" > 'z', 'r'::"char" = 'r'::text, 'r'::"char" IN ('r', 'p'), CASE 'r'::"char" WHEN 'r' THEN 1 END;
--> ?column? bool | ?column? bool | ?column? bool | case int4
--> t | t | t | 1
SELECT 200::"char";
--> error 22003

SELECT 'shelf'::regclass, ' SHELF '::regclass, '"Odd ""name"""'::regclass, '"select"'::regclass, 'pg_catalog . pg_class'::regclass;
--> regclass regclass | regclass regclass | regclass regclass | regclass regclass | regclass regclass
--> shelf | shelf | "Odd ""name""" | "select" | pg_class
SELECT 1259::regclass, '1259'::regclass, 'pg_class'::regclass::oid, 'pg_class'::regclass::int, 0::regclass, '-'::regclass, 7::regclass;
--> regclass regclass | regclass regclass | oid oid | int4 int4 | regclass regclass | regclass regclass | regclass regclass
--> pg_class | pg_class | 1259 | 1259 | - | - | 7
SELECT 'shelf'::text::regclass::text, 'shelf'::regclass || '!', format('%s', 'shelf'::regclass), 'shelf_lot_seq'::regclass;
--> text text | ?column? text | format text | regclass regclass
--> shelf | shelf! | shelf | shelf_lot_seq
SELECT to_regclass('shelf'), to_regclass('missing'), to_regclass('nowhere.shelf'), to_regclass('a b'), to_regclass(NULL);
--> to_regclass regclass | to_regclass regclass | to_regclass regclass | to_regclass regclass | to_regclass regclass
--> shelf | NULL | NULL | NULL | NULL
SELECT name::regclass FROM (VALUES ('shelf'), ('pg_namespace')) names(name) ORDER BY 1;
--> name regclass
--> pg_namespace
--> shelf
SELECT 'missing'::regclass;
--> error 42P01
SELECT 'a b'::regclass;
--> error 42602
SELECT '"open'::regclass;
--> error 42602
SELECT ''::regclass;
--> error 42602
SELECT 'a.b.c'::regclass;
--> error 0A000
SELECT 'a.b.c.d'::regclass;
--> error 42601
SELECT 'shelf'::regclass = 'shelf';
--> error 22P02

CREATE TABLE kept (o oid, r regclass, n name, c "char", PRIMARY KEY (o, n, c));
--> ok 0
INSERT INTO kept VALUES (4294967295, 'shelf', repeat('n', 70), 'xyz'), (1, 1259, 'b', 'é'), (1, NULL, 'b', '');
--> ok 3
COPY kept FROM STDIN;
7	"select"	copied	q
\.
--> ok 1
SELECT * FROM kept ORDER BY o, c;
--> o oid | r regclass | n name | c char
--> 1 | NULL | b | ''
--> 1 | pg_class | b | \303
--> 7 | "select" | copied | q
--> 4294967295 | shelf | nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn | x
SELECT r FROM kept WHERE o = 7 AND n = 'copied' AND c = 'q';
--> r regclass
--> "select"
SELECT o, c FROM kept WHERE o > 1 AND c >= 'r';
--> o oid | c char
--> 4294967295 | x
SELECT min(o), max(o), count(DISTINCT c), max(n) FROM kept;
--> min oid | max oid | count int8 | max text
--> 1 | 4294967295 | 4 | nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn
SELECT relname, o FROM kept JOIN pg_class ON r = oid ORDER BY o;
--> relname name | o oid
--> pg_class | 1
--> select | 7
--> shelf | 4294967295
INSERT INTO kept VALUES (7, NULL, 'copied', 'q');
--> error 23505

SELECT relname, relkind, relnatts, relchecks, relhasindex, relpersistence, relispartition, relreplident, reloptions
  FROM pg_class WHERE oid IN ('shelf'::regclass, '"select"'::regclass) ORDER BY relname;
--> relname name | relkind char | relnatts int2 | relchecks int2 | relhasindex bool | relpersistence char | relispartition bool | relreplident char | reloptions _text
--> select | r | 1 | 0 | f | p | f | d | NULL
--> shelf | r | 7 | 1 | t | p | f | d | {fillfactor=90}
SELECT relname, relkind FROM pg_catalog.pg_class WHERE pg_catalog.pg_class.oid = 'shelf_lot_seq'::regclass;
--> relname name | relkind char
--> shelf_lot_seq | S
SELECT c.oid, c.oid::regclass, n.oid, nspname, nspowner FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relname IN ('pg_class', 'pg_namespace', 'pg_inherits', 'pg_attribute', 'pg_partitioned_table') ORDER BY 1;
--> oid oid | oid regclass | oid oid | nspname name | nspowner oid
--> 1249 | pg_attribute | 11 | pg_catalog | 10
--> 1259 | pg_class | 11 | pg_catalog | 10
--> 2611 | pg_inherits | 11 | pg_catalog | 10
--> 2615 | pg_namespace | 11 | pg_catalog | 10
--> 3350 | pg_partitioned_table | 11 | pg_catalog | 10
SELECT attrelid::regclass, attname, atttypid, attlen, attnum, atttypmod, attndims, attbyval, attalign, attstorage,
  attcompression, attnotnull, atthasdef, attidentity, attgenerated, attisdropped, attcollation, attstattarget, attoptions
  FROM pg_attribute WHERE attrelid IN ('shelf'::regclass, 'kept'::regclass) AND attnum > 0 ORDER BY attrelid, attnum;
--> attrelid regclass | attname name | atttypid oid | attlen int2 | attnum int2 | atttypmod int4 | attndims int2 | attbyval bool | attalign char | attstorage char | attcompression char | attnotnull bool | atthasdef bool | attidentity char | attgenerated char | attisdropped bool | attcollation oid | attstattarget int2 | attoptions _text
--> shelf | id | 23 | 4 | 1 | -1 | 0 | t | i | p | '' | t | f | '' | '' | f | 0 | NULL | NULL
--> shelf | title | 1043 | -1 | 2 | 44 | 0 | f | i | x | '' | t | t | '' | '' | f | 100 | NULL | NULL
--> shelf | price | 1700 | -1 | 3 | 393222 | 0 | f | i | m | '' | f | f | '' | '' | f | 0 | NULL | NULL
--> shelf | seen | 1184 | 8 | 4 | 3 | 0 | t | d | p | '' | f | f | '' | '' | f | 0 | NULL | NULL
--> shelf | tag | 2950 | 16 | 5 | -1 | 0 | f | c | p | '' | f | f | '' | '' | f | 0 | NULL | NULL
--> shelf | lot | 20 | 8 | 6 | -1 | 0 | t | d | p | '' | t | f | a | '' | f | 0 | NULL | NULL
--> shelf | twice | 23 | 4 | 7 | -1 | 0 | t | i | p | '' | f | t | '' | s | f | 0 | NULL | NULL
--> kept | o | 26 | 4 | 1 | -1 | 0 | t | i | p | '' | t | f | '' | '' | f | 0 | NULL | NULL
--> kept | r | 2205 | 4 | 2 | -1 | 0 | t | i | p | '' | f | f | '' | '' | f | 0 | NULL | NULL
--> kept | n | 19 | 64 | 3 | -1 | 0 | f | c | p | '' | t | f | '' | '' | f | 950 | NULL | NULL
--> kept | c | 18 | 1 | 4 | -1 | 0 | t | c | p | '' | t | f | '' | '' | f | 0 | NULL | NULL
SELECT tablename, tableowner, tablespace, hasindexes, hasrules, hastriggers, rowsecurity FROM pg_tables
  WHERE schemaname = current_schema() ORDER BY 1;
--> tablename name | tableowner name | tablespace name | hasindexes bool | hasrules bool | hastriggers bool | rowsecurity bool
--> Odd "name" | postgres | NULL | f | f | f | f
--> kept | postgres | NULL | t | f | f | f
--> select | postgres | NULL | f | f | f | f
--> shelf | postgres | NULL | t | f | f | f
SELECT * FROM pg_inherits WHERE inhparent = 'shelf'::regclass;
--> inhrelid oid | inhparent oid | inhseqno int4 | inhdetachpending bool
SELECT partrelid, partstrat, partnatts, partdefid FROM pg_partitioned_table WHERE partrelid = 'shelf'::regclass;
--> partrelid oid | partstrat char | partnatts int2 | partdefid oid
SELECT relname, (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) FROM pg_class c
  WHERE oid = 'kept'::regclass;
--> relname name | count int8
--> kept | 4

-- A transaction sees its own definitions there.
BEGIN;
--> ok 0
ALTER TABLE shelf RENAME TO rack;
--> ok 0
DROP TABLE "select";
--> ok 0
SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1;
--> tablename name
--> Odd "name"
--> kept
--> rack
SELECT r FROM kept WHERE c = 'x';
--> r regclass
--> rack
ROLLBACK;
--> ok 0
SELECT r FROM kept WHERE c = 'x';
--> r regclass
--> shelf

SELECT array_position(current_schemas(true), 'pg_catalog'), array_position(current_schemas(true), current_schema()),
  array_position(current_schemas(false), 'pg_catalog'), array_position(current_schemas(true), 'pg_catalog', 2),
  array_position(current_schemas(true), NULL), current_schemas(NULL);
--> array_position int4 | array_position int4 | array_position int4 | array_position int4 | array_position int4 | current_schemas _name
--> 1 | 2 | NULL | NULL | NULL | NULL
SELECT array_position(current_schemas(true), 'pg_catalog', NULL);
--> error 22004
SELECT array_position(reloptions, 'fillfactor=90'), reloptions::text FROM pg_class WHERE oid = 'shelf'::regclass;
--> array_position int4 | reloptions text
--> 1 | {fillfactor=90}

SELECT n, pg_size_pretty(n), pg_size_pretty(-n::numeric) FROM (VALUES (0::bigint), (10239), (10240), (10752), (10485247),
  (10485248), (21474836480), (9223372036854775807)) sizes(n);
--> n int8 | pg_size_pretty text | pg_size_pretty text
--> 0 | 0 bytes | 0 bytes
--> 10239 | 10239 bytes | -10239 bytes
--> 10240 | 10 kB | -10 kB
--> 10485247 | 10239 kB | -10239 kB
--> 10485248 | 10 MB | -10 MB
--> 10752 | 11 kB | -11 kB
--> 21474836480 | 20 GB | -20 GB
--> 9223372036854775807 | 8192 PB | -8192 PB
SELECT pg_size_pretty(10.5), pg_size_pretty(1e30), pg_size_pretty('NaN'::numeric), pg_size_pretty('-inf'::numeric);
--> pg_size_pretty text | pg_size_pretty text | pg_size_pretty text | pg_size_pretty text
--> 10.5 bytes | 888178419700125 PB | NaN PB | -Infinity PB
SELECT pg_relation_size('"select"'), pg_table_size(7), pg_total_relation_size(NULL);
--> pg_relation_size int8 | pg_table_size int8 | pg_total_relation_size int8
--> 0 | NULL | NULL
DROP TABLE pg_class;
--> error 42501
