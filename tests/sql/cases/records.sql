-- Rows as values.
CREATE TABLE pet (id int PRIMARY KEY, name text, tag char(3), weight numeric(4,1));
--> ok 0
INSERT INTO pet VALUES (1, 'Rex, "the" dog', 'a', 31.25), (2, '', NULL, NULL), (3, NULL, 'b', 0.5);
--> ok 3
SELECT ROW(1, 'a b', NULL, ''), (1, (2, ARRAY[3, 4])), ROW(), ROW(NULL), ARRAY[(1, 'x')], pg_typeof((1, 2));
--> row record | row record | row record | row record | array _record | pg_typeof regtype
--> (1,"a b",,"") | (1,"(2,""{3,4}"")") | () | () | {"(1,x)"} | record
SELECT pet::text, p.*::text, ROW(p.*, 0), (p).name, (p.*).id, pg_typeof(p), length(concat(p.*)) FROM pet JOIN pet AS p USING (id) ORDER BY p;
--> pet text | p text | row record | name text | id int4 | pg_typeof regtype | length int4
--> (1,"Rex, ""the"" dog","a  ",31.3) | (1,"Rex, ""the"" dog","a  ",31.3) | (1,"Rex, ""the"" dog","a  ",31.3,0) | Rex, "the" dog | 1 | pet | 33
--> (2,"",,) | (2,"",,) | (2,"",,,0) | '' | 2 | pet | 8
--> (3,,"b  ",0.5) | (3,,"b  ",0.5) | (3,,"b  ",0.5,0) | NULL | 3 | pet | 14
SELECT (p).* FROM pet AS p ORDER BY 1;
--> id int4 | name text | tag bpchar | weight numeric
--> 1 | Rex, "the" dog | 'a  ' | 31.3
--> 2 | '' | NULL | NULL
--> 3 | NULL | 'b  ' | 0.5
SELECT (r).f1, (r).f2, (r).* FROM (SELECT ROW(id, ROW(name, weight)) AS r FROM pet) AS t ORDER BY r DESC;
--> f1 int4 | f2 record | f1 int4 | f2 record
--> 3 | (,0.5) | 3 | (,0.5)
--> 2 | ("",) | 2 | ("",)
--> 1 | ("Rex, ""the"" dog",31.3) | 1 | ("Rex, ""the"" dog",31.3)
SELECT (s).b, s FROM (SELECT 1 AS a, 'x'::text AS b) AS s;
--> b text | s record
--> x | (1,x)
SELECT (p).nope FROM pet AS p;
--> error 42703
SELECT (id).x FROM pet;
--> error 42809
SELECT (id).* FROM pet;
--> error 42809
SELECT ();
--> error 42601
SELECT ((array_agg(p ORDER BY weight DESC NULLS LAST))[1]).name, max(p)::text FROM pet AS p;
--> name text | max text
--> Rex, "the" dog | (3,,"b  ",0.5)
SELECT (lag(p) OVER (ORDER BY id)).name FROM pet AS p ORDER BY id;
--> name text
--> NULL
--> Rex, "the" dog
--> ''
SELECT (u).id, (u).tag FROM (SELECT unnest(ARRAY(SELECT p FROM pet AS p ORDER BY id)) AS u) AS t ORDER BY 1;
--> id int4 | tag bpchar
--> 1 | 'a  '
--> 2 | NULL
--> 3 | 'b  '

-- A row is null if all its fields are, and not null if none is. One that an outer join makes up is null itself.
SELECT a.id, b IS NULL, b IS NOT NULL, b::text, ROW(b.name, b.tag) IS NULL, a IS NOT NULL FROM pet AS a LEFT JOIN pet AS b ON b.id = a.id + 1 ORDER BY 1;
--> id int4 | ?column? bool | ?column? bool | b text | ?column? bool | ?column? bool
--> 1 | f | f | (2,"",,) | f | t
--> 2 | f | f | (3,,"b  ",0.5) | f | f
--> 3 | t | f | NULL | t | f
SELECT count(b), count(b.*), count(DISTINCT (a.tag IS NULL, 1)) FROM pet AS a LEFT JOIN pet AS b ON b.id = a.id + 1;
--> count int8 | count int8 | count int8
--> 2 | 2 | 2

-- Constructors compare field by field, with nulls unknown. Records compare as they sort.
SELECT (1, NULL::int) = (1, NULL::int), r = r, r < ROW(1, 0), r IS DISTINCT FROM r, r IN (ROW(1, 2), ROW(1, NULL::int)), r IS DISTINCT FROM NULL FROM (SELECT ROW(1, NULL::int) AS r) AS t;
--> ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> NULL | t | f | f | t | t
SELECT a.id, b.id FROM pet AS a JOIN pet AS b ON a = b ORDER BY 1;
--> id int4 | id int4
--> 1 | 1
--> 2 | 2
--> 3 | 3
SELECT id FROM pet WHERE (id, 1) = ANY (ARRAY[(1, 1), (3, 1), (2, 2)]) ORDER BY 1;
--> id int4
--> 1
--> 3
SELECT r, count(*) FROM (SELECT (id % 2, 'x'::text) AS r FROM pet) AS t GROUP BY r ORDER BY r;
--> r record | count int8
--> (0,x) | 1
--> (1,x) | 2
SELECT a = b FROM (SELECT ROW(1, 2) AS a, ROW(1, 'x'::text) AS b) AS t;
--> error 42804
SELECT (1, 2) = (1, 2, 3);
--> error 42601
SELECT (1, 2) = 1;
--> error 42883

-- A table's name is the type of its rows.
SELECT (ROW(7, 8, 'c', 1.26)::pet).*, ('(9,"a ""b"", c",,2)'::pet).name, (NULL::pet).weight;
--> id int4 | name text | tag bpchar | weight numeric | name text | weight numeric
--> 7 | 8 | 'c  ' | 1.3 | a "b", c | NULL
SELECT ROW(1)::pet;
--> error 42846
SELECT '(1,2'::pet;
--> error 22P02
