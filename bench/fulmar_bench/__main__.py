"""Runs the chosen workloads. Exits with 1 if an answer is wrong or a workload cannot finish."""

import signal
import subprocess
import sys

import psycopg

from . import options
from .errors import BenchError
from .report import Report
from .workloads import (
    catalog,
    cluster,
    commits,
    copy,
    dashboards,
    data_servers,
    ingest,
    load,
    lookup,
    remote_lookups,
    s3,
    scale,
    seek,
    serving,
    size,
    tpcds,
    tpch,
    web,
    zipf,
)

WORKLOADS = {
    "tpch": tpch.run,
    "tpcds": tpcds.run,
    "web": web.run,
    "dashboards": dashboards.run,
    "seek": seek.run,
    "size": size.run,
    "load": load.run,
    "lookup": lookup.run,
    "serving": serving.run,
    "catalog": catalog.run,
    "copy": copy.run,
    "ingest": ingest.run,
    "commits": commits.run,
    "s3": s3.run,
    "zipf": zipf.run,
    "cluster": cluster.run,
    "scale": scale.run,
    "data_servers": data_servers.run,
    "remote_lookups": remote_lookups.run,
}


def main() -> int:
    chosen = options.parse()
    # Leave through the `with` blocks, which stop the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    chosen.cache.mkdir(parents=True, exist_ok=True)
    report = Report()
    for workload in chosen.workloads:
        try:
            WORKLOADS[workload](chosen, report)
        except (BenchError, OSError, RuntimeError, psycopg.Error, subprocess.SubprocessError) as error:
            report.fail(f"{workload}: {error}")
    return report.finish()


sys.exit(main())
