-- How often a function written in SQL runs, and which of its arguments are evaluated.
CREATE SEQUENCE ids;
--> ok 0
CREATE TABLE items (id int PRIMARY KEY, kind int, token text, price numeric(5,1));
--> ok 0
INSERT INTO items SELECT g, g % 2, '', g FROM generate_series(1, 10) g;
--> ok 10
CREATE FUNCTION next_id(k int) RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('ids') FROM generate_series(1, k) $$;
--> ok 0
CREATE FUNCTION next_ids() RETURNS SETOF bigint LANGUAGE sql AS $$ SELECT nextval('ids') FROM generate_series(1, 2) $$;
--> ok 0
CREATE FUNCTION token() RETURNS text LANGUAGE sql AS $$ SELECT string_agg(chr(65 + (random() * 25)::int), '') FROM generate_series(1, 16) $$;
--> ok 0
CREATE FUNCTION wrapped() RETURNS text LANGUAGE sql AS $$ SELECT lower(token()) $$;
--> ok 0
CREATE FUNCTION drawn() RETURNS float8 LANGUAGE sql AS $$ SELECT (SELECT random()) $$;
--> ok 0
CREATE FUNCTION any_item() RETURNS int LANGUAGE sql AS $$ SELECT id FROM items ORDER BY random() LIMIT 1 $$;
--> ok 0
-- Once for each call, whatever the arguments.
SELECT count(DISTINCT next_id(1)) FROM items;
--> count int8
--> 10
SELECT count(DISTINCT next_id(kind * 0 + 1)) FROM items;
--> count int8
--> 10
SELECT currval('ids');
--> currval int8
--> 20
SELECT count(DISTINCT token()), count(DISTINCT wrapped()), count(DISTINCT drawn()) FROM items;
--> count int8 | count int8 | count int8
--> 10 | 10 | 10
SELECT count(DISTINCT any_item()) FROM generate_series(1, 500);
--> count int8
--> 10
SELECT count(DISTINCT n) FROM (SELECT next_ids() n FROM items) x;
--> count int8
--> 20
SELECT count(DISTINCT t) FROM (SELECT generate_series(1, 3), token() t FROM items) x;
--> count int8
--> 30
SELECT count(DISTINCT t) FROM (SELECT kind, token() t FROM items GROUP BY kind) x;
--> count int8
--> 2
SELECT count(*) FROM (SELECT token() FROM items GROUP BY 1) x;
--> count int8
--> 10
SELECT count(DISTINCT t) FROM (SELECT max(token()) OVER (PARTITION BY id) t FROM items) x;
--> count int8
--> 10
SELECT count(DISTINCT (SELECT token() WHERE kind >= 0)) FROM items;
--> count int8
--> 10
SELECT count(*) FROM items WHERE next_id(1) % 2 = 0;
--> count int8
--> 5
SELECT count(*) FROM items a JOIN items b ON a.id = b.id AND next_id(a.id / b.id) % 2 = 0;
--> count int8
--> 5
SELECT count(*) FROM items a LEFT JOIN items b ON a.id = b.id AND token() <> '';
--> count int8
--> 10
SELECT count(*) FROM (SELECT * FROM items ORDER BY token() LIMIT length(token()) - 13) x;
--> count int8
--> 3
UPDATE items SET token = token();
--> ok 10
SELECT count(DISTINCT token) FROM items;
--> count int8
--> 10
-- But once in all in FROM, and in a subquery that is not correlated.
SELECT count(DISTINCT t) FROM items, token() t;
--> count int8
--> 1
SELECT count(DISTINCT n), count(*) FROM items, next_ids() WITH ORDINALITY s (n, at);
--> count int8 | count int8
--> 2 | 20
SELECT count(DISTINCT (SELECT token())) FROM items;
--> count int8
--> 1
-- Only for the rows that reach it, and also if nothing reads its result.
SELECT setval('ids', 100);
--> setval int8
--> 100
SELECT count(CASE WHEN id <= 3 THEN next_id(1) END) FROM items;
--> count int8
--> 3
SELECT currval('ids');
--> currval int8
--> 103
SELECT count(*) FROM (SELECT next_id(1) FROM items WHERE kind = 0) x;
--> count int8
--> 5
SELECT currval('ids');
--> currval int8
--> 108
SELECT true OR next_id(1) > 0, CASE WHEN false THEN next_id(1) END, coalesce(1, next_id(1));
--> ?column? bool | case int8 | coalesce int8
--> t | NULL | 1
SELECT count(*) FROM (SELECT sum(nextval('ids')) FROM items) x;
--> count int8
--> 1
SELECT currval('ids');
--> currval int8
--> 118
CREATE FUNCTION mark() RETURNS text LANGUAGE sql AS $$ SELECT set_config('app.mark', 'set', false) FROM generate_series(1, 1) $$;
--> ok 0
SELECT count(*) FROM (SELECT mark()) x;
--> count int8
--> 1
SELECT current_setting('app.mark', true);
--> current_setting text
--> set
-- A function may read the table that is written, where no call could see a written row.
CREATE FUNCTION free_id() RETURNS int LANGUAGE sql AS $$ SELECT max(id) + 1 FROM items $$;
--> ok 0
CREATE FUNCTION total() RETURNS numeric LANGUAGE sql AS $$ SELECT sum(price) FROM items $$;
--> ok 0
INSERT INTO items (id) VALUES (free_id()) RETURNING id;
--> id int4
--> 11
INSERT INTO items (id) SELECT free_id() RETURNING id;
--> id int4
--> 12
INSERT INTO items (id) SELECT g + (SELECT free_id()) FROM generate_series(0, 1) g;
--> ok 2
INSERT INTO items (id) SELECT g + f FROM free_id() f, generate_series(0, 1) g;
--> ok 2
UPDATE items SET price = total() WHERE id = 1 RETURNING price;
--> price numeric
--> 55.0
UPDATE items SET kind = free_id();
--> ok 16
SELECT count(*), min(kind), max(kind), max(id) FROM items;
--> count int8 | min int4 | max int4 | max int4
--> 16 | 17 | 17 | 16
DELETE FROM items WHERE id = 14 AND free_id() > 0;
--> ok 1
-- Arguments that the body does not use, or does not reach.
CREATE FUNCTION first_of(a int, b int) RETURNS int LANGUAGE sql AS $$ SELECT a $$;
--> ok 0
CREATE FUNCTION counted(b int) RETURNS bigint LANGUAGE sql AS $$ SELECT count(*) FROM items $$;
--> ok 0
CREATE FUNCTION guarded(a int, b int) RETURNS int LANGUAGE sql SECURITY DEFINER AS $$ SELECT CASE WHEN a > 99 THEN b END $$;
--> ok 0
CREATE FUNCTION sought(b int) RETURNS int LANGUAGE sql SECURITY DEFINER AS $$ SELECT b FROM items WHERE id = 99 $$;
--> ok 0
SELECT first_of(1, 1 / 0);
--> error 22012
SELECT first_of(1, 1 / (id - 1)) FROM items WHERE id = 1;
--> first_of int4
--> 1
SELECT first_of(1, nextval('ids')::int), nextval('ids');
--> first_of int4 | nextval int8
--> 1 | 119
SELECT counted(1 / (id - 1)) FROM items;
--> error 22012
SELECT guarded(id, 1 / (id - 1)) FROM items;
--> error 22012
SELECT count(*) FROM items WHERE guarded(id, 1 / (id - 1)) = 1;
--> error 22012
SELECT sought(1 / (id - 1)) FROM items;
--> error 22012
SELECT count(CASE WHEN id > 1 THEN sought(1 / (id - 1)) END), count(guarded(100, 1 / id)) FROM items;
--> count int8 | count int8
--> 0 | 15
SELECT guarded(1, nextval('ids')::int);
--> guarded int4
--> NULL
SELECT currval('ids');
--> currval int8
--> 120
-- Declared columns keep their modifiers.
CREATE TABLE modifiers AS SELECT d, (jsonb_populate_record(NULL::items, '{}')).price, json_value('1', '$' RETURNING numeric(4,2)) v, p.price p FROM json_to_record('{"d": 1}') x (d numeric(3,1)), jsonb_populate_record(NULL::items, '{}') p;
--> ok 1
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'modifiers'::regclass AND attnum > 0 ORDER BY attnum;
--> attname name | format_type text
--> d | numeric(3,1)
--> price | numeric(5,1)
--> v | numeric(4,2)
--> p | numeric(5,1)
-- A materialized view is first filled as it is refreshed, with the safe search path.
CREATE MATERIALIZED VIEW unqualified AS SELECT total();
--> error 42P01
CREATE MATERIALIZED VIEW path AS SELECT current_schemas(false)::text;
--> ok 1
SELECT * FROM path;
--> current_schemas text
--> {pg_catalog}
