"""How fast a topic reaches Redis."""

import json
from collections.abc import Iterator

from bench import limits, orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.mirrors import JVM_OPTIONS, FreshetMirror
from bench.throughput_bench import Work, _measure
from harness import Freshet, RedisServer
from harness.kafka import Kafka, KafkaServer

_PARTITIONS = 3
_TOPIC = "bench.shop.orders"


class TopicMirror(FreshetMirror):
    def __init__(self, kafka: Kafka, redis: RedisServer) -> None:
        self.redis = redis
        self.freshet = Freshet(
            name="bench", source=f"kafka://{kafka.brokers}/bench", redis=redis.url
        )


def _row(n: int) -> dict[str, int | str]:
    """As the table `orders` is in a flat record, with no schema and decimals as strings."""
    return {
        "id": n,
        "customer_id": n * 37 % 100_000,
        "status": "pending" if n % 3 else "paid",
        "email": orders.email(n),
        "total": f"{n * 131 % 100_000 / 100:.2f}",
        "quantity": n % 9 + 1,
        "note": f"Leave the parcel at the side door {n % 97}",
        "created_at": (1_735_689_600 + n) * 1000,
    }


def _fill_topic(kafka: Kafka, count: int) -> dict[int, bytes]:
    """Returns each row as an HSET on the wire."""
    kafka.create_topic(_TOPIC, _PARTITIONS)
    producer = kafka.producer(
        {"compression.type": "lz4", "linger.ms": 50, "queue.buffering.max.messages": count}
    )
    encode = json.JSONEncoder(separators=(",", ":")).encode
    commands = {}
    for n in range(1, count + 1):
        row = _row(n)
        producer.produce(_TOPIC, encode(row), b'{"id":%d}' % n)
        words = ["HSET", orders.key(n), *(str(word) for pair in row.items() for word in pair)]
        bulks = "".join([f"${len(word)}\r\n{word}\r\n" for word in words])
        commands[n] = f"*{len(words)}\r\n{bulks}".encode()
    if producer.flush(120) != 0:
        raise RuntimeError("the broker did not take every record")
    return commands


@benchmark
def relay(bench: Bench) -> Iterator[Figure]:
    """a topic of flat records into Redis; it uses no database"""
    kafka = bench.cleanup.enter_context(KafkaServer(jvm_options=tuple(JVM_OPTIONS))).client
    rows = _fill_topic(kafka, bench.rows)
    limit = Reference(
        "redis-cli --pipe", bench.rows / limits.pipe(bench.new_redis(), rows.values())
    )
    mirror = bench.cleanup.enter_context(TopicMirror(kafka, bench.new_redis()))
    result = _measure(mirror, Work(bench.rows, 0, bench.rows, last_row_id=bench.rows))
    limits.check_contents([mirror], rows)
    yield Figure(
        f"Kafka to Redis, {bench.rows:,} flat records",
        "rows/s",
        result.changes_per_second,
        limit=limit,
        target=Target("80% of the limit", 0.8 * limit.value),
    )
    yield Figure("Kafka to Redis: CPU", "µs/row", result.cpu_microseconds)
    yield Figure("Kafka to Redis: peak RSS", "MB", result.peak_megabytes)
