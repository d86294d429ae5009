"""The limits that the docs state, from just below and just above, with a cap on memory."""

import resource
import subprocess
from pathlib import Path

import pytest

from harness import assert_mirrored, eventually
from harness.freshet import BINARY
from workload import create_items, mapped_keys, numbers, pipeline, rebuilds

MB = 1 << 20
# The stacks of threads count towards the cap, used or not.
IDLE = 200 * MB

one_database = pytest.mark.engines("mariadb")


def check(freshet, *config, **options):
    """What `freshet check` says, in 5 s of CPU and 1 GB."""
    freshet.configure(*config, **options)
    capped = ["prlimit", "--cpu=5", f"--data={1024 * MB}", BINARY, "check"]
    done = subprocess.run(capped, cwd=freshet.folder, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 2), done.stderr
    return "fine" if done.returncode == 0 else done.stdout + done.stderr


def cap(freshet, megabytes):
    limits = (IDLE + megabytes * MB, resource.RLIM_INFINITY)
    resource.prlimit(freshet.process.pid, resource.RLIMIT_DATA, limits)


def start_capped(freshet, megabytes, **options):
    freshet.start(options)
    cap(freshet, megabytes)
    freshet.wait(60)


def embeds(depth):
    entry = {"table": "t", "match": {"id": "id"}}
    return {"e": {**entry, "embed": embeds(depth - 1)} if depth > 1 else entry}


@one_database
def test_the_limits_of_a_config(database, freshet):
    create_items(database, 1)
    for at_limit, past_it, cause in [
        ({"name": "n" * 32}, {"name": "n" * 33}, "1 to 32 letters"),
        (
            {"keys": [{"table": "t", "key": "k" * 1020 + "{id}"}]},
            {"keys": [{"table": "t", "key": "k" * 1021 + "{id}"}]},
            "longer than 1,024 bytes",
        ),
        (
            {"keys": [{"table": "t", "embed": embeds(8)}]},
            {"keys": [{"table": "t", "embed": embeds(9)}]},
            "nest more than 8 deep",
        ),
    ]:
        assert check(freshet, at_limit) == "fine"
        refusal = check(freshet, past_it)
        assert cause in refusal
        assert "fix: " in refusal


@one_database
@pytest.mark.slow
def test_a_config_of_2_mb_or_a_million_values(database, freshet):
    create_items(database, 1)
    assert check(freshet, f"keys: [{{table: t, where: {{n: [{'1,' * 990_000}]}}}}]") == "fine"
    aliases = f"keys: [&a {{table: t, where: {{n: [{'1,' * 1000}]}}}}, {'*a,' * 1000}]"
    assert "1,000,000" in check(freshet, aliases)


@pytest.mark.engines("mariadb", "postgres")
def test_a_transaction_of_16384_rows_lands_in_one_step(database, redis, freshet):
    create_items(database, 1)
    start_capped(freshet, 64, keys=[{"table": "t"}])
    sizes = set()
    database.execute(f"INSERT INTO t SELECT n + 1, 0, 'new' FROM {numbers(database, 16_384)}")

    def landed():
        sizes.update(redis.client.dbsize() - 2 for _ in range(100))
        return 16_384 in sizes

    eventually(landed, "the transaction")
    assert sizes <= {0, 16_384}


@one_database
@pytest.mark.slow
@pytest.mark.parametrize(("rows", "passes"), [(100_000, 1), (100_001, 2)])
def test_a_cascade_past_100000_rows_rebuilds_its_table(database, redis, freshet, rows, passes):
    create_items(database, 1, "parent")
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, p INT, "
        "FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)",
        f"INSERT INTO t SELECT n, 1 FROM {numbers(database, rows)}",
    )
    start_capped(freshet, 128, keys=[{"table": "t"}])
    database.execute("DELETE FROM parent")
    freshet.wait(60)
    assert mapped_keys(redis.client) == set()
    assert rebuilds(freshet)["t"] == passes


