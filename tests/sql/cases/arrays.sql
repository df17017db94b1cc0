-- Arrays: constructors, subscripts, operators, functions, ANY and ALL.
CREATE TABLE shelf (id int PRIMARY KEY, sizes int[], words text[], codes char(3)[], prices numeric(5,2)[]);
--> ok 0
INSERT INTO shelf VALUES (1, '{4,9,4}', '{oak,"red pine"}', '{a,bc}', '{1.005,2}'), (2, '{}', '{}', '{}', '{}'), (3, NULL, NULL, NULL, NULL),
  (4, '[0:2]={7,NULL,1}', '{NULL,oak}', '{NULL}', '{NULL,3}');
--> ok 4
SELECT ARRAY[1, 2::int8], ARRAY['a', NULL], ARRAY[[1, 2], [3, 4.5]], ARRAY[ARRAY[1], '{2}'], ARRAY[]::date[], ARRAY[[], []]::int[], ARRAY[1, 'x'::text]::text[], ARRAY[NULL::int[]];
--> array _int8 | array _text | array _numeric | array _int4 | array _date | array _int4 | array _text | array _int4
--> {1,2} | {a,NULL} | {{1,2},{3,4.5}} | {{1},{2}} | {} | {} | {1,x} | {}
SELECT ARRAY[];
--> error 42P18
SELECT ARRAY[[1], [2, 3]];
--> error 2202E
SELECT ARRAY[[1], 2];
--> error 42601
SELECT ARRAY[1, true];
--> error 42804
SELECT ARRAY[[[[[[[1]]]]]]];
--> error 54000
SELECT id, sizes[1], sizes[0], sizes[id], sizes[NULL], sizes[1][1], sizes[1.6], codes[1], prices[1], sizes[2:], sizes[:0], sizes[3:2], sizes[:] FROM shelf ORDER BY id;
--> id int4 | sizes int4 | sizes int4 | sizes int4 | sizes int4 | sizes int4 | sizes int4 | codes bpchar | prices numeric | sizes _int4 | sizes _int4 | sizes _int4 | sizes _int4
--> 1 | 4 | NULL | 4 | NULL | NULL | 9 | 'a  ' | 1.01 | {9,4} | {} | {} | {4,9,4}
--> 2 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | {} | {} | {} | {}
--> 3 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 4 | NULL | 7 | NULL | NULL | NULL | 1 | NULL | NULL | {1} | {7} | {} | {7,NULL,1}
SELECT m[2][3], m[2], m[1:2][2:3], m[2][2:], m[2:2], m[1:1][1:1][1:1], (m[2:2])[1][1], ('pg'::name)[0] FROM (SELECT '{{1,2,3},{4,5,6}}'::int[] AS m) AS t;
--> m int4 | m int4 | m _int4 | m _int4 | m _int4 | m _int4 | m int4 | name char
--> 6 | NULL | {{2,3},{5,6}} | {{2,3},{5,6}} | {{4,5,6}} | {} | 4 | p
SELECT id[1] FROM shelf;
--> error 42804
SELECT sizes['a'::text] FROM shelf;
--> error 42804
SELECT ARRAY[1][1];
--> error 42601
SELECT id, cardinality(sizes), array_ndims(sizes), array_dims(sizes), array_length(sizes, 1), array_lower(sizes, 1), array_upper(sizes, 1), array_length(sizes, 0) FROM shelf ORDER BY id;
--> id int4 | cardinality int4 | array_ndims int4 | array_dims text | array_length int4 | array_lower int4 | array_upper int4 | array_length int4
--> 1 | 3 | 1 | [1:3] | 3 | 1 | 3 | NULL
--> 2 | 0 | NULL | NULL | NULL | NULL | NULL | NULL
--> 3 | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 4 | 3 | 1 | [0:2] | 3 | 0 | 2 | NULL
SELECT id, sizes || 2.5, 0 || sizes, sizes || '{8}', sizes || NULL, sizes || NULL::int, array_append(words, 'x'), codes || 'z'::char(2), prices || 0.125 FROM shelf ORDER BY id;
--> id int4 | ?column? _numeric | ?column? _int4 | ?column? _int4 | ?column? _int4 | ?column? _int4 | array_append _text | ?column? _bpchar | ?column? _numeric
--> 1 | {4,9,4,2.5} | {0,4,9,4} | {4,9,4,8} | {4,9,4} | {4,9,4,NULL} | {oak,"red pine",x} | {"a  ","bc ","z "} | {1.01,2.00,0.125}
--> 2 | {2.5} | {0} | {8} | {} | {NULL} | {x} | {"z "} | {0.125}
--> 3 | {2.5} | {0} | {8} | NULL | {NULL} | {x} | {"z "} | {0.125}
--> 4 | [0:3]={7,NULL,1,2.5} | [0:3]={0,7,NULL,1} | [0:3]={7,NULL,1,8} | [0:2]={7,NULL,1} | [0:3]={7,NULL,1,NULL} | {NULL,oak,x} | {NULL,"z "} | {NULL,3.00,0.125}
SELECT ARRAY[[1, 2]] || ARRAY[3, 4], ARRAY[3, 4] || ARRAY[[1, 2]], ARRAY[[1]] || ARRAY[[2]], array_append(NULL, NULL), 'a' || 1, ARRAY['a'] || 'b'::varchar;
--> ?column? _int4 | ?column? _int4 | ?column? _int4 | array_append _text | ?column? text | ?column? _text
--> {{1,2},{3,4}} | {{3,4},{1,2}} | {{1},{2}} | {NULL} | a1 | {a,b}
SELECT ARRAY[[1, 2]] || ARRAY[3];
--> error 2202E
SELECT array_append(ARRAY[[1]], 2);
--> error 22000
SELECT ARRAY['a'] || 'b';
--> error 22P02
SELECT ARRAY[1] || 'b'::text;
--> error 42883
SELECT id, sizes @> '{4,4}', sizes <@ '{1,4,7,9}', sizes && '{NULL,1}', sizes @> '{}', codes @> '{"a "}', sizes = '{7,NULL,1}', sizes < '{5}' FROM shelf ORDER BY id;
--> id int4 | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> 1 | t | t | f | t | t | f | t
--> 2 | f | t | f | t | f | f | t
--> 3 | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 4 | f | f | t | t | f | f | f
SELECT a @> b, b @> a, a && b FROM (SELECT ARRAY(SELECT generate_series(1, 40)) AS a, ARRAY(SELECT generate_series(10, 30)) AS b) AS t;
--> ?column? bool | ?column? bool | ?column? bool
--> t | f | t
SELECT ARRAY[1] = ARRAY[1::int8];
--> error 42883
SELECT ARRAY[1] @> ARRAY[1.0];
--> error 42883
SELECT ARRAY['1'::json] @> ARRAY['1'::json];
--> error 42883
SELECT cardinality('{1}');
--> error 42804
SELECT id, array_position(sizes, 4), array_position(sizes, 4, 2), array_position(sizes, NULL), array_positions(sizes, 4), array_remove(sizes, NULL), array_replace(sizes, 4, NULL), array_position(codes, 'bc') FROM shelf ORDER BY id;
--> id int4 | array_position int4 | array_position int4 | array_position int4 | array_positions _int4 | array_remove _int4 | array_replace _int4 | array_position int4
--> 1 | 1 | 3 | NULL | {1,3} | {4,9,4} | {NULL,9,NULL} | 2
--> 2 | NULL | NULL | NULL | {} | {} | {} | NULL
--> 3 | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 4 | NULL | NULL | 1 | {} | [0:1]={7,1} | [0:2]={7,NULL,1} | NULL
SELECT array_position(ARRAY[[1]], 1);
--> error 0A000
SELECT array_position(ARRAY[1], 1, NULL);
--> error 22004
SELECT id, array_sort(sizes), array_sort(sizes, true), array_sort(sizes, false, true), array_reverse(sizes), array_sort(array_shuffle(sizes)), array_sample(sizes, 0) FROM shelf ORDER BY id;
--> id int4 | array_sort _int4 | array_sort _int4 | array_sort _int4 | array_reverse _int4 | array_sort _int4 | array_sample _int4
--> 1 | {4,4,9} | {9,4,4} | {4,4,9} | {4,9,4} | {4,4,9} | {}
--> 2 | {} | {} | {} | {} | {} | {}
--> 3 | NULL | NULL | NULL | NULL | NULL | NULL
--> 4 | [0:2]={1,7,NULL} | [0:2]={NULL,7,1} | [0:2]={NULL,1,7} | [0:2]={1,NULL,7} | [0:2]={1,7,NULL} | {}
SELECT array_sort('{{2,1},{1,9}}'::int[]), array_reverse('{{1,2},{3,4}}'::int[]), trim_array('[5:7]={1,2,3}'::int[], 1), trim_array('{1}'::int[], 1), width_bucket(5, ARRAY[1, 5, 9]), width_bucket(0.5, ARRAY[1]);
--> array_sort _int4 | array_reverse _int4 | trim_array _int4 | trim_array _int4 | width_bucket int4 | width_bucket int4
--> {{1,9},{2,1}} | {{3,4},{1,2}} | {1,2} | {} | 2 | 0
SELECT trim_array(ARRAY[1], 2);
--> error 2202E
SELECT array_sample(ARRAY[1], 2);
--> error 22023
SELECT array_fill(7, ARRAY[2, 2]), array_fill(NULL::text, '{2}', '{-1}'), array_fill(1, '{0}'), array_fill(1, '{}');
--> array_fill _int4 | array_fill _text | array_fill _int4 | array_fill _int4
--> {{7,7},{7,7}} | [-1:0]={NULL,NULL} | {} | {}
SELECT array_fill(1, '{2,2}', '{1}');
--> error 2202E
SELECT array_fill(1, '{100000,100000}');
--> error 54000
SELECT array_fill(1, '{NULL}');
--> error 22004
SELECT id, array_to_string(words, '|'), array_to_string(sizes, '', '*'), array_to_string(codes, '.'), array_to_string(sizes, NULL) FROM shelf ORDER BY id;
--> id int4 | array_to_string text | array_to_string text | array_to_string text | array_to_string text
--> 1 | 'oak|red pine' | 494 | 'a  .bc ' | NULL
--> 2 | '' | '' | '' | NULL
--> 3 | NULL | NULL | NULL | NULL
--> 4 | oak | 7*1 | '' | NULL
SELECT string_to_array('a--b--', '--'), string_to_array('a,x', ',', 'x'), string_to_array('ab', ''), string_to_array('æø', NULL), string_to_array(NULL, ','), regexp_split_to_array('a  b', '\s+'), regexp_split_to_array('ab', '');
--> string_to_array _text | string_to_array _text | string_to_array _text | string_to_array _text | string_to_array _text | regexp_split_to_array _text | regexp_split_to_array _text
--> {a,b,""} | {a,NULL} | {ab} | {æ,ø} | NULL | {a,b} | {a,b}
SELECT regexp_match('ab12', '([a-z]+)(x)?(\d)'), regexp_match('ab', 'B', 'i'), regexp_match('ab', 'x'), parse_ident('Ab . "C""d"'), parse_ident('f(int)', strict => false);
--> regexp_match _text | regexp_match _text | regexp_match _text | parse_ident _text | parse_ident _text
--> {ab,NULL,1} | {b} | NULL | {ab,"C\"d"} | {f}
SELECT regexp_matches('a1 b2', '(\w)(\d)', 'g'), regexp_matches('a1 b2', '\d');
--> regexp_matches _text | regexp_matches _text
--> {a,1} | {1}
--> {b,2} | NULL
SELECT regexp_match('a', 'a', 'g');
--> error 22023
SELECT parse_ident('a.');
--> error 22023
SELECT concat(VARIADIC ARRAY[1, NULL, 2]), concat_ws('-', VARIADIC words), format('%s+%s', VARIADIC sizes), concat(VARIADIC NULL::int[]), num_nulls(VARIADIC sizes) FROM shelf WHERE id = 1;
--> concat text | concat_ws text | format text | concat text | num_nulls int4
--> 12 | oak-red pine | 4+9 | NULL | 0
SELECT concat(VARIADIC 1);
--> error 42804

