"""What the clients did and were told. Times are seconds on the one monotonic clock that all of them share.

Each write has an id of its own and adds it to some places. A place is a list, which is one row that grows at its end,
or the journal, which is a table with no key and no order. So a read tells exactly which writes it saw.
"""

import enum
import math
from dataclasses import dataclass, field

JOURNAL = -1

Contents = dict[int, tuple[int, ...]]


class Outcome(enum.Enum):
    COMMITTED = "committed"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass
class Write:
    id: int
    places: tuple[int, ...]
    node: str
    kind: str
    started: float
    commit_sent: float = math.inf
    acknowledged: float = math.inf
    outcome: Outcome = Outcome.FAILED
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        told = " ".join([self.outcome.value, *self.errors])
        return f"write {self.id} ({self.kind} on {self.node} at {self.started:.3f}, {told})"


@dataclass(frozen=True)
class Read:
    contents: Contents
    node: str
    kind: str
    started: float
    ended: float

    def __str__(self) -> str:
        return f"read ({self.kind} on {self.node} from {self.started:.3f} to {self.ended:.3f})"


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
