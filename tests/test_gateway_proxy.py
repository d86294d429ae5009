"""Whatever is not mapped passes through the gateway as if it were not there."""

import random
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import harness
from gateway_support import Gateway, Wire, calls, encode
from harness import eventually

pytestmark = pytest.mark.engines("postgres")

OK = b"+OK\r\n"
PONG = b"+PONG\r\n"


@pytest.fixture
def gateway(database, freshet, cleanup):
    database.run("CREATE TABLE person (id int PRIMARY KEY, name text)")
    database.run("INSERT INTO person VALUES (1, 'Ada')")
    return Gateway(freshet, cleanup, keys=[{"table": "person"}])


# Each is sent as one pipeline, to Redis and to the gateway. Commands are cut at `;`.
CONVERSATIONS = [
    "SET s v; APPEND s w; GET s; GET none; INCR s; INCRBYFLOAT f 1.5; MGET s none; DEL s f",
    "HSET h a 1 b 2; HGETALL h; RPUSH l 1 2; LRANGE l 0 -1; SADD e 1; SMEMBERS e; DEL h l e",
    "ZADD z 1.5 a; ZRANGE z 0 -1 WITHSCORES; ZUNION 1 z; PFADD p a b; PFCOUNT p; DEL z p",
    "XADD x 1-1 a b; XREAD STREAMS x 0; XREAD BLOCK 1 STREAMS x $; XRANGE x - +; DEL x",
    "SET t v EX 100; TTL t; SCAN 0 MATCH t COUNT 999; PERSIST t; RENAME t u; TYPE u; DEL u",
    "SET k 0; SELECT 3; GET k; SET k 3; SELECT 99; SELECT x; GET k; DEL k; SELECT 0; GETDEL k",
    "NOSUCH a; GET; CLIENT; CLIENT NOSUCH; client|id; SELECT; AUTH; EXEC; DISCARD; PING; PING a",
    "MULTI; SET k 1; INCR k; LPOP k; BLPOP l 0; PING; EXEC; GETDEL k",
    "MULTI; SET k 1; NOSUCH; EXEC; MULTI; SET k; EXEC; MULTI; SET k 1; DISCARD; GET k",
    "MULTI; EXEC; MULTI; SELECT 2; SET k 2; EXEC; GETDEL k; SELECT 0; GET k",
    "MULTI; SELECT 99; SET k 0; EXEC; GETDEL k",
    "WATCH k; SET k 1; MULTI; GET k; EXEC; WATCH k; SET k 2; UNWATCH; MULTI; GETDEL k; EXEC",
    "EVAL return{1,'a',KEYS[1]} 1 k; SCRIPT LOAD return(7); EVAL return(redis.call('x')) 0",
    "RPUSH l a; BLPOP l 1; BLPOP l 0.01; SET k v; WAIT 0 0; GETDEL k",
    "CLIENT SETNAME me; CLIENT GETNAME; CLIENT SETNAME you; CLIENT GETNAME; RESET; CLIENT GETNAME",
    "CLIENT REPLY SKIP; SET k 1; GET k; CLIENT REPLY OFF; INCR k; CLIENT REPLY ON; GETDEL k",
    "SUBSCRIBE a b; PSUBSCRIBE p* q*; SSUBSCRIBE s; PING; GET k; UNSUBSCRIBE; PUNSUBSCRIBE q*; "
    "SUNSUBSCRIBE; PUNSUBSCRIBE; UNSUBSCRIBE; UNSUBSCRIBE c d; SUBSCRIBE; GET k",
    "RPUSH l message a b; SUBSCRIBE a; UNSUBSCRIBE a; LRANGE l 0 -1; DEL l",
    "SELECT 5; SET k 5; SUBSCRIBE a; RESET; GET k; SELECT 5; GETDEL k",
    "MULTI; SET k 1; RESET; GET k; AUTH wrong; HELLO 4; GET k",
    "CONFIG GET maxmemory; COMMAND INFO get; OBJECT ENCODING none; MEMORY USAGE none",
    b'SET "a b" \'c\\\'d\'\r\nGET "a\\x20b"\n\r\n  \r\n*0\r\nECHO "\\n\\q"\r\nDEL "a b"\r\n',
]


