"""Key entries: what each option puts in Redis, and what editing them does."""

import json

import pytest
import yaml

import harness
from harness import assert_mirrored
from workload import create_items, mapped_keys, numbers, rebuilds

one_database = pytest.mark.engines("mariadb")


@pytest.mark.sanitize
@pytest.mark.threads
def test_every_shape_follows_every_kind_of_write(database, redis, freshet):
    database.run(
        "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40) UNIQUE, name VARCHAR(40),"
        " gone INT, ssn VARCHAR(12))",
        "INSERT INTO users VALUES (1, 'a@x', 'Ada', NULL, 'secret-1'), (2, 'b@x', NULL, 1, NULL),"
        " (3, NULL, 'Cy \"c\"', NULL, 'secret-3')",
    )
    if database.is_postgres:
        database.run("ALTER TABLE users REPLICA IDENTITY FULL")
    freshet.start(
        tables={"users": {"exclude": ["ssn"]}},
        keys=[
            {"table": "users"},
            {"table": "users", "key": "doc:{id}", "as": "json"},
            {"table": "users", "key": "name:{id}", "columns": ["name"]},
            {"table": "users", "key": "live:{email}", "where": {"gone": None}},
        ],
    )
    for statement in [
        "SELECT 1",
        "INSERT INTO users VALUES (4, 'd@x', 'Di', NULL, 'secret-4')",
        "UPDATE users SET name = NULL WHERE id = 1",
        "UPDATE users SET gone = CASE WHEN gone IS NULL THEN 1 END WHERE id < 3",
        "BEGIN; UPDATE users SET email = 'spare' WHERE id = 2;"
        " UPDATE users SET email = 'b@x' WHERE id = 4;"
        " UPDATE users SET email = 'd@x' WHERE id = 2; COMMIT",
        "UPDATE users SET id = id + 10",
        "DELETE FROM users WHERE id = 14",
    ]:
        database.run(*statement.split(";"))
        freshet.wait()
        assert_mirrored(database, redis, "users", exclude=["ssn"])
        assert_mirrored(database, redis, "users", "doc:{id}", as_json=True, exclude=["ssn"])
        assert_mirrored(database, redis, "users", "name:{id}", columns=["name"])
        assert_mirrored(
            database, redis, "users", "live:{email}", where="gone IS NULL", exclude=["ssn"]
        )
    assert rebuilds(freshet) == {"users": 1}
    assert "secret" not in freshet.log


def test_composite_text_and_binary_keys_never_collide(database, redis, freshet):
    binary = "bytea" if database.is_postgres else "VARBINARY(8)"
    database.run(f"CREATE TABLE t (a VARCHAR(9), b {binary}, v INT, PRIMARY KEY (a, b))")
    pairs = [("x:y", b"z"), ("x", b"y:z"), ("x%3Ay", b"z"), ("", b""), ("é*[", b"\0\xff\r\n")]
    rows = [(a, b, v) for v, (a, b) in enumerate(pairs)]
    database.execute_many("INSERT INTO t VALUES (%s, %s, %s)", rows[:3])
    freshet.start(keys=[{"table": "t"}, {"table": "t", "key": "tag:{{{a}}}:{b}"}])
    freshet.wait()
    database.execute_many("INSERT INTO t VALUES (%s, %s, %s)", rows[3:])
    freshet.wait()
    assert redis.client.hget("t:x%3Ay:z", "v") == b"0"
    assert redis.client.hget("t:x:y%3Az", "v") == b"1"
    assert redis.client.hget("t:x%253Ay:z", "v") == b"2"
    assert redis.client.hget("tag:{x}:y%3Az", "v") == b"1"
    assert_mirrored(database, redis, "t")

    redis.client.hset(b"t:orphan%3A:\xfe", "v", 9)
    freshet.run("backfill", "t")
    assert_mirrored(database, redis, "t")


