"""Holds a history to strict serializability. It takes nothing on the servers' word, not even their version numbers.

A last read of every place, begun after all else had ended, says which writes committed and gives each list's order.
Most checks name one anomaly. The last looks for a cycle among all dependencies, so it finds whatever they miss.
"""

import enum
import graphlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .history import JOURNAL, History, Outcome, Read


class Kind(enum.Enum):
    LOST_COMMIT = "lost commit"
    DOUBLED_COMMIT = "doubled commit"
    LOST_UPDATE = "lost update"
    DIRTY_READ = "dirty read"
    FRACTURED_READ = "fractured read"
    STALE_READ = "stale read"
    NO_SERIAL_ORDER = "no serial order"


@dataclass(frozen=True)
class Anomaly:
    kind: Kind
    evidence: str

    def __str__(self) -> str:
        return f"{self.kind.value}: {self.evidence}"


def check(history: History, last: Read) -> list[Anomaly]:
    evidence = Evidence(history, last)
    found = list(evidence.losses())
    for read in evidence.reads:
        found += evidence.faults_of(read)
    return found or list(evidence.cycles())


def place_name(place: int) -> str:
    return "the journal" if place == JOURNAL else f"list {place}"


class Evidence:
    def __init__(self, history: History, last: Read) -> None:
        self.writes = {write.id: write for write in history.writes}
        self.reads = [*history.reads, last]
        self.last = last
        self.kept = {place: set(ids) for place, ids in last.contents.items()}
        self.committed = set[int]().union(*self.kept.values())
        # When a client first knew of each commit, from its acknowledgement or by reading it.
        self.known = {write.id: write.acknowledged for write in history.writes}
        for read in self.reads:
            for id in set[int]().union(*read.contents.values()):
                self.known[id] = min(self.known.get(id, math.inf), read.ended)

    def losses(self) -> Iterator[Anomaly]:
        for write in self.writes.values():
            if write.outcome is not Outcome.COMMITTED and write.id not in self.committed:
                continue
            missing = [place for place in write.places if write.id not in self.kept[place]]
            if missing:
                # A journal row cannot be overwritten, so only a list can lose an update to a later writer.
                is_overwritten = write.id in self.committed and JOURNAL not in missing
                kind = Kind.LOST_UPDATE if is_overwritten else Kind.LOST_COMMIT
                yield Anomaly(kind, f"{write} is not in {' or '.join(map(place_name, missing))} at the end")

    def faults_of(self, read: Read) -> Iterator[Anomaly]:
        seen = {place: set(ids) for place, ids in read.contents.items()}
        seen_anywhere = set[int]().union(*seen.values())
        for place, ids in read.contents.items():
            where = f"in {place_name(place)}"
            if len(ids) != len(seen[place]):
                [(id, times)] = Counter(ids).most_common(1)
                yield Anomaly(Kind.DOUBLED_COMMIT, f"{read} saw {self.writes.get(id, id)} {times} times {where}")
            for id in seen[place]:
                if why := self.why_dirty(id, place, read):
                    yield Anomaly(Kind.DIRTY_READ, f"{read} saw {self.writes.get(id, id)} {where}, {why}")
            for id in (self.kept[place] - seen[place]) & self.writes.keys():
                write = self.writes[id]
                if id in seen_anywhere:
                    yield Anomaly(Kind.FRACTURED_READ, f"{read} saw {write}, but not {where}")
                elif self.known[id] < read.started:
                    yield Anomaly(Kind.STALE_READ, f"{read} missed {write} {where}, known at {self.known[id]:.3f}")
            if place != JOURNAL and seen[place] <= self.kept[place]:
                for id, final in zip(ids, self.last.contents[place], strict=False):
                    if id != final:
                        yield Anomaly(Kind.NO_SERIAL_ORDER, f"{read} saw {id} {where} where {final} is at the end")
                        break

    def why_dirty(self, id: int, place: int, read: Read) -> str | None:
        write = self.writes.get(id)
        if write is None or place not in write.places:
            return "where nobody wrote it"
        if write.outcome is Outcome.FAILED:
            return "whose client was told that it had not committed"
        if read.ended < write.commit_sent:
            return "before its COMMIT was sent"
        if write.outcome is Outcome.UNKNOWN and id not in self.committed:
            return "which is gone at the end"
        return None

    def cycles(self) -> Iterator[Anomaly]:
        order = graphlib.TopologicalSorter[str]()
        for earlier, later in itertools.chain(self.order_by_contents(), self.order_by_time()):
            order.add(later, earlier)
        try:
            order.prepare()
        except graphlib.CycleError as error:
            steps = [step for step in error.args[1] if not step.startswith("moment")]
            yield Anomaly(Kind.NO_SERIAL_ORDER, "each must come before the next: " + ", ".join(steps))

    def order_by_contents(self) -> Iterator[tuple[str, str]]:
        names = {id: str(self.writes[id]) for id in self.committed}
        for place, ids in self.last.contents.items():
            if place != JOURNAL:
                yield from itertools.pairwise(names[id] for id in ids)
        for number, read in enumerate(self.reads):
            name = f"{read} #{number}"
            for place, ids in read.contents.items():
                if place == JOURNAL:
                    before, after = ids, tuple(self.kept[place].difference(ids))
                else:
                    before, after = ids[-1:], self.last.contents[place][len(ids) : len(ids) + 1]
                yield from ((names[id], name) for id in before)
                yield from ((name, names[id]) for id in after)

    def order_by_time(self) -> Iterator[tuple[str, str]]:
        """Whatever ended precedes whatever began later. A chain of moments says so in a linear number of edges."""
        writes = (self.writes[id] for id in self.committed)
        spans = [(str(write), write.commit_sent, write.acknowledged) for write in writes]
        spans += [(f"{read} #{number}", read.started, read.ended) for number, read in enumerate(self.reads)]
        # At equal times beginnings sort first, so that such operations count as concurrent.
        events = sorted(event for name, began, ended in spans for event in [(began, False, name), (ended, True, name)])
        for number, (_, is_end, name) in enumerate(events):
            moment = f"moment {number}"
            yield moment, f"moment {number + 1}"
            yield (name, moment) if is_end else (moment, name)
