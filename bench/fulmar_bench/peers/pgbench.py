"""pgbench, as the client that keeps many connections busy."""

import re
import subprocess

from ..options import Options
from . import wire
from .process import Server


def run(options: Options, server: Server, script: str, *load: str) -> int:
    """Runs a script of prepared statements, and returns how many times it succeeded."""
    command = [str(options.programs / "pgbench"), "--no-vacuum", "--protocol=prepared", "--file=-", *load]
    output = subprocess.check_output([*command, wire.address(server)], input=script, text=True)
    return int(re.findall(r"transactions actually processed: (\d+)", output)[0])
