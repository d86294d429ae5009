"""Write-behind: acknowledged at once, read back at once, and applied exactly once."""

import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from redis import ConnectionError as RedisConnectionError

import harness
from gateway_support import Gateway, Wire, encode, paused
from harness import assert_mirrored, eventually

pytestmark = pytest.mark.redis_settings(appendonly="yes")
one_engine = pytest.mark.engines("postgres")

OK = b"+OK\r\n"
QUEUE = "freshet:test:queue"
BEHIND = {"key": "dev:{id}", "table": "person", "write": "behind", "delete": "row"}
THROUGH = {"key": "person:{id}", "table": "person", "write": "through"}


@pytest.fixture
def start(database, freshet, cleanup):
    """start(*keys, **options): a gateway over the table `person`."""
    database.run(
        """CREATE TABLE person (id int PRIMARY KEY, name varchar(20) NOT NULL UNIQUE, age int,
                                CONSTRAINT adult CHECK (age >= 18))""",
        "INSERT INTO person VALUES (1, 'Ada', 36), (2, 'Bob', NULL), (9, 'Plug', NULL)",
    )
    if database.is_postgres:
        database.execute("ALTER TABLE person REPLICA IDENTITY FULL")
    return lambda *keys, **options: Gateway(freshet, cleanup, keys=list(keys), **options)


@pytest.fixture
def start_twin(database, redis, new_freshet, cleanup):
    """start_twin(*keys, **options): a second gateway of the same deployment."""

    def start(*keys, **options):
        twin = new_freshet(source=database.url, redis=redis.url)
        gateway = Gateway(twin, cleanup, keys=list(keys), **options)
        eventually(lambda: "Freshet" in twin.log, "the twin to listen")
        return gateway

    return start


@contextmanager
def held_back(database, wire):
    """Nothing that is queued meanwhile is flushed, since the write ahead of it waits for a lock."""
    with database.session() as holder, holder.transaction():
        holder.query("SELECT 1 FROM person WHERE id = 9 FOR UPDATE")
        assert wire.call("HMSET dev:9 age 99") == OK
        yield


def people(database):
    return database.query("SELECT * FROM person WHERE id <> 9 ORDER BY id")


@pytest.mark.sanitize
def test_queued_writes_are_read_back_through_every_entry(start, database, redis, freshet):
    document = {"key": "doc:{id}", "table": "person", "as": "json", "load": "on_demand"}
    gateway = start(BEHIND, THROUGH, document, near_cache="1MB")
    client = gateway.connect()
    assert client.hget("dev:1", "age") == "36"
    with held_back(database, gateway.wire()):
        assert client.hincrby("dev:1", "age", 2) == 38
        assert client.hset("dev:3", mapping={"name": "Cy", "age": 20}) == 2
        assert (client.hdel("dev:3", "age"), client.delete("dev:2")) == (1, 1)
        assert client.hgetall("dev:1") == {"id": "1", "name": "Ada", "age": "38"}
        assert client.hgetall("person:3") == {"id": "3", "name": "Cy"}
        assert json.loads(client.get("doc:1")) == {"id": 1, "name": "Ada", "age": 38}
        assert client.exists("dev:2", "person:2", "doc:2") == 0
        assert people(database) == [(1, "Ada", 36), (2, "Bob", None)]
        assert redis.client.hget("dev:1", "age") == b"36", "a mapped key holds only the row"
    assert client.execute_command("FRESHET.FLUSH") == "OK"
    assert people(database) == [(1, "Ada", 38), (3, "Cy", None)]
    freshet.wait()
    assert_mirrored(database, redis, "person", "dev:{id}")
    eventually(lambda: redis.client.xlen(QUEUE) == 0, "the queue to be trimmed")


def test_sql_changes_to_the_row_survive_and_show(start, database):
    wire = start(BEHIND).wire()
    assert wire.call("HINCRBY dev:1 age 0") == b":36\r\n"
    with database.session() as holder, holder.transaction():
        holder.execute("UPDATE person SET name = 'Eve', age = age + 100 WHERE id = 1")
        assert wire.call("HINCRBY dev:1 age 1") == b":37\r\n"
    # The row always has a write in the queue from here on, and must catch up all the same.
    sent = 1
    while int(wire.pipeline(*["HINCRBY dev:1 age 1"] * 10)[-1][1:]) != 136 + (sent := sent + 10):
        assert sent < 500_000
    assert wire.call("FRESHET.FLUSH") == OK
    assert people(database)[0] == (1, "Eve", 136 + sent)


