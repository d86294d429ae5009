"""From just before COMMIT is sent until Redis runs the write, by the time that MONITOR gives it.

Nothing polls, so this script's speed hardly counts. The limit is when COMMIT's own reply came.
"""

import re
import socket
import statistics
import time
from collections.abc import Iterator

from bench import limits, orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.mirrors import Mirror, prime
from harness import Database

_COMMITS_PER_SECOND = 1000
_WRITE = re.compile(rb'^\+([0-9.]+) \[[^]]*\] "(?:HSET|HMSET|RESTORE)" "orders:(\d+)"', re.M | re.I)


@benchmark
def latency(bench: Bench) -> Iterator[Figure]:
    """commit to visible in Redis, at 1,000 commits a second"""
    commits = min(max(bench.rows // 20, 1000), 10_000)
    runs = []
    for index in range(2 if bench.debezium else 1):
        database = bench.new_database()  # One each, or the second would start with a backlog.
        mirror = bench.new_mirrors(database)[index]
        prime([mirror], database, 2)
        runs.append(_measure(mirror, database, commits))
        limits.check_contents([mirror], orders.encode(database))

    for percentile in (50, 99):
        visible, acknowledged = (_percentile(each, percentile) for each in runs[0])
        peer = Reference("Debezium", _percentile(runs[1][0], percentile)) if runs[1:] else None
        target = None
        if peer and percentile == 99:
            target = Target("a fifth of the peer", peer.value / 5, at_most=True)
        limit = Reference("the commit's own reply", acknowledged)
        yield Figure(f"commit to visible, p{percentile}", "ms", visible, peer, limit, target)


def _measure(mirror: Mirror, database: Database, commits: int) -> tuple[list[float], list[float]]:
    """For each commit, the milliseconds until Redis had it, and until it was acknowledged."""
    mirror.start()
    orders.insert(database, 3, 3)
    mirror.await_row(3)
    warm_up = range(4, 4 + commits // 2)
    ids = range(warm_up.stop, warm_up.stop + commits)
    _commit_steadily(database, warm_up)

    # Not read until the end, so that no reader competes for a core meanwhile.
    with socket.create_connection((mirror.redis.host, mirror.redis.port), timeout=30) as monitor:
        monitor.sendall(b"MONITOR\r\n")
        lines = monitor.makefile("rb")
        lines.readline()
        sent, acknowledged = _commit_steadily(database, ids)
        mirror.await_row(ids[-1])
        visible: dict[int, float] = {}
        for write in filter(None, map(_WRITE.match, lines)):
            visible[int(write[2])] = float(write[1])
            if visible.keys() >= acknowledged.keys():
                break
    mirror.stop()

    return (
        [(visible[row] - sent[row]) * 1000 for row in ids],
        [(acknowledged[row] - sent[row]) * 1000 for row in ids],
    )


def _commit_steadily(database: Database, ids: range) -> tuple[dict[int, float], dict[int, float]]:
    """Inserts a row for each id. Returns when its COMMIT was sent, and when it was acknowledged."""
    inserts = [f"BEGIN; INSERT INTO orders SELECT {orders.values(database, str(n))}" for n in ids]
    commit = database.connection.commit
    sent, acknowledged = {}, {}
    start = time.perf_counter()
    for count, (row, insert) in enumerate(zip(ids, inserts, strict=True)):
        time.sleep(max(start + count / _COMMITS_PER_SECOND - time.perf_counter(), 0))
        database.execute(insert)
        sent[row] = time.time()
        commit()
        acknowledged[row] = time.time()
    rate = len(ids) / (time.perf_counter() - start)
    if rate < 0.9 * _COMMITS_PER_SECOND:
        raise RuntimeError(f"only {rate:.0f} commits a second: is the machine busy?")
    return sent, acknowledged


def _percentile(samples: list[float], percentile: int) -> float:
    return statistics.quantiles(samples, n=100)[percentile - 1]
