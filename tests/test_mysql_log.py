"""What the binary log can do to its reader: hold, undo, compress, rotate, vanish and fork."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from harness import Session, assert_mirrored, eventually

pytestmark = pytest.mark.engines("mariadb", "mysql-8.4")


@pytest.fixture
def mirror(database, redis, freshet):
    """Mirrors a table `t` of one row. mirror() compares it and returns how often it was copied."""

    def check(source=database):
        freshet.wait()
        assert_mirrored(source, redis, "t")
        return freshet.status()["pipelines"][0]["tables"][0]["rebuilds"]

    database.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'one')")
    freshet.start(keys=[{"table": "t"}])
    assert check() == 1
    return check


def insert(session, *ids):
    session.run(*(f"INSERT INTO t VALUES ({id}, 'v{id}')" for id in ids))


def prepare(database, name, *ids):
    """Leaves an XA transaction prepared, for any connection to decide."""
    with database.session() as session:
        session.execute(f"XA START {name}")
        insert(session, *ids)
        session.run(f"XA END {name}", f"XA PREPARE {name}")
        thread = session.scalar("SELECT CONNECTION_ID()")
    gone = f"SELECT COUNT(*) = 0 FROM information_schema.processlist WHERE id = {thread}"
    eventually(lambda: database.scalar(gone), "the session to end")


def purge(database):
    def only_one_is_left():
        newest = database.query("SHOW BINARY LOGS")[-1][0]
        database.execute(f"PURGE BINARY LOGS TO '{newest}'")
        return len(database.query("SHOW BINARY LOGS")) == 1

    database.execute("FLUSH BINARY LOGS")
    eventually(only_one_is_left, "old logs to be purged")


def reset_log(database):
    def try_reset():
        try:
            database.execute("RESET MASTER" if mariadb else "RESET BINARY LOGS AND GTIDS")
        except harness.SqlError:  # MariaDB refuses while a reader is connected.
            dumps = "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'"
            database.run(*(f"KILL {thread}" for (thread,) in database.query(dumps)))
            return False
        return True

    mariadb = database.engine == "mariadb"
    eventually(try_reset, "the log to be reset")


@pytest.mark.private_server
def test_a_logged_write_waits_until_select_sees_it(database, redis, freshet, mirror):
    if database.engine == "mariadb":
        prefix = "rpl_semi_sync_master"
    else:
        prefix = "rpl_semi_sync_source"
        database.execute(f"INSTALL PLUGIN {prefix} SONAME 'semisync_source.so'")
    database.execute(
        f"SET GLOBAL {prefix}_wait_point = AFTER_SYNC, GLOBAL {prefix}_timeout = 600000, "
        f"GLOBAL {prefix}_enabled = ON"
    )
    waiting = (
        "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'"
    )
    with ThreadPoolExecutor() as pool, database.session() as writer:
        try:
            write = pool.submit(writer.execute, "UPDATE t SET v = 'held'")
            eventually(lambda: database.scalar(waiting), "the commit to wait for a replica")
            freshet.run("wait", "--timeout", "1s", expect=1)
            assert database.scalar("SELECT v FROM t") == "one"
            assert redis.client.hget("t:1", "v") == b"one"
        finally:
            database.execute(f"SET GLOBAL {prefix}_enabled = OFF")
        write.result()
    assert mirror() == 1


@pytest.mark.sanitize
@pytest.mark.engines(*harness.ALL_MYSQL)
def test_xa_takes_effect_at_commit_also_across_a_kill(database, redis, freshet, mirror):
    prepare(database, "'early'", 2)
    prepare(database, "'kept', 'branch', 7", 3)
    prepare(database, "'undone'", 4)
    database.run("XA COMMIT 'early'", "FLUSH BINARY LOGS", "UPDATE t SET v = 'new' WHERE id = 2")
    database.run("XA START 'solo'", "DELETE FROM t WHERE id = 1", "XA END 'solo'")
    database.execute("XA COMMIT 'solo' ONE PHASE")
    assert mirror() == 1

    freshet.kill()
    redis.client.hset("t:2", "v", "written once")
    freshet.start()
    freshet.wait()
    assert redis.client.hget("t:2", "v") == b"written once", "an old transaction was repeated"
    database.run(
        "XA COMMIT 'kept', 'branch', 7", "XA ROLLBACK 'undone'", "DELETE FROM t WHERE id = 2"
    )
    assert mirror() == 0


def test_xa_prepared_before_the_first_start(database, redis, freshet):
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    prepare(database, "'old'", 1)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    database.execute("XA COMMIT 'old'")
    freshet.wait()
    assert redis.client.hget("t:1", "v") == b"v1"


@pytest.mark.private_server
def test_xa_whose_prepare_was_purged(database, freshet, mirror):
    prepare(database, "'old'", 2)
    purge(database)
    insert(database, 3)
    mirror()
    freshet.stop()
    database.execute("XA COMMIT 'old'")
    freshet.start()
    assert mirror() == 1


def test_rollbacks_beside_a_table_without_transactions(database, redis, freshet):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)",
        "CREATE TABLE m (id INT PRIMARY KEY) ENGINE = MyISAM",
    )
    freshet.start(keys=[{"table": "*"}])
    freshet.wait()
    database.run("BEGIN", "INSERT INTO m VALUES (1)", "SAVEPOINT a")
    insert(database, 1)
    database.run("SAVEPOINT b", "CREATE TEMPORARY TABLE scratch (n INT)")
    insert(database, 2)
    database.run("ROLLBACK TO B", "COMMIT", "BEGIN")
    insert(database, 3)
    database.run("CREATE TEMPORARY TABLE more (n INT)", "ROLLBACK")
    freshet.wait()
    assert_mirrored(database, redis, "t")
    assert_mirrored(database, redis, "m")


@pytest.mark.sanitize
def test_a_transaction_too_large_for_memory(database, freshet, mirror):
    if database.engine == "mysql":
        database.execute("SET binlog_transaction_compression = ON")
    with database.transaction():
        for power in range(15):
            database.execute(
                f"INSERT INTO t SELECT id + {2**power}, REPEAT(SHA2(id, 256), 3) FROM t"
            )
    assert mirror() == 1
    freshet.kill()
    insert(database, 0)
    freshet.start()
    assert mirror() == 0


@pytest.mark.private_server
def test_rotations_restarts_and_crashes_cost_no_rebuild(database, freshet, mirror):
    database.execute("FLUSH BINARY LOGS")
    assert mirror() == 1
    insert(database, 2)
    database.execute("SET GLOBAL binlog_checksum = NONE")
    insert(database, 3)
    assert mirror() == 1
    database.server.restart()
    assert mirror() == 1
    insert(database, 4)
    database.server.kill()
    database.server.start()
    insert(database, 5)
    assert mirror() == 1

    purge(database)
    assert mirror() == 1
    insert(database, 6)
    mirror()
    freshet.stop()
    database.execute("FLUSH BINARY LOGS")
    insert(database, 7)
    freshet.start()
    assert mirror() == 0


@pytest.mark.private_server
def test_a_purged_or_reset_log_rebuilds(database, freshet, mirror):
    freshet.stop()
    database.run("INSERT INTO t VALUES (2, 'two')", "DELETE FROM t WHERE id = 1")
    purge(database)
    freshet.start()
    assert mirror() == 1

    freshet.stop()
    database.execute("DELETE FROM t")
    reset_log(database)
    insert(database, *range(10, 30))
    freshet.start()
    assert mirror() == 1

    reset_log(database)
    insert(database, 3)
    assert mirror() == 2


@pytest.mark.private_server
def test_a_restored_server_that_reuses_gtids_and_offsets(database, freshet, mirror):
    backup = database.server.backup()
    insert(database, 2, 3)
    mirror()
    freshet.stop()
    database.server.restore(backup)
    insert(database, 4, 5, 6)
    freshet.start()
    assert mirror() == 1


def start_replica(start_server, primary):
    server = start_server(primary.name, server_id=2, log_slave_updates="ON", relay_log="relay")
    with Session(server) as admin:
        if primary.engine == "mariadb":
            admin.execute(
                f"CHANGE MASTER TO master_host = '{primary.host}', master_port = {primary.port}, "
                "master_user = 'root', master_use_gtid = slave_pos"
            )
        else:
            admin.execute(
                f"CHANGE REPLICATION SOURCE TO source_host = '{primary.host}', "
                f"source_port = {primary.port}, source_user = 'root', source_auto_position = 1"
            )
        admin.run("FLUSH BINARY LOGS", "START REPLICA")
    return server


@pytest.mark.private_server
def test_a_promoted_replica_is_followed_by_gtid(
    database, redis, freshet, mirror, start_server, new_proxy
):
    promoted = harness.Database(start_replica(start_server, database.server), database.name)
    proxy = new_proxy(database.server.port)
    freshet.stop()
    freshet.start(source=database.url_for(port=proxy.port), keys=[{"table": "t"}])
    if database.engine == "mariadb":
        database.execute("SET gtid_domain_id = 5")
    else:
        database.execute("SET gtid_next = 'AUTOMATIC:tagged'")
    prepare(database, "'open'", 2)
    insert(database, 3)
    copies = mirror()

    proxy.cut(new_too=True)
    insert(database, 4)
    caught_up = f"SELECT COUNT(*) FROM {database.name}.t WHERE id = 4"

    def has_last_row():
        try:
            with Session(promoted.server) as session:
                return session.scalar(caught_up)
        except harness.SqlError:
            return False

    eventually(has_last_row, "the replica to catch up")
    promoted.execute("STOP REPLICA")
    database.server.kill()
    redis.client.hset("t:3", "v", "written once")
    proxy.target_port = promoted.server.port
    proxy.heal()
    freshet.wait()
    assert redis.client.hget("t:3", "v") == b"written once", "an old transaction was repeated"
    freshet.kill()
    promoted.run("XA COMMIT 'open'", "DELETE FROM t WHERE id = 3")
    freshet.start()
    assert (copies, mirror(promoted)) == (0, 0)
    promoted.close()


@pytest.mark.engines("mariadb")
def test_a_half_open_connection_is_noticed(database, redis, freshet, new_proxy):
    proxy = new_proxy(database.server.port)
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    freshet.start(source=database.url_for(port=proxy.port), keys=[{"table": "t"}])
    freshet.wait()
    proxy.black_hole()
    insert(database, 1)
    eventually(lambda: redis.client.exists("t:1"), "the row to arrive by a new connection", 40)


def test_two_readers_leave_each_other_connected(database, start_server, new_freshet, mirror):
    other_redis = start_server("redis")
    other = new_freshet(source=database.url, redis=other_redis.url)
    other.start(keys=[{"table": "t"}])
    other.wait()
    dumps = (
        "SELECT id FROM information_schema.processlist "
        "WHERE command LIKE 'Binlog Dump%' AND db = DATABASE()"
    )
    eventually(lambda: len(database.query(dumps)) == 2, "exactly two readers")
    readers = set(database.query(dumps))
    insert(database, 2)
    other.wait()
    assert mirror() == 1
    assert set(database.query(dumps)) == readers


def test_starting_under_load_loses_nothing(database, redis, freshet):
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    done = threading.Event()

    def write(first):
        with database.session() as session:
            for id in range(first, 20_000, 3):
                if not done.is_set():
                    insert(session, id)

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, first) for first in range(3)]
        try:
            for _ in range(3):
                freshet.start(keys=[{"table": "t"}])
                freshet.wait()
                freshet.kill()
        finally:
            done.set()
    for writer in writers:
        writer.result()
    freshet.start()
    freshet.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.private_server
@pytest.mark.engines("mariadb", "mysql-8.0")
def test_an_encrypted_log(database, freshet, mirror):
    server = database.server
    if database.engine == "mariadb":
        keys = server.folder / "keys"
        keys.write_text(f"1;{'ab' * 32}\n")
        server.restart(
            plugin_load_add="file_key_management",
            file_key_management_filename=keys,
            encrypt_binlog="ON",
        )
    else:
        server.restart(
            early_plugin_load="keyring_file.so",
            keyring_file_data=server.folder / "keys",
            binlog_encryption="ON",
        )
    assert mirror() == 1
    for id in (2, 3):
        freshet.stop()
        insert(database, id)
        freshet.start()
        assert mirror() == 0
