"""Many clients of an embedded peer at once, as threads of one process or as a process each."""

import itertools
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection

from ..errors import BenchError
from .embedded import Ask

Connect = Callable[[], AbstractContextManager[Ask]]
"""It is sent to another process, so it cannot be a closure."""

STOP_SECONDS = 30


@dataclass(frozen=True)
class _Job:
    script: Sequence[str]
    seconds: float | None
    """For how long to repeat the script. If None, it runs once."""

    def run(self, ask: Ask) -> list[float]:
        """The seconds that each statement took, if it ended in time."""
        latencies = []
        last = start = time.perf_counter()
        for sql in self.script if self.seconds is None else itertools.cycle(self.script):
            ask(sql)
            now = time.perf_counter()
            if self.seconds is not None and now - start > self.seconds:
                break
            latencies.append(now - last)
            last = now
        return latencies


@dataclass(frozen=True)
class Crowd:
    pipes: Sequence[Connection]
    threads: int
    """In each process."""

    def tell(self, *statements: str) -> None:
        """Has every client run these once."""
        self._run([_Job(statements, None)] * (len(self.pipes) * self.threads))

    def repeat(self, scripts: Sequence[Sequence[str]], seconds: float) -> list[float]:
        """Gives each client a script, and returns the latency of every statement."""
        return self._run([_Job(script, seconds) for script in scripts])

    def _run(self, jobs: Sequence[_Job]) -> list[float]:
        for number, pipe in enumerate(self.pipes):
            pipe.send(jobs[number * self.threads : (number + 1) * self.threads])
        try:
            return [latency for pipe in self.pipes for latency in pipe.recv()]
        except EOFError:
            raise BenchError("a client of a peer failed") from None


def _serve(pipe: Connection, connect: Connect, threads: int) -> None:
    with ExitStack() as stack, ThreadPoolExecutor(threads) as pool:
        asks = [stack.enter_context(connect()) for _ in range(threads)]
        while True:
            try:
                jobs = pipe.recv()
            except EOFError:
                return
            pipe.send([latency for latencies in pool.map(_Job.run, jobs, asks) for latency in latencies])


@contextmanager
def start(connects: Sequence[Connect], threads: int) -> Iterator[Crowd]:
    """Starts a process for each of `connects`, with a connection for each of its threads."""
    # A fork would inherit the peers' locks without the threads that hold them.
    context = multiprocessing.get_context("spawn")
    pipes, processes = [], []
    try:
        for connect in connects:
            ours, theirs = context.Pipe()
            pipes.append(ours)
            with theirs:
                process = context.Process(target=_serve, args=(theirs, connect, threads))
                process.start()
            processes.append(process)
        yield Crowd(pipes, threads)
    finally:
        for pipe in pipes:
            pipe.close()
        for process in processes:
            process.join(STOP_SECONDS)
            process.kill()
