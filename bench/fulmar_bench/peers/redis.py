"""Redis, as a cache: nothing is saved."""

import subprocess
from contextlib import AbstractContextManager

from ..options import Options
from . import process


def version(options: Options) -> str:
    output = subprocess.check_output([options.programs / "redis-server", "--version"], text=True)
    return output.split()[2].removeprefix("v=")


def client(options: Options, program: str, server: process.Server) -> list[str]:
    return [str(options.programs / program), "-h", process.HOST, "-p", str(server.port)]


def serve(options: Options) -> AbstractContextManager[process.Server]:
    def answers(server: process.Server) -> bool:
        ping = subprocess.run([*client(options, "redis-cli", server), "PING"], capture_output=True, check=False)
        return ping.stdout.strip() == b"PONG"

    port = process.free_port()
    arguments = ["--bind", process.HOST, "--port", str(port), "--save", "", "--dir", str(options.cache)]
    return process.serve([options.programs / "redis-server", *arguments], port, answers)
