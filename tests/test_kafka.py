"""The Kafka sink on a real broker. test_debezium.py holds its records to Debezium's."""

import contextlib
import json
import random
import subprocess
import tempfile
import threading
from collections import defaultdict
from pathlib import Path

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from harness import eventually, free_port
from harness.kafka import KafkaServer, unique_name

pytestmark = [pytest.mark.xdist_group("jvm"), pytest.mark.engines("mariadb")]


class Flow:
    """A Freshet that sends `database` to topics of its own."""

    def __init__(self, database, kafka, new_freshet):
        self.prefix = unique_name()
        self.kafka = kafka
        self.another = lambda: new_freshet(source=database.url)
        self.freshet = self.another()
        self.namespace = "public" if database.is_postgres else database.name
        self.checkpoint_topic = f"freshet-checkpoint.test.{self.prefix}"

    def options(self, **more):
        own = {"brokers": self.kafka.brokers, "prefix": self.prefix, "tables": "*"}
        return {**own, "schemas": False, **more}

    def start(self, **more):
        self.freshet.start(kafka=self.options(**more))
        self.freshet.wait()

    def topic(self, table="t"):
        return f"{self.prefix}.{self.namespace}.{table}"

    def events(self, table="t"):
        self.freshet.wait()
        records = self.kafka.read(self.topic(table))
        return [(r.value and r.value["op"], r.key and r.key["id"]) for r in records]

    def gaps(self):
        self.freshet.wait()
        return [record.value for record in self.kafka.read(f"freshet-gaps.{self.prefix}")]

    def counted_gaps(self):
        (status,) = self.freshet.status()["pipelines"]
        return status["gaps"], status["last_gap"]


@pytest.fixture
def flow(database, kafka, new_freshet):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, body TEXT)",
        "INSERT INTO t VALUES (1, 0, 'a'), (2, 0, 'b')",
    )
    return Flow(database, kafka, new_freshet)


def set_topic_option(kafka, topic, name, value):
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    kafka.admin.incremental_alter_configs([resource])[resource].result()


def test_changes_become_records_and_a_truncate_a_gap(database, kafka, flow):
    database.execute("ALTER TABLE t ADD secret TEXT DEFAULT 'hush'")
    topics = {"config": {"cleanup.policy": "compact"}}
    options = flow.options(compression="zstd", topics=topics, schemas={"key": False})
    flow.freshet.configure(kafka=options, tables={"t": {"exclude": "secret"}})
    flow.freshet.run("check")
    assert not [topic for topic in kafka.topics() if flow.prefix in topic]
    flow.freshet.start()
    flow.freshet.wait()
    database.run(
        "INSERT INTO t (id, n) VALUES (3, 0)",
        "UPDATE t SET n = 1 WHERE id = 1",
        "UPDATE t SET id = 4 WHERE id = 2",
        "TRUNCATE t",
    )
    expected = [("r", 1), ("r", 2), ("c", 3), ("u", 1), ("d", 2), (None, 2), ("c", 4)]
    assert flow.events() == expected
    records = kafka.read(flow.topic())
    assert records[0].raw_key == b'{"id":1}'
    assert records[0].raw_value.startswith(b'{"schema":')
    assert not any(b"secret" in (r.raw_value or b"") for r in records)
    (gap,) = flow.gaps()
    assert (gap["topic"], gap["table"], gap["snapshot_follows"]) == (flow.topic(), "t", False)
    assert records[-1].offset < gap["offsets"][0] <= kafka.end_offset(flow.topic())
    assert gap["reason"] == "the table was truncated"
    assert "table t: the table was truncated" in flow.freshet.log
    assert flow.counted_gaps() == (1, "table t: the table was truncated")

    flow.freshet.stop()
    flow.freshet.configure(kafka=flow.options(truncates=True))
    refusal = flow.freshet.run("check", expect=None)
    assert refusal.returncode != 0
    assert "is compacted" in refusal.stdout + refusal.stderr

    flow.freshet.run("uninstall", "--yes")
    eventually(lambda: [t for t in kafka.topics() if flow.prefix in t] == [flow.topic()])