def converse(wire, conversation, protocol):
    wire.call(f"HELLO {protocol}")
    commands = [conversation] if isinstance(conversation, bytes) else conversation.split(";")
    wire.send(*commands, "QUIT")
    frames = list(iter(wire.read, b""))
    # Redis ends several subscriptions in no fixed order.
    return [frame[:24] if b"unsubscribe" in frame else frame for frame in frames]


@pytest.mark.sanitize
@pytest.mark.redis_versions(*harness.ALL_REDIS)
def test_says_what_redis_says(gateway, redis):
    for protocol in (2, 3):
        for conversation in CONVERSATIONS:
            expected = converse(gateway.wire(redis.port), conversation, protocol)
            assert converse(gateway.wire(), conversation, protocol) == expected, conversation


@pytest.mark.redis_versions(*harness.ALL_REDIS)
def test_hello_and_functions(gateway, redis):
    for protocol in (2, 3):
        direct = gateway.wire(redis.port)
        client_id = direct.call("CLIENT ID")
        greeting = direct.call(f"HELLO {protocol}").replace(b"id\r\n" + client_id, b"id\r\n:0\r\n")
        assert gateway.wire().call(f"HELLO {protocol}") == greeting
    client = gateway.connect(protocol=3, client_name="shop")
    client.function_load("#!lua name=l\nredis.register_function('f', function(k) return k[1] end)")
    assert client.fcall("f", 1, "k") == "k"
    assert client.client_info()["name"] == "shop"


@pytest.mark.threads
def test_many_clients_share_a_connection_and_keep_their_order(gateway, redis):
    def work(number):
        wire, chance = gateway.wire(), random.Random(number)
        kinds = [
            lambda n: ([f"INCR c{number}"], b":%d\r\n" % n),
            lambda n: (["MULTI", f"INCR c{number}", "EXEC"], b"*1\r\n:%d\r\n" % n),
            lambda n: (["HGET person:1 name", f"INCR c{number}"], b":%d\r\n" % n),
            lambda n: ([f"LPUSH l{number} x", f"BLPOP l{number} 0", f"INCR c{number}"], None),
        ]
        steps = [chance.choices(kinds, [20, 1, 5, 1])[0](n) for n in range(1, 1001)]
        wire.send(*(command for commands, _ in steps for command in commands))
        for n, (commands, expected) in enumerate(steps, 1):
            assert [wire.read() for _ in commands][-1] == (expected or b":%d\r\n" % n)

    before = redis.client.info()["connected_clients"]
    for wire in [gateway.wire() for _ in range(100)]:
        assert wire.pipeline("CLIENT SETNAME idle", "PING") == [OK, PONG]
    assert redis.client.info()["connected_clients"] < before + 30
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.sanitize
def test_blocked_client_holds_up_nobody_and_takes_nothing_once_gone(gateway, redis):
    def blocked(count):
        eventually(lambda: redis.client.info()["blocked_clients"] == count, "blocked clients")

    gone, waiting, other = gateway.wire(), gateway.wire(), gateway.wire()
    gone.send("BLPOP queue 0")
    blocked(1)
    waiting_id = int(waiting.call("CLIENT ID")[1:])
    waiting.send("BLPOP queue 0", "BLPOP queue 0", "PING")
    blocked(2)
    gone.close()
    blocked(1)
    assert other.call("RPUSH queue job") == b":1\r\n"
    assert waiting.read() == encode("queue", "job")
    eventually(lambda: other.call(f"CLIENT UNBLOCK {waiting_id}") == b":1\r\n", "the next BLPOP")
    assert [waiting.read(), waiting.read()] == [b"*-1\r\n", PONG]


def test_messages_events_and_monitor(gateway):
    listener, monitor, client = gateway.wire(), gateway.wire(), gateway.wire()
    assert client.call("CONFIG SET notify-keyspace-events K$") == OK
    listener.pipeline("SUBSCRIBE news", "SUBSCRIBE __keyspace@0__:k")
    assert monitor.call("MONITOR") == OK
    assert client.pipeline("PUBLISH news hello", "SET k v") == [b":1\r\n", OK]
    assert listener.read() == encode("message", "news", "hello")
    assert listener.read() == encode("message", "__keyspace@0__:k", "set")
    assert any(line.endswith(b'"SET" "k" "v"\r\n') for line in iter(monitor.read, b""))


