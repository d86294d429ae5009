"""Keys that applications fill themselves, through the gateway."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis.exceptions import NoPermissionError, ResponseError

from gateway_support import Gateway, calls, encode, paused
from harness import eventually

pytestmark = pytest.mark.engines("mariadb")

RULE = {"key": "v:{id}", "table": "t"}


class Cache:
    def __init__(self, gateway, **options):
        self.client = gateway.connect(**options)

    def __call__(self, *words):
        return self.client.execute_command(*words)

    def fetch(self, key, *options):
        return self("FRESHET.FETCH", key, *options)

    def lease(self, key, *options):
        status, token = self.fetch(key, *options)
        assert status == "lease"
        return token

    def put(self, key, *value):
        assert self("FRESHET.FILL", key, self.lease(key), *value) == 1


@pytest.fixture
def start(database, freshet, cleanup):
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL)",
        "INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)",
    )
    return lambda **options: Gateway(freshet, cleanup, **{"invalidate": [RULE], **options})


@pytest.fixture
def gateway(start):
    return start()


@pytest.fixture
def cache(gateway):
    return Cache(gateway)


@pytest.fixture
def change(database, freshet):
    def change(row=1):
        database.execute(f"UPDATE t SET v = v + 1 WHERE id = {row}")
        freshet.wait()

    return change


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as pool:
        yield pool


@pytest.fixture
def waiting(redis, pool):
    """Starts a call, and returns its future once it has found another caller's lease."""

    def waiting(call, *words):
        before = calls(redis, "time")
        future = pool.submit(call, *words)
        eventually(lambda: calls(redis, "time") > before, "the call to ask for a lease")
        return future

    return waiting


@pytest.mark.sanitize
@pytest.mark.redis_versions("redis", "redis-8", "valkey-9")
def test_a_fill_is_stored_unless_its_row_changed(cache, redis, database, freshet, change):
    token = cache.lease("v:1")
    other = cache.lease("v:2")
    change(1)
    assert cache("FRESHET.FILL", "v:1", token, "old") == 0
    assert cache("FRESHET.FILL", "v:1", other, "old") == 0
    assert cache("FRESHET.FILL", "v:2", other, "", "EX", 100) == 1
    assert cache("FRESHET.FILL", "v:2", other, "again") == 0
    assert cache.fetch("v:2") == ["hit", ""]
    assert 89 <= redis.client.ttl("v:2") <= 100
    cache.put("v:1", "EX")
    assert (redis.client.get("v:1"), redis.client.ttl("v:1")) == (b"EX", -1)

    cache.put("v:9")
    assert cache.fetch("v:9") == ["empty"]
    assert not redis.client.exists("v:9")
    assert cache("FRESHET.FILL", "v:9", "-", "forged") == 0
    database.execute("INSERT INTO t VALUES (9, 1)")
    freshet.wait()
    cache.put("v:9", "PX", 1)
    eventually(lambda: cache.fetch("v:9")[0] == "lease", "the absence to expire")

    assert cache("GET", "v:3") is None
    assert cache("SET", "v:3", "plain", "PX", 50_000)
    assert 40 < redis.client.ttl("v:3") <= 50


