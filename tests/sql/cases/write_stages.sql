-- Writes within WITH, and queries that lock rows.
CREATE TABLE jobs (id int PRIMARY KEY, queue text, state text DEFAULT 'new');
--> ok 0
INSERT INTO jobs SELECT g, CASE WHEN g % 2 = 0 THEN 'even' ELSE 'odd' END FROM generate_series(1, 8) g;
--> ok 8
CREATE TABLE done (id int, note text);
--> ok 0

WITH gone AS (DELETE FROM jobs WHERE id > 6 RETURNING id) INSERT INTO done SELECT id, 'moved' FROM gone RETURNING *;
--> id int4 | note text
--> 7 | moved
--> 8 | moved
WITH one AS (SELECT 1 AS id) UPDATE jobs SET state = 'seen' FROM one WHERE jobs.id = one.id;
--> ok 1
WITH one AS (SELECT 7 AS id) DELETE FROM done WHERE id IN (TABLE one) RETURNING (SELECT id + 1 FROM one);
--> ?column? int4
--> 8
WITH unread AS (SELECT 1 / 0) INSERT INTO done DEFAULT VALUES;
--> ok 1

-- Every part reads the tables as they were, and a write runs to its end whether or not it is read.
WITH added AS (INSERT INTO done VALUES (20, 'a'), (21, 'b') RETURNING id) SELECT (SELECT count(*) FROM done), id > 0 FROM added LIMIT 1;
--> count int8 | ?column? bool
--> 2 | t
WITH added AS (INSERT INTO done VALUES (22, 'c')), gone AS (DELETE FROM done WHERE id >= 21) SELECT count(*) FROM done;
--> count int8
--> 4
SELECT * FROM done;
--> id int4 | note text
--> 20 | a
--> 22 | c
--> 8 | moved
--> NULL | NULL
WITH changed (n, was) AS (UPDATE jobs SET state = 'old' WHERE id <= 2 RETURNING id, old.state)
  SELECT a.n, b.was, jobs.state FROM changed a JOIN changed b USING (n) JOIN jobs ON id = n ORDER BY 1;
--> n int4 | was text | state text
--> 1 | seen | seen
--> 2 | new | new
WITH first AS (UPDATE jobs SET state = 'first' WHERE id = 3 RETURNING id)
  UPDATE jobs SET state = 'second' WHERE id = 4 OR id IN (TABLE first) RETURNING id;
--> id int4
--> 4
WITH gone AS (DELETE FROM jobs WHERE id = 6 RETURNING *) INSERT INTO jobs SELECT id, queue, 'back' FROM gone;
--> ok 1
WITH w AS (WITH five AS (SELECT 5) UPDATE jobs SET state = 'five' WHERE id = (TABLE five) RETURNING state) TABLE w;
--> state text
--> five
SELECT * FROM jobs;
--> id int4 | queue text | state text
--> 1 | odd | old
--> 2 | even | old
--> 3 | odd | first
--> 4 | even | second
--> 5 | odd | five
--> 6 | even | back

-- A query that several parts read is evaluated once.
WITH drawn AS (SELECT random()::text AS note), a AS (INSERT INTO done SELECT 30, note FROM drawn), b AS (INSERT INTO done SELECT 31, note FROM drawn)
  SELECT count(*) FROM drawn;
--> count int8
--> 1
SELECT count(*), count(DISTINCT note) FROM done WHERE id >= 30;
--> count int8 | count int8
--> 2 | 1
WITH added AS (INSERT INTO done VALUES (40) RETURNING id) INSERT INTO jobs SELECT 1 FROM added;
--> error 23505
SELECT count(*) FROM done WHERE id = 40;
--> count int8
--> 0

COPY (DELETE FROM done WHERE id = 20 RETURNING note, id) TO STDOUT (FORMAT csv, HEADER);
--> [note,id]
--> [a,20]
COPY (DELETE FROM done) TO STDOUT;
--> error 0A000
WITH gone AS (DELETE FROM done) SELECT * FROM gone;
--> error 0A000
SELECT * FROM (WITH gone AS (DELETE FROM done RETURNING *) SELECT * FROM gone) s;
--> error 0A000
WITH a AS (DELETE FROM done), a AS (SELECT 1) SELECT 1;
--> error 42712

