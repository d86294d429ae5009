"""./dev demo full: one table followed into Redis, Kafka and search (docs/full-walkthrough.md)."""

import json
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import harness
from harness import Database, Freshet, RedisServer
from harness.freshet import BINARY
from harness.kafka import Kafka, KafkaServer, Record
from harness.opensearch import OpenSearch, SearchClient
from harness.process import HOST

SCHEMA = Path(__file__).with_suffix(".sql").read_text()
CONFIG = Path(__file__).with_suffix(".yaml").read_text()
TOPIC = "dbserver1.orders_db.orders"


@dataclass
class Walkthrough:
    """`database` is empty, and called orders_db."""

    database: Database
    redis: RedisServer
    kafka: Kafka
    search: SearchClient
    freshet: Freshet
    _records_shown: int = field(default=0, init=False)

    def play(self) -> None:
        self.database.execute(SCHEMA)
        self.freshet.env |= {
            "ORDERS_DATABASE": self.database.url,
            "ORDERS_REDIS": self.redis.url,
            "ORDERS_KAFKA": self.kafka.brokers,
            "ORDERS_SEARCH": self.search.url,
        }
        self.freshet.start(CONFIG)
        self.freshet.wait(120)

        print("\n1. An insert\n")
        self._sql("INSERT INTO orders VALUES (1, 7, 'PAID', 99.50)")
        self._look(1, "status:PAID")

        print("\n2. An update, of the order and of its buyer\n")
        self._sql("UPDATE orders SET status = 'SHIPPED' WHERE id = 1")
        self._sql("UPDATE customers SET name = 'Ada Lovelace' WHERE id = 7")
        self._look(1, "status:PAID", "buyer.name:Lovelace")

        print("\n3. A crash\n")
        self._sql("INSERT INTO orders VALUES (2, 8, 'NEW', 12.00)")
        print("$ kill -9 <freshet>")
        self.freshet.kill()
        self._sql("UPDATE orders SET status = 'PAID' WHERE id = 2")
        print("$ freshet run")
        self.freshet.start()
        self._look(2, "status:PAID")

        print("\n4. A delete\n")
        self._sql("DELETE FROM orders WHERE id = 1")
        self._look(1, "buyer.name:Lovelace")

    def _sql(self, statement: str) -> None:
        print(f"sql>    {statement}")
        self.database.execute(statement)

    def _look(self, order: int, *queries: str) -> None:
        self.freshet.wait(120)
        value: Any = self.redis.client.get(f"ORDER_{order}")
        _show(f"redis>  GET ORDER_{order}", [value.decode()] if value else [])
        records = self.kafka.read(TOPIC)[self._records_shown :]
        self._records_shown += len(records)
        _show(f"kafka>  {TOPIC}", list(map(_describe, records)))
        for query in queries:
            documents = self.search.search("orders", query).values()
            _show(f"search> {query}", list(map(_compact, documents)))


def _show(question: str, lines: list[str]) -> None:
    print(question, *(lines or ["(nothing)"]), sep="\n        ")


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _describe(record: Record) -> str:
    if (value := record.value) is None:
        return f"{_compact(record.key)} tombstone"
    return f"{_compact(record.key)} {value['op']} {_compact(value['after'] or value['before'])}"


def _suggest(walkthrough: Walkthrough, console: str) -> None:
    server, freshet = walkthrough.database.server, walkthrough.freshet
    sql = f"mariadb -h {server.host} -P {server.port} -u root orders_db -e"
    environment = " ".join(f"{name}={shlex.quote(value)}" for name, value in freshet.env.items())
    print(f"""
The console is at http://{console}/ and Kafka at {walkthrough.kafka.brokers}.
In another terminal, try:

  {sql} "INSERT INTO orders VALUES (3, 7, 'PAID', 5.25)"
  redis-cli -p {walkthrough.redis.port} GET ORDER_3
  curl -s '{walkthrough.search.url}/orders/_search?q=status:PAID'

  export {environment}
  cd {shlex.quote(str(freshet.folder))}
  {shlex.quote(str(BINARY))} status
  {shlex.quote(str(BINARY))} history orders 1

Press Ctrl-C to stop and remove it all.""")


def run() -> None:
    print("Starting MariaDB, Redis, Kafka, OpenSearch and Freshet on loopback...")
    with ExitStack() as stack:
        kafka, search = KafkaServer(), OpenSearch()
        stack.callback(kafka.close)
        stack.callback(search.close)
        with ThreadPoolExecutor() as pool:  # Each JVM takes a while.
            list(pool.map(lambda server: server.__enter__(), (kafka, search)))
        server = stack.enter_context(harness.database_server("mariadb"))
        console = f"{HOST}:{harness.free_port()}"
        walkthrough = Walkthrough(
            stack.enter_context(server.create_database("orders_db")),
            stack.enter_context(harness.redis_server()),
            kafka.client,
            search.client,
            stack.enter_context(Freshet(http=console)),
        )
        walkthrough.play()
        _suggest(walkthrough, console)
        while walkthrough.freshet.running:
            time.sleep(0.2)
        sys.exit(f"Freshet has stopped:\n{walkthrough.freshet.log}")
