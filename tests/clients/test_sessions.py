"""Sessions, as each other and their drivers see them: cursors, locks, signals, timeouts and roles.

Most scenarios run on PostgreSQL too, and must give the same answers there.
"""

import signal
import subprocess
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psycopg
from servers import TIMEOUT_SECONDS, Server, fulmar, postgres, program

Connection = psycopg.Connection[tuple[object, ...]]


def outcome(connection: Connection, sql: str, *parameters: object) -> object:
    """The rows, the tag or the SQLSTATE."""
    try:
        cursor = connection.execute(sql.encode(), parameters or None)
    except psycopg.Error as error:
        return error.sqlstate
    return cursor.fetchall() if cursor.description else cursor.statusmessage


def wait_until(connection: Connection, condition: str, *parameters: object) -> None:
    """For a row of pg_stat_activity."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while outcome(connection, f"SELECT count(*) FROM pg_stat_activity WHERE {condition}", *parameters) != [(1,)]:
        assert time.monotonic() < deadline, condition
        time.sleep(0.01)


def connect_as(server: Server, role: str) -> Connection:
    return psycopg.connect(server.url, user=role, autocommit=True)


class Sessions(unittest.TestCase):
    def assert_agree(self, scenario: Callable[[Server], object]) -> None:
        self.assertEqual(scenario(fulmar()), scenario(postgres()))

    def test_named_cursors(self) -> None:
        def scenario(server: Server) -> object:
            with server.connect() as connection:
                query = "SELECT n, repeat(%s, 400) || n FROM generate_series(1, %s::int) n"
                with connection.cursor("held", binary=True, scrollable=True, withhold=True) as cursor:
                    # More than a cursor keeps in memory.
                    cursor.execute(query, ["é", 30_000])
                    seen: list[object] = [[tuple(column) for column in cursor.description or []], cursor.fetchmany(2)]
                    cursor.scroll(24_570, "absolute")
                    seen += [cursor.fetchmany(10), outcome(connection, "FETCH BACKWARD 9000 held")]
                with connection.transaction():
                    connection.execute("DECLARE raw BINARY CURSOR FOR SELECT 7::int2")
                    result = connection.pgconn.exec_(b"FETCH raw")
                    return seen, result.fformat(0), result.get_value(0, 0)

        self.assert_agree(scenario)

    def test_a_long_cursor_forgets_what_it_has_passed(self) -> None:
        with fulmar().connect() as connection, connection.transaction(force_rollback=True):
            endless = "SELECT n, repeat('x', 400) || n FROM generate_series(1, 1000000000000) n"
            connection.execute(f"DECLARE c CURSOR FOR {endless}".encode())
            self.assertEqual(outcome(connection, "MOVE 50000 c"), "MOVE 50000")
            self.assertEqual(outcome(connection, "FETCH c"), [(50_001, "x" * 400 + "50001")])
            self.assertEqual(outcome(connection, "FETCH PRIOR c"), "55000")

    def test_sql_and_the_protocol_share_their_names(self) -> None:
        def scenario(server: Server) -> object:
            with server.connect() as connection:
                raw = connection.pgconn
                raw.prepare(b"parsed", b"SELECT $1::int + 1 AS next")
                connection.execute("PREPARE written (int) AS SELECT $1 * 2")
                doubled = raw.exec_prepared(b"written", [b"4"]).get_value(0, 0)
                executed = raw.exec_params(b"EXECUTE parsed (4)", [])
                explained = outcome(connection, "EXPLAIN (COSTS false) EXECUTE written (1)")
                steps = [outcome(connection, sql) for sql in ["DEALLOCATE parsed", "EXECUTE parsed (1)"]]
                return doubled, executed.fname(0), executed.get_value(0, 0), executed.command_status, explained, steps

        self.assert_agree(scenario)

    def test_set_config_is_reported(self) -> None:
        with fulmar().connect() as connection:
            with connection.transaction(force_rollback=True):
                connection.execute("SELECT set_config('TimeZone', 'Asia/Tokyo', false) FROM generate_series(1, 2)")
                self.assertEqual(connection.info.parameter_status("TimeZone"), "Asia/Tokyo")
            self.assertEqual(connection.info.parameter_status("TimeZone"), "UTC")

    def test_advisory_locks(self) -> None:
        def scenario(server: Server) -> object:
            with server.connect() as a, server.connect() as b:
                warnings: list[object] = []
                a.add_notice_handler(lambda notice: warnings.append((notice.sqlstate, notice.message_primary)))
                steps = [
                    (a, "SELECT pg_advisory_lock(1), pg_advisory_lock(1), pg_advisory_lock_shared(0, 1)"),
                    (
                        b,
                        "SELECT pg_try_advisory_lock(1), pg_try_advisory_lock_shared(0, 1), pg_try_advisory_lock(0, 1)",
                    ),
                    (b, "SELECT objid, objsubid, mode, granted FROM pg_locks WHERE objid = 1 ORDER BY 2"),
                    (b, "SET lock_timeout = 20"),
                    (a, "SELECT pg_advisory_unlock(1), pg_advisory_unlock(0, 1)"),
                    (b, "SELECT pg_advisory_lock(1)"),
                    (a, "SELECT pg_advisory_unlock(1), pg_advisory_unlock(1)"),
                    (b, "SELECT pg_advisory_xact_lock(1)"),
                    (a, "BEGIN; SELECT pg_advisory_xact_lock(1); SAVEPOINT s; SELECT pg_advisory_xact_lock(2)"),
                    (a, "ROLLBACK TO s; SELECT pg_advisory_unlock_all()"),
                    (b, "SELECT pg_try_advisory_lock(1), pg_try_advisory_lock(2), pg_try_advisory_lock(0, 1)"),
                    (a, "COMMIT"),
                    (b, "SELECT pg_try_advisory_lock(1)"),
                    (b, "DISCARD ALL"),
                    (a, "SELECT pg_try_advisory_lock(1), pg_try_advisory_lock(2)"),
                ]
                answers = [outcome(connection, sql) for connection, sql in steps]
                a.close()
                return answers, warnings, outcome(b, "SELECT pg_advisory_xact_lock(1)")

        self.assert_agree(scenario)

    def test_a_deadlock_of_advisory_locks(self) -> None:
        with fulmar().connect() as a, fulmar().connect() as b, ThreadPoolExecutor() as pool:
            a.execute("SELECT pg_advisory_lock(11)")
            b.execute("SELECT pg_advisory_lock(12)")
            waiting = pool.submit(outcome, a, "SELECT count(pg_advisory_lock(n)) FROM generate_series(12, 13) n")
            while outcome(b, "SELECT count(*) FROM pg_locks WHERE NOT granted") != [(1,)]:
                self.assertFalse(waiting.done())
            self.assertEqual(outcome(b, "SELECT pg_advisory_lock(11)"), "40P01")
            b.execute("SELECT pg_advisory_unlock_all()")
            self.assertEqual(waiting.result(), [(2,)])

    def test_who_may_see_and_stop_a_session(self) -> None:
        def scenario(server: Server) -> object:
            server.psql("CREATE ROLE sleeper LOGIN", "CREATE ROLE watcher LOGIN")
            with (
                server.connect() as admin,
                connect_as(server, "sleeper") as sleeper,
                connect_as(server, "watcher") as watcher,
                ThreadPoolExecutor() as pool,
            ):
                pid = sleeper.info.backend_pid
                look = "SELECT usename, state, wait_event, query FROM pg_stat_activity WHERE pid = %s"
                sleeping = pool.submit(outcome, sleeper, "SELECT pg_sleep(1000)")
                wait_until(admin, "pid = %s AND wait_event = 'PgSleep'", pid)
                seen = [outcome(admin, look, pid), outcome(watcher, look, pid)]
                seen.append(outcome(watcher, "SELECT pg_cancel_backend(%s)", pid))
                admin.execute("GRANT pg_signal_backend, pg_read_all_stats TO watcher")
                seen.append(outcome(watcher, "SELECT pg_terminate_backend(%s)", admin.info.backend_pid))
                seen += [outcome(watcher, "SELECT pg_cancel_backend(%s)", pid), sleeping.result()]
                seen += [outcome(sleeper, "BEGIN; SELECT 1 / 0"), outcome(watcher, look, pid)]
                seen.append(outcome(watcher, "SELECT pg_terminate_backend(%s, %s)", pid, TIMEOUT_SECONDS * 1000))
                return seen, outcome(watcher, look, pid), outcome(sleeper, "ROLLBACK")

        self.assert_agree(scenario)

    def test_activity_never_shows_a_password(self) -> None:
        with fulmar().connect() as admin, fulmar().connect() as reader:
            look = "SELECT query FROM pg_stat_activity WHERE pid = %s"
            for start in ["CREATE ROLE secretive LOGIN PASSWORD", "alter /* é */ user nobody nonsense password"]:
                outcome(admin, f"{start} 'hunter2'")
                self.assertEqual(outcome(reader, look, admin.info.backend_pid), [(f"{start} <hidden>",)])

    def test_roles_and_the_settings_that_they_start_with(self) -> None:
        def scenario(server: Server) -> object:
            server.psql(
                "CREATE ROLE owning; CREATE ROLE visitor LOGIN NOINHERIT IN ROLE owning",
                "CREATE TABLE owned AS SELECT 1 AS n; ALTER TABLE owned OWNER TO owning",
                "ALTER ROLE visitor SET timezone = 'Asia/Tokyo'; ALTER ROLE visitor SET work_mem = '1MB'",
                "ALTER ROLE visitor IN DATABASE postgres SET work_mem = '2MB'",
                "ALTER ROLE visitor SET search_path = 'a b', public",
            )
            who = "SELECT session_user, current_user, current_setting('role'), current_setting('is_superuser')"
            with server.connect() as admin, connect_as(server, "visitor") as visitor:
                steps = [
                    (admin, "ALTER ROLE visitor SET work_mem = 'plenty'"),
                    (admin, "ALTER ROLE visitor SET nothing = 1"),
                    (admin, "SELECT rolconfig FROM pg_roles WHERE rolname = 'visitor'"),
                    (visitor, "SELECT name, setting, source FROM pg_settings WHERE source LIKE '%user' ORDER BY 1"),
                    (visitor, "TABLE owned"),
                    (visitor, "SET ROLE postgres"),
                    (visitor, "SET ROLE absent"),
                    (visitor, "SET SESSION AUTHORIZATION owning"),
                    (visitor, "SET ROLE owning; PREPARE p AS TABLE owned; RESET ALL"),
                    (visitor, who),
                    (visitor, "EXECUTE p"),
                    (visitor, "TABLE owned"),
                    (visitor, "BEGIN; SET LOCAL ROLE NONE"),
                    (visitor, "EXECUTE p"),
                    (visitor, "ROLLBACK; SELECT set_config('role', 'none', false)"),
                    (visitor, "TABLE owned"),
                    (admin, "SET SESSION AUTHORIZATION visitor; SET ROLE owning"),
                    (admin, who),
                    (admin, "SET ROLE postgres"),
                    (admin, "DISCARD ALL"),
                    (admin, who),
                ]
                return [outcome(connection, sql) for connection, sql in steps]

        self.assert_agree(scenario)

    def test_timeouts_that_end_the_session(self) -> None:
        def scenario(server: Server) -> object:
            seen = []
            with server.connect() as watcher:
                for sql in [
                    "BEGIN; SET transaction_timeout = 200; SELECT pg_sleep(1000)",
                    "BEGIN; SET transaction_timeout = 200",
                    "SET idle_session_timeout = 200",
                ]:
                    with server.connect() as connection:
                        pid, first = connection.info.backend_pid, outcome(connection, sql)
                        gone = "pid = pg_backend_pid() AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = %s)"
                        wait_until(watcher, gone, pid)
                        seen.append(first if connection.closed else outcome(connection, "SELECT 1"))
            return seen

        self.assertEqual(scenario(fulmar()), ["25P04", "25P04", "57P05"])

    def test_ctrl_c_in_psql(self) -> None:
        busy = "SELECT count(*) FROM generate_series(1, 1000000000000000) n WHERE n % 7 = 8"
        command = [str(program("psql")), "--no-psqlrc", f"--command={busy}", fulmar().url]
        with fulmar().connect() as watcher, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as psql:
            wait_until(watcher, "query = %s AND state = 'active'", busy)
            psql.send_signal(signal.SIGINT)
            self.assertIn("canceling statement due to user request", psql.communicate(timeout=TIMEOUT_SECONDS)[1])