@one_database
@pytest.mark.redis_versions(*harness.ALL_REDIS)
@pytest.mark.redis_settings(sanitize_dump_payload="yes")
def test_redis_can_use_the_hashes_at_every_size_and_integer_width(database, redis, freshet):
    database.run("CREATE TABLE t (id BIGINT PRIMARY KEY, body MEDIUMTEXT, tail INT)")
    edges = {
        sign * 2**bits + d for bits in (7, 12, 15, 23, 31) for sign in (1, -1) for d in (-1, 0)
    }
    ids = sorted(edges | {0, -1, 2**63 - 1, -(2**63)})
    sizes = [0, 1, 63, 64, 125, 126, 127, 128, 4095, 4096, 16378, 16379, 70000]
    rows = [(id_, "x" * sizes[i % len(sizes)], i) for i, id_ in enumerate(ids)]
    database.execute_many("INSERT INTO t VALUES (%s, %s, %s)", rows)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    assert_mirrored(database, redis, "t")
    for id_, body, tail in rows:
        assert redis.client.hstrlen(f"t:{id_}", "body") == len(body)
        assert redis.client.hincrby(f"t:{id_}", "tail", 1) == tail + 1


@one_database
def test_a_login_without_restore_or_scripts_still_mirrors(database, redis, freshet):
    rules = "on >pw ~freshet:* ~t:* &freshet:* +@all -@dangerous -@scripting +info"
    redis.client.execute_command("ACL", "SETUSER", "mirror", *rules.split())
    create_items(database, 10)
    freshet.start(redis=redis.url.replace("//", "//mirror:pw@"), keys=[{"table": "t"}])
    freshet.wait()
    database.run("UPDATE t SET note = NULL WHERE id < 5")
    freshet.wait()
    assert_mirrored(database, redis, "t")
    assert redis.client.info("commandstats").get("cmdstat_restore", {"calls": 0})["calls"] == 0


def test_star_takes_tables_as_they_come_and_go(database, redis, freshet):
    create_items(database, 3, "a")
    create_items(database, 3, "own")
    database.run("CREATE TABLE keyless (n INT)")
    freshet.start(keys=[{"table": "*"}, {"table": "own", "key": "mine:{id}"}])
    freshet.wait()
    assert "skipping `keyless`" in freshet.log
    create_items(database, 2, "b")
    database.run("DROP TABLE a")
    freshet.wait()
    assert mapped_keys(redis.client) == {b"b:1", b"b:2", b"mine:1", b"mine:2", b"mine:3"}
    assert rebuilds(freshet) == {"b": 1, "own": 1}


def test_a_named_table_may_go_and_come_back(database, redis, freshet):
    create_items(database, 3)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    database.run("DROP TABLE t")
    freshet.wait()
    assert mapped_keys(redis.client) == set()
    create_items(database, 2)
    freshet.wait()
    assert_mirrored(database, redis, "t")


@one_database
def test_keys_that_were_there_first_need_adopt(database, redis, freshet):
    create_items(database, 3)
    redis.client.mset({"t:2": "theirs", "t:99": "theirs", "t:count": "not a row's key"})
    freshet.configure(keys=[{"table": "t"}])
    assert "adopt: true" in freshet.run("run", expect=2).stderr
    assert redis.client.dbsize() == 3

    freshet.start(keys=[{"table": "t", "adopt": True}])
    freshet.wait()
    assert mapped_keys(redis.client) == {b"t:1", b"t:2", b"t:3", b"t:count"}
    assert redis.client.hget("t:2", "note") == b"row 2"


def test_editing_the_config_touches_only_the_entries_that_changed(database, redis, freshet):
    for table in ("same", "reshaped", "renamed", "removed"):
        create_items(database, 3, table)
    freshet.start(keys=[{"table": t} for t in ("same", "reshaped", "renamed", "removed")])
    freshet.wait()
    freshet.stop()
    database.run("UPDATE same SET n = 5", "DELETE FROM reshaped WHERE id = 1")
    freshet.configure(
        keys=[
            {"table": "same"},
            {"table": "reshaped", "as": "json"},
            {"table": "renamed", "key": "r:{id}"},
        ]
    )
    work = [line.split()[:2] for line in freshet.run("check").stdout.splitlines()[2:]]
    assert work == [
        ["keep", "same:{id}"],
        ["rebuild", "reshaped:{id}"],
        ["build", "r:{id}"],
        ["delete", "removed:{#}"],
        ["delete", "renamed:{#}"],
    ]
    freshet.start()
    freshet.wait()
    assert rebuilds(freshet) == {"same": 0, "reshaped": 1, "renamed": 1}
    assert_mirrored(database, redis, "same")
    assert_mirrored(database, redis, "reshaped", as_json=True)
    assert_mirrored(database, redis, "renamed", "r:{id}")
    assert not redis.client.keys("removed:*") + redis.client.keys("renamed:*")


