"""Real primaries and replicas behind one source URL, and a leader that stops answering."""

import json
from collections import Counter

import pytest

from gateway_support import Gateway, paused
from harness import assert_mirrored, eventually
from workload import rebuilds

KEYS = [{"table": "t"}]
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)"


@pytest.fixture
def replica(database, cleanup):
    """The same database on a replica, with the table t."""
    server = cleanup.enter_context(database.server.new_replica())
    database.execute(TABLE)
    server.catch_up(database.server)
    return cleanup.enter_context(database.on(server))


def both(database, replica):
    return database.url_for(servers=[replica.server, database.server])


def add_rows(database, numbers):
    for number in numbers:
        database.execute(f"INSERT INTO t VALUES ({number}, {number})")


@pytest.mark.private_server
@pytest.mark.engines("mariadb", "mysql-8.4", "postgres", "postgres-18")
def test_a_replica_takes_over(engine, database, replica, redis, freshet, cleanup):
    """First from a primary that dies, and then from one that is demoted."""
    keys = [
        {"table": "t", "write": "through"},
        {"table": "t", "key": "lazy:{id}", "load": "on_demand"},
    ]
    config = {"source": both(database, replica), "keys": keys, "history": {"tables": ["t"]}}
    client = Gateway(freshet, cleanup, **config).connect()
    client.hset("t:2", "v", 2)
    assert client.hget("lazy:2", "v") == "2"
    replica.server.catch_up(database.server)

    # Only the new primary can tell Freshet of these.
    with paused(freshet.process):
        add_rows(database, range(3, 6))
        replica.server.catch_up(database.server)
        database.server.kill()
    replica.server.promote()
    add_rows(replica, range(6, 9))
    freshet.wait()
    assert_mirrored(replica, redis, "t")
    assert client.hincrby("t:2", "v", 1) == 3
    assert client.hget("lazy:8", "v") == "8"
    assert rebuilds(freshet)["t"] == (2 if engine == "postgres" else 1)

    database.server.follow(replica.server)
    database.server.catch_up(replica.server)
    replica.server.demote()
    database.server.promote()
    database.execute("UPDATE t SET v = 100 + id")
    client.execute_command("FRESHET.CONSISTENCY", "strong")
    assert client.hget("lazy:7", "v") == "107"
    assert client.hincrby("t:2", "v", 1) == 103
    freshet.wait()
    assert_mirrored(database, redis, "t")
    assert database.scalar("SELECT v FROM t WHERE id = 2") == 103
    assert rebuilds(freshet)["t"] == (3 if engine == "postgres" else 1)
    if engine != "postgres":
        events = map(json.loads, freshet.run("history", "--json").stdout.splitlines())
        changes = Counter(event["op"] for event in events)
        assert (changes["insert"], changes["update"]) == (7, 10)


@pytest.mark.private_server
@pytest.mark.engines("mariadb", "mysql-8.4", "postgres-17")
def test_a_replica_that_lacks_transactions_is_noticed(database, replica, redis, freshet):
    """Its own transactions then take the numbers, or the places in the log, of those it lacks."""
    freshet.start(source=both(database, replica), keys=KEYS)
    freshet.wait()
    replica.server.catch_up(database.server)
    replica.server.stop_following()
    add_rows(database, range(2, 5))
    freshet.wait()
    assert redis.client.exists("t:4")

    with paused(freshet.process):
        database.server.kill()
        replica.server.promote()
        add_rows(replica, range(10, 60))
    freshet.wait()
    assert_mirrored(replica, redis, "t")
    assert "rebuilding every table" in freshet.log


@pytest.mark.private_server
@pytest.mark.engines("mariadb")
def test_just_one_host_must_take_writes(database, replica, redis, freshet):
    freshet.configure(source=both(database, replica), keys=KEYS)
    database.server.demote()
    assert "none of the source's hosts takes writes" in freshet.run("check", expect=None).stdout
    database.server.promote()
    with paused(replica.server):
        freshet.start()
        freshet.wait()

    replica.server.promote()
    assert "several of the source's hosts" in freshet.run("check", expect=None).stdout
    add_rows(database, [2])
    freshet.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.threads
@pytest.mark.engines("postgres")
def test_a_paused_leader_loses_its_slot(database, redis, freshet, new_freshet):
    """Also when its sender is blocked on a full socket, and so is slow to heed a signal."""
    database.run(TABLE, "CREATE TABLE wide (id int PRIMARY KEY, v text)")
    keys = [*KEYS, {"table": "wide", "columns": ["id"]}]
    freshet.start(keys=keys)
    freshet.wait()
    standby = new_freshet(source=database.url, redis=redis.url)
    standby.start(keys=keys)
    eventually(lambda: "standing by" in standby.log, "the second process to stand by")
    slot = "SELECT active_pid FROM pg_replication_slots WHERE database = current_database()"
    holder = database.scalar(slot)

    with paused(freshet.process):
        database.execute("INSERT INTO wide SELECT generate_series(1, 30), repeat('x', 1000000)")
        add_rows(database, [2])
        eventually(lambda: redis.client.exists("t:2"), "the standby to take over")
        assert database.scalar(slot) != holder
    add_rows(database, [3])
    standby.wait()
    assert_mirrored(database, redis, "t")


def test_a_gateway_that_hangs_in_a_write_frees_its_rows(database, freshet, cleanup):
    """The first row is locked by then, and the application must not wait for it until it fails."""
    database.run(TABLE, "INSERT INTO t VALUES (2, 0)")
    wire = Gateway(freshet, cleanup, keys=[{"table": "t", "write": "through"}]).wire()
    other = cleanup.enter_context(database.session())
    other.run("BEGIN", "UPDATE t SET v = 1 WHERE id = 2")
    wire.send("MULTI", "HINCRBY t:1 v 1", "HINCRBY t:2 v 1", "EXEC")
    free = "SELECT id FROM t WHERE id = 1 FOR UPDATE SKIP LOCKED"

    def pause_with_lock():
        freshet.process.pause()
        if database.query(free):
            freshet.process.resume()
            return False
        other.execute("ROLLBACK")
        return True

    cleanup.callback(freshet.process.resume)
    eventually(pause_with_lock, "the gateway to lock the first row")
    assert not database.query(free)
    eventually(lambda: database.query(free), "the row to be freed")
