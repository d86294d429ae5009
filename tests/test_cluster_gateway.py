"""To its clients, the gateway before a Cluster looks like one Redis."""

from contextlib import ExitStack

import pytest

from gateway_support import Gateway, Wire, calls, encode
from harness import Freshet, assert_mirrored, eventually, redis_server
from harness.redis_cluster import RedisCluster, slot_of
from topology_support import add_least_user
from workload import create_items

pytestmark = pytest.mark.sanitize


class Site:
    def __init__(self, version, server, cleanup):
        self.database = server.create_database()
        cleanup.callback(self.database.drop)
        create_items(self.database, 50)
        create_items(self.database, 5, "wb")
        self.cluster = cleanup.enter_context(RedisCluster(version, appendonly="yes"))
        url, *_ = [add_least_user(node) for node in self.cluster.nodes]
        self.freshet = cleanup.enter_context(Freshet(source=self.database.url, redis=url))
        self.gateway = Gateway(
            self.freshet,
            cleanup,
            keys=[{"table": "t", "write": "through"}, {"table": "wb", "write": "behind"}],
            invalidate=[{"table": "t", "key": "page:{id}"}],
        )

    def other_than(self, node):
        return next(other for other in self.cluster.nodes if other is not node)


@pytest.fixture(scope="module", params=["redis", "valkey-9"])
def site(request, shared_server):
    with ExitStack() as cleanup:
        yield Site(request.param, shared_server("mariadb"), cleanup)


@pytest.mark.parametrize("protocol", [2, 3])
def test_replies_are_those_of_one_redis(site, protocol, cleanup):
    script = [
        "MSET a 1 b 2 c 3 a 4|MGET a none b c a|EXISTS a b none a|TOUCH a b none|MSET a 1 b",
        "DEL a b none|UNLINK c none|MSET {x}a 1 {x}b 2|RENAME {x}a {x}c|MSETNX {x}b 1 {x}d 1",
        "MULTI|INCR {x}b|PING|GET {x}c|EXEC|MULTI|EXEC|MULTI|INCR {x}b|DISCARD|GET {x}b|EXEC",
        "WATCH {x}b|INCR {x}b|MULTI|INCR {x}b|EXEC|WATCH {x}b|MULTI|INCR {x}b|EXEC",
        "WATCH {x}b|INCR {x}b|UNWATCH|MULTI|INCR {x}b|EXEC|MULTI|GET|EXEC",
        "WATCH {x}b|INCR {x}b|MULTI|DISCARD|MULTI|INCR {x}b|EXEC",
        "RPUSH list 1|BLPOP list 1|BLPOP list 0.01|WAIT 0 0|PUBLISH nobody x|CLUSTER SLOTS",
        "SCRIPT FLUSH|DEL {x}b {x}c|NOSUCH x|GET|MGET",
    ]
    commands = [command for line in script for command in line.split("|")]
    single = cleanup.enter_context(redis_server(site.cluster.name))
    ours, theirs = site.gateway.wire(), Wire(single.port)
    cleanup.callback(theirs.close)
    for wire in (ours, theirs):
        assert b"standalone" in wire.call(f"HELLO {protocol}")
    expected = theirs.pipeline(*commands)
    assert [ours.call(command) for command in commands] == expected
    assert ours.pipeline(*commands) == expected


def test_commands_for_the_whole_keyspace(site):
    client = site.gateway.connect()
    info = client.info()
    assert (info["cluster_enabled"], info.get("redis_mode") or info["server_mode"]) == (
        0,
        "standalone",
    )
    keys = {f"own:{n}" for n in range(500)}
    client.mset(dict.fromkeys(keys, 1))
    assert set(client.scan_iter("own:*", count=7)) == set(client.keys("own:*")) == keys
    assert client.dbsize() >= len(keys) + 55
    sha = client.script_load("return redis.call('INCR', KEYS[1])")
    assert client.script_exists(sha, "0" * 40) == [True, False]
    assert {client.evalsha(sha, 1, key) for key in keys} == {2}

    assert client.hincrby("wb:1", "n", 3) == 3
    assert client.flushall()
    assert client.keys("own:*") == []
    site.freshet.wait()
    assert_mirrored(site.database, site.cluster, "t")
    assert client.hget("wb:1", "n") == "3"


def test_what_cannot_span_nodes_is_refused_by_name(site):
    wire = site.gateway.wire()
    for command in ("RENAME a b", "MSETNX a 1 b 2", "SUNION a b", "WATCH a b", "EVAL x 2 a b"):
        assert wire.call(command).startswith(b"-CROSSSLOT the keys of this command")
    for command in ("MONITOR", "PSUBSCRIBE __keyspace@0__:*", "CLIENT TRACKING on REDIRECT 1"):
        assert b"would reach only one node" in wire.call(command)
    assert b"different slots" in wire.pipeline("MULTI", "SET a 1", "SET b 1", "EXEC")[-1]
    assert b"different slots" in wire.pipeline("WATCH a", "MULTI", "SET b 1", "EXEC")[-1]
    assert b"'dbsize' cannot run inside MULTI" in wire.pipeline("MULTI", "DBSIZE", "EXEC")[-1]
    assert wire.call("EXISTS a b") == b":0\r\n"


