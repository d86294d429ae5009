"""Redis behind Sentinel."""

import pytest

from gateway_support import Gateway
from harness import assert_mirrored, eventually
from harness.redis_cluster import await_replication, call, is_primary
from harness.redis_server import tls_settings
from harness.sentinel import SentinelGroup
from topology_support import CONFIG, Application, create_tables
from workload import create_items, rebuilds


@pytest.mark.parametrize(
    ("database_name", "version", "fate"),
    [
        pytest.param("mariadb", "redis", "alive", marks=pytest.mark.threads),
        ("postgres", "valkey-9", "killed"),
        pytest.param("mariadb", "redis-8", "paused", marks=pytest.mark.slow),
    ],
)
def test_a_failover_under_load(database_name, version, fate, shared_server, new_freshet, cleanup):
    database = shared_server(database_name).create_database()
    cleanup.callback(database.drop)
    create_tables(database)
    group = cleanup.enter_context(SentinelGroup(version, appendonly="yes"))
    freshet = new_freshet(source=database.url, redis=group.url)
    gateway = Gateway(freshet, cleanup, **CONFIG)
    application = Application(database, gateway, faults=True)
    old, new = group.primary, group.replica
    subscriber = gateway.wire()
    subscriber.call("SUBSCRIBE news")
    with application.running():
        if fate == "alive":
            group.fail_over()
        else:
            old.kill() if fate == "killed" else old.pause()
            group.await_primary(new)
        eventually(lambda: "stalled" in freshet.log, "Freshet to leave the old primary")
        application.go_on()
    application.assert_nothing_is_wrong(group)
    assert subscriber.read() == b"", "a subscriber must learn that its server has gone"
    assert gateway.connect().set("after", "1")
    assert new.client.get("after") == b"1"
    freshet.stop()


@pytest.mark.engines("mariadb")
def test_tls_passwords_and_a_sentinel_that_is_gone(database, new_freshet, certificates, cleanup):
    create_items(database, 100)
    settings = {**tls_settings(certificates.server), "requirepass": "for-redis"}
    group = cleanup.enter_context(SentinelGroup(sentinel_password="for-sentinel", **settings))
    endpoint = {"url": group.url, "tls": {"ca_file": str(certificates.ca)}}
    freshet = new_freshet(source=database.url, keys=[{"table": "t"}])

    def complaint(**options):
        freshet.configure(redis={**endpoint, **options})
        done = freshet.run("check", expect=None)
        assert done.returncode != 0
        return done.stdout + done.stderr

    assert "sentinel_password" in complaint()
    rules = ["on", ">watch", "+ping", "+sentinel|master", "+sentinel|get-master-addr-by-name"]
    for sentinel in group.sentinels:
        call(sentinel, "ACL", "SETUSER", "watcher", *rules)
    secret = freshet.folder / "password"
    secret.write_text("watch\n")
    endpoint |= {"sentinel_user": "watcher", "sentinel_password_file": str(secret)}
    assert "No such master" in complaint(url=group.url + "-other")
    assert "does not name a master" in complaint(url=group.url.rsplit("/", 1)[0])

    group.sentinels[0].kill()
    freshet.start(redis=endpoint)
    freshet.wait()
    old, new = group.primary, group.replica
    await_replication(old, new)
    group.fail_over()
    eventually(lambda: "no longer a primary" in freshet.log, "Freshet to leave the old primary")
    assert is_primary(old), "Sentinel has already demoted it, so this shows nothing"
    database.execute("UPDATE t SET n = 1")
    freshet.wait()
    assert_mirrored(database, new, "t")
    assert call(old, "HGET", "t:1", "n") == "0"
    assert rebuilds(freshet) == {"t": 1}

    for sentinel in group.sentinels[1:]:
        sentinel.kill()
    new.client.client_kill_filter(_type="normal")
    database.execute("UPDATE t SET n = 2")
    eventually(lambda: call(new, "HGET", "t:100", "n") == "2", "the change to arrive")
    assert_mirrored(database, new, "t")
    assert "no Sentinel answers" in complaint()