@pytest.mark.sanitize
def test_bad_commands_are_refused(start, redis):
    gateway = start(
        invalidate=[RULE, {"key": "r:{id}", "table": "t", "style": "rockscache"}],
        keys=[{"table": "t"}],
    )
    redis.client.hset("v:3", "a", "b")
    wire = gateway.wire()
    for command, error in {
        "FRESHET.FETCH": "wrong number",
        "FRESHET.FETCH other": "no `invalidate` rule",
        "FRESHET.FETCH t:1": "no `invalidate` rule",
        "FRESHET.FETCH v:01": "no `invalidate` rule",
        "FRESHET.FETCH r:1": "rockscache",
        "FRESHET.FETCH v:3": "WRONGTYPE",
        "FRESHET.MFETCH v:1 v:3": "WRONGTYPE",
        "FRESHET.FETCH v:1 v:2": "write FRESHET.FETCH",
        "FRESHET.FETCH v:1 LEASE 0": "write FRESHET.FETCH",
        "FRESHET.MFETCH" + " v:1" * 10_001: "at most 10000",
        "FRESHET.MFILL" + " v:1 a EMPTY" * 10_001: "at most 10000",
        "FRESHET.FETCH v:1 LEASE 3600001": "at most an hour",
        "FRESHET.FILL other a b": "no `invalidate` rule",
        "FRESHET.FILL v:1 a b EX 0": "write FRESHET.FILL",
        "FRESHET.FILL v:1 a b EX 99999999999999999": "write FRESHET.FILL",
        "FRESHET.FILL v:1 a b c": "write FRESHET.FILL",
        "FRESHET.MFILL v:1 a VALUE": "write FRESHET.FILL",
        "FRESHET.MFILL v:1 a EMPTY v:2": "write FRESHET.FILL",
        "GET v:3": "WRONGTYPE",
        "SET v:1 a EX 0": "invalid expire",
        "SET v:1 a EX 1 PX 1": "syntax",
        "MSET v:1 a v:2": "wrong number",
        "MSET v:1 a t:1 b": "by itself",
    }.items():
        reply = wire.call(command).decode()
        assert reply.startswith("-"), command
        assert error in reply, command
    assert wire.call("SELECT 1") == b"+OK\r\n"
    assert b"no `invalidate` rule" in wire.call("FRESHET.FETCH v:1")
    assert wire.pipeline("SET v:1 a", "GET v:1") == [b"+OK\r\n", b"$1\r\na\r\n"]


@pytest.mark.threads
def test_one_caller_loads_on_any_gateway(
    gateway, cache, redis, database, new_freshet, cleanup, pool
):
    standby = Gateway(new_freshet(source=database.url, redis=redis.url), cleanup, invalidate=[RULE])
    callers = [Cache(each) for each in (gateway, standby) for _ in range(10)]
    cache.put("v:2", "known")
    eventually(lambda: callers[-1].fetch("v:2")[0] == "hit", "the standby to read from Redis")
    token = cache.lease("v:1", "LEASE", 60_000)
    scripts = calls(redis, "time")
    answers = [pool.submit(caller.fetch, "v:1") for caller in callers]
    eventually(lambda: calls(redis, "time") >= scripts + len(callers), "all to wait")
    gets, began = calls(redis, "get"), time.monotonic()
    eventually(lambda: calls(redis, "get") > gets + 20, "the gateways to look at the lease")
    # Each of at most 16 loops looks every 50 ms, after five quicker looks.
    assert calls(redis, "get") - gets <= 16 * (6 + (time.monotonic() - began) / 0.05)
    assert calls(redis, "time") == scripts + len(callers)
    assert not any(answer.done() for answer in answers)
    assert cache("FRESHET.FILL", "v:1", token, "one") == 1
    assert [answer.result() for answer in answers] == [["hit", "one"]] * len(callers)


@pytest.mark.sanitize
def test_another_caller_takes_over(gateway, cache, waiting):
    slow = cache.lease("v:1", "LEASE", 300)
    gone = gateway.wire()
    waiting(gone.send, "FRESHET.FETCH v:1 LEASE 600000")
    gone.close()
    successor = Cache(gateway).lease("v:1")
    assert successor != slow
    assert cache("FRESHET.FILL", "v:1", slow, "slow but right") == 1
    assert cache("FRESHET.FILL", "v:1", successor, "late") == 0

    failed = cache.lease("v:2", "LEASE", 600_000)
    next_in_line = waiting(Cache(gateway).lease, "v:2")
    assert cache("FRESHET.RELEASE", "v:2", failed) == 1
    assert cache("FRESHET.FILL", "v:2", next_in_line.result(), "two") == 1


def test_a_waiter_gets_no_value_whose_load_began_before_it_came(gateway, cache, change, waiting):
    first = cache.lease("v:1", "LEASE", 60_000)
    waiters = [waiting(Cache(gateway).fetch, "v:1", "LEASE", 60_000) for _ in range(2)]
    change()
    eventually(lambda: any(waiter.done() for waiter in waiters), "a new loader")
    loader, other = sorted(waiters, key=lambda waiter: not waiter.done())
    assert cache("FRESHET.FILL", "v:1", first, "began too early") == 0
    assert cache("FRESHET.FILL", "v:1", loader.result()[1], "two") == 1
    assert other.result() == ["hit", "two"]


