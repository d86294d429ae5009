"""Random writes whose log entries leave values out, into entries of every kind at once."""

import pytest

from harness import assert_mirrored
from workload import writing

KEYS = [
    {"table": "t", "as": "json"},
    {"table": "t", "key": "part:{id}", "columns": ["n", "body"], "where": {"state": "fresh"}},
]
BY_CODE = {"table": "t", "key": "code:{code}"}


def step(session, rng):
    one, other = rng.randint(1, 40), rng.randint(1, 40)
    statements = [
        f"INSERT INTO t (id, code, body) VALUES ({one}, {other}, REPEAT('{other}', 3000))",
        f"UPDATE t SET n = n + 1 WHERE id BETWEEN {one} AND {other}",
        f"UPDATE t SET n = n + 1, state = '{rng.choice(['fresh', 'old'])}' WHERE id = {one}",
        f"UPDATE t SET id = {other} WHERE id = {one}",
        f"UPDATE t SET code = {other} WHERE id = {one}",
        f"UPDATE t SET doc = '{rng.choice(['null', '[1]'])}' WHERE id = {one}",
        f"DELETE FROM t WHERE id = {one}",
    ]
    if session.server.engine != "postgres":
        image = rng.choice(["MINIMAL", "MINIMAL", "NOBLOB", "FULL"])
        statements.append(f"SET SESSION binlog_row_image = {image}")
    session.execute(rng.choice(statements))


@pytest.mark.sanitize
@pytest.mark.parametrize("seed", [1])
def test_holes_are_filled_through_backfills_kills_and_verifies(database, redis, freshet, seed):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE, n INT DEFAULT 0, body TEXT,"
        " state VARCHAR(9) DEFAULT 'fresh', doc JSON,"
        " size INT GENERATED ALWAYS AS (n + LENGTH(body)) STORED)"
    )
    if database.is_postgres:
        database.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    # On PostgreSQL a key by `code` would need whole old rows, which leave no holes.
    keys = KEYS if database.is_postgres else [*KEYS, BY_CODE]
    freshet.start(keys=keys)
    for round_, command in enumerate([("wait",), ("backfill", "t"), ("verify",)] * 2):
        with writing(database, step, seed=100 * seed + round_):
            freshet.run(*command)
            if round_ >= 3:
                freshet.kill()
                freshet.start()
        freshet.wait()
        assert_mirrored(database, redis, "t", as_json=True)
        assert_mirrored(
            database, redis, "t", "part:{id}", columns=["n", "body"], where="state = 'fresh'"
        )
        if BY_CODE in keys:
            assert_mirrored(database, redis, "t", "code:{code}")
