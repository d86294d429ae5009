"""Kafka, search and the history, on tables that nothing was tuned to."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from bench import history_bench, kafka_bench, limits, search_bench, shapes
from bench.backlog import beside_limit, delayed
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference
from bench.mirrors import JVM_OPTIONS
from bench.shapes import Shape
from harness import Freshet, free_port
from harness.kafka import KafkaServer, Listener, unique_name
from harness.opensearch import OpenSearch, SearchClient
from harness.process import HOST
from harness.search_front import Request, SearchFront

_LARGEST_SHARE = 0.1  # Of --rows, for the shapes with small rows.
_SEARCH_SHARE = 1 / 5  # Of a shape's rows, as a search server takes them more slowly.
_FEWEST_ROWS = 10
_END = "the end of the backlog"


@benchmark
def unusual_sinks(bench: Bench) -> Iterator[Figure]:
    """a backlog of ten kinds of table into Kafka, search and the history; $SHAPE picks by name"""
    every = shapes.shapes(bench.server.engine == "postgres")
    chosen = [shape for shape in every if os.environ.get("SHAPE", "") in shape.name]

    def each(measure: Callable[[Bench, Shape], Iterator[Figure]]) -> Iterator[Figure]:
        """The first shape runs twice, so that the server has compiled its code."""
        for number, shape in enumerate(chosen[:1] + chosen):
            with ExitStack() as cleanup:
                figures = list(measure(replace(bench, cleanup=cleanup), shape))
            if number > 0:
                yield from figures

    # One after the other, so that neither server's background work is timed with the other.
    with _broker(bench, max(shape.round_trip_us for shape in chosen)) as broker:
        yield from each(lambda own, shape: _kafka_and_history(own, shape, broker))
    with OpenSearch(for_speed=True) as server:
        yield from each(lambda own, shape: _search(own, shape, server.client))


class _Backlog:
    """A shape's table, and Freshets that follow it and are stopped while it is filled."""

    def __init__(self, bench: Bench, shape: Shape, share: float = 1) -> None:
        self._bench = bench
        self._shape = shape
        self.rows = max(_FEWEST_ROWS, int(bench.rows * min(shape.share, _LARGEST_SHARE) * share))
        self.database = bench.new_database()
        self._port = delayed(bench, self.database.server.port, shape.round_trip_us)
        shape.create(self.database)
        if not self.database.is_postgres:
            # Or the server would first have to pass over the last shape's rows.
            self.database.execute("FLUSH BINARY LOGS")

    def follower(self, name: str, **sink: object) -> Freshet:
        source = self.database.url_for(port=self._port)
        freshet = self._bench.cleanup.enter_context(Freshet(name=name, source=source))
        freshet.start(sink)
        freshet.wait(120)
        freshet.stop()
        return freshet

    def fill(self) -> None:
        self.database.execute("CREATE TABLE ending (id INT PRIMARY KEY, note VARCHAR(40))")
        reader = limits.DiscardingReader(self.database, ["t", "ending"], self._port)
        self._shape.insert(self.database, self.rows)
        self.database.execute("INSERT INTO ending VALUES (1, %s)", [_END])
        self._reader = Reference("discarding reader", self.rows / reader.drain(_END.encode()))

    def drain(self, freshet: Freshet, done: Callable[[], object]) -> float:
        """Rows a second, from when it has asked for the log, so that start-up is left out."""
        begun = freshet.log.count("following the log")
        freshet.start()
        _await(freshet, lambda: freshet.log.count("following the log") > begun, 0.001)
        start = time.perf_counter()
        _await(freshet, done, 0.005)
        rate = self.rows / (time.perf_counter() - start)
        freshet.wait(900)
        if any(table["rebuilds"] for table in freshet.status()["pipelines"][0]["tables"]):
            raise RuntimeError("Freshet copied the table, in place of following the log")
        freshet.stop()
        return rate

    def figure(self, sink: str, rate: float, arrived: int, bare: Reference) -> Figure:
        work = f"{self._shape.name}: {sink}"
        if arrived != self.rows:
            raise RuntimeError(f"{work} has {arrived} of {self.rows} rows")
        return beside_limit(work, "rows/s", rate, bare, self._reader)


