"""Every interface, on tables that nothing was tuned to."""

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import quote

from bench import limits, shapes
from bench.backlog import Backlog, beside_limit, delayed, seconds_until
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference
from bench.gateway_bench import CLIENTS, load_program, sql_login
from bench.shapes import Shape
from gateway_support import encode
from harness import eventually, free_port
from harness.process import HOST

_MOST_REQUESTS = 20_000


@benchmark
def unusual(bench: Bench) -> Iterator[Figure]:
    """stream, backfill, `verify`, gateway and HTTP on ten kinds of table; $SHAPE picks by name"""
    for shape in shapes.shapes(bench.server.engine == "postgres"):
        if os.environ.get("SHAPE", "") in shape.name:
            with ExitStack() as cleanup:
                table = _Table(replace(bench, cleanup=cleanup), shape)
                yield from table.mirror()
                yield from table.serve()


class _Table:
    def __init__(self, bench: Bench, shape: Shape) -> None:
        self._shape = shape
        self._rows = max(CLIENTS, int(bench.rows * shape.share))
        self._database = database = bench.new_database()
        self._redis, self._spare = bench.new_redis(), bench.new_redis()
        self._sql_port, self._redis_port, self._spare_port = (
            delayed(bench, server.port, shape.round_trip_us)
            for server in (database.server, self._redis, self._spare)
        )
        self._urls = {
            "source": database.url_for(port=self._sql_port),
            "redis": f"redis://{HOST}:{self._redis_port}",
        }
        shape.create(database)
        self._backlog = Backlog(bench, database, self._redis, ["t"], self._sql_port, **self._urls)
        self._freshet = self._backlog.freshet
        shape.insert(database, self._rows)
        names = database.query(f"SELECT CONCAT_WS(':', 't', {', '.join(shape.key)}) FROM t")
        self._keys = [name.encode() for (name,) in names]

    def mirror(self) -> Iterator[Figure]:
        rows, client = self._rows, self._redis.client
        streamed, reader = self._backlog.drain(rows)
        seconds = limits.pipe(
            self._spare, limits.as_hsets(self._redis, self._keys), self._spare_port
        )
        pipe = Reference("redis-cli --pipe", rows / seconds)
        yield self._figure("stream", "rows/s", streamed, pipe, reader)

        start = time.perf_counter()
        self._freshet.run("verify", timeout=900)
        verified = rows / (time.perf_counter() - start)
        _, seconds = limits.exchange(self._redis_port, map(limits.hgetall, self._keys))
        hgetall = Reference("HGETALL and SCAN", rows / (seconds + self._key_scan_seconds()))
        select = Reference("SELECT *", rows / self._scan_seconds())
        yield self._figure("verify", "rows/s", verified, hgetall, select)

        self._freshet.stop()
        keys = client.dbsize()
        client.flushall()
        # A slot that is still there would first read its last changes again.
        self._freshet.run("uninstall", "--yes", timeout=900)
        copied = rows / seconds_until(self._freshet, lambda: client.dbsize() >= keys)
        self._freshet.stop()
        yield self._figure("backfill", "rows/s", copied, pipe, select)

    def serve(self) -> Iterator[Figure]:
        keys = random.Random(1).sample(self._keys, min(self._rows, _MOST_REQUESTS))
        gateway, http = free_port(), free_port()
        self._redis.client.flushall()
        entry = {"table": "t", "load": "on_demand", "write": "through"}
        self._freshet.start(self._urls, gateway=gateway, http=http, keys=[entry])
        self._freshet.wait()

        reads = list(map(limits.hgetall, keys))
        select = self._sql(keys, "SELECT * FROM t")
        yield self._figure("miss", "requests/s", _replay(reads, "resp", gateway), select)
        eventually(lambda: self._redis.client.dbsize() > len(keys), "every row to be cached")

        reads *= max(1, min(3, _MOST_REQUESTS // len(keys)))
        hits = _replay(reads, "resp", gateway)
        direct = Reference("Redis itself", _replay(reads, "resp", self._redis_port))
        yield self._figure("hit", "requests/s", hits, direct)
        paths = (f"/v1/keys/{quote(key, safe='')}".encode() for key in keys)
        by_http = _replay(paths, "http", http)
        yield self._figure("HTTP", "requests/s", by_http, Reference("the gateway", hits))

        keys = keys[: _MOST_REQUESTS // 2]
        written = _replay((encode("HSET", key, "version", 1) for key in keys), "resp", gateway)
        self._freshet.stop()
        update = self._sql(keys, "UPDATE t SET version = 2")
        yield self._figure("write-through", "requests/s", written, update)

    def _figure(self, work: str, unit: str, rate: float, *found: Reference) -> Figure:
        return beside_limit(f"{self._shape.name}: {work}", unit, rate, *found)

    def _login(self) -> list[object]:
        engine, _, *account = sql_login(self._database)
        return [engine, self._sql_port, *account]

    def _key_scan_seconds(self) -> float:
        """Redis's own time for a SCAN of every key, which is how extra ones are found."""
        client = self._redis.client
        client.config_resetstat()
        cursor = client.scan(0, "t:*", 8000)[0]
        while cursor:
            cursor = client.scan(cursor, "t:*", 8000)[0]
        return float(client.info("commandstats")["cmdstat_scan"]["usec"]) / 1e6

    def _scan_seconds(self) -> float:
        return 1 / _replay([b"SELECT * FROM t"], *self._login(), clients=1)

    def _sql(self, keys: Sequence[bytes], statement: str) -> Reference:
        def where(key: bytes) -> str:
            pairs = zip(self._shape.key, key.decode().split(":")[1:], strict=True)
            return " AND ".join(f"{column} = '{value}'" for column, value in pairs)

        statements = (f"{statement} WHERE {where(key)}".encode() for key in keys)
        return Reference(f"{statement.split()[0]} by key", _replay(statements, *self._login()))


def _replay(requests: Iterable[bytes], *target: object, clients: int = CLIENTS) -> float:
    """Requests a second."""
    with tempfile.NamedTemporaryFile() as file:
        count = sum(1 for request in requests if file.write(request + b"\0"))
        file.flush()
        command = [load_program("replay"), file.name, clients, *target]
        return count / float(subprocess.check_output(list(map(str, command))))