@pytest.mark.parametrize("load", ["on_demand", "all"])
@one_engine
def test_counts_go_by_the_row_and_not_by_what_is_cached(start, database, redis, load):
    database.execute("INSERT INTO person VALUES (3, 'Cy', 20), (4, 'Di', 20), (5, 'Ed', 20)")
    wire = start({**BEHIND, "load": load}).wire()
    if load == "all":
        # What a gateway does for a client's eviction, before the keys come back.
        keys = [f"dev:{row}" for row in range(1, 6)]
        notes = ["0" * 16 + key for key in keys]
        redis.client.pipeline().sadd("freshet:test:evicted", *notes).delete(*keys).execute()
    counts = {
        "HSET dev:1 name Eve age 40": 0,
        "HSET dev:2 name Fay age 40": 1,
        "HSET dev:3 name Gil": 0,
        "HDEL dev:4 age": 1,
        "DEL dev:5 dev:6": 1,
        "HSET dev:7 name Hal age 40": 2,
    }
    assert wire.pipeline(*counts) == [b":%d\r\n" % count for count in counts.values()]


@pytest.mark.parametrize("outage", ["cut", "black_hole"])
@one_engine
def test_without_the_database_only_a_write_that_needs_its_row_is_refused(
    start, database, new_proxy, outage
):
    proxy = new_proxy(database.server.port)
    lazy = {**BEHIND, "key": "lazy:{id}", "load": "on_demand"}
    wire = start(BEHIND, lazy, source=database.url_for(port=proxy.port)).wire()
    getattr(proxy, outage)(new_too=True)
    began = time.monotonic()
    assert b"not queued" in wire.call("HINCRBY lazy:1 age 1")
    assert time.monotonic() - began < 7, "less than it takes to give up on the connection"
    replies = wire.pipeline("HSET dev:2 age 40", "HSET dev:3 name Cy", "HMSET lazy:9 age 40")
    assert replies == [b":1\r\n", b":1\r\n", OK]
    assert wire.call("HSET lazy:9 age 41") == b":0\r\n"
    assert wire.call("HSET lazy:1 age 50") == b":1\r\n", "a field that Redis lacked"
    proxy.heal()
    proxy.cut()
    assert wire.call("FRESHET.FLUSH") == OK
    assert people(database) == [(1, "Ada", 50), (2, "Bob", 40), (3, "Cy", None)]


def test_a_locked_row_holds_up_only_later_writes_and_locks_no_other_row(start, database):
    wire = start(BEHIND).wire()
    with database.session() as holder, holder.transaction():
        holder.query("SELECT 1 FROM person WHERE id = 9 FOR UPDATE")
        # The last would break the unique index if it passed the one that waits.
        wire.pipeline("HINCRBY dev:1 age 1", "HSET dev:9 name Zed", "HSET dev:2 name Plug")
        eventually(lambda: people(database)[0] == (1, "Ada", 37), "the first write", 10)
        holder.execute("UPDATE person SET age = age + 10 WHERE id = 1")
        holder.execute("UPDATE person SET age = 20 WHERE id = 2")
        assert wire.call("HMGET dev:2 name id") == encode("Plug", 2)
    assert wire.call("FRESHET.FLUSH") == OK
    assert people(database) == [(1, "Ada", 47), (2, "Plug", 20)]


@one_engine
def test_reads_that_cannot_use_the_overlay_wait_for_the_queue(start, database):
    gateway = start(BEHIND, {"key": "name:{name}", "table": "person"})
    wire, by_name, strong, script = (gateway.wire() for _ in range(4))
    strong.call("FRESHET.CONSISTENCY strong")
    with held_back(database, wire):
        wire.call("HSET dev:1 name Eve")
        by_name.send("HGET name:Eve id")
        strong.send("HGET dev:1 name")
        script.send(encode("EVAL", "return redis.call('HGET', KEYS[1], 'name')", 1, "dev:1"))
        assert wire.call("FRESHET.FLUSH 50").startswith(b"-TRYAGAIN")
    assert strong.read() == script.read() == b"$3\r\nEve\r\n"
    assert by_name.read() == b"$1\r\n1\r\n"


