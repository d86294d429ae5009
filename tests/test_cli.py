"""The command line: its help, its exit codes, and what it says when something is wrong."""

import os
import pty
import re
import subprocess

import pytest
import yaml

from harness import assert_mirrored, eventually, free_port
from harness.database import PASSWORD
from harness.freshet import BINARY
from harness.process import HOST, Process
from workload import create_items, mapped_keys, pipeline

one_database = pytest.mark.engines("mariadb")


@pytest.mark.parametrize(
    "command", ["run", "init", "check", "wait", "status", "verify", "backfill", "uninstall"]
)
def test_help(new_freshet, command):
    freshet = new_freshet()
    assert f"  {command} " in freshet.run("--help").stdout
    assert ("--config" in freshet.run(command, "--help").stdout) == (command != "init")


def test_bad_usage_exits_2_and_repeats_no_password(new_freshet):
    freshet = new_freshet()
    assert "Subcommands" in freshet.run(expect=2).stderr
    assert "freshet init" in freshet.run("run", expect=2).stderr
    for arguments in (
        ["mysql://u:hunter@h/d"],
        ["--source", "mysql://u:hunter#@h/d"],
        ["-phunter"],
    ):
        assert "hunter" not in freshet.run("run", *arguments, expect=2).stderr
    for arguments, message in [
        (["stauts"], "did you mean `freshet status`?"),
        (["help"], "did you mean `freshet --help`?"),
        (["verify", "--password=hunter2"], "no option --password here"),
        (["-c", "other.yaml", "run"], "options go after the command"),
        (["init"], "--source is required"),
        (["check", "--source", "kafka://127.0.0.1:1/shop"], "needs a config file"),
    ]:
        assert message in freshet.run(*arguments, expect=2).stderr


@one_database
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{table: userz}", "has no table `userz`\n  fix: did you mean `users`?"),
        ("{table: users, columns: [nme]}", "no column `nme`\n  fix: did you mean `name`?"),
        ("{table: users, colums: [id]}", "`colums`\n  fix: did you mean `columns`?"),
        ("{table: users, key: 'u:{name}'}", "could share the key"),
        ("{table: users, key: 'users:1{id}'}", "overlaps `users:{id}` (line 2)"),
        ("{table: users, key: 'freshet:{id}'}", "overlaps Freshet's own keys"),
        ("{table: users, key: 'u:{id}', where: {id: one}}", "never `one`"),
        ("{table: keyless}", "PRIMARY KEY"),
        ("{table: billing.users}", "a table of another database"),
    ],
)
def test_a_bad_config_names_its_line_and_writes_nothing(database, redis, freshet, entry, message):
    database.run(
        "CREATE TABLE users (id INT PRIMARY KEY, name TEXT)", "CREATE TABLE keyless (n INT)"
    )
    freshet.configure(f"keys:\n  - table: users\n  - {entry}")
    for command in ("run", "check"):
        done = freshet.run(command, expect=2)
        assert "freshet.yaml:3: " in done.stdout + done.stderr
        assert message in done.stdout + done.stderr
    assert redis.client.dbsize() == 0


@pytest.mark.redis_settings(requirepass="redis-secret")
def test_wrong_passwords_stop_it_and_are_never_shown(database, redis, freshet):
    create_items(database, 1)
    good_redis = redis.url.replace("//", "//:redis-secret@")
    for source, redis_url in [
        (database.url_for(password="wrong-secret"), good_redis),
        (database.url, redis.url.replace("//", "//:wrong-secret@")),
        (database.url, redis.url),
    ]:
        freshet.configure(source=source, redis=redis_url, keys=[{"table": "t"}])
        errors = freshet.run("run", expect=2).stderr + freshet.run("check", expect=2).stdout
        assert "password" in errors
        assert "secret" not in errors
        assert PASSWORD not in errors
    assert redis.client.dbsize() == 0


@one_database
def test_a_redis_login_that_may_not_write_the_keys_is_refused(database, redis, freshet):
    rules = "on >pw ~freshet:* &freshet:* +@all"
    redis.client.execute_command("ACL", "SETUSER", "mirror", *rules.split())
    create_items(database, 1)
    freshet.configure(redis=redis.url.replace("//", "//mirror:pw@"), keys=[{"table": "t"}])
    assert "ACL SETUSER" in freshet.run("run", expect=2).stderr
    assert redis.client.dbsize() == 0


