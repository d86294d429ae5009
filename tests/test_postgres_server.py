"""PostgreSQL's slot, gate and barrier; its settings and grants; and recovery from its faults."""

import shutil
import subprocess
import threading

import pytest

import harness
from harness import assert_mirrored, eventually
from workload import rebuilds

pytestmark = pytest.mark.engines("postgres")

KEYS = [{"table": "t"}]
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')"
SLOT = "FROM pg_replication_slots WHERE database = current_database()"


@pytest.fixture
def mirror(database, freshet):
    """A Freshet that has mirrored the table t."""
    database.execute(TABLE)
    freshet.start(keys=KEYS)
    freshet.wait()
    return freshet


def configure(database, name, value):
    database.run(f"ALTER SYSTEM SET {name} = '{value}'", "SELECT pg_reload_conf()")
    eventually(lambda: database.scalar(f"SHOW {name}") == value, f"{name} to change")


def await_confirmation(database):
    end = database.scalar("SELECT pg_current_wal_lsn()")
    sql = f"SELECT confirmed_flush_lsn >= '{end}' {SLOT}"
    eventually(lambda: database.scalar(sql), "the slot to be confirmed")


def cures(freshet):
    """What `freshet check` says to do."""
    done = freshet.run("check", expect=None)
    lines = (done.stdout + done.stderr).splitlines()
    found = [line.partition("fix: ")[2] for line in lines if "fix: " in line]
    assert bool(found) == (done.returncode != 0)
    return found


@pytest.mark.private_server
def test_a_commit_stays_out_of_redis_until_it_is_visible(database, redis, mirror):
    configure(database, "synchronous_standby_names", "absent")
    # Commits start to wait only once the checkpointer has seen the setting.
    database.execute("CHECKPOINT")
    with database.session() as writer:
        commit = threading.Thread(target=writer.execute, args=["UPDATE t SET v = 'b'"])
        commit.start()
        try:
            held = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
            eventually(lambda: database.query(held), "the commit to wait")
            end = database.scalar("SELECT pg_current_wal_flush_lsn()")
            sent = f"SELECT sent_lsn >= '{end}' FROM pg_stat_replication"
            eventually(lambda: database.scalar(sent), "the commit to be sent")
            mirror.run("wait", "--timeout", "1s", expect=None)
            assert redis.client.hget("t:1", "v") == b"a"
        finally:
            configure(database, "synchronous_standby_names", "")
            commit.join()
    mirror.wait()
    assert redis.client.hget("t:1", "v") == b"b"


@pytest.mark.private_server(wal_writer_delay="10s")
def test_wait_covers_asynchronous_commits_beside_an_open_transaction(database, redis, mirror):
    database.execute("SET synchronous_commit = off")
    with database.session() as other, other.transaction():
        for n in range(2, 6):
            other.execute(f"INSERT INTO t VALUES ({-n}, 'open')")
            database.execute(f"INSERT INTO t VALUES ({n}, 'async')")
            mirror.wait(timeout=5)
            assert_mirrored(database, redis, "t")


@pytest.mark.private_server(autovacuum="off")
def test_an_idle_database_gets_no_writes_and_keeps_no_log(database, mirror):
    database.execute("CREATE TABLE other AS SELECT generate_series(1, 100000)")
    database.execute("SELECT pg_switch_wal()")
    end = database.scalar("SELECT pg_current_wal_lsn()")

    def released():
        database.execute("CHECKPOINT")
        return database.scalar(f"SELECT restart_lsn >= '{end}' {SLOT}")

    eventually(released, "the slot to let the log go")
    eventually(lambda: mirror.status()["pipelines"][0]["retained_log_bytes"] < 1 << 20)
    mirror.wait()
    before = database.scalar("SELECT pg_current_snapshot()::text")
    for _ in range(5):
        mirror.wait()
    assert database.scalar("SELECT pg_current_snapshot()::text") == before


