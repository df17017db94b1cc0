-- The path language, and the standard's syntax around it.
SELECT 'strict $.a[*] ? (@.b > 1 && !(@.c starts with $p) || exists(@.d)).e'::jsonpath, 'lax -$."a b"[1, 2 to last].**{2 to last} * (1 + 0x1F)'::jsonpath,
  '$ ? ((@ like_regex "^a" flag "qi") is unknown).decimal(4, -1).datetime("HH24")'::jsonpath, '(1.5e1).type() /* c */ <> null'::jsonpath;
--> jsonpath jsonpath | jsonpath jsonpath | jsonpath jsonpath | jsonpath jsonpath
--> 'strict $."a"[*]?(@."b" > 1 && !(@."c" starts with $"p") || exists (@."d"))."e"' | (-$."a b"[1,2 to last].**{2 to last} * (1 + 31)) | $?((@ like_regex "^a" flag "iq") is unknown).decimal(4,-1).datetime("HH24") | ((15).type() != null)
SELECT '$.a ? (1)'::jsonpath;
--> error 42601
SELECT '@.a'::jsonpath;
--> error 42601
SELECT ''::jsonpath;
--> error 22P02

CREATE TABLE orders (id int, body jsonb);
--> ok 0
INSERT INTO orders VALUES (1, '{"at": "2024-03-01T10:00:00+02:00", "who": "Ada", "items": [{"sku": "x", "n": 2, "tags": ["a", "b"]}, {"sku": "y", "n": 5.5}]}'),
  (2, '{"at": "2024-03-02", "who": null, "items": {"sku": "z", "n": "7"}}'), (3, '[]'), (4, NULL);
--> ok 4
SELECT p, jsonb_path_query_array(body, p::jsonpath, '{"least": 3}') FROM orders, (VALUES
  ('$.items.sku'), ('$.items[last].n'), ('$.items[*] ? (@.n > $least).sku'), ('strict $.**.n'), ('$.items.size()'), ('$.items.n.double().floor()'),
  ('$.items[0].keyvalue().key'), ('$.who like_regex "^a" flag "i"'), ('$.at.datetime().type()'), ('$.at.datetime()'), ('$.items[0].n.number() % 4 / 3'),
  ('$.items ? ((@.n > 0) is unknown).n.integer()'), ('$.who != "Bo"'), ('$.*.**{last}')) paths (p)
WHERE id < 3 ORDER BY p, id;
--> p text | jsonb_path_query_array jsonb
--> $.*.**{last} | [2, "x", "a", "b", 5.5, "y"]
--> $.*.**{last} | ["7", "z"]
--> $.at.datetime() | ["2024-03-01T10:00:00+02:00"]
--> $.at.datetime() | ["2024-03-02"]
--> $.at.datetime().type() | ["timestamp with time zone"]
--> $.at.datetime().type() | ["date"]
--> $.items ? ((@.n > 0) is unknown).n.integer() | []
--> $.items ? ((@.n > 0) is unknown).n.integer() | [7]
--> $.items.n.double().floor() | [2, 5]
--> $.items.n.double().floor() | [7]
--> $.items.size() | [2]
--> $.items.size() | [1]
--> $.items.sku | ["x", "y"]
--> $.items.sku | ["z"]
--> $.items[*] ? (@.n > $least).sku | ["y"]
--> $.items[*] ? (@.n > $least).sku | []
--> $.items[0].keyvalue().key | ["n", "sku", "tags"]
--> $.items[0].keyvalue().key | ["n", "sku"]
--> $.items[0].n.number() % 4 / 3 | [0.66666666666666666667]
--> $.items[0].n.number() % 4 / 3 | [1.00000000000000000000]
--> $.items[last].n | [5.5]
--> $.items[last].n | ["7"]
--> $.who != "Bo" | [true]
--> $.who != "Bo" | [true]
--> $.who like_regex "^a" flag "i" | [true]
--> $.who like_regex "^a" flag "i" | [null]
--> strict $.**.n | [2, 5.5]
--> strict $.**.n | ["7"]
SELECT id, body @? '$.items.tags', body @? 'strict $.items[*].tags', body @@ '$.items.n > 5', jsonb_path_query_first(body, '$.items.n') FROM orders ORDER BY id;
--> id int4 | ?column? bool | ?column? bool | ?column? bool | jsonb_path_query_first jsonb
--> 1 | t | NULL | t | 2
--> 2 | f | NULL | NULL | "7"
--> 3 | f | NULL | f | NULL
--> 4 | NULL | NULL | NULL | NULL
SELECT jsonb_path_query(body, 'strict $.items[*].tags', silent => true) FROM orders;
--> jsonb_path_query jsonb
--> ["a", "b"]
SELECT jsonb_path_query(body, 'strict $.items[*].tags') FROM orders WHERE id = 1;
--> error 2203A
SELECT jsonb_path_query('[1]', 'strict $[1]');
--> error 22033
SELECT jsonb_path_query('[1, 2]', '$[*] + 1');
--> error 22038
SELECT jsonb_path_exists('1', '$ ? (@ > $missing)', silent => true);
--> error 42704
SELECT jsonb_path_match('1', '$');
--> error 22038
SELECT jsonb_path_query('"2024-03-01"', '$.timestamp_tz()');
--> error 0A000
SELECT jsonb_path_query_tz('"2024-03-01"', '$.timestamp_tz()'), jsonb_path_query('"01/03/2024 7:05 -03"', '$.datetime("DD/MM/YYYY HH24:MI TZH")'),
  jsonb_path_query('"10:11:12.678"', '$.time(1).string()');
