-- Code that runs for its owner: SECURITY DEFINER functions, REFRESH and the build of an index.
CREATE ROLE po_ann;
--> ok 0
CREATE ROLE po_bob;
--> ok 0
CREATE ROLE po_keeper;
--> ok 0
CREATE SCHEMA po;
--> ok 0
CREATE SCHEMA po_closed;
--> ok 0
CREATE SCHEMA po_other;
--> ok 0
GRANT ALL ON SCHEMA po, po_other TO PUBLIC;
--> ok 0
SET search_path = po;
--> ok 0
CREATE SEQUENCE counter;
--> ok 0
CREATE SEQUENCE po_closed.inner_counter START 50;
--> ok 0
CREATE SEQUENCE po_other.counter START 900;
--> ok 0
CREATE TABLE pins (id int PRIMARY KEY, holder text, pin text);
--> ok 0
INSERT INTO pins VALUES (1, 'ann', '11'), (2, 'bob', 'hidden'), (3, 'x', '33');
--> ok 3
CREATE TABLE shown (id int);
--> ok 0
INSERT INTO shown VALUES (1);
--> ok 1
CREATE FUNCTION draw() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS 'SELECT nextval(''po.counter'')';
--> ok 0
CREATE FUNCTION draw_from(name text) RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path = po
  AS 'SELECT nextval(name::regclass)';
--> ok 0
CREATE FUNCTION plain_draw() RETURNS bigint RETURN nextval('po.counter');
--> ok 0
CREATE FUNCTION nested_draw() RETURNS bigint SECURITY DEFINER RETURN plain_draw();
--> ok 0
CREATE FUNCTION standing() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS 'SELECT last_value FROM po.counter';
--> ok 0
CREATE FUNCTION same(n bigint) RETURNS bigint SECURITY DEFINER RETURN n;
--> ok 0
CREATE FUNCTION may_read() RETURNS bool SECURITY DEFINER RETURN has_table_privilege('po.pins', 'SELECT');
--> ok 0
CREATE FUNCTION listed() RETURNS bigint LANGUAGE sql SECURITY DEFINER
  AS 'SELECT count(*) FROM information_schema.tables WHERE table_name = ''pins''';
--> ok 0
CREATE FUNCTION mine() RETURNS TABLE (id int, pin text) LANGUAGE sql SECURITY DEFINER
  AS 'SELECT id, pin FROM po.pins JOIN po.shown USING (id)';
--> ok 0
CREATE FUNCTION mine_by(who text) RETURNS SETOF pins LANGUAGE sql SECURITY DEFINER
  AS 'SELECT * FROM po.pins WHERE md5(holder) = md5(who)';
--> ok 0
-- A function lends its owner's privileges to its body, and not to its arguments.
SET ROLE po_ann;
--> ok 0
SELECT draw();
--> draw int8
--> 1
SELECT nested_draw();
--> nested_draw int8
--> 2
SELECT draw() FROM generate_series(1, 2);
--> draw int8
--> 3
--> 4
SELECT standing();
--> standing int8
--> 4
SELECT plain_draw();
--> error 42501
SELECT same(nextval('counter'));
--> error 42501
SELECT draw(), nextval('counter');
--> error 42501
SELECT may_read(), has_table_privilege('pins', 'SELECT');
--> may_read bool | has_table_privilege bool
--> t | f
SELECT listed();
--> listed int8
--> 1
SELECT count(*) FROM information_schema.tables WHERE table_name = 'pins';
--> count int8
--> 0
SELECT draw_from('po_closed.inner_counter');
--> draw_from int8
--> 50
SET search_path = po_other, po;
--> ok 0
SELECT draw_from('counter');
--> draw_from int8
--> 6
SET search_path = po;
--> ok 0
-- The caller's conditions see only the rows that it gives.
SELECT * FROM mine() WHERE pin::int > 0;
--> id int4 | pin text
--> 1 | 11
SELECT * FROM mine_by('ann') WHERE pin::int > 0;
--> id int4 | holder text | pin text
--> 1 | ann | 11
SELECT id FROM (VALUES ('ann'), ('x')) v (who), mine_by(who) WHERE pin::int > 0;
--> id int4
--> 1
--> 3
SELECT n FROM (VALUES (11), (12)) v (n) WHERE EXISTS (SELECT FROM mine() WHERE pin::int = n);
--> n int4
--> 11
SELECT * FROM mine() FOR UPDATE;
--> id int4 | pin text
--> 1 | 11
-- Nor does it borrow its caller's.
CREATE FUNCTION reset_counter() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS 'SELECT setval(''po.counter'', 777)';
--> ok 0
CREATE FUNCTION switch(name text) RETURNS text SECURITY DEFINER RETURN set_config(name, 'po_bob', false);
--> ok 0
CREATE FUNCTION who() RETURNS name SECURITY DEFINER RETURN getpgusername();
--> ok 0
CREATE FUNCTION stop() RETURNS bool SECURITY DEFINER RETURN pg_cancel_backend(pg_backend_pid());
--> ok 0
CREATE FUNCTION spy() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER
  AS 'SELECT query FROM pg_stat_activity WHERE pid = pg_backend_pid()';
