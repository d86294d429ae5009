"""What TLS to the database costs."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import harness
from bench import orders
from bench.backlog import Backlog
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from harness.certificates import Certificates


@benchmark
def database_tls(bench: Bench) -> Iterator[Figure]:
    """a backlog of inserts read over TLS, beside plaintext"""
    certificates = Certificates(Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory())))
    server = bench.cleanup.enter_context(
        harness.database_server(bench.server.name, **bench.server.settings)
    )
    server.serve_tls(certificates.server)
    rates = []
    for tls in (False, {"ca_file": str(certificates.ca)}):
        database = replace(bench, server=server).new_database()
        orders.create(database)
        source = {"url": database.url, "tls": tls}
        backlog = Backlog(bench, database, bench.new_redis(), ["orders"], source=source)
        orders.insert(database, 1, bench.rows)
        rates.append(backlog.drain(bench.rows)[0])
        backlog.freshet.stop()
    plain, secure = rates
    target = Target("70% of the limit", 0.7 * plain)
    limit = Reference("plaintext", plain)
    yield Figure("drain from the database over TLS", "rows/s", secure, limit=limit, target=target)