@pytest.mark.threads
def test_write_through_follows_the_queued_writes_to_its_row(start, database):
    gateway = start(BEHIND, THROUGH)
    wire, other = gateway.wire(), gateway.wire()
    with held_back(database, wire):
        wire.call("HSET dev:1 age 50")
        wire.send("HINCRBY person:1 age 1")
        assert other.call("HINCRBY person:2 age 20") == b":20\r\n"
    assert wire.read() == b":51\r\n"
    for age in range(20, 40):
        replies = wire.pipeline("HSET dev:1 age 99", f"HSET person:1 age {age}", "HGET dev:1 age")
        assert replies[-1] == b"$2\r\n%d\r\n" % age
    assert wire.pipeline("MULTI", "HSET dev:1 age 60", "EXEC")[-1].startswith(b"-EXECABORT")
    assert wire.call("FRESHET.FLUSH") == OK
    assert people(database)[0] == (1, "Ada", 39)


@pytest.mark.sanitize
def test_a_bad_write_blocks_no_other_and_is_kept(start, database, freshet):
    wire = start(BEHIND).wire()
    assert freshet.run("rejected").stdout == "0 rejected\n"
    assert b"does not fit" in wire.call("HSET dev:1 age old")
    with held_back(database, wire):
        wire.pipeline(
            *(f"HSET dev:{row} name n{row}" for row in range(100, 200)),
            "HSET dev:3 name Ada",
            "HSET dev:2 age 7",
            "HINCRBY dev:1 age 1",
            *(f"HSET dev:{row} age 20" for row in range(100, 200)),
        )
    reply = wire.call("FRESHET.FLUSH")
    assert reply.startswith(b"-REJECTED")
    assert reply.index(b"dev:3") < reply.index(b"dev:2") < reply.index(b"adult")
    assert database.scalar("SELECT count(*) FROM person WHERE age = 20") == 100
    eventually(lambda: wire.call("EXISTS dev:3") == b":0\r\n", "the write to leave the overlay")

    assert wire.call("FLUSHALL") == OK
    listed = freshet.run("rejected", expect=1).stdout
    assert "dev:3  set name" in listed
    assert "Ada" not in listed + freshet.log
    database.execute("UPDATE person SET name = 'Eve' WHERE id = 1")
    assert "1 applied, 1 rejected" in freshet.run("rejected", "--retry", expect=1).stdout
    assert "1 dropped, 0 rejected" in freshet.run("rejected", "--drop").stdout
    assert people(database)[:3] == [(1, "Eve", 37), (2, "Bob", None), (3, "Ada", None)]
    assert wire.call("FRESHET.FLUSH") == OK


@pytest.mark.private_server
@pytest.mark.threads
def test_each_write_is_applied_once_across_kills(start, database, redis, freshet):
    gateway = start(BEHIND)
    database.execute("UPDATE person SET age = 18")
    done = threading.Event()
    acknowledged, doubtful = {1: 0, 2: 0}, {1: 0, 2: 0}

    def count(row):
        wire = None
        while not done.wait(0.001):
            try:
                wire = wire or Wire(gateway.port)
            except OSError:
                continue
            try:
                reply = wire.call(f"HINCRBY dev:{row} age 1")
            except OSError:
                reply = b""
            acknowledged[row] += reply.startswith(b":")
            doubtful[row] += not reply or b"may or may not" in reply
            if not reply:
                wire = wire.close()
        if wire:
            wire.close()

    def progress():
        goal = {row: total + 40 for row, total in acknowledged.items()}
        eventually(lambda: all(acknowledged[row] >= goal[row] for row in goal), "writes", 60)

    with ThreadPoolExecutor(2) as pool:
        counters = [pool.submit(count, row) for row in acknowledged]
        try:
            for victim in (freshet, redis, database.server, freshet, redis, freshet):
                progress()
                victim.kill()
                if victim is database.server:
                    progress()
                victim.start()
            progress()
        finally:
            done.set()
        for counter in counters:
            counter.result()
    assert gateway.wire().call("FRESHET.FLUSH") == OK
    for row, _, age in people(database):
        assert 0 <= age - 18 - acknowledged[row] <= doubtful[row] <= 15


def test_a_queue_restored_from_a_backup_is_not_applied_again(start, database, redis, freshet):
    gateway = start(BEHIND)
    wire = gateway.wire()
    with held_back(database, wire):
        wire.pipeline(*["HINCRBY dev:1 age 1"] * 5)
        backup = redis.client.dump(QUEUE)
    assert wire.call("FRESHET.FLUSH") == OK
    freshet.kill()
    redis.client.restore(QUEUE, 0, backup, replace=True)
    wire = start(BEHIND).wire()
    assert wire.call("FRESHET.FLUSH") == OK
    eventually(lambda: redis.client.xlen(QUEUE) == 0, "the queue to be trimmed")
    assert wire.call("HINCRBY dev:1 age 1") == b":42\r\n"
    assert wire.call("FRESHET.FLUSH") == OK
    assert people(database)[0] == (1, "Ada", 42)


