"""PostgreSQL, tuned for the machine's memory and as durable as it is by default."""

import os
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from ..options import Options
from . import process, wire

SETTINGS = {
    "listen_addresses": process.HOST,
    "unix_socket_directories": "",
    "shared_buffers": "2GB",
    "maintenance_work_mem": "512MB",
    "wal_buffers": "64MB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "random_page_cost": "1.1",
    "jit": "off",
    "autovacuum": "off",
    "fsync": "on",
    "synchronous_commit": "on",
}


def _command(options: Options, program: str) -> list[str]:
    # PostgreSQL refuses to run as root.
    as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    return [*as_user, str(options.programs / program)]


def version(options: Options) -> str:
    return subprocess.check_output([options.programs / "postgres", "--version"], text=True).split()[2]


def initialise(options: Options, data: Path) -> None:
    arguments = ["--username=postgres", "--auth=trust", "--locale-provider=builtin", "--locale=C.UTF-8", "--no-sync"]
    subprocess.run([*_command(options, "initdb"), *arguments, data], check=True, stdout=subprocess.DEVNULL)


def serve(options: Options, data: Path) -> AbstractContextManager[process.Server]:
    port = process.free_port()
    settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
    command = [*_command(options, "postgres"), "-D", str(data), f"--port={port}", *settings]
    return process.serve(command, port, wire.accepts_connections)
