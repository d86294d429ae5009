"""How fast `freshet verify` compares Redis with the database."""

import time
from collections.abc import Iterator

from bench import limits, orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target


@benchmark
def verify(bench: Bench) -> Iterator[Figure]:
    """`freshet verify` on a table with no drift, from its start to its exit"""
    database = bench.new_database()
    orders.create(database)
    orders.insert(database, 1, bench.rows)
    mirror = bench.new_freshet(database)
    mirror.start()
    mirror.freshet.wait(timeout=300)

    start = time.perf_counter()
    mirror.freshet.run("verify", timeout=600)
    rate = bench.rows / (time.perf_counter() - start)
    mirror.stop()

    rows = orders.encode(database)
    limit = Reference("pipelined HGETALL", bench.rows / limits.read_hashes(mirror.redis, rows)[1])
    limits.check_contents([mirror], rows)
    target = Target("200,000, or 70% of the limit", min(200_000, 0.7 * limit.value))
    yield Figure(f"verify {bench.rows:,} rows", "rows/s", rate, limit=limit, target=target)
