-- Text, padded text, bytes, UUIDs and booleans.
CREATE TABLE w (id int, word text, code char(4), short varchar(3), raw bytea, tag uuid, flag bool);
--> ok 0
INSERT INTO w VALUES (1, 'Ærø', 'ab', 'ab ', '\x00ff', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'yes'), (2, '', '', '', '', NULL, 'f');
--> ok 2
INSERT INTO w VALUES (3, '50%_off, while a long tail lasts', 'abcd  ', 'abc   ', 'a\\b', '00000000000000000000000000000001', NULL),
  (4, NULL, NULL, NULL, NULL, NULL, true), (5, 'apple', 'ab ', 'A', '\x00', NULL, false), (6, 'Zebra', 'z', 'z', '\x01', NULL, true);
--> ok 4
SELECT * FROM w ORDER BY id;
--> id int4 | word text | code bpchar | short varchar | raw bytea | tag uuid | flag bool
--> 1 | Ærø | 'ab  ' | 'ab ' | \x00ff | a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 | t
--> 2 | '' | '    ' | '' | \x | NULL | f
--> 3 | 50%_off, while a long tail lasts | abcd | abc | \x615c62 | 00000000-0000-0000-0000-000000000001 | NULL
--> 4 | NULL | NULL | NULL | NULL | NULL | t
--> 5 | apple | 'ab  ' | A | \x00 | NULL | f
--> 6 | Zebra | 'z   ' | z | \x01 | NULL | t
INSERT INTO w (short) VALUES ('abcd');
--> error 22001
INSERT INTO w (tag) VALUES ('not a uuid');
--> error 22P02

-- Order is by code point, and padding does not count.
SELECT word FROM w ORDER BY word;
--> word text
--> ''
--> 50%_off, while a long tail lasts
--> Zebra
--> apple
--> Ærø
--> NULL
SELECT raw FROM w ORDER BY raw DESC;
--> raw bytea
--> NULL
--> \x615c62
--> \x01
--> \x00ff
--> \x00
--> \x
SELECT code, count(*), max(length(code)), max(octet_length(code)) FROM w GROUP BY code;
--> code bpchar | count int8 | max int4 | max int4
--> '    ' | 1 | 0 | 4
--> 'ab  ' | 2 | 2 | 4
--> 'z   ' | 1 | 1 | 4
--> NULL | 1 | NULL | NULL
--> abcd | 1 | 4 | 4
SELECT id, code || '.', short || '.' FROM w WHERE code = 'ab    ';
--> id int4 | ?column? text | ?column? text
--> 1 | ab. | ab .
--> 5 | ab. | A.
SELECT id FROM w WHERE short = 'ab';
--> id int4
SELECT id FROM w WHERE tag > '0fffffff-0000-0000-0000-000000000000';
--> id int4
--> 1

-- Patterns.
SELECT id FROM w WHERE word LIKE '_r_';
--> id int4
--> 1
SELECT id FROM w WHERE word LIKE '50\%\_%';
--> id int4
--> 3
SELECT id FROM w WHERE word NOT LIKE '%a%l%';
--> id int4
--> 1
--> 2
--> 6
SELECT id FROM w WHERE word ILIKE 'æ%' OR word ILIKE '%BRA';
--> id int4
--> 1
--> 6
SELECT id FROM w WHERE code LIKE 'ab';
--> id int4
SELECT id FROM w WHERE word ~ '^[a-z]+$' OR word ~* '^z';
--> id int4
--> 5
--> 6
SELECT id FROM w WHERE word NOT IN ('apple', '');
--> id int4
--> 1
--> 3
--> 6
SELECT 'a%' LIKE 'a!%' ESCAPE '!', 'abc' SIMILAR TO '(a|b)%', regexp_replace('a1b22', '\d+', '#', 'g');
--> ?column? bool | ?column? bool | regexp_replace text
--> t | t | a#b#