@pytest.mark.private_server
@pytest.mark.engines("postgres", "postgres-18")
def test_restarts_and_crashes_rebuild_nothing(database, redis, mirror):
    for n, halt in enumerate([database.server.stop, database.server.kill]):
        database.execute(f"INSERT INTO t VALUES ({n + 2}, 'before')")
        mirror.wait()
        await_confirmation(database)
        halt()
        database.server.start()
        database.execute("UPDATE t SET v = 'after'")
        mirror.wait()
        assert_mirrored(database, redis, "t")
    assert rebuilds(mirror)["t"] == 1


@pytest.mark.private_server
@pytest.mark.parametrize("rows_after_restore", [1, 5000])
def test_a_restore_of_the_files_is_noticed(database, redis, mirror, rows_after_restore):
    """The slot comes back too, and the new history ends before the stored position or after it."""
    backup = database.server.backup()
    database.execute("INSERT INTO t SELECT generate_series(2, 100), 'lost'")
    mirror.wait()
    mirror.stop()
    database.server.restore(backup)
    database.execute(f"INSERT INTO t SELECT 1000 + generate_series(1, {rows_after_restore}), 'new'")
    mirror.start()
    mirror.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.private_server(max_slot_wal_keep_size="1MB")
@pytest.mark.engines("postgres", "postgres-18")
def test_a_slot_that_is_dropped_advanced_or_invalidated(database, redis, mirror):
    faults = [
        [f"SELECT pg_drop_replication_slot(slot_name) {SLOT}"],
        [f"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOT}"],
        ["UPDATE t SET v = v || '.'", "SELECT pg_switch_wal()", "CHECKPOINT"] * 3,
    ]
    for statements in faults:
        mirror.stop()
        eventually(lambda: not database.scalar(f"SELECT active {SLOT}"), "the slot to be free")
        database.run("UPDATE t SET id = id + 1", *statements)
        mirror.start()
        mirror.wait()
        assert_mirrored(database, redis, "t")
        assert rebuilds(mirror)["t"] == 1


def test_another_server_at_the_same_address(database, redis, freshet, start_server, new_proxy):
    database.execute(TABLE)
    proxy = new_proxy(database.server.port)
    freshet.start(source=database.url_for(port=proxy.port), keys=KEYS)
    freshet.wait()
    with start_server("postgres").create_database(database.name) as other:
        other.run(TABLE, "UPDATE t SET id = 2")
        proxy.target_port = other.server.port
        proxy.cut()
        freshet.wait()
        assert_mirrored(other, redis, "t")


def test_half_open_connections_are_replaced(database, redis, freshet, new_proxy):
    """The server still sees the old reader, so its slot has to be taken over as well."""
    database.execute(TABLE)
    proxy = new_proxy(database.server.port)
    freshet.start(source=database.url_for(port=proxy.port), keys=KEYS)
    freshet.wait()
    proxy.black_hole()
    database.execute("UPDATE t SET v = 'b'")
    eventually(lambda: redis.client.hget("t:1", "v") == b"b", "the update", timeout=30)
    assert rebuilds(freshet)["t"] == 1


@pytest.mark.private_server
def test_a_backlog_over_tls(database, redis, freshet):
    data = database.server.data
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1"
    files = ["-keyout", data / "server.key", "-out", data / "server.crt"]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    shutil.chown(data / "server.key", data.stat().st_uid)
    database.server.restart(ssl="on")
    database.execute(TABLE)
    options = f"?sslmode=verify-full&sslrootcert={data}/server.crt"
    freshet.start(source=database.url + options, keys=KEYS)
    freshet.wait()
    freshet.stop()
    database.execute("INSERT INTO t SELECT g, g FROM generate_series(2, 20000) g")
    database.execute("UPDATE t SET v = repeat('x', 3000000) WHERE id < 4")
    freshet.start()
    freshet.wait()
    assert_mirrored(database, redis, "t")


def test_a_flushed_redis_is_rebuilt_beside_an_open_transaction(database, redis, mirror):
    with database.session() as other, other.transaction():
        other.execute("INSERT INTO t VALUES (2, 'open')")
        redis.client.flushall()
        mirror.wait()
        assert_mirrored(database, redis, "t")
    mirror.wait()
    assert_mirrored(database, redis, "t")


