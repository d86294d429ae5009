"""Samples of what released versions have stored, which every later one must take as they are.

A definition's hash is among them: with another, each deployment would rebuild on upgrading. Do not
bring a sample up to date. Formats that need no server are in src/service/stored_formats_test.cc.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fixtures_history import Historian
from gateway_support import Gateway
from harness import eventually
from harness.kafka import unique_name
from workload import pipeline, rebuilds

TABLES = (
    "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL, joined DATE)",
    """CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT, total DECIMAL(8, 2), note TEXT,
       FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE)""",
    "INSERT INTO customers VALUES (1, 'Ada', '2020-02-03')",
    "INSERT INTO orders VALUES (7, 1, 9.50, NULL)",
)
EMBED = {"buyer": {"table": "customers", "match": {"id": "customer"}, "columns": ["name"]}}
CONFIG = {
    "keys": [
        {"table": "customers"},
        {"table": "orders", "key": "j:{id}", "as": "json", "where": {"total": [9.5, None]}},
        {"table": "orders", "key": "lazy:{id}", "columns": "id", "load": "on_demand", "ttl": "1h"},
        {"table": "orders", "key": "doc:{id}", "embed": EMBED},
        {"table": "orders", "key": "top", "as": "zset", "score": "total"},
        {"table": "orders", "key": "changes", "as": "stream"},
    ],
    "invalidate": [{"table": "customers", "key": "page:{id}"}],
}


@pytest.fixture
def shop(engine, shared_server):
    """A database with a fixed name, as that is part of each definition."""
    database = shared_server(engine).create_database("samples")
    database.run(*TABLES)
    yield database
    database.drop()


def definitions(redis):
    stored = redis.client.hgetall("freshet:test:checkpoint")
    return {
        field.decode(): found[1].decode()
        for field, value in stored.items()
        if (found := re.fullmatch(rb"\$\d+\r\n(\w{16}-?)\r\n\$5\r\nready\r\n", value))
    }


MYSQL_DEFINITIONS = {
    "mariadb": {
        "feed:orders changes": "179503b556a817cb",
        "links:orders": "4241bc33f920eaa8",
        "rule:customers page:{#}": "1ff40efcca037264",
        "view:customers:{#}": "3ee01715aba569d1",
        "view:doc:{#}": "c109e0b42f911547",
        "view:j:{#}": "8963118770c956a3",
        "view:lazy:{#}": "c87d315603e77a50",
        "view:top": "66d60e414fe994d3",
    },
    "mysql-8.4": {
        "feed:orders changes": "b2cb7cc8a2c77049",
        "links:orders": "e36262bbd551cb35",
        "rule:customers page:{#}": "9b8806751ca138a6",
        "view:customers:{#}": "e0379591007832e4",
        "view:doc:{#}": "ca245e1b99f6660e",
        "view:j:{#}": "3864c620bf300396",
        "view:lazy:{#}": "82469aa8ceaf77c0",
        "view:top": "01b24074f23ca568",
    },
}
LINKS = [b"", b"\x00\x027\x027\x021", b"\x01\x021\x027\x021"]


@pytest.mark.engines(*MYSQL_DEFINITIONS)
def test_definitions_and_links_from_mysql(shop, engine, redis, new_freshet):
    freshet = new_freshet(source=shop.url, redis=redis.url)
    freshet.start(CONFIG)
    freshet.wait()
    assert definitions(redis) == MYSQL_DEFINITIONS[engine]
    assert redis.client.zrange("freshet:test:links:orders", 0, -1) == LINKS


# `customers` has kept an older fingerprint, as after a VACUUM FULL.
NOTES = (
    "Freshet's notes, format 1. Changing them rebuilds tables.\n"
    "20000 0123456789abcdef aa7ca4b73b581105 39b4a5509a926f63 37bb024fb08108c5 20020@0/0 "
    "20000 d0782cbc83edb45c 93ee7a7d7075cdc6 51e225e6a75477e3\n"
    "20005 069b8893134cf938 069b8893134cf938 39b4a5509a926f63 2d06800538d394c2 0@0/0 "
    "20005 9e64abc544073eb1 ed2271971479a812 51e225e6a75477e3"
)
POSTGRES_DEFINITIONS = {
    "feed:orders changes": "0c60b80fae17f841",
    "rule:customers page:{#}": "e4e2b49b4e326bf7",
    "view:customers:{#}": "8195b4a56bddcca8",
    "view:doc:{#}": "9900faa36008d30a",
    "view:j:{#}": "02f5f4215d4cc0a7",
    "view:lazy:{#}": "fbf3a62f942a26df",
    "view:top": "9a0c3a283bf135ad",
}


def test_definitions_and_notes_from_postgres(start_server, redis, new_freshet, cleanup):
    server = start_server("postgres", autovacuum="off")
    database = cleanup.enter_context(server.create_database("samples"))
    freshet = new_freshet(source=database.url, redis=redis.url)
    # A fingerprint holds the ids of objects and of transactions, so those must be as they were.
    database.execute("""DO $$ BEGIN
        WHILE pg_current_xact_id() < '999' LOOP COMMIT; END LOOP;
        WHILE lo_create(0) < 19999 LOOP END LOOP;
        END $$""")
    with database.transaction():
        database.run(
            *TABLES, "CREATE TYPE mood AS ENUM ('sad')", "ALTER TABLE customers ADD m mood"
        )
        database.execute("""
            ALTER TABLE orders REPLICA IDENTITY FULL; ALTER TABLE customers REPLICA IDENTITY FULL;
            CREATE PUBLICATION freshet_test_redis FOR TABLE customers, orders;
            ALTER PUBLICATION freshet_test_redis OWNER TO freshet""")
        database.execute("COMMENT ON PUBLICATION freshet_test_redis IS %s", [NOTES])
    freshet.start(CONFIG)
    freshet.wait()
    notes = database.scalar("SELECT obj_description(oid, 'pg_publication') FROM pg_publication")
    assert notes == NOTES
    assert definitions(redis) == POSTGRES_DEFINITIONS


SCOPE = b"\x12\x02t\x04\x03id\x0b\x05kind\x01\x02-\x021"  # t by id, where kind is 1 or NULL.
QUEUED = [
    b"%\x031a" + SCOPE + b"\x04t:1\x03\x021\x0315\x05\x02n\x025",  # Applied already.
    b"%\x031a" + SCOPE + b"\x04t:1\x03\x021\x0315\x05\x02n\x025",  # HINCRBY t:1 n 5
    b"%\x031c" + SCOPE + b"\x04t:1\x03\x021\x00\x07\x05note\x00",  # HDEL t:1 note
    b"\x1f\x031d" + SCOPE + b"\x04t:2\x03\x022\x00\x01",  # DEL t:2
    b"(\x031s" + SCOPE + b"\x04t:3\x03\x023\x00\n\x05note\x04new",  # HSET t:3 note new
]
REJECTED = b"\x031s" + SCOPE + b"\x04t:9\x03\x029\x00\x0f\x05note\ttoo long"


@pytest.mark.engines("mariadb")
@pytest.mark.redis_settings(appendonly="yes")
def test_the_write_behind_queue_and_its_tables(database, redis, freshet, cleanup):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, note TEXT, kind INT)",
        "INSERT INTO t VALUES (1, 10, 'old', 1), (2, 0, NULL, 1)",
        "CREATE TABLE freshet_test_applied "
        "(epoch VARBINARY(100) PRIMARY KEY, last_offset BIGINT NOT NULL)",
        "CREATE TABLE freshet_test_rejected "
        "(id VARBINARY(100) PRIMARY KEY, reason LONGBLOB NOT NULL, payload LONGBLOB NOT NULL)",
        "INSERT INTO freshet_test_applied VALUES ('bc7db52400319654', 2)",
    )
    database.execute(
        "INSERT INTO freshet_test_rejected VALUES (%s, 'too long', %s)",
        ["1798906600095-000000-bc7db52400319654-000000000001", REJECTED],
    )
    for offset, writes in enumerate(QUEUED, 2):
        entry = {"epoch": "bc7db52400319654", "offset": offset, "writes": writes}
        redis.client.xadd("freshet:test:queue", entry)
    entry = {"table": "t", "write": "behind", "delete": "row", "where": {"kind": [1, None]}}
    Gateway(freshet, cleanup, keys=[entry])
    eventually(lambda: redis.client.xlen("freshet:test:queue") == 0, "the queue to drain")
    assert "t:9" in freshet.run("rejected", expect=1).stdout
    freshet.run("rejected", "--retry")
    rows = database.query("SELECT id, n, note FROM t ORDER BY id")
    assert rows == [(1, 15, None), (3, None, "new"), (9, None, "too long")]


@pytest.mark.engines("mariadb")
def test_the_history_file(shop, new_freshet):
    history = Historian(new_freshet(source=shop.url))
    history.file.parent.mkdir()
    history.freshet.configure(history={"tables": ["customers", "orders"]})

    def feeds(file):
        [(checkpoint,)] = file.execute("SELECT checkpoint FROM checkpoints")
        return checkpoint.splitlines()[2:]

    def ids(*arguments):
        return [event["id"] for event in history.read(*arguments)]

    with closing(sqlite3.connect(history.file)) as file:
        file.executescript((Path(__file__).parent / "formats" / "history-1.sql").read_text())
        sampled = feeds(file)
        assert ids("orders", "7") == [2, 4]
        assert ids("--txn", "0-1-31") == [5, 6]
        assert ids("customers", "--op", "update") == [3]
        assert history.read("customers", "1")[1]["after"]["name"] == "Grace"
        assert history.as_of("customers", "1") is None

        # Its position is in another server's log, so a gap and a snapshot follow.
        history.freshet.start()
        history.freshet.wait()
        assert history.as_of("customers", "1")["name"] == "Ada"
        assert ids()[:7] == [1, 2, 3, 4, 5, 6, 7]
        assert feeds(file) == sampled


def position_in(checkpoint):
    """The one part that a sample cannot bring along, since it names a place in a live log."""
    return checkpoint.splitlines()[1].split(" ")[2]


@pytest.mark.xdist_group("jvm")
@pytest.mark.engines("mariadb")
def test_kafkas_checkpoint_topic(shop, kafka, new_freshet):
    prefix = unique_name()
    topic = f"freshet-checkpoint.test.{prefix}"
    freshet = new_freshet(source=shop.url)
    freshet.start(kafka={"brokers": kafka.brokers, "prefix": prefix, "tables": "customers"})
    freshet.wait()
    freshet.stop()
    *_, last = (record for record in kafka.read(topic) if record.raw_key == b"position")
    position = position_in(last.raw_value.decode())
    sample = {
        "position": f"freshet-checkpoint 1 \nat 11%2022%204 {position} 0 \n",
        "feed customers": "freshet-checkpoint 1 \nat 0%200%200  0 \n"
        "feed customers acfa09c0d22fa489 ready \n",
        "topic customers": f"1 {prefix}.samples.customers 1",
    }
    producer = kafka.producer()
    for key in {record.raw_key for record in kafka.read(topic)}:
        producer.produce(topic, None, key)
    for key, value in sample.items():
        producer.produce(topic, value, key)
    assert producer.flush(30) == 0

    shop.execute("UPDATE customers SET name = 'Grace'")
    freshet.start()
    freshet.wait()
    assert [record.value["op"] for record in kafka.read(f"{prefix}.samples.customers")] == [
        "r",
        "u",
    ]
    assert pipeline(freshet)["gaps"] == 0


@pytest.mark.xdist_group("jvm")
@pytest.mark.engines("mariadb")
def test_the_search_sinks_state_and_rejections(search_name, opensearch, shop, new_freshet):
    freshet = new_freshet(name=search_name, source=shop.url)
    numeric = {"properties": {"note": {"type": "long"}}}
    index = {"index": f"{search_name}-orders", "table": "orders", "mappings": numeric}
    freshet.start(search={"url": opensearch.url, "indexes": [index]})
    freshet.wait()
    freshet.stop()
    state = f"/freshet.{search_name}._state"
    live = opensearch.call("GET", f"{state}/_source/checkpoint")
    position = position_in(live["checkpoint"])
    rows, links = (live[part][0]["live"] for part in ("targets", "links"))
    checkpoint = {
        "format": 1,
        "version": live["version"],
        "checkpoint": f"freshet-checkpoint 1 \nat 11%2022%204 {position} 0 \n"
        f"view {search_name}-orders%2F%7B%23%7D 227ff342886a0188 ready \n"
        "links orders 4241bc33f920eaa8 ready \n",
        "targets": [
            {
                "name": index["index"],
                "live": {
                    "index": rows["index"],
                    "uuid": rows["uuid"],
                    "ids": "c9fc06268b02b2d1",
                    "hex": 0,
                },
                "next": {"index": "", "uuid": "", "ids": "", "hex": 0},
            }
        ],
        "links": [
            {
                "table": "orders",
                "live": {"index": links["index"], "uuid": links["uuid"], "ids": "", "hex": 0},
            }
        ],
        "link_edits": "",
    }
    rejection = {
        "format": 1,
        "writer": "part:",
        "index": rows["index"],
        "key": f"{search_name}-orders/7".encode().hex(),
        "reason": "the sample's reason",
    }
    opensearch.call("PUT", f"{state}/_doc/checkpoint", checkpoint)
    opensearch.call("PUT", f"{state}/_doc/rejected:081410a8c1f9f640", rejection)

    freshet.start()
    freshet.wait()
    assert not any(rebuilds(freshet).values())
    assert pipeline(freshet)["rejected"] == 1
    listed = freshet.run("rejected", expect=1).stdout
    assert f"{search_name}-orders/7" in listed
    assert "the sample's reason" in listed