-- Functions count characters.
SELECT id, length(word), upper(word), substring(word FROM 2 FOR 2), left(word, -1), position('r' IN word), reverse(short) FROM w;
--> id int4 | length int4 | upper text | substring text | left text | position int4 | reverse text
--> 1 | 3 | ÆRØ | rø | Ær | 2 | ' ba'
--> 2 | 0 | '' | '' | '' | 0 | ''
--> 3 | 32 | 50%_OFF, WHILE A LONG TAIL LASTS | 0% | 50%_off, while a long tail last | 0 | cba
--> 4 | NULL | NULL | NULL | NULL | NULL | NULL
--> 5 | 5 | APPLE | pp | appl | 0 | A
--> 6 | 5 | ZEBRA | eb | Zebr | 4 | z
SELECT split_part('a,b,c', ',', -1), replace('aaa', 'aa', 'b'), trim(BOTH 'x' FROM 'xax'), lpad('7', 3, '0'), initcap('new york'), md5('');
--> split_part text | replace text | btrim text | lpad text | initcap text | md5 text
--> c | ba | a | 007 | New York | d41d8cd98f00b204e9800998ecf8427e
SELECT concat('a', NULL, 1), concat_ws('-', 'a', NULL, 'b'), 'a' || NULL AS gone, 'n' || 1 AS mixed, 'abcdef'::varchar(2), E'a\tb' = 'a' || chr(9) || 'b';
--> concat text | concat_ws text | gone text | mixed text | varchar varchar | ?column? bool
--> a1 | a-b | NULL | n1 | ab | t

-- Three-valued logic.
SELECT id, NOT flag, flag AND NULL, flag OR NULL, flag IS NOT TRUE, flag::int, flag::text FROM w WHERE id < 4;
--> id int4 | ?column? bool | ?column? bool | ?column? bool | ?column? bool | flag int4 | flag text
--> 1 | f | NULL | t | f | 1 | true
--> 2 | t | f | NULL | t | 0 | false
--> 3 | NULL | NULL | NULL | t | NULL | NULL
SELECT id FROM w WHERE NOT flag;
--> id int4
--> 2
--> 5
SELECT id FROM w WHERE flag IS DISTINCT FROM true AND id > 2;
--> id int4
--> 3
--> 5
SELECT id FROM w WHERE word;
--> error 42804
SELECT id + word FROM w;
--> error 42883
SELECT "Word" FROM w;
--> error 42703
SELEC 1;
--> error 42601

