"""pgJDBC: `Jdbc.java` prints what it sees, and has to see the same from both servers."""

import os
import unittest
from pathlib import Path

from servers import fulmar, postgres, run

DRIVER = os.environ.get("FULMAR_JDBC_JAR", "/usr/share/java/postgresql.jar")


class Jdbc(unittest.TestCase):
    maxDiff = None

    def test_same_transcript(self) -> None:
        java = ["java", "-Duser.timezone=Europe/Oslo", "-cp", DRIVER, str(Path(__file__).with_name("Jdbc.java"))]
        expected = run(*java, postgres().address)
        self.assertTrue(expected.endswith("cancelled: 57014\nafterwards: 1\n"), expected)
        self.assertEqual(run(*java, fulmar().address), expected)
