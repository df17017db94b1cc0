-- Window functions and frames, with ties and nulls.
CREATE TABLE laps (id int PRIMARY KEY, crew text, day date, secs int, fee numeric(6,2));
--> ok 0
INSERT INTO laps VALUES (1, 'red', '2025-05-01', 61, 1.50), (2, 'red', '2025-05-02', 58, 2.00), (3, 'red', '2025-05-02', 58, NULL),
  (4, 'red', '2025-05-06', 70, 0.25);
--> ok 4
INSERT INTO laps VALUES (5, 'blue', '2025-05-01', NULL, 4.00), (6, 'blue', '2025-05-03', 64, 1.00), (7, NULL, '2025-05-09', 59, 3.10);
--> ok 3

-- Ranks.
SELECT id, row_number() OVER (ORDER BY secs, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w
  FROM laps WINDOW w AS (ORDER BY secs);
--> id int4 | row_number int8 | rank int8 | dense_rank int8 | percent_rank float8 | cume_dist float8
--> 1 | 4 | 4 | 3 | 0.5 | 0.5714285714285714
--> 2 | 1 | 1 | 1 | 0 | 0.2857142857142857
--> 3 | 2 | 1 | 1 | 0 | 0.2857142857142857
--> 4 | 6 | 6 | 5 | 0.8333333333333334 | 0.8571428571428571
--> 5 | 7 | 7 | 6 | 1 | 1
--> 6 | 5 | 5 | 4 | 0.6666666666666666 | 0.7142857142857143
--> 7 | 3 | 3 | 2 | 0.3333333333333333 | 0.42857142857142855
SELECT id, rank() OVER (PARTITION BY crew ORDER BY secs DESC), ntile(3) OVER (ORDER BY id) FROM laps;
--> id int4 | rank int8 | ntile int4
--> 1 | 2 | 1
--> 2 | 3 | 1
--> 3 | 3 | 1
--> 4 | 1 | 2
--> 5 | 1 | 2
--> 6 | 2 | 3
--> 7 | 1 | 3
SELECT crew, id FROM (SELECT *, row_number() OVER (PARTITION BY crew ORDER BY secs, id) AS place FROM laps) r WHERE place = 1;
--> crew text | id int4
--> NULL | 7
--> blue | 6
--> red | 2

-- Other rows' values.
SELECT id, lag(secs) OVER w, lead(secs, 2, -1) OVER w, lag(fee, 1, 0) OVER w, day - lag(day) OVER w AS gap
  FROM laps WINDOW w AS (PARTITION BY crew ORDER BY id);
--> id int4 | lag int4 | lead int4 | lag numeric | gap int4
--> 1 | NULL | 58 | 0 | NULL
--> 2 | 61 | 70 | 1.50 | 1
--> 3 | 58 | -1 | 2.00 | 0
--> 4 | 58 | -1 | NULL | 4
--> 5 | NULL | -1 | 0 | NULL
--> 6 | NULL | -1 | 4.00 | 2
--> 7 | NULL | -1 | 0 | NULL
SELECT id, first_value(id) OVER w, last_value(id) OVER w, nth_value(id, 2) OVER w FROM laps WINDOW w AS (PARTITION BY crew ORDER BY id);
--> id int4 | first_value int4 | last_value int4 | nth_value int4
--> 1 | 1 | 1 | NULL
--> 2 | 1 | 2 | 2
--> 3 | 1 | 3 | 2
--> 4 | 1 | 4 | 2
--> 5 | 5 | 5 | NULL
--> 6 | 5 | 6 | 6
--> 7 | 7 | 7 | NULL

-- The default frame takes in the current row's peers.
SELECT id, sum(secs) OVER (ORDER BY day), count(*) OVER (), avg(fee) OVER (PARTITION BY crew) FROM laps;
--> id int4 | sum int8 | count int8 | avg numeric
--> 1 | 61 | 7 | 1.25000000000000000000
--> 2 | 177 | 7 | 1.25000000000000000000
--> 3 | 177 | 7 | 1.25000000000000000000
--> 4 | 311 | 7 | 1.25000000000000000000
--> 5 | 61 | 7 | 2.5000000000000000
--> 6 | 241 | 7 | 2.5000000000000000
--> 7 | 370 | 7 | 3.1000000000000000
SELECT id, round(100 * fee / sum(fee) OVER (), 1) AS share, count(*) FILTER (WHERE secs < 60) OVER (ORDER BY id) FROM laps;
--> id int4 | share numeric | count int8
--> 1 | 12.7 | 0
--> 2 | 16.9 | 1
--> 3 | NULL | 2
--> 4 | 2.1 | 2
--> 5 | 33.8 | 2
--> 6 | 8.4 | 2
--> 7 | 26.2 | 3

-- Frames, empty ones too.
SELECT id, sum(fee) OVER w, min(secs) OVER w, avg(secs) OVER w FROM laps WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING);
--> id int4 | sum numeric | min int4 | avg numeric
--> 1 | 3.50 | 58 | 59.5000000000000000
--> 2 | 3.50 | 58 | 59.0000000000000000
--> 3 | 2.25 | 58 | 62.0000000000000000
--> 4 | 4.25 | 58 | 64.0000000000000000
--> 5 | 5.25 | 64 | 67.0000000000000000
--> 6 | 8.10 | 59 | 61.5000000000000000
--> 7 | 4.10 | 59 | 61.5000000000000000
SELECT id, sum(secs) OVER w, count(*) OVER w, first_value(id) OVER w FROM laps WINDOW w AS (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING);
--> id int4 | sum int8 | count int8 | first_value int4
--> 1 | 128 | 2 | 3
--> 2 | 70 | 2 | 4
--> 3 | 64 | 2 | 5
--> 4 | 123 | 2 | 6
--> 5 | 59 | 1 | 7
--> 6 | NULL | 0 | NULL
--> 7 | NULL | 0 | NULL
SELECT id, max(secs) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM laps;
--> id int4 | max int4
--> 1 | 70
--> 2 | 70
--> 3 | 70
--> 4 | 70
--> 5 | 64
--> 6 | 64
--> 7 | 59
SELECT id, count(*) OVER (ORDER BY secs RANGE BETWEEN 3 PRECEDING AND CURRENT ROW) AS up,
  count(*) OVER (ORDER BY secs DESC RANGE BETWEEN 3 PRECEDING AND 1 FOLLOWING) AS down FROM laps;
