"""Write-through: what each command does to the table, and what it replies."""

import contextlib
import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from redis import ResponseError

import harness
from gateway_support import Gateway, encode
from harness import assert_mirrored, eventually

one_engine = pytest.mark.engines("postgres")

PERSON = {"key": "person:{id}", "table": "person", "write": "through"}
DOCUMENT = {**PERSON, "key": "doc:{id}", "as": "json"}


@pytest.fixture
def start(database, freshet, cleanup):
    """start(*keys, **options): a gateway over the table `person`."""
    database.run(
        """CREATE TABLE person (
             id int PRIMARY KEY, name varchar(8) NOT NULL, email varchar(40) UNIQUE,
             age int, balance decimal(8, 2), CONSTRAINT adult CHECK (age >= 18))""",
        "INSERT INTO person VALUES (1, 'Ada', 'ada@x', 36, NULL), (2, 'Bob', 'bob@x', NULL, 1)",
    )
    if database.is_postgres:
        database.execute("ALTER TABLE person REPLICA IDENTITY FULL")
    return lambda *keys, **options: Gateway(freshet, cleanup, keys=list(keys), **options)


def table(database, name="person"):
    return database.query(f"SELECT * FROM {name} ORDER BY 1")


def refused(client, *words):
    with pytest.raises(ResponseError) as caught:
        client.execute_command(*words)
    return str(caught.value)


@pytest.mark.sanitize
def test_hash_commands_write_only_the_columns_that_they_name(start, database, redis):
    client = start(PERSON).connect()
    assert client.hset("person:1", mapping={"age": 37, "balance": "0.1"}) == 1
    assert redis.client.hget("person:1", "age") == b"37", "Redis has it before the reply"
    assert client.hset("person:3", mapping={"id": 3, "name": "Cy"}) == 2
    assert client.hincrbyfloat("person:1", "balance", "0.2") == 0.3
    assert client.hincrby("person:2", "age", 20) == 20
    assert client.hdel("person:2", "email", "email", "balance") == 2
    assert client.hdel("person:4", "email") == 0
    assert [client.hsetnx("person:3", "age", age) for age in (40, 50)] == [1, 0]
    assert table(database) == [
        (1, "Ada", "ada@x", 37, Decimal("0.30")),
        (2, "Bob", None, 20, None),
        (3, "Cy", None, 40, None),
    ]
    assert_mirrored(database, redis, "person")


@pytest.mark.parametrize("mode", ["through", "behind"])
@pytest.mark.redis_settings(appendonly="yes")
def test_random_pipelines_get_the_replies_of_redis(database, redis, freshet, cleanup, mode):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, a bigint, b bigint, c varchar(20))")
    keys = [{"table": "t", "write": mode, "delete": "row"}]
    gateway = Gateway(freshet, cleanup, keys=keys)
    ours, theirs = gateway.wire(), gateway.wire(redis.port)
    theirs.call("SELECT 1")
    chance = random.Random(7)
    for _ in range(12):
        commands = []
        for _ in range(50):
            row, field, n = chance.randrange(6), chance.choice("abc"), chance.randint(-9, 9)
            key, other = f"t:{row}", chance.choice("abc")
            command = chance.choice(
                [
                    f"HSET {key} {field} {n} {other} 5",
                    f"HMSET {key} {field} {n}",
                    f"HSETNX {key} {field} {n}",
                    f"HDEL {key} {field} {other}",
                    f"HINCRBY {key} {field} {n}",
                    f"HINCRBYFLOAT {key} c {n / 2}",
                    f"DEL {key} t:{chance.randrange(6)}",
                    f"HGET {key} {field}",
                ]
            )
            # A row always has its key column, and a plain hash must be given one to match.
            commands += [f"HSET {key} id {row}", command]
        assert list(zip(commands, ours.pipeline(*commands), strict=True)) == list(
            zip(commands, theirs.pipeline(*commands), strict=True)
        )
    assert ours.call("FRESHET.FLUSH") == b"+OK\r\n"
    freshet.wait()
    assert_mirrored(database, redis, "t")
    fields = [f"HMGET t:{row} id a b c" for row in range(6)]
    assert ours.pipeline(*fields) == theirs.pipeline(*fields)


