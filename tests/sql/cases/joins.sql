-- Joins of every kind, with null and duplicate keys on both sides.
CREATE TABLE ports (code text PRIMARY KEY, country text, depth numeric(4,1));
--> ok 0
CREATE TABLE ships (id int PRIMARY KEY, name text, home text, draught numeric(5,2), escort int);
--> ok 0
CREATE TABLE calls (ship bigint, port varchar(3), day date, tons int);
--> ok 0
CREATE TABLE nothing (id int, code text);
--> ok 0
INSERT INTO ports VALUES ('BGO', 'NO', 12.0), ('TOS', 'NO', 9.5), ('LER', 'GB', 7.0), ('REY', 'IS', NULL);
--> ok 4
INSERT INTO ships VALUES (1, 'Skua', 'BGO', 7.00, NULL), (2, 'Tern', 'BGO', 9.50, 1), (3, 'Auk', 'LER', 4.25, 1);
--> ok 3
INSERT INTO ships VALUES (4, 'Petrel', NULL, 13.00, 2), (5, 'Gannet', 'XXX', NULL, 9);
--> ok 2
INSERT INTO calls VALUES (1, 'BGO', '2025-01-03', 100), (1, 'TOS', '2025-01-09', 250), (2, 'TOS', '2025-01-09', NULL);
--> ok 3
INSERT INTO calls VALUES (1, 'BGO', '2025-02-01', 100), (3, NULL, '2025-02-11', 40), (NULL, 'LER', '2025-03-01', 5),
  (8, 'LER', '2025-03-02', 70);
--> ok 4

-- Inner and outer.
SELECT s.name, p.country FROM ships s JOIN ports p ON p.code = s.home;
--> name text | country text
--> Auk | GB
--> Skua | NO
--> Tern | NO
SELECT s.name, p.country FROM ships s LEFT JOIN ports p ON p.code = s.home;
--> name text | country text
--> Auk | GB
--> Gannet | NULL
--> Petrel | NULL
--> Skua | NO
--> Tern | NO
SELECT s.name, p.code FROM ships s RIGHT JOIN ports p ON p.code = s.home;
--> name text | code text
--> Auk | LER
--> NULL | REY
--> NULL | TOS
--> Skua | BGO
--> Tern | BGO
SELECT s.name, p.code FROM ships s FULL JOIN ports p ON p.code = s.home;
--> name text | code text
--> Auk | LER
--> Gannet | NULL
--> NULL | REY
--> NULL | TOS
--> Petrel | NULL
--> Skua | BGO
--> Tern | BGO
SELECT count(*) FROM ships CROSS JOIN ports, calls;
--> count int8
--> 140
SELECT a.name, b.name AS escort FROM ships a LEFT JOIN ships b ON b.id = a.escort;
--> name text | escort text
--> Auk | Skua
--> Gannet | NULL
--> Petrel | Tern
--> Skua | NULL
--> Tern | Skua

-- A condition in ON keeps the outer row, and the same one in WHERE does not.
SELECT s.id, c.tons FROM ships s LEFT JOIN calls c ON c.ship = s.id AND c.tons > 100;
--> id int4 | tons int4
--> 1 | 250
--> 2 | NULL
--> 3 | NULL
--> 4 | NULL
--> 5 | NULL
SELECT s.id, c.tons FROM ships s LEFT JOIN calls c ON c.ship = s.id WHERE c.tons > 100;
--> id int4 | tons int4
--> 1 | 250
SELECT s.id, c.port FROM ships s LEFT JOIN calls c ON c.ship = s.id AND s.id = 2;
--> id int4 | port varchar
--> 1 | NULL
--> 2 | TOS
--> 3 | NULL
--> 4 | NULL
--> 5 | NULL
SELECT s.id FROM ships s LEFT JOIN calls c ON c.ship = s.id WHERE c.ship IS NULL;
--> id int4
--> 4
--> 5
SELECT s.id, c.tons FROM ships s LEFT JOIN calls c ON c.ship = s.id WHERE coalesce(c.tons, 0) < 50;
--> id int4 | tons int4
--> 2 | NULL
--> 3 | 40
--> 4 | NULL
--> 5 | NULL
SELECT s.id, c.ship FROM ships s FULL JOIN calls c ON c.ship = s.id AND c.tons > 50 AND s.id > 0;
--> id int4 | ship int8
--> 1 | 1
--> 1 | 1
--> 1 | 1
--> 2 | NULL
--> 3 | NULL
--> 4 | NULL
--> 5 | NULL
--> NULL | 2
--> NULL | 3
--> NULL | 8
--> NULL | NULL
SELECT s.id, c.ship FROM ships s FULL JOIN calls c ON c.ship = s.id WHERE s.id > 2 OR c.tons < 10;
--> id int4 | ship int8
--> 3 | 3
--> 4 | NULL
--> 5 | NULL
--> NULL | NULL
SELECT s.id, p.code FROM ships s LEFT JOIN ports p ON false;
--> id int4 | code text
--> 1 | NULL
--> 2 | NULL
--> 3 | NULL
--> 4 | NULL
--> 5 | NULL

