"""Holds the planner and executor to PostgreSQL's answers on generated queries. FULMAR_SEEDS runs more of them."""

import os
import random
import unittest
from collections import Counter

import psycopg
import servers
from random_queries import Generator, set_up

SEEDS = int(os.environ.get("FULMAR_SEEDS", "400"))


def answer(connection: psycopg.Connection[tuple[object, ...]], query: str) -> object:
    try:
        cursor = connection.execute(query.encode())
    except psycopg.Error as error:
        return f"{error.sqlstate} {error.diag.message_primary}"
    return [(column.name, column.type_code) for column in cursor.description or []], Counter(cursor.fetchall())


class RandomQueries(unittest.TestCase):
    def test_answers_equal_postgresql(self) -> None:
        with servers.fulmar().connect() as fulmar, servers.postgres().connect() as postgres:
            for statement in set_up(random.Random(0)):
                fulmar.execute(statement.encode())
                postgres.execute(statement.encode())
            postgres.execute("SET jit = off; SET statement_timeout = '3s'; ANALYZE")
            compared = 0
            for seed in range(SEEDS):
                if seed == SEEDS // 2:
                    fulmar.execute("VACUUM")
                generator = Generator(random.Random(seed))
                query = generator.large_query() if seed % 5 == 0 else generator.small_query()
                expected = answer(postgres, query)
                # PostgreSQL cannot plan some full joins.
                if isinstance(expected, str):
                    continue
                compared += 1
                with self.subTest(seed=seed, query=query):
                    self.assertEqual(answer(fulmar, query), expected)
            self.assertGreater(compared, SEEDS * 0.9)