def test_large_batches_count_fields_and_lose_no_warning(database, freshet, cleanup):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, n int, body text, day date)")
    wire = Gateway(freshet, cleanup, keys=[{"table": "t", "write": "through"}]).wire()
    rows = range(100)
    wire.pipeline(*(f"HSET t:{row} id {row}" for row in rows))
    chance, held = random.Random(7), set()
    for _ in range(6):
        counts = {}
        for row in rows:
            fields = {(row, "n"), (row, "body")}
            if chance.random() < 0.6:
                counts[f"HSET t:{row} n {row} body {'x' * 3000}{row}"] = len(fields - held)
                held |= fields
            else:
                field = chance.choice(sorted(fields))
                counts[f"HDEL t:{row} {field[1]}"] = int(field in held)
                held.discard(field)
        assert wire.pipeline(*counts) == [b":%d\r\n" % count for count in counts.values()]
    # MySQL cuts the time off with only a note, in the first of several statements.
    days = [encode("HSET", f"t:{r}", "day", "2024-01-01" + " 10:00:00" * (r == 3)) for r in rows]
    assert [row for row, reply in enumerate(wire.pipeline(*days)) if reply != b":1\r\n"] == [3]


@one_engine
def test_a_write_reads_no_large_value(database, freshet, cleanup):
    database.run(
        "CREATE TABLE t (id text PRIMARY KEY, n int, body text)",
        "INSERT INTO t VALUES ('a', 1, repeat('x', 100000))",
    )
    client = Gateway(freshet, cleanup, keys=[{"table": "t", "write": "through"}]).connect()
    asked = "SELECT query FROM pg_stat_activity WHERE datname = current_database()"
    asked += " AND wait_event_type = 'Lock' AND query ~ 'SELECT'"

    def statement_of(*words):
        with ThreadPoolExecutor(1) as pool:
            with database.session() as holder, holder.transaction():
                holder.query("SELECT 1 FROM t FOR UPDATE")
                reply = pool.submit(client.hset, "t:a", *words)
                found = eventually(lambda: database.query(asked), "the write to wait")
            assert reply.result() == 0
        return found[0][0]

    assert "body" not in statement_of("n", 2)
    client.hset("t:a", "body", "y" * 100_000)
    assert "body" not in statement_of("body", "z")