-- Strings cut into rows.
CREATE TABLE lists (id int, list text);
--> ok 0
INSERT INTO lists VALUES (1, 'a,b,,é,'), (2, ''), (3, NULL), (4, ' one  two ');
--> ok 4
SELECT id, '<' || item || '>' FROM lists, string_to_table(list, ',', 'b') item ORDER BY 1, 2;
--> id int4 | ?column? text
--> 1 | <>
--> 1 | <>
--> 1 | <a>
--> 1 | <é>
--> 1 | NULL
--> 4 | < one  two >
SELECT id, count(*), max(item) FROM lists, string_to_table(list, NULL) item GROUP BY 1 ORDER BY 1;
--> id int4 | count int8 | max text
--> 1 | 7 | é
--> 4 | 10 | w
SELECT id, length(string_to_table(list, '')) FROM lists ORDER BY 1;
--> id int4 | length int4
--> 1 | 7
--> 4 | 10
SELECT id, '<' || item || '>' FROM lists, regexp_split_to_table(list, '[ ,]+') item ORDER BY 1, 2;
--> id int4 | ?column? text
--> 1 | <>
--> 1 | <a>
--> 1 | <b>
--> 1 | <é>
--> 2 | <>
--> 4 | <>
--> 4 | <>
--> 4 | <one>
--> 4 | <two>
SELECT id, '<' || item || '>' FROM lists, regexp_split_to_table(list, '[ O]*', 'i') item WHERE id = 4 ORDER BY 2;
--> id int4 | ?column? text
--> 4 | <>
--> 4 | <>
--> 4 | <e>
--> 4 | <n>
--> 4 | <t>
--> 4 | <w>
SELECT count(*), sum(length(item)) FROM string_to_table(repeat('a rather long piece;', 20000), ';') item;
--> count int8 | sum int8
--> 20001 | 380000
SELECT regexp_split_to_table('a', 'a', 'g');
--> error 22023
SELECT n, hashtext(t), hashtextextended(t, 0), hashtextextended(t, -7) FROM generate_series(0, 26) n, left('the quick brown fox jumps é', -n) t ORDER BY n;
--> n int4 | hashtext int4 | hashtextextended int8 | hashtextextended int8
--> 0 | -1477818771 | -6939563903564495251 | 7897695672827216937
--> 1 | -805606539 | -2898813388975281291 | 5887568802280585694
--> 2 | 84238858 | 6931113687160021514 | 9054532035345318999
--> 3 | 1714565059 | 3717288698844426179 | 4893719943667050870
--> 4 | 1822420587 | 1973960885095362155 | 1200492455864078038
--> 5 | -577128545 | 180991214061467551 | -7410382921436636304
--> 6 | 177345300 | 1534525432023618324 | -2478801305149195750
--> 7 | -788383395 | 1321335228853270877 | -785934311387874662
--> 8 | -716906088 | -5837659518682209896 | 7408754263018752159
--> 9 | 1943249779 | -7852856955829509261 | 1875538397147012231
--> 10 | -1195212318 | 4378984968307769826 | -2117222868068342944
--> 11 | -1108778844 | 5607407419629592740 | 6084980161722366615
--> 12 | -699650311 | -7098276748398416135 | -6731156861148891791
--> 13 | 1844197808 | -7321833551707752016 | 2058257473016615930
--> 14 | 46570034 | 8874471081575356978 | 1513359386952878430
--> 15 | 1889281494 | -5123255151643318826 | 1808198471250039317
--> 16 | -1908858520 | 7682751335837016424 | 1401607645924952615
--> 17 | 1889871343 | -1849078621283211793 | 5089542681881764143
--> 18 | -1729394027 | -744539420078929259 | 2202907263650533156
--> 19 | -1094783329 | -2787860562804019553 | -1377710739625910889
--> 20 | -1628164279 | 9152116406072127305 | 9212942782587304837
--> 21 | 1697403352 | -2413607138587029032 | 2773794777887926199
--> 22 | 1149411084 | -2448769718559793396 | 4947849364977981831
--> 23 | 7913492 | 6850303757150371860 | -7620582780435336901
--> 24 | 600074762 | -7279885857207326198 | -4193260444836148042
--> 25 | -1444241630 | -260480641141137630 | 8284520465434545810
--> 26 | -1881210152 | 4275320112252125912 | 2286676510889154426
SELECT hashint2(-3::int2), hashint4(42), hashint4(-42), hashint8(-42), hashint8(1234567890123), hashint8(-1234567890123), hashint4extended(42, 5), hashint8extended(-1234567890123, 1234567890123);
--> hashint2 int4 | hashint4 int4 | hashint4 int4 | hashint8 int4 | hashint8 int4 | hashint8 int4 | hashint4extended int8 | hashint8extended int8
--> -1044245375 | 1509752520 | -487492805 | -487492805 | 952082253 | -1005977386 | 9184512350119137053 | 8759611317163811809
SELECT pg_try_advisory_xact_lock(hashtext('job'));
--> pg_try_advisory_xact_lock bool
--> t
SELECT a ~<~ b, a ~<=~ b, a ~>=~ b, a ~>~ b FROM (VALUES (1, 'Z', 'a'), (2, 'a', 'a'), (3, 'é', 'z'), (4, NULL, 'a')) v (n, a, b) ORDER BY n;
--> ?column? bool | ?column? bool | ?column? bool | ?column? bool
--> t | t | f | f
--> f | t | t | f
--> f | f | t | t
--> NULL | NULL | NULL | NULL
