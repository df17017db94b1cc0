CREATE TABLE posts (id int PRIMARY KEY, tags text[], n int);
--> ok 0
INSERT INTO posts VALUES (1, '{b,a,c}', 2), (2, '{}', 0), (3, NULL, NULL), (4, '{z,NULL}', 1);
--> ok 4

-- In FROM.
SELECT * FROM unnest(ARRAY[[3, 1], [NULL, 2]]) WITH ORDINALITY ORDER BY 2;
--> unnest int4 | ordinality int8
--> 3 | 1
--> 1 | 2
--> NULL | 3
--> 2 | 4
SELECT * FROM unnest(ARRAY[1, 2, 3], ARRAY['a', 'b']) WITH ORDINALITY AS t (n, s) ORDER BY 3;
--> n int4 | s text | ordinality int8
--> 1 | a | 1
--> 2 | b | 2
--> 3 | NULL | 3
SELECT * FROM ROWS FROM (generate_series(1, 2), json_each('{"a": 1, "b": 2, "c": 3}'), upper('x')) WITH ORDINALITY ORDER BY ordinality;
--> generate_series int4 | key text | value json | upper text | ordinality int8
--> 1 | a | 1 | X | 1
--> 2 | b | 2 | NULL | 2
--> NULL | c | 3 | NULL | 3
SELECT * FROM ROWS FROM (unnest(ARRAY[ROW(1, 'a'::text)]) AS (n int, s text), generate_series(5, 6)) ORDER BY 3;
--> n int4 | s text | generate_series int4
--> 1 | a | 5
--> NULL | NULL | 6
SELECT * FROM unnest(ARRAY[ROW(1, 'a'::text), NULL]) AS t (n int, s text) ORDER BY 1;
--> n int4 | s text
--> 1 | a
--> NULL | NULL
SELECT * FROM generate_subscripts('[3:5]={a,b,c}'::text[], 1, true) WITH ORDINALITY s ORDER BY 2;
--> s int4 | ordinality int8
--> 5 | 1
--> 4 | 2
--> 3 | 3
SELECT * FROM generate_subscripts(ARRAY[1], 2);
--> generate_subscripts int4
SELECT * FROM generate_series(timestamptz '2024-03-09 12:00Z', '2024-03-11 12:00Z', '1 day', 'America/New_York') ORDER BY 1;
--> generate_series timestamptz
--> 2024-03-09 12:00:00+00
--> 2024-03-10 11:00:00+00
--> 2024-03-11 11:00:00+00
SELECT count(*), sum(o - g), max(o) FROM generate_series(1, 20000) WITH ORDINALITY t (g, o);
--> count int8 | sum numeric | max int8
--> 20000 | 0 | 20000
SELECT * FROM (SELECT max(g) g FROM generate_series(9223372036854775807 - 8192, 9223372036854775807) g) g, string_to_table('a,b', ',', 'b') WITH ORDINALITY s ORDER BY 1, 3;
--> g int8 | s text | ordinality int8
--> 9223372036854775807 | a | 1
--> 9223372036854775807 | NULL | 2
SELECT * FROM lower('AB'), CAST('7' AS int) c, coalesce(NULL, 2) WITH ORDINALITY, user u;
--> lower text | c int4 | coalesce int4 | ordinality int8 | u name
--> ab | 7 | 2 | 1 | postgres
-- The name of a function that gives no record stands for its value.
SELECT e, e.value, e ->> 'k', pg_typeof(t) FROM jsonb_array_elements('[{"k": 1}]') e, generate_series(1, 1) t (x);
--> e jsonb | value jsonb | ?column? text | pg_typeof regtype
--> {"k": 1} | {"k": 1} | 1 | integer
SELECT s FROM (SELECT * FROM generate_series(1, 1) g) s;
--> s record
--> (1)