--> jsonb_path_query_tz jsonb | jsonb_path_query jsonb | jsonb_path_query jsonb
--> "2024-03-01T00:00:00+00:00" | "2024-03-01T07:05:00-03:00" | "10:11:12.7"
SELECT jsonb_path_query('"2024-03-01 x"', '$.datetime("YYYY-MM-DD")');
--> error 22007

SELECT t IS JSON, t IS NOT JSON OBJECT, t IS JSON SCALAR, t IS JSON WITH UNIQUE KEYS FROM (VALUES ('1'), ('{"a": 1, "a": 2}'), ('['), (NULL)) v (t);
--> ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> NULL | NULL | NULL | NULL
--> f | t | f | f
--> t | f | f | f
--> t | t | t | t
SELECT JSON_OBJECT('a': 1, 'b' VALUE NULL), JSON_OBJECT('a': NULL, 'b': '[1]' FORMAT JSON ABSENT ON NULL RETURNING jsonb), JSON_OBJECT(), JSON_OBJECT('j': '1'::jsonb),
  JSON_ARRAY(1, NULL, 'x'), JSON_ARRAY(NULL NULL ON NULL RETURNING text), JSON_ARRAY(SELECT id FROM orders ORDER BY id), JSON_ARRAY(SELECT 1 WHERE false),
  JSON('{"a":  1}'), JSON_SCALAR('x'), JSON_SERIALIZE('[1,2]' RETURNING bytea) AS bytes;
--> json_object json | json_object jsonb | json_object json | json_object jsonb | json_array json | json_array text | json_array json | json_array json | json json | json_scalar json | bytes bytea
--> {"a" : 1, "b" : null} | {"b": [1]} | {} | {"j": 1} | [1, "x"] | [null] | [1, 2, 3, 4] | NULL | {"a":  1} | "x" | \x5b312c325d
SELECT JSON_OBJECT('a': 1, 'a': 2 WITH UNIQUE KEYS);
--> error 22030
SELECT JSON_ARRAYAGG(body ->> 'who' ORDER BY id), JSON_ARRAYAGG(body -> 'at' ORDER BY id DESC NULL ON NULL),
  JSON_OBJECTAGG(id: body ->> 'who' ABSENT ON NULL) FILTER (WHERE id < 3) FROM orders;
--> json_arrayagg json | json_arrayagg jsonb | json_objectagg json
--> ["Ada"] | [null, null, "2024-03-02", "2024-03-01T10:00:00+02:00"] | { "1" : "Ada" }
SELECT id, JSON_VALUE(body, '$.items[0].n' RETURNING numeric(4, 1) DEFAULT -1 ON EMPTY), JSON_VALUE(body, '$.items' DEFAULT 'many' ON ERROR),
  JSON_QUERY(body, '$.items.sku' WITH CONDITIONAL WRAPPER EMPTY ARRAY ON EMPTY), JSON_QUERY(body, '$.who' RETURNING text OMIT QUOTES),
  JSON_EXISTS(body, 'strict $.items[*] ? (@.sku == $s)' PASSING 'y' AS s UNKNOWN ON ERROR) FROM orders WHERE id < 4 ORDER BY id;
--> id int4 | json_value numeric | json_value text | json_query jsonb | json_query text | json_exists bool
--> 1 | 2.0 | many | ["x", "y"] | Ada | t
--> 2 | 7.0 | many | "z" | null | NULL
--> 3 | -1.0 | NULL | [] | NULL | NULL
SELECT JSON_VALUE('[1, 2]', '$[*]' ERROR ON ERROR);
--> error 22034
SELECT JSON_VALUE('{}', '$.a' ERROR ON EMPTY);
--> error 22035
SELECT JSON_VALUE('"x"', '$' RETURNING int ERROR ON ERROR);
--> error 22P02

-- A view keeps the syntax.
CREATE VIEW lines AS
SELECT id, t.*, JSON_VALUE(body, '$.who' RETURNING varchar(2) DEFAULT '?' ON ERROR) AS who, JSON_OBJECT('id': id) AS o, body IS JSON OBJECT AS is_object
FROM orders, JSON_TABLE(body, '$.items[*] ? (@.sku != $skipped)' PASSING 'none' AS skipped COLUMNS (
  line FOR ORDINALITY, sku text, n int PATH '$.n' DEFAULT 0 ON ERROR, tags jsonb, has_tags bool EXISTS PATH '$.tags',
  NESTED PATH '$.tags[*]' COLUMNS (nth FOR ORDINALITY, tag text PATH '$'), NESTED '$.sku' COLUMNS (again text PATH '$'))) t;
--> ok 0
SELECT * FROM lines ORDER BY id, line, nth;
--> id int4 | line int4 | sku text | n int4 | tags jsonb | has_tags bool | nth int4 | tag text | again text | who varchar | o json | is_object bool
--> 1 | 1 | x | 2 | ["a", "b"] | t | 1 | a | NULL | ? | {"id" : 1} | t
--> 1 | 1 | x | 2 | ["a", "b"] | t | 2 | b | NULL | ? | {"id" : 1} | t
--> 1 | 1 | x | 2 | ["a", "b"] | t | NULL | NULL | x | ? | {"id" : 1} | t
--> 1 | 2 | y | 0 | NULL | f | NULL | NULL | y | ? | {"id" : 1} | t
--> 2 | 1 | z | 7 | NULL | f | NULL | NULL | z | NULL | {"id" : 2} | t
SELECT * FROM JSON_TABLE('{}', 'strict $.a' COLUMNS (a int) ERROR ON ERROR);
--> error 2203A
SELECT * FROM JSON_TABLE('{}', '$' COLUMNS (a int, a text));
--> error 42712