--> id int4 | up int8 | down int8
--> 1 | 4 | 2
--> 2 | 2 | 4
--> 3 | 2 | 4
--> 4 | 1 | 1
--> 5 | 1 | 1
--> 6 | 2 | 1
--> 7 | 3 | 4
SELECT id, sum(fee) OVER (ORDER BY day RANGE interval '2 days' PRECEDING) FROM laps;
--> id int4 | sum numeric
--> 1 | 5.50
--> 2 | 7.50
--> 3 | 7.50
--> 4 | 0.25
--> 5 | 5.50
--> 6 | 8.50
--> 7 | 3.10
SELECT id, count(*) OVER (ORDER BY day GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM laps;
--> id int4 | count int8
--> 1 | 2
--> 2 | 4
--> 3 | 4
--> 4 | 2
--> 5 | 2
--> 6 | 3
--> 7 | 2

-- A window sees the rows before an outer filter or limit, and after grouping.
SELECT * FROM (SELECT id, sum(id) OVER (ORDER BY id) FROM laps) s WHERE id > 5;
--> id int4 | sum int8
--> 6 | 21
--> 7 | 28
SELECT id, count(*) OVER () FROM laps ORDER BY id LIMIT 2;
--> id int4 | count int8
--> 1 | 7
--> 2 | 7
SELECT crew, sum(secs), rank() OVER (ORDER BY sum(secs) DESC), sum(sum(secs)) OVER () AS everyone FROM laps GROUP BY crew;
--> crew text | sum int8 | rank int8 | everyone numeric
--> NULL | 59 | 3 | 370
--> blue | 64 | 2 | 370
--> red | 247 | 1 | 370
SELECT DISTINCT crew, count(*) OVER (PARTITION BY crew) FROM laps;
--> crew text | count int8
--> NULL | 1
--> blue | 2
--> red | 4
SELECT id FROM laps ORDER BY rank() OVER (ORDER BY fee DESC) LIMIT 3;
--> id int4
--> 3
--> 5
--> 7
SELECT max(s), sum(l) FROM (SELECT sum(n) OVER (PARTITION BY n % 2 ORDER BY n ROWS 99 PRECEDING) AS s, lag(n) OVER (ORDER BY n) AS l
  FROM generate_series(1, 20000) n) x;
--> max int8 | sum int8
--> 1990100 | 199990000

SELECT id FROM laps WHERE rank() OVER () = 1;
--> error 42P20
SELECT rank() FROM laps;
--> error 42809
SELECT sum(id) OVER missing FROM laps;
--> error 42704
SELECT sum(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM laps;
--> error 22013
SELECT ntile(0) OVER () FROM laps;
--> error 22014
