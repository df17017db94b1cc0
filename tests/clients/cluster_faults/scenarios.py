"""Each test breaks a running cluster in one way. `ClusterCase` checks the history, and the folders at the end."""

import contextlib
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import psycopg

from . import faults
from .case import RESUME_SECONDS, ClusterCase, report
from .nodes import ALL_ROLES, PATIENCE_SECONDS, Node, wait_for
from .operations import BULK_ROWS

# Far more than the server's queues and the sockets hold, so a scan of them waits while its client does not read.
STREAMED_ROWS = 150_000


def error_of(action: Callable[[], object]) -> psycopg.Error | None:
    try:
        action()
    except psycopg.Error as error:
        return error
    return None


def code_of(action: Callable[[], object]) -> str | None:
    error = error_of(action)
    return None if error is None else error.sqlstate or str(error)


def in_the_end(node: Node, statement: str) -> list[tuple[object, ...]]:
    """The result of a statement that may be refused until an election is over, or its node has a new lease."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return node.query(statement)
        except (psycopg.errors.CannotConnectNow, psycopg.errors.SerializationFailure):
            if time.monotonic() > deadline:
                raise


def load_table(node: Node, table: str, rows: int = BULK_ROWS) -> set[str]:
    """Makes a table that keeps no history, and returns the names of its files."""
    node.query(
        f"CREATE TABLE {table} (n int) WITH (history = '0');"
        f"INSERT INTO {table} SELECT * FROM generate_series(1, {rows})"
    )
    node.query(f"VACUUM {table}")
    return {file for (file,) in node.query(f"SELECT file FROM fulmar.tablets WHERE table_name = '{table}'")}


class ThreeNodes(ClusterCase):
    roles: ClassVar[list[str]] = [ALL_ROLES] * 3

    def test_kills(self) -> None:
        cluster = self.cluster
        with self.under_load() as load:
            self.survive(load, "leader killed", faults.killed(cluster.leader()))
            self.survive(load, "follower killed", faults.killed(cluster.followers()[0]))
            self.survive(load, "leader stopped", faults.stopped(cluster.leader()))
            self.survive(load, "all killed", faults.killed(*cluster.nodes))

    def test_pauses(self) -> None:
        with self.under_load() as load:
            self.survive(load, "leader paused", faults.paused(self.cluster.leader()))
            self.survive(load, "follower paused", faults.paused(self.cluster.followers()[0]))

    def test_a_leader_alone_refuses_and_the_others_go_on(self) -> None:
        leader = self.cluster.leader()
        leader.query("CREATE TABLE refused (id int PRIMARY KEY)")
        with self.under_load() as load, self.during(load, "leader cut off", faults.cut_off(self.cluster, leader)):
            wait_for("/readyz to fail", lambda: leader.status_of("/readyz") == 503)
            self.assertEqual(leader.status_of("/healthz"), 200)
            statements = [
                "SELECT * FROM refused WHERE id = 1",
                "SELECT count(*) FROM refused",
                "INSERT INTO refused VALUES (1)",
                "DROP TABLE refused",
            ]
            began = time.monotonic()
            with ThreadPoolExecutor(len(statements) + 1) as pool:
                members = pool.submit(leader.query, "SELECT count(*) FROM fulmar.nodes")
                errors = list(pool.map(lambda statement: error_of(lambda: leader.query(statement)), statements))
            report(f"the minority refused within {time.monotonic() - began:.1f} s")
            self.assertLess(time.monotonic() - began, RESUME_SECONDS)
            self.assertEqual([error and error.sqlstate for error in errors], ["57P03"] * len(statements))
            for error in errors:
                self.assertIn("majority", str(error))
            self.assertEqual(members.result(), [(3,)])
        self.assertEqual(leader.query("SELECT count(*) FROM refused"), [(0,)])

    def test_one_way_partitions(self) -> None:
        cluster = self.cluster
        with self.under_load() as load:
            self.survive(load, "leader cannot call", faults.unable_to_call(cluster, cluster.leader()))
            self.survive(load, "leader unreachable", faults.unreachable(cluster, cluster.leader()))

    def test_a_stopped_store(self) -> None:
        with self.under_load(has_store_faults=True) as load:
            root = self.cluster.followers()[0]
            root.query("CREATE TABLE outage (n int)")
            large = f"INSERT INTO outage SELECT * FROM generate_series(1, {BULK_ROWS})"
            with self.during(load, "store killed", faults.store_killed(self.cluster)):
                root.query("INSERT INTO outage VALUES (0)")
                self.assertEqual(code_of(lambda: root.query(large)), "58030")
            root.query(large)
            self.assertEqual(self.cluster.leader().query("SELECT count(*) FROM outage"), [(BULK_ROWS + 1,)])

    def test_a_commit_whose_outcome_is_unknown_says_so(self) -> None:
        self.cluster.leader().query("CREATE TABLE doubt (attempt int)")
        # On a slow machine the leader may find itself alone before the COMMIT arrives, and rightly refuse that.
        for attempt in range(5):
            leader = self.cluster.leader()
            other = faults.others(self.cluster, leader)[0]
            batch = f"BEGIN; SET LOCAL fulmar.batch_id = 'doubt-{attempt}'; INSERT INTO doubt VALUES ({attempt})"
            count = f"SELECT count(*) FROM doubt WHERE attempt = {attempt}"
            connection = leader.connect()
            self.addCleanup(connection.close)
            connection.execute(batch)
            with faults.deaf(self.cluster, leader):
                error = error_of(connection.commit)
                assert error is not None, "a leader that hears nobody acknowledged a commit"
                if error.sqlstate == "57P03":
                    self.assertEqual(in_the_end(other, count), [(0,)])
                    continue
                self.assertEqual(error.sqlstate, "08007")
                self.assertIn("batch_id", error.diag.message_hint or "")
                report(f"the new leader had {in_the_end(other, count)[0][0]} of the 1 row in doubt")
                in_the_end(other, f"{batch}; COMMIT")
            self.cluster.leader()
            self.assertEqual([root.query(count) for root in self.cluster.roots], [[(1,)]] * 3)
            return
        self.fail("no commit was left in doubt")

    def test_of_two_roots_that_copy_one_key_exactly_one_wins(self) -> None:
        self.cluster.leader().query("CREATE TABLE race (id int PRIMARY KEY, round int, side int)")
        draw = random.Random(0)

        def copy(root: Node, side: int, round: int, rows: int, start: threading.Barrier) -> None:
            shared = round * 100_000
            # The two sides' keys interleave, so no span tells them apart.
            keys = [shared + 2 * n + side for n in range(1, rows)] + [shared]
            with root.connect() as connection, connection.cursor().copy("COPY race FROM STDIN") as stream:
                stream.write("".join(f"{key}\t{round}\t{side}\n" for key in keys))
                start.wait(PATIENCE_SECONDS)

        for round, sizes in enumerate([(3, 3), (3, BULK_ROWS), (BULK_ROWS, BULK_ROWS)] * 2):
            roots = draw.sample(self.cluster.roots, 2)
            start = threading.Barrier(2)
            with ThreadPoolExecutor(2) as pool:
                copies = [pool.submit(copy, roots[side], side, round, sizes[side], start) for side in range(2)]
            codes = [code_of(done.result) for done in copies]
            self.assertCountEqual(codes, [None, "23505"], f"sizes {sizes}")
            winner = codes.index(None)
            for root in self.cluster.roots:
                rows = root.query(f"SELECT side, count(*) FROM race WHERE round = {round} GROUP BY side")
                self.assertEqual(rows, [(winner, sizes[winner])])

    def test_no_file_is_deleted_under_a_reader_on_another_node(self) -> None:
        cluster = self.cluster
        writer, (first, second) = cluster.leader(), cluster.followers()

        def drop_and_collect(table: str) -> None:
            """A table that no reader can have seen is dropped later, and shows when the collector has been by."""
            writer.query(f"DROP TABLE {table}")
            unseen = load_table(writer, f"after_{table}")
            self.assertTrue(unseen and unseen <= cluster.files())
            writer.query(f"DROP TABLE after_{table}")
            wait_for("the collector", lambda: unseen.isdisjoint(cluster.files()))

        held = load_table(writer, "held")
        with first.connect() as connection:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT fulmar_version()")
            drop_and_collect("held")
            self.assertLessEqual(held, cluster.files())
            self.assertEqual(connection.execute("SELECT count(DISTINCT n) FROM held").fetchall(), [(BULK_ROWS,)])

        streamed = load_table(writer, "streamed", STREAMED_ROWS)
        # Leaving a connection's own block would first wait for the rest of the result.
        with contextlib.closing(second.connect()) as connection:
            rows = connection.cursor().stream("SELECT n, repeat('x', 500) FROM streamed", size=1000)
            total = next(rows)[0]
            drop_and_collect("streamed")
            self.assertLessEqual(streamed, cluster.files())
            self.assertEqual(total + sum(row[0] for row in rows), STREAMED_ROWS * (STREAMED_ROWS + 1) // 2)
        wait_for("the files to go with their readers", lambda: (held | streamed).isdisjoint(cluster.files()))

    def test_a_node_that_sleeps_through_its_lease_neither_misreads_nor_commits_what_is_gone(self) -> None:
        cluster = self.cluster
        leader, sleeper = cluster.leader(), cluster.followers()[0]
        leader.query("CREATE TABLE late (n int)")
        large = f"INSERT INTO late SELECT * FROM generate_series(1, {BULK_ROWS})"
        read = load_table(leader, "slept_on")
        reader, loader = sleeper.connect(), sleeper.connect()
        self.addCleanup(reader.close)
        self.addCleanup(loader.close)
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT fulmar_version()")
        loader.execute(f"BEGIN; {large}")
        with faults.paused(sleeper):
            leader.query("DROP TABLE slept_on")
            wait_for("the lease to end and the files to go", lambda: read.isdisjoint(cluster.files()))
        try:
            self.assertEqual(reader.execute("SELECT count(DISTINCT n) FROM slept_on").fetchall(), [(BULK_ROWS,)])
        except psycopg.Error as error:
            self.assertEqual(error.sqlstate, "72000")
        cluster.leader()
        self.assertEqual(code_of(loader.commit), "40001")
        in_the_end(sleeper, large)
        self.assertEqual(leader.query("SELECT count(*), count(DISTINCT n) FROM late"), [(BULK_ROWS, BULK_ROWS)])


class SeparateRoles(ClusterCase):
    """Three metadata servers that take no clients, and two roots that do not vote."""

    roles: ClassVar[list[str]] = ["meta"] * 3 + ["root,data"] * 2

    def test_losing_the_leader_or_a_root(self) -> None:
        cluster = self.cluster
        with self.under_load() as load:
            minority = faults.cut_off(cluster, cluster.leader(), cluster.roots[0])
            self.survive(load, "leader and a root cut off", minority)
            self.survive(load, "root killed", faults.killed(cluster.roots[1]))