def test_what_init_prints_runs_as_it_is(database, redis, freshet):
    create_items(database, 3)
    odd = database.server.quote("Odd: {name} #1")
    database.run(
        f"CREATE TABLE {odd} (a INT, b INT, PRIMARY KEY (a, b))",
        f"INSERT INTO {odd} VALUES (1, 2)",
        "CREATE TABLE keyless (n INT)",
    )
    redis.client.set("t:9", "someone else's")
    flags = ["--source", database.url, "--redis", redis.url, "--gateway=off", "--http=off"]
    assert "did you mean `t`?" in freshet.run("init", *flags, "--tables=T", expect=2).stderr
    assert "PRIMARY KEY" in freshet.run("init", *flags, "--tables=keyless", expect=2).stderr
    printed = freshet.run("init", *flags, "--adopt")
    assert PASSWORD not in printed.stdout
    assert "DB_PASSWORD" in printed.stderr
    assert "# skipping `keyless`" in printed.stdout
    freshet.env["DB_PASSWORD"] = PASSWORD
    freshet.start(printed.stdout)
    freshet.wait()
    assert mapped_keys(redis.client) == {b"t:1", b"t:2", b"t:3", b"Odd: {name} #1:1:2"}


@pytest.mark.engines("mariadb", "postgres")
@pytest.mark.private_server
def test_init_keeps_every_host_and_tls(database, freshet, certificates):
    create_items(database, 1)
    server = database.server
    server.serve_tls(certificates.server)
    hosts = f"{HOST}:{free_port()},{HOST}:{server.port}"
    source = database.url.replace(f"{HOST}:{server.port}", hosts)
    sentinels = f"{HOST}:{free_port()},{HOST}:{free_port()}/cache/2"
    printed = freshet.run(
        "init",
        f"--source={source}?sslrootcert={certificates.ca}",
        f"--redis=rediss+sentinel://me:hunter2@{sentinels}",
    ).stdout
    config = yaml.safe_load(printed)
    assert config["redis"] == f"rediss+sentinel://me:${{REDIS_PASSWORD}}@{sentinels}"
    assert f"@{hosts}/" in config["source"]
    freshet.env["DB_PASSWORD"] = PASSWORD
    freshet.configure(source=config["source"], keys=config["keys"])
    freshet.run("check")
    server.serve_tls(certificates.other_ca)
    assert "certificate" in freshet.run("check", expect=None).stdout


def test_a_filter_that_no_row_could_pass_is_refused(database, redis, freshet):
    mood, zone = "ENUM('calm', 'keen')", ""
    if database.is_postgres:
        database.execute(f"CREATE TYPE mood AS {mood}")
        mood, zone = "mood", "+00"
    uuid = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
    database.run(
        f"""CREATE TABLE t (id INT PRIMARY KEY, mood {mood}, day DATE,
                            seen {"timestamptz" if zone else "DATETIME"},
                            token {"CHAR(36)" if database.engine == "mysql" else "UUID"})""",
        f"INSERT INTO t VALUES (1, 'calm', '2024-02-01', '2024-02-01 09:30:00', '{uuid}')",
    )
    for where, cure in [
        ({"mood": "Calm"}, "enum('calm','keen')"),
        ({"day": "01/02/2024"}, "2024-01-31"),
        ({"seen": "2024-02-01T09:30:00Z"}, f"2024-01-31 09:30:00{zone}"),
    ]:
        freshet.configure(keys=[{"table": "t", "where": where}])
        assert cure in freshet.run("check", expect=2).stdout
    where = {"mood": "calm", "day": "2024-02-01", "seen": f"2024-02-01 09:30:00{zone}"}
    freshet.start(keys=[{"table": "t", "where": {**where, "token": uuid}}])
    freshet.wait()
    assert redis.client.exists("t:1")


