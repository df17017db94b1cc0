-- json and jsonb: text forms, operators, builders, and both as columns.
SELECT '{"bb":1,  "a":2, "a":[1.50, 1e2, -0, 1e-3, 123456789012345678901234567890]}'::jsonb, ' {"a" :1} '::json,
  '"\u00e9\ud83d\ude00\n\/\u0001"'::jsonb, '"\ud83d"'::json, jsonb_pretty('{"a": [1, {}, []], "b": {"c": null}}') = E'{\n    "a": [\n        1,\n        {\n        },\n        [\n        ]\n    ],\n    "b": {\n        "c": null\n    }\n}';
--> jsonb jsonb | json json | jsonb jsonb | json json | ?column? bool
--> {"a": [1.50, 100, 0, 0.001, 123456789012345678901234567890], "bb": 1} | ' {"a" :1} ' | "é😀\n/\u0001" | "\ud83d" | t
SELECT '{"a": 1,}'::json;
--> error 22P02
SELECT '[01]'::jsonb;
--> error 22P02
SELECT '1 2'::jsonb;
--> error 22P02
SELECT '"\u0000"'::jsonb;
--> error 22P05
SELECT '"\ud83d"'::jsonb;
--> error 22P02
SELECT '1e200000'::jsonb;
--> error 22003
SELECT repeat('[', 200000)::jsonb;
--> error 54001

CREATE TABLE docs (id int, b jsonb, j json);
--> ok 0
INSERT INTO docs SELECT id, t::jsonb, t::json FROM (VALUES
  (1, '{"user": {"name": "Ada",  "age": 36}, "tags": ["a", "b"], "price": 1.50}'), (2, '{"user": null, "price": 1.5}'),
  (3, '[1, "two", [3], {"four": 4}]'), (4, '"text"'), (5, 'null'), (6, NULL), (7, '[]'), (8, '1.0'), (9, '1'), (10, 'true')) v (id, t);
--> ok 10
SELECT id, b -> 'user' AS b, j -> 'user' AS j, b #>> '{user,name}' AS name, b ->> -1 AS last, j ->> 1 AS second,
  b['tags'][1] AS tag, j #> '{3,four}' AS four, jsonb_typeof(b) FROM docs ORDER BY id;
--> id int4 | b jsonb | j json | name text | last text | second text | tag jsonb | four json | jsonb_typeof text
--> 1 | {"age": 36, "name": "Ada"} | {"name": "Ada",  "age": 36} | Ada | NULL | NULL | "b" | NULL | object
--> 2 | null | null | NULL | NULL | NULL | NULL | NULL | object
--> 3 | NULL | NULL | NULL | {"four": 4} | two | NULL | 4 | array
--> 4 | NULL | NULL | NULL | text | NULL | NULL | NULL | string
--> 5 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | null
--> 6 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 7 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | array
--> 8 | NULL | NULL | NULL | 1.0 | NULL | NULL | NULL | number
--> 9 | NULL | NULL | NULL | 1 | NULL | NULL | NULL | number
--> 10 | NULL | NULL | NULL | true | NULL | NULL | NULL | boolean
SELECT id, b @> '{"price": 1.5}' AS a, b @> '[[3], 1]' AS b, b @> '1' AS c, b <@ '[1, true]' AS d, b ? 'two' AS e,
  b ?| '{user,text}' AS f, b ?& '{user,tags}' AS g FROM docs ORDER BY id;
--> id int4 | a bool | b bool | c bool | d bool | e bool | f bool | g bool
--> 1 | t | f | f | f | f | t | t
--> 2 | t | f | f | f | f | t | f
--> 3 | f | t | t | f | t | f | f
--> 4 | f | f | f | f | f | t | f
--> 5 | f | f | f | f | f | f | f
--> 6 | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 7 | f | f | f | t | f | f | f
--> 8 | f | f | t | t | f | f | f
--> 9 | f | f | t | t | f | f | f
--> 10 | f | f | f | t | f | f | f
SELECT min(id), count(*) FROM docs GROUP BY b ORDER BY b;
--> min int4 | count int8
--> 7 | 1
--> 5 | 1
--> 4 | 1
--> 8 | 2
--> 10 | 1
--> 3 | 1
--> 2 | 1
--> 1 | 1
--> 6 | 1
SELECT x.id, y.id FROM docs x JOIN docs y ON x.b -> 'price' = y.b -> 'price' AND x.id < y.id;
--> id int4 | id int4
--> 1 | 2
SELECT DISTINCT j FROM docs;
--> error 42883
SELECT a @> b, b @> a, a -> 9999, o ->> 'k777' FROM (SELECT jsonb_agg(n ORDER BY n), jsonb_agg(n + 0.0) FILTER (WHERE n % 2 = 0),
  jsonb_object_agg('k' || n, n) FROM generate_series(1, 20000) n) s (a, b, o);
