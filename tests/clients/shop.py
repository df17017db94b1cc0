"""The database that `shop.sql` defines, on Fulmar and on PostgreSQL."""

import functools
from pathlib import Path

from servers import Server, program, run


@functools.cache
def shop(server: Server) -> str:
    """Its URL. It is made on first use."""
    server.psql("CREATE DATABASE shop")
    url = f"postgresql://postgres@{server.address}/shop"
    run(program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={Path(__file__).with_name('shop.sql')}", url)
    return url
