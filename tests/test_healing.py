"""Whatever Redis or the network does, the mirror becomes right again with no operator."""

import urllib.error
import urllib.request

import pytest

from gateway_support import Gateway, paused
from harness import assert_mirrored, eventually, free_port, mirror_diff
from workload import create_items, pipeline, rebuilds

two_databases = pytest.mark.engines("mariadb", "postgres")
one_database = pytest.mark.engines("mariadb")


@pytest.fixture
def mirrored(database, freshet):
    create_items(database, 100)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    return freshet


def heals(database, redis):
    """With no command to prompt it."""
    eventually(lambda: not mirror_diff(database, redis, "t"), "Redis to be right", 40)


@two_databases
@pytest.mark.sanitize
def test_flushed(database, redis, mirrored):
    redis.client.flushall()
    heals(database, redis)
    redis.client.flushall()
    mirrored.wait()
    assert_mirrored(database, redis, "t")


@two_databases
def test_restarted_empty(database, redis, mirrored):
    redis.kill()
    database.run("UPDATE t SET n = 1")
    redis.start()
    heals(database, redis)
    assert rebuilds(mirrored) == {"t": 2}


def test_rolled_back_to_an_old_snapshot(database, redis, mirrored):
    redis.client.save()
    database.run("UPDATE t SET n = 1", "DELETE FROM t WHERE id > 50")
    mirrored.wait()
    mirrored.stop()  # Confirms the position, so that PostgreSQL cannot replay it.
    mirrored.start()
    mirrored.wait()
    redis.kill()
    redis.start()
    mirrored.wait()
    assert_mirrored(database, redis, "t")


@one_database
@pytest.mark.parametrize("damage", [("DEL",), ("SET", "junk")])
def test_the_checkpoint_lost_alone(database, redis, mirrored, damage):
    redis.client.hset("t:999", "n", "an orphan")
    redis.client.execute_command(damage[0], "freshet:test:checkpoint", *damage[1:])
    mirrored.wait()
    assert_mirrored(database, redis, "t")


@one_database
def test_out_of_memory_stalls_in_plain_sight_and_recovers(database, redis, freshet):
    port = free_port()

    def readiness():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz").status
        except urllib.error.HTTPError as error:
            return error.code

    create_items(database, 100)
    freshet.start(keys=[{"table": "t"}], http=f"127.0.0.1:{port}")
    freshet.wait()
    assert readiness() == 200
    redis.client.config_set("maxmemory", 1)
    database.run("UPDATE t SET n = 1", "DELETE FROM t WHERE id = 1")
    eventually(lambda: pipeline(freshet)["state"] == "stalled", "the stall to show")
    assert "maxmemory" in freshet.run("status", expect=1).stdout
    assert "OOM" in freshet.run("wait", "--timeout", "200ms", expect=1).stderr
    assert readiness() == 503

    redis.client.config_set("maxmemory", 0)
    freshet.wait()
    assert_mirrored(database, redis, "t")
    assert rebuilds(freshet) == {"t": 1}


@one_database
@pytest.mark.parametrize("shape", ["hash", "json"])
def test_a_key_of_the_wrong_type_is_replaced(database, redis, freshet, shape):
    create_items(database, 3)
    freshet.start(keys=[{"table": "t", "as": shape}])
    freshet.wait()
    redis.client.delete("t:1", "t:2")
    for key in ("t:1", "t:2", "t:4"):
        redis.client.rpush(key, "a list")
    database.run(
        "UPDATE t SET n = 1 WHERE id = 1",
        "SET SESSION binlog_row_image = MINIMAL",
        "UPDATE t SET n = 1 WHERE id = 2",
        "INSERT INTO t VALUES (4, 0, 'new')",
    )
    freshet.wait()
    assert_mirrored(database, redis, "t", as_json=shape == "json")


@one_database
def test_a_policy_that_evicts_rows_is_refused(database, redis, mirrored):
    redis.client.config_set("maxmemory-policy", "allkeys-lru")
    redis.client.delete("t:1")  # As an eviction would.
    eventually(lambda: pipeline(mirrored)["state"] == "stalled", "the stall to show")
    assert "CONFIG SET maxmemory-policy" in pipeline(mirrored)["error"]["cure"]
    mirrored.stop()
    assert "allkeys-lru" in mirrored.run("run", expect=2).stderr

    redis.client.config_set("maxmemory-policy", "volatile-lru")
    mirrored.start()
    mirrored.wait()
    assert_mirrored(database, redis, "t")


@one_database
def test_a_half_open_connection_to_redis(database, redis, freshet, new_proxy):
    proxy = new_proxy(redis.port)
    create_items(database, 10)
    freshet.start(keys=[{"table": "t"}], redis=f"redis://127.0.0.1:{proxy.port}")
    freshet.wait()
    proxy.black_hole()
    database.run("UPDATE t SET n = 1")
    heals(database, redis)
    freshet.wait()


@one_database
def test_servers_may_start_after_freshet(database, redis, freshet, new_proxy):
    proxy = new_proxy(database.server.port)
    proxy.cut(new_too=True)
    redis.stop()
    create_items(database, 10)
    freshet.start(keys=[{"table": "t"}], source=database.url_for(port=proxy.port))
    eventually(lambda: "cannot reach Redis" in freshet.log, "the first try")
    redis.start()
    eventually(lambda: str(proxy.port) in str(pipeline(freshet)["error"]), "the database's turn")
    proxy.heal()
    freshet.wait()
    assert_mirrored(database, redis, "t")


@two_databases
def test_a_schema_change_that_breaks_an_entry_stalls_until_it_is_undone(database, redis, freshet):
    create_items(database, 3)
    freshet.start(keys=[{"table": "t", "columns": ["id", "note"]}])
    freshet.wait()
    database.run("ALTER TABLE t RENAME COLUMN note TO notes", "UPDATE t SET notes = 'later'")
    assert "no column `note`" in freshet.run("wait", "--timeout", "1s", expect=1).stderr
    database.run("ALTER TABLE t RENAME COLUMN notes TO note")
    freshet.wait()
    assert_mirrored(database, redis, "t", columns=["id", "note"])


@pytest.mark.engines("postgres")
def test_a_table_that_lost_its_key_while_stopped_is_unpublished(database, mirrored):
    mirrored.stop()
    database.run("ALTER TABLE t DROP CONSTRAINT t_pkey")
    assert "PRIMARY KEY" in mirrored.run("run", expect=2).stderr
    assert database.execute("UPDATE t SET n = 1") == 100


@two_databases
@pytest.mark.parametrize("eviction", ["DEL t:1", "PEXPIRE t:1 1"])
@pytest.mark.private_server
def test_an_evicted_row_comes_back_though_freshet_dies(database, redis, freshet, cleanup, eviction):
    create_items(database, 3)
    wire = Gateway(freshet, cleanup, keys=[{"table": "t"}]).wire()
    with paused(database.server):  # So that the row cannot be loaded before the kill.
        assert wire.call(eviction) == b":1\r\n"
        freshet.kill()
    eventually(lambda: not redis.client.exists("t:1"), "the eviction")
    freshet.start()
    freshet.wait()
    assert_mirrored(database, redis, "t")
    eventually(lambda: not redis.client.exists("freshet:test:evicted"), "the note to go")
