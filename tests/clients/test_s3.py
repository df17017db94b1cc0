"""A single server whose files are on a real S3 server."""

import itertools
import os
import subprocess
import time
import unittest
from collections.abc import Callable

import psycopg
from minio import ACCESS_KEY, SECRET_KEY, Minio
from servers import TIMEOUT_SECONDS, Server, scratch
from store_proxy import StoreProxy

Connection = psycopg.Connection[tuple[object, ...]]
FILE_ROWS = 9000
TOTALS = "SELECT count(*), sum(id), sum(n), max(note) FROM t"

minio = Minio(scratch())
bucket_numbers = itertools.count()


def setUpModule() -> None:
    minio.start()
    unittest.addModuleCleanup(minio.stop)


def load(client: Connection, files: range) -> None:
    """Each statement is too large for the log, and so writes a file."""
    client.execute("CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, n int, note text) WITH (history = '0 seconds')")
    for file in files:
        series = f"generate_series({file * FILE_ROWS}, {(file + 1) * FILE_ROWS - 1})"
        client.execute(f"INSERT INTO t SELECT i, i % 7, 'note ' || i % 10 FROM {series} i")


def totals(files: int) -> list[tuple[object, ...]]:
    ids = range(files * FILE_ROWS)
    return [(len(ids), sum(ids), sum(i % 7 for i in ids), "note 9")]


