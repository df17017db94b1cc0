"""A server that runs as a child process on a loopback port, and what /proc says it has used."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import BenchError

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 120


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        """User and system time of the server and of all its children: to the nanosecond, or a tick for ended ones."""
        stats = {int(stat.parent.name): _stat_fields(stat) for stat in Path("/proc").glob("[0-9]*/stat")}
        return _cpu_seconds(self.pid, {pid: int(fields[1]) for pid, fields in stats.items() if fields})

    def memory_bytes(self) -> int:
        """What the main process has resident."""
        return self._status_bytes("VmRSS")

    def peak_memory_bytes(self) -> int:
        """The most that the main process has had resident."""
        return self._status_bytes("VmHWM")

    def _status_bytes(self, name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024


def _cpu_seconds(pid: int, parents: Mapping[int, int]) -> float:
    # A child that ends during the walk is counted by its parent, so the parent is read last.
    living = sum(_cpu_seconds(child, parents) for child, parent in parents.items() if parent == pid)
    ended = sum(map(int, _stat_fields(Path(f"/proc/{pid}/stat"))[13:15])) / os.sysconf("SC_CLK_TCK")
    try:
        # The clock that clock_getcpuclockid(3) names. Unlike each thread's schedstat, it keeps ended threads' time.
        return living + ended + time.clock_gettime(~pid << 3 | 2)
    except OSError:
        return living


def _stat_fields(stat: Path) -> list[str]:
    """The fields after the command's name, or none if the process has gone."""
    try:
        return stat.read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serve(
    command: Sequence[str | Path],
    port: int,
    is_ready: Callable[[Server], bool],
    environment: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    """Starts a server, and stops it cleanly afterwards. If it fails, the end of its output is in the error."""
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process,
    ):

        def failure(what: str) -> BenchError:
            log.seek(0)
            return BenchError(f"{' '.join(map(str, command))} {what}:\n{log.read()[-2000:]}")

        server = Server(process.pid, port)
        try:
            deadline = time.monotonic() + START_SECONDS
            while process.poll() is None and not is_ready(server):
                if time.monotonic() > deadline:
                    raise failure("did not start")
                time.sleep(0.002)
            if process.poll() is None:
                yield server
        finally:
            if process.poll() is not None:
                raise failure(f"ended with status {process.returncode}")
            process.send_signal(signal.SIGINT)
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise failure("did not stop") from None
