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
