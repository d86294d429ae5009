"""How fast rows reach Kafka, beside Debezium on Kafka Connect and a bare producer."""

import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench import limits, orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.mirrors import JVM_OPTIONS
from harness import Database, Freshet, eventually
from harness.connect import ConnectServer
from harness.kafka import Kafka, KafkaServer, Record, unique_name
from harness.process import REPOSITORY, Process

COMPRESSION = "lz4"
_JVM = tuple(JVM_OPTIONS)
_WORKER_TUNING = {
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
    "offset.flush.interval.ms": 1000,
    "producer.compression.type": COMPRESSION,
    "producer.enable.idempotence": "true",
    "producer.max.in.flight.requests.per.connection": 5,
    "producer.batch.size": 500_000,
    "producer.linger.ms": 5,
}
_CONNECTOR_TUNING = {
    "max.batch.size": 8192,
    "max.queue.size": 32768,
    "poll.interval.ms": 1,
    "extended.headers.enabled": "false",
}
_WITH_SCHEMAS = {
    f"{part}.converter{option}": value
    for part in ("key", "value")
    for option, value in [
        ("", "org.apache.kafka.connect.json.JsonConverter"),
        (".schemas.enable", "true"),
    ]
}
_PRIMED_ROWS = 2
_MAX_WARM_UP_ROWS = 150_000


@dataclass(frozen=True)
class Result:
    rows_per_second: float
    cpu_microseconds: float  # For each row.
    peak_megabytes: float


_Run = tuple[str, str, list[Result], list[Reference]]  # Its name, Freshet's topic, further limits.


class Sender(ABC):
    """Sends the table `orders` to a topic of its own: all of it at first, and then its changes."""

    def __init__(self, kafka: Kafka, database: Database) -> None:
        self.kafka = kafka
        self.database = database
        self.prefix = unique_name()
        self.topic = f"{self.prefix}.{'public' if database.is_postgres else database.name}.orders"
        kafka.create_topic(self.topic)

    @abstractmethod
    def start(self) -> Process: ...

    @abstractmethod
    def stop(self) -> None: ...

    def await_row(self, row_id: int) -> None:
        def arrived() -> bool:
            last = self.kafka.last(self.topic)
            return last is not None and last.key == {"id": row_id}

        eventually(arrived, f"row {row_id} on {self.topic}", 300)

    def measure(self, rows: int, last_row_id: int) -> Result:
        """Start-up is left out: the clock starts when rows first show, and those do not count."""
        first = self.kafka.end_offset(self.topic)
        process = self.start()
        start, start_cpu, skipped = time.perf_counter(), process.cpu_seconds(), 0
        deadline = start + 600
        while (done := self.kafka.end_offset(self.topic) - first) < rows:
            now = time.perf_counter()
            if now > deadline or not process.running:
                raise RuntimeError(f"{self.topic} is stuck at {done} rows")
            if not skipped and 0 < done < rows / 2:
                start, start_cpu, skipped = now, process.cpu_seconds(), done
            # Polling takes CPU from what is measured, so it is rare until the end is near.
            left = (now - start) * (rows - done) / (done - skipped) if done > skipped else 0
            time.sleep(min(max(left / 3, 0.005), 0.2))
        while self.kafka.end_offset(self.topic, committed=True) - first < rows:
            time.sleep(0.002)
        seconds, cpu = time.perf_counter() - start, process.cpu_seconds() - start_cpu
        peak = process.peak_rss_bytes() / 1e6
        self.await_row(last_row_id)
        self.stop()
        return Result((rows - skipped) / seconds, cpu / (rows - skipped) * 1e6, peak)


class FreshetSender(Sender):
    def __init__(self, kafka: Kafka, database: Database, bench: Bench, schemas: bool) -> None:
        super().__init__(kafka, database)
        self._freshet = bench.cleanup.enter_context(Freshet(name=self.prefix, source=database.url))
        own = {"brokers": kafka.brokers, "prefix": self.prefix, "tables": "orders"}
        self._freshet.configure(kafka={**own, "schemas": schemas, "compression": COMPRESSION})

    def start(self) -> Process:
        self._freshet.start()
        return self._freshet.process

    def stop(self) -> None:
        self._freshet.wait(300)
        self._freshet.stop()


class DebeziumSender(Sender):
    def __init__(
        self, kafka: Kafka, database: Database, connect: ConnectServer, schemas: bool
    ) -> None:
        super().__init__(kafka, database)
        self._tuning = {**_CONNECTOR_TUNING, **(_WITH_SCHEMAS if schemas else {})}
        self._connect = connect

    def start(self) -> Process:
        if self.prefix in self._connect.request("GET", "/connectors"):
            self._connect.request("PUT", f"/connectors/{self.prefix}/resume")
        else:
            self._connect.add_debezium(self.prefix, self.database, self._tuning)
        return self._connect.process

    def stop(self) -> None:
        self._connect.stop_connector(self.prefix)