-- Lateral.
SELECT id, t, o FROM posts, unnest(tags) WITH ORDINALITY u (t, o) ORDER BY id, o;
--> id int4 | t text | o int8
--> 1 | b | 1
--> 1 | a | 2
--> 1 | c | 3
--> 4 | z | 1
--> 4 | NULL | 2
SELECT id, t, o FROM posts LEFT JOIN unnest(tags) WITH ORDINALITY u (t, o) ON true ORDER BY id, o;
--> id int4 | t text | o int8
--> 1 | b | 1
--> 1 | a | 2
--> 1 | c | 3
--> 2 | NULL | NULL
--> 3 | NULL | NULL
--> 4 | z | 1
--> 4 | NULL | 2
SELECT id, t FROM posts LEFT JOIN LATERAL unnest(tags) t ON t > 'b' ORDER BY id, t;
--> id int4 | t text
--> 1 | c
--> 2 | NULL
--> 3 | NULL
--> 4 | z
SELECT id, a, b FROM posts, generate_series(1, n) a, generate_series(a, (SELECT max(n) FROM posts)) b ORDER BY 1, 2, 3;
--> id int4 | a int4 | b int4
--> 1 | 1 | 1
--> 1 | 1 | 2
--> 1 | 2 | 2
--> 4 | 1 | 1
--> 4 | 1 | 2
SELECT id, r.* FROM posts, ROWS FROM (unnest(tags), abs(n)) WITH ORDINALITY r ORDER BY id, ordinality;
--> id int4 | unnest text | abs int4 | ordinality int8
--> 1 | b | 2 | 1
--> 1 | a | NULL | 2
--> 1 | c | NULL | 3
--> 2 | NULL | 0 | 1
--> 3 | NULL | NULL | 1
--> 4 | z | 1 | 1
--> 4 | NULL | NULL | 2
SELECT id, ARRAY(SELECT upper(t) FROM unnest(tags) t), (SELECT t FROM unnest(tags) t OFFSET 1 LIMIT 1) FROM posts ORDER BY id;
--> id int4 | array _text | t text
--> 1 | {B,A,C} | a
--> 2 | {} | NULL
--> 3 | {} | NULL
--> 4 | {Z,NULL} | NULL
SELECT id, (SELECT string_agg(t || r, ',' ORDER BY r) FROM (SELECT t, row_number() OVER () r FROM unnest(tags) t) s) FROM posts ORDER BY id;
--> id int4 | string_agg text
--> 1 | b1,a2,c3
--> 2 | NULL
--> 3 | NULL
--> 4 | z1
SELECT p.id, u.id FROM (SELECT id, array_agg(posts) a FROM posts GROUP BY id) p, unnest(a) u ORDER BY 1;
--> id int4 | id int4
--> 1 | 1
--> 2 | 2
--> 3 | 3
--> 4 | 4
SELECT id, ARRAY(SELECT count(*) + cardinality(tags) FROM unnest(tags) t GROUP BY t > 'a' ORDER BY 1) FROM posts ORDER BY id;
--> id int4 | array _int8
--> 1 | {4,5}
--> 2 | {}
--> 3 | {}
--> 4 | {3,3}
SELECT (SELECT sum(x) FROM unnest(a) x) FROM (SELECT array_agg(g) a FROM generate_series(1, 30000) g) s;
--> sum int8
--> 450015000

-- In a select list.
SELECT id, unnest(tags), generate_series(1, n) FROM posts ORDER BY 1, 2, 3;
--> id int4 | unnest text | generate_series int4
--> 1 | a | 2
--> 1 | b | 1
--> 1 | c | NULL
--> 4 | z | 1
--> 4 | NULL | NULL
SELECT generate_series(1, generate_series(1, 3)) a, generate_series(10, 11) b ORDER BY 2, 1;
--> a int4 | b int4
--> 1 | 10
--> 1 | 11
--> 2 | 11
--> 1 | NULL
--> 2 | NULL
--> 3 | NULL
SELECT json_each('{"a": 1}'), (json_each('{"b": 2, "c": 3}')).*  ORDER BY 2;
--> json_each record | key text | value json
--> (a,1) | b | 2
--> NULL | c | 3
SELECT unnest(tags) t, count(*) FROM posts GROUP BY 1 ORDER BY 1;
--> t text | count int8
--> a | 1
--> b | 1
--> c | 1
--> z | 1
--> NULL | 1
SELECT count(*) OVER (), generate_series(1, 2) + (SELECT 1), 2 * generate_series(2, 3) FROM posts WHERE id < 3 ORDER BY 2;
--> count int8 | ?column? int4 | ?column? int4
--> 2 | 2 | 4
--> 2 | 2 | 4
--> 2 | 3 | 6
--> 2 | 3 | 6
SELECT unnest(array_agg(id ORDER BY id)), generate_subscripts(array_agg(id), 1) FROM posts ORDER BY 1;
--> unnest int4 | generate_subscripts int4
--> 1 | 1
--> 2 | 2
--> 3 | 3
--> 4 | 4
SELECT generate_series(1, 1000000000000) LIMIT 1;
--> generate_series int8
--> 1

SELECT * FROM generate_series(1, generate_series(1, 2));
--> error 0A000
SELECT * FROM abs(generate_series(1, 2));
--> error 0A000
SELECT * FROM sum(1);
--> error 42803
SELECT * FROM generate_series(1, 2) t (a int);
--> error 42601
SELECT * FROM json_each('{}') t (a text, b json);
--> error 42601
SELECT * FROM json_to_recordset('[]');
--> error 42601
SELECT * FROM json_to_recordset('[]') t (a int, a int);
--> error 42701
SELECT * FROM json_to_recordset('[]') WITH ORDINALITY t (a int);
--> error 42601
SELECT * FROM unnest(ARRAY[1], ARRAY[2]) t (a int, b int);
--> error 42601
SELECT * FROM unnest(ARRAY[ROW(1, 2)]) t (a int, b text);
--> error 42804
SELECT * FROM generate_series(1, 2) t (a, b);
--> error 42P10
SELECT * FROM posts RIGHT JOIN unnest(tags) ON true;
--> error 42P10
SELECT 1 FROM posts WHERE unnest(tags) = 'a';
--> error 0A000