def test_tracking_with_and_without_redirect(gateway):
    pushed, redirected, listener, writer = (gateway.wire() for _ in range(4))
    listener_id = int(listener.call("CLIENT ID")[1:])
    listener.call("SUBSCRIBE __redis__:invalidate")
    assert redirected.pipeline(f"CLIENT TRACKING on REDIRECT {listener_id}", "GET k")[0] == OK
    assert pushed.pipeline("HELLO 3", "CLIENT TRACKING on", "GET k")[1:] == [OK, b"_\r\n"]
    writer.call("SET k v")
    assert pushed.read() == b">2\r\n$10\r\ninvalidate\r\n" + encode("k")
    assert listener.read().endswith(b"__redis__:invalidate\r\n" + encode("k"))


@pytest.mark.redis_versions("redis", "redis-8")
def test_wait_covers_writes_made_on_the_shared_connection(
    gateway, redis, redis_version, start_server
):
    redis.client.config_set("repl-diskless-sync-delay", 0)
    replica = start_server(redis_version)
    replica.client.replicaof(redis.host, redis.port)
    client = gateway.connect()
    client.set("k", 1)
    assert client.wait(1, 20_000) == 1
    replica.pause()
    client.set("k", 2)
    assert client.wait(1, 50) == 0


@pytest.mark.sanitize
@pytest.mark.redis_versions(*harness.ALL_REDIS)
def test_a_client_is_only_what_it_logged_in_as(database, redis, freshet, cleanup):
    def user(rules):
        redis.client.execute_command("ACL", "SETUSER", *rules.split())

    def log_in(password):
        wire = gateway.wire()
        return wire, wire.pipeline(f"AUTH app {password}", "SET app:k v", "ACL WHOAMI")

    database.run("CREATE TABLE person (id int PRIMARY KEY)")
    user("freshet on >own ~* &* +@all")
    user("app on >first ~app:* +@all")
    own_url = redis.url.replace("//", "//freshet:own@")
    gateway = Gateway(freshet, cleanup, redis=own_url, keys=[{"table": "person"}])
    early = gateway.wire()
    assert early.call("ACL WHOAMI") == b"$7\r\ndefault\r\n"

    # The default user's shared connection is still logged in, and must admit nobody new.
    user("default resetpass >secret")
    for command in ("GET k", "HGETALL person:1", "FRESHET.SYNC", "MULTI", "HELLO 3", "SELECT 1"):
        assert gateway.wire().call(command).startswith(b"-NOAUTH"), command
    assert early.call("PING") == PONG
    assert gateway.connect(password="secret", protocol=3).acl_whoami() == "default"
    stranger = gateway.wire()
    stranger.send(b"*2\r\n$3\r\nGET\r\n$9000000\r\n" + b"x" * 70_000)
    assert stranger.read().startswith(b"-ERR Protocol error")

    app, replies = log_in("first")
    assert replies == [OK, OK, b"$3\r\napp\r\n"]
    assert app.pipeline("PING", "AUTH app wrong", "HELLO 3 AUTH default wrong", "PING")[3] == PONG
    assert app.call("GET other").startswith(b"-NOPERM")
    assert app.pipeline("RESET", "GET app:k")[1].startswith(b"-NOAUTH")

    refused = [b"-WRONGP", b"-NOAUTH", b"-NOAUTH"]
    user("app resetpass >second")
    assert [reply[:7] for reply in log_in("first")[1]] == refused
    app, replies = log_in("second")
    assert replies[1] == OK
    user("app off")
    assert [reply[:7] for reply in log_in("second")[1]] == refused
    redis.client.acl_deluser("app")
    assert app.read() == b""


MALFORMED = [
    b"*1\r\n+PING\r\n",
    b"*01\r\n$4\r\nPING\r\n",
    b"*1\r\n$04\r\nPING\r\n",
    b"*1\r\n$-1\r\n",
    b"*1\r\n$4\r\nPINGxx",
    b"*99999999999999999999\r\n",
    b"*1\r\n$999999999999\r\n",
    b'GET "open\r\n',
    b"x" * 70_000,
]


