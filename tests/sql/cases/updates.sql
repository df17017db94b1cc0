-- UPDATE, DELETE and RETURNING.
CREATE TABLE parts (id int PRIMARY KEY, name text NOT NULL, qty int DEFAULT 7, price numeric(6,2), code char(3) UNIQUE);
--> ok 0
INSERT INTO parts VALUES (1, 'bolt', 10, 0.25, 'b'), (2, 'gear', 3, 12, 'g'), (3, 'nut', 0, 0.1, NULL), (4, 'cog', NULL, NULL, NULL);
--> ok 4
CREATE TABLE moves (id int, qty int);
--> ok 0
INSERT INTO moves VALUES (1, 5), (1, 5), (3, -1), (9, 2), (NULL, 1);
--> ok 5

-- SET reads the old row, and casts as INSERT does.
UPDATE parts SET qty = price, price = qty WHERE id = 2 RETURNING *;
--> id int4 | name text | qty int4 | price numeric | code bpchar
--> 2 | gear | 12 | 3.00 | 'g  '
UPDATE ONLY parts AS p SET qty = DEFAULT, name = upper(p.name) WHERE p.id IN (3, 4) RETURNING id, name, qty;
--> id int4 | name text | qty int4
--> 3 | NUT | 7
--> 4 | COG | 7
UPDATE parts p SET (qty, price) = (qty + 1, DEFAULT), (name) = ROW('BOLT') WHERE id = 1 RETURNING p.*;
--> id int4 | name text | qty int4 | price numeric | code bpchar
--> 1 | BOLT | 11 | NULL | 'b  '
UPDATE parts SET qty = id, price = id RETURNING qty, price, id AS again, id;
--> qty int4 | price numeric | again int4 | id int4
--> 1 | 1.00 | 1 | 1
--> 2 | 2.00 | 2 | 2
--> 3 | 3.00 | 3 | 3
--> 4 | 4.00 | 4 | 4
UPDATE parts SET qty = 1 WHERE price = NULL;
--> ok 0
UPDATE parts SET code = 'long' WHERE id = 1;
--> error 22001
UPDATE parts SET qty = 6 / (id - 3);
--> error 22012
UPDATE parts SET name = NULL WHERE id = 4;
--> error 23502
SELECT * FROM parts;
--> id int4 | name text | qty int4 | price numeric | code bpchar
--> 1 | BOLT | 1 | 1.00 | 'b  '
--> 2 | gear | 2 | 2.00 | 'g  '
--> 3 | NUT | 3 | 3.00 | NULL
--> 4 | COG | 4 | 4.00 | NULL

-- Keys.
UPDATE parts SET id = 10 WHERE id = 1;
--> ok 1
UPDATE parts SET id = 2 WHERE id = 10;
--> error 23505
UPDATE parts SET code = 'g' WHERE id = 10;
--> error 23505
UPDATE parts SET code = 'x';
--> error 23505
UPDATE parts SET id = 1 WHERE code = 'b' RETURNING old.id, new.id, id;
--> id int4 | id int4 | id int4
--> 10 | 1 | 1
SELECT name FROM parts WHERE id = 1;
--> name text
--> BOLT
SELECT name FROM parts WHERE id = 10;
--> name text

-- A row that joins twice is changed once.
UPDATE parts SET qty = parts.qty + m.qty FROM moves m WHERE m.id = parts.id RETURNING *;
--> id int4 | name text | qty int4 | price numeric | code bpchar | id int4 | qty int4
--> 1 | BOLT | 6 | 1.00 | 'b  ' | 1 | 5
--> 3 | NUT | 2 | 3.00 | NULL | 3 | -1
UPDATE parts p SET qty = q.qty FROM parts q JOIN (VALUES (1, 2), (2, 1)) v (a, b) ON q.id = v.b WHERE p.id = v.a
  RETURNING p.id, old.qty, new.qty, v.*;
--> id int4 | qty int4 | qty int4 | a int4 | b int4
--> 1 | 6 | 2 | 1 | 2
--> 2 | 2 | 6 | 2 | 1
UPDATE parts SET qty = g FROM generate_series(1, 3) g WHERE g = id + 1;
--> ok 2
UPDATE parts SET qty = 0 FROM moves WHERE false;
--> ok 0
SELECT id, qty FROM parts;
--> id int4 | qty int4
--> 1 | 2
--> 2 | 3
--> 3 | 2
--> 4 | 4

