"""Inserts into KurrentDB's stand-in, beside the official Python client."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from kurrentdbclient import KurrentDBClient, NewEvent, StreamState

from bench import orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference
from harness import Freshet
from harness.kurrentdb import StandIn

# The stand-in is Python, and takes a hundredth of the rows in the time that Redis takes them all.
_ROWS_PER_EVENT = 100
_CLIENT_THREADS = 8


def _append_all(url: str, events: Sequence[tuple[str, NewEvent]]) -> tuple[float, float]:
    """Seconds by the clock, and of CPU. It runs in a process of its own, as Freshet does."""
    with KurrentDBClient(url) as client, ThreadPoolExecutor(_CLIENT_THREADS) as threads:

        def append(item: tuple[str, NewEvent]) -> None:
            client.append_to_stream(item[0], events=item[1], current_version=StreamState.NO_STREAM)

        start, cpu = time.perf_counter(), time.process_time()
        list(threads.map(append, events))
        return time.perf_counter() - start, time.process_time() - cpu


@benchmark
def kurrentdb(bench: Bench) -> Iterator[Figure]:
    """a backlog of inserts, each to a stream of its own, into a stand-in for KurrentDB"""
    count = bench.rows // _ROWS_PER_EVENT
    database = bench.new_database()
    orders.create(database)
    if database.is_postgres:
        database.execute("ALTER TABLE orders REPLICA IDENTITY FULL")
    url = bench.cleanup.enter_context(StandIn()).add_node().url
    freshet = bench.cleanup.enter_context(Freshet(source=database.url))
    freshet.start(kurrentdb={"url": url, "tables": ["orders"]})
    freshet.wait()
    freshet.process.pause()
    orders.insert(database, 1, count)

    start, cpu = time.perf_counter(), freshet.process.cpu_seconds()
    freshet.process.resume()
    freshet.wait(timeout=600)
    seconds, cpu = time.perf_counter() - start, freshet.process.cpu_seconds() - cpu
    freshet.stop()

    with KurrentDBClient(url) as client:
        stored = client.get_stream("$ce-orders", resolve_links=True)
    assert sorted(e.stream_name for e in stored) == sorted(f"orders-{i + 1}" for i in range(count))
    events = [(e.stream_name, NewEvent(e.type, e.data, e.metadata, id=e.id)) for e in stored]
    url = bench.cleanup.enter_context(StandIn()).add_node().url
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        peer_seconds, peer_cpu = process.submit(_append_all, url, events).result()

    work, peer = f"{count:,} inserts to KurrentDB's stand-in", "kurrentdbclient"
    yield Figure(work, "events/s", count / seconds, peer=Reference(peer, count / peer_seconds))
    yield Figure(
        work, "µs of CPU/event", cpu / count * 1e6, peer=Reference(peer, peer_cpu / count * 1e6)
    )
