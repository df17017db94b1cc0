-- Lookups by key, and scans that skip blocks and tablets: shortcuts that must not change an answer.
CREATE TABLE views (video bigint, day date, country text, n int, PRIMARY KEY (video, day, country));
--> ok 0
INSERT INTO views SELECT v, date '2025-01-01' + d, c, nullif((v * 31 + d * 7) % 50, 0)
  FROM generate_series(0, 298, 2) v, generate_series(0, 19) d, (VALUES ('de'), ('no')) countries(c);
--> ok 6000
INSERT INTO views VALUES (100, '2024-12-31', 'no', 1000), (100, '2025-01-05', 'fi', NULL), (101, '2025-01-01', 'no', 3), (-5, '2025-01-01', '', 4);
--> ok 4

SELECT * FROM views WHERE video = 100 AND day = '2025-01-05' AND country = 'no';
--> video int8 | day date | country text | n int4
--> 100 | 2025-01-05 | no | 28
SELECT country, n FROM views WHERE day = '2025-01-05' AND 100 = video ORDER BY country DESC;
--> country text | n int4
--> no | 28
--> fi | NULL
--> de | 28
SELECT count(*), count(n), sum(n), avg(n), min(day), max(country) FROM views WHERE video = 100;
--> count int8 | count int8 | sum int8 | avg numeric | min date | max text
--> 42 | 39 | 1960 | 50.2564102564102564 | 2024-12-31 | no
SELECT count(*), sum(n) FROM views WHERE video = 103;
--> count int8 | sum int8
--> 0 | NULL
SELECT n FROM views WHERE video = -5;
--> n int4
--> 4
SELECT count(*) FROM views WHERE video = NULL;
--> count int8
--> 0
SELECT count(*) FROM views WHERE video = 100.0;
--> count int8
--> 42
SELECT count(*) FROM views WHERE video = 100.5;
--> count int8
--> 0
SELECT count(*) FROM views WHERE video = 100 AND video = 102;
--> count int8
--> 0
SELECT count(*), sum(n) FROM views WHERE video IN (101, 298, 101, 999);
--> count int8 | sum int8
--> 41 | 883
SELECT sum(n) FROM views WHERE video = 100 AND day > '2024-12-31' AND day <= '2025-01-05';
--> sum int8
--> 140
SELECT count(*) FROM views WHERE video = 100 AND day BETWEEN '2025-01-09' AND '2025-01-02';
--> count int8
--> 0
SELECT count(*) FROM views WHERE video = 100 AND country = 'no' AND n % 2 = 0;
--> count int8
--> 10
SELECT country, sum(n) FROM views WHERE video = 100 GROUP BY country;
--> country text | sum int8
--> de | 480
--> fi | NULL
--> no | 1480
SELECT day, country FROM views WHERE video = 100 ORDER BY day, country LIMIT 3;
--> day date | country text
--> 2024-12-31 | no
--> 2025-01-01 | de
--> 2025-01-01 | no
SELECT day, n FROM views WHERE video = 100 AND country = 'de' ORDER BY day DESC LIMIT 2 OFFSET 1;
--> day date | n int4
--> 2025-01-19 | 26
--> 2025-01-18 | 19
SELECT count(*), min(video), max(video) FROM views WHERE video > 100 AND video < 200;
--> count int8 | min int8 | max int8
--> 1961 | 101 | 198
SELECT count(*) FROM views WHERE n IS NULL;
--> count int8
--> 121
SELECT video, day, country FROM views ORDER BY n DESC NULLS LAST, video, day, country LIMIT 3;
--> video int8 | day date | country text
--> 100 | 2024-12-31 | no
--> 0 | 2025-01-08 | de
--> 0 | 2025-01-08 | no

