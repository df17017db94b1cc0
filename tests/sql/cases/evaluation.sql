CREATE TABLE cells (id int PRIMARY KEY, divisor int, content text, kind text);
--> ok 0
INSERT INTO cells VALUES (1, 1, '1', 'number'), (2, 1, 'x', 'word'), (3, 0, '3', 'number'), (4, NULL, NULL, NULL);
--> ok 4
CREATE TABLE tags (id int PRIMARY KEY, cell int, label text);
--> ok 0
INSERT INTO tags VALUES (1, 1, '10'), (2, 1, '20'), (3, 2, 'abc'), (4, NULL, '5'), (5, 9, 'zz');
--> ok 5
CREATE TABLE picks AS SELECT 1 + g % 2 * 2 AS id FROM generate_series(1, 10) g;
--> ok 10
SELECT sum(10 / divisor) FROM cells LIMIT 0;
--> sum int8
SELECT * FROM (SELECT sum(10 / divisor) FROM cells) s WHERE 1 = 0;
--> sum int8
SELECT 10 / divisor FROM cells ORDER BY id LIMIT 2;
--> ?column? int4
--> 10
--> 10
SELECT id, (SELECT label FROM tags WHERE cell = c.id) FROM cells c ORDER BY id DESC LIMIT 3;
--> id int4 | label text
--> 4 | NULL
--> 3 | NULL
--> 2 | abc
SELECT id + 1 AS next, id IN (SELECT cell FROM tags), (SELECT count(*) FROM tags WHERE cell = c.id) AS n FROM cells c ORDER BY n DESC, next LIMIT 3 OFFSET 1;
--> next int4 | ?column? bool | n int8
--> 3 | t | 1
--> 4 | NULL | 0
--> 5 | NULL | 0
SELECT generate_series(1, 2), id FROM cells ORDER BY id DESC LIMIT 3;
--> generate_series int4 | id int4
--> 1 | 4
--> 2 | 4
--> 1 | 3
SELECT (SELECT min(id) FROM (SELECT * FROM (SELECT id FROM tags WHERE id >= c.id ORDER BY id DESC LIMIT 3) i LIMIT 1) o) FROM cells c;
--> min int4
--> 5
--> 5
--> 5
--> 5
SELECT count(DISTINCT r) FROM picks, LATERAL (SELECT random() AS r WHERE id > 0) s;
--> count int8
--> 10
SELECT count(DISTINCT (SELECT gen_random_uuid() WHERE id > 0)) FROM picks;
--> count int8
--> 10
SELECT count(DISTINCT (SELECT label FROM tags WHERE p.id > 0 ORDER BY random() LIMIT 1)) FROM picks p, generate_series(1, 50);
--> count int8
--> 5
SELECT n, (SELECT n::text FROM tags LIMIT 1) FROM (VALUES (1.0), (1.00)) v (n);
--> n numeric | n text
--> 1.0 | 1.0
--> 1.00 | 1.00
SELECT id FROM cells WHERE divisor = 0 OR 10 / divisor IN (SELECT cell FROM tags);
--> id int4
--> 3
SELECT id FROM cells WHERE kind = 'word' OR content::int IN (SELECT cell FROM tags);
--> id int4
--> 1
--> 2
SELECT id FROM cells c WHERE id < 3 OR divisor = (SELECT cell FROM tags WHERE cell = c.id);
--> id int4
--> 1
--> 2
SELECT (SELECT label FROM tags WHERE kind = 'number' AND tags.id = content::int) FROM cells;
--> label text
--> 10
--> NULL
--> NULL
--> abc
SELECT id, (SELECT label FROM tags WHERE tags.id = content::int) FROM cells JOIN picks USING (id);
--> id int4 | label text
--> 1 | 10
--> 1 | 10
--> 1 | 10
--> 1 | 10
--> 1 | 10
--> 3 | abc
--> 3 | abc
--> 3 | abc
--> 3 | abc
--> 3 | abc
SELECT id, (SELECT count(*) FROM tags WHERE cell = c.id AND label::int > 5) FROM cells c WHERE id = 1;
--> id int4 | count int8
--> 1 | 2
SELECT * FROM (SELECT id, content::int AS n FROM cells) s JOIN picks USING (id);
--> id int4 | n int4
--> 1 | 1
--> 1 | 1
--> 1 | 1
--> 1 | 1
--> 1 | 1
--> 3 | 3
--> 3 | 3
--> 3 | 3
--> 3 | 3
--> 3 | 3
SELECT * FROM (SELECT id, content::int AS n FROM cells) s WHERE id IN (SELECT id FROM picks);
--> id int4 | n int4
--> 1 | 1
--> 3 | 3
SELECT id FROM cells c WHERE EXISTS (SELECT FROM cells o WHERE o.kind = c.kind AND o.id <> c.id);
--> id int4
--> 1
--> 3
SELECT id, id > ALL (SELECT cell FROM tags WHERE cell < 3), content <= ANY (SELECT label FROM tags) FROM cells;
--> id int4 | ?column? bool | ?column? bool
--> 1 | f | t
--> 2 | f | t
--> 3 | t | t
--> 4 | t | NULL
SELECT a.id, b.id FROM cells a FULL JOIN cells b ON a.divisor = b.divisor AND a.kind IS NOT DISTINCT FROM b.kind;
--> id int4 | id int4
--> 1 | 1
--> 2 | 2
--> 3 | 3
--> 4 | NULL
--> NULL | 4
SELECT a.id, b.id FROM cells a LEFT JOIN cells b ON a.divisor = b.divisor AND a.kind IS NOT DISTINCT FROM b.kind;
--> id int4 | id int4
--> 1 | 1
--> 2 | 2
--> 3 | 3
--> 4 | NULL
SELECT id, CASE WHEN id > 2 THEN sum((SELECT cell FROM tags WHERE tags.id = c.id)) OVER () END FROM cells c;
--> id int4 | case int8
--> 1 | NULL
--> 2 | NULL
--> 3 | 4
--> 4 | 4
SELECT id, coalesce(divisor, lag((SELECT cell FROM tags WHERE tags.id = c.id)) OVER (ORDER BY id)) FROM cells c;
--> id int4 | coalesce int4
--> 1 | 1
--> 2 | 1
--> 3 | 0
--> 4 | 2
SELECT id, id = 1 OR count(*) FILTER (WHERE id IN (SELECT cell FROM tags)) OVER () = 2 FROM cells;
--> id int4 | ?column? bool
--> 1 | t
--> 2 | t
--> 3 | t
--> 4 | t
SELECT id, id = 1 OR generate_series(1, (SELECT 2)) > 1 FROM cells;
--> error 42804
SELECT id FROM cells c WHERE id = 1 AND EXISTS (SELECT FROM tags WHERE cell = c.id AND label::int > divisor);
--> id int4
--> 1
CREATE TABLE many AS SELECT g AS id, g * 2 AS twice FROM generate_series(1, 3000) g;
--> ok 3000
SELECT string_agg(twice::text, ',') FROM (SELECT (SELECT twice FROM many WHERE id = top.id) FROM (SELECT id FROM many ORDER BY id DESC LIMIT 4) top) s;
--> string_agg text
--> 6000,5998,5996,5994
SELECT (SELECT sum((SELECT c.id + tags.id)) FROM tags) FROM cells c;
--> sum int8
--> 20
--> 25
--> 30
--> 35
