"""Big tables: rate limits, key ranges, no backfill at all, and pausing."""

import pytest
from redis import Redis

from gateway_support import Gateway
from harness import assert_mirrored, eventually, free_port
from harness.process import HOST
from workload import create_items, mapped_keys, pipeline

one_database = pytest.mark.engines("mariadb")

KEYS = [{"table": "t"}]


@one_database
def test_mirrored_rows_are_read_from_redis_while_a_slow_backfill_goes_on(
    database, redis, freshet, cleanup
):
    create_items(database, 5000)
    slow = {"url": redis.url, "backfill": {"rate": 8}}
    port = free_port()
    freshet.start(gateway=port, redis=slow, keys=KEYS)
    eventually(lambda: redis.client.exists("t:1"), "the first rows")
    eventually(lambda: pipeline(freshet)["lag_ms"] is not None, "a barrier")
    client = cleanup.enter_context(Redis(port=port, host=HOST, decode_responses=True))
    redis.client.hset("t:1", "note", "only in Redis")
    assert client.hget("t:1", "note") == "only in Redis"
    assert client.hget("t:4999", "note") == "row 4999"
    database.execute("UPDATE t SET n = 7 WHERE id = 3000")
    eventually(lambda: redis.client.hget("t:3000", "n") == b"7", "a change to pass the backfill")
    assert pipeline(freshet)["state"] == "backfilling"
    assert len(mapped_keys(redis.client)) < 2500

    freshet.stop()
    redis.client.hset("t:1", "note", "row 1")
    freshet.start(keys=KEYS)
    freshet.wait()
    assert_mirrored(database, redis, "t")


def test_with_backfill_off_only_changes_and_ranges_arrive(database, redis, freshet, cleanup):
    create_items(database, 100)
    off = {"url": redis.url, "backfill": "off"}
    gateway = Gateway(freshet, cleanup, redis=off, keys=KEYS)
    assert not mapped_keys(redis.client)
    database.execute("UPDATE t SET n = 1 WHERE id = 90")
    freshet.run("backfill", "t", "--from", "9", "--to", "11", "--rate", "1000")
    assert mapped_keys(redis.client) == {b"t:9", b"t:10", b"t:11", b"t:90"}
    assert "no drift" in freshet.run("verify").stdout
    assert gateway.connect().hget("t:50", "note") == "row 50"

    freshet.stop()
    freshet.start(keys=KEYS)
    freshet.wait()
    assert_mirrored(database, redis, "t")


def test_a_range_takes_the_leading_columns_of_a_key(database, redis, freshet):
    database.execute("CREATE TABLE t (a VARCHAR(9), b INT, PRIMARY KEY (a, b))")
    database.execute_many("INSERT INTO t VALUES (%s, %s)", [(a, b) for a in "xyz" for b in (2, 10)])
    freshet.start(redis={"url": redis.url, "backfill": "off"}, keys=KEYS)
    freshet.wait()
    freshet.run("backfill", "t", "--from", "x", "--from", "3", "--to", "y")
    assert mapped_keys(redis.client) == {b"t:x:10", b"t:y:2", b"t:y:10"}
    refused = freshet.run("backfill", "t", *["--to", "1"] * 3, expect=2)
    assert "has 2 column(s)" in refused.stderr


@one_database
def test_a_paused_pipeline_writes_nothing_and_reads_stay_fresh(database, redis, freshet, cleanup):
    create_items(database, 3)
    client = Gateway(freshet, cleanup, keys=KEYS).connect()
    freshet.run("pause")
    eventually(lambda: pipeline(freshet)["state"] == "paused", "the pause")
    database.execute("UPDATE t SET n = 1")
    assert "freshet resume" in freshet.run("wait", "--timeout", "300ms", expect=1).stderr
    assert redis.client.hget("t:1", "n") == b"0"
    client.execute_command("FRESHET.CONSISTENCY", "strong")
    assert client.hget("t:1", "n") == "1"
    freshet.run("resume", "redis")
    freshet.wait()
    assert_mirrored(database, redis, "t")
