"""`source: kafka://`, on a real broker."""

import json
import random
import threading
import time
from collections import defaultdict

import pytest
from confluent_kafka import TopicPartition

from harness import assert_mirrored, eventually, free_port
from harness.kafka import KafkaServer, unique_name
from relay_support import TableTopic, envelope, json_rows, stall_of

pytestmark = pytest.mark.xdist_group("jvm")

AS_JSON = [{"table": "orders", "as": "json"}]
EMBED = {"table": "u", "match": {"id": "id"}}


@pytest.fixture
def relay(redis, new_freshet):
    """relay(topic, **defaults): a Freshet from that topic's prefix to Redis, not yet started."""

    def make(topic, **defaults):
        return new_freshet(
            **{"name": topic.prefix, "source": topic.source(), "redis": redis.url, **defaults}
        )

    return make


def history(freshet, *arguments):
    lines = freshet.run("history", "--json", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_envelopes_feed_every_kind_of_entry(kafka, redis, relay):
    topic = TableTopic(kafka, 3)
    for row_id, status in enumerate(["new", "new", "paid"], 1):
        topic.put(row_id, status=status, total=row_id + 0.5, card="4111", note=None)
    topic.producer.flush()
    redis.client.set("page::1", "cached")
    freshet = relay(topic, source=topic.source(early_invalidation=True))
    freshet.configure(
        tables={"orders": {"exclude": ["card"]}},
        keys=[
            {"table": "orders"},
            {"key": "paid:{id}", "table": "orders", "as": "json", "where": {"status": "paid"}},
            {"key": "by:{status}", "table": "orders", "as": "set"},
            {"key": "top", "table": "orders", "as": "zset", "score": "total"},
        ],
        invalidate=[{"key": "page::{id}", "table": "orders"}],
    )
    assert "the topics and Redis are in order" in freshet.run("check").stdout
    freshet.start()
    topic.reach(freshet)
    client = redis.connect(decode_responses=True)
    assert client.hgetall("orders:1") == {"id": "1", "status": "new", "total": "1.5"}
    assert json_rows(redis, "paid:") == {3: {"id": 3, "status": "paid", "total": 3.5, "note": None}}
    assert not client.exists("page::1")

    topic.put(1, status="paid", total=9, note="é\n")
    topic.put(3, status="sent")
    topic.delete(2)
    topic.reach(freshet)
    mapped = set(client.keys()) - set(client.keys("freshet:*"))
    assert mapped == {"by:paid", "by:sent", "orders:1", "orders:3", "paid:1", "top"}
    assert client.hget("orders:1", "note") == "é\n"
    assert client.smembers("by:paid") == {"1"}
    assert client.zrange("top", 0, -1, withscores=True) == [("3", 3.5), ("1", 9)]
    (status,) = freshet.status()["pipelines"]
    assert (status["state"], status["position"]) == ("streaming", "3 of 3 partitions")
    assert "nothing to compare" in freshet.run("verify", expect=2).stderr


def test_invalidation_needs_topics_that_waited_for_visibility(kafka, relay):
    topic = TableTopic(kafka)
    freshet = relay(topic)
    freshet.configure(invalidate=[{"key": "page:{id}", "table": "orders"}])
    assert "before a SELECT sees its change" in freshet.run("run", expect=2).stderr
    kafka.create_topic(f"freshet-gaps.{topic.prefix}")
    freshet.run("check")


def test_a_topic_that_is_given_more_partitions_is_not_read_out_of_order(kafka, redis, relay):
    topic = TableTopic(kafka)
    topic.put(1, v="old")
    freshet = relay(topic)
    freshet.start(keys=AS_JSON, history={"tables": ["orders"]})
    topic.reach(freshet)
    kafka.grow_topic(topic.name, 2)
    assert "freshet backfill orders" in stall_of(freshet, "given more partitions")
    (gap,) = eventually(lambda: history(freshet, "--op", "gap"), "a gap in the history")
    assert "given more partitions" in gap["reason"]

    freshet.stop()
    kafka.delete_topic(topic.name)
    topic = TableTopic(kafka, 2, prefix=topic.prefix)
    topic.put(2, 1, v="new")
    topic.producer.flush()
    freshet.start(keys=AS_JSON)
    stall_of(freshet, "given more partitions")
    freshet.run("backfill", "orders")
    assert json_rows(redis) == topic.rows


def test_flat_records_and_their_deletes(kafka, redis, relay):
    topic = TableTopic(kafka)
    topic.send({"id": 9}, None)  # All that compaction has left of a row.
    for row_id in (1, 2, 3):
        topic.send({"id": row_id}, {"id": row_id, "v": "a", "__op": "c", "__table": "orders"})
    topic.send({"id": 1}, None)
    topic.send({"id": 2}, {"id": 2, "v": "a", "__deleted": "true"})
    topic.send({"id": 4}, b'{"id":4,"v":"b","added":123456789012345678901234567890}')
    freshet = relay(topic)
    freshet.start(keys=AS_JSON)
    topic.reach(freshet)
    assert json_rows(redis) == {
        3: {"id": 3, "v": "a"},
        4: {"id": 4, "v": "b", "added": 123456789012345678901234567890},
    }
    freshet.stop()
    freshet.configure(keys=[{"key": "by:{v}", "table": "orders", "as": "set"}])
    assert "are flat" in freshet.run("check", expect=2).stdout


def test_a_record_of_too_many_columns_and_a_template_without_the_key(kafka, relay):
    topic = TableTopic(kafka)
    topic.put(1, v="a")
    topic.put(2, **{f"c{n}": n for n in range(4096)})
    topic.producer.flush()
    freshet = relay(topic)
    freshet.configure(keys=[{"key": "by:{v}", "table": "orders"}])
    assert "unique" in freshet.run("run", expect=2).stderr
    freshet.start(keys=AS_JSON)
    stall_of(freshet, "over 4,096 columns")


def test_a_value_that_a_record_leaves_out_is_kept(kafka, redis, search_name, opensearch, relay):
    topic = TableTopic(kafka)
    topic.put(1, body="long", n=0)
    freshet = relay(topic, name=search_name)
    freshet.start(
        keys=AS_JSON,
        search={"url": opensearch.url, "indexes": [{"table": "orders", "index": search_name}]},
    )
    topic.reach(freshet)
    for n in (1, 2):
        after = {"id": 1, "body": "__debezium_unavailable_value", "n": n}
        topic.send({"id": 1}, envelope("u", None, after, "postgresql"))
    topic.reach(freshet)
    assert json_rows(redis) == {1: {"id": 1, "body": "long", "n": 2}}
    assert opensearch.search(search_name) == {"1": {"id": 1, "body": "long", "n": 2}}

    topic.send({"id": 2}, envelope("u", None, after | {"id": 2}, "postgresql"))
    assert "REPLICA IDENTITY FULL" in stall_of(freshet, "lacks the new value of `body`")


def test_a_group_loses_and_reorders_nothing(
    kafka, redis, search_name, opensearch, relay, tmp_path, cleanup
):
    """Members join, leave, die, and wake after they were given up, while every row is rewritten."""
    topic = TableTopic(kafka, 4)
    members = [relay(topic, name=search_name, data_dir=str(tmp_path)) for _ in range(3)]
    for member in members:
        member.configure(
            keys=[*AS_JSON, {"key": "by:{odd}", "table": "orders", "as": "set"}],
            search={"url": opensearch.url, "indexes": [{"table": "orders", "index": search_name}]},
            history={"tables": ["orders"]},
        )
    monitor = cleanup.enter_context(redis.connect().monitor())
    sent = defaultdict(list)
    done = threading.Event()

    def write():
        chance = random.Random(6)
        for version in range(10**9):
            row_id = chance.randrange(40)
            if row_id in topic.rows and chance.random() < 0.1:
                topic.delete(row_id)
                sent[row_id].append(None)
            else:
                topic.put(row_id, version=version, odd=version % 2)
                sent[row_id].append(version)
            if done.wait(0.01):
                return

    def owners():
        stamps = (redis.client.hget(f"{checkpoint}:{n}", "stamp") for n in range(4))
        return {stamp.split()[0] for stamp in stamps if stamp}

    def share_among(count, without=frozenset()):
        def shared():
            now = owners()
            return now if len(now) == count and not now & without else None

        return eventually(shared, f"{count} owners", 60)

    checkpoint = f"freshet:{search_name}:checkpoint:{topic.name}"
    writer = threading.Thread(target=write)
    writer.start()
    cleanup.callback(done.set)
    first, second, third = members
    first.start()
    frozen = share_among(1)
    second.start()
    third.start()
    share_among(3)
    first.process.pause()
    share_among(2, without=frozen)
    first.process.resume()
    share_among(3)
    second.kill()
    share_among(2)
    second.start()
    third.stop()
    time.sleep(0.3)
    done.set()
    writer.join()
    topic.reach(first)

    assert json_rows(redis) == topic.rows
    for odd in (0, 1):
        ids = {row_id for row_id, row in topic.rows.items() if row["odd"] == odd}
        assert set(map(int, redis.client.smembers(f"by:{odd}"))) == ids
    assert opensearch.search(search_name) == {str(i): row for i, row in topic.rows.items()}
    kept = defaultdict(list)
    for event in history(first):
        kept[int(event["key"])].append(event["after"] and event["after"]["version"])
    assert kept == sent

    redis.client.echo("the end")
    written = defaultdict(list)
    while (words := monitor.next_command()["command"].split()) != ["ECHO", "the", "end"]:
        for row in map(json.loads, words[2::2] if words[0] == "MSET" else []):
            written[row["id"]].append(row["version"])
    assert written.keys() >= topic.rows.keys()
    assert all(versions == sorted(set(versions)) for versions in written.values())


def test_a_flush_and_changed_entries_are_made_good_from_the_topic(kafka, redis, relay):
    topic = TableTopic(kafka, 2)
    people = TableTopic(kafka, 1, "people", topic.prefix)
    people.put(1, name="Ada")
    for row_id in range(20):
        topic.put(row_id, v=row_id)
    topic.delete(3)
    topic.producer.flush()
    redis.client.set("orders:77", "theirs")
    freshet = relay(topic)
    freshet.configure(keys=[*AS_JSON, {"table": "people"}])
    assert "adopt: true" in freshet.run("run", expect=2).stderr
    assert redis.client.keys() == [b"orders:77"]

    redis.client.flushall()
    freshet.start()
    people.reach(freshet)
    redis.client.flushall()
    eventually(lambda: json_rows(redis) == topic.rows, "the rows to come back")
    people.reach(freshet)
    assert redis.client.hget("people:1", "name") == b"Ada"
    freshet.stop()

    topic.put(20, v=1)
    freshet.start(keys=[{**AS_JSON[0], "where": {"v": [1, 2]}}, {"key": "o:{id}", **AS_JSON[0]}])
    topic.reach(freshet)
    assert json_rows(redis).keys() == {1, 2, 20}
    assert json_rows(redis, "o:") == topic.rows
    assert not redis.client.exists("people:1")

    redis.client.mset({"o:1": "{}", "o:99": "{}", "other": "stays"})
    freshet.run("backfill", "orders")
    assert json_rows(redis, "o:") == topic.rows
    freshet.stop()
    assert "the keys o:{#}" in freshet.run("uninstall", "--yes").stdout
    assert redis.client.keys() == [b"other"]


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_truncate_removes_only_the_rows_before_it(
    kafka, redis, search_name, opensearch, relay, partitions
):
    topic = TableTopic(kafka, partitions)
    freshet = relay(topic, name=search_name)
    freshet.start(
        keys=AS_JSON,
        search={"url": opensearch.url, "indexes": [{"table": "orders", "index": search_name}]},
        history={"tables": ["orders"]},
    )
    for row_id in range(10):
        topic.put(row_id, v="old")
    topic.reach(freshet)
    topic.truncate()
    for row_id in range(7, 13):
        topic.put(row_id, v="new")
    topic.reach(freshet)
    assert json_rows(redis) == topic.rows
    assert opensearch.search(search_name) == {str(i): row for i, row in topic.rows.items()}
    assert len(history(freshet, "--op", "truncate")) == 1
    assert len(history(freshet, "--op", "insert")) == 16
    redis.client.flushall()
    topic.reach(freshet)
    assert json_rows(redis) == topic.rows


def test_a_reported_gap_is_counted_and_voids_what_it_says(kafka, redis, relay):
    topic = TableTopic(kafka, 2)
    gaps = f"freshet-gaps.{topic.prefix}"
    kafka.create_topic(gaps)

    def report(reason, offsets):
        gap = {"version": 1, "topic": topic.name, "reason": reason, "offsets": offsets}
        topic.producer.produce(gaps, json.dumps(gap | {"ts_ms": time.time_ns() // 10**6}))

    freshet = relay(topic)
    freshet.start(keys=AS_JSON, history={"tables": ["orders"]})
    for row_id in range(4):
        topic.put(row_id, row_id % 2)
    topic.reach(freshet)
    report("a cascade ran", None)
    topic.reach(freshet)
    assert json_rows(redis).keys() == {0, 1, 2, 3}
    report("the log was purged", [2, 2])
    topic.put(1, 1)
    topic.reach(freshet)
    assert json_rows(redis).keys() == {1}
    assert [status["gaps"] for status in freshet.status()["pipelines"]] == [2, 2]
    reasons = [event["reason"] for event in history(freshet, "--op", "gap")]
    assert reasons == ["a cascade ran", "the log was purged"]
    redis.client.flushall()
    topic.reach(freshet)
    assert json_rows(redis).keys() == {1}


def test_a_bad_record_stalls_its_partition_alone_until_it_is_skipped(kafka, redis, relay):
    topic = TableTopic(kafka, 2)
    topic.put(1, 0)
    topic.send({"id": 2}, b'{"id": 2, "card": 4111-secret}', 0)
    topic.put(3, 0)
    topic.put(4, 1)
    freshet = relay(topic)
    freshet.start(keys=AS_JSON)
    stall = stall_of(freshet, "offset 1 of partition 0")
    assert f'add "{topic.name}:0:1" to the source\'s `skip`' in stall
    eventually(lambda: json_rows(redis).keys() == {1, 4}, "the other rows")
    assert "offset 1" in freshet.run("wait", "--timeout", "1s", expect=1).stderr
    assert "secret" not in freshet.log + stall
    freshet.stop()

    freshet.start(source=topic.source(skip=[f"{topic.name}:0:1"]), keys=AS_JSON)
    topic.reach(freshet)
    assert json_rows(redis) == topic.rows
    assert freshet.status()["pipelines"][0]["gaps"] == 1


def test_records_that_expired_unread_are_never_passed_over(kafka, redis, relay):
    topic = TableTopic(kafka)
    topic.put(1)
    freshet = relay(topic)
    freshet.start(keys=AS_JSON)
    topic.reach(freshet)
    freshet.stop()
    topic.delete(1)
    topic.put(2)
    topic.producer.flush()
    for deletion in kafka.admin.delete_records([TopicPartition(topic.name, 0, 3)]).values():
        deletion.result()
    freshet.start()
    assert "freshet backfill orders" in stall_of(freshet, "records have been lost")
    assert json_rows(redis).keys() == {1}
    freshet.run("backfill", "orders")
    assert json_rows(redis) == topic.rows

    freshet.stop()
    freshet.start(keys=[{**AS_JSON[0], "key": "o:{id}"}])
    assert "undo the change" in stall_of(freshet, "have expired")
    assert json_rows(redis) == topic.rows
    freshet.run("backfill", "orders")
    assert (json_rows(redis), json_rows(redis, "o:")) == ({}, topic.rows)


def test_only_committed_records_count_and_a_late_topic_is_found(kafka, redis, relay):
    people = TableTopic(kafka, 1, "people")
    freshet = relay(people)
    freshet.configure(keys=AS_JSON)
    assert "the nearest that has one is `people`" in freshet.run("check").stderr
    freshet.start()
    freshet.wait()
    assert freshet.status()["pipelines"][0]["tables"][0]["state"] == "missing"

    topic = TableTopic(kafka, 1, "orders", people.prefix)
    topic.producer = producer = kafka.producer({"transactional.id": topic.prefix})
    producer.init_transactions(60)
    for row_id, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        topic.put(row_id)
        producer.flush()
        end(60)
    freshet.wait()
    assert json_rows(redis).keys() == {0, 2}

    freshet.run("pause")
    eventually(lambda: freshet.status()["pipelines"][0]["state"] == "paused", "the pause")
    producer.begin_transaction()
    topic.put(4)
    producer.commit_transaction(60)
    freshet.run("wait", "--timeout", "500ms", expect=1)
    assert json_rows(redis).keys() == {0, 2}
    freshet.run("resume")
    freshet.wait()
    assert json_rows(redis).keys() == {0, 2, 4}


@pytest.mark.engines("mariadb", "postgres")
@pytest.mark.parametrize("options", [{}, {"truncates": True}, {"format": "flat"}], ids=str)
def test_freshet_reads_what_freshet_writes(kafka, database, redis, new_freshet, options):
    moment = "TIMESTAMP" if database.is_postgres else "DATETIME"
    database.execute(f"CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), at {moment})")
    database.execute("INSERT INTO t VALUES (1, 1.50, '2024-02-29 12:00:01'), (2, NULL, NULL)")
    prefix = unique_name()
    writer = new_freshet(name=prefix, source=database.url)
    writer.start(
        kafka={"brokers": kafka.brokers, "tables": ["t"], "topics": {"partitions": 2}, **options}
    )
    reader = new_freshet(name=prefix, source=f"kafka://{kafka.brokers}/{prefix}", redis=redis.url)
    reader.start(keys=[{"table": "t"}])
    for statements in [
        ["UPDATE t SET id = 3, price = -0.01 WHERE id = 1", "DELETE FROM t WHERE id = 2"],
        ["INSERT INTO t (id) VALUES (4)", "TRUNCATE t", "INSERT INTO t (id) VALUES (5), (6)"],
        ["ALTER TABLE t ADD tier INT DEFAULT 7", "DELETE FROM t WHERE id = 5"],
    ]:
        writer.wait(60)
        database.run(*statements)
        writer.wait(60)
        reader.wait(60)
        assert_mirrored(database, redis, "t")
    if options or database.is_postgres:
        return

    # Keys move to other partitions, so the writer sends every row again, and the reader with it.
    kafka.grow_topic(f"{prefix}.{database.name}.t", 5)
    eventually(lambda: "has more partitions" in writer.log, "a gap")
    database.execute("UPDATE t SET tier = 8")
    writer.wait(60)
    reader.wait(60)
    assert_mirrored(database, redis, "t")


def test_a_broker_that_is_down_is_a_stall(redis, new_freshet):
    freshet = new_freshet(source=f"kafka://127.0.0.1:{free_port()}/shop", redis=redis.url)
    freshet.start(keys=AS_JSON)
    assert "Connection refused" in stall_of(freshet, "cannot connect to Kafka")
    freshet.stop()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"keys": [{"table": "t", "load": "on_demand"}]}, "`load: on_demand` needs a database"),
        ({"keys": [{"table": "t", "write": "through"}]}, "`write` needs a database"),
        ({"keys": [{"key": "k", "query": "SELECT 1", "refresh": "1s"}]}, "`query` needs a"),
        ({"keys": [{"table": "t", "embed": {"u": EMBED}}]}, "`embed` needs a database"),
        ({"keys": [{"key": "k", "table": "t", "as": "stream"}]}, "`as: stream` needs a"),
        ({"keys": [{"key": "k", "table": "t", "as": "channel"}]}, "`as: channel` needs a"),
        ({"history": {"tables": "t", "backfill": "off"}}, "`backfill` needs a"),
        ({"verify": {"every": "1h"}}, "`verify` needs a"),
        ({"kafka": {"brokers": "127.0.0.1:1", "tables": "t"}}, "`kafka` needs a"),
        ({"kurrentdb": {"url": "kdb://127.0.0.1:1", "tables": "t"}}, "`kurrentdb` needs a"),
        ({"source": {"url": "kafka://127.0.0.1:1/p", "session_timeout": "6m"}}, "out of range"),
        ({"source": "kafka://127.0.0.1:1"}, "must end with the prefix"),
        ({"source": {"url": "kafka://127.0.0.1:1/p", "skip": ["t:1"]}}, "does not name a record"),
    ],
)
def test_what_cannot_work_is_refused_by_name(redis, new_freshet, options, named):
    freshet = new_freshet(source=f"kafka://127.0.0.1:{free_port()}/p", redis=redis.url)
    freshet.configure(**{"keys": AS_JSON, **options})
    assert named in freshet.run("run", expect=2).stderr


