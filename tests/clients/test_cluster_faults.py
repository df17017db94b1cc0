"""Runs the scenarios of `cluster_faults` in namespaces of their own, which needs no privilege.

FULMAR_FAULT_SECONDS adds that long of random faults for each shape of cluster, and FULMAR_FAULT_SEED picks them.
FULMAR_FAULTS names the tests to run instead. FULMAR_FAULT_FOLDER keeps the nodes' folders and logs.
"""

import os
import subprocess
import sys
import unittest
from pathlib import Path

# The user namespace grants the right to make networks. The PID namespace ends every server with the test, even a
# paused one.
ISOLATED = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]


class ClusterFaults(unittest.TestCase):
    def test_scenarios(self) -> None:
        default = "scenarios soak" if "FULMAR_FAULT_SECONDS" in os.environ else "scenarios"
        names = [f"cluster_faults.{name}" for name in os.environ.get("FULMAR_FAULTS", default).split()]
        command = [*ISOLATED, sys.executable, "-B", "-m", "unittest", "--verbose", *names]
        # Debian keeps nft in sbin, which is not on an ordinary user's path.
        variables = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
        self.assertEqual(subprocess.run(command, cwd=Path(__file__).parent, env=variables, check=False).returncode, 0)
