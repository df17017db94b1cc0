"""What every scenario shares: a cluster for its class, rounds of faults under the workload, and the last checks."""

import atexit
import contextlib
import functools
import os
import signal
import sys
import tempfile
import time
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import servers
from minio import Minio

from . import checker, faults
from .network import move_to_private_network
from .nodes import Cluster, Node, wait_for
from .operations import Session
from .workload import Workload

SEED = int(os.environ.get("FULMAR_FAULT_SEED", "1"))
# Writes should resume within 5 s, and each round reports its time. A loaded machine is allowed far more.
RESUME_SECONDS = 30


@functools.cache
def store() -> Minio:
    move_to_private_network()
    minio = Minio(servers.scratch())
    minio.start()
    atexit.register(minio.stop)
    return minio


def report(line: str) -> None:
    print(f"\n    {line}", end=" ", file=sys.stderr, flush=True)


class ClusterCase(unittest.TestCase):
    roles: ClassVar[list[str]]
    cluster: ClassVar[Cluster]
    workloads: ClassVar[list[Workload]]

    @classmethod
    def setUpClass(cls) -> None:
        kept = os.environ.get("FULMAR_FAULT_FOLDER")
        folder = Path(tempfile.mkdtemp(prefix="cluster-", dir=kept or servers.scratch()))
        cls.cluster = Cluster(folder, store(), cls.roles)
        cls.workloads = []
        cls.addClassCleanup(cls.cluster.kill)
        cls.cluster.start()

    @classmethod
    def tearDownClass(cls) -> None:
        """Every history must still hold after all that came later, and every folder must be sound."""
        cls.cluster.leader()
        problems = [problem for workload in cls.workloads for problem in anomalies(workload, cls.cluster.roots[-1:])]
        for node in cls.cluster.nodes:
            node.signal(signal.SIGTERM)
        problems += [f"{node} exited with {status}" for node in cls.cluster.nodes if (status := node.wait()) != 0]
        for node in cls.cluster.nodes:
            if (done := node.check()).returncode != 0:
                problems.append(f"fulmar check on {node}: {done.stdout}{done.stderr}")
            problems += [f"{node}: {line}" for line in node.log.read_text().splitlines() if "panicked" in line]
        cls.require_none(problems)

    @classmethod
    def require_none(cls, problems: list[str]) -> None:
        if problems:
            logs = [f"\n{node}:\n" + "\n".join(node.log.read_text().splitlines()[-25:]) for node in cls.cluster.nodes]
            raise AssertionError("\n".join([f"{len(problems)} problems:", *problems[:20], *logs]))

    def setUp(self) -> None:
        self.cluster.leader()
        for node in self.cluster.nodes:
            node.note(self.id())

    @contextlib.contextmanager
    def under_load(self, has_store_faults: bool = False) -> Iterator[Workload]:
        workload = Workload(f"w{len(self.workloads)}", self.cluster.roots, SEED * 1000 + len(self.workloads))
        self.workloads.append(workload)
        with workload.running():
            self.wait_for_service(workload, self.cluster.roots, time.monotonic())
            yield workload
        report(workload.summary())
        self.require_none(workload.surprises(has_store_faults))
        self.require_none(anomalies(workload, self.cluster.roots))

    @contextlib.contextmanager
    def during(self, workload: Workload, name: str, fault: faults.Fault) -> Iterator[None]:
        """Holds a fault until the roots that it spares are serving, and for the block. Then waits for all to serve."""
        spring = workload.ambush()
        began = time.monotonic()
        with fault as affected:
            # Writes that began while the fault was being made prove nothing.
            made = time.monotonic()
            if spared := [root for root in self.cluster.roots if root not in affected]:
                commits, updates = (made - began + seconds for seconds in self.wait_for_service(workload, spared, made))
                report(f"{name}: commits resumed after {commits:.1f} s, updates of every row after {updates:.1f} s")
                self.assertLess(commits, RESUME_SECONDS)
            yield
            spring()
        self.wait_for_service(workload, self.cluster.roots, time.monotonic())

    def survive(self, workload: Workload, name: str, fault: faults.Fault, seconds: float = 0) -> None:
        with self.during(workload, name, fault):
            time.sleep(seconds)

    def wait_for_service(self, workload: Workload, roots: list[Node], since: float) -> tuple[float, float]:
        def commits() -> float | None:
            for node in self.cluster.nodes:
                node.require_running()
            return workload.first_commits(since, roots)

        workload.update_every_list(roots)
        try:
            names = ", ".join(map(str, roots))
            return wait_for(f"commits on {names}", commits), wait_for("updates", lambda: workload.first_updates(since))
        except AssertionError as error:
            self.require_none([str(error), *(f"{name} from {text}" for name, text in workload.errors[-10:])])
            raise


def anomalies(workload: Workload, roots: list[Node]) -> list[str]:
    """Ends the history with a scan on each of the roots, and checks it."""
    for root in roots:
        session = Session(root, workload.tables)
        with session.connection:
            workload.history.reads.append(session.scan())
    return [str(anomaly) for anomaly in checker.check(workload.history, workload.history.reads[-1])]
