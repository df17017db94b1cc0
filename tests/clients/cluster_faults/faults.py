"""Ways to break a cluster. Each lasts for a `with` block, and yields the nodes that need not serve meanwhile."""

import contextlib
import shutil
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager

from .nodes import CLUSTER_PORT, Cluster, Node

Fault = AbstractContextManager[list[Node]]


@contextlib.contextmanager
def killed(*nodes: Node) -> Iterator[list[Node]]:
    for node in nodes:
        node.signal(signal.SIGKILL)
    with restarted(nodes):
        for node in nodes:
            node.wait()
        yield list(nodes)


@contextlib.contextmanager
def wiped(cluster: Cluster, node: Node) -> Iterator[list[Node]]:
    """It loses its disk, and joins again as a new member at the same address."""
    with killed(node):
        shutil.rmtree(node.data)
        node.join = others(cluster, node)[0]
        yield [node]


@contextlib.contextmanager
def stopped(node: Node) -> Iterator[list[Node]]:
    node.signal(signal.SIGTERM)
    with restarted((node,)):
        if (status := node.wait()) != 0:
            raise AssertionError(f"{node} exited with {status} on SIGTERM")
        yield [node]


@contextlib.contextmanager
def restarted(nodes: tuple[Node, ...]) -> Iterator[None]:
    try:
        yield
    finally:
        for node in nodes:
            node.start()


@contextlib.contextmanager
def paused(node: Node) -> Iterator[list[Node]]:
    node.signal(signal.SIGSTOP)
    try:
        yield [node]
    finally:
        node.signal(signal.SIGCONT)


@contextlib.contextmanager
def dropping(*cuts: tuple[list[Node], list[Node]], port: int | None = None) -> Iterator[None]:
    """Each cut is some senders, and the nodes that no longer hear them."""
    try:
        for senders, receivers in cuts:
            for node in receivers:
                node.note(f"drops packets from {', '.join(map(str, senders))} to port {port or 'any'}")
                node.host.drop_from([sender.host for sender in senders], port)
        yield
    finally:
        for _, receivers in cuts:
            for node in receivers:
                node.host.heal()
                node.note("healed")


def others(cluster: Cluster, *nodes: Node) -> list[Node]:
    return [node for node in cluster.nodes if node not in nodes]


@contextlib.contextmanager
def cut_off(cluster: Cluster, *minority: Node) -> Iterator[list[Node]]:
    majority = others(cluster, *minority)
    with dropping((majority, list(minority)), (list(minority), majority)):
        yield list(minority)


@contextlib.contextmanager
def deaf(cluster: Cluster, node: Node) -> Iterator[list[Node]]:
    """What it sends on open connections still arrives for a while, but it hears nothing."""
    with dropping((others(cluster, node), [node])):
        yield [node]


@contextlib.contextmanager
def unreachable(cluster: Cluster, node: Node) -> Iterator[list[Node]]:
    """Its own calls are answered, but nobody can call it: a firewall's usual mistake."""
    with dropping((others(cluster, node), [node]), port=CLUSTER_PORT):
        yield [node]


@contextlib.contextmanager
def unable_to_call(cluster: Cluster, node: Node) -> Iterator[list[Node]]:
    with dropping(([node], others(cluster, node)), port=CLUSTER_PORT):
        yield [node]


@contextlib.contextmanager
def link_cut(one: Node, other: Node) -> Iterator[list[Node]]:
    """Each of the two still reaches everyone else, so each can count on a majority."""
    with dropping(([one], [other]), ([other], [one])):
        yield [one, other]


@contextlib.contextmanager
def store_killed(cluster: Cluster) -> Iterator[list[Node]]:
    cluster.store.stop()
    try:
        yield cluster.nodes
    finally:
        cluster.store.start()


@contextlib.contextmanager
def store_paused(cluster: Cluster) -> Iterator[list[Node]]:
    cluster.store.pause()
    try:
        yield cluster.nodes
    finally:
        cluster.store.resume()