-- Locking clauses.
SELECT * FROM jobs WHERE id = 1 FOR UPDATE;
--> id int4 | queue text | state text
--> 1 | odd | old
SELECT id, 'x' AS tag FROM jobs ORDER BY id DESC LIMIT 2 OFFSET 1 FOR NO KEY UPDATE NOWAIT;
--> id int4 | tag text
--> 5 | x
--> 4 | x
SELECT id FROM jobs ORDER BY id FOR KEY SHARE SKIP LOCKED LIMIT 2;
--> id int4
--> 1
--> 2
SELECT j.id, d.id FROM jobs j JOIN done d ON d.id = j.id + 2 FOR SHARE OF j, d FOR UPDATE OF d;
--> id int4 | id int4
--> 6 | 8
SELECT j.id, d.note FROM jobs j LEFT JOIN done d ON d.id = j.id + 2 WHERE j.id > 4 FOR UPDATE OF j;
--> id int4 | note text
--> 5 | NULL
--> 6 | moved
SELECT n FROM (SELECT id * 2 AS n FROM jobs) s WHERE n < 5 FOR UPDATE;
--> n int4
--> 2
--> 4
SELECT count(*) FROM (SELECT FROM jobs FOR SHARE) s;
--> count int8
--> 6
(SELECT id FROM jobs WHERE id = 2) FOR UPDATE;
--> id int4
--> 2
SELECT 1 FOR UPDATE;
--> ?column? int4
--> 1
SELECT id FROM jobs WHERE id = 2 FOR READ ONLY;
--> id int4
--> 2
SELECT substring(queue FOR share) FROM jobs, (SELECT 2 AS share) s WHERE id = 1;
--> substring text
--> od
UPDATE jobs SET state = 'taken' WHERE id = (SELECT id FROM jobs WHERE state <> 'old' ORDER BY id FOR UPDATE SKIP LOCKED LIMIT 1) RETURNING id;
--> id int4
--> 3
UPDATE jobs SET state = 'none' WHERE id = (SELECT id FROM jobs WHERE state = 'lost' FOR UPDATE);
--> ok 0
UPDATE jobs SET state = 'many' WHERE id = (SELECT id FROM jobs FOR UPDATE);
--> error 21000
SELECT id FROM jobs WHERE (id, queue) = (SELECT id, queue FROM jobs ORDER BY id DESC LIMIT 1 FOR SHARE)
  OR state = (SELECT state FROM jobs WHERE id = 1 FOR SHARE);
--> id int4
--> 1
--> 2
--> 6
WITH next AS (SELECT id FROM jobs WHERE queue = 'even' ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED)
  DELETE FROM jobs USING next WHERE jobs.id = next.id RETURNING jobs.id;
--> id int4
--> 2
--> 4
SELECT id FROM jobs j WHERE NOT EXISTS (SELECT FROM jobs WHERE queue = j.queue AND id < j.id) FOR UPDATE SKIP LOCKED;
--> id int4
--> 1
--> 6
WITH odd AS (SELECT 'odd' AS queue) SELECT id FROM jobs JOIN odd USING (queue) ORDER BY id FOR UPDATE;
--> id int4
--> 1
--> 3
--> 5
INSERT INTO done SELECT id, 'locked' FROM jobs ORDER BY id FOR UPDATE LIMIT 1 RETURNING *;
--> id int4 | note text
--> 1 | locked

SELECT count(*) FROM jobs FOR UPDATE;
--> error 0A000
SELECT DISTINCT queue FROM jobs FOR UPDATE;
--> error 0A000
SELECT queue FROM jobs GROUP BY 1 FOR SHARE;
--> error 0A000
SELECT rank() OVER () FROM jobs FOR UPDATE;
--> error 0A000
SELECT id FROM jobs UNION SELECT id FROM done FOR UPDATE;
--> error 0A000
SELECT * FROM (SELECT max(id) FROM jobs) s FOR UPDATE;
--> error 0A000
SELECT * FROM jobs LEFT JOIN done USING (id) FOR UPDATE;
--> error 0A000
SELECT * FROM jobs j FOR UPDATE OF jobs;
--> error 42P01
SELECT * FROM jobs FOR UPDATE OF public.jobs;
--> error 42601
SELECT * FROM jobs FOR UPDATE OF;
--> error 42601
SELECT * FROM jobs FOR UPDATE WHERE true;
--> error 42601
BEGIN READ ONLY;
--> ok 0
SELECT * FROM jobs FOR SHARE;
--> error 25006
ROLLBACK;
--> ok 0