--> ok 0
CREATE MATERIALIZED VIEW resets AS SELECT setval('counter', 666) WITH NO DATA;
--> ok 0
CREATE MATERIALIZED VIEW spies AS SELECT query FROM pg_stat_activity WHERE pid = pg_backend_pid() WITH NO DATA;
--> ok 0
CREATE MATERIALIZED VIEW stops AS SELECT pg_terminate_backend(pg_backend_pid()) WITH NO DATA;
--> ok 0
CREATE MATERIALIZED VIEW switches AS SELECT set_config('role', 'po_bob', false) WITH NO DATA;
--> ok 0
CREATE MATERIALIZED VIEW misleads AS SELECT set_config('search_path', 'po_other', false) WITH NO DATA;
--> ok 0
CREATE TABLE indexed (n int);
--> ok 0
INSERT INTO indexed VALUES (1);
--> ok 1
CREATE FUNCTION resetting(n int) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT setval(''po.counter'', n + 887)';
--> ok 0
CREATE FUNCTION misleading(n int) RETURNS text IMMUTABLE LANGUAGE sql
  AS 'SELECT set_config(''search_path'', ''s'' || n, false)';
--> ok 0
RESET ROLE;
--> ok 0
SELECT setval('counter', 100);
--> setval int8
--> 100
SELECT reset_counter();
--> error 42501
SELECT switch('role');
--> error 42501
SELECT switch('SESSION_AUTHORIZATION');
--> error 42501
SELECT switch('application_name');
--> switch text
--> po_bob
SELECT who();
--> who name
--> po_ann
SELECT stop();
--> error 42501
SELECT spy();
--> spy text
--> <insufficient privilege>
REFRESH MATERIALIZED VIEW resets;
--> error 42501
REFRESH MATERIALIZED VIEW spies;
--> ok 0
TABLE spies;
--> query text
--> <insufficient privilege>
REFRESH MATERIALIZED VIEW stops;
--> error 42501
REFRESH MATERIALIZED VIEW switches;
--> error 42501
REFRESH MATERIALIZED VIEW misleads;
--> ok 0
SHOW search_path;
--> search_path text
--> po
CREATE UNIQUE INDEX ON indexed (resetting(n));
--> error 42501
CREATE UNIQUE INDEX ON indexed (n) WHERE resetting(n) > 0;
--> error 42501
CREATE UNIQUE INDEX ON indexed (misleading(n));
--> ok 0
SHOW search_path;
--> search_path text
--> po
SELECT last_value FROM counter;
--> last_value int8
--> 100
-- MAINTAIN allows a REFRESH, whose names are not looked up on the maintainer's path.
CREATE MATERIALIZED VIEW counted AS SELECT count(*), nextval('counter') FROM pins WITH NO DATA;
--> ok 0
CREATE FUNCTION loose() RETURNS int LANGUAGE sql AS 'SELECT id FROM shown';
--> ok 0
CREATE MATERIALIZED VIEW loosely AS SELECT loose() WITH NO DATA;
--> ok 0
SET ROLE po_bob;
--> ok 0
REFRESH MATERIALIZED VIEW counted;
--> error 42501
RESET ROLE;
--> ok 0
GRANT MAINTAIN ON counted, loosely TO po_bob;
--> ok 0
GRANT pg_maintain TO po_keeper;
--> ok 0
SET ROLE po_bob;
--> ok 0
REFRESH MATERIALIZED VIEW counted;
--> ok 0
TABLE counted;
--> error 42501
REFRESH MATERIALIZED VIEW loosely;
--> error 42P01
SET ROLE po_keeper;
--> ok 0
REFRESH MATERIALIZED VIEW counted;
--> ok 0
RESET ROLE;
--> ok 0
TABLE counted;
--> count int8 | nextval int8
--> 3 | 102
DROP SCHEMA po, po_closed, po_other CASCADE;
--> ok 0
DROP ROLE po_ann, po_bob, po_keeper;
--> ok 0