@pytest.mark.engines("postgres")
def test_check_s_fixes_leave_a_table_with_its_owner(database, freshet):
    create_items(database, 1)
    owner = f"owner_{database.name}"
    database.run(f"CREATE ROLE {owner}", f"ALTER TABLE t OWNER TO {owner}")
    freshet.configure(keys=[{"table": "t"}], history={"tables": ["t"]})
    printed = freshet.run("check", expect=2).stdout
    assert "in order" not in printed
    database.run(*re.findall(r"fix: (.*;)", printed))
    assert "the database, Redis and history are in order" in freshet.run("check").stdout
    assert database.scalar("SELECT tableowner FROM pg_tables WHERE tablename = 't'") == owner


@one_database
def test_flags_need_no_file(database, redis, freshet, cleanup):
    for table in "abc":
        create_items(database, 1, table)
    flags = ["--source", database.url, "--redis", redis.url, "--tables", "a,b"]
    server = Process([BINARY, "run", *flags, "--gateway=off", "--http=off"], freshet.log_file)
    cleanup.callback(server.kill)
    freshet.run("wait", *flags)
    assert mapped_keys(redis.client) == {b"a:1", b"b:1"}
    assert server.stop() == 0


@one_database
def test_status_wait_and_backfill_with_and_without_a_server(database, redis, freshet):
    create_items(database, 3)
    freshet.configure(keys=[{"table": "t"}])
    assert "stopped" in freshet.run("status", expect=1).stdout
    assert "freshet run" in freshet.run("wait", "--timeout", "100ms", expect=1).stderr

    freshet.start()
    freshet.wait()
    database.run("UPDATE t SET n = 1")
    freshet.wait()
    status = pipeline(freshet)
    assert (status["state"], status["changes"], status["error"]) == ("streaming", 3, None)
    assert status["position"]
    assert "lag" in freshet.run("status").stdout

    assert "did you mean `t`?" in freshet.run("backfill", "tt", expect=2).stderr
    redis.client.delete("t:1")
    freshet.run("backfill", "t")
    assert_mirrored(database, redis, "t")


@one_database
def test_a_terminal_shows_progress(database, redis, freshet, cleanup):
    create_items(database, 20_000)
    freshet.configure(keys=[{"table": "t"}], redis={"url": redis.url, "backfill": {"rate": 1000}})
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    os.set_blocking(screen, False)
    server = cleanup.enter_context(
        subprocess.Popen([BINARY, "run"], cwd=freshet.folder, stderr=terminal)
    )
    cleanup.callback(server.kill)
    shown = bytearray()

    def drawn():
        try:
            shown.extend(os.read(screen, 65536))
        except BlockingIOError:
            return False
        return b"t [" in shown and b" rows, " in shown and b"/s" in shown

    eventually(drawn, "a progress bar")


def test_uninstall_asks_and_leaves_nothing_of_its_own(database, redis, freshet):
    create_items(database, 3)
    redis.client.mset({"t:count": 1, "freshet:other:checkpoint": 1})
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    assert "stop every" in freshet.run("uninstall", "--yes", expect=1).stderr
    freshet.stop()
    assert "Nothing was removed" in freshet.run("uninstall", stdin="n\n", expect=1).stdout
    assert redis.client.dbsize() == 6

    freshet.run("uninstall", stdin="yes\n")
    assert sorted(redis.client.keys()) == [b"freshet:other:checkpoint", b"t:count"]
    if database.is_postgres:
        assert not database.query("SELECT 1 FROM pg_publication")
        assert not database.query(
            "SELECT 1 FROM pg_replication_slots WHERE database = current_database()"
        )
    freshet.run("uninstall", "redis", "--yes")


@pytest.mark.engines("postgres")
def test_a_table_of_another_schema_is_suggested_by_its_full_name(database, freshet):
    database.run("CREATE SCHEMA clinic", "CREATE TABLE clinic.visits ()", "CREATE TABLE vets ()")
    freshet.configure(keys=[{"table": "visits"}])
    assert "did you mean `clinic.visits`?" in freshet.run("run", expect=2).stderr


def test_status_says_why_it_has_no_pipeline_to_show(new_freshet):
    freshet = new_freshet()
    freshet.configure(http="127.0.0.1:8083")
    assert "/connectors" in freshet.run("status").stderr