@pytest.mark.sanitize
def test_batches_wait_without_holding_leases(gateway, cache, redis, waiting):
    cache.put("v:1", "one")
    token = cache.lease("v:3")
    batch = waiting(Cache(gateway), "FRESHET.MFETCH", "v:1", "v:2", "v:3", "v:4", "v:2")
    assert not redis.client.exists("freshet:test:lease:v:2")
    assert cache("FRESHET.FILL", "v:3", token) == 1
    one, two, three, four, again = batch.result()
    assert (one, three, two[0], four[0]) == (["hit", "one"], ["empty"], "lease", "lease")
    assert again == two
    fills = ["v:2", two[1], "VALUE", "two", "v:4", four[1], "EMPTY", "v:1", "0", "value", "x"]
    assert cache("FRESHET.MFILL", *fills, "EX", 100) == [1, 1, 0]
    assert cache("FRESHET.MFETCH", "v:2", "v:4") == [["hit", "two"], ["empty"]]

    keys = [f"v:{row}" for row in range(10, 10_010)]
    leases = zip(keys, cache("FRESHET.MFETCH", *keys), strict=True)
    fills = [word for key, (_, token) in leases for word in (key, token, "VALUE", key)]
    assert cache("FRESHET.MFILL", *fills) == [1] * len(keys)
    assert cache("FRESHET.MFETCH", *keys) == [["hit", key] for key in keys]


def test_only_eventual_reads_get_a_stale_value(start, database, freshet, change, waiting):
    Cache(start()).put("v:1", "one")
    freshet.stop()
    gateway = start()
    cache, eventual = Cache(gateway), Cache(gateway)
    eventual("FRESHET.CONSISTENCY", "eventual")
    change()
    token = eventual.lease("v:1")
    assert eventual.fetch("v:1") == ["stale", "one"]
    bounded = waiting(Cache(gateway).fetch, "v:1")
    assert cache("FRESHET.FILL", "v:1", token, "two") == 1
    assert bounded.result() == ["hit", "two"]

    for forget in (lambda: cache("DEL", "v:1"), lambda: database.execute("TRUNCATE t")):
        change()
        forget()
        freshet.wait()
        token = cache.lease("v:1")
        answer = waiting(eventual.fetch, "v:1")
        assert cache("FRESHET.FILL", "v:1", token, "new") == 1
        assert answer.result() == ["hit", "new"]


@pytest.mark.parametrize("event", ["truncate", "flush", "del"])
def test_what_the_log_does_not_spell_out_voids_leases(cache, database, redis, freshet, event):
    token = cache.lease("v:1")
    cache.put("v:9")
    assert cache("GET", "v:2") is None
    {
        "truncate": lambda: database.execute("TRUNCATE t"),
        "flush": redis.client.flushall,
        "del": lambda: cache("DEL", "v:1", "v:2", "v:9", "unrelated"),
    }[event]()
    freshet.wait()
    assert cache("FRESHET.FILL", "v:1", token, "old") == 0
    cache.put("v:9", "there now")
    assert cache("GET", "v:2") is None
    for value in ("old", "new"):
        cache("SET", "v:2", value)
        assert redis.client.get("v:2") is None
    assert cache("GET", "v:2") is None
    cache("SET", "v:2", "new")
    assert cache("GET", "v:2") == "new"


@pytest.mark.sanitize
def test_every_form_of_set_is_guarded(gateway, redis, change):
    wire = gateway.wire()
    for reads, writes in [
        (["GET v:1"], ["SET v:1 a"]),
        (["GET v:1"], ["set v:1 a nx ex 99"]),
        (["GET v:1"], ["SET v:1 a PXAT 99999999999999"]),
        (["GET v:1"], ["SETEX v:1 99 a"]),
        (["GET v:1"], ["PSETEX v:1 99000 a"]),
        (["GET v:1"], ["SETNX v:1 a"]),
        (["GETEX v:1 EX 99"], ["SET v:1 a KEEPTTL"]),
        (["MGET v:2 v:1"], ["MSET v:2 b v:1 a"]),
        (["MGET other v:1"], ["MSET other b v:1 a"]),
        (["MULTI", "GET v:1", "EXEC"], ["MULTI", "SET v:1 a", "EXPIRE v:1 99", "EXEC"]),
    ]:
        replies = []
        for changed in (True, False):
            redis.client.delete("v:1")
            wire.pipeline(*reads)
            if changed:
                change()
            replies.append(wire.pipeline(*writes))
            assert redis.client.get("v:1") == (None if changed else b"a"), writes
        assert replies[0] == replies[1]
        assert not replies[0][-1].startswith(b"-")

    assert wire.pipeline("SETNX v:1 b", "SET v:1 b NX") == [b":0\r\n", b"$-1\r\n"]
    assert wire.pipeline("GET v:1", "SET v:1 unasked", "HELLO 3", "GET v:1")[::3] == [
        b"$1\r\na\r\n",
        b"_\r\n",
    ]