--> ?column? bool | ?column? bool | ?column? jsonb | ?column? text
--> t | f | 10000 | 777
SELECT '2.5'::jsonb::int, '2.5'::jsonb::float8, 'true'::jsonb::bool, 'null'::jsonb::int, '{"b":1,"a":2}'::json::jsonb::json;
--> int4 int4 | float8 float8 | bool bool | int4 int4 | json json
--> 3 | 2.5 | t | NULL | {"a": 2, "b": 1}
SELECT b::int FROM docs WHERE id = 4;
--> error 22023

-- Changes.
SELECT '{"a": 1}'::jsonb || '{"a": 2, "b": 3}', '[1]'::jsonb || '{"a": 1}', '1'::jsonb || '2', '["a", "b", "a"]'::jsonb - 'a',
  '{"a": 1, "b": 2}'::jsonb - '{a,c}'::text[], '[1, 2, 3]'::jsonb - -1, '{"a": [1, 2]}'::jsonb #- '{a,-2}';
--> ?column? jsonb | ?column? jsonb | ?column? jsonb | ?column? jsonb | ?column? jsonb | ?column? jsonb | ?column? jsonb
--> {"a": 2, "b": 3} | [1, {"a": 1}] | [1, 2] | ["b"] | {"b": 2} | [1, 2] | {"a": [2]}
SELECT jsonb_set('[1, {"a": 1}]', '{1,b}', '2'), jsonb_set('[1]', '{9}', '2'), jsonb_set('[1]', '{-9}', '2'),
  jsonb_set('{}', '{a}', '1', false), jsonb_insert('[1, 2]', '{0}', '9', true), jsonb_set_lax('{"a": 1}', '{a}', NULL, true, 'delete_key'),
  json_strip_nulls('{"a": null, "b": [null, {"c": null}]}'), jsonb_strip_nulls('{"a": null, "b": [null, 1]}', true);
--> jsonb_set jsonb | jsonb_set jsonb | jsonb_set jsonb | jsonb_set jsonb | jsonb_insert jsonb | jsonb_set_lax jsonb | json_strip_nulls json | jsonb_strip_nulls jsonb
--> [1, {"a": 1, "b": 2}] | [1, 2] | [2, 1] | {} | [1, 9, 2] | {} | {"b":[null,{}]} | {"b": [1]}
SELECT jsonb_insert('{"a": 1}', '{a}', '2');
--> error 22023
SELECT jsonb_set('[1]', '{a}', '2');
--> error 22P02
SELECT jsonb_set('{"a": 1}', '{NULL}', '2');
--> error 22004
UPDATE docs SET b['user']['seen'][2] = 'true' WHERE id IN (1, 6);
--> ok 2
SELECT b FROM docs WHERE id IN (1, 6) ORDER BY id;
--> b jsonb
--> {"tags": ["a", "b"], "user": {"age": 36, "name": "Ada", "seen": [null, null, true]}, "price": 1.50}
--> {"user": {"seen": [null, null, true]}}
UPDATE docs SET b['price']['cents'] = '1' WHERE id = 1;
--> error 22023

-- Building.
SET DateStyle = 'German';
--> ok 0
SET TIME ZONE 'Asia/Kolkata';
--> ok 0
SELECT to_json(r), to_jsonb(r) FROM (SELECT date '2024-02-29' AS d, timestamptz '2024-03-01 10:00:00.5Z' AS at, timestamp '0044-03-15 BC' AS bc,
  'NaN'::float8 AS nan, 1e30::float8 AS big, 'a'::char(3) AS padded, '{{1,2},{3,NULL}}'::int[] AS grid, interval '1 day' AS span, ROW(1, 'x') AS pair) r;
--> to_json json | to_jsonb jsonb
--> {"d":"2024-02-29","at":"2024-03-01T15:30:00.5+05:30","bc":"0044-03-15T00:00:00 BC","nan":"NaN","big":1e+30,"padded":"a  ","grid":[[1,2],[3,null]],"span":"1 day","pair":{"f1":1,"f2":"x"}} | {"d": "2024-02-29", "at": "2024-03-01T15:30:00.5+05:30", "bc": "0044-03-15T00:00:00 BC", "big": 1000000000000000000000000000000, "nan": "NaN", "grid": [[1, 2], [3, null]], "pair": {"f1": 1, "f2": "x"}, "span": "1 day", "padded": "a  "}
RESET DateStyle;
--> ok 0
SET TIME ZONE 'UTC';
--> ok 0
SELECT json_build_object('a', 1, 2, ARRAY[true], 'j', '{"x":  1}'::json), jsonb_build_object(), json_build_array(NULL, 'x', 1.50),
  jsonb_build_array(VARIADIC ARRAY[1, 2]), json_object('{a,1,b,NULL}'), jsonb_object('{a,b}', '{1,2}'), array_to_json('{}'::int[]);