-- ANY and ALL have three values.
SELECT id, 4 = ANY (sizes), 4.0 <> ALL (sizes), 0 < ALL (sizes), NULL = ANY (sizes), 'oak' LIKE ANY (words), 'OAK' NOT ILIKE ALL (words), 'a' = ANY (codes), id = ANY (ARRAY[sizes[1], 2]) FROM shelf ORDER BY id;
--> id int4 | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> 1 | t | f | t | NULL | t | f | t | f
--> 2 | f | t | t | f | f | t | f | t
--> 3 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 4 | NULL | NULL | NULL | NULL | t | f | NULL | NULL
SELECT id, id = ANY ('{1,NULL}'), id <> ALL ('{1,2}'), id = ANY ('{}'), id > ALL ('{}'), id = ANY (NULL), id >= ANY ('{3,NULL}'), id::text ~ ANY ('{^1,4$}'), id = ANY ('{{1},{4}}') FROM shelf ORDER BY id;
--> id int4 | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> 1 | t | f | f | t | NULL | NULL | t | t
--> 2 | NULL | f | f | t | NULL | NULL | f | f
--> 3 | NULL | t | f | t | NULL | t | f | f
--> 4 | NULL | t | f | t | NULL | t | t | t
SELECT id FROM shelf WHERE id = ANY ('{4,NULL,1,4,77}') ORDER BY id;
--> id int4
--> 1
--> 4
SELECT id FROM shelf WHERE id = ANY ('{}');
--> id int4
SELECT id FROM shelf WHERE id = ANY (NULL::int[]);
--> id int4
SELECT id FROM shelf WHERE id = ANY (ARRAY[2.0, 2.5]);
--> id int4
--> 2
SELECT count(*) FROM shelf WHERE id = ANY (string_to_array(repeat('3,', 3000) || '1', ',')::int8[]);
--> count int8
--> 2
SELECT id, sizes[1] = ANY (ARRAY(SELECT generate_series(1, 4))), id <> ALL (ARRAY(SELECT sizes[1] FROM shelf)), id = ANY (ARRAY(SELECT 1 WHERE false)) FROM shelf ORDER BY id;
--> id int4 | ?column? bool | ?column? bool | ?column? bool
--> 1 | t | NULL | f
--> 2 | NULL | NULL | f
--> 3 | NULL | NULL | f
--> 4 | NULL | f | f
SELECT 1 = ANY (1);
--> error 42809
SELECT 1 + ANY ('{1}');
--> error 42809
SELECT 1 = ANY (ARRAY['a']);
--> error 42883

