"""A cluster of `fulmar serve` processes, each on a host of its own, whose files are in MinIO."""

import http.client
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from minio import Minio

from .network import Bridge, Host

SQL_PORT = 5433
HTTP_PORT = 6433
CLUSTER_PORT = 7433
# Whatever takes longer than this has hung, however loaded the machine is.
PATIENCE_SECONDS = 120
ALL_ROLES = "root,meta,data"

Connection = psycopg.Connection[tuple[Any, ...]]
T = TypeVar("T")


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.05)
    return answer


class Node:
    def __init__(self, name: str, host: Host, roles: str, folder: Path, store: str, variables: dict[str, str]) -> None:
        self.name = name
        self.host = host
        self.roles = roles
        self.address = f"{host.address}:{CLUSTER_PORT}"
        self.log = folder / f"{name}.log"
        self.data = folder / name
        self.storage = [f"--data={self.data}", f"--store={store}"]
        self.variables = variables
        self.join: Node | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def __str__(self) -> str:
        return self.name

    def note(self, event: str) -> None:
        """Puts an event among the server's own lines, with its time on the history's clock."""
        with self.log.open("a") as log:
            print(f"--- {time.monotonic():.3f} {event}", file=log)

    def start(self) -> None:
        self.note("start")
        command = [
            os.environ["FULMAR_BIN"],
            "serve",
            *self.storage,
            f"--listen=127.0.0.1:{SQL_PORT}",
            f"--http=127.0.0.1:{HTTP_PORT}",
            f"--cluster-listen={self.address}",
            f"--roles={self.roles}",
            "--cache-disk=256MB",
            *([f"--join={self.join.address}"] if self.join else []),
        ]
        with self.host.entered(), self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.variables)

    def signal(self, number: signal.Signals) -> None:
        self.require_running()
        assert self.process is not None
        self.note(number.name)
        self.process.send_signal(number)

    def wait(self) -> int:
        assert self.process is not None
        process, self.process = self.process, None
        return process.wait(PATIENCE_SECONDS)

    def require_running(self) -> None:
        if self.process is not None and (status := self.process.poll()) is not None:
            raise AssertionError(f"{self} exited by itself with {status}:\n{self.log.read_text()[-4000:]}")

    def connect(self) -> Connection:
        with self.host.entered():
            return psycopg.connect(
                host="127.0.0.1", port=SQL_PORT, user="postgres", dbname="postgres", autocommit=True, connect_timeout=20
            )

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def status_of(self, route: str) -> int | None:
        self.require_running()
        connection = http.client.HTTPConnection("127.0.0.1", HTTP_PORT, timeout=PATIENCE_SECONDS)
        try:
            with self.host.entered():
                connection.request("GET", route)
            return connection.getresponse().status
        except ConnectionError:
            return None
        finally:
            connection.close()

    def wait_until_ready(self) -> None:
        wait_for(f"{self} to be ready", lambda: self.status_of("/readyz") == 200)

    def check(self) -> subprocess.CompletedProcess[str]:
        command = [os.environ["FULMAR_BIN"], "check", *self.storage]
        return subprocess.run(command, env=self.variables, capture_output=True, text=True, timeout=600, check=False)


class Cluster:
    def __init__(self, folder: Path, store: Minio, roles: list[str]) -> None:
        self.store = store
        self.bucket = f"cluster-{secrets.token_hex(4)}"
        url = store.bucket(self.bucket)
        variables = store.environment() | {"FULMAR_CLUSTER_KEY": secrets.token_hex(16)}
        bridge = Bridge()
        self.nodes = []
        for number, node_roles in enumerate(roles, start=1):
            host = Host(bridge, number)
            host.relay(store.port)
            self.nodes.append(Node(f"node{number}", host, node_roles, folder, url, variables))
        for node in self.nodes[1:]:
            node.join = self.nodes[0]
        self.roots = [node for node in self.nodes if "root" in node.roles]
        self.voters = [node for node in self.nodes if "meta" in node.roles]

    def start(self) -> None:
        for node in self.nodes:
            node.start()
            node.wait_until_ready()

    def kill(self) -> None:
        for node in self.nodes:
            if node.process is not None:
                node.process.kill()
                node.wait()

    def leader(self) -> Node:
        """The leader, once every node can serve and every root names the same one."""

        def agreed() -> Node | None:
            if any(node.status_of("/readyz") != 200 for node in self.nodes):
                return None
            named = [root.query("SELECT address FROM fulmar.nodes WHERE is_leader") for root in self.roots]
            return next((node for node in self.nodes if all(rows == [(node.address,)] for rows in named)), None)

        return wait_for("the nodes to agree on a leader", agreed)

    def followers(self) -> list[Node]:
        leader = self.leader()
        return [node for node in self.voters if node is not leader]

    def files(self) -> set[str]:
        """The names of the tables' files that the store has now."""
        return {Path(key).stem for key in self.store.keys(self.bucket) if key.endswith(".artus")}