def test_the_first_start_outlasts_an_open_transaction(database, redis, freshet):
    database.run(TABLE, "CREATE TABLE other (id int)")
    with database.session() as other, other.transaction():
        other.execute("INSERT INTO other VALUES (1)")
        freshet.start(keys=KEYS)
        eventually(lambda: "open transactions" in freshet.log, "the wait to be explained")
        other.execute("UPDATE t SET v = 'b'")
    freshet.wait()
    assert_mirrored(database, redis, "t")


def test_two_databases_share_a_name_but_not_a_slot(database, mirror, start_server, new_freshet):
    other, other_redis = database.server.create_database(), start_server("redis")
    other.execute(TABLE)
    second = new_freshet(source=other.url, redis=other_redis.url)
    second.start(keys=KEYS)
    second.wait()
    holders = [db.scalar(f"SELECT active_pid {SLOT}") for db in (database, other)]
    assert None not in holders
    second.stop()
    second.run("uninstall", "--yes")
    assert not other.query(f"SELECT slot_name {SLOT} UNION SELECT pubname FROM pg_publication")
    assert database.scalar(f"SELECT active_pid {SLOT}") == holders[0]
    other.drop()


@pytest.mark.private_server(wal_level="replica", max_replication_slots=0)
def test_wrong_settings_come_with_their_cures(database, freshet):
    database.execute(TABLE)
    configure(database, "synchronous_standby_names", "*")
    freshet.configure(keys=KEYS)
    advice = "\n".join(cures(freshet))
    for setting in ["wal_level = logical", "max_replication_slots", "synchronous_standby_names"]:
        assert f"ALTER SYSTEM SET {setting}" in advice
    assert freshet.run("run", expect=None).returncode != 0
    assert not database.query("SELECT FROM pg_publication")


def test_a_wrong_login_is_refused_at_once(database, freshet):
    for source, cause in [
        (database.url_for(password="not-the-one"), "password authentication failed"),
        (database.url + "_absent", "does not exist"),
        (database.url + "?sslmode=require", "SSL"),
        (database.url + "?colour=red", "colour"),
    ]:
        freshet.configure(source=source, keys=KEYS)
        done = freshet.run("run", expect=2)
        assert cause in done.stderr
        assert "not-the-one" not in done.stderr


@pytest.mark.engines(*harness.ALL_POSTGRES)
@pytest.mark.parametrize("publication", [None, "It's given"])
def test_the_printed_cures_are_all_that_a_bare_role_needs(database, redis, freshet, publication):
    role = f"bare_{database.name}"
    database.execute(f"""
        CREATE ROLE {role} LOGIN PASSWORD 'p'; CREATE SCHEMA app;
        CREATE TABLE app.t (id int PRIMARY KEY); INSERT INTO app.t VALUES (1);
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY""")
    source = {"url": database.url_for(role, "p")}
    if publication:
        source["publication"] = publication
    freshet.configure(source=source, keys=[{"table": "app.t", "key": "t:{id}"}])
    database.run(*cures(freshet))
    assert not cures(freshet)
    freshet.start()
    freshet.wait()
    database.execute("INSERT INTO app.t VALUES (2)")
    freshet.wait()
    assert_mirrored(database, redis, "app.t", "t:{id}")


@pytest.mark.parametrize(
    ("definition", "fault"),
    [
        ("", "lacks table"),
        ("FOR TABLE t WITH (publish = 'insert')", "kinds of change"),
        ("FOR TABLE part WHERE (id > 5)", "filters the rows"),
        ("FOR TABLE part (id)", "leaves out column v"),
        ("FOR ALL TABLES WITH (publish_via_partition_root)", "as its root"),
    ],
)
def test_what_a_given_publication_lacks(database, redis, freshet, definition, fault):
    database.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF t DEFAULT; CREATE PUBLICATION given {definition}""")
    freshet.configure(source={"url": database.url, "publication": "given"}, keys=KEYS)
    assert fault in freshet.run("run", expect=2).stderr
    database.run(*cures(freshet))
    freshet.start()
    freshet.wait()
    database.execute("INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = 'b'")
    freshet.wait()
    assert_mirrored(database, redis, "t")
    freshet.stop()
    freshet.run("uninstall", "--yes")
    assert database.query("SELECT pubname FROM pg_publication") == [("given",)]
