"""Reads of mapped keys through the gateway: loading, expiry and what is refused."""

import json
import random
import threading
import time

import pytest
from redis import ResponseError

import harness
from gateway_support import Gateway, encode
from harness import eventually

one_engine = pytest.mark.engines("postgres")

ADA = {"id": "1", "name": "Ada", "age": "36"}
PERSON = {"key": "person:{id}", "table": "person"}
ON_DEMAND = {**PERSON, "load": "on_demand"}
DOCUMENT = {"key": "doc:{id}", "table": "person", "as": "json", "load": "on_demand"}


@pytest.fixture
def start(database, freshet, cleanup):
    """start(*keys, **options): a gateway over the table `person`."""
    database.run(
        "CREATE TABLE person (id int PRIMARY KEY, name varchar(40) UNIQUE, age int)",
        "INSERT INTO person VALUES (1, 'Ada', 36), (2, 'Bob', NULL)",
    )
    return lambda *keys, **options: Gateway(freshet, cleanup, keys=list(keys), **options)


class Lookups:
    """Counts the queries on `person` in the log of a PostgreSQL that logs every statement."""

    def __init__(self, database):
        self.log = database.server.log_file
        self.start = self.log.stat().st_size

    def count(self):
        lines = self.log.read_bytes()[self.start :].splitlines()
        return sum(b"person" in line and b"(VALUES" in line for line in lines)


@pytest.mark.sanitize
def test_a_miss_loads_the_row_and_sql_keeps_it_right(start, database, redis):
    client = start(ON_DEMAND).connect()
    assert not redis.client.exists("person:1")
    assert client.hmget("person:1", "name", "age") == ["Ada", "36"]
    eventually(lambda: redis.client.hget("person:1", "name") == b"Ada", "the row to be stored")
    assert client.hgetall("person:3") == {}
    database.run("UPDATE person SET age = 37 WHERE id = 1", "INSERT INTO person VALUES (3,'Cy',1)")
    client.execute_command("FRESHET.SYNC")
    assert (client.hget("person:1", "age"), client.hget("person:3", "name")) == ("37", "Cy")
    database.run("DELETE FROM person WHERE id = 1")
    client.execute_command("FRESHET.SYNC")
    assert not client.exists("person:1")


# $ stands for a key, which is in turn a hash, a string and absent.
READS = (
    "HGET $ name; HGET $ none; HMGET $ age none name; HMGET $ none; HGETALL $; HKEYS $; HVALS $; "
    "HLEN $; HEXISTS $ age; HEXISTS $ none; HSTRLEN $ name; HSCAN $ 0; HSCAN $ 0 COUNT 50; "
    "HSCAN $ 0 MATCH n*; HSCAN $ x; HRANDFIELD $ 9 WITHVALUES; GET $; STRLEN $; GETRANGE $ 2 5; "
    "GETRANGE $ -4 -1; GETRANGE $ -1 -4; GETRANGE $ -99 99; GETRANGE $ 0 x; SUBSTR $ 0 0; "
    "MGET $ plain doc:2 doc:99; MGET $ $; EXISTS $; EXISTS $ $ person:2 person:99; "
    "EXISTS plain $; TYPE $; TTL $; PTTL $; TOUCH $; DUMP $; BITCOUNT $; LLEN $; HGET $; "
    "EVAL return(redis.call('type',KEYS[1])) 1 $; MULTI, HGETALL $, GET plain, STRLEN $, EXEC"
)


@one_engine
@pytest.mark.sanitize
@pytest.mark.redis_versions(*harness.ALL_REDIS)
@pytest.mark.parametrize("near_cache", [None, "1MB"])
def test_every_read_answers_as_if_the_key_were_there(start, redis, near_cache):
    gateway = start(ON_DEMAND, DOCUMENT, near_cache=near_cache)
    keys = "person:1 person:2 doc:1 doc:2"
    for protocol in (2, 3):
        through, direct = gateway.wire(), gateway.wire(redis.port)
        through.call(f"HELLO {protocol}")
        direct.pipeline(f"HELLO {protocol}", "SET plain v")
        assert through.call(f"TOUCH {keys}") == b":4\r\n"
        scripts = [
            read.replace("$", key).split(",")
            for key in ("person:1", "doc:1", "person:99")
            for read in READS.split(";")
        ]
        expected = [direct.pipeline(*script) for script in scripts]
        for script, replies in zip(scripts, expected, strict=True):
            through.pipeline("FRESHET.SYNC", f"DEL {keys}")
            assert through.pipeline(*script) == replies, f"{script} on a miss"
            assert through.pipeline(*script) == replies, f"{script} again"
    assert through.call("HRANDFIELD person:2") in (b"$2\r\nid\r\n", b"$4\r\nname\r\n")


