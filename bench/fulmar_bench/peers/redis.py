"""Redis, as a cache: nothing is saved."""

import re
import subprocess
from contextlib import AbstractContextManager

from ..options import Options
from . import process


def version(options: Options) -> str:
    output = subprocess.check_output([options.programs / "redis-server", "--version"], text=True)
    return output.split()[2].removeprefix("v=")


def client(options: Options, program: str, server: process.Server) -> list[str]:
    return [str(options.programs / program), "-h", process.HOST, "-p", str(server.port)]


def ask(options: Options, server: process.Server, *command: str) -> str:
    return subprocess.check_output([*client(options, "redis-cli", server), *command], text=True)


def benchmark(
    options: Options, server: process.Server, requests: int, pattern: str, keys: int
) -> tuple[float, dict[float, float]]:
    """GETs of uniform keys from one thread, with no pipelining. Returns their rate, and microseconds by percentile."""
    load = ["-c", str(options.clients), "-n", str(requests), "-r", str(keys), "--precision", "3"]
    output = subprocess.check_output([*client(options, "redis-benchmark", server), *load, "GET", pattern], text=True)
    rate = float(re.findall(r"throughput summary: (\S+)", output)[0])
    summary = dict(zip(*(line.split() for line in output.strip().splitlines()[-2:]), strict=True))
    # The summary stops at p99. The distribution above it has a step at 99.902%.
    steps = re.findall(r"([\d.]+)% <= ([\d.]+) milliseconds", output)
    tail = next(millis for percent, millis in steps if float(percent) >= 99.9)
    return rate, {50: float(summary["p50"]) * 1000, 99: float(summary["p99"]) * 1000, 99.9: float(tail) * 1000}


def serve(options: Options) -> AbstractContextManager[process.Server]:
    def answers(server: process.Server) -> bool:
        ping = subprocess.run([*client(options, "redis-cli", server), "PING"], capture_output=True, check=False)
        return ping.stdout.strip() == b"PONG"

    port = process.free_port()
    arguments = ["--bind", process.HOST, "--port", str(port), "--save", "", "--dir", str(options.cache)]
    return process.serve([options.programs / "redis-server", *arguments], port, answers)