def test_a_hot_key_is_cached_again_once_enough_loads_agree(cache, redis, change):
    for _ in range(2):
        assert cache("GET", "v:1") is None
    change()
    for value, stored in [("new", None), ("old", None), *[("new", None)] * 2, ("new", b"new")]:
        assert cache("GET", "v:1") is None
        cache("SET", "v:1", value)
        assert redis.client.get("v:1") == stored
    cache("SET", "v:1", "old")
    assert redis.client.get("v:1") == b"new"


def test_loads_that_outlast_the_timeout(cache, redis, change):
    for key in ["v:1"] * 5 + ["v:2", "v:3"]:
        assert cache("GET", key) is None
    change(1)
    change(2)
    age = """local c = cmsgpack.unpack(redis.call('GET', KEYS[1])) c.last = c.last - 11000
        redis.call('SET', KEYS[1], cmsgpack.pack(c))"""
    for row in (1, 2, 3):
        redis.client.eval(age, 1, f"freshet:test:loads:v:{row}")

    def load(key, value):
        assert cache("GET", key) is None
        cache("SET", key, value)
        return redis.client.get(key)

    assert [load("v:1", "new") for _ in range(2)] == [None, b"new"]
    assert load("v:2", "the slow loader's") is None
    cache("SET", "v:3", "slow, and nothing changed")
    assert redis.client.exists("v:3")


@pytest.mark.parametrize("loss", ["evicted", "down"])
def test_a_load_that_redis_does_not_know_cannot_pass_for_another(cache, redis, change, loss):
    if loss == "down":
        redis.kill()
    assert cache("GET", "v:1") is None
    if loss == "down":
        redis.start()
    redis.client.delete("freshet:test:loads:v:1")
    change()
    eventually(lambda: cache("FRESHET.FILL", "v:2", cache.lease("v:2"), "x"), "Redis to be used")
    assert cache("GET", "v:1") is None
    cache("SET", "v:1", "old")
    assert redis.client.get("v:1") is None


def test_no_order_of_plain_loads_and_changes_leaves_a_stale_value(start, database, redis):
    cache = Cache(start(consistency="strong"))
    chance = random.Random(7)
    version, loads, hits = 1, [], 0
    for step in range(1500):
        action = chance.choices(["read", "store", "change", "evict"], [8, 10, 2, 0.2])[0]
        if action == "read":
            seen = cache("GET", "v:1")
            assert seen in (None, str(version)), step
            loads += [] if seen else [version]
            hits += bool(seen)
        elif action == "store" and loads:
            cache("SET", "v:1", loads.pop(chance.randrange(len(loads))))
        elif action == "change":
            version += 1
            database.execute(f"UPDATE t SET v = {version} WHERE id = 1")
        elif action == "evict":
            redis.client.delete(chance.choice(["v:1", "freshet:test:unchanged:v:1"]))
    assert hits > 100


