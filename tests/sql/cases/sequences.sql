CREATE SEQUENCE s;
--> ok 0
SELECT currval('s');
--> error 55000
SELECT lastval();
--> error 55000
SELECT nextval('s'), nextval('S'), nextval('"s"'::regclass), currval('s'), lastval();
--> nextval int8 | nextval int8 | nextval int8 | currval int8 | lastval int8
--> 1 | 2 | 3 | 3 | 3
SELECT nextval('absent');
--> error 42P01
CREATE SEQUENCE s;
--> error 42P07
CREATE SEQUENCE IF NOT EXISTS s;
--> ok 0
CREATE TABLE s (n int);
--> error 42P07
DROP TABLE s;
--> error 42809
SELECT setval('s', 100), nextval('s');
--> setval int8 | nextval int8
--> 100 | 101
SELECT setval('s', 50, false), currval('s'), nextval('s');
--> setval int8 | currval int8 | nextval int8
--> 50 | 101 | 50
SELECT setval('s', 0);
--> error 22003
SELECT nextval(NULL), setval('s', NULL);
--> nextval int8 | setval int8
--> NULL | NULL
SELECT nextval(name) FROM (VALUES ('s'::text)) v(name);
--> nextval int8
--> 51
DISCARD SEQUENCES;
--> ok 0
SELECT currval('s');
--> error 55000

-- Once for each row, however many threads share them.
CREATE TABLE many AS SELECT g FROM generate_series(1, 30000) g;
--> ok 30000
SELECT count(DISTINCT n), min(n), max(n) FROM (SELECT nextval('s') AS n FROM many) drawn;
--> count int8 | min int8 | max int8
--> 30000 | 52 | 30051
SELECT nextval('many');
--> error 42809
SELECT g, nextval('s') FROM many ORDER BY g DESC LIMIT 2;
--> g int4 | nextval int8
--> 30000 | 30052
--> 29999 | 30053
SELECT currval('s');
--> currval int8
--> 30053
CREATE TABLE ordered (id serial, g int);
--> ok 0
INSERT INTO ordered (g) SELECT g FROM many ORDER BY g DESC;
--> ok 30000
SELECT count(*) FROM ordered WHERE id + g = 30001;
--> count int8
--> 30000

CREATE SEQUENCE ring AS smallint MINVALUE -1 MAXVALUE 2 START 1 CYCLE CACHE 1;
--> ok 0
SELECT nextval('ring') FROM generate_series(1, 6);
--> nextval int8
--> -1
--> 0
--> 1
--> 1
--> 2
--> 2
CREATE SEQUENCE down INCREMENT BY -2 MINVALUE -4;
--> ok 0
SELECT nextval('down'), nextval('down');
--> nextval int8 | nextval int8
--> -1 | -3
SELECT nextval('down');
--> error 2200H
ALTER SEQUENCE down NO MINVALUE;
--> ok 0
SELECT nextval('down');
--> nextval int8
--> -5
CREATE SEQUENCE top START 9223372036854775806;
--> ok 0
SELECT nextval('top'), nextval('top');
--> nextval int8 | nextval int8
--> 9223372036854775806 | 9223372036854775807
SELECT nextval('top');
--> error 2200H
CREATE SEQUENCE bad INCREMENT 0;
--> error 22023
CREATE SEQUENCE bad MINVALUE 5 MAXVALUE 5;
--> error 22023
CREATE SEQUENCE bad START 0;
--> error 22023
CREATE SEQUENCE bad AS text;
--> error 22023
CREATE SEQUENCE bad AS int MAXVALUE 3000000000;
--> error 22023
CREATE SEQUENCE bad START 1 START 2;
--> error 42601
CREATE SEQUENCE bad CACHE 0;
--> error 22023
CREATE SEQUENCE bad START 1.5;
--> error 22P02