-- A constant on the nullable side is null where there is no match.
SELECT s.id, k.one, k.fallback FROM ships s
  LEFT JOIN (SELECT ship, 1 AS one, coalesce(tons, -1) AS fallback FROM calls) k ON k.ship = s.id;
--> id int4 | one int4 | fallback int4
--> 1 | 1 | 100
--> 1 | 1 | 100
--> 1 | 1 | 250
--> 2 | 1 | -1
--> 3 | 1 | 40
--> 4 | NULL | NULL
--> 5 | NULL | NULL

-- Keys of different widths and scales, expressions and nulls.
SELECT s.name, p.code FROM ships s JOIN ports p ON s.draught = p.depth;
--> name text | code text
--> Skua | LER
--> Tern | TOS
SELECT s.name, p.code FROM ships s JOIN ports p ON s.id + 6 = p.depth;
--> name text | code text
--> Skua | LER
SELECT s.id, c.day FROM ships s JOIN calls c ON s.home IS NOT DISTINCT FROM c.port;
--> id int4 | day date
--> 1 | 2025-01-03
--> 1 | 2025-02-01
--> 2 | 2025-01-03
--> 2 | 2025-02-01
--> 3 | 2025-03-01
--> 3 | 2025-03-02
--> 4 | 2025-02-11
SELECT s.id, c.day FROM ships s JOIN calls c ON (s.id, s.home) = (c.ship, c.port);
--> id int4 | day date
--> 1 | 2025-01-03
--> 1 | 2025-02-01
SELECT a.x, b.x FROM (VALUES (0::float8), ('NaN'), (NULL)) a(x) JOIN (VALUES ('-0'::float8), ('NaN'), (NULL)) b(x) ON a.x = b.x;
--> x float8 | x float8
--> 0 | -0
--> NaN | NaN

-- No equality to hash on.
SELECT s.name, count(p.code) FROM ships s LEFT JOIN ports p ON p.depth >= s.draught GROUP BY s.name;
--> name text | count int8
--> Auk | 3
--> Gannet | 0
--> Petrel | 0
--> Skua | 3
--> Tern | 2
SELECT s.id, c.day FROM ships s JOIN calls c ON s.id = c.ship OR s.home = c.port WHERE c.day > '2025-01-31';
--> id int4 | day date
--> 1 | 2025-02-01
--> 2 | 2025-02-01
--> 3 | 2025-02-11
--> 3 | 2025-03-01
--> 3 | 2025-03-02
SELECT s.id, c.tons FROM ships s, calls c WHERE (s.id = c.ship AND c.tons = 40) OR (s.id = c.ship AND s.name = 'Tern');
--> id int4 | tons int4
--> 2 | NULL
--> 3 | 40

