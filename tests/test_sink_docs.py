"""The configs of the pages on Kafka, search and KurrentDB, with throwaway servers' addresses."""

import json
import re

import pytest

from test_docs import SHOP, blocks

pytestmark = pytest.mark.engines("mariadb")


def run_example(freshet, page, addresses):
    config = blocks(page, "yaml")[0]
    for pattern, own in addresses.items():
        config, count = re.subn(pattern, own, config)
        assert count, pattern
    freshet.configure(config)
    freshet.run("check")
    freshet.start()
    freshet.wait(60)


@pytest.mark.xdist_group("jvm")
def test_kafka_and_back(search_name, opensearch, kafka, database, redis, new_freshet):
    database.run(*SHOP)
    writer, reader = new_freshet(), new_freshet(name=search_name)
    prefix = {"dbserver1": search_name}
    run_example(
        writer, "kafka.md", prefix | {r"mysql://\S+": database.url, "127.0.0.1:9092": kafka.brokers}
    )
    records = kafka.read(f"{search_name}.{database.name}.orders")
    assert [(record.value["op"], record.key["id"]) for record in records] == [("r", 1), ("r", 42)]

    servers = {
        "kafka1:9092,kafka2:9092": kafka.brokers,
        r"redis://\S+": redis.url,
        "http://127.0.0.1:9200": opensearch.url,
    }
    run_example(reader, "kafka-source.md", prefix | servers)
    order = {"id": 42, "person_id": 1, "customer_id": 7, "status": "new", "total": 4.25}
    assert json.loads(redis.client.get("ORDER_42")) == order == opensearch.search("orders")["42"]

    database.execute("TRUNCATE orders")
    writer.wait()
    (gap,) = kafka.read(f"freshet-gaps.{search_name}")
    shown = json.loads(blocks("kafka.md", "json")[0])
    assert list(gap.value) == list(shown)
    assert gap.value["reason"] == shown["reason"]


@pytest.mark.xdist_group("jvm")
def test_search(indexer, database):
    database.run(*SHOP)
    run_example(indexer.freshet, "search.md", {"http://127.0.0.1:9200": indexer.server.url})
    assert indexer.server.search("orders", "status:new AND customer.name:grace").keys() == {
        "1",
        "42",
    }
    assert indexer.server.search("orders", "status:NEW") == {}


def test_kurrentdb(stand_in, database, new_freshet):
    from kurrentdbclient import KurrentDBClient

    database.run(*SHOP)
    node = stand_in.add_node()
    run_example(new_freshet(source=database.url), "kurrentdb.md", {"127.0.0.1:2113": node.address})
    with KurrentDBClient(node.url) as client:
        (event,) = client.get_stream("orders-42")
    assert event.type == "Snapshot"
    assert json.loads(event.data)["value"]["payload"]["after"]["status"] == "new"
