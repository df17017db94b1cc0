"""Writers and readers on every root, with VACUUM beside them, all recording one history."""

import contextlib
import functools
import itertools
import random
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator

import psycopg

from .history import JOURNAL, History, Outcome, Read, Write
from .nodes import PATIENCE_SECONDS, Node
from .operations import LISTS, Session, Tables, error_name

# Pauses leave the servers most of a small machine, so that elections are caused by faults and not by the clients.
PAUSE_SECONDS = 0.05
VACUUM_PAUSE_SECONDS = 1.5
# A conflict, a deadlock, no majority, a shutdown, an unknown outcome, and a reader whose lease has ended.
EXPECTED_ERRORS = {"disconnected", "40001", "40P01", "57P03", "57P01", "08007", "72000"}
STORE_ERROR = "58030"


class Client:
    """Keeps a session on each node that it uses, and opens another after any error."""

    def __init__(self, workload: "Workload", seed: int) -> None:
        self.workload = workload
        self.draw = random.Random(seed)
        self.sessions: dict[Node, Session] = {}

    def attempt(self, node: Node, action: Callable[[Session], object]) -> str | None:
        """Returns the name of the error, if there is one."""
        try:
            if node not in self.sessions:
                self.sessions[node] = Session(node, self.workload.tables)
            action(self.sessions[node])
        except psycopg.Error as error:
            if session := self.sessions.pop(node, None):
                session.connection.close()
            self.workload.errors.append((error_name(error), f"{node} at {time.monotonic():.3f}: {error}"))
            return error_name(error)
        return None

    def begin(self, node: Node, kind: str, places: tuple[int, ...]) -> Write:
        write = Write(next(self.workload.ids), places, node.name, kind, time.monotonic())
        self.workload.history.writes.append(write)
        return write

    def send(self, node: Node, how: Callable[[Session, Write], None], write: Write) -> None:
        if error := self.attempt(node, lambda session: how(session, write)):
            write.errors.append(error)

    def some_lists(self) -> list[int]:
        return self.draw.sample(range(LISTS), self.draw.randint(1, 2))

    def append(self, node: Node) -> None:
        """Takes no row lock, so it shows when commits are possible whatever a lost node held."""
        self.send(node, Session.one_statement, self.begin(node, "append", (JOURNAL,)))

    def update(self, node: Node) -> None:
        ways = [Session.one_statement, Session.for_update, Session.repeatable, Session.rolled_back, Session.bulk]
        [how] = self.draw.choices(ways, weights=[10, 12, 8, 4, 1])
        places = (self.draw.randrange(LISTS),) if how is Session.one_statement else (*self.some_lists(), JOURNAL)
        self.send(node, how, self.begin(node, how.__name__, places))

    def insist(self, roots: list[Node], place: int) -> None:
        while not self.workload.stopping.is_set():
            node = self.draw.choice(roots)
            write = self.begin(node, "one_statement", (place,))
            self.send(node, Session.one_statement, write)
            if write.outcome is Outcome.COMMITTED:
                return
            time.sleep(4 * PAUSE_SECONDS)

    def batch(self) -> None:
        """Sends a batch until it is acknowledged, and sometimes once more, each time to any root."""
        roots = self.workload.roots
        write = self.begin(roots[0], "batch", (*self.some_lists(), JOURNAL))
        while write.outcome is not Outcome.COMMITTED and not self.workload.stopping.wait(PAUSE_SECONDS):
            self.send(self.draw.choice(roots), Session.batch, write)
        if write.outcome is Outcome.COMMITTED and self.draw.random() < 0.3:
            self.send(self.draw.choice(roots), Session.batch, Write(write.id, write.places, "", "again", write.started))

    def read(self, node: Node) -> None:
        place = self.draw.randrange(LISTS)
        ways: list[Callable[[Session], Read]] = [
            lambda session: session.lookup(place),
            lambda session: session.relaxed_lookup(place),
            Session.snapshot,
            Session.scan,
        ]
        [how] = self.draw.choices(ways, weights=[14, 2, 3, 1])
        self.attempt(node, lambda session: self.workload.history.reads.append(how(session)))

    def vacuum(self) -> None:
        table = self.draw.choice([self.workload.tables.lists, self.workload.tables.journal])
        self.attempt(self.draw.choice(self.workload.roots), lambda session: session.execute(f"VACUUM {table}"))


