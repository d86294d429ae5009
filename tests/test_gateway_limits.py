"""Each limit of the gateway and of documents holds, and costs no more memory than it says."""

from contextlib import suppress

import pytest

from gateway_support import Gateway, encode
from harness import eventually

pytestmark = pytest.mark.engines("postgres")

MB = 1 << 20
PONG = b"+PONG\r\n"
BY_NAME = {"key": "name:{name}", "table": "person", "as": "json", "load": "on_demand"}


@pytest.fixture
def start(database, freshet, cleanup):
    database.run("CREATE TABLE person (name text PRIMARY KEY)")
    return lambda *keys: Gateway(freshet, cleanup, keys=[BY_NAME, *keys])


def assert_unharmed(gateway, most_bytes):
    assert gateway.wire().call("PING") == PONG
    assert gateway.freshet.process.peak_rss_bytes() < most_bytes


def test_an_argument_is_refused_by_its_length_alone(start):
    gateway = start()
    wire = gateway.wire()
    assert wire.call(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % (512 * MB + 1)).startswith(b"-ERR Protocol")
    assert wire.read() == b""
    gateway.wire().send(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % (512 * MB))
    gateway.wire().send(b"*2000000000\r\n")
    assert_unharmed(gateway, 100 * MB)


def test_a_client_has_1024_commands_in_progress(start, redis):
    wire, command = start().wire(), encode("INCR", "n")
    assert wire.pipeline(*[command] * 2000)[-1] == b":2000\r\n"
    redis.client.client_pause(30_000, all=False)
    wire.send(command * 5000)

    def held():
        return max(int(client["qbuf"]) for client in redis.client.client_list()) // len(command)

    eventually(lambda: held() > 1000, "the commands to reach Redis")
    assert held() <= 1024
    redis.client.client_unpause()
    assert [wire.read() for _ in range(5000)][-1] == b":7000\r\n"


def test_a_client_that_only_writes_is_closed(start):
    gateway = start()
    wire, batch = gateway.wire(), encode("ECHO", b"x" * (MB // 16)) * 16
    sent = 0
    with suppress(ConnectionError):
        while sent < 400:
            wire.send(batch)
            sent += 1
    assert 256 <= sent < 400
    assert_unharmed(gateway, 650 * MB)


def test_a_query_key_stops_reading_at_its_limit(start):
    query = f"SELECT repeat('x', {MB}) AS text FROM generate_series(1, 200)"
    gateway = start({"key": "huge", "query": query, "refresh": "1h"})
    reply = gateway.wire().call("GET huge")
    assert reply.startswith(b"-ERR"), reply[:200]
    assert b"larger than %d bytes" % (64 * MB) in reply
    assert_unharmed(gateway, 200 * MB)


def test_embeds_nest_8_deep(database, freshet):
    database.run("CREATE TABLE t (id int PRIMARY KEY)")

    def nested(depth):
        inner = {"table": "t", "match": {"id": "id"}}
        return {"embed": {"same": {**inner, **nested(depth - 1)}}} if depth else {}

    freshet.configure(keys=[{"table": "t", **nested(8)}])
    freshet.run("check")
    freshet.configure(keys=[{"table": "t", **nested(9)}])
    assert "more than 8 deep" in freshet.run("check", expect=2).stderr


@pytest.mark.slow
def test_a_request_ends_at_a_gigabyte(start):
    gateway = start()
    wire, argument = gateway.wire(), encode(b"x" * MB).removeprefix(b"*1\r\n")
    wire.send(b"*5000\r\n")
    with suppress(ConnectionError):
        for _ in range(1030):
            wire.send(argument)
    assert b"the request is too large" in wire.read()
    assert_unharmed(gateway, 2200 * MB)


@pytest.mark.slow
def test_too_many_keys_may_not_wait_for_the_database(start):
    gateway = start()
    gateway.freshet.run("bypass", "on")
    wire = gateway.wire()
    assert b"too many reads" in wire.call(encode("MGET", *(f"name:{n}" for n in range(200_001))))
    assert wire.call("GET name:Ada") == b"$-1\r\n"
    assert_unharmed(gateway, 400 * MB)


@pytest.mark.slow
def test_absences_are_forgotten(start):
    gateway = start()
    wire = gateway.wire()
    for first in range(0, 20_000, 100):
        keys = (f"name:{n}{'x' * 16_000}" for n in range(first, first + 100))
        assert wire.call(encode("MGET", *keys)) == b"*100\r\n" + b"$-1\r\n" * 100
    assert_unharmed(gateway, 200 * MB)


@pytest.mark.slow
def test_an_embed_stops_reading_at_its_limit(database, freshet, cleanup):
    database.run(
        "CREATE TABLE book (id int PRIMARY KEY)",
        "CREATE TABLE page (book int, id int, body text, PRIMARY KEY (book, id))",
        "INSERT INTO book VALUES (1)",
        f"INSERT INTO page SELECT 1, n, repeat('x', {MB}) FROM generate_series(1, 1200) n",
    )
    pages = {"table": "page", "match": {"book": "id"}, "many": True}
    freshet.start(keys=[{"table": "book", "embed": {"pages": pages}}])
    eventually(lambda: "more than 512 MB" in freshet.log, "the refusal")
    assert freshet.process.peak_rss_bytes() < 800 * MB
