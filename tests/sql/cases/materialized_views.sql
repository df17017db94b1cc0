CREATE TABLE plays (id int PRIMARY KEY, title text, minutes int);
--> ok 0
INSERT INTO plays VALUES (1, 'Dune', 30), (2, 'dune', 45), (3, 'Alien', 10);
--> ok 3
CREATE MATERIALIZED VIEW watched (title, total) /*fulmar WITH (sort_by = 'title') */ AS
SELECT title, sum(minutes) FROM plays GROUP BY title;
--> ok 3
INSERT INTO plays VALUES (4, 'Alien', 5);
--> ok 1
SELECT * FROM watched ORDER BY total;
--> title text | total int8
--> Alien | 10
--> Dune | 30
--> dune | 45
REFRESH MATERIALIZED VIEW watched;
--> ok 0
SELECT * FROM watched ORDER BY total;
--> title text | total int8
--> Alien | 15
--> Dune | 30
--> dune | 45
REFRESH MATERIALIZED VIEW CONCURRENTLY watched;
--> error 55000
CREATE UNIQUE INDEX ON watched (title);
--> ok 0
ALTER TABLE plays RENAME COLUMN minutes TO length;
--> ok 0
ALTER MATERIALIZED VIEW watched RENAME COLUMN total TO minutes;
--> ok 0
DELETE FROM plays WHERE id = 2;
--> ok 1
REFRESH MATERIALIZED VIEW CONCURRENTLY watched;
--> ok 0
SELECT * FROM watched ORDER BY minutes;
--> title text | minutes int8
--> Alien | 15
--> Dune | 30
SELECT hasindexes, ispopulated, definition FROM pg_matviews WHERE matviewname = 'watched';
--> hasindexes bool | ispopulated bool | definition text
--> t | t | ' SELECT title,\n    sum(length) AS minutes\n   FROM plays\n  GROUP BY title;'

-- A refresh that fails or is rolled back leaves the old rows.
CREATE UNIQUE INDEX ON watched (lower(title));
--> ok 0
INSERT INTO plays VALUES (5, 'DUNE', 1);
--> ok 1
REFRESH MATERIALIZED VIEW watched;
--> error 23505
BEGIN;
--> ok 0
DELETE FROM plays WHERE id < 5;
--> ok 3
REFRESH MATERIALIZED VIEW watched;
--> ok 0
TABLE watched;
--> title text | minutes int8
--> DUNE | 1
ROLLBACK;
--> ok 0
SELECT * FROM watched ORDER BY minutes;
--> title text | minutes int8
--> Alien | 15
--> Dune | 30

INSERT INTO watched VALUES ('x', 1);
--> error 42809
UPDATE watched SET minutes = 0;
--> error 42809
DELETE FROM watched;
--> error 42809
TRUNCATE watched;
--> error 42809
DROP TABLE watched;
--> error 42809
DROP VIEW watched;
--> error 42809
DROP TABLE plays;
--> error 2BP01
REFRESH MATERIALIZED VIEW plays;
--> error 0A000
CREATE MATERIALIZED VIEW watched AS SELECT 1;
--> error 42P07
CREATE MATERIALIZED VIEW IF NOT EXISTS watched AS SELECT 1;
--> ok 0

-- One with no data can be built on, as a restore does, but not read.
REFRESH MATERIALIZED VIEW watched WITH NO DATA;
--> ok 0
CREATE VIEW longest AS SELECT max(minutes) FROM watched;
--> ok 0
CREATE MATERIALIZED VIEW kept AS TABLE longest WITH NO DATA;
--> ok 0
TABLE watched;
--> error 55000
TABLE longest;
--> error 55000
REFRESH MATERIALIZED VIEW kept;
--> error 55000
REFRESH MATERIALIZED VIEW CONCURRENTLY watched;
--> error 0A000
DELETE FROM plays WHERE id = 5;
--> ok 1
REFRESH MATERIALIZED VIEW watched;
--> ok 0
REFRESH MATERIALIZED VIEW kept;
--> ok 0
TABLE kept;
--> max int8
--> 30
DROP MATERIALIZED VIEW watched;
--> error 2BP01
DROP MATERIALIZED VIEW watched CASCADE;
--> ok 0
TABLE kept;
--> error 42P01

-- Whoever refreshes it, its functions have only its owner's privileges.
CREATE ROLE mv_owner;
--> ok 0
CREATE SCHEMA mv_own AUTHORIZATION mv_owner;
--> ok 0
CREATE TABLE mv_own.secret AS SELECT 7 AS n;
--> ok 1
SET ROLE mv_owner;
--> ok 0
CREATE FUNCTION mv_own.peek() RETURNS int LANGUAGE sql AS 'SELECT n FROM mv_own.secret';
--> ok 0
CREATE MATERIALIZED VIEW mv_own.peeked AS SELECT mv_own.peek(), current_user AS who WITH NO DATA;
--> ok 0
RESET ROLE;
--> ok 0
REFRESH MATERIALIZED VIEW mv_own.peeked;
--> error 42501
GRANT SELECT ON mv_own.secret TO mv_owner;
--> ok 0
REFRESH MATERIALIZED VIEW mv_own.peeked;
--> ok 0
TABLE mv_own.peeked;
--> peek int4 | who name
--> 7 | mv_owner
DROP SCHEMA mv_own CASCADE;
--> ok 0
DROP ROLE mv_owner;
--> ok 0