@one_engine
def test_the_queue_outlives_its_process_and_its_config(start, database, freshet):
    wire = start(BEHIND).wire()
    with held_back(database, wire):
        wire.pipeline("HINCRBY dev:1 age 1", "HSET dev:3 name Cy")
        freshet.kill()
        wire = start(BEHIND).wire()
        assert wire.call("HINCRBY dev:1 age 1") == b":38\r\n"
        freshet.kill()
    database.execute("CREATE TABLE other (id int PRIMARY KEY)")
    freshet.start(keys=[{"table": "other"}])
    expected = [(1, "Ada", 38), (2, "Bob", None), (3, "Cy", None)]
    eventually(lambda: people(database) == expected, "the old queue to be flushed")


@one_engine
def test_a_sum_that_has_grown_old_is_not_read(start, database):
    gateway = start(BEHIND, max_staleness="200ms")
    wire = gateway.wire()
    with held_back(database, wire):
        assert wire.call("HINCRBY dev:1 age 1") == b":37\r\n"
        database.execute("UPDATE person SET age = 100 WHERE id = 1")
        assert wire.call("FRESHET.FLUSH 250").startswith(b"-TRYAGAIN")
        wire.send("HGET dev:1 age")
    assert wire.read() == b"$3\r\n101\r\n"


@one_engine
def test_a_gateway_that_was_paused_does_not_miss_queued_writes(start, database, start_twin):
    wire = start(BEHIND, max_staleness="200ms").wire()
    second = start_twin(BEHIND, max_staleness="200ms")
    twin, reader = second.freshet, second.wire()
    assert reader.call("HGET dev:1 age") == b"$2\r\n36\r\n"
    with paused(twin.process), held_back(database, wire):
        wire.call("HSET dev:1 age 50")
        assert wire.call("FRESHET.FLUSH 250").startswith(b"-TRYAGAIN")
        reader.send("HGET dev:1 age")
        twin.process.resume()
        assert wire.call("FRESHET.FLUSH 100").startswith(b"-TRYAGAIN")
    assert reader.read() == b"$2\r\n50\r\n"


@one_engine
def test_a_write_whose_column_has_gone_is_rejected(start, database):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, a int, b int)")
    wire = start(BEHIND, {"table": "t", "write": "behind"}).wire()
    with held_back(database, wire):
        wire.pipeline("HSET t:1 a 1", "HSET t:2 b 2")
        database.execute("ALTER TABLE t DROP COLUMN a")
    assert b"t:1 (t no longer has the column `a`)" in wire.call("FRESHET.FLUSH")
    assert database.query("SELECT * FROM t") == [(2, 2)]


@one_engine
def test_a_full_queue_pushes_back(start, database):
    wire = start(BEHIND, write_behind={"max_queue": 5}).wire()
    with held_back(database, wire):
        replies = wire.pipeline(*["HINCRBY dev:1 age 1"] * 6)
        assert replies[3] == b":40\r\n"
        assert replies[4] == replies[5]
        assert replies[4].startswith(b"-TRYAGAIN the write-behind queue is full")
    assert wire.pipeline("FRESHET.FLUSH", "HINCRBY dev:1 age 1") == [OK, b":41\r\n"]


@one_engine
@pytest.mark.slow
def test_a_queue_is_full_at_512_mb(start, database, freshet):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, body text)")
    wire = start(BEHIND, {"table": "t", "write": "behind"}).wire()
    write = encode("HMSET", "t:1", "body", b"x" * (4_000_000))
    with held_back(database, wire):
        replies = [wire.call(write) for _ in range(200)]
        assert replies.count(OK) == math.ceil((512 << 20) / len(write))
        assert replies[-1].startswith(b"-TRYAGAIN the write-behind queue is full")
        assert freshet.process.peak_rss_bytes() < 700 << 20
        freshet.kill()


@one_engine
def test_a_write_that_is_too_large_is_refused(start, database, redis, freshet):
    wire = start(BEHIND, THROUGH).wire()
    for key, limit in [("dev:1", 4), ("person:1", 64)]:
        reply = wire.call(encode("HSET", key, "name", b"x" * (limit << 20)))
        assert b"limited to %d MB" % limit in reply
    assert freshet.process.peak_rss_bytes() < 300 << 20
    assert redis.client.xlen(QUEUE) == 0
    assert wire.call("HINCRBY person:1 age 1") == b":37\r\n"