-- A key is enforced against files, fresh rows and the statement's own rows.
INSERT INTO views VALUES (298, '2025-01-20', 'no', 1);
--> error 23505
INSERT INTO views VALUES (7, '2025-01-01', 'se', 1), (101, '2025-01-01', 'no', 1);
--> error 23505
INSERT INTO views VALUES (7, '2025-01-01', 'se', 1), (7, '2025-01-01', 'se', 2);
--> error 23505
INSERT INTO views VALUES (7, NULL, 'se', 1);
--> error 23502
SELECT count(*) FROM views WHERE video = 7;
--> count int8
--> 0

-- Equal keys that are spelt differently.
CREATE TABLE spellings (n numeric, f float8, c char(3), PRIMARY KEY (n, f, c));
--> ok 0
INSERT INTO spellings VALUES (1.0, 0, 'a'), ('NaN', 'NaN', '');
--> ok 2
INSERT INTO spellings VALUES (1.000, '-0', 'a  ');
--> error 23505
INSERT INTO spellings VALUES ('NaN', 'NaN', ' ');
--> error 23505
SELECT * FROM spellings WHERE n = 1 AND f = '-0' AND c = 'a ';
--> n numeric | f float8 | c bpchar
--> 1.0 | 0 | 'a  '

-- A key that is not the sort order, in a partitioned table.
CREATE TABLE logs (id int PRIMARY KEY, tenant text, ts timestamptz, message text)
  /*fulmar WITH (partition_by = 'tenant, day(ts)', sort_by = 'ts') */;
--> ok 0
INSERT INTO logs SELECT n, 't' || n % 3, timestamptz '2025-06-01 00:00+00' + n * interval '1 minute', 'request ' || n * 7919 % 1000
  FROM generate_series(1, 5000) n;
--> ok 5000
INSERT INTO logs VALUES (0, NULL, NULL, 'lost'), (-1, 't1', '2025-06-01 23:59:59.999999+00', 'late');
--> ok 2
INSERT INTO logs VALUES (4321, 'other', '2030-01-01', 'again');
--> error 23505
SELECT * FROM logs WHERE id = 4321;
--> id int4 | tenant text | ts timestamptz | message text
--> 4321 | t1 | 2025-06-04 00:01:00+00 | request 999
SELECT count(*) FROM logs WHERE ts = '2025-06-02 00:00+00';
--> count int8
--> 1
SELECT count(*), max(ts) FROM logs WHERE tenant = 't1' AND ts < '2025-06-02 00:00+00';
--> count int8 | max timestamptz
--> 481 | 2025-06-01 23:59:59.999999+00
SELECT tenant, count(*) FROM logs WHERE message LIKE '%st 99%' GROUP BY 1;
--> tenant text | count int8
--> t0 | 19
--> t1 | 18
--> t2 | 18
SELECT id FROM logs WHERE tenant IS NULL;
--> id int4
--> 0
SELECT count(*) FROM logs WHERE tenant <> 't0';
--> count int8
--> 3335
SELECT id FROM logs ORDER BY ts DESC LIMIT 3;
--> id int4
--> 0
--> 5000
--> 4999
SELECT count(*), sum(n) FROM logs JOIN views ON video = id WHERE tenant = 't2' AND country = 'no';
--> count int8 | sum int8
--> 1001 | 24503

-- A sort order with duplicates and nulls, in hashed partitions.
CREATE TABLE hits (page int, n int) /*fulmar WITH (sort_by = 'page', partition_by = 'bucket(4, page)') */;
--> ok 0
INSERT INTO hits SELECT nullif(n % 10, 9), n FROM generate_series(1, 3000) n;
--> ok 3000
INSERT INTO hits VALUES (3, -1), (NULL, -2);
--> ok 2
SELECT count(*), sum(n) FROM hits WHERE page = 3;
--> count int8 | sum int8
--> 301 | 449399
SELECT count(*) FROM hits WHERE page = 3::bigint OR page = 4.0;
--> count int8
--> 601
SELECT count(*), min(n) FROM hits WHERE page IS NULL;
--> count int8 | min int4
--> 301 | -2
SELECT count(*) FROM hits WHERE page >= 8;
--> count int8
--> 300