@benchmark
def kafka(bench: Bench) -> Iterator[Figure]:
    """half as many rows to Kafka: a backlog of inserts, a snapshot, and a backlog with schemas"""
    rows = bench.rows // 2
    broker = bench.cleanup.enter_context(KafkaServer(jvm_options=_JVM))
    connect = None
    if bench.debezium:
        connect = bench.cleanup.enter_context(ConnectServer(broker.client, _WORKER_TUNING, _JVM))

    def senders(database: Database, schemas: bool) -> list[Sender]:
        peers = [DebeziumSender(broker.client, database, connect, schemas)] if connect else []
        return [FreshetSender(broker.client, database, bench, schemas), *peers]

    def run(rows: int, schemas: bool) -> Iterator[_Run]:
        database = bench.new_database()
        last = _PRIMED_ROWS + rows
        primed = _prime(senders(database, schemas), database)
        reader = limits.DiscardingReader(database)
        orders.insert(database, _PRIMED_ROWS + 1, last)
        read = Reference("discarding reader", rows / reader.drain(orders.email(last).encode()))
        work = "drain with schemas" if schemas else "drain"
        yield work, primed[0].topic, [sender.measure(rows, last) for sender in primed], [read]
        if not schemas:
            fresh = senders(database, schemas)
            yield "backfill", fresh[0].topic, [sender.measure(last, last) for sender in fresh], []

    # A record with its schemas is five times as large.
    for count, schemas in (rows, False), (rows // 4, True):
        # So that both JVMs have compiled their code.
        list(run(min(count, _MAX_WARM_UP_ROWS // (4 if schemas else 1)), schemas))
        for work, topic, results, others in run(count, schemas):
            records = _each_row_once(broker.client, topic, _PRIMED_ROWS + count)
            limit = min([produce_bare(broker, records), *others], key=lambda each: each.value)
            yield from _figures(f"Kafka {work}", count, results, limit)


def _prime(senders: list[Sender], database: Database) -> list[Sender]:
    """Leaves each stopped at the end of the log. Debezium stores a position only with a change."""
    orders.create(database)
    for row_id in range(1, _PRIMED_ROWS + 1):
        orders.insert(database, row_id, row_id)
        for sender in senders:
            if row_id == 1:
                sender.start()
            sender.await_row(row_id)
    for sender in senders:
        sender.stop()
    return senders


def _each_row_once(kafka: Kafka, topic: str, rows: int) -> list[Record]:
    records = kafka.read(topic)
    if [record.key["id"] for record in records] != list(range(1, rows + 1)):
        raise RuntimeError(f"{topic} does not hold each row once")
    return records


def produce_bare(broker: KafkaServer, records: Sequence[Record], address: str = "") -> Reference:
    """Sends the records again, to a new topic, and to the broker's own address by default."""
    file = broker.folder / "records"
    with file.open("wb") as lines:
        lines.writelines(b"%b\n%b\n" % (r.raw_key or b"", r.raw_value or b"") for r in records)
    copy = unique_name()
    broker.client.create_topic(copy)
    program = broker.folder / "produce"
    if not program.exists():
        source = REPOSITORY / "bench" / "load" / "produce.cc"
        subprocess.run(["c++", "-std=c++20", "-O2", source, "-o", program, "-lrdkafka"], check=True)
    command = [str(program), address or broker.address(), copy, COMPRESSION, str(file)]
    return Reference("bare producer", (len(records) - 1) / float(subprocess.check_output(command)))


def _figures(work: str, rows: int, results: list[Result], limit: Reference) -> Iterator[Figure]:
    ours, *peers = results
    peer = Reference("Debezium", peers[0].rows_per_second) if peers else None
    target = Target("90% of the limit", 0.9 * limit.value)
    if peer and 5 * peer.value < target.bound:
        target = Target("5x the peer", 5 * peer.value)
    yield Figure(f"{work}, {rows:,} rows", "rows/s", ours.rows_per_second, peer, limit, target)
    for cost, unit, field in [
        ("CPU", "µs/row", "cpu_microseconds"),
        ("peak RSS", "MB", "peak_megabytes"),
    ]:
        peer = Reference("Debezium", getattr(peers[0], field)) if peers else None
        tenth = Target("a tenth of the peer", peer.value / 10, at_most=True) if peer else None
        yield Figure(f"{work}: {cost}", unit, getattr(ours, field), peer, target=tenth)
