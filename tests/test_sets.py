"""Sets and sorted sets: a member moves when its row does."""

from collections import defaultdict

import pytest

from gateway_support import Gateway, encode
from workload import mapped_keys, numbers, rebuilds, writing

one_database = pytest.mark.engines("mariadb")

ROWS = 60
SETS = [
    {"key": "team:{team}", "table": "players", "as": "set", "member": "{id}"},
    {"key": "board", "table": "players", "as": "zset", "score": "points", "where": {"active": 1}},
]


def create_players(database):
    database.run(
        "CREATE TABLE players (id INT PRIMARY KEY, team VARCHAR(9), points DECIMAL(8, 2),"
        " active INT)",
        f"INSERT INTO players SELECT n, CONCAT('t', MOD(n, 4)), n / 4.0, 1"
        f" FROM {numbers(database, ROWS)}",
    )
    if database.is_postgres:
        database.execute("ALTER TABLE players REPLICA IDENTITY FULL")


def expected_sets(database):
    sets = defaultdict(dict)
    for id_, team, points, active in database.query("SELECT * FROM players"):
        if team is not None:
            sets[f"team:{team}".encode()][b"%d" % id_] = None
        if active == 1 and points is not None:
            sets[b"board"][b"%d" % id_] = float(points)
    return sets


def stored_sets(redis):
    client = redis.client
    return {
        key: dict(client.zrange(key, 0, -1, withscores=True))
        if key == b"board"
        else dict.fromkeys(client.smembers(key))
        for key in mapped_keys(client)
    }


def player_churn(session, rng):
    row, other = rng.randint(1, ROWS), rng.randint(1, ROWS + 9)
    session.execute(
        rng.choice(
            [
                f"UPDATE players SET team = NULLIF('t{other % 6}', 't5') WHERE id = {row}",
                f"UPDATE players SET points = points - 1.25 WHERE id BETWEEN {row} AND {row + 5}",
                f"UPDATE players SET active = 1 - active WHERE id = {row}",
                f"UPDATE players SET id = {other} WHERE id = {row}",
                f"DELETE FROM players WHERE id = {row}",
                f"INSERT INTO players VALUES ({row}, 't0', NULLIF({other % 5}, 0), 1)",
            ]
        )
    )


@pytest.mark.sanitize
def test_members_follow_random_writes_across_kills(database, redis, freshet):
    create_players(database)
    with writing(database, player_churn, seed=3):
        for _ in range(3):
            freshet.start(keys=SETS)
            freshet.wait()
            assert "no drift" in freshet.run("verify").stdout
            freshet.kill()
    freshet.start()
    freshet.wait()
    assert stored_sets(redis) == expected_sets(database)
    assert rebuilds(freshet) == {"players": 0}

    database.run("TRUNCATE TABLE players", "INSERT INTO players VALUES (1, 't1', 2, 1)")
    freshet.wait()
    assert stored_sets(redis) == {b"team:t1": {b"1": None}, b"board": {b"1": 2.0}}


@one_database
def test_a_member_is_never_in_two_sets_or_in_none(database, redis, freshet):
    create_players(database)
    freshet.start(keys=SETS)
    freshet.wait()

    def transfer(session, rng):
        session.execute(f"UPDATE players SET team = CONCAT('t', MOD(id + {rng.randint(0, 3)}, 4))")

    with writing(database, transfer):
        for _ in range(300):
            with redis.client.pipeline() as snapshot:
                for team in range(4):
                    snapshot.scard(f"team:t{team}")
                assert sum(snapshot.execute()) == ROWS


@one_database
def test_verify_finds_and_repairs_each_kind_of_drift(database, redis, freshet):
    create_players(database)
    freshet.start(keys=SETS)
    freshet.wait()
    redis.client.srem("team:t1", 1)
    redis.client.sadd("team:t1", 2)
    redis.client.sadd("team:nobody", "x")
    redis.client.zadd("board", {"3": 99})
    assert "1 missing, 2 extra, 1 different" in freshet.run("verify", expect=1).stdout
    freshet.run("verify", "--repair")
    assert stored_sets(redis) == expected_sets(database)


