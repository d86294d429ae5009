"""The sink on Redis Cluster, and every pattern of the gateway while the Cluster changes."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway_support import Gateway, calls
from harness import assert_mirrored, eventually
from harness.redis_cluster import await_replication, call, slot_of
from harness.redis_server import tls_settings
from topology_support import CONFIG, HOT_KEYS, Application, add_least_user, create_tables, denials
from workload import create_items, rebuilds

pytestmark = pytest.mark.engines("mariadb")

CHECKPOINT = "freshet:test:checkpoint"


def anchors(cluster):
    return [int(slot) for slot in cluster.client.hget(CHECKPOINT, "anchors").split()]


def key_on(cluster, node):
    slots = set(cluster.slots(node))
    return next(key for n in itertools.count(1) if slot_of(key := f"t:{n}") in slots)


@pytest.mark.sanitize
@pytest.mark.redis_versions("redis", pytest.param("valkey-9", marks=pytest.mark.slow))
def test_resharding_under_load_fails_no_command_and_rebuilds_nothing(
    database, new_cluster, new_freshet, cleanup
):
    create_tables(database)
    cluster = new_cluster(appendonly="yes")
    nodes = [*cluster.primaries(), cluster.add_node()]
    urls = [add_least_user(node) for node in nodes]
    freshet = new_freshet(source=database.url, redis=urls[0])
    application = Application(database, Gateway(freshet, cleanup, **CONFIG), faults=False)
    built = rebuilds(freshet)

    def elsewhere(slot):
        source = cluster.owner(slot)
        return slot, source, nodes[(nodes.index(source) + 1) % len(nodes)]

    with application.running():
        cluster.reshard([0], nodes[0], nodes[3])
        keys = [*HOT_KEYS, CHECKPOINT, "freshet:test:queue", "by_n:0", "by_n:1", "feed", "count"]
        moves = [elsewhere(slot) for slot in {*map(slot_of, keys), *anchors(cluster)} - {0}]
        for move in moves:
            cluster.open_slot(*move)
        application.go_on(10)
        for move in moves:
            cluster.move_keys(*move, most=1)
        application.go_on(10)
        for move in moves:
            cluster.close_slot(*move)
        cluster.settle()
    application.assert_nothing_is_wrong(cluster)
    assert rebuilds(freshet) == built
    assert {cluster.owner(slot) for slot in anchors(cluster)} == set(nodes)
    assert [denials(node) for node in nodes] == [[]] * len(nodes)


@pytest.mark.redis_versions("valkey-9", pytest.param("redis-8", marks=pytest.mark.slow))
def test_atomic_slot_migration_under_load(database, new_cluster, new_freshet, cleanup):
    create_tables(database)
    cluster = new_cluster(appendonly="yes")
    freshet = new_freshet(source=database.url, redis=cluster.url)
    application = Application(database, Gateway(freshet, cleanup, **CONFIG), faults=False)
    built = rebuilds(freshet)
    with application.running():
        for source, target in itertools.pairwise(cluster.nodes):
            cluster.migrate(cluster.slots(source)[-4000:], source, target)
            application.go_on()
    application.assert_nothing_is_wrong(cluster)
    assert rebuilds(freshet) == built


@pytest.mark.threads
@pytest.mark.engines("postgres")
@pytest.mark.redis_versions("redis-8")
def test_failovers_under_load(database, new_cluster, new_freshet, cleanup):
    create_tables(database)
    cluster = new_cluster(replicated=True, appendonly="yes")
    freshet = new_freshet(source=database.url, redis=cluster.url)
    gateway = Gateway(freshet, cleanup, **CONFIG)
    application = Application(database, gateway, faults=True)
    subscriber = gateway.wire()
    subscriber.call("SUBSCRIBE news")
    built = rebuilds(freshet)
    with application.running():
        for primary in cluster.primaries():
            cluster.promote(cluster.replica_of(primary))
            cluster.settle()
            application.go_on()
        freshet.wait()
        assert rebuilds(freshet) == built
        assert subscriber.read() == b"", "a subscriber must learn that its node has gone"

        for key in (CHECKPOINT, "freshet:test:queue"):
            primary = cluster.owner(key)
            replica = cluster.replica_of(primary)
            await_replication(primary, replica)
            primary.kill()
            cluster.promote(replica, "TAKEOVER")
            cluster.settle()
            application.go_on()
            primary.start()
            cluster.settle()
    application.assert_nothing_is_wrong(cluster)


def test_a_node_that_loses_writes_is_not_trusted_and_is_rebuilt(
    database, new_cluster, new_freshet, cleanup
):
    create_items(database, 300)
    cluster = new_cluster(replicated=True)
    freshet = new_freshet(source=database.url, redis=cluster.url)
    gateway = Gateway(freshet, cleanup, max_staleness="1h", keys=[{"table": "t"}])
    client = gateway.connect()
    home = cluster.owner(CHECKPOINT)
    primary = next(node for node in cluster.primaries() if node is not home)
    replica, key = cluster.replica_of(primary), key_on(cluster, primary)
    await_replication(primary, replica)
    call(replica, "CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
    call(replica, "CLIENT", "KILL", "TYPE", "master")
    database.run("UPDATE t SET n = 1", "DELETE FROM t WHERE id > 200")
    freshet.wait()
    assert client.hget(key, "n") == "1"

    # The lock keeps the rebuild from hiding what the gateway would answer without it.
    with database.session() as session:
        session.execute("LOCK TABLES t WRITE")
        cluster.promote(replica, "TAKEOVER")
        cluster.settle()
        assert cluster.client.hget(key, "n") == b"0"
        assert b"lock" in gateway.wire().call(f"HGET {key} n")
        eventually(lambda: "has lost writes" in freshet.log, "the loss to be noticed")
    assert client.hget(key, "n") == "1"
    freshet.wait()
    assert_mirrored(database, cluster, "t")

    for node in cluster.primaries():
        node.client.flushall()
        assert client.hget(key, "n") == "1"
        freshet.wait()
        assert_mirrored(database, cluster, "t")


def test_standby_cascades_and_a_deposed_leader_over_tls(
    database, new_cluster, new_freshet, certificates, cleanup
):
    create_items(database, 50)
    database.run(
        "CREATE TABLE child (id INT PRIMARY KEY, t INT,"
        " FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)",
        "INSERT INTO child SELECT id, id FROM t",
    )
    cluster = new_cluster(**tls_settings(certificates.server), tls_cluster="yes")
    first, second = (
        new_freshet(
            source=database.url,
            redis={"url": node.tls_url, "tls": {"ca_file": str(certificates.ca)}},
            keys=[{"table": "t"}, {"table": "child"}],
        )
        for node in cluster.nodes[:2]
    )
    first.start(gateway="off")
    first.wait()
    client = Gateway(second, cleanup).connect()
    eventually(lambda: "standing by" in second.log, "the second to stand by")
    database.execute("DELETE FROM t WHERE id > 25")
    assert client.execute_command("FRESHET.SYNC") == "OK"
    assert client.exists("child:25", "child:26") == 1
    assert_mirrored(database, cluster, "child")

    first.process.pause()
    database.run("UPDATE t SET n = 1")  # Waits in the sleeper's socket.
    eventually(lambda: "following the log" in second.log, "the second to take over")
    database.run("UPDATE t SET n = 2")
    second.wait()
    for node in cluster.nodes:
        node.client.config_resetstat()
    first.process.resume()
    eventually(lambda: "standing by" in first.log, "the first to step down")
    assert [calls(node, "restore") for node in cluster.nodes] == [0, 0, 0]
    assert_mirrored(database, cluster, "t")
    assert not any(rebuilds(second).values())

    first.stop()
    second.run("verify")
    second.stop()
    second.run("uninstall", "--yes")
    assert [node.client.dbsize() for node in cluster.nodes] == [0, 0, 0]


def test_a_commit_that_is_cut_short_is_noted_and_made_whole(database, new_cluster, new_freshet):
    create_items(database, 100)
    cluster = new_cluster()
    freshet = new_freshet(source=database.url, redis=cluster.url, keys=[{"table": "t"}])
    freshet.start(gateway="off")
    freshet.wait()
    home = cluster.owner(CHECKPOINT)
    stuck, watched = (node for node in cluster.primaries() if node is not home)
    key = key_on(cluster, watched)

    # It takes the stamps, and refuses the rows.
    call(stuck, "ACL", "SETUSER", "default", "resetkeys", "~freshet:*", "~t:1")
    database.execute("UPDATE t SET n = 1")
    eventually(lambda: watched.client.hget(key, "n") == b"1", "a part of the commit")
    freshet.kill()
    assert int(cluster.client.hget(CHECKPOINT, "ahead")) == 100
    call(stuck, "ACL", "SETUSER", "default", "allkeys")
    freshet.start()
    freshet.wait()
    assert_mirrored(database, cluster, "t")
    assert not any(rebuilds(freshet).values())


def test_a_cut_inside_a_huge_transaction_takes_no_key_back(database, new_cluster, new_freshet):
    rows, stored = 20_000, 17_000
    create_items(database, rows)
    cluster = new_cluster()
    freshet = new_freshet(source=database.url, redis=cluster.url, keys=[{"table": "t"}])
    freshet.start(gateway="off")
    freshet.wait()
    freshet.stop()
    database.run("BEGIN", "UPDATE t SET n = 1", "UPDATE t SET n = 2", "COMMIT")
    # A first part is in, and any of the rest may be.
    partial = f"$1\r\nt\r\n$5\r\n{stored}\r\n"
    cluster.client.hset(CHECKPOINT, mapping={"partial": partial, "ahead": 2 * rows - stored})
    before = sum(calls(node, "restore") for node in cluster.nodes)
    freshet.start()
    freshet.wait()
    assert sum(calls(node, "restore") for node in cluster.nodes) - before == rows
    assert cluster.client.hget("t:1", "n") == cluster.client.hget(f"t:{rows}", "n") == b"2"


def test_a_sweep_finds_orphans_that_are_moving(database, new_cluster, new_freshet):
    create_items(database, 10)
    cluster = new_cluster()
    first, middle, last = reversed(cluster.nodes)  # As a sweep takes them.
    new = cluster.add_node()
    freshet = new_freshet(source=database.url, redis=cluster.url)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    free = set(cluster.slots(last)) - set(anchors(cluster))
    orphans = (key for n in itertools.count(100) if slot_of(key := f"t:{n}") in free)
    tag = key_on(cluster, middle)
    middle.client.execute_command("DEBUG", "POPULATE", 200_000, f"filler{{{tag}}}")

    def moves_behind_the_sweep():
        orphan = next(orphans)
        last.client.hset(orphan, "id", 0)
        for node in cluster.nodes:
            node.client.config_resetstat()
        with ThreadPoolExecutor() as pool:
            repair = pool.submit(freshet.run, "verify", "--repair", expect=None)
            while not calls(middle, "scan") and not repair.done():
                pass
            freshet.process.pause()
            in_time = calls(first, "scan") and not calls(last, "scan")
            cluster.open_slot(slot_of(orphan), last, first)
            cluster.close_slot(slot_of(orphan), last, first)
            freshet.process.resume()
        assert not cluster.client.exists(orphan)
        return in_time

    assert any(moves_behind_the_sweep() for _ in range(10))

    # A node that owns no slot yet is on no list of primaries.
    orphan = next(orphans)
    last.client.hset(orphan, "id", 0)
    cluster.open_slot(slot_of(orphan), last, new)
    assert cluster.move_keys(slot_of(orphan), last, new) == 1
    assert orphan in freshet.run("verify", expect=1).stdout
