-- Arrays, enums and the rarer types: as stored, sorted, grouped, joined and looked up.
CREATE TYPE size AS ENUM ('small', 'large');
--> ok 0
CREATE TABLE parcel (
  id int, tags text[], weights numeric(4,1)[], codes char(3)[], size size, sizes size[], due timetz(0),
  wait interval day to minute, doc jsonb) /*fulmar WITH (sort_by = 'tags, size') */;
--> ok 0
INSERT INTO parcel VALUES
  (1, '{b,"a b",NULL,"null",""}', '{1.25,NaN}', '{a}', 'large', '{large,small}', '12:00:00.6+02', '1 day 02:03:04', '1.0'),
  (2, '{}', '[0:1]={1,2}', '{"a  "}', 'small', '{}', '10:00:01+00', '90', '1'),
  (3, '{{b},{a}}', '{1,2}', '{abc,NULL}', 'large', '{NULL}', '00:00-09:30', '-1.5 days', '{"a": [1]}');
--> ok 3
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
--> ok 0
COPY parcel (id, tags, size, sizes, due) FROM STDIN;
4	{b,a}	medium	{medium}	24:00+15:59:59
5	{b,a}	\N	\N	\N
\.
--> ok 2
SELECT * FROM parcel ORDER BY id;
--> id int4 | tags _text | weights _numeric | codes _bpchar | size size | sizes _size | due timetz | wait interval | doc jsonb
--> 1 | {b,"a b",NULL,"null",""} | {1.3,NaN} | {"a  "} | large | {large,small} | 12:00:01+02 | 1 day 02:03:00 | 1.0
--> 2 | {} | [0:1]={1.0,2.0} | {"a  "} | small | {} | 10:00:01+00 | 01:30:00 | 1
--> 3 | {{b},{a}} | {1.0,2.0} | {abc,NULL} | large | {NULL} | 00:00:00-09:30 | -1 days -12:00:00 | {"a": [1]}
--> 4 | {b,a} | NULL | NULL | medium | {medium} | 24:00:00+15:59:59 | NULL | NULL
--> 5 | {b,a} | NULL | NULL | NULL | NULL | NULL | NULL | NULL
SELECT array_agg(id ORDER BY tags, id), array_agg(id ORDER BY weights DESC, id), array_agg(id ORDER BY size, id),
  array_agg(id ORDER BY sizes, id), array_agg(id ORDER BY due, id), array_agg(id ORDER BY ROW(doc, -id)) FROM parcel;
--> array_agg _int4 | array_agg _int4 | array_agg _int4 | array_agg _int4 | array_agg _int4 | array_agg _int4
--> {2,4,5,3,1} | {4,5,1,3,2} | {2,4,1,3,5} | {2,4,1,3,5} | {4,3,1,2,5} | {2,1,3,5,4}
SELECT min(tags), max(weights), min(size), max(sizes), max(due), count(DISTINCT codes), count(DISTINCT doc),
  count(DISTINCT ROW(tags, size IS NULL)) FROM parcel;
--> min _text | max _numeric | min size | max _size | max timetz | count int8 | count int8 | count int8
--> {} | {1.3,NaN} | small | {NULL} | 10:00:01+00 | 2 | 2 | 5
SELECT tags, count(*) FROM parcel GROUP BY tags ORDER BY tags;
--> tags _text | count int8
--> {} | 1
--> {b,a} | 2
--> {{b},{a}} | 1
--> {b,"a b",NULL,"null",""} | 1
SELECT a.id, b.id FROM parcel a JOIN parcel b ON a.codes = b.codes AND a.doc = b.doc AND a.id < b.id;
--> id int4 | id int4
--> 1 | 2
SELECT id FROM parcel WHERE tags = '{b,a}' AND size > 'small';
--> id int4
--> 4
SELECT id FROM parcel WHERE tags > '{b}' AND weights <> '{1,2}' ORDER BY id;
--> id int4
--> 1
SELECT ROW(size, sizes, tags), size::text, sizes::text[], enum_range(size, NULL) FROM parcel WHERE id = 1;
--> row record | size text | sizes _text | enum_range _size
--> (large,"{large,small}","{b,""a b"",NULL,""null"",""""}") | large | {large,small} | {large}
SELECT enum_first(NULL::size), enum_last(NULL::size), enum_range(NULL::size), 'medium'::text::size < 'large';
--> enum_first size | enum_last size | enum_range _size | ?column? bool
--> small | large | {small,medium,large} | t
COPY (SELECT tags, sizes FROM parcel ORDER BY id LIMIT 2) TO STDOUT (FORMAT csv);
--> ["{b,""a b"",NULL,""null"",""""}","{large,small}"]
--> [{},{}]
INSERT INTO parcel (size) VALUES ('huge');
--> error 22P02
INSERT INTO parcel (weights) VALUES ('{1000}');
--> error 22003
INSERT INTO parcel (codes) VALUES ('{abcd}');
--> error 22001
SELECT size + 1 FROM parcel;
--> error 42883
SELECT size::int FROM parcel;
--> error 42846

-- Keys.
CREATE TABLE route (stops numeric[], size size, PRIMARY KEY (stops, size));
--> ok 0
INSERT INTO route VALUES ('{1.0}', 'small'), ('[2:2]={1}', 'small'), ('{1,NULL}', 'large');
--> ok 3
INSERT INTO route VALUES ('{1.00}', 'small');
--> error 23505
SELECT * FROM route WHERE stops = '{1,NULL}' AND size = 'large';
--> stops _numeric | size size
--> {1,NULL} | large
CREATE TABLE bad (doc json PRIMARY KEY);
--> error 42704
CREATE TABLE bad (r record);
--> error 42P16
CREATE TABLE bad AS SELECT ROW(1, 2) AS r;
--> error 42P16
SELECT '{}'::json[] AS j ORDER BY j;
--> error 42883

