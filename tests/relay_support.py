"""Records in Debezium's form, written by hand, for the tests of the Kafka source."""

import json
import time
from typing import Any

from harness import Freshet, RedisServer, eventually
from harness.kafka import Kafka, unique_name

Row = dict[str, Any]


class TableTopic:
    """The topic of a table whose key is `id`. `rows` is the table, as the records leave it."""

    def __init__(
        self, kafka: Kafka, partitions: int = 1, table: str = "orders", prefix: str = ""
    ) -> None:
        self.prefix = prefix or unique_name()
        self.name = f"{self.prefix}.shop.{table}"
        self.url = f"kafka://{kafka.brokers}/{self.prefix}"
        self.rows: dict[int, Row] = {}
        self.producer = kafka.producer({"linger.ms": 0, "enable.idempotence": True})
        kafka.create_topic(self.name, partitions)

    def source(self, **options: object) -> dict[str, object]:
        """For a config. A killed member is missed soon."""
        return {"url": self.url, "session_timeout": "2s", **options}

    def send(self, key: object, value: object, partition: int = -1) -> None:
        """Bytes and None go as they are, and the rest as JSON."""

        def encode(part: object) -> bytes | None:
            return part if part is None or isinstance(part, bytes) else json.dumps(part).encode()

        self.producer.produce(self.name, encode(value), encode(key), partition=partition)

    def put(self, row_id: int, partition: int = -1, **columns: object) -> None:
        before = self.rows.get(row_id)
        after = self.rows[row_id] = {"id": row_id, **(before or {}), **columns}
        self.send({"id": row_id}, envelope("u" if before else "c", before, after), partition)

    def delete(self, row_id: int) -> None:
        self.send({"id": row_id}, envelope("d", self.rows.pop(row_id), None))
        self.send({"id": row_id}, None)

    def truncate(self) -> None:
        self.rows.clear()
        self.send(None, envelope("t", None, None), partition=0)

    def reach(self, freshet: Freshet) -> None:
        """Returns once all that has been sent is in the sinks."""
        assert self.producer.flush(30) == 0
        freshet.wait(60)


def envelope(op: str, before: Row | None, after: Row | None, connector: str = "mysql") -> Row:
    now = time.time_ns()
    source = {"connector": connector, "ts_ms": now // 10**6, "gtid": f"g:{now}", "pos": 4}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ns": now}


def json_rows(redis: RedisServer, start: str = "orders:") -> dict[int, Row]:
    """The values of the keys that start so, by the id that follows."""
    keys: Any = redis.client.keys(f"{start}*")
    values: Any = redis.client.mget(keys) if keys else []
    return {int(k[len(start) :]): json.loads(v) for k, v in zip(keys, values, strict=True) if v}


def stall_of(freshet: Freshet, words: str) -> str:
    """The cause and the cure of the first pipeline's stall, once its cause has these words."""

    def stall() -> str:
        status = freshet.status()["pipelines"][0]
        text = json.dumps(status["error"], ensure_ascii=False).replace('\\"', '"')
        return text if status["state"] == "stalled" and words in text else ""

    return eventually(stall, f"a stall that says {words!r}", 60)
