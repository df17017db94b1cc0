-- INSERT … ON CONFLICT.
CREATE TABLE users (id int PRIMARY KEY, email text CONSTRAINT one_email UNIQUE, visits int NOT NULL DEFAULT 0 CONSTRAINT sane CHECK (visits >= 0));
--> ok 0
INSERT INTO users VALUES (1, 'a', 1), (2, 'b', 1), (3, NULL, 1);
--> ok 3

-- DO NOTHING.
INSERT INTO users VALUES (1, 'x'), (4, 'b'), (5, NULL), (6, NULL), (5, 'y'), (7, 'z'), (8, 'z') ON CONFLICT DO NOTHING RETURNING *;
--> id int4 | email text | visits int4
--> 5 | NULL | 0
--> 6 | NULL | 0
--> 7 | z | 0
INSERT INTO users VALUES (1, 'x') ON CONFLICT (id) DO NOTHING;
--> ok 0
INSERT INTO users VALUES (9, 'a') ON CONFLICT (id) DO NOTHING;
--> error 23505
INSERT INTO users VALUES (9, 'a') ON CONFLICT ON CONSTRAINT one_email DO NOTHING;
--> ok 0
INSERT INTO users VALUES (1, 'a', -1) ON CONFLICT DO NOTHING;
--> error 23514
INSERT INTO users VALUES (1, 'a', NULL) ON CONFLICT DO NOTHING;
--> error 23502
CREATE TABLE keyless (n int);
--> ok 0
INSERT INTO keyless VALUES (1), (1) ON CONFLICT DO NOTHING;
--> ok 2

-- DO UPDATE.
INSERT INTO users AS u VALUES (1, 'q', 5), (10, 'j', 5) ON CONFLICT (id) DO UPDATE SET visits = u.visits + excluded.visits
  RETURNING *, old.visits, new.visits, old.id IS NULL AS inserted;
--> id int4 | email text | visits int4 | visits int4 | visits int4 | inserted bool
--> 1 | a | 6 | 1 | 6 | f
--> 10 | j | 5 | NULL | 5 | t
INSERT INTO users VALUES (11, 'b', 4) ON CONFLICT (email) WHERE id > 0 DO UPDATE SET (id, visits) = (excluded.id, DEFAULT) RETURNING *;
--> id int4 | email text | visits int4
--> 11 | b | 0
INSERT INTO users VALUES (1, 'a', 2), (3, 'c', 2) ON CONFLICT (id) DO UPDATE SET visits = excluded.visits
  WHERE excluded.visits > users.visits RETURNING id;
--> id int4
--> 3
INSERT INTO users VALUES (1), (1) ON CONFLICT (id) DO UPDATE SET visits = 0 WHERE false;
--> ok 0
INSERT INTO users VALUES (1), (1) ON CONFLICT (id) DO UPDATE SET visits = 0;
--> error 21000
INSERT INTO users VALUES (30), (30) ON CONFLICT (id) DO UPDATE SET visits = 0 WHERE false;
--> error 21000
INSERT INTO users VALUES (1) ON CONFLICT (id) DO UPDATE SET visits = -1;
--> error 23514
INSERT INTO users VALUES (1) ON CONFLICT (id) DO UPDATE SET email = 'b';
--> error 23505
INSERT INTO users VALUES (10), (10) ON CONFLICT (id) DO UPDATE SET id = 100 RETURNING id, email;
--> id int4 | email text
--> 10 | NULL
--> 100 | j
INSERT INTO users VALUES (10), (101) ON CONFLICT (id) DO UPDATE SET id = 101;
--> error 21000
SELECT * FROM users;
--> id int4 | email text | visits int4
--> 1 | a | 6
--> 10 | NULL | 0
--> 100 | j | 5
--> 11 | b | 0
--> 3 | NULL | 2
--> 5 | NULL | 0
--> 6 | NULL | 0
--> 7 | z | 0

-- Subqueries see the table as it was.
INSERT INTO users SELECT id, NULL, 1 FROM generate_series(1, 4) id ON CONFLICT (id)
  DO UPDATE SET visits = (SELECT count(*) FROM users u WHERE u.id > excluded.id) WHERE EXISTS (SELECT FROM keyless WHERE n <= users.visits)
  RETURNING id, visits;
--> id int4 | visits int4
--> 1 | 7
--> 2 | 1
--> 3 | 6
--> 4 | 1
WITH bonus AS (SELECT 40 AS n) INSERT INTO users SELECT 1, NULL, n FROM bonus ON CONFLICT (id)
  DO UPDATE SET visits = excluded.visits + (SELECT n FROM bonus) RETURNING visits, (SELECT n FROM bonus);
--> visits int4 | n int4
--> 80 | 40

