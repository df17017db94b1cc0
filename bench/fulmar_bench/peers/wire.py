"""The one client for both servers that speak PostgreSQL's protocol."""

import select
import sys
from pathlib import Path

import psycopg
from psycopg import pq
from psycopg.pq.abc import PGresult
from psycopg.rows import TupleRow

from ..errors import BenchError
from .process import HOST, Server

Connection = psycopg.Connection[TupleRow]
CHUNK_BYTES = 1 << 18


def address(server: Server) -> str:
    return f"postgresql://postgres@{HOST}:{server.port}/postgres?sslmode=disable&gssencmode=disable"


def connect(server: Server) -> Connection:
    # Never prepared behind our back: like the embedded peers, a server plans a query each time it is sent.
    # With a threshold of None, psycopg would ignore `prepare=True` too.
    return psycopg.connect(address(server), autocommit=True, prepare_threshold=sys.maxsize)


def accepts_connections(server: Server) -> bool:
    try:
        connect(server).close()
    except psycopg.OperationalError:
        return False
    return True


def check(result: PGresult) -> None:
    """For a command sent through libpq itself."""
    if result.status != pq.ExecStatus.COMMAND_OK:
        raise BenchError(result.get_error_message())


def copy_csv(connection: Connection, table: str, csv: Path, *, times: int = 1) -> None:
    """Sends a file, `times` over, as one COPY statement, and returns when that has committed."""
    with connection.cursor() as cursor, cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
        for _ in range(times):
            with csv.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    copy.write(chunk)
                    # Unflushed, libpq's buffer grows while the server is behind, and is moved on every write.
                    while connection.pgconn.flush():
                        select.select([], [connection.pgconn.socket], [])
