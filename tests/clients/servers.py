"""Starts Fulmar and PostgreSQL on loopback, so that a test can ask both and compare.

FULMAR_BIN names the binary under test. FULMAR_PG_BIN names the folder with PostgreSQL 18's programs.
"""

import atexit
import functools
import os
import socket
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import psycopg

TIMEOUT_SECONDS = 600


def scratch() -> Path:
    """A folder that lasts until the tests end."""
    folder = tempfile.TemporaryDirectory(prefix="fulmar-clients-")
    atexit.register(folder.cleanup)
    return Path(folder.name)


def run(*command: str | Path) -> str:
    """The output of a program that has to succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def program(name: str) -> Path:
    return Path(os.environ["FULMAR_PG_BIN"]) / name


@dataclass(frozen=True)
class Server:
    address: str

    @property
    def url(self) -> str:
        return f"postgresql://postgres@{self.address}/postgres"

    def connect(self) -> psycopg.Connection[tuple[object, ...]]:
        return psycopg.connect(self.url, autocommit=True)

    def psql(self, *commands: str) -> str:
        options = [f"--command={command}" for command in commands]
        return run(program("psql"), "--no-psqlrc", "--csv", "--set=ON_ERROR_STOP=1", *options, self.url)


@functools.cache
def fulmar() -> Server:
    command = [os.environ["FULMAR_BIN"], "serve", "--listen=127.0.0.1:0", "--http=off", f"--data={scratch()}"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={})
    atexit.register(process.wait)
    atexit.register(process.kill)
    assert process.stderr is not None
    for line in process.stderr:
        _, is_ready, address = line.partition("listening on ")
        if is_ready:
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            return Server(address.strip())
        sys.stderr.write(line)
    raise AssertionError("fulmar did not start")


@functools.cache
def postgres() -> Server:
    # PostgreSQL refuses to run as root.
    user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    folder = scratch()
    data = f"--pgdata={folder / 'data'}"
    locale = ["--locale-provider=builtin", "--locale=C.UTF-8"]
    run(*user, program("initdb"), data, "--username=postgres", "--no-sync", *locale)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--options=-h 127.0.0.1 -p {port} -k {folder} -c timezone=UTC -c fsync=off"
    run(*user, program("pg_ctl"), "start", data, options, f"--log={folder / 'log'}")
    atexit.register(run, *user, program("pg_ctl"), "stop", data, "--mode=immediate")
    return Server(f"127.0.0.1:{port}")
