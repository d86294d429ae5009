"""Times Freshet on any log that was written while it was stopped."""

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench import limits
from bench.context import Bench
from bench.figure import Figure, Reference, Target
from bench.gateway_bench import load_program
from harness import Database, Freshet, RedisServer, eventually, free_port
from harness.process import Process, is_listening

_END = "the end of the backlog"


def half_of(limit: Reference) -> Target:
    return Target("half the limit", limit.value / 2)


def beside_limit(work: str, unit: str, rate: float, *found: Reference) -> Figure:
    """The slowest of `found` is the limit."""
    limit = min(found, key=lambda each: each.value)
    return Figure(work, unit, rate, limit=limit, target=half_of(limit))


def seconds_until(freshet: Freshet, done: Callable[[], object]) -> float:
    """Starts it, so start-up counts."""
    start = time.perf_counter()
    freshet.start()
    while not done():
        if not freshet.running or time.perf_counter() > start + 900:
            raise RuntimeError(f"Freshet did not finish:\n{freshet.log[-2000:]}")
        time.sleep(0.002)
    return time.perf_counter() - start


def delayed(bench: Bench, port: int, round_trip_us: int, near: int = 0) -> int:
    """A port that leads to `port`, where something must be listening: `near`, or any."""
    if not round_trip_us:
        return port
    near = near or free_port()
    log = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory())) / "log"
    relay = Process([load_program("delay"), *map(str, (near, port, round_trip_us))], log)
    bench.cleanup.callback(relay.kill)

    eventually(lambda: is_listening(near), "the relay to listen")
    return near


class Backlog:
    """Mirrors `tables` and stops. All that is committed from then until drain() is the backlog."""

    def __init__(
        self,
        bench: Bench,
        database: Database,
        redis: RedisServer,
        tables: Sequence[str],
        /,
        sql_port: int = 0,
        **options: object,
    ) -> None:
        self._database = database
        self._redis = redis
        database.execute("CREATE TABLE ending (id INT PRIMARY KEY, note VARCHAR(40))")
        tables = [*tables, "ending"]
        self.freshet = bench.cleanup.enter_context(Freshet(source=database.url, redis=redis.url))
        start = time.perf_counter()
        self.freshet.start({"keys": [{"table": table} for table in tables], **options})
        self.freshet.wait(900)
        self.first_start_seconds = time.perf_counter() - start
        self.freshet.stop()
        self._reader = limits.DiscardingReader(database, tables, sql_port)

    def drain(self, changes: int, *, from_first_row: bool = False) -> tuple[float, Reference]:
        """Changes a second by Freshet, which is left running, and by a discarding reader.

        Freshet's clock starts when it claims the checkpoint, which is before it asks for the log.
        """
        self._database.execute("INSERT INTO ending VALUES (1, %s)", [_END])
        limit = Reference("discarding reader", changes / self._reader.drain(_END.encode()))
        client = self._redis.client
        claim = partial(client.hget, "freshet:test:checkpoint", "stamp")
        sign: Callable[[], object] = client.dbsize if from_first_row else claim
        idle, start = sign(), time.perf_counter()

        def done() -> object:
            nonlocal start
            now = time.perf_counter()
            if sign() == idle:
                start = now
            return client.exists("ending:1")

        seconds_until(self.freshet, done)
        seconds = time.perf_counter() - start
        self.freshet.wait(900)
        if any(table["rebuilds"] for table in self.freshet.status()["pipelines"][0]["tables"]):
            raise RuntimeError("Freshet copied a table, in place of following the log")
        return changes / seconds, limit
