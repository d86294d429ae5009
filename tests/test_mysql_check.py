"""Wrong settings and missing grants are named, and the statements that Freshet prints cure them."""

import re

import pytest

from harness import Session, assert_mirrored, eventually

pytestmark = pytest.mark.engines("mariadb", "mysql-8.4")
KEYS = [{"table": "t"}]


@pytest.fixture(autouse=True)
def table(database):
    database.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1)")


def complaints(freshet, **options):
    freshet.configure(keys=KEYS, **options)
    done = freshet.run("check", expect=None)
    assert done.returncode != 0, done.stdout
    return done.stdout + done.stderr


def run_cures(database, output):
    statements = re.findall(r"(?:GRANT|SET (?:GLOBAL|PERSIST)) [^;\n]+", output)
    assert statements, output
    database.run(*statements)


@pytest.mark.private_server(binlog_format="MIXED", binlog_row_metadata="MINIMAL")
def test_wrong_settings(database, redis, freshet):
    wrong = ["binlog_format", "binlog_row_metadata"]
    if database.engine == "mysql":
        wrong.append("gtid_mode")
        modes = ("ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF")
        database.run(*(f"SET GLOBAL gtid_mode = {mode}" for mode in modes))
    output = complaints(freshet)
    assert all(f"{setting} is " in output for setting in wrong), output
    assert freshet.run("run", expect=None).returncode != 0
    assert redis.client.dbsize() == 0
    run_cures(database, output)
    freshet.run("check")


@pytest.mark.private_server
def test_a_log_that_lacks_the_database(database, freshet):
    server = database.server
    server.restart(binlog_ignore_db=database.name)
    assert f"remove binlog_ignore_db={database.name}" in complaints(freshet)
    server.restart(binlog_do_db="other", log_slave_updates="OFF")
    database.execute(
        f"CHANGE MASTER TO master_host = '{server.host}', master_port = {server.port}"
        if database.engine == "mariadb"
        else f"CHANGE REPLICATION SOURCE TO source_host = '{server.host}', "
        f"source_port = {server.port}"
    )
    server.demote()
    output = complaints(freshet)
    assert f"add binlog_do_db={database.name}" in output
    assert re.search(r"log_(slave|replica)_updates=ON", output)
    del server.settings["binlog_do_db"], server.settings["binlog_ignore_db"]
    server.restart(skip_log_bin=None)
    assert "log_bin is OFF" in complaints(freshet)


def test_the_least_grants(database, redis, freshet, cleanup):
    user = f"least_{database.name}"
    database.run(
        "CREATE TABLE p (id INT PRIMARY KEY)",
        "INSERT INTO p VALUES (1)",
        "ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES p (id) ON DELETE CASCADE",
        f"CREATE USER {user} IDENTIFIED BY 'secret'",
    )
    cleanup.callback(Session(database.server).execute, f"DROP USER {user}")
    source = database.url_for(user, "secret")
    run_cures(database, complaints(freshet, source=source))
    output = complaints(freshet, source=source)
    assert "REPLICATION CLIENT" in output
    assert "REPLICATION SLAVE" in output
    run_cures(database, output)

    freshet.start()
    freshet.wait()
    assert redis.client.exists("t:1")
    database.execute("DELETE FROM p")
    freshet.wait()
    assert not redis.client.exists("t:1")
    # This account cannot see whether there are triggers.
    database.run(
        "CREATE TRIGGER copy AFTER INSERT ON p FOR EACH ROW INSERT INTO t VALUES (NEW.id, NULL)",
        "CREATE TABLE other (id INT)",
        "CREATE TRIGGER pass AFTER INSERT ON other FOR EACH ROW INSERT INTO p VALUES (NEW.id)",
        "SET binlog_format = STATEMENT",
        "INSERT INTO other VALUES (5)",
    )
    freshet.wait()
    assert redis.client.exists("t:5")


def test_a_wrong_url(database, freshet):
    output = complaints(freshet, source=database.url_for(password="not-the-password"))
    assert "Access denied" in output
    assert "not-the-password" not in output
    assert "check the database's name" in complaints(freshet, source=database.url + "_absent")
    assert "option compress" in complaints(freshet, source=database.url + "?compress=1")


def test_tables_that_cannot_be_mirrored(database, freshet):
    database.execute("ALTER TABLE t DROP PRIMARY KEY")
    assert "ADD PRIMARY KEY" in complaints(freshet)
    database.run("DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MRG_MyISAM")
    assert "ENGINE = InnoDB" in complaints(freshet)


@pytest.mark.private_server
def test_metadata_turned_off_while_running(database, redis, freshet):
    freshet.start(keys=KEYS)
    freshet.wait()
    database.run("SET GLOBAL binlog_row_metadata = MINIMAL", "UPDATE t SET v = 2")
    eventually(lambda: "binlog_row_metadata = 'FULL'" in freshet.log, "the cure to be logged")
    assert redis.client.hget("t:1", "v") == b"1"
    database.execute("SET GLOBAL binlog_row_metadata = FULL")
    if not freshet.running:
        freshet.start()
    freshet.wait()
    assert_mirrored(database, redis, "t")
