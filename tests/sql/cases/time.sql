-- Dates, times, intervals and time zones.
CREATE TABLE ev (id int, d date, t time, ts timestamp, tz timestamptz, span interval);
--> ok 0
INSERT INTO ev VALUES (1, '2024-01-31', '23:59:59.999999', '2024-03-10 02:30', '2024-03-10 06:59:59.5+00', '1 mon 2 days 03:04:05.5'),
  (2, '2024-02-29', '00:00', '2024-11-03 01:30', '2024-11-03 05:30+00', '-36 hours');
--> ok 2
INSERT INTO ev VALUES (3, '0044-03-15 BC', '24:00', '1969-12-31 23:59:59.25', '2024-12-30 23:00-05', '1 year'),
  (4, 'infinity', NULL, '-infinity', 'infinity', NULL);
--> ok 2
SELECT * FROM ev ORDER BY id;
--> id int4 | d date | t time | ts timestamp | tz timestamptz | span interval
--> 1 | 2024-01-31 | 23:59:59.999999 | 2024-03-10 02:30:00 | 2024-03-10 06:59:59.5+00 | 1 mon 2 days 03:04:05.5
--> 2 | 2024-02-29 | 00:00:00 | 2024-11-03 01:30:00 | 2024-11-03 05:30:00+00 | -36:00:00
--> 3 | 0044-03-15 BC | 24:00:00 | 1969-12-31 23:59:59.25 | 2024-12-31 04:00:00+00 | 1 year
--> 4 | infinity | NULL | -infinity | infinity | NULL

-- Arithmetic.
SELECT d + 1, d + interval '1 month', d - date '2024-01-01', ts + span, span * 1.5, -span, t + interval '1 hour' FROM ev WHERE id < 3;
--> ?column? date | ?column? timestamp | ?column? int4 | ?column? timestamp | ?column? interval | ?column? interval | ?column? time
--> 2024-02-01 | 2024-02-29 00:00:00 | 30 | 2024-04-12 05:34:05.5 | 1 mon 18 days 04:36:08.25 | -1 mons -2 days -03:04:05.5 | 00:59:59.999999
--> 2024-03-01 | 2024-03-29 00:00:00 | 59 | 2024-11-01 13:30:00 | -54:00:00 | 36:00:00 | 01:00:00
SELECT timestamp '2024-03-01' - timestamp '2023-12-25 18:00', age(date '2024-03-01', date '2023-01-31'), justify_hours(interval '50 hours');
--> ?column? interval | age interval | justify_hours interval
--> 66 days 06:00:00 | 1 year 1 mon 1 day | 2 days 02:00:00
SELECT min(d), max(ts), max(tz), sum(span), avg(span) FROM ev;
--> min date | max timestamp | max timestamptz | sum interval | avg interval
--> 0044-03-15 BC | 2024-11-03 01:30:00 | infinity | 1 year 1 mon 2 days -32:55:54.5 | 4 mons 10 days 05:01:21.833333
SELECT d::date FROM generate_series(date '2024-01-31', date '2024-04-30', interval '1 month') d;
--> d date
--> 2024-01-31
--> 2024-02-29
--> 2024-03-29
--> 2024-04-29

-- Fields.
SELECT id, extract(year FROM d), extract(dow FROM d), extract(second FROM ts), extract(epoch FROM tz), date_part('week', tz) FROM ev WHERE id < 4;
--> id int4 | extract numeric | extract numeric | extract numeric | extract numeric | date_part float8
--> 1 | 2024 | 3 | 0.000000 | 1710053999.500000 | 10
--> 2 | 2024 | 4 | 0.000000 | 1730611800.000000 | 44
--> 3 | -44 | 5 | 59.250000 | 1735617600.000000 | 1
SELECT extract(isoyear FROM date '2024-12-30'), extract(quarter FROM date '2024-12-30'), extract(epoch FROM interval '1 day 1 sec');
--> extract numeric | extract numeric | extract numeric
--> 2025 | 4 | 86401.000000
SELECT id, date_trunc('week', ts), date_trunc('quarter', d), date_trunc('hour', tz) FROM ev WHERE id <> 3;
--> id int4 | date_trunc timestamp | date_trunc timestamptz | date_trunc timestamptz
--> 1 | 2024-03-04 00:00:00 | 2024-01-01 00:00:00+00 | 2024-03-10 06:00:00+00
--> 2 | 2024-10-28 00:00:00 | 2024-01-01 00:00:00+00 | 2024-11-03 05:00:00+00
--> 4 | -infinity | infinity | infinity
SELECT date_bin('15 minutes', timestamp '2024-05-05 10:44:59', timestamp '2000-01-01'), make_date(2024, 2, 29), to_timestamp(1.5);
--> date_bin timestamp | make_date date | to_timestamp timestamptz
--> 2024-05-05 10:30:00 | 2024-02-29 | 1970-01-01 00:00:01.5+00
SELECT to_char(ts, 'YYYY-MM-DD HH24:MI Dy Mon'), to_char(d, 'FMMonth FMDD') FROM ev WHERE id < 3;
--> to_char text | to_char text
--> 2024-03-10 02:30 Sun Mar | January 31
--> 2024-11-03 01:30 Sun Nov | February 29

