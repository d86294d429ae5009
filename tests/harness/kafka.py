"""A real Kafka broker, run from Maven's jars, and a client's view of one."""

import base64
import contextlib
import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.process import HOST, REPOSITORY, Process, eventually, free_port, tail
from harness.server import Server, Settings

# Names a broker that is already running, as host:port, for the tests to use in place of their own.
BROKERS_VARIABLE = "FRESHET_TEST_KAFKA"
QUICK_JVM = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

_PROJECT = REPOSITORY / "tests" / "kafka"
_DEFAULTS: Settings = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "connection.failed.authentication.delay.ms": 0,
}


@cache
def _classpath() -> str:
    listing = _PROJECT / "target" / "classpath"
    if not listing.exists() or listing.stat().st_mtime < (_PROJECT / "pom.xml").stat().st_mtime:
        # Other workers build in the same folder.
        build = ["flock", ".", "mvn", "--quiet", "--batch-mode", "dependency:build-classpath"]
        done = subprocess.run(build, cwd=_PROJECT, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"Maven cannot fetch Kafka:\n{done.stdout}{done.stderr}")
        listing.touch()
    return listing.read_text()


def java(main: str, *arguments: str | Path, options: tuple[str, ...] = QUICK_JVM) -> list[str]:
    """The command that runs a class of Kafka's, with Debezium on the class path."""
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *options, quiet, "-cp", _classpath(), main, *map(str, arguments)]


def write_properties(file: Path, settings: Settings) -> Path:
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return file


def unique_name(stem: str = "t") -> str:
    """For a prefix, a topic or a group that no other test uses on a shared broker."""
    return f"{stem}{uuid.uuid4().hex[:10]}"


@dataclass(frozen=True)
class Record:
    topic: str
    partition: int
    offset: int
    raw_key: bytes | None
    raw_value: bytes | None
    headers: dict[str, bytes]

    @property
    def key(self) -> Any:
        """Parsed, and out of its {schema, payload} wrapper if it has one. So is `value`."""
        return _payload(self.raw_key)

    @property
    def value(self) -> Any:
        return _payload(self.raw_value)


def _payload(text: bytes | None) -> Any:
    parsed: Any = None if text is None else json.loads(text)
    wrapped = isinstance(parsed, dict) and parsed.keys() == {"schema", "payload"}
    return parsed["payload"] if wrapped else parsed


class Kafka:
    """What a test does with a broker. `brokers` is its address."""

    def __init__(self, brokers: str) -> None:
        self.brokers = brokers

    def settings(self, more: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """For a confluent_kafka client."""
        return {"bootstrap.servers": self.brokers, "log_level": 2, **(more or {})}

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self.settings())

    def topics(self) -> dict[str, int]:
        """Each topic's number of partitions."""
        found = self.admin.list_topics(timeout=20).topics
        return {name: len(topic.partitions) for name, topic in found.items()}

    def create_topic(
        self, name: str, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> None:
        topic = NewTopic(name, partitions, 1, config=dict(config or {}))
        self.admin.create_topics([topic])[name].result()
        eventually(lambda: name in self.topics(), f"the topic {name}")

    def grow_topic(self, name: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(name, partitions)])[name].result()
        eventually(lambda: self.topics()[name] == partitions, f"the partitions of {name}")

    def delete_topic(self, name: str) -> None:
        self.admin.delete_topics([name])[name].result()
        eventually(lambda: name not in self.topics(), f"the topic {name} to go")

    def producer(self, more: Mapping[str, Any] | None = None) -> Producer:
        """One that places keys as Java's does."""
        return Producer(self.settings({"partitioner": "murmur2_random", **(more or {})}))

    def end_offset(self, topic: str, *, committed: bool = False) -> int:
        """Of all partitions together. The marker that ends a transaction takes an offset too."""
        partitions = range(self.topics().get(topic, 0))
        return sum(self._ends(topic, partitions, committed).values())

    def committed_end(self, topic: str) -> int:
        """The same for a topic of one partition, in one request."""
        return self._ends(topic, range(1), committed=True)[0]

    def last(self, topic: str) -> Record | None:
        """The last committed record of a topic of one partition, unless many aborts follow it."""
        records = self.read(topic, start=max(self.end_offset(topic) - 10, 0))
        return records[-1] if records else None

    def read(
        self,
        topic: str,
        *,
        committed: bool = True,
        at_least: int = 0,
        start: int = 0,
    ) -> list[Record]:
        """All that the topic holds, by partition and offset, once that is `at_least` records.

        A commit reaches the partitions just after it is acknowledged, so this also waits for the
        transactions that are open when it is called.
        """
        if at_least:
            eventually(lambda: topic in self.topics(), f"the topic {topic}", 60)
        partitions = range(self.topics().get(topic, 0))
        records: list[Record] = []
        ends = self._ends(topic, partitions)
        with self._consumer(committed) as consumer:
            consumer.assign([TopicPartition(topic, p, start) for p in partitions])
            deadline = time.monotonic() + 60
            while ends or len(records) < at_least:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{topic} has {len(records)} records, and no more come")
                for message in consumer.consume(10_000, 0.01):
                    _take(message, records, ends)
        return sorted(records, key=attrgetter("partition"))  # Each came in order.

    def _ends(self, topic: str, partitions: range, committed: bool = False) -> dict[int, int]:
        def ask() -> dict[int, int] | None:
            latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
            wanted = {TopicPartition(topic, each): latest for each in partitions}
            level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
            answers = self.admin.list_offsets(wanted, isolation_level=level)
            with contextlib.suppress(KafkaException):  # A new partition has no leader at first.
                return {each.partition: answer.result().offset for each, answer in answers.items()}
            return None

        return eventually(ask, f"the end of {topic}") if partitions else {}

    @contextlib.contextmanager
    def _consumer(self, committed: bool) -> Iterator[Consumer]:
        options = {
            "group.id": "unused",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.error.backoff.ms": 10,
            "fetch.queue.backoff.ms": 10,
            "isolation.level": "read_committed" if committed else "read_uncommitted",
        }
        with contextlib.closing(Consumer(self.settings(options))) as consumer:
            yield consumer


