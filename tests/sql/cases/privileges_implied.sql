-- What a statement needs on objects that it reaches without naming them.
CREATE ROLE pi_ann;
--> ok 0
CREATE ROLE pi_bob;
--> ok 0
CREATE SCHEMA pi;
--> ok 0
GRANT ALL ON SCHEMA pi TO PUBLIC;
--> ok 0
SET search_path = pi;
--> ok 0
CREATE TABLE base (id int PRIMARY KEY, n int, note text DEFAULT 'hidden');
--> ok 0
INSERT INTO base VALUES (1, 1, 'private');
--> ok 1
-- A lock through a view takes UPDATE on the view, and its owner's on the table.
CREATE VIEW owned AS SELECT id FROM base;
--> ok 0
CREATE VIEW invoked WITH (security_invoker) AS SELECT id FROM base;
--> ok 0
GRANT SELECT ON owned TO pi_ann, pi_bob;
--> ok 0
GRANT UPDATE ON owned TO pi_bob;
--> ok 0
GRANT SELECT, UPDATE ON invoked TO pi_ann, pi_bob;
--> ok 0
GRANT SELECT (id) ON base TO pi_bob;
--> ok 0
GRANT UPDATE (n) ON base TO pi_ann;
--> ok 0
SET ROLE pi_ann;
--> ok 0
SELECT * FROM owned FOR UPDATE;
--> error 42501
SELECT * FROM (SELECT * FROM owned) s FOR SHARE;
--> error 42501
CREATE VIEW relayed AS SELECT * FROM owned;
--> ok 0
GRANT ALL ON relayed TO pi_bob;
--> ok 0
SET ROLE pi_bob;
--> ok 0
SELECT * FROM owned FOR UPDATE;
--> id int4
--> 1
SELECT * FROM invoked;
--> id int4
--> 1
SELECT * FROM invoked FOR UPDATE;
--> error 42501
SELECT * FROM relayed;
--> id int4
--> 1
SELECT * FROM relayed FOR UPDATE;
--> error 42501
SELECT * FROM owned, base FOR UPDATE;
--> error 42501
-- A conflict's key and the condition of a COPY are read.
RESET ROLE;
--> ok 0
GRANT INSERT (id, n) ON base TO pi_ann, pi_bob;
--> ok 0
SET ROLE pi_ann;
--> ok 0
INSERT INTO base (id, n) VALUES (1, 2) ON CONFLICT DO NOTHING;
--> ok 0
INSERT INTO base (id, n) VALUES (1, 2) ON CONFLICT ON CONSTRAINT base_pkey DO NOTHING;
--> error 42501
INSERT INTO base (id, n) VALUES (1, 2) ON CONFLICT ON CONSTRAINT base_pkey DO UPDATE SET n = 5;
--> error 42501
SET ROLE pi_bob;
--> ok 0
INSERT INTO base (id, n) VALUES (1, 2) ON CONFLICT ON CONSTRAINT base_pkey DO NOTHING;
--> ok 0
COPY base (id, n) FROM STDIN (FORMAT csv) WHERE id > 4;
4,4
5,5
\.
--> ok 1
-- A key's index and a column's sequence are created in the table's schema.
CREATE TABLE mine (n int NOT NULL);
--> ok 0
CREATE UNIQUE INDEX ready ON mine (n);
--> ok 0
CREATE TEMP TABLE passing (n int);
--> ok 0
RESET ROLE;
--> ok 0
REVOKE CREATE ON SCHEMA pi FROM PUBLIC;
--> ok 0
SET ROLE pi_bob;
--> ok 0
ALTER TABLE mine ADD COLUMN s serial;
--> error 42501
ALTER TABLE mine ALTER n ADD GENERATED ALWAYS AS IDENTITY;
--> error 42501
ALTER TABLE mine ADD PRIMARY KEY (n);
--> error 42501
ALTER TABLE mine ADD COLUMN u int UNIQUE;
--> error 42501
ALTER TABLE mine ADD UNIQUE USING INDEX ready;
--> ok 0
ALTER TABLE mine ADD COLUMN plain int, ALTER n TYPE bigint;
--> ok 0
ALTER TABLE passing ADD COLUMN s serial PRIMARY KEY;
--> ok 0
DROP TABLE passing;
--> ok 0
-- Every new column takes USAGE on its type.
RESET ROLE;
--> ok 0
GRANT CREATE ON SCHEMA pi TO PUBLIC;
--> ok 0
CREATE TYPE grade AS ENUM ('low');
--> ok 0
CREATE TABLE graded (g grade);
--> ok 0
CREATE SEQUENCE counter;
--> ok 0
CREATE FUNCTION closed() RETURNS int RETURN 1;
--> ok 0
GRANT SELECT ON graded TO pi_bob;
--> ok 0
REVOKE USAGE ON TYPE grade FROM PUBLIC;
--> ok 0
REVOKE EXECUTE ON FUNCTION closed FROM PUBLIC;
--> ok 0
SET ROLE pi_bob;
--> ok 0
CREATE TABLE a AS SELECT 'low'::grade;
--> error 42501
CREATE TABLE b AS SELECT ARRAY[g] FROM graded WITH NO DATA;
--> error 42501
CREATE VIEW c AS TABLE graded;
--> error 42501
CREATE MATERIALIZED VIEW d AS TABLE graded;
--> error 42501
CREATE TABLE e (LIKE graded);
--> error 42501
CREATE VIEW f AS SELECT g::text FROM graded;
--> ok 0
-- A query that is not run needs nothing.
CREATE TABLE g AS TABLE base;
--> error 42501
CREATE TABLE h AS TABLE base WITH NO DATA;
--> ok 0
CREATE TABLE i AS SELECT closed(), last_value FROM counter WITH NO DATA;
--> ok 0
TABLE h;
--> id int4 | n int4 | note text
RESET ROLE;
--> ok 0
DROP SCHEMA pi CASCADE;
--> ok 0
DROP ROLE pi_ann, pi_bob;
--> ok 0
