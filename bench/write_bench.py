"""Writes through the gateway, from 50 clients, to a database whose commits are durable."""

import statistics
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace

import harness
from bench import orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.gateway_bench import (
    CLIENTS,
    Front,
    Speed,
    family_cpu_seconds,
    figures,
    load_program,
    sql_login,
    start_gateway,
)
from harness import Database

_INNODB_DURABLE: dict[str, object] = {
    "sync_binlog": 1,
    "innodb_flush_log_at_trx_commit": 1,
    "innodb_flush_method": "fsync",
    "innodb_doublewrite": 1,
}
_POSTGRES_DURABLE: dict[str, object] = {"fsync": "on", "full_page_writes": "on"}
_KINDS = ("new rows", "existing rows")
_ROUNDS = 3
_THROUGH_ROWS = 15_000
_BEHIND_ROWS = 100_000
_BEHIND_DEPTH = 16
_ROWS_PER_UPSERT = 1000


def on_durable_server(bench: Bench) -> Bench:
    durable = _POSTGRES_DURABLE if bench.server.engine == "postgres" else _INNODB_DURABLE
    server = harness.database_server(bench.server.name, **{**bench.server.settings, **durable})
    return replace(bench, server=bench.cleanup.enter_context(server))


def empty_table(bench: Bench) -> Database:
    database = bench.new_database()
    orders.create(database)
    return database


def measure(bench: Bench, front: Front, rows: int, mode: str, *arguments: object) -> list[Speed]:
    """The median for each of _KINDS. Each round writes rows of its own, and then changes them."""

    def once(first: int, version: int) -> Speed:
        words = [load_program("write_load"), mode, first, first + rows - 1, version, *arguments]
        before = front.cpu_seconds() + family_cpu_seconds(bench.server.process)
        seconds = float(subprocess.check_output(list(map(str, words))))
        cpu = front.cpu_seconds() + family_cpu_seconds(bench.server.process) - before
        return Speed(rows / seconds, 1e6 * cpu / rows)

    rounds = [[once(1 + n * rows, version) for version in range(2)] for n in range(_ROUNDS)]
    return [
        Speed(statistics.median(s.rate for s in each), statistics.median(s.cpu_us for s in each))
        for each in zip(*rounds, strict=True)
    ]


def require_same_rows(databases: Sequence[Database]) -> None:
    digest = "SELECT count(*), sum(id * quantity), sum(total), max(email) FROM orders"
    if len({database.query(digest)[0] for database in databases}) > 1:
        raise RuntimeError("Freshet and its peer did not write the same rows")


@benchmark
def write_through(bench: Bench) -> Iterator[Figure]:
    """Write-through, beside the same clients doing a prepared upsert and then HSET"""
    bench = on_durable_server(bench)
    rows = min(bench.rows, _THROUGH_ROWS)
    by_hand, written, cache = empty_table(bench), empty_table(bench), bench.new_redis()
    direct = Front(cache.port, [cache.process])
    peer = measure(bench, direct, rows, "both", cache.port, CLIENTS, *sql_login(by_hand))
    keys = [{"table": "orders", "write": "through"}]
    gateway = start_gateway(bench, written, bench.new_redis(), keys=keys)
    ours = measure(bench, gateway, rows, "hset", gateway.port, CLIENTS, 1)
    require_same_rows([by_hand, written])
    for kind, our, their in zip(_KINDS, ours, peer, strict=True):
        yield from figures(f"write-through, {kind}", our, "SQL then HSET", their, 2)


@benchmark
def write_behind(bench: Bench) -> Iterator[Figure]:
    """Write-behind until flushed, beside multi-row upserts and beside HSET straight to Redis"""
    bench = on_durable_server(bench)
    rows = min(bench.rows, _BEHIND_ROWS)
    upserted, written = empty_table(bench), empty_table(bench)
    plain, queue = (
        bench.cleanup.enter_context(harness.redis_server(bench.redis_version, appendonly="yes"))
        for _ in range(2)
    )
    sql = measure(bench, Front(0, []), rows, "upsert", _ROWS_PER_UPSERT, *sql_login(upserted))
    direct = Front(plain.port, [plain.process])
    hset = measure(bench, direct, rows, "hset", plain.port, CLIENTS, _BEHIND_DEPTH)
    plain.kill()
    gateway = start_gateway(bench, written, queue, keys=[{"table": "orders", "write": "behind"}])
    ours = measure(
        bench, gateway, rows, "hset", gateway.port, CLIENTS, _BEHIND_DEPTH, "FRESHET.FLUSH"
    )
    require_same_rows([upserted, written])
    for kind, our, by_sql, by_redis in zip(_KINDS, ours, sql, hset, strict=True):
        yield Figure(
            f"write-behind, {kind}, pipeline {_BEHIND_DEPTH}",
            "requests/s",
            our.rate,
            Reference("multi-row upsert", by_sql.rate),
            Reference("HSET", by_redis.rate),
            Target("70% of the lower", 0.7 * min(by_sql.rate, by_redis.rate)),
        )
        yield Figure(
            "… server CPU", "µs/request", our.cpu_us, Reference("multi-row upsert", by_sql.cpu_us)
        )