-- Subqueries.
UPDATE parts SET qty = (SELECT sum(qty) FROM moves WHERE moves.id = parts.id) RETURNING id, qty;
--> id int4 | qty int4
--> 1 | 10
--> 2 | NULL
--> 3 | -1
--> 4 | NULL
UPDATE parts SET (qty, price) = (SELECT count(*), max(qty) FROM moves m WHERE m.id = parts.id) RETURNING id, qty, price;
--> id int4 | qty int4 | price numeric
--> 1 | 2 | 5.00
--> 2 | 0 | NULL
--> 3 | 1 | -1.00
--> 4 | 0 | NULL
UPDATE parts SET (qty, name) = (SELECT qty, 'none' FROM moves WHERE id = 77) WHERE id = 4;
--> error 23502
UPDATE parts SET qty = (SELECT qty FROM moves WHERE moves.id = parts.id);
--> error 21000
UPDATE parts SET qty = qty + (SELECT max(qty) FROM parts) WHERE NOT EXISTS (SELECT FROM moves WHERE id = parts.id);
--> ok 2
UPDATE parts SET qty = qty + 1
  RETURNING id, qty, (SELECT sum(qty) FROM parts) AS before, (SELECT count(*) FROM moves WHERE id = new.id), id IN (SELECT id FROM moves);
--> id int4 | qty int4 | before int8 | count int8 | ?column? bool
--> 1 | 3 | 7 | 2 | t
--> 2 | 3 | 7 | 0 | NULL
--> 3 | 2 | 7 | 1 | t
--> 4 | 3 | 7 | 0 | NULL
UPDATE parts SET qty = 0 WHERE id = 1 RETURNING WITH (OLD AS o, NEW AS n) o.*, n.qty, 'text', NULL;
--> id int4 | name text | qty int4 | price numeric | code bpchar | qty int4 | ?column? text | ?column? text
--> 1 | BOLT | 3 | 5.00 | 'b  ' | 0 | text | NULL
UPDATE parts old SET qty = 1 WHERE id = 1 RETURNING old.qty, new.qty;
--> qty int4 | qty int4
--> 1 | 1

-- DELETE.
DELETE FROM parts WHERE id = 77 RETURNING *;
--> id int4 | name text | qty int4 | price numeric | code bpchar
DELETE FROM parts USING moves WHERE moves.id = parts.id AND moves.qty > 0 RETURNING parts.*, moves.qty, new.id, old.id;
--> id int4 | name text | qty int4 | price numeric | code bpchar | qty int4 | id int4 | id int4
--> 1 | BOLT | 1 | 5.00 | 'b  ' | 5 | NULL | 1
INSERT INTO parts (id, name, code) VALUES (1, 'again', 'b') RETURNING old.id, new.id, *;
--> id int4 | id int4 | id int4 | name text | qty int4 | price numeric | code bpchar
--> NULL | 1 | 1 | again | 7 | NULL | 'b  '
DELETE FROM moves m WHERE qty = 5 RETURNING (SELECT name FROM parts WHERE id = m.id);
--> name text
--> again
--> again
DELETE FROM moves WHERE id NOT IN (SELECT id FROM parts);
--> ok 1
DELETE FROM moves RETURNING 1;
--> ?column? int4
--> 1
--> 1
SELECT count(*) FROM moves;
--> count int8
--> 0

-- A transaction changes its own rows, and a rollback restores the old ones.
BEGIN;
--> ok 0
INSERT INTO parts (id, name) VALUES (20, 'own'), (21, 'own');
--> ok 2
UPDATE parts SET qty = qty + 1 WHERE id = 20;
--> ok 1
UPDATE parts SET qty = qty * 2;
--> ok 6
DELETE FROM parts WHERE id IN (2, 21);
--> ok 2
INSERT INTO parts (id, name) VALUES (2, 'new'), (21, 'new');
--> ok 2
SELECT id, name, qty FROM parts;
--> id int4 | name text | qty int4
--> 1 | again | 14
--> 2 | new | 7
--> 20 | own | 16
--> 21 | new | 7
--> 3 | NUT | 4
--> 4 | COG | 6
ROLLBACK;
--> ok 0
SELECT id, name, qty FROM parts;
--> id int4 | name text | qty int4
--> 1 | again | 7
--> 2 | gear | 3
--> 3 | NUT | 2
--> 4 | COG | 3

