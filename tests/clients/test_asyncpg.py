"""asyncpg, which sends and reads everything in binary, by the types that the server describes."""

import asyncio
import unittest
from collections.abc import Awaitable, Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from ipaddress import ip_interface
from uuid import UUID

import asyncpg  # type: ignore[import-untyped]
from servers import Server, fulmar, postgres

VALUES: dict[str, object] = {
    "int2": -7,
    "numeric": Decimal("-1.50"),
    "date": date(2024, 2, 29),
    "timestamptz": datetime(2024, 3, 10, 7, tzinfo=UTC),
    "interval": timedelta(days=3, microseconds=1),
    "uuid": UUID(int=5),
    "inet": ip_interface("10.1.2.3/8"),
    "jsonb": '{"b": [1.0], "a": null}',
    "text[]": ["a", None],
    "int8[]": [[1, 2], [3, 4]],
    "numeric[]": [],
    "tide": "ebb",
    "tide[]": ["flood", "ebb"],
}


class Asyncpg(unittest.TestCase):
    def assert_agree(self, scenario: Callable[[asyncpg.Pool], Awaitable[object]]) -> None:
        async def run(server: Server) -> object:
            async with asyncpg.create_pool(server.url, min_size=1, max_size=1) as pool:
                return await scenario(pool)

        self.assertEqual(asyncio.run(run(fulmar())), asyncio.run(run(postgres())))

    def test_types_that_it_looks_up(self) -> None:
        async def scenario(pool: asyncpg.Pool) -> object:
            columns = ", ".join(f"c{index} {name}" for index, name in enumerate(VALUES))
            await pool.execute(f"CREATE TYPE tide AS ENUM ('ebb', 'flood'); CREATE TABLE binaries ({columns})")
            marks = ", ".join(f"${index + 1}" for index in range(len(VALUES)))
            await pool.executemany(f"INSERT INTO binaries VALUES ({marks})", [[*VALUES.values()], [None] * len(VALUES)])
            await pool.copy_records_to_table("binaries", records=[tuple(VALUES.values())])
            rows = await pool.fetch("SELECT *, (c0, c8) FROM binaries ORDER BY c0")
            return [tuple(row) for row in rows], await pool.fetchval(
                "SELECT count(*) FROM binaries WHERE c0 = ANY ($1)", [-7]
            )

        self.assert_agree(scenario)

    def test_a_cached_statement_after_its_table_changes(self) -> None:
        async def scenario(pool: asyncpg.Pool) -> object:
            await pool.execute("CREATE TABLE widened AS SELECT 1 AS n")
            before = await pool.fetchrow("SELECT * FROM widened WHERE n = $1", 1)
            await pool.execute("ALTER TABLE widened ADD note text")
            return tuple(before), tuple(await pool.fetchrow("SELECT * FROM widened WHERE n = $1", 1))

        self.assert_agree(scenario)

    def test_cursors_timeouts_and_the_reset_of_a_pool(self) -> None:
        async def scenario(pool: asyncpg.Pool) -> object:
            async with pool.acquire() as connection:
                await connection.execute("SET application_name = 'used'; SELECT pg_advisory_lock(21)")
                async with connection.transaction():
                    cursor = await connection.cursor("SELECT n FROM generate_series(1, $1::int) n", 500)
                    first, skipped, last = await cursor.fetch(2), await cursor.forward(490), await cursor.fetch(100)
                with self.assertRaises(TimeoutError):
                    await connection.execute("SELECT pg_sleep(1000)", timeout=0.2)
            left = await pool.fetchrow("SELECT current_setting('application_name'), pg_advisory_unlock(21)")
            return [row["n"] for row in first + last], skipped, tuple(left)

        self.assert_agree(scenario)