def test_a_time_scores_as_seconds(database, redis, freshet):
    kind = "timestamp(3)" if database.is_postgres else "DATETIME(3)"
    database.run(
        f"CREATE TABLE posts (id INT PRIMARY KEY, at {kind})",
        "INSERT INTO posts VALUES (1, '2001-09-09 01:46:40.250'), (2, '1969-12-31 23:59:59')",
    )
    freshet.start(keys=[{"key": "board", "table": "posts", "as": "zset", "score": "at"}])
    freshet.wait()
    assert stored_sets(redis) == {b"board": {b"1": 1_000_000_000.25, b"2": -1.0}}


@one_database
def test_the_gateway_reads_sets_strongly_and_refuses_to_write_them(
    database, redis, freshet, cleanup
):
    create_players(database)
    gateway = Gateway(freshet, cleanup, keys=SETS)
    client = gateway.connect()
    client.execute_command("FRESHET.CONSISTENCY", "strong")
    for round_ in range(20):
        database.execute(f"UPDATE players SET team = 'r{round_}', points = 99 WHERE id = 7")
        assert client.smembers(f"team:r{round_}") == {"7"}
    assert client.zrevrange("board", 0, 0) == ["7"]
    assert gateway.wire().call("SADD team:t1 999").startswith(b"-")

    members = client.smembers("team:t1")
    client.delete("team:t1")
    assert client.smembers("team:t1") == members
    freshet.wait()
    assert stored_sets(redis) == expected_sets(database)


@one_database
def test_a_key_that_changes_shape_is_rebuilt(database, redis, freshet):
    create_players(database)
    for shape in [{"as": "set"}, {"as": "zset", "score": "points"}, {"as": "set"}]:
        freshet.start(keys=[{"key": "board", "table": "players", **shape}])
        freshet.wait()
        assert redis.client.type("board") == shape["as"].encode()
        assert "no drift" in freshet.run("verify").stdout
        freshet.stop()


@pytest.mark.engines("postgres")
def test_postgres_is_asked_for_old_values_only_where_a_set_needs_them(database, freshet):
    database.execute("CREATE TABLE players (id INT PRIMARY KEY, team TEXT, points INT, active INT)")
    freshet.configure(keys=SETS[1:])
    freshet.run("check")
    freshet.configure(keys=SETS)
    assert "REPLICA IDENTITY FULL" in freshet.run("check", expect=2).stdout


@one_database
def test_a_strong_read_of_a_set_waits_out_a_schema_change(database, freshet, cleanup):
    create_players(database)
    client = Gateway(freshet, cleanup, keys=SETS, consistency="strong").connect()
    for number in range(5):
        database.execute(f"ALTER TABLE players ADD COLUMN extra{number} INT")
        assert client.zcard("board") == ROWS


@one_database
def test_a_set_is_read_whole_while_redis_is_flushed(database, redis, freshet, cleanup):
    create_players(database)
    gateway = Gateway(freshet, cleanup, keys=SETS, max_staleness="400ms")
    plain, staged = gateway.wire(), gateway.wire()
    count = encode("EVAL", "return redis.call('ZCARD', KEYS[1])", 1, "board")
    for _ in range(3):
        plain.send(*["ZCARD board"] * 300)
        staged.send(*[count] * 30)
        redis.client.flushall()
        plain.send("ZCARD board")
        replies = [plain.read() for _ in range(301)] + [staged.read() for _ in range(30)]
        assert set(replies) == {b":%d\r\n" % ROWS}


@one_database
def test_deleting_a_set_repairs_it_and_never_shows_it_empty(database, redis, freshet, cleanup):
    create_players(database)
    wire = Gateway(freshet, cleanup, keys=SETS).wire()
    redis.client.sadd("team:t1", "stray")
    redis.client.set("plain", "v")
    freshet.run("pause")
    assert wire.call("DEL team:t1 plain team:t1 team:none none") == b":2\r\n"
    assert (redis.client.exists("plain"), redis.client.exists("team:t1")) == (0, 1)
    assert wire.call("UNLINK board") == b":1\r\n"
    assert b"outside MULTI" in wire.pipeline("MULTI", "DEL board", "EXEC")[2]
    assert redis.client.zcard("board") == ROWS
    freshet.run("resume")
    assert wire.call("SISMEMBER team:t1 stray") == b":0\r\n"
    assert stored_sets(redis) == expected_sets(database)

    redis.client.execute_command("ACL SETUSER app on nopass ~plain +@all")
    assert wire.pipeline("AUTH app any", "DEL board")[1].startswith(b"-NOPERM")