-- Many rows, which go in batches.
CREATE TABLE hits (id int PRIMARY KEY, page text, ms int CHECK (ms < 5000), cost numeric(8,3));
--> ok 0
INSERT INTO hits SELECT g, '/p/' || g % 37, nullif(g * 31 % 997, 5), g % 500 * 0.125 FROM generate_series(1, 20000) g;
--> ok 20000
UPDATE hits SET ms = ms + 1, page = page || '!' WHERE id % 3 = 0;
--> ok 6666
UPDATE hits SET ms = ms + 4100;
--> error 23514
UPDATE hits SET id = 1 WHERE id > 19000;
--> error 23505
UPDATE hits SET cost = cost + 1 FROM generate_series(1, 3) WHERE ms < 500;
--> ok 10006
DELETE FROM hits WHERE ms > 900;
--> ok 1930
WITH changed AS (UPDATE hits SET id = -id, cost = cost * 2 RETURNING old.cost AS before, new.cost AS after, length(page))
  SELECT count(*), sum(before), sum(after), sum(length) FROM changed;
--> count int8 | sum numeric | sum numeric | sum int8
--> 18070 | 573588.750 | 1147177.500 | 91480
SELECT count(*), sum(id), sum(ms), sum(cost), count(DISTINCT page) FROM hits;
--> count int8 | sum int8 | sum int8 | sum numeric | count int8
--> 18070 | -180709662 | 8134542 | 1147177.500 | 74
SELECT * FROM hits WHERE id = -300;
--> id int4 | page text | ms int4 | cost numeric
--> -300 | /p/4! | 328 | 77.000

-- Mistakes.
UPDATE parts SET nope = 1;
--> error 42703
UPDATE parts SET parts.qty = 1;
--> error 42703
UPDATE parts SET qty.x = 1;
--> error 42804
UPDATE parts SET qty = 1, qty = 2;
--> error 42601
UPDATE parts SET (qty, price) = (1, 2, 3);
--> error 42601
UPDATE parts SET (qty, price) = (SELECT 1);
--> error 42601
UPDATE parts SET (qty) = (1);
--> error 0A000
UPDATE parts SET qty = 'x'::text;
--> error 42804
UPDATE parts SET qty = max(qty);
--> error 42803
UPDATE parts SET qty = row_number() OVER ();
--> error 42P20
UPDATE parts SET qty = generate_series(1, 2);
--> error 0A000
UPDATE parts SET qty = DEFAULT + 1;
--> error 42601
UPDATE parts SET qty = 1 WHERE qty;
--> error 42804
UPDATE parts p SET qty = 1 WHERE parts.id = 1;
--> error 42P01
UPDATE parts SET qty = 1 FROM parts;
--> error 42712
UPDATE parts SET qty = qty FROM moves;
--> error 42702
UPDATE parts SET qty = 1 FROM (SELECT parts.id) s;
--> error 42P01
UPDATE parts SET qty = 1 RETURNING sum(qty);
--> error 42803
UPDATE parts SET qty = 1 RETURNING generate_series(1, 2);
--> error 0A000
UPDATE parts SET qty = 1 RETURNING WITH (OLD AS parts) *;
--> error 42712
UPDATE parts SET qty = 1 RETURNING WITH (OLD AS a, OLD AS b) *;
--> error 42601
UPDATE parts SET qty = 1 RETURNING merge_action();
--> error 42601
UPDATE parts SET qty = 1 RETURNING 1 / (id - id);
--> error 22012
UPDATE parts SET qty = 1 LIMIT 1;
--> error 42601
DELETE parts;
--> error 42601
DELETE FROM nope;
--> error 42P01
SELECT id, qty FROM parts;
--> id int4 | qty int4
--> 1 | 7
--> 2 | 3
--> 3 | 2
--> 4 | 3
BEGIN READ ONLY;
--> ok 0
DELETE FROM parts WHERE false;
--> error 25006
ROLLBACK;
--> ok 0