-- A transaction's own rows conflict too, and its deleted ones do not.
BEGIN;
--> ok 0
INSERT INTO users VALUES (50, NULL, 1) ON CONFLICT (id) DO UPDATE SET visits = users.visits + 1 RETURNING visits;
--> visits int4
--> 1
INSERT INTO users VALUES (50, NULL, 1) ON CONFLICT (id) DO UPDATE SET visits = users.visits + 1 RETURNING visits;
--> visits int4
--> 2
DELETE FROM users WHERE id IN (1, 50);
--> ok 2
INSERT INTO users VALUES (50, 'a', 9), (1, NULL, 9) ON CONFLICT DO NOTHING;
--> ok 2
COMMIT;
--> ok 0
SELECT * FROM users WHERE visits = 9;
--> id int4 | email text | visits int4
--> 1 | NULL | 9
--> 50 | a | 9

-- Keys of several columns, and nulls.
CREATE TABLE counts (a numeric, b text, n int, UNIQUE NULLS NOT DISTINCT (a, b));
--> ok 0
INSERT INTO counts VALUES (1.0, NULL, 1), (NULL, NULL, 1);
--> ok 2
INSERT INTO counts VALUES (1.00, NULL, 1), (NULL, NULL, 1), (1, '', 1) ON CONFLICT (b, a) DO UPDATE SET n = counts.n + 1 RETURNING *;
--> a numeric | b text | n int4
--> 1 | '' | 1
--> 1.0 | NULL | 2
--> NULL | NULL | 2

-- Many rows.
CREATE TABLE totals (k int PRIMARY KEY, n bigint, label text);
--> ok 0
INSERT INTO totals SELECT g * 2, g, 'first' FROM generate_series(1, 6000) g;
--> ok 6000
INSERT INTO totals SELECT g, 1, 'second' FROM generate_series(1, 10000) g ON CONFLICT (k) DO UPDATE SET n = totals.n + excluded.n WHERE totals.k % 10 > 0;
--> ok 9000
INSERT INTO totals SELECT 11000 + g % 9000, 1, 'third' FROM generate_series(1, 10000) g ON CONFLICT DO NOTHING;
--> ok 8499
INSERT INTO totals SELECT g % 9000, 1 FROM generate_series(1, 9001) g ON CONFLICT (k) DO UPDATE SET n = 0;
--> error 21000
SELECT label, count(*), sum(n), sum(k) FROM totals GROUP BY 1;
--> label text | count int8 | sum numeric | sum int8
--> first | 6000 | 18007000 | 36006000
--> second | 5000 | 5000 | 25000000
--> third | 8499 | 8499 | 133734000

-- Mistakes.
INSERT INTO users VALUES (1) ON CONFLICT DO UPDATE SET visits = 1;
--> error 42601
INSERT INTO users VALUES (1) ON CONFLICT (visits) DO NOTHING;
--> error 42P10
INSERT INTO users VALUES (1) ON CONFLICT (id, email) DO NOTHING;
--> error 42P10
INSERT INTO users VALUES (1) ON CONFLICT (lower(email)) DO NOTHING;
--> error 42P10
INSERT INTO users VALUES (1) ON CONFLICT (nope) DO NOTHING;
--> error 42703
INSERT INTO users VALUES (1) ON CONFLICT ON CONSTRAINT nope DO NOTHING;
--> error 42704
INSERT INTO users VALUES (1) ON CONFLICT ON CONSTRAINT sane DO NOTHING;
--> error 42809
INSERT INTO users VALUES (1) ON CONFLICT (id) DO UPDATE SET visits = visits + 1;
--> error 42702
INSERT INTO users VALUES (1) ON CONFLICT (id) DO UPDATE SET visits = 1 RETURNING excluded.id;
--> error 42P01
INSERT INTO users VALUES (users.id);
--> error 42P01

-- A row that the statement's own WITH wrote cannot be updated again. One from an earlier statement can.
CREATE TABLE staged (id int PRIMARY KEY, v int);
--> ok 0
INSERT INTO staged VALUES (3, 0);
--> ok 1
WITH x AS (UPDATE staged SET v = 7 RETURNING id) INSERT INTO staged SELECT * FROM x ON CONFLICT (id) DO UPDATE SET v = 8;
--> error 21000
WITH x AS (INSERT INTO staged VALUES (4) RETURNING id) INSERT INTO staged SELECT * FROM x ON CONFLICT (id) DO UPDATE SET v = 8;
--> error 21000
BEGIN;
--> ok 0
INSERT INTO staged VALUES (5, 0);
--> ok 1
INSERT INTO staged VALUES (5, 0) ON CONFLICT (id) DO UPDATE SET v = 1 RETURNING v;
--> v int4
--> 1
WITH x AS (UPDATE staged SET v = 7 WHERE id = 5 RETURNING id) INSERT INTO staged SELECT * FROM x ON CONFLICT (id) DO UPDATE SET v = 8;
--> error 21000
ROLLBACK;
--> ok 0