@pytest.mark.threads
@pytest.mark.engines("mariadb", "mysql-8.4", "postgres")
def test_strong_reads_are_never_stale(start, database, pool):
    gateway = start(near_cache="1MB", invalidate=[{**RULE, "consistency": "strong"}])
    committed, done = [1], threading.Event()

    def read(leased):
        cache, hits = Cache(gateway), 0
        key, row = ("v:1", 1) if leased else ("v:2", 2)
        with database.session() as session:
            while not done.is_set():
                least = committed[0]
                status, value = cache.fetch(key) if leased else ("hit", cache("GET", key))
                if status == "hit" and value:
                    assert int(value) >= least
                    hits += 1
                    continue
                loaded = session.scalar(f"SELECT v FROM t WHERE id = {row}")
                cache(*(["FRESHET.FILL", key, value] if leased else ["SET", key]), loaded)
        return hits

    readers = [pool.submit(read, leased) for leased in (True, False) * 3]
    try:
        for version in range(2, 100):
            database.execute(f"UPDATE t SET v = {version}")
            committed[0] = version
            time.sleep(0.005)
    finally:
        done.set()
    hits = [reader.result() for reader in readers]
    assert sum(hits[::2]) > 0
    assert sum(hits[1::2]) > 0


def test_levels_while_the_pipeline_is_behind(start, database, redis):
    gateway = start(max_staleness="300ms")
    cache = Cache(gateway)
    cache.put("v:1", "one")
    cache("HSET", "v:3", "field", "three")
    assert cache("HGET", "v:3", "field") == "three"
    with paused(database.server):
        eventually(lambda: cache("GET", "v:1") is None, "the bound to pass")
        assert cache("FRESHET.FILL", "v:2", cache.lease("v:2"), "two") == 0
        assert cache("HGET", "v:3", "field") is None
        cache("FRESHET.CONSISTENCY", "strong")
        cache.lease("v:1")
        cache("FRESHET.CONSISTENCY", "eventual")
        assert cache.fetch("v:1") == ["hit", "one"]
    assert not redis.client.exists("v:2")


@pytest.mark.sanitize
@pytest.mark.parametrize("outage", ["killed", "bypassed"])
def test_without_redis_callers_still_share_loads(start, redis, freshet, pool, outage):
    gateway = start(near_cache="1MB")
    cache = Cache(gateway)
    cache.put("v:1", "one")
    assert cache("GET", "v:1") == "one"
    callers = [Cache(gateway) for _ in range(10)]
    redis.kill() if outage == "killed" else freshet.run("bypass", "on")
    eventually(lambda: cache("GET", "v:1") is None, "the downgrade")
    assert cache("SET", "v:1", "dropped")
    loads = []

    def read(caller):
        status, value = caller.fetch("v:1")
        if status == "hit":
            return value
        loads.append(value)
        time.sleep(0.2)
        assert caller("FRESHET.FILL", "v:1", value, "loaded") == 0
        return "loaded"

    assert set(pool.map(read, callers)) == {"loaded"}
    assert len(loads) <= 3
    if outage == "bypassed":
        assert redis.client.get("v:1") == b"one"


def test_a_key_of_two_rules_follows_both(start, database, freshet):
    database.run("CREATE TABLE u (id int PRIMARY KEY, t_id int)")
    second = {"key": "v:{t_id}", "table": "u", "consistency": "strong"}
    cache = Cache(start(invalidate=[{**RULE, "ttl": "100s"}, second]))
    for row in range(20):
        cache.put("v:1", "page")
        assert 89 <= cache("TTL", "v:1") <= 100
        database.execute(f"INSERT INTO u VALUES ({row}, 1)")
    cache.put("v:1", "page")
    cache("FRESHET.CONSISTENCY", "bounded")
    database.execute("DROP TABLE u")
    eventually(lambda: cache.fetch("v:1", "LEASE", 1)[0] == "lease", "the rule to stop")
    eventually(lambda: not cache("FRESHET.FILL", "v:2", cache.lease("v:2"), "PX", 1))


@pytest.mark.sanitize
def test_the_near_cache_ends_with_the_key(start, redis, change):
    cache = Cache(start(near_cache="1MB", max_staleness="60s"))
    for end in [
        change,
        lambda: cache("DEL", "v:1"),
        lambda: cache("SET", "v:1", "unasked"),
        lambda: cache("RENAME", "v:1", "other"),
        lambda: cache.client.pipeline().unlink("v:1").execute(),
        lambda: cache("FLUSHALL") and cache("FRESHET.SYNC"),
    ]:
        cache.put("v:1", "one")
        assert cache.fetch("v:1") == ["hit", "one"]
        gets = calls(redis, "get")
        assert (cache.fetch("v:1"), cache("GET", "v:1")) == (["hit", "one"], "one")
        assert cache("FRESHET.MFETCH", "v:1") == [["hit", "one"]]
        assert calls(redis, "get") == gets
        end()
        cache("FRESHET.RELEASE", "v:1", cache.lease("v:1"))
    cache.put("v:1", "brief", "PX", 300)
    eventually(lambda: cache.fetch("v:1")[0] == "lease", "the copy to expire", 10)