-- Gathering.
SELECT array_agg(id ORDER BY id DESC), array_agg(sizes[1] ORDER BY id), array_agg(DISTINCT sizes[1]), array_agg(id) FILTER (WHERE id > 9), array_agg(codes[1] ORDER BY id), array_agg(ARRAY[id, 0] ORDER BY id), min(sizes), max(words) FROM shelf;
--> array_agg _int4 | array_agg _int4 | array_agg _int4 | array_agg _int4 | array_agg _bpchar | array_agg _int4 | min _int4 | max _text
--> {4,3,2,1} | {4,NULL,NULL,NULL} | {4,NULL} | NULL | {"a  ",NULL,NULL,NULL} | {{1,0},{2,0},{3,0},{4,0}} | {} | {NULL,oak}
SELECT array_agg(id), string_agg(id::text, '') FROM (SELECT id FROM shelf ORDER BY id % 2, id DESC) AS ordered;
--> array_agg _int4 | string_agg text
--> {4,2,3,1} | 4231
SELECT id, array_agg(sizes[1]) OVER (ORDER BY id ROWS 1 PRECEDING), lag(sizes) OVER (ORDER BY id) FROM shelf ORDER BY id;
--> id int4 | array_agg _int4 | lag _int4
--> 1 | {4} | NULL
--> 2 | {4,NULL} | {4,9,4}
--> 3 | {NULL,NULL} | {}
--> 4 | {NULL,NULL} | NULL
SELECT array_agg(sizes ORDER BY id) FROM shelf WHERE id IN (1, 3);
--> error 22004
SELECT array_agg(sizes ORDER BY id) FROM shelf WHERE id IN (1, 2);
--> error 2202E
SELECT id, ARRAY(SELECT s FROM unnest(sizes) AS s ORDER BY s DESC LIMIT 2), ARRAY(SELECT o.id FROM shelf AS o WHERE o.id > shelf.id ORDER BY -o.id), ARRAY(SELECT s + id FROM unnest(sizes) AS s) FROM shelf ORDER BY id;
--> id int4 | array _int4 | array _int4 | array _int4
--> 1 | {9,4} | {4,3,2} | {5,10,5}
--> 2 | {} | {4,3} | {}
--> 3 | {} | {4} | {}
--> 4 | {NULL,7} | {} | {11,NULL,5}
SELECT ARRAY(SELECT ARRAY[n, n] FROM generate_series(1, 2) AS n), ARRAY(SELECT 'a' WHERE false), ARRAY(SELECT NULL);
--> array _int4 | array _text | array _text
--> {{1,1},{2,2}} | {} | {NULL}
SELECT ARRAY(SELECT 1, 2);
--> error 42601

