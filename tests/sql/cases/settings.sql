-- SET, SHOW, RESET, their functions, and the search path.
SELECT set_config('timezone', 'asia/kolkata', false), to_timestamp(0);
--> set_config text | to_timestamp timestamptz
--> Asia/Kolkata | 1970-01-01 05:30:00+05:30
SELECT current_setting('TIMEZONE');
--> current_setting text
--> Asia/Kolkata
SELECT set_config('TimeZone', NULL, false) <> 'Asia/Kolkata' AS is_reset;
--> is_reset bool
--> t
SELECT set_config(NULL, 'x', false);
--> error 22004
SELECT set_config('statement_timeout', 'soon', false);
--> error 22023
SELECT set_config('server_version', '1', false);
--> error 55P02
SELECT set_config('transaction_isolation', 'repeatable read', true);
--> error 25001
SELECT set_config('work_mem', '1', false);
--> error 22023
SELECT set_config('app.1st', 'x', false);
--> error 42602

-- A local value ends with its transaction, and any value with a failure. The name stays known.
SELECT current_setting('app.tenant', true);
--> current_setting text
--> NULL
SELECT set_config('app.tenant', 'local', true);
--> set_config text
--> local
SELECT current_setting('app.tenant', true);
--> current_setting text
--> ''
SELECT set_config('app.tenant', 'lost', false), 1 / (random() * 0)::int;
--> error 22012
SHOW app.tenant;
--> app.tenant text
--> ''
BEGIN;
--> ok 0
SELECT count(set_config('app.tenant', 'many', false)) FROM generate_series(1, 50);
--> count int8
--> 50
SAVEPOINT s;
--> ok 0
SELECT set_config('App.Tenant', 'inner', false);
--> set_config text
--> inner
SET app.other = 1;
--> ok 0
SHOW app.tenant;
--> app.tenant text
--> inner
ROLLBACK TO s;
--> ok 0
COMMIT;
--> ok 0
SELECT current_setting('app.tenant'), current_setting('app.other');
--> current_setting text | current_setting text
--> many | ''
RESET ALL;
--> ok 0
SHOW app.tenant;
--> app.tenant text
--> ''

-- What pg_settings says.
SET statement_timeout = '1h';
--> ok 0
SET work_mem = '1GB';
--> ok 0
SET synchronous_commit = false;
--> ok 0
SET enable_seqscan TO 0;
--> ok 0
SET random_page_cost = 1.10;
--> ok 0
SELECT name, setting, unit, vartype, source, min_val, max_val, boot_val, reset_val FROM pg_settings
WHERE name IN ('statement_timeout', 'work_mem', 'enable_seqscan', 'max_index_keys', 'random_page_cost') ORDER BY name;
--> name text | setting text | unit text | vartype text | source text | min_val text | max_val text | boot_val text | reset_val text
--> enable_seqscan | off | NULL | bool | session | NULL | NULL | on | on
--> max_index_keys | 32 | NULL | integer | default | 32 | 32 | 32 | 32
--> random_page_cost | 1.1 | NULL | real | session | 0 | 1.79769e+308 | 4 | 4
--> statement_timeout | 3600000 | ms | integer | session | 0 | 2147483647 | 0 | 0
--> work_mem | 1048576 | kB | integer | session | 64 | 2147483647 | 4096 | 4096
SELECT setting, enumvals FROM pg_settings WHERE name IN ('synchronous_commit', 'bytea_output', 'role') ORDER BY name;
--> setting text | enumvals _text
--> hex | {escape,hex}
--> off | {local,remote_write,remote_apply,on,off}
SELECT set_config(name, '2s', true) FROM pg_settings WHERE name = 'lock_timeout';
--> set_config text
--> 2s
SET statement_timeout = 1, 2;
--> error 22023
RESET ALL;
--> ok 0

-- What a dump sets.
SET transaction_timeout = 0;
--> ok 0
SET default_tablespace = '';
--> ok 0
SET default_table_access_method = heap;
--> ok 0
SET row_security = off;
--> ok 0
SET check_function_bodies = false;
--> ok 0
SET XML OPTION CONTENT;
--> ok 0
SET NAMES 'UTF8';
--> ok 0
SET CONSTRAINTS ALL DEFERRED;
--> ok 0
UNLISTEN news;
--> ok 0

-- The same text finds another table under another path.
DROP SCHEMA IF EXISTS plain, "Odd, one" CASCADE;
--> ok 0
CREATE SCHEMA plain;
--> ok 0
CREATE SCHEMA "Odd, one";
--> ok 0
SET SCHEMA 'plain';
--> ok 0
CREATE TABLE here AS SELECT 'plain' AS place;
--> ok 1
CREATE TABLE "Odd, one".here AS SELECT 1 AS other;
--> ok 1
TABLE here;
--> place text
--> plain
SET search_path = 'Odd, one', PLAIN, pg_catalog;
--> ok 0
SHOW search_path;
--> search_path text
--> "Odd, one", plain, pg_catalog
TABLE here;
--> other int4
--> 1
SELECT current_schema, current_schemas(true), current_schemas(false);
--> current_schema name | current_schemas _name | current_schemas _name
--> Odd, one | {"Odd, one",plain,pg_catalog} | {"Odd, one",plain,pg_catalog}
SELECT set_config('search_path', ' PLAIN ,"Odd, one"', false);
--> set_config text
--> ' PLAIN ,"Odd, one"'
TABLE here;
--> place text
--> plain
SELECT set_config('search_path', 'a b', false);
--> error 22023
SELECT set_config('search_path', '"a', false);
--> error 22023
SET search_path = '';
--> ok 0
SELECT current_setting('search_path'), current_schema(), current_schemas(true);
--> current_setting text | current_schema name | current_schemas _name
--> "" | NULL | {pg_catalog}
TABLE here;
--> error 42P01
DISCARD ALL;
--> ok 0
SHOW search_path;
--> search_path text
--> "$user", public
SET search_path = plain;
--> ok 0

-- About the session.
SELECT pg_sleep(0), pg_sleep_for('1 ms'), pg_sleep_until('2000-01-01'), pg_is_in_recovery(), pg_client_encoding();
--> pg_sleep void | pg_sleep_for void | pg_sleep_until void | pg_is_in_recovery bool | pg_client_encoding name
--> '' | '' | '' | f | UTF8
SELECT state, query, usename = session_user AS is_own, client_addr = inet_client_addr() AS same_host,
  backend_start <= xact_start AND xact_start <= query_start AS in_order
FROM pg_stat_activity WHERE pid = pg_backend_pid();
--> state text | query text | is_own bool | same_host bool | in_order bool
--> active | 'SELECT state, query, usename = session_user AS is_own, client_addr = inet_client_addr() AS same_host,\n  backend_start <= xact_start AND xact_start <= query_start AS in_order\nFROM pg_stat_activity WHERE pid = pg_backend_pid();\n' | t | t | t
SELECT pg_cancel_backend(-1), pg_terminate_backend(-1, 5), txid_current_if_assigned();
--> pg_cancel_backend bool | pg_terminate_backend bool | txid_current_if_assigned int8
--> f | f | NULL
SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(100);
--> error 57014
BEGIN;
--> ok 0
CREATE TABLE numbered AS SELECT txid_current() AS id;
--> ok 1
SELECT id = txid_current() FROM numbered;
--> ?column? bool
--> t
COMMIT;
--> ok 0
SELECT id < txid_current() FROM numbered;
--> ?column? bool
--> t
