CREATE ROLE rl_group;
--> ok 0
CREATE USER rl_ann WITH PASSWORD 'secret' CONNECTION LIMIT 3 VALID UNTIL '2040-01-01 00:00+00' IN ROLE rl_group;
--> ok 0
CREATE ROLE rl_admin CREATEROLE NOINHERIT;
--> ok 0
CREATE ROLE rl_super SUPERUSER;
--> ok 0
CREATE ROLE rl_ann;
--> error 42710
CREATE ROLE pg_mine;
--> error 42939
CREATE ROLE public;
--> error 42939
CREATE ROLE rl_bad LOGIN NOLOGIN;
--> error 42601
CREATE ROLE rl_bad CONNECTION LIMIT -2;
--> error 22023
CREATE ROLE rl_bad VALID UNTIL 'soon';
--> error 22007
CREATE ROLE rl_bad IN ROLE rl_nobody;
--> error 42704
ALTER ROLE rl_ann SET search_path = a, b;
--> ok 0
ALTER ROLE rl_ann SET statement_timeout = '5s';
--> ok 0
ALTER ROLE rl_ann SET statement_timeout = 'long';
--> error 22023
ALTER ROLE rl_ann RESET search_path;
--> ok 0
ALTER ROLE pg_monitor LOGIN;
--> error 42939
SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcanlogin, rolconnlimit, rolpassword, rolvaliduntil, rolconfig FROM pg_roles WHERE rolname LIKE 'rl\_%' ORDER BY 1;
--> rolname name | rolsuper bool | rolinherit bool | rolcreaterole bool | rolcanlogin bool | rolconnlimit int4 | rolpassword text | rolvaliduntil timestamptz | rolconfig _text
--> rl_admin | f | f | t | f | -1 | ******** | NULL | NULL
--> rl_ann | f | t | f | t | 3 | ******** | 2040-01-01 00:00:00+00 | {statement_timeout=5s}
--> rl_group | f | t | f | f | -1 | ******** | NULL | NULL
--> rl_super | t | t | f | f | -1 | ******** | NULL | NULL
-- Memberships make no cycle, and each option counts apart.
GRANT rl_ann TO rl_group;
--> error 0LP01
GRANT rl_group TO rl_group;
--> error 0LP01
GRANT rl_group TO rl_admin;
--> ok 0
GRANT pg_monitor TO rl_group WITH SET FALSE;
--> ok 0
SELECT pg_has_role('rl_ann', 'rl_group', 'usage'), pg_has_role('rl_admin', 'rl_group', 'usage'), pg_has_role('rl_admin', 'rl_group', 'member'), pg_has_role('rl_ann', 'pg_read_all_stats', 'usage'), pg_has_role('rl_ann', 'pg_monitor', 'set'), pg_has_role('rl_ann', 'rl_group', 'member with admin option');
--> pg_has_role bool | pg_has_role bool | pg_has_role bool | pg_has_role bool | pg_has_role bool | pg_has_role bool
--> t | f | t | t | f | f
-- A plain role changes only its own password and settings.
SET SESSION AUTHORIZATION rl_ann;
--> ok 0
SELECT current_user, session_user, current_setting('is_superuser');
--> current_user name | session_user name | current_setting text
--> rl_ann | rl_ann | off
SET ROLE rl_super;
--> error 42501
SET ROLE pg_monitor;
--> error 42501
SELECT set_config('role', 'rl_admin', false);
--> error 42501
ALTER ROLE CURRENT_USER PASSWORD 'another';
--> ok 0
ALTER ROLE rl_ann SET statement_timeout = 0;
--> ok 0
ALTER ROLE rl_ann SUPERUSER;
--> error 42501
ALTER ROLE rl_ann CONNECTION LIMIT -1;
--> error 42501
ALTER ROLE rl_group PASSWORD 'mine';
--> error 42501
ALTER ROLE rl_admin SET statement_timeout = 1;
--> error 42501
CREATE ROLE rl_new;
--> error 42501
DROP ROLE rl_group;
--> error 42501
GRANT rl_admin TO rl_ann;
--> error 42501
GRANT rl_group TO rl_super;
--> error 42501
SET ROLE rl_group;
--> ok 0
SELECT current_user, session_user;
--> current_user name | session_user name
--> rl_group | rl_ann
RESET SESSION AUTHORIZATION;
--> ok 0
-- CREATEROLE gives nothing that its holder lacks, and only over the roles that it made.
SET SESSION AUTHORIZATION rl_admin;
--> ok 0
CREATE ROLE rl_new SUPERUSER;
--> error 42501
CREATE ROLE rl_new CREATEDB;
--> error 42501
CREATE ROLE rl_new IN ROLE pg_read_server_files;
--> error 42501
CREATE ROLE rl_new LOGIN NOSUPERUSER;
--> ok 0
ALTER ROLE rl_new PASSWORD 'x' CREATEROLE;
--> ok 0
ALTER ROLE rl_new BYPASSRLS;
--> error 42501
ALTER ROLE rl_new RENAME TO rl_newer;
--> ok 0
ALTER ROLE rl_ann PASSWORD 'mine';
--> error 42501
ALTER ROLE rl_super NOSUPERUSER;
--> error 42501
GRANT rl_super TO rl_newer;
--> error 42501
SET ROLE rl_newer;
--> error 42501
GRANT rl_newer TO rl_ann WITH ADMIN OPTION;
--> ok 0
DROP ROLE rl_admin;
--> error 55006
DROP ROLE rl_ann;
--> error 42501
SET SESSION AUTHORIZATION rl_ann;
--> ok 0
GRANT rl_newer TO rl_super;
--> ok 0
SELECT roleid::regrole, member::regrole, grantor::regrole, admin_option, inherit_option, set_option FROM pg_auth_members WHERE roleid = 'rl_newer'::regrole ORDER BY member::regrole::text;
--> roleid regrole | member regrole | grantor regrole | admin_option bool | inherit_option bool | set_option bool
--> rl_newer | rl_admin | postgres | t | f | f
--> rl_newer | rl_ann | rl_admin | t | t | t
--> rl_newer | rl_super | rl_ann | f | t | t
SET SESSION AUTHORIZATION rl_admin;
--> ok 0
REVOKE ADMIN OPTION FOR rl_newer FROM rl_ann;
--> error 2BP01
REVOKE ADMIN OPTION FOR rl_newer FROM rl_ann CASCADE;
--> ok 0
SELECT member::regrole, admin_option FROM pg_auth_members WHERE roleid = 'rl_newer'::regrole ORDER BY member::regrole::text;
--> member regrole | admin_option bool
--> rl_admin | t
--> rl_ann | f
RESET SESSION AUTHORIZATION;
--> ok 0
-- Roles are transactional.
BEGIN;
--> ok 0
DROP ROLE rl_newer;
--> ok 0
CREATE ROLE rl_brief;
--> ok 0
ROLLBACK;
--> ok 0
SELECT to_regrole('rl_newer'), to_regrole('rl_brief');
--> to_regrole regrole | to_regrole regrole
--> rl_newer | NULL
DROP ROLE rl_admin;
--> error 2BP01
DROP ROLE pg_monitor;
--> error 2BP01
DROP ROLE rl_nobody;
--> error 42704
DROP ROLE IF EXISTS rl_nobody, rl_newer, rl_group;
--> ok 0
DROP USER rl_ann, rl_admin, rl_super;
--> ok 0
SELECT count(*) FROM pg_roles WHERE rolname LIKE 'rl\_%';
--> count int8
--> 0