def _take(message: Any, records: list[Record], ends: dict[int, int]) -> None:
    partition, offset = message.partition(), message.offset()
    if not message.error():
        headers = dict(message.headers() or [])
        records.append(
            Record(message.topic(), partition, offset, message.key(), message.value(), headers)
        )
    elif message.error().code() != KafkaError._PARTITION_EOF:
        raise RuntimeError(message.error())
    elif offset >= ends.get(partition, 0):
        ends.pop(partition, None)


@dataclass(frozen=True)
class Listener:
    """One more port of a broker. `settings` are without their `listener.name.<name>.`."""

    protocol: str
    settings: Settings
    port: int = field(default_factory=free_port)
    advertised_port: int | None = None  # Of something that leads to `port`.


class KafkaServer(Server):
    """One KRaft node, both broker and controller. Talk to it through `client`."""

    def __init__(
        self,
        settings: Settings | None = None,
        listeners: Mapping[str, Listener] | None = None,
        jvm_options: tuple[str, ...] = QUICK_JVM,
    ) -> None:
        super().__init__("kafka", settings or {})
        self.listeners = {"plaintext": Listener("PLAINTEXT", {}, self.port), **(listeners or {})}
        self.client = Kafka(self.address())
        self._controller = Listener("PLAINTEXT", {})
        self._jvm_options = jvm_options

    def address(self, listener: str = "plaintext") -> str:
        own = self.listeners[listener]
        return f"{HOST}:{own.advertised_port or own.port}"

    def _configure(self) -> Path:
        every = {**self.listeners, "controller": self._controller}
        urls = {name: f"{name.upper()}://{HOST}:{each.port}" for name, each in every.items()}
        own = {
            "log.dirs": self.data,
            "controller.quorum.voters": f"1@{HOST}:{self._controller.port}",
            "listeners": ",".join(urls.values()),
            "advertised.listeners": ",".join(
                f"{name.upper()}://{self.address(name)}" for name in self.listeners
            ),
            "listener.security.protocol.map": ",".join(
                f"{name.upper()}:{each.protocol}" for name, each in every.items()
            ),
        }
        for name, each in every.items():
            own |= {f"listener.name.{name}.{key}": value for key, value in each.settings.items()}
        return write_properties(
            self.folder / "server.properties", {**_DEFAULTS, **own, **self.settings}
        )

    def _initialise(self) -> None:
        cluster = base64.urlsafe_b64encode(b"\x10" + os.urandom(15)).decode().rstrip("=")
        command = java("kafka.tools.StorageTool", "format", "-t", cluster, "-c", self._configure())
        if Process(command, self.log_file).wait(120) != 0:
            raise RuntimeError(f"Kafka's storage was not formatted:\n{tail(self.log_file)}")

    def _spawn(self) -> Process:
        command = java("kafka.Kafka", self._configure(), options=self._jvm_options)
        return Process(command, self.log_file)

    def _answers(self) -> bool:
        with contextlib.suppress(Exception):
            socket.create_connection((HOST, self.port)).close()
            return bool(AdminClient(self.client.settings()).list_topics(timeout=1).brokers)
        return False