@one_engine
@pytest.mark.parametrize(
    ("setting", "bad", "good"),
    [("appendonly", "no", "yes"), ("maxmemory-policy", "allkeys-lru", "volatile-lru")],
)
def test_a_redis_that_may_lose_the_queue_is_refused(start, redis, freshet, setting, bad, good):
    cure = f"CONFIG SET {setting} {good}"
    wire = start({**BEHIND, "load": "on_demand"}).wire()
    redis.client.config_set(setting, bad)
    eventually(lambda: cure.encode() in wire.call("HSET dev:1 age 40"), "writes to be refused")
    assert cure in freshet.run("check", expect=2).stdout
    redis.client.config_set(setting, good)
    eventually(lambda: wire.call("HMSET dev:1 age 40") == OK, "writes to be taken")
    freshet.stop()
    redis.client.config_set(setting, bad)
    assert cure in freshet.run("run", expect=2).stderr


@one_engine
def test_a_redis_that_is_full_queues_nothing(start, database, redis):
    wire = start(BEHIND).wire()
    redis.client.config_set("maxmemory", 1)
    assert b"was not queued" in wire.call("HINCRBY dev:1 age 1")
    redis.client.config_set("maxmemory", 0)
    assert wire.pipeline("HINCRBY dev:1 age 1", "FRESHET.FLUSH") == [b":37\r\n", OK]
    assert people(database)[0] == (1, "Ada", 37)


@one_engine
@pytest.mark.redis_versions(*harness.ALL_REDIS)
def test_a_flush_drains_the_queue_and_never_erases_it(start, database, redis):
    gateway = start(BEHIND)
    wire, other = gateway.wire(), gateway.wire()
    for age, flush in enumerate(["FLUSHALL", "FLUSHDB ASYNC"], 37):
        with held_back(database, wire):
            assert wire.pipeline("HINCRBY dev:1 age 1", "SET plain 1")[0] == b":%d\r\n" % age
            wire.send(flush)
            assert other.call("FRESHET.FLUSH 100").startswith(b"-TRYAGAIN")
            assert redis.client.exists("plain")
            newest = redis.client.xinfo_stream(QUEUE)["last-generated-id"]
        assert wire.read() == OK
        assert people(database)[0] == (1, "Ada", age)
        assert not redis.client.exists("plain")
        assert redis.client.xinfo_stream(QUEUE)["last-generated-id"] == newest
    assert wire.call("FLUSHALL NOW") == b"-ERR syntax error\r\n"
    assert wire.pipeline("MULTI", "FLUSHALL", "EXEC")[-1].startswith(b"-EXECABORT")


@one_engine
def test_two_gateways_share_one_queue(start, database, redis, start_twin):
    first = start(BEHIND)
    second = start_twin(BEHIND)
    twin = second.freshet
    wires = [first.wire(), second.wire()]
    with held_back(database, wires[0]):
        counts = [wires[i % 2].call("HINCRBY dev:1 age 1") for i in range(10)]
        assert counts == [b":%d\r\n" % age for age in range(37, 47)]
        assert [wire.call("HSETNX dev:2 age 20") for wire in wires] == [b":1\r\n", b":0\r\n"]
        # The second gateway alone has this one now, and the first must not pass it over.
        wires[1].call("HINCRBY dev:1 age 100")
        redis.client.delete(QUEUE)
        wires[1].call("HINCRBY dev:1 age 1000")
        twin.process.pause()
    try:
        assert wires[0].call("FRESHET.FLUSH 1500").startswith((b"-TRYAGAIN", OK))
    finally:
        twin.process.resume()
    assert [wire.call("FRESHET.FLUSH") for wire in wires] == [OK, OK]
    assert people(database) == [(1, "Ada", 1146), (2, "Bob", 20)]


@pytest.mark.engines("mariadb")
def test_two_gateways_that_met_a_lock_both_catch_up(start, database, start_twin):
    wires = [start(BEHIND).wire(), start_twin(BEHIND).wire()]
    with held_back(database, wires[0]):
        for wire in wires * 3:
            wire.pipeline(*["HINCRBY dev:1 age 1"] * 500)
        assert wires[1].call("FRESHET.FLUSH 2500").startswith(b"-TRYAGAIN")
    assert [wire.call("FRESHET.FLUSH") for wire in wires] == [OK, OK]
    assert people(database)[0] == (1, "Ada", 3036)


