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
        """User and system time of the server and of all its children, living or ended."""
        return _ticks(self.pid) / os.sysconf("SC_CLK_TCK")

    def peak_memory_bytes(self) -> int:
        """The most that the main process has had resident."""
        return int(re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024


def _ticks(pid: int) -> int:
    # A child that ends during the walk is counted by its parent, so the parent is read last.
    total = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        if (fields := _stat_fields(stat)) and int(fields[1]) == pid:
            total += _ticks(int(stat.parent.name))
    return total + sum(map(int, _stat_fields(Path(f"/proc/{pid}/stat"))[11:15]))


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
