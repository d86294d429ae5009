"""The command line: its help, its exit codes, and what it says when something is wrong."""

import os
import pty
import subprocess

import pytest

from harness import assert_mirrored, eventually
from harness.database import PASSWORD
from harness.freshet import BINARY
from harness.process import Process
from workload import create_items, mapped_keys, pipeline

one_database = pytest.mark.engines("mariadb")


@pytest.mark.parametrize(
    "command", ["run", "init", "check", "wait", "status", "verify", "backfill", "uninstall"]
)
def test_help(new_freshet, command):
    freshet = new_freshet()
    assert f"  {command} " in freshet.run("--help").stdout
    assert "--config" in freshet.run(command, "--help").stdout


def test_bad_usage_exits_2_and_repeats_no_password(new_freshet):
    freshet = new_freshet()
    assert "Subcommands" in freshet.run(expect=2).stderr
    assert "freshet init" in freshet.run("run", expect=2).stderr
    for arguments in (["mysql://u:hunter2@h/d"], ["--source", "mysql://u:hunter2#@h/d"]):
        assert "hunter2" not in freshet.run("run", *arguments, expect=2).stderr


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
    printed = freshet.run("init", "--source", database.url, "--redis", redis.url)
    assert PASSWORD not in printed.stdout
    assert "DB_PASSWORD" in printed.stderr
    assert "# Left out" in printed.stdout
    freshet.env["DB_PASSWORD"] = PASSWORD
    freshet.start(printed.stdout)
    freshet.wait()
    assert mapped_keys(redis.client) == {b"t:1", b"t:2", b"t:3", b"Odd: {name} #1:1:2"}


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
    freshet.configure(keys=[{"table": "t"}])
    redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] + 2_000_000)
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
        return b"t [" in shown and b"] " in shown and b" rows" in shown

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