def _await(freshet: Freshet, done: Callable[[], object], pause: float) -> None:
    deadline = time.monotonic() + 900
    while not done():
        if not freshet.running or time.monotonic() > deadline:
            raise RuntimeError(f"Freshet did not finish:\n{freshet.log[-2000:]}")
        time.sleep(pause)


@contextmanager
def _broker(bench: Bench, round_trip_us: int) -> Iterator[KafkaServer]:
    """Its listener `far` sends clients through a delay."""
    near = free_port()
    far = Listener("PLAINTEXT", {}, advertised_port=near)
    with KafkaServer(listeners={"far": far}, jvm_options=tuple(JVM_OPTIONS)) as broker:
        delayed(bench, far.port, round_trip_us, near)
        yield broker


def _kafka_and_history(bench: Bench, shape: Shape, broker: KafkaServer) -> Iterator[Figure]:
    backlog, kafka, name = _Backlog(bench, shape), broker.client, unique_name()
    address = broker.address("far" if shape.round_trip_us else "plaintext")
    options = {"brokers": address, "schemas": False, "compression": kafka_bench.COMPRESSION}
    sender = backlog.follower(name, kafka={**options, "tables": "t"})
    early = backlog.follower(f"{name}-early", kafka={**options, "tables": "t"})
    recorder = backlog.follower(name, history={"tables": "t"})
    backlog.fill()

    # The broker compiles code for each shape, which would otherwise favour the bare producer.
    table = f"{'public' if backlog.database.is_postgres else backlog.database.name}.t"
    backlog.drain(early, lambda: kafka.committed_end(f"{name}-early.{table}") >= backlog.rows)
    topic = f"{name}.{table}"
    rate = backlog.drain(sender, lambda: kafka.committed_end(topic) >= backlog.rows)
    records = kafka.read(topic)
    once = len({record.raw_key for record in records}) if len(records) == backlog.rows else 0
    yield backlog.figure("Kafka", rate, once, kafka_bench.produce_bare(broker, records, address))
    del records

    path = recorder.folder / "freshet-data" / f"{name}-history.sqlite"
    with closing(sqlite3.connect(path)) as file:
        rate = backlog.drain(recorder, lambda: history_bench.last_id(file) >= backlog.rows)
        (kept,) = file.execute("SELECT count(*) FROM events WHERE op = 'insert'").fetchone()
        yield backlog.figure("history", rate, kept, history_bench.insert_bare(file, kept))


def _search(bench: Bench, shape: Shape, server: SearchClient) -> Iterator[Figure]:
    backlog, name = _Backlog(bench, shape, _SEARCH_SHARE), unique_name()
    bench.cleanup.callback(server.drop, f"*{name}*")
    front = bench.cleanup.enter_context(SearchFront(server))
    far = SearchClient(f"http://{HOST}:{delayed(bench, server.port, shape.round_trip_us)}")
    recorded, timed = f"{name}-recorded", f"{name}-timed"
    recorder, indexer = (
        backlog.follower(index, search={"url": url, "indexes": [{"index": index, "table": "t"}]})
        for index, url in [(recorded, front.url), (timed, far.url)]
    )
    backlog.fill()

    def waited(freshet: Freshet) -> Callable[[], bool]:
        """Only `wait` makes a search see the rows at once."""
        return lambda: freshet.run("wait", "--timeout", "900s", timeout=930).returncode == 0

    # This run also warms the server up to the shape.
    bulks: list[Request] = []
    front.intercept = lambda request: bulks.append(request) if request.is_bulk else None
    backlog.drain(recorder, waited(recorder))
    # The server still gets faster, so the limit is taken before and after.
    before = search_bench.post(far, recorded, bulks, backlog.rows)
    rate = backlog.drain(indexer, waited(indexer))
    after = search_bench.post(far, recorded, bulks, backlog.rows)
    bare = Reference(search_bench.READY_MADE, 2 * backlog.rows / (before + after))
    yield backlog.figure("search", rate, server.count(timed), bare)
