"""Faults drawn by a seed, some of them at once and some for longer than a lease, for FULMAR_FAULT_SECONDS a cluster."""

import contextlib
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import ClassVar

from . import faults
from .case import SEED, ClusterCase
from .nodes import ALL_ROLES, Cluster, Node

SECONDS = float(os.environ["FULMAR_FAULT_SECONDS"])
# The checker's time grows with the square of a history's length, so a long run is many short histories.
FAULTS_IN_A_HISTORY = 4
EXTRA_SECONDS = [0, 0, 0, 1, 3, 14]


def of_one_node(cluster: Cluster, node: Node, draw: random.Random) -> tuple[str, faults.Fault]:
    choices: dict[str, Callable[[], faults.Fault]] = {
        "killed": lambda: faults.killed(node),
        "stopped": lambda: faults.stopped(node),
        "paused": lambda: faults.paused(node),
        "cut off": lambda: faults.cut_off(cluster, node),
        "deaf": lambda: faults.deaf(cluster, node),
        "unreachable": lambda: faults.unreachable(cluster, node),
        "unable to call": lambda: faults.unable_to_call(cluster, node),
    }
    name = draw.choice(list(choices))
    return f"{node} {name}", choices[name]()


@contextlib.contextmanager
def overlapping(cluster: Cluster, first: faults.Fault, delay: float, second: faults.Fault) -> Iterator[list[Node]]:
    """The second fault strikes while the cluster is dealing with the first."""
    with first as affected:
        time.sleep(delay)
        with second as also:
            lost = {*affected, *also}
            has_majority = 2 * len(set(cluster.voters) - lost) > len(cluster.voters)
            yield list(lost) if has_majority else cluster.nodes


def any_fault(cluster: Cluster, draw: random.Random) -> tuple[str, faults.Fault]:
    leader = cluster.leader()
    victim = draw.choice([leader, draw.choice(cluster.nodes)])
    other = draw.choice(faults.others(cluster, victim))
    name, fault = of_one_node(cluster, victim, draw)
    [kind] = draw.choices(["one", "two", "wiped", "link", "all", "store", "store and one"], [10, 5, 2, 2, 1, 1, 1])
    match kind:
        case "wiped":
            name, fault = f"{victim} wiped", faults.wiped(cluster, victim)
        case "two":
            second_name, second = of_one_node(cluster, other, draw)
            name, fault = f"{name}, then {second_name}", overlapping(cluster, fault, draw.uniform(0, 2), second)
        case "link":
            name, fault = f"{victim} and {other} cut apart", faults.link_cut(victim, other)
        case "all":
            name, fault = "all killed", faults.killed(*cluster.nodes)
        case "store":
            name, fault = "store paused", faults.store_paused(cluster)
        case "store and one":
            name, fault = f"store killed, then {name}", overlapping(cluster, faults.store_killed(cluster), 1, fault)
    return f"{name} (leader {leader})", fault


class ThreeNodes(ClusterCase):
    roles: ClassVar[list[str]] = [ALL_ROLES] * 3

    def test_faults_at_random(self) -> None:
        draw = random.Random(f"{SEED} {self.roles}")
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            with self.under_load(has_store_faults=True) as load:
                for _ in range(FAULTS_IN_A_HISTORY):
                    self.survive(load, *any_fault(self.cluster, draw), seconds=draw.choice(EXTRA_SECONDS))


class FiveVoters(ThreeNodes):
    roles: ClassVar[list[str]] = [ALL_ROLES] * 2 + ["root,meta", "meta,data", "meta"]


class SeparateRoles(ThreeNodes):
    roles: ClassVar[list[str]] = ["meta"] * 3 + ["root", "root,data"]
