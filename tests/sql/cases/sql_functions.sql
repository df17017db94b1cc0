CREATE TABLE items (id int PRIMARY KEY, kind text, price numeric(6,2));
--> ok 0
INSERT INTO items VALUES (1, 'pen', 1.5), (2, 'pen', 3), (3, 'ink', 8), (4, NULL, 0);
--> ok 4
CREATE FUNCTION gross(net numeric, rate numeric DEFAULT 0.25) RETURNS numeric IMMUTABLE RETURN round(net * (1 + rate), 2);
--> ok 0
CREATE FUNCTION label(int) RETURNS text LANGUAGE sql STRICT AS $$ SELECT coalesce('#' || $1, 'none') $$;
--> ok 0
CREATE FUNCTION label(text) RETURNS text LANGUAGE sql AS $$ SELECT coalesce(upper($1), 'none'); $$;
--> ok 0
CREATE FUNCTION twice(x anyelement) RETURNS anyarray LANGUAGE sql AS 'SELECT ARRAY[x, twice.x]';
--> ok 0
CREATE FUNCTION least_of(VARIADIC ns int[]) RETURNS int LANGUAGE sql AS 'SELECT min(n) FROM unnest(ns) n';
--> ok 0
CREATE FUNCTION rounded() RETURNS int LANGUAGE sql AS 'SELECT 2.5';
--> ok 0
SELECT gross(10), gross(rate => 0.1, net => 10), label(7), label(NULL::int), label('a'), label(NULL), twice(1.5), twice(now() < now()),
  least_of(3, 1, 2), least_of(VARIADIC ARRAY[5]), rounded();
--> gross numeric | gross numeric | label text | label text | label text | label text | twice _numeric | twice _bool | least_of int4 | least_of int4 | rounded int4
--> 12.50 | 11.00 | #7 | NULL | A | none | {1.5,1.5} | {f,f} | 1 | 5 | 3

-- A column comes before an argument of its name. A query gives its first row, or null.
CREATE FUNCTION dearest(kind text) RETURNS int LANGUAGE sql STABLE
BEGIN ATOMIC SELECT CASE WHEN price > 0 THEN id END FROM items WHERE kind = dearest.kind ORDER BY price DESC; END;
--> ok 0
CREATE FUNCTION repeated(word text, times int) RETURNS text LANGUAGE sql AS $$ SELECT string_agg(word, '-') FROM generate_series(1, times) $$;
--> ok 0
SELECT id, dearest(kind), repeated(kind, id), label(id) FROM items ORDER BY id;
--> id int4 | dearest int4 | repeated text | label text
--> 1 | 2 | pen | #1
--> 2 | 2 | pen-pen | #2
--> 3 | 3 | ink-ink-ink | #3
--> 4 | NULL | NULL | #4
SELECT id % 2, repeated('x', id % 2 + 1), sum(dearest(kind)), gross(sum(price)) FROM items GROUP BY id % 2 ORDER BY 1;
--> ?column? int4 | repeated text | sum int8 | gross numeric
--> 0 | x | 2 | 3.75
--> 1 | x-x | 5 | 11.88
SELECT id, CASE WHEN price > 0 THEN repeated('y', (9 / price)::int) END FROM items WHERE id > 1 ORDER BY id;
--> id int4 | case text
--> 2 | y-y-y
--> 3 | y
--> 4 | NULL
SELECT id FROM items WHERE id = dearest(kind) ORDER BY gross(price);
--> id int4
--> 2
--> 3

CREATE FUNCTION of_kind(wanted text) RETURNS SETOF items LANGUAGE sql AS 'SELECT * FROM items WHERE kind = wanted ORDER BY id';
--> ok 0
CREATE FUNCTION cheapest(n int) RETURNS TABLE (id int, cost numeric) LANGUAGE sql AS 'SELECT id, price FROM items ORDER BY price LIMIT n';
--> ok 0
CREATE FUNCTION evens(int) RETURNS SETOF int LANGUAGE sql STRICT AS 'SELECT generate_series(2, coalesce($1, 4), 2)';
--> ok 0
CREATE FUNCTION divided(a int, b int, OUT whole int, OUT int) LANGUAGE sql AS 'SELECT a / b, a % b';
--> ok 0
CREATE FUNCTION anonymous() RETURNS SETOF record LANGUAGE sql AS $$ VALUES (1, 'a') $$;
--> ok 0
SELECT * FROM of_kind('pen') WITH ORDINALITY;
--> id int4 | kind text | price numeric | ordinality int8
--> 1 | pen | 1.50 | 1
--> 2 | pen | 3.00 | 2
SELECT n, c.* FROM (VALUES (1), (2)) v (n), cheapest(n) c ORDER BY 1, 2;
--> n int4 | id int4 | cost numeric
--> 1 | 4 | 0.00
--> 2 | 1 | 1.50
--> 2 | 4 | 0.00
SELECT evens(5), cheapest(1);
--> evens int4 | cheapest record
--> 2 | (4,0.00)
--> 4 | NULL
SELECT count(*) FROM evens(NULL);
--> count int8
--> 0
SELECT e, d.*, divided(9, e), (divided(7, 2)).whole FROM evens(4) e, divided(e, 3) d;
--> e int4 | whole int4 | column2 int4 | divided record | whole int4
--> 2 | 0 | 2 | (4,1) | 3
--> 4 | 1 | 1 | (2,1) | 3
SELECT * FROM anonymous() AS t (n int, s text);
--> n int4 | s text
--> 1 | a

-- An argument is evaluated once, however often the body names it.
CREATE SEQUENCE tickets;
--> ok 0
CREATE FUNCTION doubled(n bigint) RETURNS bigint RETURN n + n;
--> ok 0
SELECT doubled(nextval('tickets')) FROM generate_series(1, 3) ORDER BY 1;
--> doubled int8
--> 2
--> 4
--> 6

CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE LANGUAGE sql AS 'SELECT $1::date';
--> ok 0
CREATE TABLE bills (net numeric CHECK (gross(net) < 100), note text DEFAULT label(1), at timestamptz,
  total numeric GENERATED ALWAYS AS (gross(net)) STORED);
--> ok 0
CREATE UNIQUE INDEX ON bills (day_of(at));
--> ok 0
CREATE INDEX ON bills (doubled(net::bigint));
--> ok 0
ALTER FUNCTION gross RENAME TO with_tax;
--> ok 0
INSERT INTO bills (net, at) VALUES (8, '2024-01-01 11:00Z') RETURNING note, total;
--> note text | total numeric
--> #1 | 10.00
INSERT INTO bills (net) VALUES (80);
--> error 23514
INSERT INTO bills (net, at) VALUES (1, '2024-01-01 12:00Z');
--> error 23505
CREATE VIEW labelled AS SELECT label(id) FROM items WHERE id = 1;
--> ok 0
CREATE OR REPLACE FUNCTION label(int) RETURNS text LANGUAGE sql AS $$ SELECT 'no. ' || $1 $$;
--> ok 0
TABLE labelled;
--> label text
--> no. 1
DROP FUNCTION label;
--> error 42725
DROP FUNCTION label(int);
--> error 2BP01
DROP FUNCTION label(int) CASCADE;
--> ok 0
ALTER TABLE items DROP COLUMN kind;
--> error 2BP01

-- A string is read on the caller's path, unless the function has its own.
CREATE SCHEMA fn_other;
--> ok 0
CREATE TABLE fn_other.items AS SELECT 99 AS id;
--> ok 1
CREATE FUNCTION top_id() RETURNS int LANGUAGE sql AS 'SELECT max(id) FROM items';
--> ok 0
SELECT top_id();
--> top_id int4
--> 4
ALTER FUNCTION top_id() STABLE STRICT COST 5 SET search_path = fn_other;
--> ok 0
SELECT top_id(), substring(pg_get_functiondef('top_id'::regproc) FROM 'top_id.*');
--> top_id int4 | substring text
--> 99 | 'top_id()\n RETURNS integer\n LANGUAGE sql\n STABLE STRICT COST 5\n SET search_path TO ''fn_other''\nAS $function$SELECT max(id) FROM items$function$\n'
DROP SCHEMA fn_other CASCADE;
--> ok 0
SELECT top_id();
--> error 42P01
SELECT proname, pg_get_function_arguments(oid), pg_get_function_identity_arguments(oid), pg_get_function_result(oid)
FROM pg_proc WHERE proname IN ('with_tax', 'of_kind', 'cheapest', 'divided', 'least_of', 'make_interval') ORDER BY 1;
--> proname name | pg_get_function_arguments text | pg_get_function_identity_arguments text | pg_get_function_result text
--> cheapest | n integer | n integer | TABLE(id integer, cost numeric)
--> divided | a integer, b integer, OUT whole integer, OUT integer | a integer, b integer, OUT whole integer, OUT integer | record
--> least_of | VARIADIC ns integer[] | VARIADIC ns integer[] | integer
--> make_interval | years integer DEFAULT 0, months integer DEFAULT 0, weeks integer DEFAULT 0, days integer DEFAULT 0, hours integer DEFAULT 0, mins integer DEFAULT 0, secs double precision DEFAULT 0.0 | years integer, months integer, weeks integer, days integer, hours integer, mins integer, secs double precision | interval
--> of_kind | wanted text | wanted text | SETOF items
--> with_tax | net numeric, rate numeric DEFAULT 0.25 | net numeric, rate numeric | numeric
SELECT pg_get_function_sqlbody('with_tax'::regproc);
--> pg_get_function_sqlbody text
--> RETURN round((net * ((1)::numeric + rate)), 2)

CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT n FROM later';
--> error 42P01
SET check_function_bodies = off;
--> ok 0
CREATE FUNCTION early() RETURNS int LANGUAGE sql AS 'SELECT n FROM later';
--> ok 0
RESET check_function_bodies;
--> ok 0
CREATE TABLE later AS SELECT 3 AS n;
--> ok 1
SELECT early();
--> early int4
--> 3
CREATE FUNCTION early() RETURNS int RETURN 1;
--> error 42723
CREATE OR REPLACE FUNCTION early() RETURNS text RETURN 'a';
--> error 42P13
CREATE OR REPLACE FUNCTION doubled(m bigint) RETURNS bigint RETURN m;
--> error 42P13
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT now()';
--> error 42P13
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT 1, 2';
--> error 42P13
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT $1';
--> error 42P02
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELEC 1';
--> error 42601
CREATE FUNCTION bad() RETURNS int AS 'SELECT 1';
--> error 42P13
CREATE FUNCTION bad() RETURNS int LANGUAGE cobol AS 'SELECT 1';
--> error 42704
CREATE FUNCTION bad() RETURNS anyelement LANGUAGE sql AS 'SELECT 1';
--> error 42P13
CREATE FUNCTION bad(a int, a int) RETURNS int RETURN 1;
--> error 42P13
CREATE FUNCTION bad(a int DEFAULT 1, b int) RETURNS int RETURN 1;
--> error 42P13
CREATE FUNCTION bad(VARIADIC a int) RETURNS int RETURN 1;
--> error 42P13
CREATE FUNCTION bad(OUT a int) RETURNS text RETURN 1;
--> error 42P13
CREATE FUNCTION bad() RETURNS int STABLE VOLATILE RETURN 1;
--> error 42601
SELECT doubled('a', 'b');
--> error 42883
