"""pgbench, as the client that keeps many connections busy."""

import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import BenchError
from ..options import Options
from . import wire
from .process import Server

START_SECONDS = 120
STOP_SECONDS = 120
LONGEST_RUN_SECONDS = 86_400


def run(options: Options, server: Server, script: str, *load: str) -> int:
    """Runs a script of prepared statements, and returns how many times it succeeded."""
    command = [str(options.programs / "pgbench"), "--no-vacuum", "--protocol=prepared", "--file=-", *load]
    output = subprocess.check_output([*command, wire.address(server)], input=script, text=True)
    return int(re.findall(r"transactions actually processed: (\d+)", output)[0])


def once(sql: str) -> str:
    """Lines for a script given to `start`, which run `sql` on each connection's first pass only."""
    return f"\\if :first\n{sql};\n\\set first 0\n\\endif\n"


def now_micros() -> int:
    """On the clock of pgbench's log."""
    return time.time_ns() // 1000


@dataclass(frozen=True)
class Period:
    start_micros: int
    end_micros: int

    @property
    def seconds(self) -> float:
        return (self.end_micros - self.start_micros) / 1e6

    def __contains__(self, micros: int) -> bool:
        return self.start_micros <= micros < self.end_micros


@dataclass(frozen=True)
class Log:
    """When each pass of the script began and ended. Under `--rate` it begins when it is due, however late it is sent."""

    passes: list[tuple[int, int]]

    def count_ended_in(self, period: Period) -> int:
        return sum(end in period for _, end in self.passes)

    def latencies_touching(self, period: Period) -> list[int]:
        """Takes in the passes that a stall carried past the period's end, and a backlog from before its start."""
        return [end - start for start, end in self.passes if start < period.end_micros and end >= period.start_micros]

    def latencies_within(self, period: Period) -> list[int]:
        """Leaves out the passes that a pause interrupted."""
        return [end - start for start, end in self.passes if start in period and end in period]


class Client:
    """A pgbench that keeps its connections until it is told to finish, and logs every pass."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self._process = process
        self._output = folder / "output"
        self._log = folder / f"log.{process.pid}"

    def wait_for_answers(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not (self._log.exists() and self._log.stat().st_size):
            if time.monotonic() > deadline:
                raise self._failure("got no answers")
            self.watch(0.01)

    def watch(self, seconds: float) -> Period:
        start = now_micros()
        time.sleep(seconds)
        if self._process.poll() is not None:
            raise self._failure(f"ended early with status {self._process.returncode}")
        return Period(start, now_micros())

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def run_for(self, seconds: float) -> Period:
        """From one pause to the next."""
        start = now_micros()
        self._process.send_signal(signal.SIGCONT)
        self.watch(seconds)
        self.pause()
        return Period(start, now_micros())

    def finish(self) -> Log:
        # The alarm is how pgbench learns that its `--time` is up.
        self._process.send_signal(signal.SIGALRM)
        self._process.send_signal(signal.SIGCONT)
        if self._process.wait(STOP_SECONDS) or "number of failed transactions: 0 " not in self._output.read_text():
            raise self._failure("met errors")
        passes = []
        with self._log.open() as lines:
            for line in lines:
                _, _, latency, _, seconds, micros, *_ = line.split()
                end = int(seconds) * 1_000_000 + int(micros)
                passes.append((end - int(latency), end))
        return Log(passes)

    def _failure(self, what: str) -> BenchError:
        return BenchError(f"pgbench {what}:\n{self._output.read_text()[-2000:]}")


@contextmanager
def start(options: Options, server: Server, script: str, *load: str) -> Iterator[Client]:
    """Yields once every connection is open and answers have begun to come."""
    with tempfile.TemporaryDirectory(dir=options.cache) as name:
        folder = Path(name)
        (folder / "script").write_text(script)
        command = [str(options.programs / "pgbench"), "--no-vacuum", "--exit-on-abort", "--define=first=1", *load]
        command += [f"--file={folder}/script", f"--time={LONGEST_RUN_SECONDS}", "--log", f"--log-prefix={folder}/log"]
        with (
            (folder / "output").open("w") as output,
            subprocess.Popen([*command, wire.address(server)], stdout=output, stderr=output) as process,
        ):
            try:
                client = Client(process, folder)
                client.wait_for_answers()
                yield client
            finally:
                process.kill()