class S3(unittest.TestCase):
    def setUp(self) -> None:
        self.bucket = f"test-{next(bucket_numbers)}"
        self.store = f"{minio.bucket(self.bucket)}/some/prefix"
        self.folder = scratch()
        self.data = f"--data={self.folder / 'data'}"
        self.proxy = StoreProxy(minio)
        self.addCleanup(self.proxy.close)
        self.variables = minio.environment() | {"AWS_ENDPOINT_URL_S3": self.proxy.endpoint}
        self.process: subprocess.Popen[bytes] | None = None
        self.addCleanup(self.kill)

    def serve(self, *flags: str) -> list[str]:
        return ["serve", "--listen=127.0.0.1:0", "--http=off", self.data, *flags]

    def start(self, on_s3: bool = True) -> Connection:
        """Kills the server if it runs. The new one has nothing cached."""
        self.kill()
        flags = [f"--store={self.store}", "--cache-disk=0"] if on_s3 else []
        log = self.folder / "log"
        with log.open("wb") as output:
            command = [os.environ["FULMAR_BIN"], *self.serve(*flags)]
            process = self.process = subprocess.Popen(command, stderr=output, env=self.variables)

        def is_ready() -> bool:
            self.assertIsNone(process.poll(), log.read_text())
            return "\n" in log.read_text().partition("listening on ")[2]

        self.eventually(is_ready)
        client = Server(log.read_text().partition("listening on ")[2].split()[0]).connect()
        self.addCleanup(client.close)
        return client

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def command(self, *arguments: str, succeeds: bool = True, **variables: str) -> str:
        done = subprocess.run(
            [os.environ["FULMAR_BIN"], *arguments],
            env=self.variables | variables,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        self.assertEqual(done.returncode, 0 if succeeds else 1, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def eventually(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def files(self) -> list[str]:
        return [key for key in minio.keys(self.bucket) if key.endswith(".artus")]

    def test_rows_survive_a_kill_and_replaced_files_are_deleted(self) -> None:
        client = self.start()
        load(client, range(3))
        client.execute("INSERT INTO t VALUES (-1, 0, '')")
        client = self.start()
        with self.assertRaises(psycopg.errors.UniqueViolation):
            client.execute("INSERT INTO t VALUES (12345, 0, '')")
        client.execute("DELETE FROM t WHERE id < 0")
        client.execute("VACUUM t")
        self.eventually(lambda: len(self.files()) == 1)
        self.assertEqual(self.start().execute(TOTALS).fetchall(), totals(3))
        self.kill()
        self.assertEqual(list(self.folder.glob("**/*.artus")), [])
        self.assertIn("is sound", self.command("check", self.data, f"--store={self.store}"))
        self.assertIn("is not the store of cluster", self.command("check", self.data, succeeds=False))

    def test_a_damaged_or_missing_object_is_named(self) -> None:
        load(self.start(), range(1))
        [key] = self.files()
        path = f"{self.bucket}/{key}"
        whole = minio.request("GET", path)
        for damaged, state in [(whole[:1000], "XX001"), (b"", "XX001"), (None, "58P01")]:
            self.kill()
            minio.request("DELETE" if damaged is None else "PUT", path, damaged)
            self.assertIn(f"s3://{path}", self.command("check", self.data, f"--store={self.store}", succeeds=False))
            with self.assertRaises(psycopg.Error) as raised:
                self.start().execute("SELECT * FROM t WHERE id = 5")
            self.assertEqual(raised.exception.sqlstate, state)
            self.assertIn(f"s3://{path}", str(raised.exception))

    def test_a_large_file_goes_in_parts_and_a_failed_upload_is_aborted(self) -> None:
        client = self.start()
        client.execute("CREATE TABLE blobs (id int, value bytea)")
        blobs = [os.urandom(1 << 20) for _ in range(10)]
        refusals = itertools.count()
        self.proxy.refuses = lambda request: "partNumber=2" in request.path and next(refusals) < 4
        with client.cursor().copy("COPY blobs FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int4", "bytea"])
            for row in enumerate(blobs):
                copy.write_row(row)
        uploads = [request.method for request in self.proxy.requests if "upload" in request.path]
        self.assertEqual([method for method in uploads if method != "PUT"], ["POST", "DELETE", "POST", "POST"])
        self.assertNotIn(b"<UploadId>", minio.request("GET", f"{self.bucket}?uploads="))
        stored = self.start().execute("SELECT value FROM blobs ORDER BY id", binary=True).fetchall()
        self.assertTrue([value for (value,) in stored] == blobs)

    def test_refusals_and_broken_connections_are_retried(self) -> None:
        requests, reads = itertools.count(), itertools.count()
        self.proxy.refuses = lambda _: next(requests) % 3 == 0
        self.proxy.cuts_short = lambda request: request.method == "GET" and next(reads) % 4 == 0
        load(self.start(), range(3))
        self.assertEqual(self.start().execute(TOTALS).fetchall(), totals(3))

    def test_a_listing_goes_past_its_first_page(self) -> None:
        load(self.start(), range(1))
        self.kill()
        named = self.files()
        minio.request("PUT", f"{self.bucket}/some/prefix/000000-other-[1-1001]", b"")
        minio.request("PUT", f"{self.bucket}/some/prefix/000001-00000999.artus", b"an orphan")
        self.assertEqual(self.start().execute(TOTALS).fetchall(), totals(1))
        self.eventually(lambda: self.files() == named)
        self.assertTrue(any("continuation-token" in request.path for request in self.proxy.requests))
        self.assertEqual(len(minio.keys(self.bucket)), 1003)

    def test_a_silent_store_fails_a_statement_and_then_heals(self) -> None:
        self.variables = minio.environment()
        load(self.start(), range(1))
        client = self.start()
        minio.pause()
        self.addCleanup(minio.resume)
        with self.assertRaisesRegex(psycopg.errors.IoError, f'"{self.store}/.*artus": the store did not answer'):
            client.execute(TOTALS)
        client.execute("SET statement_timeout = '100ms'")
        with self.assertRaises(psycopg.errors.QueryCanceled):
            client.execute("SELECT n FROM t WHERE id = 5")
        client.execute("RESET statement_timeout")
        client.execute("CREATE TABLE small AS SELECT 1 AS one")
        minio.stop()
        minio.start()
        self.assertEqual(client.execute(TOTALS).fetchall(), totals(1))

    def test_a_scan_prefetches_unless_told_not_to(self) -> None:
        client = self.start()
        client.execute("CREATE TABLE facts (id int, n bigint) WITH (aggregate = 'sum(n)')")
        for _ in range(2):
            client.execute(f"INSERT INTO facts SELECT i, i FROM generate_series(1, {FILE_ROWS}) i")
        load(client, range(3))
        merged = "SELECT count(*), max(n) FROM facts WHERE n > 0"
        for query, expected, files in [(TOTALS, totals(3), 3), (merged, [(FILE_ROWS, 2 * FILE_ROWS)], 2)]:
            requests = {}
            for prefetch in ["on", "off"]:
                client = self.start()
                client.execute(f"SET fulmar.prefetch = {prefetch}")
                self.proxy.forget()
                for _ in range(2):
                    self.assertEqual(client.execute(query).fetchall(), expected)
                requests[prefetch] = sum(".artus" in request.path for request in self.proxy.requests)
            self.assertLessEqual(requests["on"], 2 * files, query)
            self.assertGreater(requests["off"], requests["on"], query)

    def test_an_index_spares_a_scan_the_columns_that_it_answers_for(self) -> None:
        client = self.start()
        client.execute("CREATE TABLE hits (id int, a int, b int)")
        client.execute("CREATE INDEX ON hits (a, b)")
        for file in range(3):
            client.execute(f"INSERT INTO hits SELECT i, 3 * i + {file}, -i FROM generate_series(1, {FILE_ROWS}) i")
        client = self.start()
        self.proxy.forget()
        self.assertEqual(client.execute("SELECT id FROM hits WHERE a = 301").fetchall(), [(100,)])
        # Each file's header and index, and one column of one file.
        self.assertLessEqual(sum(".artus" in request.path for request in self.proxy.requests), 2 * 3 + 1)
        either = client.execute("SELECT count(*), sum(id) FROM hits WHERE (a = 301 OR b = -7) AND a > 21")
        self.assertEqual(either.fetchall(), [(3, 114)])

    def test_a_local_store_moves_to_s3(self) -> None:
        load(self.start(on_s3=False), range(2))
        move = ["move-store", self.data, f"--to={self.store}"]
        self.assertIn("in use by another server", self.command(*move, succeeds=False))
        self.kill()
        self.assertIn("copied and verified 2", self.command(*move))
        self.assertIn(f'has been moved to "{self.store}"', self.command(*self.serve(), succeeds=False))
        for file in self.folder.glob("data/files/*.artus"):
            file.unlink()
        client = self.start()
        load(client, range(2, 3))
        self.assertEqual(client.execute(TOTALS).fetchall(), totals(3))

    def test_a_wrong_store_or_key_stops_the_start_by_name(self) -> None:
        load(self.start(), range(1))
        self.kill()
        files, serve = self.files(), self.serve(f"--store={self.store}")
        for says, output in [
            ("SignatureDoesNotMatch", self.command(*serve, succeeds=False, AWS_SECRET_ACCESS_KEY=SECRET_KEY + "x")),
            ("InvalidAccessKeyId", self.command(*serve, succeeds=False, AWS_ACCESS_KEY_ID=ACCESS_KEY + "x")),
            ("NoSuchBucket", self.command(*self.serve("--store=s3://no-such-bucket"), succeeds=False)),
            ("store", self.command(*self.serve(f"--store={self.store}-mistyped"), succeeds=False)),
            ("cluster", self.command(*serve[:3], f"--data={scratch()}", serve[-1], succeeds=False)),
        ]:
            self.assertIn(says, output)
            self.assertNotIn(SECRET_KEY, output)
            self.assertNotIn(ACCESS_KEY, output)
        self.assertEqual(minio.keys(self.bucket), [*files, "some/prefix/fulmar-store"])