-- Comparisons across types.
SELECT id FROM ev WHERE d < timestamp '2024-02-29 00:00:01';
--> id int4
--> 1
--> 2
--> 3
SELECT id FROM ev WHERE d = timestamp '2024-02-29 12:00';
--> id int4
SELECT id FROM ev WHERE ts >= date '2024-03-10';
--> id int4
--> 1
--> 2
SELECT id FROM ev WHERE span > '32 days';
--> id int4
--> 1
--> 3

-- Zones: an hour that is skipped and one that comes twice.
SELECT id, tz AT TIME ZONE 'America/New_York', ts AT TIME ZONE 'America/New_York', tz AT TIME ZONE 'Asia/Kathmandu' FROM ev;
--> id int4 | timezone timestamp | timezone timestamptz | timezone timestamp
--> 1 | 2024-03-10 01:59:59.5 | 2024-03-10 07:30:00+00 | 2024-03-10 12:44:59.5
--> 2 | 2024-11-03 01:30:00 | 2024-11-03 06:30:00+00 | 2024-11-03 11:15:00
--> 3 | 2024-12-30 23:00:00 | 1970-01-01 04:59:59.25+00 | 2024-12-31 09:45:00
--> 4 | infinity | -infinity | infinity
SET TimeZone = 'America/New_York';
--> ok 0
SELECT id, tz, tz::date, date_trunc('day', tz), extract(hour FROM tz), ts::timestamptz FROM ev WHERE id < 4;
--> id int4 | tz timestamptz | tz date | date_trunc timestamptz | extract numeric | ts timestamptz
--> 1 | 2024-03-10 01:59:59.5-05 | 2024-03-10 | 2024-03-10 00:00:00-05 | 1 | 2024-03-10 03:30:00-04
--> 2 | 2024-11-03 01:30:00-04 | 2024-11-03 | 2024-11-03 00:00:00-04 | 1 | 2024-11-03 01:30:00-05
--> 3 | 2024-12-30 23:00:00-05 | 2024-12-30 | 2024-12-30 00:00:00-05 | 23 | 1969-12-31 23:59:59.25-05
SELECT tz + interval '1 day' AS day, tz + interval '24 hours' AS hours FROM ev WHERE id < 3;
--> day timestamptz | hours timestamptz
--> 2024-03-11 01:59:59.5-04 | 2024-03-11 02:59:59.5-04
--> 2024-11-04 01:30:00-05 | 2024-11-04 00:30:00-05
SELECT id FROM ev WHERE tz < '2024-12-31';
--> id int4
--> 1
--> 2
--> 3
SELECT id FROM ev WHERE tz::date = '2024-12-30';
--> id int4
--> 3
INSERT INTO ev (id, tz) VALUES (5, '2024-07-01 12:00');
--> ok 1
SHOW TimeZone;
--> TimeZone text
--> America/New_York
SET TimeZone = 'UTC';
--> ok 0
SELECT tz FROM ev WHERE id = 5;
--> tz timestamptz
--> 2024-07-01 16:00:00+00

SELECT '2024-05-01T09:00:00.1234567Z'::timestamptz, '2024-05-01 09:00:00.5'::timestamp(0), 'Jan 8, 1999'::date, 'P1Y2M3DT4H'::interval;
--> timestamptz timestamptz | timestamp timestamp | date date | interval interval
--> 2024-05-01 09:00:00.123457+00 | 2024-05-01 09:00:01 | 1999-01-08 | 1 year 2 mons 3 days 04:00:00
SELECT date '2023-02-29';
--> error 22008
SELECT 'soon'::timestamp;
--> error 22007
SELECT date_trunc('fortnight', ts) FROM ev;
--> error 22023
SELECT tz AT TIME ZONE 'Mars/Olympus' FROM ev;
--> error 22023
SET TimeZone = 'Mars/Olympus';
--> error 22023

-- A day is 23 hours long where the clocks go forward.
SELECT extract(epoch FROM date_add(t, '1 day', 'Europe/Oslo') - t) AS ahead,
       extract(epoch FROM t - date_subtract(t, '1 month', 'America/New_York')) AS back
FROM (VALUES (timestamptz '2025-03-29 12:00+00')) v (t);
--> ahead numeric | back numeric
--> 82800.000000 | 2502000.000000