@pytest.fixture
def wide(database):
    """The table `t`, on a server that takes rows of 1 GB."""
    text = "TEXT" if database.is_postgres else "LONGTEXT"
    database.execute(f"CREATE TABLE t (id INT PRIMARY KEY, a {text}, b {text})")
    if not database.is_postgres:
        database.execute(f"SET GLOBAL max_allowed_packet = {1024 * MB}")
        database.close()
    return database


def huge(test):
    server = pytest.mark.private_server()
    return pytest.mark.slow(server(pytest.mark.engines("mariadb", "postgres")(test)))


def cure_of(freshet, cause):
    def stalled():
        error = pipeline(freshet)["error"]
        return error["cure"] if error and cause in error["cause"] else None

    return eventually(stalled, "the refusal", 60)


@one_database
def test_a_lack_of_memory_stalls_the_pipeline_until_there_is_more(database, redis, freshet):
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, a LONGTEXT)")
    freshet.start(keys=[{"table": "t"}, {"table": "t", "key": "j:{id}", "as": "json"}])
    freshet.wait()
    status = Path(f"/proc/{freshet.process.pid}/status").read_text()
    cap(freshet, (int(status.split("VmData:")[1].split()[0]) >> 10) + 16 - IDLE // MB)
    database.execute(f"INSERT INTO t VALUES (1, REPEAT('x', {20 * MB}))")
    assert "largest row" in cure_of(freshet, "not enough memory")
    # Each new session runs well until it has read that row again.
    eventually(lambda: {pipeline(freshet)["state"] for _ in range(30)} == {"stalled"}, timeout=5)
    cap(freshet, 256)
    freshet.wait()
    assert pipeline(freshet)["state"] == "streaming"
    assert_mirrored(database, redis, "t")
    assert redis.client.get("j:1") == b'{"id":1,"a":"%s"}' % (b"x" * 20 * MB)


@huge
def test_a_value_of_512_mb(wide, redis, freshet):
    shape, most = ("json", 7 * 512) if wide.is_postgres else ("hash", 4 * 512)

    def size():
        if shape == "hash":
            return redis.client.hstrlen("t:1", "a")
        return redis.client.strlen("t:1") - len('{"a":""}')

    start_capped(freshet, most, keys=[{"table": "t", "columns": ["a"], "as": shape}])
    wide.execute(f"INSERT INTO t VALUES (1, REPEAT('x', {511 * MB}), NULL)")
    freshet.wait(60)
    assert size() == 511 * MB
    redis.client.flushall()
    freshet.wait(60)
    assert size() == 511 * MB

    wide.execute(f"INSERT INTO t VALUES (2, REPEAT('x', {513 * MB}), NULL)")
    assert "`columns`" in cure_of(freshet, "512 MB")
    freshet.stop()
    start_capped(freshet, most, keys=[{"table": "t", "columns": ["id"], "as": shape}])
    assert mapped_keys(redis.client) == {b"t:1", b"t:2"}


@pytest.mark.slow
@pytest.mark.private_server()
@one_database
def test_a_row_of_1_gb(wide, redis, freshet):
    start_capped(freshet, 3 * 1024, keys=[{"table": "t", "columns": ["id"]}])
    wide.execute(f"INSERT INTO t VALUES (1, REPEAT('x', {510 * MB}), REPEAT('y', {510 * MB}))")
    freshet.wait(60)
    assert redis.client.hgetall("t:1") == {b"id": b"1"}


@huge
def test_a_transaction_of_1_gb_lands_in_parts_of_256_mb(wide, redis, freshet):
    start_capped(freshet, 600, keys=[{"table": "t"}])
    sizes = set()

    def insert(first, rows):
        values = f"n + {first}, REPEAT('x', {MB}), NULL"
        wide.execute(f"INSERT INTO t SELECT {values} FROM {numbers(wide, rows)}")
        sizes.clear()

        def landed():
            sizes.add(redis.client.dbsize() - 1)
            return first + rows in sizes

        eventually(landed, "the transaction", 120)
        return sizes - {first, first + rows}

    assert insert(0, 250) == set()
    assert insert(250, 1024) != set()
    assert redis.client.hstrlen("t:1274", "a") == MB
    assert rebuilds(freshet) == {"t": 1}