def test_a_redis_cluster_takes_the_rows(kafka, new_cluster, new_freshet):
    cluster = new_cluster()
    topic = TableTopic(kafka, 2)
    freshet = new_freshet(name=topic.prefix, source=topic.source(), redis=cluster.url)
    freshet.start(keys=AS_JSON)
    for row_id in range(30):
        topic.put(row_id, v="old")
    topic.reach(freshet)
    topic.truncate()
    for row_id in range(25, 35):
        topic.put(row_id, v="new")
    topic.delete(26)
    topic.reach(freshet)
    values = {row_id: cluster.client.get(f"orders:{row_id}") for row_id in range(35)}
    assert {row_id: json.loads(value) for row_id, value in values.items() if value} == topic.rows


def test_a_set_of_the_wrong_type_is_made_again(kafka, redis, relay):
    topic = TableTopic(kafka)
    topic.put(1, v="a")
    freshet = relay(topic)
    freshet.start(keys=[{"key": "by:{v}", "table": "orders", "as": "set"}])
    topic.reach(freshet)
    redis.client.set("by:a", "not a set")
    topic.put(2, v="a")
    topic.reach(freshet)
    assert redis.client.smembers("by:a") == {b"1", b"2"}


@pytest.mark.slow
def test_the_broker_and_redis_may_each_be_killed(redis, relay, cleanup):
    broker = cleanup.enter_context(KafkaServer())
    topic = TableTopic(broker.client, 2)
    freshet = relay(topic)
    freshet.start(keys=AS_JSON)
    for server in (broker, redis):
        for row_id in range(10):
            topic.put(row_id, before=server.name)
        topic.reach(freshet)
        server.kill()
        stall_of(freshet, "")
        server.start()
        topic.delete(3)
        topic.put(4, after=server.name)
        topic.reach(freshet)
        assert json_rows(redis) == topic.rows
