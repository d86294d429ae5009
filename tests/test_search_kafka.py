"""The search sink under a Kafka source, where each partition writes to the same index."""

import pytest
from confluent_kafka import TopicPartition

from harness import eventually
from relay_support import TableTopic, envelope, stall_of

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


class LateBulk:
    """An index of row 1, and a bulk for row 2 that was sent and has yet to reach the server."""

    def __init__(self, topic, name, front, freshet):
        self.topic, self.name, self.front, self.freshet = topic, name, front, freshet
        self.bulks = []
        front.intercept = self.hold
        topic.put(1, 0)
        self.start()
        topic.reach(freshet)
        topic.put(2, 1, note="late")
        stall_of(freshet, "403")

    def hold(self, request):
        if not request.is_bulk or b'"late"' not in request.body:
            return None
        self.bulks.append(request)
        return 403, b"{}"

    def start(self, **options):
        entry = {"table": "orders", "index": self.name, **options}
        self.freshet.start(search={"url": self.front.url, "indexes": [entry]})

    def arrive(self):
        assert self.front.forward(self.bulks[-1])[0] == 200

    def ids(self):
        self.front.server.call("POST", f"/{self.name}/_refresh")
        return self.front.server.search(self.name).keys()


@pytest.fixture
def late(kafka, search_name, search_front, new_freshet):
    topic = TableTopic(kafka, 2)
    freshet = new_freshet(name=search_name, source=topic.source())
    return LateBulk(topic, search_name, search_front, freshet)


def test_a_late_bulk_does_not_outlive_a_truncate(late):
    late.topic.truncate()
    late.topic.put(3, 1)
    late.topic.reach(late.freshet)
    late.arrive()
    assert late.ids() == {"3"}


@pytest.mark.slow
@pytest.mark.timeout(240)
def test_a_changed_id_waits_out_a_late_bulk(late):
    late.freshet.stop()
    late.front.intercept = lambda _: None
    late.start(id="order-{id}")
    stall_of(late.freshet, "may still reach the search server")
    late.arrive()
    late.freshet.wait(120)
    assert late.ids() == {"order-1", "order-2"}


@pytest.mark.parametrize("expired", [False, True])
def test_an_index_restored_from_a_snapshot_catches_up(
    kafka, search_name, opensearch, new_freshet, expired
):
    topic = TableTopic(kafka)
    freshet = new_freshet(name=search_name, source=topic.source())
    entry = {"table": "orders", "index": search_name}
    freshet.start(search={"url": opensearch.url, "indexes": [entry]})
    topic.put(1)
    topic.reach(freshet)
    if expired:  # The snapshot is then all that has row 1.
        for deletion in kafka.admin.delete_records([TopicPartition(topic.name, 0, 1)]).values():
            deletion.result()
    else:  # As a row of which compaction has left nothing.
        opensearch.call("PUT", f"/{search_name}/_doc/9", {"id": 9})
    restore = opensearch.snapshot(search_name)
    topic.put(2)
    topic.reach(freshet)
    restore()
    topic.reach(freshet)
    assert opensearch.search(search_name).keys() == {"1", "2"}