-- A rollback gives no value back, but undoes RESTART.
ALTER SEQUENCE s RESTART;
--> ok 0
BEGIN;
--> ok 0
SELECT nextval('s');
--> nextval int8
--> 1
ROLLBACK;
--> ok 0
BEGIN;
--> ok 0
ALTER SEQUENCE s RESTART WITH 500 INCREMENT 10;
--> ok 0
SELECT nextval('s'), nextval('s');
--> nextval int8 | nextval int8
--> 500 | 510
ROLLBACK;
--> ok 0
SELECT nextval('s');
--> nextval int8
--> 2
ALTER SEQUENCE s MAXVALUE 3;
--> ok 0
SELECT nextval('s');
--> nextval int8
--> 3
ALTER SEQUENCE s MAXVALUE 2;
--> error 22023
ALTER SEQUENCE s RESTART 9;
--> error 22023
ALTER SEQUENCE s NO MAXVALUE INCREMENT 5;
--> ok 0
SELECT nextval('s');
--> nextval int8
--> 8
ALTER SEQUENCE many RESTART;
--> error 42809
ALTER SEQUENCE IF EXISTS absent RESTART;
--> ok 0
BEGIN;
--> ok 0
CREATE SEQUENCE fresh START 3;
--> ok 0
SELECT nextval('fresh');
--> nextval int8
--> 3
COMMIT;
--> ok 0
SELECT nextval('fresh');
--> nextval int8
--> 4
BEGIN READ ONLY;
--> ok 0
SELECT currval('fresh');
--> currval int8
--> 4
SELECT nextval('fresh');
--> error 25006
ROLLBACK;
--> ok 0

-- A default keeps its sequence through a rename, and keeps it from being dropped.
CREATE TABLE tickets (id bigint DEFAULT nextval('fresh'), code text DEFAULT 'T' || nextval('fresh'), n serial);
--> ok 0
ALTER SEQUENCE fresh RENAME TO tickets_ids;
--> ok 0
CREATE SEQUENCE fresh START 1000;
--> ok 0
INSERT INTO tickets DEFAULT VALUES;
--> ok 1
SELECT * FROM tickets;
--> id int8 | code text | n int4
--> 5 | T6 | 1
DROP SEQUENCE tickets_ids;
--> error 2BP01
SELECT pg_get_serial_sequence('tickets', 'id'), split_part(pg_get_serial_sequence('Tickets', 'n'), '.', 2);
--> pg_get_serial_sequence text | split_part text
--> NULL | tickets_n_seq
SELECT pg_get_serial_sequence('tickets', 'absent');
--> error 42703
SELECT setval(pg_get_serial_sequence('tickets', 'n'), 40);
--> setval int8
--> 40
ALTER SEQUENCE tickets_ids OWNED BY tickets.absent;
--> error 42703
ALTER SEQUENCE tickets_ids OWNED BY tickets.id;
--> ok 0
TRUNCATE tickets;
--> ok 0
INSERT INTO tickets DEFAULT VALUES;
--> ok 1
SELECT * FROM tickets;
--> id int8 | code text | n int4
--> 7 | T8 | 41
TRUNCATE tickets RESTART IDENTITY;
--> ok 0
INSERT INTO tickets DEFAULT VALUES;
--> ok 1
SELECT * FROM tickets;
--> id int8 | code text | n int4
--> 3 | T4 | 1
CREATE TABLE borrower (id int DEFAULT nextval('tickets_n_seq'));
--> ok 0
DROP TABLE tickets;
--> error 2BP01
DROP TABLE tickets CASCADE;
--> ok 0
INSERT INTO borrower DEFAULT VALUES;
--> ok 1
SELECT * FROM borrower;
--> id int4
--> NULL
SELECT nextval('tickets_ids');
--> error 42P01
DROP SEQUENCE fresh, s;
--> ok 0
DROP SEQUENCE s;
--> error 42P01
DROP SEQUENCE IF EXISTS s;
--> ok 0
DROP SEQUENCE borrower;
--> error 42809