-- Array literals.
SELECT ' { a b , "c\"" , \ d\ , NuLL, N\ULL } '::text[], '[-1:0][2]={{1,2},{3,4}}'::int ARRAY, '{{},{}}'::int[3][3],
  '{1.5}'::numeric[]::int[], '{abc}'::text[]::varchar(2)[], '1 2'::int2vector, '1 2'::oidvector::oid[];
--> text _text | int4 _int4 | int4 _int4 | int4 _int4 | varchar _varchar | int2vector int2vector | oid _oid
--> {"a b","c\""," d ",NULL,"NULL"} | [-1:0][1:2]={{1,2},{3,4}} | {} | {2} | {ab} | 1 2 | [0:1]={1,2}
SELECT '{1,}'::int[];
--> error 22P02
SELECT '{{1},{2,3}}'::int[];
--> error 22P02
SELECT '{{1},2}'::int[];
--> error 22P02
SELECT '[1:3]={1}'::int[];
--> error 22P02
SELECT '[2:1]={}'::int[];
--> error 2202E
SELECT '{{{{{{{1}}}}}}}'::int[];
--> error 54000
SELECT '[2147483647:2147483647]={1}'::int[];
--> error 54000
SELECT '(1,2)'::record;
--> error 0A000

-- Fields of intervals, and times with a zone.
SELECT interval '14' year, interval '1-2' year, interval '1 2' day to hour, interval '1:30' minute to second,
  interval(1) '1.25', interval '1 day 1.999 s'::interval second(2), '90'::text::interval minute;
--> interval interval | interval interval | interval interval | interval interval | interval interval | interval interval | interval interval
--> 14 years | 1 year | 1 day 02:00:00 | 00:01:30 | 00:00:01.3 | 1 day 00:00:02 | 00:01:00
SET TIME ZONE 'Asia/Kathmandu';
--> ok 0
SELECT timetz '23:30+02' + interval '1 hour', date '2024-01-01' + timetz '01:00+02', timetz '01:00+02' AT TIME ZONE 'UTC',
  timetz '01:00', time '01:00'::timetz, timestamptz '2024-01-01Z'::timetz, timetz '01:00+02'::time,
  extract(epoch FROM timetz '01:00+02'), extract(timezone_minute FROM timetz '01:00-02:30');
--> ?column? timetz | ?column? timestamptz | timezone timetz | timetz timetz | timetz timetz | timetz timetz | time time | extract numeric | extract numeric
--> 00:30:00+02 | 2024-01-01 04:45:00+05:45 | 23:00:00+00 | 01:00:00+05:45 | 01:00:00+05:45 | 05:45:00+05:45 | 01:00:00 | -3600.000000 | -30
RESET TIME ZONE;
--> ok 0
SELECT '(1,2)'::tid, '1a/FF'::pg_lsn, '4294967295'::xid, '7'::xid8::xid, 0::regtype, 0::regoper, 23::regtype::oid;
--> tid tid | pg_lsn pg_lsn | xid xid | xid xid | regtype regtype | regoper regoper | oid oid
--> (1,2) | 1A/FF | 4294967295 | 7 | - | 0 | 23

-- Functions.
SELECT to_char(1234.5, '9.99EEEE'), to_char(12.345, '99V99'), to_char(1987, 'FMRN'), to_number('1,234.5-', '9G999D9S'),
  to_number('xiv', 'RN'), to_date('21 07 2', 'CC YY W'), to_timestamp('1.987', 'SS.FF1') - to_timestamp('0', 'SS');
--> to_char text | to_char text | to_char text | to_number numeric | to_number numeric | to_date date | ?column? interval
--> ' 1.23e+03' | ' 1235' | MCMLXXXVII | -1234.5 | 14 | 2007-01-08 | 00:00:02
SELECT asind(0.5), acosd(-0.5), atan2d(1, -1), tand(135), cotd(45), round(erf(1)::numeric, 9), gamma(5),
  random(1.50, 1.50);
--> asind float8 | acosd float8 | atan2d float8 | tand float8 | cotd float8 | round numeric | gamma float8 | random numeric
--> 30 | 120 | 135 | -1 | 1 | 0.842700793 | 24 | 1.50
SELECT crc32('abc'), crc32c('abc'), bit_count('\xf1'::bytea), set_bit('\x00'::bytea, 7, 1), btrim('aba'::bytea, 'a'),
  convert_to('é', 'LATIN1'), unistr('\0061\+01F600\uD83D\uDE00\\'), length(normalize('é', NFD)), 'ﬁ' IS NFKC NORMALIZED;
--> crc32 int8 | crc32c int8 | bit_count int8 | set_bit bytea | btrim bytea | convert_to bytea | unistr text | length int4 | is_normalized bool
--> 891568578 | 910901175 | 5 | \x80 | \x62 | \xe9 | a😀😀\ | 2 | f
SELECT uuid_extract_version(uuidv7()), uuidv7() < uuidv7(),
  uuid_extract_timestamp('017f22e2-79b0-7cc3-98c4-dc0c0c07398f');
--> uuid_extract_version int2 | ?column? bool | uuid_extract_timestamp timestamptz
--> 7 | t | 2022-02-22 19:22:22+00
DROP TABLE parcel, route;
--> ok 0
DROP TYPE size;
--> ok 0
