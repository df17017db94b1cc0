CREATE ROLE pv_owner;
--> ok 0
CREATE ROLE pv_reader;
--> ok 0
CREATE ROLE pv_clerk;
--> ok 0
CREATE ROLE pv_staff;
--> ok 0
CREATE SCHEMA pv AUTHORIZATION pv_owner;
--> ok 0
SET search_path = pv;
--> ok 0
SET ROLE pv_owner;
--> ok 0
CREATE TABLE pay (id int PRIMARY KEY, name text, salary int CHECK (salary > 0));
--> ok 0
CREATE TABLE notes (id serial, n int GENERATED ALWAYS AS IDENTITY, body text);
--> ok 0
INSERT INTO pay VALUES (1, 'ann', 100), (2, 'bob', 200);
--> ok 2
CREATE VIEW names AS SELECT id, name FROM pay;
--> ok 0
CREATE VIEW as_caller WITH (security_invoker) AS SELECT id, salary FROM pay;
--> ok 0
CREATE FUNCTION top_salary() RETURNS int LANGUAGE sql AS 'SELECT max(salary) FROM pv.pay';
--> ok 0
CREATE VIEW by_function AS SELECT top_salary() AS top;
--> ok 0
CREATE MATERIALIZED VIEW totals AS SELECT sum(salary) AS total FROM pay;
--> ok 1
CREATE TYPE grade AS ENUM ('low', 'high');
--> ok 0
-- Without USAGE the schema is not even searched.
SET ROLE pv_reader;
--> ok 0
SELECT * FROM pay;
--> error 42P01
SELECT * FROM pv.pay;
--> error 42501
CREATE TABLE pv.mine (n int);
--> error 42501
CREATE TABLE public.mine (n int);
--> error 42501
CREATE SCHEMA pv_mine;
--> error 42501
SET ROLE pv_owner;
--> ok 0
GRANT USAGE ON SCHEMA pv TO PUBLIC;
--> ok 0
-- A role with no grant reaches the table by no path.
SET ROLE pv_reader;
--> ok 0
SELECT name FROM pay WHERE id = 1;
--> error 42501
SELECT count(*) FROM pay;
--> error 42501
TABLE pay;
--> error 42501
SELECT 1 WHERE EXISTS (SELECT FROM pay);
--> error 42501
WITH rows AS (SELECT * FROM pay) SELECT count(*) FROM rows;
--> error 42501
EXPLAIN SELECT * FROM pay;
--> error 42501
COPY pay TO STDOUT;
--> error 42501
COPY (SELECT * FROM pay) TO STDOUT;
--> error 42501
CREATE TEMP TABLE copied AS SELECT * FROM pay;
--> error 42501
CREATE TEMP TABLE alike (LIKE pay);
--> error 42501
SELECT top_salary();
--> error 42501
SELECT * FROM names;
--> error 42501
SELECT count(*) FROM names;
--> error 42501
SELECT * FROM totals;
--> error 42501
SELECT * FROM notes_id_seq;
--> error 42501
INSERT INTO pay VALUES (3, 'cy', 1);
--> error 42501
INSERT INTO notes DEFAULT VALUES;
--> error 42501
UPDATE pay SET name = 'x';
--> error 42501
DELETE FROM pay;
--> error 42501
WITH gone AS (DELETE FROM pay RETURNING 1) SELECT count(*) FROM gone;
--> error 42501
MERGE INTO pay USING (VALUES (1)) AS s ON true WHEN MATCHED THEN DELETE;
--> error 42501
TRUNCATE pay;
--> error 42501
SELECT nextval('notes_id_seq');
--> error 42501
SELECT setval('notes_id_seq', 5);
--> error 42501
REFRESH MATERIALIZED VIEW totals;
--> error 42501
BEGIN;
--> ok 0
LOCK TABLE pay IN ACCESS SHARE MODE;
--> error 42501
ROLLBACK;
--> ok 0
BEGIN;
--> ok 0
DECLARE c CURSOR FOR SELECT * FROM pay;
--> error 42501
ROLLBACK;
--> ok 0
SELECT count(*) FROM pg_authid;
--> error 42501
SELECT count(*) FROM pg_shadow;
--> error 42501
SELECT count(*) FROM information_schema.columns WHERE table_schema = 'pv';
--> count int8
--> 0
COPY (SELECT 1) TO '/tmp/out';
--> error 42501
-- Nor does it change what it does not own.
DROP TABLE pay CASCADE;
--> error 42501
ALTER TABLE pay ADD COLUMN x int;
--> error 42501
ALTER TABLE pay RENAME TO mine;
--> error 42501
ALTER TABLE pay OWNER TO pv_reader;
--> error 42501
CREATE INDEX ON pay (name);
--> error 42501
COMMENT ON COLUMN pay.name IS 'x';
--> error 42501
ALTER SEQUENCE notes_id_seq RESTART;
--> error 42501
CREATE OR REPLACE VIEW names AS SELECT id, name FROM pay;
--> error 42501
DROP VIEW names;
--> error 42501
DROP FUNCTION top_salary() CASCADE;
--> error 42501
ALTER TYPE grade ADD VALUE 'top';
--> error 42501
DROP SCHEMA pv CASCADE;
--> error 42501
GRANT SELECT ON pay TO pv_reader;
--> error 42501
CREATE DATABASE pv_mine;
--> error 42501
-- A view lends its owner's privileges, but not to a function that it calls.
SET ROLE pv_owner;
--> ok 0
GRANT SELECT ON names, as_caller, by_function TO pv_reader;
--> ok 0
SET ROLE pv_reader;
--> ok 0
SELECT * FROM names ORDER BY id;
--> id int4 | name text
--> 1 | ann
--> 2 | bob
SELECT * FROM as_caller;
--> error 42501
SELECT * FROM by_function;
--> error 42501
-- A grant on a column gives that column alone.
SET ROLE pv_owner;
--> ok 0
GRANT SELECT (id, name), UPDATE (name), INSERT (id, name) ON pay TO pv_clerk;
--> ok 0
GRANT SELECT (id) ON names TO pv_clerk;
--> ok 0
SET ROLE pv_clerk;
--> ok 0
SELECT id, name, count(*) OVER () FROM pay ORDER BY id;
--> id int4 | name text | count int8
--> 1 | ann | 2
--> 2 | bob | 2
SELECT id FROM names ORDER BY id;
--> id int4
--> 1
--> 2
SELECT name FROM names;
--> error 42501
SELECT * FROM names;
--> error 42501
SELECT salary FROM pay WHERE id = 1;
--> error 42501
SELECT * FROM pay;
--> error 42501
SELECT p.* FROM pay AS p;
--> error 42501
SELECT p FROM pay AS p;
--> error 42501
SELECT to_json(pay) FROM pay;
--> error 42501
SELECT (p).salary FROM pay AS p;
--> error 42501
SELECT ROW(p.*) FROM pay AS p;
--> error 42501
SELECT c FROM pay AS p (a, b, c);
--> error 42501
SELECT id FROM pay ORDER BY salary;
--> error 42501
SELECT count(*) FROM pay GROUP BY salary;
--> error 42501
SELECT id FROM pay JOIN (VALUES (100)) AS guess (salary) USING (salary);
--> error 42501
SELECT id FROM pay NATURAL JOIN (VALUES (100)) AS guess (salary);
--> error 42501
SELECT j.salary FROM (pay CROSS JOIN (VALUES (1)) AS one) AS j;
--> error 42501
SELECT (SELECT salary) FROM pay;
--> error 42501
COPY pay TO STDOUT;
--> error 42501
UPDATE pay SET name = 'anne' WHERE id = 1 RETURNING name;
--> name text
--> anne
UPDATE pay SET name = salary::text;
--> error 42501
UPDATE pay SET name = 'x' WHERE salary > 150;
--> error 42501
UPDATE pay SET name = name RETURNING *;
--> error 42501
UPDATE pay SET name = name RETURNING old.salary;
--> error 42501
UPDATE pay SET salary = 1;
--> error 42501
INSERT INTO pay (id, name) VALUES (3, 'cy');
--> ok 1
INSERT INTO pay VALUES (4, 'di');
--> ok 1
INSERT INTO pay VALUES (5, 'ed', 1);
--> error 42501
INSERT INTO pay (id, name) VALUES (1, 'x') ON CONFLICT (id) DO UPDATE SET name = pay.salary::text;
--> error 42501
INSERT INTO pay (id, name) VALUES (1, 'x') ON CONFLICT (id) DO UPDATE SET salary = 1;
--> error 42501
MERGE INTO pay USING (VALUES (9)) AS s (k) ON id = k WHEN NOT MATCHED THEN INSERT (id, salary) VALUES (k, 1);
--> error 42501
SELECT id FROM pay WHERE id = 1 FOR UPDATE;
--> id int4
--> 1
SET ROLE pv_reader;
--> ok 0
SELECT id FROM names FOR UPDATE;
--> error 42501
-- A serial needs its sequence, and an identity does not.
SET ROLE pv_owner;
--> ok 0
GRANT INSERT ON notes TO pv_clerk;
--> ok 0
SET ROLE pv_clerk;
--> ok 0
INSERT INTO notes (body) VALUES ('a');
--> error 42501
INSERT INTO notes (id, body) VALUES (7, 'a');
--> ok 1
SET ROLE pv_owner;
--> ok 0
GRANT USAGE ON ALL SEQUENCES IN SCHEMA pv TO pv_clerk;
--> ok 0
SET ROLE pv_clerk;
--> ok 0
INSERT INTO notes (body) VALUES ('a');
--> ok 1
SELECT setval('notes_id_seq', 5);
--> error 42501
-- A kept plan does not outlive its grant or its role.
SET ROLE pv_owner;
--> ok 0
GRANT SELECT ON pay TO pv_reader;
--> ok 0
SET ROLE pv_reader;
--> ok 0
PREPARE by_id AS SELECT salary FROM pay WHERE id = $1;
--> ok 0
EXECUTE by_id (2);
--> salary int4
--> 200
SET ROLE pv_staff;
--> ok 0
EXECUTE by_id (2);
--> error 42501
SET ROLE pv_owner;
--> ok 0
REVOKE SELECT ON pay FROM pv_reader;
--> ok 0
SET ROLE pv_reader;
--> ok 0
EXECUTE by_id (2);
--> error 42501
-- Grant options make chains, which go only with CASCADE.
SET ROLE pv_owner;
--> ok 0
GRANT SELECT, DELETE ON pay TO pv_staff WITH GRANT OPTION;
--> ok 0
GRANT SELECT ON pay TO PUBLIC WITH GRANT OPTION;
--> error 0LP01
GRANT USAGE ON pay TO pv_staff;
--> error 0LP01
SET ROLE pv_staff;
--> ok 0
GRANT SELECT, UPDATE ON pay TO pv_reader;
--> ok 0
SET ROLE pv_owner;
--> ok 0
SELECT relacl FROM pg_class WHERE oid = 'pay'::regclass;
--> relacl _aclitem
--> {pv_owner=arwdDxtm/pv_owner,pv_staff=r*d*/pv_owner,pv_reader=r/pv_staff}
SELECT attname, attacl FROM pg_attribute WHERE attrelid = 'pay'::regclass AND attnum > 0 ORDER BY attnum;
--> attname name | attacl _aclitem
--> id | {pv_clerk=ar/pv_owner}
--> name | {pv_clerk=arw/pv_owner}
--> salary | NULL
SELECT grantor::regrole, grantee::regrole, privilege_type, is_grantable FROM aclexplode((SELECT relacl FROM pg_class WHERE oid = 'pay'::regclass)) WHERE grantee <> grantor ORDER BY grantee::regrole::text, 3;
--> grantor regrole | grantee regrole | privilege_type text | is_grantable bool
--> pv_staff | pv_reader | SELECT | f
--> pv_owner | pv_staff | DELETE | t
--> pv_owner | pv_staff | SELECT | t
SELECT has_table_privilege('pv_reader', 'pay', 'select'), has_table_privilege('pv_reader', 'pay', 'SELECT WITH GRANT OPTION'), has_table_privilege('pv_staff', 'pay'::regclass, 'insert, delete'), has_any_column_privilege('pv_clerk', 'pay', 'update'), has_column_privilege('pv_clerk', 'pay', 'salary', 'select'), has_column_privilege('pv_clerk', 'pay', 2::int2, 'select'), has_schema_privilege('public', 'pv', 'create'), has_sequence_privilege('pv_clerk', 'notes_id_seq', 'usage'), has_function_privilege('pv_clerk', 'top_salary()', 'execute'), has_type_privilege('grade', 'usage'), has_database_privilege(current_database(), 'create'), has_table_privilege(1::oid, 'select');
--> has_table_privilege bool | has_table_privilege bool | has_table_privilege bool | has_any_column_privilege bool | has_column_privilege bool | has_column_privilege bool | has_schema_privilege bool | has_sequence_privilege bool | has_function_privilege bool | has_type_privilege bool | has_database_privilege bool | has_table_privilege bool
--> t | f | t | t | f | t | f | t | t | t | f | NULL
SELECT has_table_privilege('pay', 'fly');
--> error 22023
REVOKE GRANT OPTION FOR SELECT ON pay FROM pv_staff;
--> error 2BP01
REVOKE GRANT OPTION FOR SELECT ON pay FROM pv_staff CASCADE;
--> ok 0
REVOKE ALL ON pay FROM pv_clerk;
--> ok 0
SELECT relacl, (SELECT count(attacl) FROM pg_attribute WHERE attrelid = c.oid) FROM pg_class AS c WHERE oid = 'pay'::regclass;
--> relacl _aclitem | count int8
--> {pv_owner=arwdDxtm/pv_owner,pv_staff=rd*/pv_owner} | 0
-- Functions and types are everyone's until revoked.
REVOKE EXECUTE ON FUNCTION top_salary() FROM PUBLIC;
--> ok 0
REVOKE USAGE ON TYPE grade FROM PUBLIC;
--> ok 0
SET ROLE pv_staff;
--> ok 0
SELECT top_salary();
--> error 42501
CREATE TEMP TABLE graded (g grade);
--> error 42501
-- Default privileges reach later objects only.
SET ROLE pv_owner;
--> ok 0
ALTER DEFAULT PRIVILEGES IN SCHEMA pv GRANT SELECT ON TABLES TO pv_reader;
--> ok 0
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
--> ok 0
ALTER DEFAULT PRIVILEGES FOR ROLE pv_staff GRANT SELECT ON TABLES TO pv_owner;
--> error 42501
CREATE TABLE later AS SELECT 1 AS n;
--> ok 1
CREATE VIEW later_view AS SELECT 1 AS n;
--> ok 0
CREATE FUNCTION later_function() RETURNS int RETURN 1;
--> ok 0
SELECT relname, relacl FROM pg_class WHERE relname IN ('later', 'later_view', 'totals') AND relnamespace = 'pv'::regnamespace ORDER BY 1;
--> relname name | relacl _aclitem
--> later | {pv_owner=arwdDxtm/pv_owner,pv_reader=r/pv_owner}
--> later_view | {pv_owner=arwdDxtm/pv_owner,pv_reader=r/pv_owner}
--> totals | NULL
SELECT proacl FROM pg_proc WHERE oid = 'later_function'::regproc;
--> proacl _aclitem
--> {pv_owner=X/pv_owner}
SELECT defaclobjtype, defaclacl FROM pg_default_acl WHERE defaclrole = 'pv_owner'::regrole ORDER BY 1;
--> defaclobjtype char | defaclacl _aclitem
--> f | {pv_owner=X/pv_owner}
--> r | {pv_reader=r/pv_owner}
-- An owner hands over only to a role that it can become, and the grants and sequences follow.
ALTER TABLE notes OWNER TO pv_staff;
--> error 42501
RESET ROLE;
--> ok 0
ALTER SEQUENCE notes_id_seq OWNER TO pv_staff;
--> error 0A000
ALTER TABLE notes OWNER TO pv_staff;
--> ok 0
SELECT relname, relowner::regrole, relacl FROM pg_class WHERE relname LIKE 'notes%' AND relnamespace = 'pv'::regnamespace ORDER BY 1;
--> relname name | relowner regrole | relacl _aclitem
--> notes | pv_staff | {pv_staff=arwdDxtm/pv_staff,pv_clerk=a/pv_staff}
--> notes_id_seq | pv_staff | {pv_staff=rwU/pv_staff,pv_clerk=U/pv_staff}
--> notes_n_seq | pv_staff | {pv_staff=rwU/pv_staff,pv_clerk=U/pv_staff}
GRANT pg_read_all_data TO pv_clerk;
--> ok 0
SET ROLE pv_clerk;
--> ok 0
SELECT sum(salary) FROM pay;
--> sum int8
--> 300
DELETE FROM pay;
--> error 42501
RESET ROLE;
--> ok 0
DROP ROLE pv_staff;
--> error 2BP01
REASSIGN OWNED BY pv_staff TO pv_owner;
--> ok 0
DROP ROLE pv_staff;
--> error 2BP01
DROP OWNED BY pv_staff, pv_reader, pv_clerk;
--> ok 0
DROP ROLE pv_staff, pv_reader, pv_clerk;
--> ok 0
DROP OWNED BY pv_owner CASCADE;
--> ok 0
DROP ROLE pv_owner;
--> ok 0
SELECT count(*) FROM pg_namespace WHERE nspname = 'pv';
--> count int8
--> 0