@pytest.mark.parametrize("near_cache", [None, "1MB"])
def test_acls_hold_on_every_path(start, redis, freshet, near_cache):
    redis.client.execute_command("ACL", "SETUSER", "reader", "on", ">p", "%R~v:1*", "+@all")
    gateway = start(near_cache=near_cache)
    cache, reader = Cache(gateway), Cache(gateway, username="reader", password="p")
    cache.put("v:2", "secret")
    assert cache.fetch("v:2") == ["hit", "secret"]
    token = reader.lease("v:1", "LEASE", 600_000)
    cache.put("v:1", "one")
    assert reader.fetch("v:1") == ["hit", "one"]
    for bypass in ("off", "on"):
        freshet.run("bypass", bypass)
        for command in [
            "FRESHET.FETCH v:2",
            "FRESHET.MFETCH v:1 v:2",
            "GET v:2",
            "MGET v:1 v:2",
            "STRLEN v:2",
            f"FRESHET.FILL v:1 {token} x",
            f"FRESHET.RELEASE v:1 {token}",
            "SET v:1 x",
            "GETSET v:1 x",
            "DEL v:1",
        ]:
            with pytest.raises(NoPermissionError):
                reader(*command.split())
    assert redis.client.mget("v:1", "v:2") == [b"one", b"secret"]


def test_a_tracking_client_hears_of_a_change(gateway, cache, change):
    cache.put("v:1", "one")
    wire = gateway.wire()
    assert wire.pipeline("HELLO 3", "CLIENT TRACKING ON", "GET v:1")[2] == b"$3\r\none\r\n"
    change()
    assert wire.read() == b">2\r\n$10\r\ninvalidate\r\n" + encode("v:1")


# A client of rockscache's format: a hash of `value`, `lockUntil` in seconds and `lockOwner`.
ROCKS_READ = """
local value, till = unpack(redis.call('HMGET', KEYS[1], 'value', 'lockUntil'))
local mine = (till and tonumber(till) < tonumber(ARGV[1])) or not (till or value)
if mine then redis.call('HSET', KEYS[1], 'lockUntil', ARGV[1] + 3, 'lockOwner', ARGV[2]) end
return {value, mine and 'LOCKED' or till}"""
ROCKS_STORE = """
if redis.call('HGET', KEYS[1], 'lockOwner') ~= ARGV[1] then return 0 end
redis.call('HDEL', KEYS[1], 'lockUntil', 'lockOwner')
redis.call('HSET', KEYS[1], 'value', ARGV[2])
return redis.call('EXPIRE', KEYS[1], 600)"""


@pytest.mark.parametrize("port", ["gateway", "redis"])
def test_rockscache_keys_are_tagged_as_deleted(start, database, redis, freshet, port):
    gateway = start(invalidate=[{**RULE, "style": "rockscache"}], consistency="strong")
    client = gateway.connect() if port == "gateway" else redis.connect(decode_responses=True)
    read, store = client.register_script(ROCKS_READ), client.register_script(ROCKS_STORE)

    def change():
        database.execute("UPDATE t SET v = v + 1")
        if port == "redis":
            freshet.wait()

    assert read(["v:1"], [1000, "a"]) == [None, "LOCKED"]
    assert store(["v:1"], ["a", "one"]) == 1
    assert read(["v:1"], [1000, "b"]) == ["one", None]
    change()
    assert read(["v:1"], [1000, "b"]) == ["one", "LOCKED"]
    assert 0 < client.ttl("v:1") <= 10
    assert read(["v:1"], [1000, "c"]) == ["one", "1003"]
    change()
    assert store(["v:1"], ["b", "two"]) == 0
    assert client.hgetall("v:1") == {"value": "one", "lockUntil": "0"}
    with pytest.raises(ResponseError, match="WRONGTYPE"):
        client.get("v:1")