@one_engine
@pytest.mark.threads
@pytest.mark.private_server(log_statement="all")
def test_misses_share_queries_and_absence_is_remembered(start, database):
    database.run("INSERT INTO person SELECT i, i, i FROM generate_series(1000, 2999) i")
    gateway = start(ON_DEMAND, max_staleness="30s")
    wires = [gateway.wire() for _ in range(100)]

    lookups = Lookups(database)
    for wire in wires:
        wire.send(*["HGET person:1 name"] * 10)
    assert all(wire.read() == b"$3\r\nAda\r\n" for wire in wires for _ in range(10))
    assert lookups.count() == 1

    lookups = Lookups(database)
    replies = wires[0].pipeline(*(f"HGET person:{i} age" for i in range(1000, 3000)))
    assert replies == [b"$4\r\n%d\r\n" % i for i in range(1000, 3000)]
    assert lookups.count() < 200

    lookups = Lookups(database)
    assert all(wire.call("EXISTS person:7") == b":0\r\n" for wire in wires)
    assert lookups.count() == 1
    database.run("INSERT INTO person VALUES (7, 'Gil', 7)")
    assert wires[0].pipeline("FRESHET.SYNC", "EXISTS person:7")[1] == b":1\r\n"


def test_an_alias_or_a_filtered_row_is_absent(start, database, redis):
    if database.is_postgres:
        database.run("ALTER TABLE person REPLICA IDENTITY FULL")
    by_name = {"key": "name:{name}", "table": "person", "load": "on_demand"}
    client = start({**ON_DEMAND, "where": {"age": [5, 36]}}, by_name).connect()
    aliases = ["name:bob", "name:Bob ", "name:' OR ''='", b"name:\xff\0", "person:01", "person:1x"]
    for key in [*aliases, "person:2", "person:" + "9" * 30]:
        assert client.hgetall(key) == {}, key
    with pytest.raises(ResponseError, match="limited to 16 KB"):
        client.hgetall("name:" + "x" * 20_000)
    assert client.hgetall("name:Bob") == {"id": "2", "name": "Bob"}
    eventually(lambda: redis.client.keys("name:*") == [b"name:Bob"], "the row to be stored")
    database.run("UPDATE person SET name = 'bob', age = 5 WHERE id = 2")
    client.execute_command("FRESHET.SYNC")
    assert [client.hget(key, "age") for key in ("name:Bob", "name:bob", "person:2")] == [
        None,
        "5",
        "5",
    ]


@one_engine
def test_writes_are_refused_and_change_nothing(start, redis):
    gateway = start(PERSON)
    wire = gateway.wire()
    wire.call("SET plain v")
    for write in (
        "HSET person:1 name Eve",
        "SET person:9 x",
        "MSET a 1 person:9 x",
        "RENAME plain person:9",
        "RENAME person:1 elsewhere",
        "SORT none STORE person:1",
        "ZUNIONSTORE person:1 1 none",
        "BLMOVE none person:9 LEFT LEFT 0",
    ):
        assert b"add `write: through`" in wire.call(write), write
    assert wire.call("SWAPDB 0 1").startswith(b"-ERR")
    script = "EVAL return(redis.call('hset',KEYS[1],'name','Eve')) 1 person:1"
    assert b"not allowed from read-only scripts" in wire.call(script)
    assert b"read-only scripts" in wire.pipeline("MULTI", script, "EXEC")[2]
    assert wire.pipeline("MULTI", "SET a 1", "HDEL person:1 age", "EXEC")[3][:10] == b"-EXECABORT"
    # Other databases have no mapped keys.
    assert wire.pipeline("SELECT 1", "SET person:9 x")[1] == b"+OK\r\n"
    assert wire.call("MOVE person:9 0").startswith(b"-ERR")
    assert wire.pipeline("MULTI", "SELECT 0", "SET person:9 x", "EXEC")[3][:10] == b"-EXECABORT"
    assert sorted(redis.client.keys("[^f]*")) == [b"person:1", b"person:2", b"plain"]
    assert gateway.connect().hgetall("person:1") == ADA


