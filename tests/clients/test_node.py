"""node-postgres, which sends every parameter untyped. NODE_PATH names the folder that has the package `pg`."""

import unittest
from pathlib import Path

from servers import fulmar, postgres, run

SCENARIO = Path(__file__).parent / "node" / "scenario.cjs"


class NodePostgres(unittest.TestCase):
    def test_it_sees_the_same_of_both_servers(self) -> None:
        actual, expected = (run("node", SCENARIO, server.url).splitlines() for server in [fulmar(), postgres()])
        self.assertEqual(actual, expected)
        self.assertIn('{"n":25}', actual[-1])
