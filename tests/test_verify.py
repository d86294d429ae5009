"""`freshet verify`, on demand and on a schedule."""

import pytest

from harness import assert_mirrored, eventually, mirror_diff
from workload import churn, create_items, writing

KEYS = [{"table": "t"}, {"table": "t", "key": "j:{id}", "as": "json", "where": {"n": [0, 1]}}]


def damage(client):
    client.delete("t:1", "t:2", "j:1")
    client.set("t:2", "of the wrong type")
    client.hset("t:3", "note", "edited")
    client.hset("t:4", "stray", "field")
    client.hdel("t:5", "note")
    client.set("j:6", "{}")
    client.hset("t:9999", "n", 1)
    client.set("j:7", "{}")  # Its row is outside the filter.
    client.set("t:count", "outside the template")


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_finds_and_repairs_each_kind_of_drift(database, redis, freshet, running):
    create_items(database, 300)
    database.run("UPDATE t SET n = 5 WHERE id = 7")
    freshet.start(keys=KEYS)
    freshet.wait()
    if not running:
        freshet.stop()
    assert freshet.run("verify").stdout == "300 rows checked: no drift\n"

    damage(redis.client)
    *examples, summary = freshet.run("verify", expect=1).stdout.splitlines()
    assert "2 missing, 2 extra, 5 different" in summary
    assert sorted(examples) == [
        *(f"different {key}" for key in ("j:6", "t:2", "t:3", "t:4", "t:5")),
        *("extra j:7", "extra t:9999", "missing j:1", "missing t:1"),
    ]
    assert not redis.client.exists("t:1"), "without --repair it must not write"

    assert "all repaired" in freshet.run("verify", "--repair").stdout
    assert redis.client.getdel("t:count") == b"outside the template"
    assert_mirrored(database, redis, "t")
    assert_mirrored(database, redis, "t", "j:{id}", as_json=True, where="n < 2")
    freshet.run("verify")


def test_live_writes_raise_no_false_alarm(database, redis, freshet):
    create_items(database, 2000)
    freshet.start(keys=KEYS)
    freshet.wait()
    with writing(database, churn(2000), seed=1), writing(database, churn(2000), seed=2):
        for _ in range(8):
            assert "no drift" in freshet.run("verify").stdout
        redis.client.hset("t:5000", "n", 1)
        assert "extra t:5000" in freshet.run("verify", expect=1).stdout


@pytest.mark.engines("mariadb")
def test_a_schedule_repairs_writes_that_bypass_the_log(database, redis, freshet):
    create_items(database, 20)
    freshet.start(keys=[{"table": "t"}], verify={"every": "200ms", "repair": True})
    freshet.wait()
    database.run("SET sql_log_bin = 0", "UPDATE t SET n = 1", "DELETE FROM t WHERE id > 10")
    eventually(lambda: not mirror_diff(database, redis, "t"), "the repair")
    eventually(lambda: "different keys; repaired" in freshet.log, "the report")
