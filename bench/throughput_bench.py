"""How fast rows reach Redis, and what that costs."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bench import limits, orders
from bench.backlog import half_of
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.mirrors import Mirror, prime

_PIPE = "redis-cli --pipe"
_MEGABYTE = 1e6
_MAX_MEGABYTES = 64
_PRIMED_ROWS = 2


@dataclass(frozen=True)
class Work:
    """Changes that take Redis steadily from `keys_before` to `keys_after`, ending in an insert."""

    changes: int
    keys_before: int
    keys_after: int
    last_row_id: int
    is_backfill: bool = False


@dataclass(frozen=True)
class Result:
    name: str
    changes_per_second: float
    cpu_microseconds: float  # For each change.
    peak_megabytes: float


@benchmark
def drain(bench: Bench) -> Iterator[Figure]:
    """a backlog of inserts, 1,000 rows to a transaction"""
    results, limit = _drain_inserts(bench, orders.ROWS_PER_TRANSACTION)
    yield _rate_figure(f"drain {bench.rows:,} inserted rows", results, limit)
    yield from _cost_figures("drain", results)


@benchmark
def transaction(bench: Bench) -> Iterator[Figure]:
    """the same backlog as one transaction"""
    results, limit = _drain_inserts(bench, bench.rows)
    work, rate = f"one transaction of {bench.rows:,} rows", results[0].changes_per_second
    peer = _peer(results, lambda result: result.changes_per_second)
    yield Figure(work, "rows/s", rate, peer, limit, half_of(limit))
    yield _memory_figure(work, results)


@benchmark
def mixed(bench: Bench) -> Iterator[Figure]:
    """a backlog of single-row transactions: 2 inserts to 1 update to 1 delete"""
    rounds = bench.rows // 20
    database = bench.new_database()
    mirrors = bench.new_mirrors(database)
    prime(mirrors, database, 2 * rounds)
    rows_before = orders.encode(database)
    reader = limits.DiscardingReader(database) if database.is_postgres else None
    orders.churn(database, rounds)
    rows = orders.encode(database)
    work = Work(4 * rounds, 2 * rounds, 3 * rounds, last_row_id=4 * rounds)

    commands = []
    for i in range(1, rounds + 1):
        inserts = rows[2 * (rounds + i) - 1], rows[2 * (rounds + i)]
        commands += [rows[2 * i - 1], orders.encode_command("DEL", 2 * i), *inserts]
    redis = bench.new_redis()
    limits.pipe(redis, rows_before.values())
    limit = _slower_limit(work, limits.pipe(redis, commands), reader)

    results = [_measure(mirror, work) for mirror in mirrors]
    limits.check_contents(mirrors, rows)
    name = f"drain {work.changes:,} mixed single-row transactions"
    yield _rate_figure(name, results, limit, must_near_limit=False)
    yield from _cost_figures("mixed", results)


@benchmark
def backfill(bench: Bench) -> Iterator[Figure]:
    """a table that Redis has never seen"""
    database = bench.new_database()
    mirrors = bench.new_mirrors(database)
    orders.create(database)
    orders.insert(database, 1, bench.rows)
    rows = orders.encode(database)
    work = Work(bench.rows, 0, bench.rows, last_row_id=bench.rows, is_backfill=True)
    limit = _slower_limit(work, limits.pipe(bench.new_redis(), rows.values()), None)
    results = [_measure(mirror, work) for mirror in mirrors]
    limits.check_contents(mirrors, rows)
    yield _rate_figure(f"backfill {bench.rows:,} rows", results, limit)
    yield from _cost_figures("backfill", results)


def _drain_inserts(bench: Bench, rows_per_transaction: int) -> tuple[list[Result], Reference]:
    database = bench.new_database()
    mirrors = bench.new_mirrors(database)
    prime(mirrors, database, _PRIMED_ROWS)
    reader = limits.DiscardingReader(database) if database.is_postgres else None
    last = _PRIMED_ROWS + bench.rows
    orders.insert(database, _PRIMED_ROWS + 1, last, rows_per_transaction)
    rows = orders.encode(database)
    work = Work(bench.rows, _PRIMED_ROWS, last, last_row_id=last)
    backlog = list(rows.values())[_PRIMED_ROWS:]
    limit = _slower_limit(work, limits.pipe(bench.new_redis(), backlog), reader)
    results = [_measure(mirror, work) for mirror in mirrors]
    limits.check_contents(mirrors, rows)
    return results, limit


def _slower_limit(
    work: Work, pipe_seconds: float, reader: limits.DiscardingReader | None
) -> Reference:
    found = [Reference(_PIPE, work.changes / pipe_seconds)]
    if reader:
        seconds = reader.drain(orders.email(work.last_row_id).encode())
        found.append(Reference("discarding reader", work.changes / seconds))
    slower, *faster = sorted(found, key=lambda limit: limit.value)
    others = "".join(f"; {limit.name} {limit.value:,.0f}" for limit in faster)
    return Reference(slower.name + others, slower.value)


def _measure(mirror: Mirror, work: Work) -> Result:
    """Start-up is left out: the clock starts when rows first show, and those rows do not count."""
    client = mirror.redis.client
    own_keys = len(client.keys("freshet:*"))

    def progress() -> float:
        mirror.check_alive()
        keys = client.dbsize() - own_keys
        if keys >= work.keys_after and client.exists(orders.key(work.last_row_id)):
            return 1
        return min((keys - work.keys_before) / (work.keys_after - work.keys_before), 0.9999)

    mirror.start()
    start, start_cpu, start_done = time.perf_counter(), mirror.process.cpu_seconds(), 0.0
    deadline = start + 600
    while (done := progress()) < 1:
        now = time.perf_counter()
        if now > deadline:
            raise TimeoutError(f"{mirror.name} is stuck at {done:.0%}")
        # Below 0.5% it may be Freshet's own keys. Past half, too little would be left to time.
        if not start_done and 0.005 < done < 0.5:
            start, start_cpu, start_done = now, mirror.process.cpu_seconds(), done
        # Polling takes CPU from what is measured, so it is rare until the end is near.
        seconds_left = (now - start) * (1 - done) / (done - start_done) if done > start_done else 0
        time.sleep(min(max(seconds_left / 4, 0.001), 0.1) if start_done else 0.002)
    seconds, cpu = time.perf_counter() - start, mirror.process.cpu_seconds() - start_cpu

    peak = mirror.process.peak_rss_bytes() / _MEGABYTE
    if mirror.stop() != work.is_backfill:
        raise RuntimeError(f"{mirror.name} confused a backfill with following the log")
    changes = work.changes * (1 - start_done)
    return Result(mirror.name, changes / seconds, cpu / changes * 1e6, peak)


def _peer(results: Sequence[Result], value: Callable[[Result], float]) -> Reference | None:
    return Reference(results[1].name, value(results[1])) if len(results) > 1 else None


def _rate_figure(
    work: str, results: Sequence[Result], limit: Reference, *, must_near_limit: bool = True
) -> Figure:
    peer = _peer(results, lambda result: result.changes_per_second)
    near_limit = Target("90% of the limit", 0.9 * limit.value)
    target = near_limit if must_near_limit else None
    if peer and 5 * peer.value > limit.value:
        target = near_limit
    elif peer and not (target and target.bound > 5 * peer.value):
        target = Target("5x the peer", 5 * peer.value)
    return Figure(work, "rows/s", results[0].changes_per_second, peer, limit, target)


def _cost_figures(work: str, results: Sequence[Result]) -> Iterator[Figure]:
    peer = _peer(results, lambda result: result.cpu_microseconds)
    target = Target("a tenth of the peer", peer.value / 10, at_most=True) if peer else None
    yield Figure(f"{work}: CPU", "µs/row", results[0].cpu_microseconds, peer, target=target)
    yield _memory_figure(work, results)


def _memory_figure(work: str, results: Sequence[Result]) -> Figure:
    peer = _peer(results, lambda result: result.peak_megabytes)
    target = Target("fixed", _MAX_MEGABYTES, at_most=True)
    if peer and peer.value / 10 < target.bound:
        target = Target("a tenth of the peer", peer.value / 10, at_most=True)
    return Figure(f"{work}: peak RSS", "MB", results[0].peak_megabytes, peer, target=target)