-- USING and NATURAL merge their columns.
SELECT * FROM (SELECT id AS ship, name FROM ships) s JOIN calls USING (ship);
--> ship int8 | name text | port varchar | day date | tons int4
--> 1 | Skua | BGO | 2025-01-03 | 100
--> 1 | Skua | BGO | 2025-02-01 | 100
--> 1 | Skua | TOS | 2025-01-09 | 250
--> 2 | Tern | TOS | 2025-01-09 | NULL
--> 3 | Auk | NULL | 2025-02-11 | 40
SELECT ship, s.ship, c.ship FROM (SELECT id AS ship FROM ships) s FULL JOIN calls c USING (ship);
--> ship int8 | ship int4 | ship int8
--> 1 | 1 | 1
--> 1 | 1 | 1
--> 1 | 1 | 1
--> 2 | 2 | 2
--> 3 | 3 | 3
--> 4 | 4 | NULL
--> 5 | 5 | NULL
--> 8 | NULL | 8
--> NULL | NULL | NULL
SELECT * FROM (SELECT code AS port, depth FROM ports) p NATURAL LEFT JOIN calls;
--> port text | depth numeric | ship int8 | day date | tons int4
--> BGO | 12.0 | 1 | 2025-01-03 | 100
--> BGO | 12.0 | 1 | 2025-02-01 | 100
--> LER | 7.0 | 8 | 2025-03-02 | 70
--> LER | 7.0 | NULL | 2025-03-01 | 5
--> REY | NULL | NULL | NULL | NULL
--> TOS | 9.5 | 1 | 2025-01-09 | 250
--> TOS | 9.5 | 2 | 2025-01-09 | NULL

-- Three tables, where the grouping of outer joins matters.
SELECT s.id, c.day, p.country FROM ships s LEFT JOIN calls c ON c.ship = s.id JOIN ports p ON p.code = c.port;
--> id int4 | day date | country text
--> 1 | 2025-01-03 | NO
--> 1 | 2025-01-09 | NO
--> 1 | 2025-02-01 | NO
--> 2 | 2025-01-09 | NO
SELECT s.id, c.day, p.country FROM ships s LEFT JOIN (calls c JOIN ports p ON p.code = c.port) ON c.ship = s.id;
--> id int4 | day date | country text
--> 1 | 2025-01-03 | NO
--> 1 | 2025-01-09 | NO
--> 1 | 2025-02-01 | NO
--> 2 | 2025-01-09 | NO
--> 3 | NULL | NULL
--> 4 | NULL | NULL
--> 5 | NULL | NULL
SELECT p.country, sum(c.tons) FROM ports p, ships s, calls c WHERE s.home = p.code AND c.ship = s.id GROUP BY 1;
--> country text | sum int8
--> GB | 40
--> NO | 450

-- Empty sides.
SELECT s.id, n.code FROM ships s LEFT JOIN nothing n USING (id) WHERE s.id < 3;
--> id int4 | code text
--> 1 | NULL
--> 2 | NULL
SELECT count(*), count(n.id) FROM nothing n FULL JOIN ships s ON s.id = n.id;
--> count int8 | count int8
--> 5 | 0
SELECT * FROM ships, nothing;
--> id int4 | name text | home text | draught numeric | escort int4 | id int4 | code text

-- Lateral.
SELECT s.id, x.total FROM ships s, LATERAL (SELECT sum(tons) AS total FROM calls WHERE ship = s.id) x;
--> id int4 | total int8
--> 1 | 450
--> 2 | NULL
--> 3 | 40
--> 4 | NULL
--> 5 | NULL
SELECT s.id, x.day FROM ships s LEFT JOIN LATERAL (SELECT day FROM calls WHERE ship = s.id ORDER BY day DESC LIMIT 1) x ON true;
--> id int4 | day date
--> 1 | 2025-02-01
--> 2 | 2025-01-09
--> 3 | 2025-02-11
--> 4 | NULL
--> 5 | NULL
SELECT s.id, n FROM ships s, generate_series(1, s.id) n WHERE s.id < 4;
--> id int4 | n int4
--> 1 | 1
--> 2 | 1
--> 2 | 2
--> 3 | 1
--> 3 | 2
--> 3 | 3

-- More rows than one batch.
SELECT count(*), sum(a), sum(b) FROM generate_series(1, 20000) a LEFT JOIN generate_series(0, 30000, 3) b ON a = b;
--> count int8 | sum int8 | sum int8
--> 20000 | 200010000 | 66663333

SELECT id FROM ships, nothing;
--> error 42702
SELECT * FROM ships JOIN ports USING (id);
--> error 42703
SELECT * FROM ships JOIN ships ON true;
--> error 42712
SELECT * FROM ships s JOIN ports p ON s.id = p.code;
--> error 42883
SELECT ships.id FROM ships s;
--> error 42P01
