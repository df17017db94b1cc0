"""Plants each anomaly in a small history, and requires the checker to name it and nothing else."""

import math
import random
import unittest

from .checker import Kind, check
from .history import JOURNAL, Contents, History, Outcome, Read, Write


def write(id: int, places: tuple[int, ...], sent: float, ended: float, outcome: Outcome = Outcome.COMMITTED) -> Write:
    acknowledged = ended if outcome is Outcome.COMMITTED else math.inf
    return Write(id, places, "a", "planted", sent - 0.5, sent, acknowledged, outcome)


def read(contents: Contents, started: float, ended: float) -> Read:
    return Read(contents, "b", "planted", started, ended)


def kinds(writes: list[Write], reads: list[Read], last: Contents) -> set[Kind]:
    at_the_end = read({0: (), 1: (), JOURNAL: ()} | last, 1000, 1001)
    return {anomaly.kind for anomaly in check(History(writes, reads), at_the_end)}


class Planted(unittest.TestCase):
    def test_a_lost_commit(self) -> None:
        self.assertEqual(kinds([write(1, (0, JOURNAL), 1, 2)], [], {}), {Kind.LOST_COMMIT})

    def test_half_of_an_unacknowledged_commit(self) -> None:
        self.assertEqual(kinds([write(1, (0, JOURNAL), 1, 2, Outcome.UNKNOWN)], [], {0: (1,)}), {Kind.LOST_COMMIT})

    def test_a_doubled_commit(self) -> None:
        for place in (0, JOURNAL):
            self.assertEqual(kinds([write(1, (place,), 1, 2)], [], {place: (1, 1)}), {Kind.DOUBLED_COMMIT})

    def test_a_row_that_is_doubled_for_a_while(self) -> None:
        reads = [read({JOURNAL: (1, 1)}, 3, 4)]
        self.assertEqual(kinds([write(1, (JOURNAL,), 1, 2)], reads, {JOURNAL: (1,)}), {Kind.DOUBLED_COMMIT})

    def test_a_lost_update(self) -> None:
        writes = [write(1, (0, JOURNAL), 1, 3), write(2, (0, JOURNAL), 2, 4)]
        self.assertEqual(kinds(writes, [], {0: (2,), JOURNAL: (1, 2)}), {Kind.LOST_UPDATE})

    def test_a_read_of_a_rolled_back_write(self) -> None:
        self.assertEqual(kinds([write(1, (0,), 1, 4, Outcome.FAILED)], [read({0: (1,)}, 2, 3)], {}), {Kind.DIRTY_READ})

    def test_a_commit_that_was_reported_as_failed(self) -> None:
        self.assertEqual(kinds([write(1, (0,), 1, 2, Outcome.FAILED)], [], {0: (1,)}), {Kind.DIRTY_READ})

    def test_a_read_before_the_commit(self) -> None:
        self.assertEqual(kinds([write(1, (0,), 3, 4)], [read({0: (1,)}, 2.6, 2.9)], {0: (1,)}), {Kind.DIRTY_READ})

    def test_a_read_of_an_entry_that_the_next_leader_dropped(self) -> None:
        self.assertEqual(kinds([write(1, (0,), 1, 4, Outcome.UNKNOWN)], [read({0: (1,)}, 2, 3)], {}), {Kind.DIRTY_READ})

    def test_a_value_that_nobody_wrote(self) -> None:
        self.assertEqual(kinds([], [], {0: (7,)}), {Kind.DIRTY_READ})
        self.assertEqual(kinds([write(1, (0,), 1, 2)], [], {0: (1,), 1: (1,)}), {Kind.DIRTY_READ})

    def test_a_fractured_read(self) -> None:
        reads = [read({0: (1,), JOURNAL: ()}, 2, 3)]
        self.assertEqual(kinds([write(1, (0, JOURNAL), 1, 4)], reads, {0: (1,), JOURNAL: (1,)}), {Kind.FRACTURED_READ})

    def test_a_read_that_misses_an_acknowledged_commit(self) -> None:
        self.assertEqual(kinds([write(1, (0,), 1, 2)], [read({0: ()}, 3, 4)], {0: (1,)}), {Kind.STALE_READ})

    def test_a_read_that_misses_what_an_earlier_read_saw(self) -> None:
        writes = [write(1, (0, 1), 1, 9, Outcome.UNKNOWN)]
        reads = [read({0: (1,)}, 2, 3), read({1: ()}, 4, 5)]
        self.assertEqual(kinds(writes, reads, {0: (1,), 1: (1,)}), {Kind.STALE_READ})

    def test_replicas_that_apply_in_different_orders(self) -> None:
        writes = [write(1, (0,), 1, 9), write(2, (0,), 1, 9)]
        self.assertEqual(kinds(writes, [read({0: (2, 1)}, 2, 3)], {0: (1, 2)}), {Kind.NO_SERIAL_ORDER})

    def test_two_lists_that_disagree_on_the_order(self) -> None:
        writes = [write(1, (0, 1), 1, 9), write(2, (0, 1), 1, 9)]
        self.assertEqual(kinds(writes, [], {0: (1, 2), 1: (2, 1)}), {Kind.NO_SERIAL_ORDER})

    def test_an_order_against_the_clock(self) -> None:
        writes = [write(1, (0,), 1, 2), write(2, (0,), 3, 4)]
        self.assertEqual(kinds(writes, [], {0: (2, 1)}), {Kind.NO_SERIAL_ORDER})

    def test_a_long_fork(self) -> None:
        writes = [write(1, (0,), 1, 9), write(2, (JOURNAL,), 1, 9)]
        reads = [read({0: (1,), JOURNAL: ()}, 2, 5), read({0: (), JOURNAL: (2,)}, 2, 5)]
        self.assertEqual(kinds(writes, reads, {0: (1,), JOURNAL: (2,)}), {Kind.NO_SERIAL_ORDER})


class Sound(unittest.TestCase):
    def test_overlapping_operations_on_a_serial_database_pass(self) -> None:
        for seed in range(50):
            draw = random.Random(seed)
            contents: Contents = {0: (), 1: (), JOURNAL: ()}
            writes, reads = [], []
            for now in range(1, 100):
                began, ended = now - draw.randrange(5), now + draw.randrange(5)
                places = tuple(draw.sample(list(contents), draw.randint(1, 3)))
                if draw.random() < 0.5:
                    reads.append(read({place: contents[place] for place in places}, began, ended))
                    continue
                outcome = draw.choice(list(Outcome))
                writes.append(write(now, places, began, ended, outcome))
                if outcome is Outcome.COMMITTED or (outcome is Outcome.UNKNOWN and draw.random() < 0.5):
                    contents |= {place: (*contents[place], now) for place in places}
            self.assertEqual(kinds(writes, reads, contents), set(), f"seed {seed}")