-- Assignment.
UPDATE shelf SET sizes[5] = id, sizes[-1] = 0, codes[1] = 'q', prices[2] = 9.999, words[2:3] = '{x,y,z}';
--> ok 4
SELECT * FROM shelf ORDER BY id;
--> id int4 | sizes _int4 | words _text | codes _bpchar | prices _numeric
--> 1 | [-1:5]={0,NULL,4,9,4,NULL,1} | {oak,x,y} | {"q  ","bc "} | {1.01,10.00}
--> 2 | [-1:5]={0,NULL,NULL,NULL,NULL,NULL,2} | [2:3]={x,y} | {"q  "} | [2:2]={10.00}
--> 3 | [-1:5]={0,NULL,NULL,NULL,NULL,NULL,3} | [2:3]={x,y} | {"q  "} | [2:2]={10.00}
--> 4 | [-1:5]={0,7,NULL,1,NULL,NULL,4} | {NULL,x,y} | {"q  "} | {NULL,10.00}
UPDATE shelf SET sizes = '{{1,2},{3,4}}' WHERE id = 1;
--> ok 1
UPDATE shelf SET sizes[2][1] = NULL, sizes[:][2:] = '{8,9}' WHERE id = 1 RETURNING sizes;
--> sizes _int4
--> {{1,8},{NULL,9}}
UPDATE shelf SET sizes[3][1] = 0 WHERE id = 1;
--> error 2202E
UPDATE shelf SET sizes[1] = 0 WHERE id = 1;
--> error 2202E
UPDATE shelf SET words[1:3] = '{a}';
--> error 2202E
UPDATE shelf SET words[NULL] = 'a';
--> error 22004
UPDATE shelf SET codes[1] = 'long';
--> error 22001
UPDATE shelf SET sizes[1] = true;
--> error 42804
UPDATE shelf SET sizes = '{}', sizes[1] = 1;
--> error 42601
UPDATE shelf SET words[2000000000] = 'far';
--> error 54000