--> json_build_object json | jsonb_build_object jsonb | json_build_array json | jsonb_build_array jsonb | json_object json | jsonb_object jsonb | array_to_json json
--> {"a" : 1, "2" : [true], "j" : {"x":  1}} | {} | [null, "x", 1.50] | [1, 2] | {"a" : "1", "b" : null} | {"a": "1", "b": "2"} | []
SELECT json_build_object('a');
--> error 22023
SELECT json_build_object(NULL, 1);
--> error 22004
SELECT jsonb_build_object(ARRAY[1], 1);
--> error 22023
SELECT json_agg(b -> 'price' ORDER BY id), jsonb_agg_strict(b -> 'price' ORDER BY id), json_object_agg(id, id > 1 ORDER BY id),
  json_agg(id) FILTER (WHERE false), replace(json_agg(ROW(id) ORDER BY id)::text, E'\n', '~') FROM docs WHERE id < 4;
--> json_agg json | jsonb_agg_strict jsonb | json_object_agg json | json_agg json | replace text
--> [1.50, 1.5, null] | [1.50, 1.5] | { "1" : false, "2" : true, "3" : true } | NULL | [{"f1":1}, ~ {"f1":2}, ~ {"f1":3}]
SELECT jsonb_agg(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM docs WHERE id < 4 ORDER BY id;
--> jsonb_agg jsonb
--> [1]
--> [1, 2]
--> [2, 3]
SELECT json_object_agg_unique(id % 2, id) FROM docs;
--> error 22030

-- Expanding.
SELECT e.* FROM docs, json_each(j) e WHERE id = 1;
--> key text | value json
--> price | 1.50
--> tags | ["a", "b"]
--> user | {"name": "Ada",  "age": 36}
SELECT jsonb_array_elements(b), json_array_elements_text(j), jsonb_object_keys('{"bb": 1, "c": 2}') FROM docs WHERE id = 3;
--> jsonb_array_elements jsonb | json_array_elements_text text | jsonb_object_keys text
--> "two" | two | bb
--> 1 | 1 | c
--> [3] | [3] | NULL
--> {"four": 4} | {"four": 4} | NULL
SELECT jsonb_each_text('{"a": "x", "b": null}');
--> jsonb_each_text record
--> (a,x)
--> (b,)
SELECT * FROM jsonb_each('[]');
--> error 22023
SELECT * FROM json_to_recordset('[{"n": "7", "list": [[1], [2]], "doc": "s", "at": "2024-01-02"}, {"list": "{3}", "other": 1}]')
  r (n int, list int[], doc jsonb, at date);
--> n int4 | list _int4 | doc jsonb | at date
--> 7 | {{1},{2}} | "s" | 2024-01-02
--> NULL | {3} | NULL | NULL
SELECT * FROM jsonb_to_record('{"list": [[1], 2]}') r (list int[]);
--> error 22P02
SELECT * FROM jsonb_to_record('{"code": "long"}') r (code varchar(2));
--> error 22001
SELECT * FROM jsonb_populate_record(NULL::docs, '{"id": 5, "b": [1], "j": {"a": 1}}');
--> id int4 | b jsonb | j json
--> 5 | [1] | {"a": 1}
SELECT r.* FROM docs d, json_populate_recordset(d, '[{"id": 50}, {"b": null}]') r WHERE d.id = 9;
--> id int4 | b jsonb | j json
--> 50 | 1 | 1
--> 9 | NULL | 1
SELECT (jsonb_populate_record(d, '{"id": 0}')).id FROM docs d WHERE id = 9;
--> id int4
--> 0

CREATE TABLE keyed (k jsonb PRIMARY KEY, n int);
--> ok 0
INSERT INTO keyed VALUES ('{"a": 1, "b": [2]}', 1), ('[]', 2), ('null', 3);
--> ok 3
INSERT INTO keyed VALUES ('{"b": [2.00], "a": 1.0}', 4);
--> error 23505
SELECT n FROM keyed WHERE k = '{"b": [2.0], "a": 1}';
--> n int4
--> 1