@contextlib.contextmanager
def counting_up(database, rows=3000):
    """Fills `t`, and keeps adding one to `n` in ten rows at a time."""
    database.execute_many("INSERT INTO t VALUES (%s, 0, 'x')", [[i] for i in range(3, rows + 1)])
    chance = random.Random(6)
    done = threading.Event()

    def write():
        with database.session() as session:
            while not done.wait(0.005):
                first = chance.randint(1, rows)
                session.execute(f"UPDATE t SET n = n + 1 WHERE id BETWEEN {first} AND {first + 9}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def await_records(flow, count):
    wanted = flow.kafka.end_offset(flow.topic()) + count
    eventually(lambda: flow.kafka.end_offset(flow.topic()) >= wanted, "more records", 60)


@pytest.mark.engines("mysql-8.4", "postgres")
def test_each_change_arrives_once_across_kills(database, flow):
    # At this rate the kills fall inside the snapshot.
    flow.freshet.configure(kafka=flow.options(topics={"partitions": 3}, backfill={"rate": 2000}))
    with counting_up(database):
        for _ in range(4):
            flow.freshet.start()
            await_records(flow, 600)
            flow.freshet.kill()
        flow.freshet.start()
        flow.freshet.wait()
    assert_each_change_came_once(database, flow)


@pytest.mark.slow
def test_each_change_arrives_once_while_the_broker_is_killed_and_paused(database, flow):
    with KafkaServer() as broker:
        flow.kafka = broker.client
        with counting_up(database):
            flow.start(topics={"partitions": 3})
            for _ in range(2):
                broker.kill()
                broker.start()
                await_records(flow, 600)
            broker.pause()
            eventually(lambda: "stalled" in json.dumps(flow.freshet.status()), "a stall", 60)
            broker.resume()
            await_records(flow, 600)
        assert_each_change_came_once(database, flow)


def assert_each_change_came_once(database, flow):
    flow.freshet.wait(60)
    histories = defaultdict(list)
    for record in flow.kafka.read(flow.topic()):
        histories[record.key["id"]].append((record.value["op"], record.value["after"]["n"]))
    final = dict(database.query("SELECT id, n FROM t"))
    assert histories.keys() == final.keys()
    for key, history in histories.items():
        updates = [n for op, n in history if op == "u"]
        assert updates == list(range(final[key] - len(updates) + 1, final[key] + 1)), history
        assert len(history) - len(updates) <= 1, history
        counts = [n for _, n in history]
        assert counts == sorted(counts) and counts[-1] == final[key], history
        assert len(set(counts)) == counts[-1] - counts[0] + 1, history
    assert flow.gaps() == []


def test_a_large_transaction_cut_by_a_kill_is_sent_once(database, kafka, flow):
    flow.start(format="flat")
    database.execute("INSERT INTO t SELECT seq, 0, REPEAT('x', 200) FROM seq_3_to_60000")
    eventually(lambda: kafka.end_offset(flow.topic()) > 100, "the first of its records")
    flow.freshet.kill()
    flow.freshet.start()
    flow.freshet.wait(60)
    keys = [record.raw_key for record in kafka.read(flow.topic())]
    assert keys == [b'{"id":%d}' % i for i in range(1, 60001)]


def test_a_consumer_can_read_all_that_wait_has_waited_for(database, kafka, flow):
    flow.start()
    for commits in range(2, 12):
        database.execute("UPDATE t SET n = n + 1")
        flow.freshet.wait()
        # Each commit has two records and a marker.
        assert kafka.end_offset(flow.topic(), committed=True) == 3 * commits


def test_a_leader_that_wakes_up_writes_nothing(database, flow):
    flow.start()
    flow.freshet.process.pause()
    database.execute("UPDATE t SET n = 1 WHERE id = 1")
    sleeper, flow.freshet = flow.freshet, flow.another()
    flow.start()
    sleeper.process.resume()
    eventually(lambda: "standing by" in sleeper.log, "the old leader to stand by")
    database.execute("UPDATE t SET n = 1 WHERE id = 2")
    assert flow.events() == [("r", 1), ("r", 2), ("u", 1), ("u", 2)]


def test_a_record_too_large_stalls_until_the_topic_takes_it(database, kafka, flow):
    database.execute("ALTER TABLE t MODIFY body LONGTEXT")
    flow.start()
    database.run(
        "INSERT INTO t VALUES (3, 0, REPEAT('private', 300000))", "INSERT INTO t VALUES (4, 0, '')"
    )
    eventually(lambda: "max.message.bytes" in flow.freshet.log, "the cure")
    assert f"too large for the topic {flow.topic()}" in flow.freshet.log
    assert "private" not in flow.freshet.log
    flow.freshet.run("wait", "--timeout", "500ms", expect=1)
    set_topic_option(kafka, flow.topic(), "max.message.bytes", "3000000")
    assert flow.events() == [("r", 1), ("r", 2), ("c", 3), ("c", 4)]


@pytest.mark.slow
@pytest.mark.engines("postgres")
def test_a_record_over_100_megabytes_is_a_stall(database, flow):
    flow.start(topics={"config": {"max.message.bytes": 200_000_000}})
    database.execute("INSERT INTO t VALUES (3, 0, repeat('x', 100000001))")
    eventually(lambda: "a record up to 100 MB" in flow.freshet.log, "the limit to be named")


def test_a_deleted_topic_is_reported_and_filled_again(database, kafka, flow):
    flow.start()
    kafka.delete_topic(flow.topic())
    eventually(lambda: "a gap" in flow.freshet.log, "the loss to be noticed")
    assert flow.events() == [("r", 1), ("r", 2)]

    # A consumer may make the topic again before Freshet sees that it has gone.
    database.execute("UPDATE t SET n = 1 WHERE id = 1")
    flow.freshet.wait()
    flow.freshet.stop()
    kafka.delete_topic(flow.topic())
    kafka.create_topic(flow.topic())
    flow.freshet.start()
    database.execute("UPDATE t SET n = 2 WHERE id = 1")
    eventually(lambda: flow.freshet.log.count("a gap") == 2, "the second loss")
    assert flow.events() == [("u", 1), ("r", 1), ("r", 2)]

    kafka.delete_topic(flow.checkpoint_topic)
    eventually(lambda: flow.freshet.log.count("a gap") == 3, "the third loss")
    assert flow.events()[3:] == [("r", 1), ("r", 2)]
    gaps = [(gap["topic"], gap["snapshot_follows"]) for gap in flow.gaps()]
    assert gaps == [(flow.topic(), True)] * 3
    count, last = flow.counted_gaps()
    assert count == 2, "those since the restart"
    assert last == "table t: its topic has records, and no checkpoint says where they end"


def test_changes_that_the_log_does_not_hold_are_gaps(database, flow):
    database.run(
        """CREATE TABLE child (id INT PRIMARY KEY, t_id INT,
                               FOREIGN KEY (t_id) REFERENCES t (id) ON DELETE CASCADE)""",
        "INSERT INTO child VALUES (7, 1)",
    )
    flow.start()
    database.execute("DELETE FROM t WHERE id = 1")
    assert [(gap["table"], gap["offsets"]) for gap in flow.gaps()] == [("child", None)]

    database.run("SET binlog_format = STATEMENT", "INSERT INTO child VALUES (8, 2)")
    database.execute("SET binlog_format = ROW")
    gaps = flow.gaps()
    assert ("child", True) in [(gap["table"], gap["snapshot_follows"]) for gap in gaps]
    assert flow.events("child") == [("r", 7), ("r", 8)]

    flow.freshet.stop()
    database.run("INSERT INTO t VALUES (3, 0, 'c')", "FLUSH BINARY LOGS")

    def purged():
        database.execute("PURGE BINARY LOGS TO %s", [database.scalar("SHOW MASTER STATUS")])
        return len(database.query("SHOW BINARY LOGS")) == 1

    eventually(purged, "the log to be purged")
    flow.freshet.start()
    assert {(gap["table"], gap["snapshot_follows"]) for gap in flow.gaps()[len(gaps) :]} == {
        ("t", True),
        ("child", True),
    }
    assert flow.events()[-2:] == [("r", 2), ("r", 3)]


@pytest.mark.parametrize("form", ["gtid", "file"])
def test_start_at_sends_what_follows_and_no_snapshot(database, flow, form):
    file, offset, *_ = database.query("SHOW MASTER STATUS")[0]
    place = database.scalar("SELECT @@gtid_binlog_pos") if form == "gtid" else f"{file}:{offset}"
    database.run("UPDATE t SET n = 1 WHERE id = 2", "DELETE FROM t WHERE id = 1")
    flow.start(start_at=place, tombstones=False)
    assert flow.events() == [("u", 2), ("d", 1)]
    assert flow.gaps() == []


@pytest.mark.engines("mariadb", "postgres")
def test_a_records_schema_follows_the_table(database, kafka, flow):
    flow.start(format="flat", schemas={"key": False})
    change = "ALTER n DROP NOT NULL" if database.is_postgres else "MODIFY n INT"
    database.run(f"ALTER TABLE t {change}", "INSERT INTO t VALUES (3, NULL, 'c')")
    flow.freshet.wait()
    database.run("ALTER TABLE t ADD more INT", "INSERT INTO t VALUES (4, 0, 'd', 5)")
    flow.freshet.wait()
    records = [json.loads(record.raw_value) for record in kafka.read(flow.topic())]
    for record in records:
        fields = record["schema"]["fields"]
        assert [field["field"] for field in fields] == list(record["payload"])
        assert all(f["optional"] or record["payload"][f["field"]] is not None for f in fields)
    assert {record["payload"]["id"]: record["payload"] for record in records} == {
        id: {"id": id, "n": n, "body": body, "more": more}
        for id, n, body, more in database.query("SELECT * FROM t")
    }


@pytest.mark.engines("mysql-9")
def test_a_vector_is_a_list_and_deletes_may_be_dropped(database, kafka, flow):
    database.execute("ALTER TABLE t ADD v VECTOR(2)")
    flow.start(format="flat", deletes="drop", add_fields="op", backfill="off")
    database.run("UPDATE t SET v = TO_VECTOR('[1.5,0.1]') WHERE id = 1", "DELETE FROM t")
    flow.freshet.wait()
    assert [record.raw_value for record in kafka.read(flow.topic())] == [
        b'{"id":1,"n":0,"body":"a","v":[1.5,0.1],"__op":"u"}'
    ]


MONETARY_LOCALE = b"""LC_MONETARY
int_curr_symbol "XXX "
currency_symbol "X"
mon_decimal_point ","
mon_thousands_sep "."
mon_grouping 3
positive_sign ""
negative_sign "-"
int_frac_digits 3
frac_digits 3
END LC_MONETARY
"""


def test_money_has_the_decimals_of_the_database(
    kafka, start_server, new_freshet, cleanup, monkeypatch
):
    locales = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    locales.chmod(0o755)
    # It warns, and fails, over the categories that are left out.
    command = ["localedef", "--force", locales / "thousandths"]
    subprocess.run(command, input=MONETARY_LOCALE, capture_output=True, check=False)
    with monkeypatch.context() as patch:
        patch.setenv("LOCPATH", str(locales))
        server = start_server("postgres", lc_monetary="thousandths")
    database = cleanup.enter_context(server.create_database())
    database.run(
        "CREATE DOMAIN price AS MONEY",
        "CREATE TABLE t (id INT PRIMARY KEY, cash MONEY, prices price[])",
        "INSERT INTO t VALUES (1, (-1234.567)::money, ARRAY[5::money])",
    )
    flow = Flow(database, kafka, new_freshet)

    def last_record():
        flow.freshet.wait()
        return kafka.read(flow.topic())[-1].value

    flow.start(format="flat", decimals="string")
    assert last_record() == {"id": 1, "cash": "-1234.567", "prices": ["5.000"]}
    server.restart(lc_monetary="C")
    assert last_record() == {"id": 1, "cash": "-12345.67", "prices": ["50.00"]}


def test_check_names_each_mistake(database, kafka, flow):
    def refusal(**options):
        flow.freshet.configure(kafka=flow.options(**options))
        done = flow.freshet.run("check", expect=None)
        assert done.returncode != 0
        return done.stdout + done.stderr

    assert "Connection refused" in refusal(brokers=f"127.0.0.1:{free_port()}")
    assert "did you mean `source.table`" in refusal(format="flat", add_fields="source.tabel")
    assert "add `format: flat`" in refusal(add_fields="op")
    assert "cannot start with `a b`" in refusal(prefix="a b")
    assert "replication factor" in refusal(topics={"replicas": 3}).lower()
    assert "no property `lingr.ms`" in refusal(properties={"lingr.ms": 1})
    assert "`security.protocol` cannot be set" in refusal(properties={"security.protocol": "ssl"})
    assert "needs a user and a password" in refusal(user="app")
    assert "1 to 150 letters" in refusal(prefix="p" * 151)
    kafka.create_topic(flow.checkpoint_topic)
    assert "cleanup.policy=compact" in refusal()
    database.run("CREATE TABLE `a b` (id INT PRIMARY KEY)", "CREATE TABLE a_b (id INT PRIMARY KEY)")
    assert "would share the topic" in refusal()