def test_mapped_keys_may_span_slots(site):
    client = site.gateway.connect()
    assert client.pipeline().hset("t:1", "n", 7).hset("t:2", "n", 8).execute() == [0, 0]
    assert client.pipeline().hget("t:1", "n").hget("t:2", "n").execute() == ["7", "8"]
    assert client.eval("return redis.call('HGET', KEYS[1], 'n')", 1, "t:1") == "7"

    def served_by_redis():
        before = sum(calls(node, "hstrlen") for node in site.cluster.nodes)
        assert client.hstrlen("t:3", "note") == 5
        return sum(calls(node, "hstrlen") for node in site.cluster.nodes) > before

    eventually(served_by_redis, "a hit")
    assert client.delete("t:1", "t:2", "t:3") == 3
    eventually(lambda: site.cluster.client.exists("t:1", "t:2", "t:3") == 3, "the keys to return")


def test_batches_of_leases(site):
    client, pages = site.gateway.connect(), ["page:11", "page:12", "page:13"]

    def fill(keys, answers):
        words = [
            w
            for key, (_, token) in zip(keys, answers, strict=True)
            for w in (key, token, "VALUE", key)
        ]
        return client.execute_command("FRESHET.MFILL", *words)

    held = client.execute_command("FRESHET.MFETCH", pages[2])
    waiter = site.gateway.wire()
    before = sum(calls(node, "eval") for node in site.cluster.nodes)
    waiter.send(f"FRESHET.MFETCH {' '.join(pages)} {pages[0]}")
    eventually(lambda: sum(calls(node, "eval") for node in site.cluster.nodes) >= before + 5)
    # The batch that waits has given its other leases back.
    answers = client.execute_command("FRESHET.MFETCH", *pages[:2], "LEASE", 60_000)
    site.database.execute("UPDATE t SET n = 1 WHERE id = 12")
    site.freshet.wait()
    assert fill(pages, answers + held) == [1, 0, 1]
    assert [word for word in waiter.read().split() if word in (b"hit", b"lease")] == [
        b"hit",
        b"lease",
        b"hit",
        b"hit",
    ]

    plain = ["page:21", "page:22"]
    assert client.mget(plain) == [None, None]
    site.database.execute("UPDATE t SET n = 1 WHERE id = 22")
    site.freshet.wait()
    client.mset(dict.fromkeys(plain, "loaded"))
    assert client.mget(plain) == ["loaded", None]


def test_connections_with_state(site):
    client, subscriber, tracker = site.gateway.connect(), site.gateway.wire(), site.gateway.wire()
    subscriber.call("SUBSCRIBE news")
    assert client.publish("news", "x") == 1
    assert subscriber.read() == encode("message", "news", "x")

    tracker.pipeline("HELLO 3", "CLIENT TRACKING on")
    for key in "abc":  # One on each node.
        tracker.call(f"GET {key}")
        client.set(key, 1)
        assert tracker.read() == b">2\r\n$10\r\ninvalidate\r\n" + encode(key)
    client.delete(*"abc")

    client.execute_command("ACL", "SETUSER", "narrow", "on", ">pw", "~{a}*", "+@all")
    narrow = site.gateway.wire()
    assert narrow.pipeline("AUTH narrow pw", "SET {a} 1") == [b"+OK\r\n"] * 2
    replies = narrow.pipeline("GET b", "HGET t:1 n", "MULTI", "SET page:1 x", "EXEC")
    assert [reply.split()[0] for reply in replies] == [
        b"-NOPERM",
        b"-NOPERM",
        b"+OK",
        b"-NOPERM",
        b"-EXECABORT",
    ]


def test_a_slot_that_moves_under_its_clients(site):
    wire, blocked, cluster = site.gateway.wire(), site.gateway.wire(), site.cluster
    source = cluster.owner("{m}")
    move = slot_of("{m}"), source, site.other_than(source)
    wire.call("MSET {m}a 1 {m}b 2")
    blocked.send("BLPOP {m}list 0")
    eventually(lambda: source.client.info("clients")["blocked_clients"], "BLPOP to block")
    wire.call("WATCH {m}a")
    cluster.open_slot(*move)
    while cluster.move_keys(*move):
        pass
    assert wire.pipeline("MULTI", "INCR {m}a", "EXEC")[-1] == b"*-1\r\n"
    assert wire.pipeline("WATCH {m}a", "MULTI", "INCR {m}a", "EXEC")[-1] == b"*1\r\n:2\r\n"
    assert wire.call(encode("EVAL", "return redis.call('INCR', KEYS[1])", 1, "{m}b")) == b":3\r\n"
    wire.send("MGET {m}a {m}none")  # Redis says TRYAGAIN until the slot is whole.
    cluster.close_slot(*move)
    assert wire.read() == b"*2\r\n$1\r\n2\r\n$-1\r\n"
    wire.call("RPUSH {m}list x")
    assert blocked.read() == encode("{m}list", "x")
    cluster.settle()


def test_a_script_cannot_send_the_gateway_elsewhere(site, cleanup):
    stranger = cleanup.enter_context(redis_server())
    stranger.client.config_resetstat()
    script = f"return redis.error_reply('MOVED 0 {stranger.host}:{stranger.port}')"
    assert site.gateway.wire().call(encode("EVAL", script, 0)).startswith(b"-TRYAGAIN")
    assert stranger.client.info("stats")["total_connections_received"] == 0
