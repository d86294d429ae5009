"""Foreign-key actions, which MySQL and MariaDB run without logging the child rows."""

import random

import pytest

import harness
from harness import SqlError, assert_mirrored, eventually
from workload import numbers, rebuilds, writing

pytestmark = pytest.mark.engines("mariadb", "mysql-8.4")

SCHEMA = [
    "CREATE TABLE site (code VARCHAR(8) PRIMARY KEY)",
    "CREATE TABLE shelf (id INT PRIMARY KEY, site VARCHAR(8), label INT UNIQUE,"
    " FOREIGN KEY (site) REFERENCES site (code) ON DELETE CASCADE ON UPDATE CASCADE)",
    "CREATE TABLE item (id INT PRIMARY KEY, shelf INT, label INT, parent INT,"
    " note VARCHAR(9) DEFAULT 'fresh', twice INT AS (id * 2) VIRTUAL,"
    " FOREIGN KEY (shelf) REFERENCES shelf (id) ON DELETE CASCADE ON UPDATE CASCADE,"
    " FOREIGN KEY (label) REFERENCES shelf (label) ON DELETE SET NULL ON UPDATE SET NULL,"
    " FOREIGN KEY (parent) REFERENCES item (id) ON DELETE CASCADE)",
    "CREATE TABLE part (item INT, n INT, note VARCHAR(9), PRIMARY KEY (item, n),"
    " FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE ON UPDATE CASCADE)",
]
# `site` and `shelf` are not mirrored, and are followed all the same.
KEYS = [{"table": "item"}, {"table": "part", "as": "json"}]


def step(session, rng):
    def site():  # Several spellings of each, equal under the default collation.
        return f"'{rng.choice(['cafe', 'CAFE', 'Café'])}{rng.randint(1, 4)}'"

    def shelf():
        return rng.randint(1, 12)

    def item():
        return rng.randint(1, 60)

    def maybe(value):
        return rng.choice([value, "NULL"])

    choices = {
        f"SET SESSION binlog_row_image = {rng.choice(['FULL', 'FULL', 'MINIMAL'])}": 2,
        f"INSERT INTO site VALUES ({site()})": 6,
        f"INSERT INTO shelf VALUES ({shelf()}, {site()}, {maybe(shelf())})": 12,
        f"INSERT INTO item (id, shelf, label, parent)"
        f" VALUES ({item()}, {shelf()}, {maybe(shelf())}, {maybe(item())})": 50,
        f"INSERT INTO part VALUES ({item()}, {rng.randint(1, 3)}, 'p{item()}')": 30,
        f"UPDATE item SET shelf = {shelf()}, note = 'moved' WHERE id = {item()}": 5,
        f"UPDATE item SET note = 'n{item()}' WHERE id = {item()}": 5,
        f"UPDATE item SET id = {item()} WHERE id = {item()}": 5,
        f"UPDATE shelf SET id = {shelf()} WHERE id = {shelf()}": 3,
        f"UPDATE shelf SET label = {shelf()} WHERE id = {shelf()}": 2,
        f"UPDATE site SET code = {site()} WHERE code = {site()}": 2,
        f"REPLACE INTO shelf VALUES ({shelf()}, {site()}, NULL)": 0.5,
        f"DELETE FROM item WHERE id = {item()}": 2,
        f"DELETE FROM shelf WHERE id = {shelf()}": 1,
        f"DELETE FROM site WHERE code = {site()}": 0.5,
    }
    session.execute(rng.choices(list(choices), list(choices.values()))[0])


def run_steps(database, rng, count):
    succeeded = 0
    for _ in range(count):
        try:
            step(database, rng)
            succeeded += 1
        except SqlError:
            continue
    assert succeeded > count / 10


def assert_both_mirrored(database, redis):
    assert_mirrored(database, redis, "item")
    assert_mirrored(database, redis, "part", as_json=True)


@pytest.mark.sanitize
@pytest.mark.engines(*harness.ALL_MYSQL)
def test_random_cascades_live_and_from_a_backlog(database, redis, freshet):
    rng = random.Random(11)
    database.run(*SCHEMA)
    run_steps(database, rng, 300)
    freshet.start(keys=KEYS)
    for round_ in range(8):
        freshet.wait()
        assert_both_mirrored(database, redis)
        if round_ % 2:
            freshet.kill()
        run_steps(database, rng, 300)
        if not freshet.running:
            freshet.start()


def test_random_cascades_during_backfills(database, redis, freshet):
    database.run(*SCHEMA)
    freshet.configure(keys=KEYS)
    for seed in range(3):
        with writing(database, step, seed):
            redis.client.flushall()
            if not freshet.running:
                freshet.start()
            for table in ("shelf", "item", "part"):
                freshet.run("backfill", table)
        freshet.wait()
        assert_both_mirrored(database, redis)


@pytest.fixture
def orders(database, freshet):
    database.run(
        "CREATE TABLE parent (id INT PRIMARY KEY)",
        "CREATE TABLE child (id INT PRIMARY KEY, parent INT,"
        " FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)",
        f"INSERT INTO parent SELECT n FROM {numbers(database, 1000)}",
        f"INSERT INTO child SELECT n, n % 1000 + 1 FROM {numbers(database, 5000)}",
    )
    freshet.start(keys=[{"table": "*"}])
    freshet.wait()
    return freshet


def test_a_cascading_delete_lands_whole_and_scans_nothing(database, redis, orders):
    redis.client.config_resetstat()
    before = redis.client.dbsize()
    database.run("DELETE FROM parent WHERE id <= 100")
    eventually(lambda: redis.client.dbsize() != before, "the delete")
    assert redis.client.dbsize() == before - 600
    orders.wait()
    assert "cmdstat_scan" not in redis.client.info("commandstats")
    assert rebuilds(orders) == {"parent": 1, "child": 1}
    assert_mirrored(database, redis, "child")


def test_nothing_cascades_while_checks_are_off(database, redis, orders):
    database.run("SET foreign_key_checks = 0", "DELETE FROM parent WHERE id = 1")
    orders.wait()
    assert database.scalar("SELECT COUNT(*) FROM child") == 5000
    assert_mirrored(database, redis, "child")


def test_lost_links_are_rebuilt(database, redis, orders):
    assert redis.client.delete("freshet:test:links:child") == 1
    database.run("INSERT INTO child VALUES (9000, 1)", "DELETE FROM parent WHERE id = 1")
    orders.wait()
    assert_mirrored(database, redis, "child")


def test_links_go_with_their_foreign_key(database, redis, orders):
    orders.stop()
    database.run(
        "DELETE FROM parent WHERE id = 1", "ALTER TABLE child DROP FOREIGN KEY child_ibfk_1"
    )
    orders.start()
    orders.wait()
    assert_mirrored(database, redis, "child")
    assert redis.client.keys("freshet:*") == [b"freshet:test:checkpoint"]


@pytest.mark.engines("mariadb")
def test_a_cascade_moves_a_row_behind_the_backfill(database, redis, freshet):
    database.run(
        "CREATE TABLE item (id INT PRIMARY KEY)",
        SCHEMA[-1],
        f"INSERT INTO item SELECT n FROM {numbers(database, 40)}",
        "INSERT INTO part SELECT id, 1, 'note' FROM item",
    )
    freshet.start(redis={"url": redis.url, "backfill": {"rate": 40}}, keys=[{"table": "part"}])
    eventually(lambda: redis.client.exists("part:1:1"), "the first rows")
    database.execute("UPDATE item SET id = 0 WHERE id = 40")
    freshet.wait()
    assert_mirrored(database, redis, "part")