@pytest.mark.sanitize
@pytest.mark.redis_settings(proto_max_bulk_len="1mb")
def test_a_bad_request_costs_only_its_client(gateway, redis):
    bystander = gateway.wire()
    assert bystander.call("PING") == PONG
    shared = {client["id"] for client in redis.client.client_list()}
    for request in MALFORMED:
        wire = gateway.wire()
        wire.send("PING", request)
        assert wire.read() == PONG
        assert wire.read().startswith(b"-ERR Protocol error"), request[:40]
        assert wire.read() == b""
    # Redis closes the connection that brings it one of these.
    for request in (encode("SET", "k", b"x" * (2 << 20)), b"POST / HTTP/1.1\r\n"):
        wire = gateway.wire()
        wire.send(request)
        assert wire.read()[:1] in (b"-", b"")
    assert bystander.call("PING") == PONG
    assert shared <= {client["id"] for client in redis.client.client_list()}


def test_a_client_that_does_not_read_costs_only_itself(gateway, redis):
    value = b"x" * (1 << 20)
    deaf, other = gateway.wire(), gateway.wire()
    assert other.call(encode("SET", "big", value)) == OK
    deaf.send(*["GET big"] * 2000)
    for _ in range(200):
        assert other.call("PING") == PONG
    assert 0 < calls(redis, "get") < 100
    assert gateway.freshet.process.peak_rss_bytes() < 150 << 20
    assert all(deaf.read()[10:-2] == value for _ in range(150))


def test_a_pipeline_may_be_written_whole_and_the_socket_half_closed(gateway):
    wire = gateway.wire()
    wire.send(encode("ECHO", b"x" * 100) * 200_000, "SET last v")
    wire.socket.shutdown(socket.SHUT_WR)
    replies = list(iter(wire.read, b""))
    assert (len(replies), replies[-1]) == (200_001, OK)


def test_idle_connections_are_small(gateway):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    wires = [gateway.wire() for _ in range(5000)]
    for wire in wires:
        wire.send("PING")
    assert all(wire.read() == PONG for wire in wires)
    assert gateway.freshet.process.peak_rss_bytes() < 100_000_000


@pytest.mark.sanitize
@pytest.mark.threads
def test_redis_goes_away_and_comes_back(gateway, redis):
    plain, subscriber, in_multi = gateway.wire(), gateway.wire(), gateway.wire()
    assert plain.pipeline("SELECT 2", "SET k v") == [OK, OK]
    subscriber.call("SUBSCRIBE news")
    in_multi.pipeline("MULTI", "SET k v")
    redis.kill()
    assert subscriber.read() == in_multi.read() == b""
    assert plain.call("GET k").startswith(b"-ERR Freshet")
    assert plain.call("BLPOP l 0").startswith(b"-ERR Freshet cannot reach Redis")
    assert plain.pipeline("MULTI", "SET k v", "EXEC")[2].startswith(b"-ERR Freshet cannot reach")
    redis.start()
    assert plain.pipeline("SET k again", "DBSIZE") == [OK, b":1\r\n"]
    assert redis.client.info("keyspace")["db2"]["keys"] == 1


def test_a_taken_address_is_a_config_error(database, freshet):
    database.run("CREATE TABLE person (id int PRIMARY KEY)")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        freshet.configure(gateway=address, keys=[{"table": "person"}])
        assert f"cannot listen on {address}" in freshet.run("run", expect=2).stderr


@pytest.mark.sanitize
def test_protected_mode_holds_for_the_gateways_clients(gateway, redis):
    def answer(command, port=gateway.port):
        """To a client at an address that Redis 7.0 takes for another machine's."""
        with closing(Wire(port, source="127.0.0.2")) as wire:
            return wire.call(command)

    name, ada = "HGET person:1 name", b"$3\r\nAda\r\n"
    redis.client.config_set("protected-mode", "yes")
    assert answer("PING", redis.port).startswith(b"-DENIED")
    for command in ("SET k v", name, "AUTH default any", "HELLO 3", "FRESHET.SYNC", b"*1\r\n$99"):
        assert answer(command).startswith(b"-DENIED"), command
    assert not redis.client.exists("k")
    assert gateway.wire().call(name) == ada

    redis.client.config_set("protected-mode", "no")
    assert answer(name) == ada
    redis.client.execute_command("ACL SETUSER default -config")
    assert answer(name).startswith(b"-DENIED")
    redis.client.execute_command("ACL SETUSER default +config")
    redis.client.config_set("protected-mode", "yes")

    redis.client.config_set("requirepass", "secret")
    assert answer(name).startswith(b"-NOAUTH")
    assert answer("AUTH secret") == OK
    redis.client.config_set("requirepass", "")
    assert answer(name).startswith(b"-DENIED")
    redis.kill()
    assert answer(name).startswith(b"-DENIED")
