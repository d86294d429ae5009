"""`invalidate` rules as Redis sees them, with no gateway in between."""

import pytest

from workload import mapped_keys

RULES = [
    {"key": "order::{id}", "table": "orders"},
    {"key": "orders_of::{buyer}", "table": "orders"},
    {"key": "totals", "table": "orders"},
    {"key": "totals", "table": "refunds"},
]
CACHED = {b"order::1", b"order::2", b"totals", b"unrelated"} | {
    b"orders_of::%d" % buyer for buyer in (7, 8, 9, 10)
}


@pytest.fixture
def removed_by(database, redis, freshet):
    """removed_by(*statements): which of the application's keys they remove."""
    database.run(
        "CREATE TABLE orders (id INT PRIMARY KEY, buyer INT)",
        "CREATE TABLE refunds (id INT PRIMARY KEY)",
        "INSERT INTO orders VALUES (1, 7), (2, 10)",
    )
    if database.is_postgres:
        database.run("ALTER TABLE orders REPLICA IDENTITY FULL")
    redis.client.mset(dict.fromkeys(CACHED, "from before the rule"))
    freshet.start(invalidate=RULES)
    freshet.wait()
    assert mapped_keys(redis.client) == {b"unrelated"}

    def run(*statements):
        redis.client.mset(dict.fromkeys(CACHED, "cached"))
        database.run(*statements)
        if not freshet.running:
            freshet.start()
        freshet.wait()
        return {key.decode() for key in CACHED - mapped_keys(redis.client)}

    return run


@pytest.mark.sanitize
def test_a_change_removes_every_key_that_its_row_has_had(removed_by, freshet):
    assert removed_by("INSERT INTO refunds VALUES (1)") == {"totals"}
    freshet.stop()  # So that both updates arrive in one batch.
    assert removed_by(
        "UPDATE orders SET buyer = 8 WHERE id = 1", "UPDATE orders SET buyer = 9 WHERE id = 1"
    ) == {"order::1", "orders_of::7", "orders_of::8", "orders_of::9", "totals"}
    assert len(removed_by("TRUNCATE orders")) == len(CACHED) - 1


@pytest.mark.engines("mariadb")
def test_a_change_with_no_old_values_removes_the_whole_rule(removed_by):
    removed = removed_by("SET binlog_row_image = MINIMAL", "DELETE FROM orders WHERE id = 1")
    assert "orders_of::7" in removed
    assert "order::2" not in removed


@pytest.mark.engines("mariadb")
def test_the_keys_stay_when_the_rule_goes(removed_by, freshet, redis):
    freshet.stop()
    freshet.configure(invalidate=RULES[:1])
    assert removed_by("SELECT 1") == set()
    fields = redis.client.hkeys("freshet:test:checkpoint")
    assert [field for field in fields if field.startswith(b"rule:")] == [b"rule:orders order::{#}"]