@one_engine
@pytest.mark.threads
def test_evicted_keys_come_back_if_they_must(start, database, redis):
    client = start(PERSON, DOCUMENT).connect()
    assert client.touch("doc:1") == 1
    for evict in (
        lambda: client.delete("person:1", "doc:1"),
        lambda: client.unlink("person:1"),
        lambda: client.expire("person:1", 1000),
        lambda: client.pexpireat("person:1", 1),
        lambda: client.pipeline().delete("person:1").execute()[0],
        client.flushall,
    ):
        assert evict()
        eventually(lambda: redis.client.ttl("person:1") == -1, "the key to come back")
    assert not redis.client.exists("doc:1")
    client.flushdb()
    assert client.hgetall("person:1") == ADA
    assert database.scalar("SELECT count(*) FROM person") == 2


@one_engine
@pytest.mark.sanitize
def test_a_key_evicted_under_a_transaction_or_a_script_is_not_taken_for_absent(start, redis):
    wire = start(ON_DEMAND).wire()
    ada = b"$3\r\nAda\r\n"
    done = threading.Event()

    def evict():
        chance = random.Random(1)
        while not done.wait(chance.uniform(0, 0.004)):
            redis.client.delete("person:1")

    evictor = threading.Thread(target=evict)
    evictor.start()
    try:
        for n in range(1, 401):
            block = wire.pipeline("MULTI", "HGET person:1 name", "INCR runs", "EXEC")[3]
            assert block == b"*2\r\n%s:%d\r\n" % (ada, n)
            assert wire.call("EVAL return(redis.call('hget',KEYS[1],'name')) 1 person:1") == ada
    finally:
        done.set()
        evictor.join()


@one_engine
def test_keys_in_use_do_not_expire_and_idle_ones_do(start, redis):
    ahead = {**DOCUMENT, "key": "ahead:{id}", "ttl": "1h", "refresh_ahead": True}
    client = start({**ON_DEMAND, "ttl": "1s"}, ahead).connect()
    redis.client.config_set("notify-keyspace-events", "Ex")
    events = redis.client.pubsub(ignore_subscribe_messages=True)
    events.subscribe("__keyevent@0__:expired")
    assert client.touch("person:1", "person:2") == 2
    assert client.expire("ahead:1", 1)
    began = time.monotonic()
    expired = []
    while time.monotonic() < began + 2:
        assert client.hget("person:1", "name") == "Ada"
        if event := events.get_message(timeout=0.02):
            expired.append(event["data"])
    events.close()
    assert expired == [b"person:2"]
    assert redis.client.ttl("ahead:1") > 3000


@one_engine
@pytest.mark.redis_settings(maxmemory="3mb", maxmemory_policy="allkeys-random")
def test_on_demand_is_right_while_redis_evicts(start, database, redis):
    database.run(
        "CREATE TABLE page (id int PRIMARY KEY, body text)",
        "INSERT INTO page SELECT i, repeat(md5(i::text), 100) FROM generate_series(1, 1500) i",
    )
    wire = start({"table": "page", "load": "on_demand"}).wire()
    pages = database.query("SELECT id, body FROM page")
    for _ in range(2):
        for first in range(0, len(pages), 50):
            some = pages[first : first + 50]
            replies = wire.pipeline(*(f"HMGET page:{number} body" for number, _ in some))
            assert replies == [encode(body) for _, body in some]
    assert redis.client.info()["evicted_keys"] > 0


@one_engine
def test_a_missing_table_is_an_error_and_not_an_absent_row(start, database):
    client = start(ON_DEMAND).connect()
    database.run("ALTER TABLE person DROP COLUMN age")
    assert client.hgetall("person:1") == {"id": "1", "name": "Ada"}
    database.run("DROP TABLE person")
    with pytest.raises(ResponseError, match="Freshet"):
        client.hgetall("person:2")


def test_query_keys_follow_their_query(start, database, redis):
    query = "SELECT name, age FROM person ORDER BY id"
    gateway = start(
        PERSON,
        {"key": "people", "query": query, "refresh": "200ms"},
        {"key": "seldom", "query": query, "refresh": "1h"},
        {"key": "broken", "query": "SELECT nothing FROM person", "refresh": "1h"},
    )
    client = gateway.connect()
    people = [{"name": "Ada", "age": 36}, {"name": "Bob", "age": None}]
    assert json.loads(client.get("people")) == json.loads(client.get("seldom")) == people
    database.run("DELETE FROM person WHERE id = 2")
    eventually(lambda: json.loads(redis.client.get("people") or "0") == people[:1], "a refresh")
    assert json.loads(client.get("seldom")) == people
    client.delete("seldom")
    assert json.loads(client.get("seldom")) == people[:1]
    with pytest.raises(ResponseError, match="result of a query"):
        client.set("people", "[]")
    with pytest.raises(ResponseError, match="nothing"):
        client.get("broken")
