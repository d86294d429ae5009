"""Many tables, many documents, and several processes."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench import limits, orders
from bench.backlog import Backlog, beside_limit, seconds_until
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from gateway_support import encode
from harness import Freshet, eventually

_TABLES = 1000
_TRANSACTIONS = 2 * _TABLES


@benchmark
def tables(bench: Bench) -> Iterator[Figure]:
    """1,000 mapped tables: starting, and a backlog spread over them beside one table's"""
    each = max(1, bench.rows // (2 * _TRANSACTIONS))
    rates = []
    for count in (1, _TABLES):
        database, redis = bench.new_database(), bench.new_redis()
        names = [f"t{number}" for number in range(count)]
        for name in names:
            orders.create(database, name)
        backlog = Backlog(bench, database, redis, names)
        for number in range(_TRANSACTIONS):
            first = number * each + 1
            orders.insert(database, first, first + each - 1, table=names[number % count])
        rates.append(backlog.drain(_TRANSACTIONS * each, from_first_row=True)[0])
        backlog.freshet.stop()
    start = time.perf_counter()
    backlog.freshet.start()
    backlog.freshet.wait()
    restart = time.perf_counter() - start
    for work, seconds in [("first start", backlog.first_start_seconds), ("restart", restart)]:
        target = Target("fixed", 5, at_most=True)
        yield Figure(f"{_TABLES:,} tables: {work}", "s", seconds, target=target)
    one = Reference("one table", rates[0])
    target = Target("80% of the limit", 0.8 * one.value)
    yield Figure(f"{_TABLES:,} tables: stream", "rows/s", rates[1], limit=one, target=target)


@benchmark
def documents(bench: Bench) -> Iterator[Figure]:
    """one change to a row that 100,000 documents embed"""
    count = bench.rows // 10
    database, redis = bench.new_database(), bench.new_redis()
    orders.create(database)
    orders.insert(database, 1, count)
    database.run(
        "UPDATE orders SET customer_id = 1",
        "CREATE INDEX by_customer ON orders (customer_id)",
        "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40))",
        "INSERT INTO customers VALUES (1, 'before')",
        "ANALYZE orders" if database.is_postgres else "ANALYZE TABLE orders",
    )
    embed = {"customer": {"table": "customers", "match": {"id": "customer_id"}}}
    freshet = bench.cleanup.enter_context(Freshet(source=database.url, redis=redis.url))
    freshet.configure(keys=[{"table": "orders", "embed": embed}])
    last = orders.key(count)
    built = count / seconds_until(freshet, lambda: redis.client.exists(last))
    freshet.wait()
    start = time.perf_counter()
    database.execute("UPDATE customers SET name = 'after'")
    freshet.wait(900)
    refreshed = count / (time.perf_counter() - start)
    peak = freshet.process.peak_rss_bytes() / 1e6

    keys = [orders.key(row) for row in range(1, count + 1)]
    values: list[Any] = redis.client.mget(keys)
    if not all(b'"name":"after"' in value for value in values):
        raise RuntimeError("a document was left as it was")
    sets = (encode("SET", key, value) for key, value in zip(keys, values, strict=True))
    pipe = Reference("redis-cli --pipe", count / limits.pipe(bench.new_redis(), sets))
    yield beside_limit(f"backfill {count:,} documents", "documents/s", built, pipe)
    work = f"one change to a row in {count:,} documents"
    yield beside_limit(work, "documents/s", refreshed, pipe)
    yield Figure("… peak RSS", "MB", peak, target=Target("fixed", 64, at_most=True))


@benchmark
def standby(bench: Bench) -> Iterator[Figure]:
    """from the end of a leader until a standby has a new row in Redis and in its history"""
    ends: list[tuple[str, float, Callable[[Freshet], object]]] = [
        ("SIGTERM", 1, Freshet.stop),
        ("SIGKILL", 5, Freshet.kill),
        ("SIGSTOP", 5, lambda freshet: freshet.process.pause()),
    ]
    for name, most, end in ends:
        database, redis = bench.new_database(), bench.new_redis()
        orders.create(database)
        leader, second = (
            bench.cleanup.enter_context(Freshet(source=database.url, redis=redis.url))
            for _ in range(2)
        )
        config = {
            "keys": [{"table": "orders"}],
            "history": {"tables": ["orders"]},
            "data_dir": str(leader.folder / "data"),
        }
        leader.start(config)
        leader.wait()
        second.start(config)
        eventually(partial(_stands_by_twice, second), "both pipelines to stand by")
        start = time.perf_counter()
        end(leader)
        orders.insert(database, 1, 1)
        eventually(partial(redis.client.exists, orders.key(1)), "the row in Redis")
        eventually(partial(_has_an_event, second), "its event")
        seconds = time.perf_counter() - start
        leader.kill()
        second.stop()
        target = Target("fixed", most, at_most=True)
        yield Figure(f"takeover after {name}", "s", seconds, target=target)


def _stands_by_twice(freshet: Freshet) -> bool:
    return freshet.log.count("standing by") == 2


def _has_an_event(freshet: Freshet) -> bool:
    return "insert" in freshet.run("history").stdout
