"""pgJDBC: each Java program prints what it sees, and has to see the same from both servers."""

import os
import unittest
from pathlib import Path

from servers import fulmar, postgres, run

DRIVER = os.environ.get("FULMAR_JDBC_JAR", "/usr/share/java/postgresql.jar")


class Jdbc(unittest.TestCase):
    maxDiff = None

    def check(self, program: str, landmark: str) -> None:
        java = ["java", "-Duser.timezone=Europe/Oslo", "-cp", DRIVER, str(Path(__file__).with_name(program))]
        expected = run(*java, postgres().address)
        self.assertIn(landmark, expected)
        self.assertEqual(run(*java, fulmar().address), expected)

    def test_application(self) -> None:
        self.check("Jdbc.java", "cancelled: 57014\nafterwards: 1\n")

    def test_metadata(self) -> None:
        self.check("JdbcMetadata.java", "primary key: [null, shop, Item, maker, 2, Item_pkey]")