@one_database
def test_retyping_the_key_leaves_no_key_of_the_old_type(database, redis, freshet):
    database.run(
        "CREATE TABLE t (id VARCHAR(5) PRIMARY KEY)", "INSERT INTO t VALUES ('007'), ('8')"
    )
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    database.run("ALTER TABLE t MODIFY id INT")
    freshet.wait()
    assert mapped_keys(redis.client) == {b"t:7", b"t:8"}


@one_database
def test_on_demand_keys_are_kept_up_but_never_made(database, redis, freshet):
    create_items(database, 3)
    on_demand = {"table": "t", "load": "on_demand"}
    freshet.start(keys=[on_demand, {**on_demand, "key": "j:{id}", "as": "json"}])
    freshet.wait()
    redis.client.hset("t:1", mapping={"id": 1, "n": 0, "note": "row 1"})
    redis.client.expire("t:1", 1000)
    redis.client.set("j:1", "{}", ex=1000)
    database.run("UPDATE t SET n = 7, note = NULL")
    freshet.wait()
    assert mapped_keys(redis.client) == {b"t:1", b"j:1"}
    assert redis.client.hgetall("t:1") == {b"id": b"1", b"n": b"7"}
    assert json.loads(redis.client.get("j:1")) == {"id": 1, "n": 7, "note": None}
    assert min(redis.client.ttl("t:1"), redis.client.ttl("j:1")) > 900


@one_database
def test_a_ttl_has_jitter(database, redis, freshet):
    create_items(database, 200)
    freshet.start(keys=[{"table": "t", "ttl": "1000s"}])
    freshet.wait()
    ttls = {redis.client.ttl(f"t:{id_}") for id_ in range(1, 201)}
    assert len(ttls) > 50
    assert min(ttls) > 800
    assert max(ttls) <= 1000


def test_unchanged_values_come_from_redis_and_not_from_a_rebuild(database, redis, freshet):
    database.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, body TEXT)")
    if database.is_postgres:
        database.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    else:
        database.run("SET SESSION binlog_row_image = MINIMAL")
    body = "REPEAT(CONCAT('\"', n, '\n'), 2000)"
    database.run(f"INSERT INTO t SELECT n, 0, {body} FROM {numbers(database, 50)}")
    freshet.start(keys=[{"table": "t", "as": "json"}])
    freshet.wait()
    freshet.stop()
    # By the time these are read, the database can no longer say what the rows held.
    database.run("UPDATE t SET n = 1", "UPDATE t SET id = id + 100", "UPDATE t SET n = n + 1")
    freshet.start()
    freshet.wait()
    assert_mirrored(database, redis, "t", as_json=True)
    assert redis.client.info("commandstats")["cmdstat_get"]["calls"] >= 100
    assert rebuilds(freshet) == {"t": 0}


def test_pointing_at_another_database_rebuilds(database, redis, freshet, cleanup):
    other = database.server.create_database()
    cleanup.callback(other.drop)
    create_items(database, 3)
    create_items(other, 2)
    for source in (database, other):
        freshet.start(source=source.url, keys=[{"table": "t"}])
        freshet.wait()
        assert_mirrored(source, redis, "t")
        freshet.stop()


@pytest.mark.engines("mariadb", "postgres")
def test_star_copes_with_any_name(database, redis, freshet):
    column = database.server.quote("{a} b}")
    create_items(database, 1, "freshet")
    database.run(
        f"CREATE TABLE odd (n INT, {column} INT, PRIMARY KEY (n, {column}))",
        "INSERT INTO odd VALUES (1, 2)",
    )
    printed = freshet.run("init", "--source", database.url).stdout
    for keys in ([{"table": "*"}], yaml.safe_load(printed)["keys"]):
        freshet.start(keys=keys)
        freshet.wait()
        assert mapped_keys(redis.client) == {b"odd:1:2"}
        assert redis.client.hgetall("odd:1:2") == {b"n": b"1", b"{a} b}": b"2"}
        freshet.stop()
    assert "skipping `freshet`: its keys would be among Freshet's own" in freshet.log
    freshet.start(keys=[{"table": "*"}, {"table": "freshet", "key": "f:{id}"}])
    freshet.wait()
    assert mapped_keys(redis.client) == {b"odd:1:2", b"f:1"}
