"""How fast the history takes events, and answers, when it is new and when it is large."""

import http.client
import json
import random
import selectors
import socket
import sqlite3
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from bench import orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from harness import Freshet, eventually, free_port
from harness.process import HOST

_FOLLOWERS = 200
_BARE_BATCH = 32_768  # As many as Freshet commits at once.
_BARE = "bare batched inserts"
_EVENT_COLUMNS = "table_name, key, old_key, op, txn, time_us, before, after, reason"
_ZONE = 4096
_FILL_TRANSACTION = 16


class Recorder:
    """A Freshet that has a snapshot of `orders` in its history, and is paused between runs."""

    def __init__(self, bench: Bench) -> None:
        self.rows = bench.rows // 10
        self.updates = 3 * self.rows
        self.port = free_port()
        self.random = random.Random(1)
        self.database = bench.new_database()
        orders.create(self.database)
        orders.insert(self.database, 1, self.rows)
        self.freshet = bench.cleanup.enter_context(
            Freshet(source=self.database.url, http=f"{HOST}:{self.port}")
        )
        self.freshet.start(history={"tables": ["orders"]})
        self.freshet.wait(timeout=300)
        self.freshet.run("pause")
        path = self.freshet.folder / "freshet-data" / "test-history.sqlite"
        self.file = bench.cleanup.enter_context(closing(sqlite3.connect(path)))

    def last_id(self) -> int:
        return last_id(self.file)

    def drain(self, followers: int = 0) -> float:
        """Events a second for a backlog of updates to random rows, until the last is durable."""
        step = min(orders.ROWS_PER_TRANSACTION, self.rows)
        first = self.last_id()
        last = first
        while last < first + self.updates:
            keys = ",".join(map(str, self.random.sample(range(1, self.rows + 1), step)))
            sql = f"UPDATE orders SET quantity = quantity + 1 WHERE id IN ({keys})"
            last += self.database.execute(sql)
        with _following(self.port, followers, first):
            start = time.perf_counter()
            self.freshet.run("resume")
            while self.last_id() < last:
                assert self.freshet.running, self.freshet.log
                time.sleep(0.005)
            rate = (last - first) / (time.perf_counter() - start)
        self.freshet.run("pause")
        assert self.last_id() == last
        return rate

    def insert_bare(self) -> Reference:
        self.freshet.stop()
        return insert_bare(self.file, self.updates)

    def fill(self, events: int) -> None:
        """Repeats the file's snapshot as transactions, with true indexes, up to so many events."""
        self.freshet.stop()
        base, rows = self.last_id(), self.rows
        copies = (events - base) // rows + 1
        last = base + copies * rows
        txn = f"printf('fill-%09d', (id + shift) / {_FILL_TRANSACTION})"
        self.file.executescript(
            f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -262144;
            BEGIN;
            CREATE TEMP TABLE shifts AS WITH RECURSIVE s (shift) AS (
              SELECT {base} UNION ALL SELECT shift + {rows} FROM s LIMIT {copies}) SELECT * FROM s;
            CREATE TEMP TABLE model AS SELECT id, key, after FROM events WHERE id <= {rows};
            INSERT INTO events (id, table_name, key, op, txn, time_us, after)
              SELECT id + shift, 'orders', key, 'insert', {txn}, 1, after
              FROM shifts CROSS JOIN model;
            INSERT INTO keys SELECT * FROM recent_keys;
            DELETE FROM recent_keys;
            CREATE TEMP TABLE hashes AS SELECT * FROM keys WHERE event <= {rows};
            INSERT INTO keys SELECT hash, event + shift FROM hashes CROSS JOIN shifts
              WHERE shift < {last - 2 * rows};
            INSERT INTO recent_keys SELECT hash, event + shift FROM hashes CROSS JOIN shifts
              WHERE shift >= {last - 2 * rows};
            UPDATE state SET last_id = {last}, recent_keys = {2 * rows};
            """
        )

        def spans(size: int) -> Iterator[tuple[int, int, int, int]]:
            for number in range((base + 1) // size, last // size + 1):
                low, high = max(number * size, base + 1), min((number + 1) * size - 1, last)
                yield number, high - low + 1, low, high

        self.file.executemany(
            "INSERT INTO zones VALUES (?, 'orders', 1, ?, ?, ?, 1, 1)", spans(_ZONE)
        )
        self.file.executemany(
            "INSERT INTO transactions VALUES (printf('fill-%09d', ?), 1, ?, ?, ?)",
            spans(_FILL_TRANSACTION),
        )
        self.file.executescript(
            """
            REPLACE INTO transaction_sizes SELECT events, count(*) FROM transactions GROUP BY 1;
            PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;
            """
        )
        self.freshet.start()
        self.freshet.wait()
        self.freshet.run("pause")

    def get(self, route: str) -> tuple[Any, float]:
        """The answer, and the milliseconds that it took on a new connection."""
        with closing(http.client.HTTPConnection(HOST, self.port)) as connection:
            start = time.perf_counter()
            connection.request("GET", f"/v1/history/{route}")
            body = connection.getresponse().read()
            elapsed = time.perf_counter() - start
        return json.loads(body), 1000 * elapsed

    def read_milliseconds(self, route: Callable[[], str], least_events: int) -> float:
        """The 99th percentile."""
        answers = [self.get(route()) for _ in range(300)]
        assert all(len(answer["events"]) >= least_events for answer, _ in answers)
        return statistics.quantiles([elapsed for _, elapsed in answers], n=100)[-1]


def last_id(file: sqlite3.Connection) -> int:
    return int(file.execute("SELECT last_id FROM state").fetchall()[0][0])


def insert_bare(file: sqlite3.Connection, events: int) -> Reference:
    """The last `events` again, from memory and all in SQL, into `events` and `keys` alone."""
    top = last_id(file)
    file.executescript(
        f"""
        PRAGMA temp_store = MEMORY; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536;
        CREATE TEMP TABLE backlog (id INTEGER PRIMARY KEY, {_EVENT_COLUMNS});
        INSERT INTO backlog SELECT id + {events}, {_EVENT_COLUMNS} FROM events
          WHERE id > {top - events};
        """
    )
    start = time.perf_counter()
    for at in range(top, top + events, _BARE_BATCH):
        batch = f"FROM backlog WHERE id > {at} AND id <= {at + _BARE_BATCH}"
        with file:
            file.execute(f"INSERT INTO events SELECT * {batch}")
            file.execute(f"INSERT INTO keys SELECT random() & (1 << 47) - 1, id {batch}")
    return Reference(_BARE, events / (time.perf_counter() - start))


@contextmanager
def _following(port: int, count: int, after: int) -> Iterator[None]:
    """Followers that take all that they are sent, but for the first, which takes nothing."""

    request = f"GET /v1/history/follow?after={after} HTTP/1.1\r\nHost: {HOST}:{port}\r\n\r\n"
    received: dict[Any, int] = {}
    done = threading.Event()

    def read() -> None:
        buffer = bytearray(1 << 20)
        while not done.is_set():
            for key, _ in selector.select(0.05):
                received[key.data] += key.data.recv_into(buffer)

    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for number in range(count):
            follower = stack.enter_context(socket.create_connection((HOST, port)))
            follower.sendall(request.encode())
            if number > 0:
                selector.register(follower, selectors.EVENT_READ, follower)
                received[follower] = 0
        reader = threading.Thread(target=read)
        reader.start()
        stack.callback(reader.join)
        stack.callback(done.set)
        eventually(lambda: all(received.values()), "every follower to be answered")
        yield
        eventually(lambda: all(size > 10_000 for size in received.values()), "events for all")


def _rate_target(limit: Reference, share: float = 1) -> Target:
    rule = "100,000, or 80% of the limit"
    return Target(
        rule if share == 1 else f"half of {rule}", share * min(100_000, 0.8 * limit.value)
    )


@benchmark
def history(bench: Bench) -> Iterator[Figure]:
    """durable events for updates to random rows, alone and with 200 followers"""
    recorder = Recorder(bench)
    alone = recorder.drain()
    followed = recorder.drain(_FOLLOWERS)
    # Each backlog meets a larger file than the last, so the followers' is set between two others.
    around = statistics.harmonic_mean([alone, recorder.drain()])
    limit = recorder.insert_bare()
    work = f"history: {recorder.updates:,} updates to random rows"
    yield Figure(work, "events/s", alone, limit=limit, target=_rate_target(limit))
    yield Figure(
        f"history: the same with {_FOLLOWERS} followers, one stuck",
        "events/s",
        followed,
        limit=Reference("with none, before and after", around),
        target=Target("90% of the limit", 0.9 * around),
    )


@benchmark
def history_large(bench: Bench) -> Iterator[Figure]:
    """the same, and reads, once the file holds ten times --rows events"""
    recorder = Recorder(bench)
    events = 10 * bench.rows
    recorder.fill(events)
    rate = recorder.drain()

    pick = recorder.random.randint
    first, last = recorder.rows // _FILL_TRANSACTION + 1, events // _FILL_TRANSACTION - 1
    row = recorder.read_milliseconds(
        lambda: f"events?table=orders&key={pick(1, recorder.rows)}&limit=1000", 100
    )
    transaction = recorder.read_milliseconds(
        lambda: f"events?txn=fill-{pick(first, last):09}", _FILL_TRANSACTION
    )
    stats, stats_milliseconds = recorder.get("stats")
    assert stats["events"] == recorder.last_id() >= events

    limit = recorder.insert_bare()
    at = f"history at {events:,} events"
    yield Figure(
        f"{at}: updates to random rows", "events/s", rate, None, limit, _rate_target(limit, 0.5)
    )
    quick = Target("10 ms", 10, at_most=True)
    yield Figure(f"{at}: a row's 100 events, p99", "ms", row, target=quick)
    yield Figure(f"{at}: a transaction, p99", "ms", transaction, target=quick)
    yield Figure(f"{at}: statistics", "ms", stats_milliseconds, target=Target("1 s", 1000, True))
