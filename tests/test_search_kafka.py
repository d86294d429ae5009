"""The search sink under a Kafka source, where each partition writes to the same index."""

import pytest

from harness import eventually
from relay_support import TableTopic, envelope

pytestmark = pytest.mark.xdist_group("jvm")


def test_an_index_follows_a_topic_and_its_entry(kafka, search_name, opensearch, new_freshet):
    topic = TableTopic(kafka, 2)
    freshet = new_freshet(name=search_name, source=topic.source())
    orders = {"table": "orders", "index": search_name}

    def start(*entries):
        freshet.start(search={"url": opensearch.url, "indexes": entries})

    def found(query="*", index=search_name):
        topic.reach(freshet)
        return {int(id): row for id, row in opensearch.search(index, query).items()}

    # The first records do not say that `n` is a number.
    for row_id in range(4):
        topic.put(row_id, status="On Hold", n=None)
    start(orders)
    assert found() == topic.rows
    topic.put(1, n=9)
    topic.put(2, n=10)
    assert found("n:>9").keys() == {2}

    # PostgreSQL leaves out a large value that an update did not touch.
    after = {"id": 3, "status": "__debezium_unavailable_value", "n": 3}
    topic.send({"id": 3}, envelope("u", None, after, "postgresql"))
    topic.rows[3]["n"] = 3
    assert found() == topic.rows

    opensearch.drop(search_name)
    eventually(lambda: opensearch.indexes(search_name), "the index to be made again")
    assert found() == topic.rows

    freshet.stop()
    start(orders | {"mappings": {"properties": {"status": {"type": "keyword"}}}})
    assert found() == topic.rows
    assert found("status:hold") == {}

    freshet.stop()
    start(orders | {"index": f"{search_name}-2"})
    assert found(index=f"{search_name}-2") == topic.rows
    assert opensearch.indexes(search_name) == []


def test_a_refused_record_does_not_stop_its_partition(kafka, search_name, opensearch, new_freshet):
    topic = TableTopic(kafka, 2)
    for row_id in range(6):
        topic.put(row_id, n="many" if row_id < 3 else row_id)
    mappings = {"properties": {"n": {"type": "long"}}}
    entry = {"table": "orders", "index": search_name, "mappings": mappings}
    freshet = new_freshet(name=search_name, source=topic.source())
    freshet.start(search={"url": opensearch.url, "indexes": [entry]})
    topic.reach(freshet)
    assert "3 rejected" in freshet.run("rejected", expect=1).stdout
    assert "freshet backfill" in freshet.run("rejected", "--retry", expect=2).stderr

    topic.put(0, n=0)
    topic.delete(1)
    topic.reach(freshet)
    assert opensearch.search(search_name).keys() == {"0", "3", "4", "5"}
    assert "1 rejected" in freshet.run("rejected", expect=1).stdout

    lenient = {"properties": {"n": {"type": "long", "ignore_malformed": True}}}
    opensearch.call("PUT", f"/{search_name}/_mapping", lenient)
    freshet.run("backfill", "orders")
    topic.reach(freshet)
    assert opensearch.search(search_name).keys() == {"0", "2", "3", "4", "5"}
    freshet.run("rejected")
