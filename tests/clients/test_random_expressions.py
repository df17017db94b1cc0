"""Holds values, names, types and SQLSTATEs to PostgreSQL's, over every type. FULMAR_SEEDS runs more queries."""

import os
import random
import re
import struct
import unittest

import psycopg
import servers
from psycopg.pq import DiagnosticField, ExecStatus, Format
from random_expressions import EXCLUDED, SIGNATURES, Generator, Signature, set_up

# These queries are small, so there are several to a seed.
QUERIES = int(os.environ.get("FULMAR_SEEDS", "400")) * 3
FIRST_USER_OID = 16384
QUERY_CANCELED = "57014"

DATA_ERRORS = ("22", "42601", "54000")
FLOATS = {700: ">f", 701: ">d"}
# The last digits of these depend on the C library, or on the order in which terms are added.
INEXACT = re.compile(r"cbrt|\|\|/|gamma|erf|regr_|corr|var|stddev|\"(a?(sin|cos|tan)h|sum|avg)\"")

Connection = psycopg.Connection[tuple[object, ...]]


def float_text(value: bytes, layout: str, form: Format, is_exact: bool) -> str:
    """A NaN's sign and other bits mean nothing."""
    number = struct.unpack(layout, value)[0] if form == Format.BINARY else float(value)
    return f"{number:.9g}" if not is_exact else repr(number) if form == Format.BINARY else value.decode()


def answer(connection: Connection, query: str, form: Format) -> object:
    """The SQLSTATE, or the columns and the bytes of each value."""
    result = connection.pgconn.exec_params(query.encode(), [], result_format=form)
    if result.status != ExecStatus.TUPLES_OK:
        return (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()
    columns = range(result.nfields)
    heading = [(result.fname(column), min(result.ftype(column), FIRST_USER_OID)) for column in columns]

    def cell(row: int, column: int) -> object:
        value, layout = result.get_value(row, column), FLOATS.get(result.ftype(column))
        return float_text(value, layout, form, not INEXACT.search(query)) if value and layout else value

    return heading, [[cell(row, column) for column in columns] for row in range(result.ntuples)]


def agree(actual: object, expected: object, generator: Generator) -> bool:
    both_fail = all(isinstance(code, str) and code.startswith(DATA_ERRORS) for code in (actual, expected))
    return actual == expected or (both_fail and generator.may_fail_twice)


def prepare(fulmar: Connection, postgres: Connection) -> Generator:
    for connection in fulmar, postgres:
        connection.execute("CREATE SCHEMA expressions; SET search_path = expressions; SET TIME ZONE 'America/New_York'")
        for statement in set_up(random.Random(0)):
            connection.execute(statement.encode())
    postgres.execute("SET jit = off; SET default_text_search_config = simple")
    names = fulmar.execute("SELECT proname FROM pg_proc UNION SELECT oprname FROM pg_operator").fetchall()
    cursor = postgres.cursor(row_factory=psycopg.rows.args_row(Signature))
    signatures = cursor.execute(SIGNATURES, {"names": [name for (name,) in names], "excluded": EXCLUDED}).fetchall()
    # Some calls, such as repeating nothing two billion times, are slow there.
    postgres.execute("SET statement_timeout = '1s'")
    return Generator(signatures)


def form_of(query: str, seed: int) -> Format:
    """An enum's oid, which an array or a record carries in binary, is each server's own."""
    return Format.BINARY if seed % 7 == 0 and "mood" not in query else Format.TEXT


class RandomExpressions(unittest.TestCase):
    def test_answers_equal_postgresql(self) -> None:
        with servers.fulmar().connect() as fulmar, servers.postgres().connect() as postgres:
            generator = prepare(fulmar, postgres)
            self.assertGreater(len(generator.signatures), 800)
            succeeded = 0
            for seed in range(QUERIES):
                if seed == QUERIES // 2:
                    fulmar.execute("VACUUM")
                query = generator.query(seed)
                expected = answer(postgres, query, form_of(query, seed))
                succeeded += not isinstance(expected, str)
                actual = expected if expected == QUERY_CANCELED else answer(fulmar, query, form_of(query, seed))
                with self.subTest(seed=seed, query=query):
                    self.assertTrue(agree(actual, expected, generator), f"Fulmar {actual}, PostgreSQL {expected}")
            self.assertGreater(succeeded, QUERIES * 0.6)
            for connection in fulmar, postgres:
                connection.execute("DROP SCHEMA expressions CASCADE")
