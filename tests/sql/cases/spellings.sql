-- Tokens, names, collations and the forms of calls.
SELECT U&'d\0061t\+000061', U&'!00e9!!' UESCAPE '!', U&'\D83D\DE00', E'\303\251\x41\u00e9\'\b' = U&'éAé''\0008', 1 AS U&"\00c5", $a$ $b$ $a$, n'x';
--> ?column? text | ?column? text | ?column? text | ?column? bool | Å int4 | ?column? text | bpchar bpchar
--> data | é! | 😀 | t | 1 | ' $b$ ' | x
SELECT 'one' -- a comment
  'two', E'a'
  '\tb', 1_0.5_0e1, .5, 5., 0b1_1, 1+-2, 2*/* c */3, 1 OPERATOR(pg_catalog.<) 2, OPERATOR(pg_catalog.-) 4, @ -1;
--> ?column? text | ?column? text | ?column? numeric | ?column? numeric | ?column? numeric | ?column? int4 | ?column? int4 | ?column? int4 | ?column? bool | ?column? int4 | ?column? int4
--> onetwo | a	b | 105.0 | 0.5 | 5 | 3 | -1 | 6 | t | -4 | 1
SELECT E'\303';
--> error 22021
SELECT E'\u12';
--> error 22025
SELECT U&'\D83Dx';
--> error 42601
SELECT U&'a' UESCAPE '+';
--> error 42601
SELECT 1x;
--> error 42601
SELECT 0x;
--> error 42601
SELECT 1__0;
--> error 42601
SELECT "";
--> error 42601
SELECT ## 1;
--> error 42883
SELECT 1 and, 2 like, 3 is, 4 collate, 5 in FROM (SELECT) AS nothing;
--> and int4 | like int4 | is int4 | collate int4 | in int4
--> 1 | 2 | 3 | 4 | 5
SELECT "substring"('abc', 2), pg_catalog.int4('7'), text(1), pg_catalog.text 'a', "lower"('A'), make_date(day => 3, year := 2020, month => 2), 'é' IS NFC NORMALIZED, normalize('é', nfd) = 'é';
--> substring text | int4 int4 | text text | text text | lower text | make_date date | is_normalized bool | ?column? bool
--> bc | 7 | 1 | a | a | 2020-02-03 | t | f
SELECT make_date(2020, year => 1, day => 1);
--> error 42883
SELECT make_date(year => 2020, 1, 1);
--> error 42601
SELECT nowhere.lower('a');
--> error 3F000
SELECT public.lower('a');
--> error 42883
SELECT lower(DISTINCT 'a');
--> error 42809
SELECT lower('a') OVER ();
--> error 42809
SELECT rank();
--> error 42809
SELECT count();
--> error 42809
SELECT pg_typeof(1), pg_typeof('a'), pg_typeof(NULL::varchar(2)[]), pg_typeof(pg_typeof(1)), pg_typeof(1) = 'int4'::regtype, pg_typeof(localtime(1)), pg_typeof(current_time);
--> pg_typeof regtype | pg_typeof regtype | pg_typeof regtype | pg_typeof regtype | ?column? bool | pg_typeof regtype | pg_typeof regtype
--> integer | unknown | character varying[] | regtype | t | time without time zone | time with time zone
SELECT 'É' COLLATE "C" AS c, lower('ÉA' COLLATE "C"), upper('éa' || '' COLLATE "POSIX"), lower('ÉA' COLLATE pg_catalog.default), 'É' ILIKE 'é' COLLATE "C", 'A' ILIKE 'a' COLLATE "C", lower('É' || length('a' COLLATE "C")), ARRAY['a'] COLLATE "C";
--> c text | lower text | upper text | lower text | ?column? bool | ?column? bool | lower text | array _text
--> É | Éa | éA | éa | f | t | é1 | {a}
SELECT 'a' COLLATE "C" < 'b' COLLATE "POSIX";
--> error 42P21
SELECT 1 COLLATE "C";
--> error 42804
SELECT 'a' COLLATE "nonesuch";
--> error 42704