class Workload:
    def __init__(self, name: str, roots: list[Node], seed: int) -> None:
        self.tables = Tables(f"{name}_lists", f"{name}_journal")
        self.roots = roots
        self.seeds = itertools.count(seed * 1000)
        self.ids = itertools.count(1)
        self.history = History()
        self.errors: list[tuple[str, str]] = []
        self.crashes: list[str] = []
        self.stopping = threading.Event()
        self.threads: list[threading.Thread] = []

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.tables.create(self.roots[0])
        for root in self.roots:
            self.repeat(f"appends on {root}", functools.partial(Client.append, node=root), 2 * PAUSE_SECONDS)
            self.repeat(f"updates on {root}", functools.partial(Client.update, node=root), PAUSE_SECONDS)
            self.repeat(f"reads on {root}", functools.partial(Client.read, node=root), PAUSE_SECONDS / 2)
        self.repeat("batches", Client.batch, PAUSE_SECONDS)
        self.repeat("VACUUM", Client.vacuum, VACUUM_PAUSE_SECONDS)
        try:
            yield
        finally:
            self.stopping.set()
            deadline = time.monotonic() + PATIENCE_SECONDS
            for thread in self.threads:
                thread.join(max(0, deadline - time.monotonic()))
            self.crashes += [f"{thread.name} hung" for thread in self.threads if thread.is_alive()]

    def repeat(self, name: str, step: Callable[[Client], None], pause: float) -> None:
        client = self.client()

        def steps() -> None:
            while not self.stopping.wait(client.draw.uniform(0, 2 * pause)):
                step(client)

        self.spawn(name, client, steps)

    def client(self) -> Client:
        return Client(self, next(self.seeds))

    def spawn(self, name: str, client: Client, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            except Exception:  # noqa: BLE001 - the test fails with it
                self.crashes.append(f"{name}: {traceback.format_exc()}")
            for session in client.sessions.values():
                session.connection.close()

        thread = threading.Thread(target=run, name=name, daemon=True)
        self.threads.append(thread)
        thread.start()

    def ambush(self) -> Callable[[], None]:
        """Connects to every root now, and returns a function that sends each of them a lookup of every list.

        A paused node's own clients are all stuck in reads that began before the pause, which cannot be stale. These
        are waiting in its sockets when it wakes up and still believes what it believed before.
        """
        waiting = [(root, place, self.client()) for root in self.roots for place in range(LISTS)]
        for root, place, client in waiting:
            client.attempt(root, functools.partial(Session.lookup, place=place))

        def look(root: Node, place: int, client: Client) -> None:
            client.attempt(root, lambda session: self.history.reads.append(session.lookup(place)))

        def spring() -> None:
            for root, place, client in waiting:
                self.spawn(f"a late lookup on {root}", client, functools.partial(look, root, place, client))
            time.sleep(PAUSE_SECONDS)

        return spring

    def update_every_list(self, roots: list[Node]) -> None:
        """Sets that going, so that the time until it is done does not hang on the other clients' dice."""
        for place in range(LISTS):
            client = self.client()
            self.spawn(f"an update of list {place}", client, functools.partial(client.insist, roots, place))

    def commits_since(self, moment: float) -> list[Write]:
        if self.crashes:
            raise AssertionError("\n".join(self.crashes))
        return [write for write in self.history.writes if write.started > moment and write.outcome is Outcome.COMMITTED]

    def first_commits(self, moment: float, roots: list[Node]) -> float | None:
        """Seconds from then until each of the roots had committed a write that began later. None if not yet."""
        commits = self.commits_since(moment)
        return slowest(moment, [[write for write in commits if write.node == root.name] for root in roots])

    def first_updates(self, moment: float) -> float | None:
        """Likewise until every list had been updated, which needs the locks that a lost node held."""
        commits = self.commits_since(moment)
        return slowest(moment, [[write for write in commits if place in write.places] for place in range(LISTS)])

    def surprises(self, has_store_faults: bool) -> list[str]:
        expected = EXPECTED_ERRORS | ({STORE_ERROR} if has_store_faults else set())
        return self.crashes + [f"error {name} from {text}" for name, text in self.errors if name not in expected]

    def summary(self) -> str:
        outcomes = Counter(write.outcome for write in self.history.writes)
        errors = Counter(name for name, _ in self.errors)
        return (
            f"{outcomes[Outcome.COMMITTED]} commits, {outcomes[Outcome.UNKNOWN]} unknown, {len(self.history.reads)} reads"
            f"; errors: {', '.join(f'{name} x{count}' for name, count in sorted(errors.items())) or 'none'}"
        )


def slowest(moment: float, groups: list[list[Write]]) -> float | None:
    if not all(groups):
        return None
    return max(min(write.acknowledged for write in group) for group in groups) - moment
