"""Logs that nothing was tuned to, and what Freshet costs the database that writes them."""

import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bench import limits, orders
from bench.backlog import Backlog, beside_limit
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference
from bench.gateway_bench import family_cpu_seconds
from gateway_support import encode
from harness import Database
from harness.database import PASSWORD, POWER_USER
from harness.process import HOST

_CLIENTS = 4
_ROUNDS = 3
_TRANSACTIONS_PER_ROUND = 6000

Load = Callable[[], None]  # One round.


@benchmark
def hot_row(bench: Bench) -> Iterator[Figure]:
    """a backlog of transactions that all update one row"""
    updates = bench.rows // 10
    database, redis = bench.new_database(), bench.new_redis()
    orders.create(database)
    orders.insert(database, 1, 1)
    backlog = Backlog(bench, database, redis, ["orders"])
    orders.repeat(database, updates, ["UPDATE orders SET quantity = -i WHERE id = 1"])
    rate, reader = backlog.drain(updates)
    backlog.freshet.run("verify")
    commands = (encode("HSET", "orders:1", "quantity", i) for i in range(updates))
    pipe = Reference("redis-cli --pipe", updates / limits.pipe(bench.new_redis(), commands))
    yield beside_limit(f"{updates:,} updates of one row", "rows/s", rate, reader, pipe)


@benchmark
def unmapped(bench: Bench) -> Iterator[Figure]:
    """a backlog in which 99% of the rows are of a table that is not mapped"""
    database = bench.new_database()
    orders.create(database)
    orders.create(database, "other")
    backlog = Backlog(bench, database, bench.new_redis(), ["orders"])
    for first in range(1, bench.rows, 1000):
        orders.insert(database, first, first + 989, table="other")
        orders.insert(database, first + 990, first + 999)
    rate, reader = backlog.drain(bench.rows)
    backlog.freshet.run("verify")
    yield beside_limit("a log that is 99% unmapped", "rows/s", rate, reader)


@benchmark
def sysbench(bench: Bench) -> Iterator[Figure]:
    """sysbench's oltp_write_only with Freshet on and off, and its backlog"""
    database = bench.new_database()
    driver = "pgsql" if database.is_postgres else "mysql"
    login = {"host": HOST, "port": database.server.port, "user": POWER_USER, "password": PASSWORD}
    command = [
        *("sysbench", "oltp_write_only", f"--db-driver={driver}"),
        f"--table-size={bench.rows // 10}",
        *(f"--{driver}-{name}={value}" for name, value in {**login, "db": database.name}.items()),
    ]
    _quietly([*command, "prepare"])
    run = [*command, f"--threads={_CLIENTS}", f"--events={_TRANSACTIONS_PER_ROUND}", "--time=0"]
    yield from _on_and_off(
        bench, "sysbench", database, ["sbtest1"], lambda: _quietly([*run, "run"])
    )


@benchmark
def pgbench(bench: Bench) -> Iterator[Figure]:
    """the same for pgbench's TPC-B, on PostgreSQL"""
    if bench.server.engine != "postgres":
        return
    database = bench.new_database()
    url = database.url_for(POWER_USER)
    _quietly(["pgbench", "--initialize", f"--scale={max(1, bench.rows // 250_000)}", url])
    tables = [f"pgbench_{name}" for name in ("accounts", "branches", "tellers")]
    each = _TRANSACTIONS_PER_ROUND // _CLIENTS
    run = ["pgbench", "-n", "-M", "prepared", f"-c{_CLIENTS}", f"-t{each}", url]
    yield from _on_and_off(bench, "pgbench", database, tables, lambda: _quietly(run))


def _on_and_off(
    bench: Bench, name: str, database: Database, tables: Sequence[str], load: Load
) -> Iterator[Figure]:
    def measure() -> tuple[float, float]:
        start, cpu = time.perf_counter(), family_cpu_seconds(database.server.process)
        load()
        cpu = family_cpu_seconds(database.server.process) - cpu
        count = _TRANSACTIONS_PER_ROUND
        return count / (time.perf_counter() - start), 1e6 * cpu / count

    redis = bench.new_redis()
    backlog = Backlog(bench, database, redis, tables, source=database.url_for(POWER_USER))
    rounds = max(1, _ROUNDS * bench.rows // 1_000_000)
    for _ in range(rounds):
        load()
    transactions = rounds * _TRANSACTIONS_PER_ROUND
    rate, reader = backlog.drain(transactions)
    changes = backlog.freshet.status()["pipelines"][0]["changes"]
    every: list[Any] = redis.client.keys(f"{tables[0]}:*")
    keys = random.Random(1).choices(every, k=changes)
    seconds = limits.pipe(bench.new_redis(), limits.as_hsets(redis, keys))
    pipe = Reference("redis-cli --pipe", transactions / seconds)
    yield beside_limit(f"{name}'s backlog", "transactions/s", rate, reader, pipe)

    freshet, on, off = backlog.freshet, [], []
    for _ in range(_ROUNDS):
        on.append(measure())
        freshet.stop()
        off.append(measure())
        freshet.start()
        freshet.wait()
    freshet.run("verify")
    for column, work, unit in [
        (0, name, "transactions/s"),
        (1, "… database CPU", "µs/transaction"),
    ]:
        ours, alone = (statistics.median(row[column] for row in rows) for rows in (on, off))
        yield Figure(work, unit, ours, limit=Reference("without Freshet", alone))


def _quietly(command: Sequence[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