def test_uninstall_drains_the_queue_and_drops_its_tables(start, database, redis, freshet):
    wire = start(BEHIND).wire()
    with held_back(database, wire):
        wire.pipeline("HINCRBY dev:1 age 1", "HSET dev:2 age 7")
        freshet.kill()
    assert "freshet rejected" in freshet.run("uninstall", "--yes", expect=1).stderr
    freshet.run("rejected", "--drop")
    assert "table freshet_test_applied" in freshet.run("uninstall", "--yes").stdout
    assert people(database) == [(1, "Ada", 37), (2, "Bob", None)]
    assert redis.client.keys() == []
    schema = "public" if database.is_postgres else database.name
    tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = %s"
    assert database.query(tables, [schema]) == [("person",)]


@one_engine
def test_a_sum_never_starts_from_a_key_that_was_only_evicted(
    start, start_twin, database, redis, new_proxy
):
    start(BEHIND)
    proxy = new_proxy(database.server.port)
    wire = start_twin(BEHIND, source=database.url_for(port=proxy.port)).wire()
    assert wire.call("FRESHET.SYNC") == OK
    proxy.cut(new_too=True)
    assert wire.call("HINCRBY dev:7 age 20") == b":20\r\n"
    # What a gateway leaves if it dies just after a client's DEL.
    redis.client.sadd("freshet:test:evicted", "0" * 16 + "dev:1")
    redis.client.delete("dev:1")
    reply = wire.call("HINCRBY dev:1 age 2")
    assert reply.startswith(b"-") or reply == b":38\r\n"


@one_engine
def test_a_gateway_that_was_cut_off_does_not_show_its_overwritten_write(
    start, start_twin, database, redis, new_proxy
):
    first = start(BEHIND).wire()
    to_database, to_redis = new_proxy(database.server.port), new_proxy(redis.port)
    second = start_twin(
        BEHIND,
        source=database.url_for(port=to_database.port),
        redis=f"redis://{redis.host}:{to_redis.port}",
    ).wire()
    assert second.call("FRESHET.SYNC") == OK
    to_database.cut(new_too=True)
    assert second.call("HMSET dev:1 age 40") == OK
    to_redis.cut(new_too=True)
    assert first.pipeline("HMSET dev:1 age 50", "FRESHET.FLUSH") == [OK, OK]
    eventually(lambda: redis.client.xlen(QUEUE) == 0, "the queue to be trimmed")
    to_redis.heal()
    eventually(lambda: second.call("HGET dev:2 name") == b"$3\r\nBob\r\n", "reads of other rows")
    assert second.call("HGET dev:1 age").startswith(b"-TRYAGAIN")
    to_database.heal()
    eventually(lambda: second.call("HGET dev:1 age") == b"$2\r\n50\r\n", "the newer write")


@one_engine
def test_a_read_that_awaits_the_flush_across_a_takeover(start, start_twin, freshet):
    lazy = {**BEHIND, "load": "on_demand"}
    first = start(lazy, max_staleness="30s").wire()
    twin = start_twin(lazy, max_staleness="30s")
    writer, reader = twin.wire(), twin.wire()
    assert reader.pipeline("FRESHET.SYNC", "EXISTS dev:7") == [OK, b":0\r\n"]
    # The second gateway never hears of the commit that makes the row.
    with paused(twin.freshet.process):
        assert first.pipeline("HMSET dev:7 name Gil", "FRESHET.FLUSH", "FRESHET.SYNC") == [OK] * 3
        freshet.process.pause()
    assert writer.call("HMSET dev:1 age 20") == OK  # With this it reads the queue.
    reader.send("HGET dev:7 name")
    assert writer.call("FRESHET.FLUSH") == OK
    freshet.kill()
    assert reader.read() == b"$3\r\nGil\r\n"


@one_engine
def test_a_redis_that_is_still_reading_its_file_is_waited_for(start, redis):
    redis.client.mset({f"filler:{n}": n for n in range(2000)})
    redis.client.bgrewriteaof()
    eventually(lambda: redis.client.info("persistence")["aof_rewrite_in_progress"] == 0, "the file")
    redis.stop()
    redis.settings.update(key_load_delay=500, loading_process_events_interval_bytes=1024)
    with ThreadPoolExecutor() as pool:
        restarted = pool.submit(redis.start)

        def loading():
            with suppress(RedisConnectionError):
                return redis.connect().info("persistence")["loading"]

        eventually(loading, "Redis to load")
        assert start(BEHIND).connect().hset("dev:1", "age", 40) == 0
        restarted.result()