@one_engine
@pytest.mark.parametrize("timing", ["IMMEDIATE", "DEFERRED"])
@pytest.mark.private_server
def test_no_trigger_makes_a_commit_asynchronous(start, database, timing):
    database.run(
        """CREATE FUNCTION hurry() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN SET synchronous_commit = off; RETURN NULL; END'""",
        f"""CREATE CONSTRAINT TRIGGER hurry AFTER UPDATE ON person INITIALLY {timing}
            FOR EACH ROW EXECUTE FUNCTION hurry()""",
    )
    wire = start(PERSON, max_staleness="200ms").wire()
    # Only a commit that is not asynchronous waits for a standby.
    database.run("ALTER SYSTEM SET synchronous_standby_names = 'absent'", "SELECT pg_reload_conf()")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    sent = []

    def waits():
        sent.append(wire.send("HINCRBY person:1 age 1"))
        return database.query(waiting)

    eventually(waits, "a commit to wait", 10)
    database.run("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
    assert [wire.read() for _ in sent][-1] == b":%d\r\n" % (36 + len(sent))


def test_a_refused_write_names_its_reason_and_changes_nothing(start, database, freshet):
    client = start(PERSON).connect()
    before = table(database)
    assert "adult" in refused(client, "HSET", "person:1", "name", "Eve", "age", 3)
    assert "name" in refused(client, "HSET", "person:9", "age", 30)
    for key in ("person:2", "person:9"):
        reason = refused(client, "HSET", key, "name", "Eve", "email", "ada@x")
        assert "email" in reason
        assert "ada@x" not in reason + freshet.log
    assert "NOT NULL" in refused(client, "HDEL", "person:1", "name")
    assert "did you mean `name`" in refused(client, "HSET", "person:1", "nmae", "x")
    assert "part of the key" in refused(client, "HSET", "person:1", "id", 2)
    assert "part of the key" in refused(client, "HINCRBY", "person:1", "id", 1)
    assert "not an integer" in refused(client, "HINCRBY", "person:1", "name", 1)
    assert "wrong number" in refused(client, "HSET", "person:1", "age", 40, "name")
    assert "WRONGTYPE" in refused(client, "SET", "person:1", "{}")
    assert "cannot write" in refused(client, "LPUSH", "person:1", "x")
    assert table(database) == before


def test_excluded_and_generated_columns_cannot_be_written(database, freshet, cleanup):
    database.run(
        """CREATE TABLE t (id int PRIMARY KEY, n int, secret varchar(9) NOT NULL,
                           twice int GENERATED ALWAYS AS (n * 2) STORED)""",
        "INSERT INTO t (id, secret) VALUES (1, 's')",
    )
    options = {
        "keys": [{"table": "t", "write": "through"}],
        "tables": {"t": {"exclude": ["secret"]}},
    }
    client = Gateway(freshet, cleanup, **options).connect()
    assert "unknown column" in refused(client, "HSET", "t:1", "secret", "x")
    assert "generated" in refused(client, "HSET", "t:1", "twice", 1)
    client.hset("t:1", "n", 4)
    assert client.hget("t:1", "twice") == "8"
    database.execute("ALTER TABLE t ADD COLUMN extra int")
    client.hset("t:1", "extra", 5)
    assert table(database, "t") == [(1, 4, "s", 8, 5)]


@pytest.mark.engines(*harness.DEFAULT_DATABASES, "mysql-8.0", "postgres-18")
def test_a_value_is_stored_whole_or_refused(database, freshet, cleanup):
    types = {
        "small": ("smallint", ["-7"], ["1.5", "1abc", "", "40000", "1;DROP TABLE t"]),
        "money": ("decimal(5, 2)", ["-1.25", "999.99"], ["1.234", "1000", "1e-9", "x"]),
        "word": ("varchar(5)", ["é'\\\"", "', 1", "NULL", ""], ["sixsix", "five5 ", b"\xff"]),
        "day": ("date", ["2024-02-29"], ["2023-02-29", "2024-01-01 10:00:00"]),
        "ratio": ("double precision", ["0.1"], ["1.5x", "1e999"]),
    }
    stamp = ["2024-01-01 10:00:00"], ["2024-01-01 10:00:00.5"]
    raw = [bytes(range(256)), b""], []
    if database.is_postgres:
        database.execute("CREATE DOMAIN cents AS numeric(5, 2)")
        types |= {
            "moment": ("timestamp(0)", stamp[0], [*stamp[1], "2024-01-01 10:00:00+02"]),
            "raw": ("bytea", *raw),
            "price": ("cents", ["1.25"], ["1.255"]),
            "tags": ("text[]", ['{a,"b c"}'], ["{a"]),
            "flag": ("boolean", ["t", "f"], ["maybe"]),
            "body": ("jsonb", ['{"a": 1}'], ["{", b"a\0"]),
        }
    else:
        types |= {
            "moment": ("datetime", *stamp),
            "raw": ("blob", *raw),
            "latin": ("varchar(5) CHARACTER SET latin1", ["é"], ["漢"]),
            "size": ("enum('s', 'm')", ["m"], ["1", "xl"]),
            "bits": ("bit(64)", [str(2**64 - 1), "5"], ["-1"]),
            "body": ("json", ['{"a": 1}'], ["{"]),
        }
    columns = ", ".join(f"{name} {sql}" for name, (sql, _, _) in types.items())
    database.execute(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    gateway = Gateway(freshet, cleanup, keys=[{"table": "t", "write": "through"}])
    client, wire = gateway.connect(decode_responses=False), gateway.wire()
    for name, (_, good, bad) in types.items():
        # Several rows at once, so that the values meet in one statement.
        values = [each if isinstance(each, bytes) else each.encode() for each in good]
        for shift in (0, 1):
            rows = {row: values[(row + shift) % len(values)] for row in range(4)}
            replies = wire.pipeline(*(encode("HSET", f"t:{r}", name, v) for r, v in rows.items()))
            assert all(reply.startswith(b":") for reply in replies), (name, replies)
            assert {row: client.hget(f"t:{row}", name) for row in rows} == rows
        for value in bad:
            for key in ("t:1", "t:9"):
                assert wire.call(encode("HSET", key, name, value)).startswith(b"-ERR"), value
    assert database.scalar("SELECT count(*) FROM t") == 4


def test_an_alias_never_writes_another_row(database, freshet, cleanup):
    if database.is_postgres:
        database.execute("CREATE EXTENSION citext")
    text = "citext" if database.is_postgres else "varchar(9)"
    database.run(
        f"CREATE TABLE u (name {text} PRIMARY KEY, n int)",
        "CREATE TABLE d (day date PRIMARY KEY, n int)",
        "CREATE TABLE i (id int PRIMARY KEY, n int)",
        "INSERT INTO u VALUES ('Bob', 1)",
        "INSERT INTO i VALUES (1, 1)",
    )
    keys = [{"table": name, "write": "through", "delete": "row"} for name in "udi"]
    client = Gateway(freshet, cleanup, keys=keys).connect()
    refused(client, "HSET", "u:bob", "n", 2)
    assert (client.hdel("u:bob", "n"), client.delete("u:BOB")) == (0, 0)
    assert "another key" in refused(client, "HSET", "d:2024-1-1", "n", 2)
    for key in ("i:1abc", "i:01"):
        client.hset(key, "n", 2)  # No row has such a key, so it is an ordinary one.
    assert (table(database, "u"), table(database, "d")) == ([("Bob", 1)], [])
    assert table(database, "i") == [(1, 1)]
    assert client.hset("u:o'b\\%", "n", 3) == client.hset("d:2024-01-01", "n", 3) == 1
    assert client.hincrby("u:o'b\\%", "n") == 4


def test_keys_by_a_unique_index_and_of_several_columns(start, database, redis):
    database.execute("CREATE TABLE pair (a int, b varchar(9), n int, PRIMARY KEY (a, b))")
    by_email = {**PERSON, "key": "email:{email}", "delete": "row"}
    gateway = start(PERSON, by_email, {"table": "pair", "write": "through", "delete": "row"})
    replies = gateway.wire().pipeline(
        "HSET email:ada@x age 40",
        "HSET person:1 email new@x",
        "HINCRBY email:new@x age 1",
        "HSET email:cy@x id 3 name Cy",
        "HSET email:cy@x id 4",
        "DEL email:bob@x email:ada@x",
        *(f"HINCRBY pair:{a}:{b} n {a}" for _ in range(2) for a in (1, 2) for b in "xy"),
        "DEL pair:1:x pair:2:y",
    )
    assert [int(reply[1:]) for reply in replies] == [0, 0, 41, 2, 0, 1, 1, 1, 2, 2, 2, 2, 4, 4, 2]
    assert table(database) == [(1, "Ada", "new@x", 41, None), (4, "Cy", "cy@x", None, None)]
    assert table(database, "pair") == [(1, "y", 2), (2, "x", 4)]
    assert_mirrored(database, redis, "person")


def test_where_bounds_what_a_key_can_write(start, database):
    adults = {**PERSON, "where": {"age": 36}, "delete": "row"}
    client = start(
        adults, {**PERSON, "key": "mail:{id}", "where": {"email": ["a@x", "b@x"]}}
    ).connect()
    assert "outside" in refused(client, "HSET", "person:2", "name", "Eve")
    assert (client.hdel("person:2", "email"), client.delete("person:2")) == (0, 0)
    assert "outside" in refused(client, "HSET", "person:3", "name", "Cy", "age", 50)
    assert "outside" in refused(client, "HSET", "mail:3", "name", "Cy")
    assert client.hset("person:3", "name", "Cy") == 1
    assert client.hincrby("person:1", "age") == 37
    assert not client.exists("person:1")
    assert [(row[1], row[3]) for row in table(database)] == [("Ada", 37), ("Bob", None), ("Cy", 36)]


def test_set_writes_the_members_of_a_json_object(start, database):
    gateway = start(DOCUMENT)
    client = gateway.connect()
    ada = json.loads(client.get("doc:1"))
    assert client.set("doc:1", json.dumps({**ada, "age": 37}))
    assert json.loads(client.set("doc:1", '{"email": null}', get=True)) == {**ada, "age": 37}
    assert client.set("doc:1", '{"age": 99}', nx=True) is None
    assert client.set("doc:3", '{"name": "Cy"}', xx=True) is None
    assert [client.setnx("doc:3", '{"name": "Cy"}') for _ in range(2)] == [True, False]
    assert client.mset({"doc:2": '{"balance": 2.5}', "doc:3": '{"age": 20}'})
    assert "adult" in refused(client, "MSET", "doc:2", '{"age": 50}', "doc:3", '{"age": 1}')
    assert "same way" in refused(client, "MSET", "doc:2", "{}", "plain", "x")
    assert "does not expire" in refused(client, "SET", "doc:1", "{}", "EX", 5)
    assert "JSON object" in refused(client, "SET", "doc:1", "[1]")
    assert "unknown column" in refused(client, "SET", "doc:1", '{"x": 1}')
    wire = gateway.wire()
    assert wire.pipeline("HELLO 3", "SET doc:1 {} NX")[1] == b"_\r\n"
    assert table(database) == [
        (1, "Ada", None, 37, None),
        (2, "Bob", "bob@x", None, Decimal("2.50")),
        (3, "Cy", None, 20, None),
    ]


@pytest.mark.sanitize
def test_multi_is_one_sql_transaction(start, database):
    database.execute(
        """CREATE TABLE pet (id int PRIMARY KEY, owner int,
                             FOREIGN KEY (owner) REFERENCES person (id))"""
    )
    pet = {"table": "pet", "write": "through", "delete": "row"}
    wire = start({**PERSON, "delete": "row"}, pet).wire()

    def block(*commands):
        return wire.pipeline("MULTI", *commands, "EXEC")[-1]

    family = "HSET pet:1 owner 1", "HMSET person:3 name Cy", "HSET pet:2 owner 3"
    assert block(*family, "HINCRBY person:1 age 1") == b"*4\r\n:1\r\n+OK\r\n:1\r\n:37\r\n"
    before = table(database), table(database, "pet")
    assert b"adult" in block("DEL pet:1", "HSET person:1 age 1", "HSET person:1 age 40")
    for stranger in ("SET plain 1", "HGET person:1 age", "EXPIRE person:1 5"):
        assert block("DEL pet:1", stranger).startswith(b"-EXECABORT")
    wire.call("WATCH plain")
    assert b"WATCH" in block("DEL pet:1")
    script = "return redis.call('HSET', KEYS[1], 'age', 50)"
    assert wire.call(encode("EVAL", script, 1, "person:1")).startswith(b"-ERR")
    assert (table(database), table(database, "pet")) == before
    assert wire.call("EXISTS plain") == b":0\r\n"
    assert block("DEL pet:2", "DEL person:3") == b"*2\r\n:1\r\n:1\r\n"


@pytest.mark.threads
def test_concurrent_writes_share_commits_and_a_bad_one_fails_alone(start, database):
    gateway = start(PERSON)

    def work(number):
        rows = range(100 * number, 100 * number + 100)
        commands = [f"HSET person:{row} name n age {5 if row % 50 == 7 else 20}" for row in rows]
        replies = gateway.wire().pipeline(*commands, *["HINCRBY person:1 age 1"] * 20)
        assert [reply[:1] for reply in replies[:100]] == [
            b"-" if row % 50 == 7 else b":" for row in rows
        ]
        return [int(reply[1:]) for reply in replies[100:]]

    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(work, range(1, 9)))
    assert all(each == sorted(each) for each in counts)
    assert sorted(count for each in counts for count in each) == list(range(37, 197))
    assert database.scalar("SELECT count(*) FROM person") == 2 + 8 * 98
    if database.is_postgres:
        assert database.scalar("SELECT count(DISTINCT xmin::text) FROM person") < 200


@pytest.mark.threads
def test_a_locked_row_holds_up_only_its_own_client(start, database):
    gateway = start(PERSON)
    blocked, other = gateway.wire(), gateway.connect()
    with database.session() as holder, holder.transaction():
        holder.execute("UPDATE person SET age = 50 WHERE id = 1")
        blocked.send("HINCRBY person:1 age 1", "HSET person:2 name Last")
        assert [other.hincrby("person:2", "age", 20) for _ in range(5)][-1] == 100
        other.hset("person:2", "name", "First")
    assert [blocked.read(), blocked.read()] == [b":51\r\n", b":0\r\n"]
    assert other.hget("person:2", "name") == "Last"


@one_engine
def test_blocked_clients_share_four_connections(start, database):
    gateway = start(PERSON)
    wires = [gateway.wire() for _ in range(12)]
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    waiting += " AND datname = current_database()"
    seen = set()
    with database.session() as holder, holder.transaction():
        holder.execute("UPDATE person SET age = 50 WHERE id = 1")
        for wire in wires:
            wire.send("HINCRBY person:1 age 1")
        assert gateway.wire().call("HINCRBY person:2 age 20") == b":20\r\n"
        eventually(lambda: seen.update(database.query(waiting)) or len(seen) >= 3, "waits")
    assert sorted(wire.read() for wire in wires) == [b":%d\r\n" % n for n in range(51, 63)]
    assert len(seen) <= 4


@one_engine
def test_writes_go_on_while_their_table_changes(start, database):
    wire = start(PERSON).wire()
    for age, kind in enumerate(["bigint", "numeric", "int"], 40):
        database.execute(f"ALTER TABLE person ALTER age TYPE {kind}")
        for _ in range(3):
            assert wire.call(f"HSET person:1 age {age}") == b":0\r\n"
            assert wire.call("HINCRBY person:1 age 1") == b":%d\r\n" % (age + 1)


@pytest.mark.slow
def test_a_row_that_stays_locked_is_given_up(start, database):
    wire = start(PERSON).wire()
    with database.session() as holder, holder.transaction():
        holder.execute("UPDATE person SET age = 50 WHERE id = 1")
        assert wire.call("HINCRBY person:1 age 1").startswith(b"-TRYAGAIN nothing was written")
    assert wire.call("HINCRBY person:1 age 1") == b":51\r\n"


def test_deadlocks_with_sql_are_retried(start, database):
    wire = start(PERSON).wire()
    done = threading.Event()

    def contend():
        committed = 0
        with database.session() as session:
            while not done.is_set():
                with contextlib.suppress(*harness.SqlError), session.transaction():
                    for row in (2, 1):
                        session.execute(f"UPDATE person SET name = 'x' WHERE id = {row}")
                    committed += 1
        return committed

    with ThreadPoolExecutor(1) as pool:
        rival = pool.submit(contend)
        try:
            for _ in range(10):
                both = "HINCRBY person:1 age 1", "HINCRBYFLOAT person:2 balance 1"
                assert wire.pipeline("MULTI", *both, "EXEC")[-1].startswith(b"*2")
        finally:
            done.set()
        assert rival.result() > 0
    assert [(row[3], row[4]) for row in table(database)] == [(46, None), (None, 11)]


@one_engine
def test_a_commit_whose_connection_is_lost_is_unknown_and_not_repeated(start, database, new_proxy):
    database.run(
        """CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN SET LOCAL lock_timeout = 0; PERFORM pg_advisory_xact_lock(1); RETURN NULL; END'
        """,
        """CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON person INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION gate()""",
    )
    proxy = new_proxy(database.server.port)
    wire = start(PERSON, source=database.url_for(port=proxy.port)).wire()
    assert wire.call("HINCRBY person:1 age 1") == b":37\r\n"
    proxy.cut()
    assert wire.call("HINCRBY person:1 age 1") == b":38\r\n", "an idle connection is made again"

    database.execute("SELECT pg_advisory_lock(1)")
    wire.send("HINCRBY person:1 age 1")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE query ~ 'COMMIT' AND wait_event = 'advisory'"
    eventually(lambda: database.query(waiting), "the commit to begin")
    proxy.cut()
    assert b"may or may not have been committed" in wire.read()
    database.execute("SELECT pg_advisory_unlock(1)")
    assert wire.call("HINCRBY person:1 age 1") == b":40\r\n"

    proxy.cut(new_too=True)
    assert b"nothing was written" in wire.call("HINCRBY person:1 age 1")


@one_engine
def test_a_write_is_read_back_while_redis_is_down(start, redis):
    client = start(PERSON, max_staleness="300ms", near_cache="1MB").connect()
    assert client.hincrby("person:1", "age") == 37
    assert client.hget("person:1", "age") == "37"
    redis.kill()
    assert client.hincrby("person:1", "age") == 38
    assert client.hget("person:1", "age") == "38"


@one_engine
def test_acls_hold(start, database, redis):
    gateway = start({**PERSON, "delete": "row"})
    rules = ["on", ">pw", "+@all", "-del", "~person:1", "%R~person:2"]
    redis.client.execute_command("ACL", "SETUSER", "app", *rules)
    wire = gateway.wire()
    wire.call("AUTH app pw")
    before = table(database)
    for command in ("HSET person:2 age 50", "HSET person:2 nope 1", "DEL person:1"):
        assert wire.call(command).startswith(b"-NOPERM")
    assert wire.pipeline("MULTI", "HSET person:2 age 50", "EXEC")[-1].startswith(b"-EXECABORT")
    assert table(database) == before
    assert wire.call("HINCRBY person:1 age 1") == b":37\r\n"


@pytest.mark.redis_settings(appendonly="yes")
def test_check_prints_the_grants_that_writes_need(start, database, freshet):
    user = f"writer_{database.name}"
    if database.is_postgres:
        database.execute(f"CREATE ROLE {user} LOGIN REPLICATION PASSWORD 'pw'")
        database.run(f"GRANT SELECT ON person TO {user}", "CREATE PUBLICATION p FOR TABLE person")
        source = {"url": database.url_for(user, "pw"), "publication": "p"}
    else:
        database.execute(f"CREATE USER {user} IDENTIFIED BY 'pw'")
        database.execute(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}")
        database.execute(f"GRANT SELECT ON person TO {user}")
        source = database.url_for(user, "pw")
    keys = [{**PERSON, "delete": "row"}, {**PERSON, "key": "later:{id}", "write": "behind"}]
    freshet.configure(keys=keys, source=source)
    grants = re.findall(r"fix: (GRANT .*;)", freshet.run("check", expect=2).stdout)
    assert "INSERT, UPDATE, DELETE ON" in grants[0]
    database.run(*grants)
    freshet.run("check")

    wire = start(*keys, source=source).wire()
    replies = wire.pipeline("HSET later:3 name Cy", "DEL person:2", "FRESHET.FLUSH")
    assert replies == [b":1\r\n", b":1\r\n", b"+OK\r\n"]
    freshet.stop()
    freshet.run("uninstall", "--yes")
