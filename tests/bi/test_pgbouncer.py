"""PgBouncer in transaction mode, with more clients than it has connections to the server."""

import os
import shutil
import socket
import subprocess
import time
import unittest

import psycopg
from servers import TIMEOUT_SECONDS, Server, fulmar, program, run, scratch

CONFIGURATION = """
[databases]
postgres = host={host} port={port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {own_port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_check_delay = 0
server_reset_query_always = {resets}
"""


class PgBouncer(unittest.TestCase):
    def start(self, resets: bool) -> Server:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            own_port = probe.getsockname()[1]
        host, port = fulmar().address.split(":")
        path = scratch() / "pgbouncer.ini"
        path.write_text(CONFIGURATION.format(host=host, port=port, own_port=own_port, resets=int(resets)))
        # It refuses to run as root.
        user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
        binary = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        process = subprocess.Popen([*user, binary, "--quiet", str(path)])
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        pool, deadline = Server(f"127.0.0.1:{own_port}"), time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                pool.connect().close()
                return pool
            except psycopg.OperationalError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def test_pgbench(self) -> None:
        pool = self.start(resets=False)
        run(program("pgbench"), "--initialize", pool.url)
        for mode in ["simple", "extended"]:
            with self.subTest(mode):
                report = run(program("pgbench"), f"--protocol={mode}", "--client=6", "--transactions=20", pool.url)
                self.assertIn("actually processed: 120/120", report)
        balanced = "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = sum(bbalance) AS ok FROM pgbench_branches"
        self.assertEqual(pool.psql(balanced), "ok\nt\n")

    def test_each_client_keeps_its_reported_settings(self) -> None:
        for resets in [False, True]:
            pool = self.start(resets)
            with self.subTest(resets), pool.connect() as tokyo, pool.connect() as lima:
                tokyo.execute("SET TIME ZONE 'Asia/Tokyo'")
                lima.execute("SELECT set_config('TimeZone', 'America/Lima', false)")
                for _ in range(4):
                    hours = [c.execute("SELECT to_char(to_timestamp(0), 'HH24')").fetchall() for c in [tokyo, lima]]
                    self.assertEqual(hours, [[("09",)], [("19",)]])

    def test_a_cancel_request_passes_through(self) -> None:
        with self.start(resets=False).connect() as client, fulmar().connect() as watcher:
            client.pgconn.send_query(b"SELECT pg_sleep(1000)")
            while not watcher.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall():
                time.sleep(0.01)
            client.cancel_safe()
            result = client.pgconn.get_result()
            assert result is not None
            self.assertEqual(result.error_field(psycopg.pq.DiagnosticField.SQLSTATE), b"57014")
            self.assertIsNone(client.pgconn.get_result())
