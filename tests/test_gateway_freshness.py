"""The read levels, downgrade, the near cache, and ACLs on the paths that bypass Redis."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import AuthenticationError, ResponseError

import harness
from gateway_support import Gateway, calls, encode, paused
from harness import eventually

one_engine = pytest.mark.engines("postgres")

ITEM = {"table": "item"}
ON_DEMAND = {"key": "lazy:{id}", "table": "item", "load": "on_demand"}


@pytest.fixture
def start(database, freshet, cleanup):
    """start(**options): a gateway with the table `item` at item:{id} and, on demand, lazy:{id}."""
    database.run(
        "CREATE TABLE item (id int PRIMARY KEY, n int)", "INSERT INTO item VALUES (1, 0), (2, 0)"
    )
    return lambda **options: Gateway(freshet, cleanup, **{"keys": [ITEM, ON_DEMAND], **options})


def sync(client):
    client.execute_command("FRESHET.SYNC")


def from_near_cache(client, redis, key):
    """The row, if reading it asks Redis for nothing."""
    before = calls(redis, "hgetall")
    row = client.hgetall(key)
    return row if calls(redis, "hgetall") == before else None


@pytest.mark.threads
@pytest.mark.parametrize("near_cache", [None, "1MB"])
def test_a_strong_read_sees_the_commit_before_it(start, database, near_cache):
    gateway = start(keys=[ITEM, {**ON_DEMAND, "consistency": "strong"}], near_cache=near_cache)
    by_entry, by_connection = gateway.connect(), gateway.connect()
    by_connection.execute_command("FRESHET.CONSISTENCY", "strong")
    done = threading.Event()

    def keep_caches_warm():
        client = gateway.connect()
        while not done.is_set():
            client.pipeline(transaction=False).hgetall("item:1").hgetall("lazy:1").execute()

    reads = [
        lambda: by_entry.hget("lazy:1", "n"),
        lambda: by_connection.hget("item:1", "n"),
        lambda: by_connection.eval("return redis.call('hget', KEYS[1], 'n')", 1, "item:1"),
        lambda: by_entry.pipeline().hget("lazy:1", "n").execute()[0],
    ]
    with ThreadPoolExecutor(1) as pool:
        warming = pool.submit(keep_caches_warm)
        try:
            for n in range(1, 121):
                database.execute("UPDATE item SET n = %s WHERE id = 1", [n])
                assert reads[n % len(reads)]() == str(n)
        finally:
            done.set()
        warming.result()


@one_engine
def test_the_level_belongs_to_the_connection(start):
    wire = start().wire()
    assert wire.call("FRESHET.CONSISTENCY sloppy").startswith(b"-ERR the level must be")
    replies = wire.pipeline(
        "FRESHET.CONSISTENCY Eventual", "FRESHET.CONSISTENCY", "RESET", "FRESHET.CONSISTENCY"
    )
    assert replies[1::2] == [b"$8\r\neventual\r\n", b"$7\r\nbounded\r\n"]


@one_engine
@pytest.mark.parametrize("near_cache", [None, "1MB"])
def test_a_stalled_pipeline_sends_reads_to_the_database(start, database, redis, near_cache):
    gateway = start(max_staleness="300ms", near_cache=near_cache)
    bounded, strong, eventual = gateway.connect(), gateway.connect(), gateway.connect()
    strong.execute_command("FRESHET.CONSISTENCY", "strong")
    eventual.execute_command("FRESHET.CONSISTENCY", "eventual")
    assert bounded.hget("item:1", "n") == "0"
    redis.client.client_pause(60_000, all=False)
    database.run("UPDATE item SET n = 1")
    assert strong.hget("item:1", "n") == "1"
    with pytest.raises(ResponseError, match="did not catch up"):
        bounded.execute_command("FRESHET.SYNC", 300)
    assert bounded.hget("item:1", "n") == "1"
    assert eventual.hget("item:2", "n") == "0"
    redis.client.client_unpause()
    sync(eventual)
    assert eventual.hget("item:2", "n") == "1"


@one_engine
@pytest.mark.sanitize
def test_reads_go_on_while_redis_is_down_or_hung(start, database, redis):
    redis.client.execute_command("ACL", "SETUSER", "app", "on", ">pw", "~item:*", "+@read")
    gateway = start(consistency="strong", near_cache="1MB")
    client = gateway.connect()
    assert client.hget("item:1", "n") == "0"
    with paused(redis):
        database.run("UPDATE item SET n = 1")
        assert client.hget("item:1", "n") == client.hget("lazy:2", "n") == "1"
    sync(client)
    redis.kill()
    database.run("UPDATE item SET n = 2")
    assert client.hgetall("item:1") == {"id": "1", "n": "2"}
    assert client.pipeline().hget("lazy:1", "n").exists("item:9").execute() == ["2", 0]

    newcomer = gateway.connect(username="app", password="pw", protocol=3)
    assert newcomer.hget("item:2", "n") == "2"
    with pytest.raises(ResponseError):
        newcomer.hget("lazy:2", "n")
    with pytest.raises((ResponseError, AuthenticationError), match="cannot reach Redis"):
        gateway.connect(username="app", password="wrong")

    redis.start()
    sync(client)
    assert redis.client.hget("item:1", "n") == b"2"
    eventually(lambda: client.hget("item:1", "n") == "2" and calls(redis, "hgetall"), "an upgrade")


@one_engine
@pytest.mark.parametrize("level", ["strong", "bounded", "eventual"])
def test_bypass_sends_every_read_to_the_database(start, redis, level):
    gateway = start(consistency=level, near_cache="1MB")
    client = gateway.connect()
    redis.client.hset("item:1", "n", "drifted")
    assert client.hget("item:1", "n") == client.hget("item:1", "n") == "drifted"
    gateway.freshet.run("bypass", "on")
    assert client.hget("item:1", "n") == "0"
    assert client.pipeline().hget("item:1", "n").execute() == ["0"]
    with pytest.raises(ResponseError, match="must run this command itself"):
        client.dump("item:1")
    redis.client.hset("item:2", "n", "drifted")
    gateway.freshet.run("bypass", "off")
    assert client.hget("item:2", "n") == "drifted"


@one_engine
def test_a_redis_that_was_rolled_back_is_not_believed(start, database, redis):
    client = start(max_staleness="30s").connect()
    redis.client.save()
    database.run("UPDATE item SET n = 1")
    sync(client)
    assert client.hget("item:1", "n") == "1"
    redis.client.execute_command("DEBUG", "RELOAD", "NOSAVE")
    assert client.hget("item:1", "n") == "1"


@one_engine
@pytest.mark.private_server
def test_only_eventual_reads_go_on_without_the_database(start, database):
    gateway = start(max_staleness="200ms")
    bounded, eventual = gateway.wire(), gateway.connect()
    eventual.execute_command("FRESHET.CONSISTENCY", "eventual")
    database.server.kill()
    eventually(lambda: b"cannot load this key" in bounded.call("HGET item:1 n"), "the bound")
    assert (eventual.hget("item:1", "n"), eventual.exists("item:9")) == ("0", 0)
    with pytest.raises(ResponseError, match="cannot load this key"):
        eventual.hget("lazy:1", "n")
    database.server.start()
    assert bounded.call("HGET lazy:1 n") == b"$1\r\n0\r\n"


@one_engine
@pytest.mark.sanitize
def test_the_near_cache_is_invalidated_and_cleared(start, database, redis):
    client = start(near_cache="1MB").connect()
    for key in ("item:1", "lazy:1"):
        eventually(lambda key=key: from_near_cache(client, redis, key), "a hit")
    assert client.hgetall("lazy:3") == {}
    database.run("UPDATE item SET n = 1", "INSERT INTO item VALUES (3, 1)")
    sync(client)
    assert [client.hget(key, "n") for key in ("item:1", "lazy:1", "lazy:3")] == ["1"] * 3

    eventually(lambda: from_near_cache(client, redis, "item:1"), "a hit")
    client.set("plain", "v")
    (shared,) = (each["id"] for each in redis.client.client_list() if each["cmd"] == "set")
    redis.client.client_kill_filter(_id=shared)
    eventually(lambda: not from_near_cache(client, redis, "item:1"), "the cache to be cleared")


@one_engine
def test_the_near_cache_can_update_itself(start, database, redis):
    client = start(near_cache={"size": "1MB", "sync": "update"}).connect()
    eventually(lambda: from_near_cache(client, redis, "item:1"), "a hit")
    before = calls(redis, "hgetall")
    database.run("UPDATE item SET n = 1 WHERE id = 1")
    eventually(lambda: calls(redis, "hgetall") > before, "an update that nobody asked for")
    sync(client)
    assert eventually(lambda: from_near_cache(client, redis, "item:1")) == {"id": "1", "n": "1"}


@one_engine
@pytest.mark.parametrize("key", ["item:1", "item:3", "lazy:1", "lazy:3"])
def test_a_commit_invalidates_a_tracking_clients_copy(start, database, key):
    gateway = start(near_cache="1MB")
    gateway.connect().hgetall(key)
    wire = gateway.wire()
    invalidation = b">2\r\n$10\r\ninvalidate\r\n" + encode(key)
    wire.pipeline("HELLO 3", "CLIENT TRACKING on")

    def copy_stays_valid():
        wire.send(f"HGET {key} n", "FRESHET.SYNC", "BLPOP none 0.1")
        return invalidation not in list(iter(wire.read, b"+OK\r\n")) + list(
            iter(wire.read, b"_\r\n")
        )

    eventually(copy_stays_valid, "the fill's own invalidation to pass")
    database.run("UPDATE item SET n = 1", "INSERT INTO item VALUES (3, 1)")
    assert wire.read() == invalidation


@one_engine
@pytest.mark.redis_versions(*harness.ALL_REDIS)
def test_acls_hold_for_near_hits_and_loads(start, redis):
    gateway = start(near_cache="1MB")
    admin, app = gateway.connect(), gateway.wire()
    admin.execute_command("ACL", "SETUSER", "app", "on", ">pw", "~item:1", "%R~lazy:*", "+hget")
    app.call("AUTH app pw")
    for key in ("item:1", "item:2"):
        eventually(lambda key=key: from_near_cache(admin, redis, key), "a hit")
    zero = b"$1\r\n0\r\n"
    assert app.pipeline("HGET item:1 n", "HGET lazy:1 n") == [zero, zero]
    for command in (
        "HGET item:2 n",
        "HGETALL item:1",
        "HGET item:9 n",
        "DUMP lazy:2",
        "DEL lazy:1",
    ):
        assert app.call(command).startswith(b"-NOPERM"), command
    sync(admin)
    assert not redis.client.exists("lazy:2")

    admin.execute_command("ACL", "SETUSER", "app", "resetkeys", "~item:2")
    assert app.call("HGET item:1 n").startswith(b"-NOPERM")
    assert app.call("HGET item:2 n") == zero
    redis.client.execute_command("ACL", "SETUSER", "app", "-hget")
    eventually(lambda: app.call("HGET item:2 n").startswith(b"-NOPERM"), "the change to count")
