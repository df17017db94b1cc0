-- PREPARE, EXECUTE and DEALLOCATE.
CREATE TABLE stock (id int PRIMARY KEY, name varchar(5), price numeric(6, 2));
--> ok 0
PREPARE put (int, text) AS INSERT INTO stock VALUES ($1, $2, $3);
--> ok 0
EXECUTE put (1, 'nut', 0.255);
--> ok 1
EXECUTE put (1.5 + 1, 'b' || 'olt', '12');
--> ok 1
EXECUTE put (1, 'again', NULL);
--> error 23505
EXECUTE put (4, 'washer', NULL);
--> error 22001
EXECUTE put (4, 'x');
--> error 42601
EXECUTE put ('four', 'x', 1);
--> error 22P02
EXECUTE put (now(), 'x', 1);
--> error 42804
EXECUTE put ((SELECT 4), 'x', 1);
--> error 0A000
EXECUTE put (id, 'x', 1);
--> error 42703
PREPARE raise AS UPDATE stock SET price = price * $2 WHERE id = ANY ($1) RETURNING id, price;
--> ok 0
EXECUTE raise (ARRAY[3], 2);
--> id int4 | price numeric
--> 3 | 24.00
PREPARE every AS TABLE stock ORDER BY id;
--> ok 0
EXECUTE every;
--> id int4 | name varchar | price numeric
--> 1 | nut | 0.26
--> 3 | bolt | 24.00
PREPARE every AS SELECT 1;
--> error 42P05
PREPARE bad AS SELECT * FROM missing;
--> error 42P01
PREPARE bad AS SELECT $2::int;
--> error 42P18
PREPARE bad (nothing) AS SELECT 1;
--> error 42704
PREPARE bad AS DROP TABLE stock;
--> error 42601
SELECT name, left(statement, 20), parameter_types, result_types, from_sql FROM pg_prepared_statements WHERE from_sql ORDER BY 1;
--> name text | left text | parameter_types _regtype | result_types _regtype | from_sql bool
--> every | PREPARE every AS TAB | {} | {integer,"character varying",numeric} | t
--> put | PREPARE put (int, te | {integer,text,numeric} | NULL | t
--> raise | PREPARE raise AS UPD | {integer[],numeric} | {integer,numeric} | t

-- Within CREATE TABLE AS.
PREPARE cheap (numeric) AS SELECT id, name FROM stock WHERE price < $1;
--> ok 0
CREATE TABLE bargains (k) AS EXECUTE cheap (1);
--> ok 1
TABLE bargains;
--> k int4 | name varchar
--> 1 | nut
CREATE TABLE IF NOT EXISTS empty AS EXECUTE cheap (100) WITH NO DATA;
--> ok 0
TABLE empty;
--> id int4 | name varchar
CREATE TABLE plain AS SELECT 1 AS execute;
--> ok 1
CREATE TABLE none AS EXECUTE absent;
--> error 26000

-- A statement outlives a rollback, follows the search path, and refuses to change its columns.
BEGIN;
--> ok 0
CREATE SCHEMA annex;
--> ok 0
CREATE TABLE annex.stock AS SELECT id + 100 AS id, name, price FROM stock;
--> ok 2
PREPARE top AS SELECT max(id) FROM stock;
--> ok 0
EXECUTE top;
--> max int4
--> 3
SET LOCAL search_path = annex;
--> ok 0
EXECUTE top;
--> max int4
--> 103
SELECT max(id) FROM stock;
--> max int4
--> 103
SELECT 1 / 0;
--> error 22012
EXECUTE top;
--> error 25P02
ROLLBACK;
--> ok 0
EXECUTE top;
--> max int4
--> 3
SELECT max(id) FROM stock;
--> max int4
--> 3
ALTER TABLE stock ADD note text;
--> ok 0
EXECUTE every;
--> error 0A000
EXECUTE cheap (1);
--> id int4 | name varchar
--> 1 | nut
BEGIN READ ONLY;
--> ok 0
EXECUTE put (9, 'x', 1);
--> error 25006
ROLLBACK;
--> ok 0
DEALLOCATE PREPARE top;
--> ok 0
DEALLOCATE top;
--> error 26000
DEALLOCATE ALL;
--> ok 0
EXECUTE cheap (1);
--> error 26000

-- COPY leaves out the rows that fail its condition, before any constraint sees them.
CREATE TABLE sifted (n int CHECK (n > 0), kind text DEFAULT 'a', twice int GENERATED ALWAYS AS (n * 2) STORED);
--> ok 0
COPY sifted (n) FROM STDIN WHERE sifted.n > 1 AND kind = 'a';
-1
2
\N
3
\.
--> ok 2
SELECT * FROM sifted ORDER BY n;
--> n int4 | kind text | twice int4
--> 2 | a | 4
--> 3 | a | 6
