"""The harness itself: every other test is only as good as its servers and its oracle."""

import socket

import pytest

import harness
from harness import assert_mirrored, mirror_diff


@pytest.mark.engines(*harness.ALL_DATABASES)
def test_oracle_finds_missing_extra_and_different_keys(database, redis):
    database.execute("CREATE TABLE t (a VARCHAR(9), b INT, v TEXT, PRIMARY KEY (b, a))")
    database.execute("INSERT INTO t VALUES ('x:%', 1, 'é'), ('y', 2, NULL), ('z', 3, '')")
    redis.client.hset("t:1:x%3A%25", mapping={"a": "x:%", "b": 1, "v": "é"})
    redis.client.hset("t:2:y", mapping={"a": "y", "b": 2})
    redis.client.hset("t:3:z", mapping={"a": "z", "b": 3, "v": ""})
    assert_mirrored(database, redis, "t")

    redis.client.rename("t:1:x%3A%25", "t:9:x")
    redis.client.hset("t:2:y", "v", "")
    redis.client.hdel("t:3:z", "v")
    assert mirror_diff(database, redis, "t").splitlines() == [
        "1 missing:",
        "  't:1:x%3A%25'",
        "1 extra:",
        "  't:9:x'",
        "2 different:",
        "  't:2:y': v is '', should be None",
        "  't:3:z': v is None, should be ''",
    ]


def test_oracle_applies_the_rules_for_values(database, redis):
    if database.is_postgres:
        types, values = "BYTEA, BOOL, REAL, NUMERIC(6, 2), JSON", r"'\x00ff', true"
        flag, flag_json = "t", "true"
    else:
        types, values = "BLOB, BIT(9), FLOAT, DECIMAL(6, 2) ZEROFILL, JSON", "x'00ff', 257"
        flag, flag_json = "257", "257"
    columns = "raw {}, flag {}, f {}, d {}, {}, j {}".format(*types.split(", "))
    database.execute(f"CREATE TABLE t (id INT PRIMARY KEY, {columns}, n INT)")
    database.execute(f"INSERT INTO t VALUES (1, {values}, 1.2345678, 0.5, '[1]', NULL)")

    fields = {"id": 1, "raw": b"\0\xff", "flag": flag, "f": "1.2345678", "d": "0.50", "j": "[1]"}
    redis.client.hset("t:1", mapping=fields)
    assert_mirrored(database, redis, "t")
    redis.client.hset("t:1", "f", "1.23457")
    assert "f is '1.23457'" in mirror_diff(database, redis, "t")

    text = f'{{"id":1,"raw":"AP8=","flag":{flag_json},"f":1.2345678,"d":0.50,"j":[1],"n":null}}'
    redis.client.set("j:1", text)
    assert_mirrored(database, redis, "t", "j:{id}", as_json=True)
    for right, wrong in [("0.50", "0.5"), ("[1]", '"[1]"'), (',"n":null', ""), ("}", "")]:
        redis.client.set("j:1", text.replace(right, wrong))
        assert "1 different" in mirror_diff(database, redis, "t", "j:{id}", as_json=True)


@pytest.mark.private_server
def test_a_database_survives_a_kill_and_returns_to_a_backup(database):
    database.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    backup = database.server.backup()
    database.execute("INSERT INTO t VALUES (2)")
    database.server.kill()
    database.server.start()
    assert database.scalar("SELECT count(*) FROM t") == 2
    database.server.restore(backup)
    assert database.query("SELECT id FROM t") == [(1,)]


@pytest.mark.redis_versions(*harness.ALL_REDIS)
def test_proxy_cuts_and_swallows_connections(redis, new_proxy):
    proxy = new_proxy(redis.port)
    with socket.create_connection((redis.host, proxy.port), timeout=10) as connection:
        connection.sendall(b"INCR n\r\n")
        assert connection.recv(16) == b":1\r\n"
        proxy.black_hole()
        connection.sendall(b"INCR n\r\n")
        with socket.create_connection((redis.host, proxy.port), timeout=10) as second:
            second.sendall(b"INCR n\r\n")
            assert second.recv(16) == b":2\r\n"
            proxy.cut()
            assert second.recv(16) == b""
