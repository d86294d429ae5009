"""Updates whose log leaves a large value out: PostgreSQL's TOAST, and MySQL's minimal row image."""

import random

import pytest

from gateway_support import Gateway
from harness import assert_mirrored, eventually
from workload import mapped_keys, numbers, rebuilds

BODY_BYTES = 40_000
ROWS = 20


@pytest.fixture
def table(database):
    database.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, note VARCHAR(20), body TEXT)")
    if database.is_postgres:
        database.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    else:
        database.run("SET SESSION binlog_row_image = MINIMAL")
    body = f"RPAD(CONCAT(n, ''), {BODY_BYTES}, 'x')"
    database.run(f"INSERT INTO t SELECT n, 0, 'a', {body} FROM {numbers(database, ROWS)}")


def traffic(redis):
    stats = redis.client.info("stats")
    return stats["total_net_input_bytes"] + stats["total_net_output_bytes"]


@pytest.mark.sanitize
def test_the_large_value_is_neither_read_nor_written(database, table, redis, freshet):
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    before = traffic(redis)
    database.run("UPDATE t SET n = id, note = NULL")
    freshet.wait()
    assert traffic(redis) - before < ROWS * BODY_BYTES / 4
    assert_mirrored(database, redis, "t")


def test_a_key_that_is_gone_or_of_another_type_is_written_whole(database, table, redis, freshet):
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    redis.client.delete("t:1")
    redis.client.set("t:2", "a string")
    database.run("UPDATE t SET n = 1")
    freshet.wait()
    assert_mirrored(database, redis, "t")
    assert rebuilds(freshet) == {"t": 1}


def test_an_on_demand_key_keeps_its_expiry_and_none_is_made(
    database, table, redis, freshet, cleanup
):
    entry = {"table": "t", "load": "on_demand", "ttl": "1h"}
    Gateway(freshet, cleanup, keys=[entry]).connect().hgetall("t:1")
    eventually(lambda: redis.client.exists("t:1"), "the fill")
    redis.client.expire("t:1", 500)
    database.run("UPDATE t SET n = 7")
    freshet.wait()
    assert mapped_keys(redis.client) == {b"t:1"}
    assert redis.client.hget("t:1", "n") == b"7"
    assert redis.client.hstrlen("t:1", "body") == BODY_BYTES
    assert 0 < redis.client.ttl("t:1") <= 500


@pytest.mark.engines("mariadb", "postgres")
@pytest.mark.parametrize("clustered", [False, True])
def test_random_updates_leave_every_entry_equal(
    database, table, redis, new_cluster, new_freshet, clustered
):
    sink = new_cluster() if clustered else redis
    freshet = new_freshet(source=database.url, redis=sink.url)
    freshet.start(
        gateway="off",
        keys=[
            {"table": "t"},
            {"table": "t", "key": "even:{id}", "where": {"n": [0, 2]}},
            {"table": "t", "key": "note:{id}", "columns": ["note"]},
            {"table": "t", "key": "body:{id}", "columns": ["note", "body"]},
        ],
    )
    rng = random.Random(1)
    changes = ["n = 1", "n = 2", "n = NULL", "note = NULL", "note = 'b'", "body = NULL"]
    changes += [f"body = REPEAT('y', {BODY_BYTES})", "id = id + 100", "id = MOD(id, 100)"]
    for _ in range(8):
        freshet.wait()
        for _ in range(rng.randint(1, 20)):
            row = rng.randint(1, ROWS)
            database.run(f"UPDATE t SET {rng.choice(changes)} WHERE MOD(id, 100) = {row}")
    freshet.wait()
    assert_mirrored(database, sink, "t")
    freshet.run("verify")
