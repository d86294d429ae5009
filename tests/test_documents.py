"""Documents with embeds, judged by joins that the test makes itself."""

import json

import pytest

from gateway_support import Gateway, calls
from harness import eventually
from workload import mapped_keys, numbers, rebuilds, writing

one_database = pytest.mark.engines("mariadb")

ORDER = {
    "key": "order:{id}",
    "table": "orders",
    "embed": {
        "customer": {
            "table": "customers",
            "match": {"id": "customer_id"},
            "columns": ["name"],
            "embed": {"city": {"table": "cities", "match": {"id": "city_id"}}},
        },
        "items": {
            "table": "items",
            "match": {"order_id": "id"},
            "many": True,
            "where": {"hidden": 0},
            "columns": ["id", "quantity"],
        },
    },
}
ROWS = 30


def create_shop(database, orders=ROWS, customers=5):
    database.run(
        "CREATE TABLE cities (id INT PRIMARY KEY, name VARCHAR(40))",
        "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), city_id INT, logins INT)",
        "CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, total INT)",
        "CREATE TABLE items (id INT PRIMARY KEY, order_id INT, quantity INT, hidden INT)",
        "CREATE INDEX by_customer ON orders (customer_id)",
        "CREATE INDEX by_order ON items (order_id)",
        "INSERT INTO cities VALUES (0, 'Oslo'), (1, 'Lima')",
        f"INSERT INTO customers SELECT n, CONCAT('c', n), MOD(n, 3), 0"
        f" FROM {numbers(database, customers)}",
        f"INSERT INTO orders SELECT n, 1 + MOD(n, {customers}), n FROM {numbers(database, orders)}",
        f"INSERT INTO items SELECT n, MOD(n, 20), 1, 0 FROM {numbers(database, 2 * ROWS)}",
    )
    if database.is_postgres:
        for table in ("customers", "items"):
            database.execute(f"ALTER TABLE {table} REPLICA IDENTITY FULL")


def expected_orders(database):
    cities = {
        id_: {"id": id_, "name": name} for id_, name in database.query("SELECT * FROM cities")
    }
    customers = {
        id_: {"name": name, "city": cities.get(city)}
        for id_, name, city, _ in database.query("SELECT * FROM customers")
    }
    items = database.query("SELECT * FROM items WHERE hidden = 0 ORDER BY id")
    return {
        f"order:{id_}": {
            "id": id_,
            "customer_id": customer,
            "total": total,
            "customer": customers.get(customer),
            "items": [{"id": i, "quantity": n} for i, order, n, _ in items if order == id_],
        }
        for id_, customer, total in database.query("SELECT * FROM orders")
    }


def stored(redis):
    keys = sorted(mapped_keys(redis.client))
    values = redis.client.mget(keys) if keys else []
    return {key.decode(): json.loads(value) for key, value in zip(keys, values, strict=True)}


def shop_churn(session, rng):
    row, other, customer = rng.randint(1, ROWS), rng.randint(1, ROWS + 5), rng.randint(1, 7)
    session.execute(
        rng.choice(
            [
                f"UPDATE cities SET name = 'n{row}' WHERE id = {row % 3}",
                f"INSERT INTO cities VALUES ({row % 3}, 'new')",
                f"DELETE FROM cities WHERE id = {row % 9}",
                f"UPDATE customers SET name = '{row}', city_id = {other % 3} WHERE id = {customer}",
                f"UPDATE customers SET id = {other % 8} WHERE id = {customer}",
                f"UPDATE orders SET customer_id = NULLIF({customer}, 7) WHERE id = {row}",
                f"UPDATE orders SET id = {other} WHERE id = {row}",
                f"DELETE FROM orders WHERE id = {row}",
                f"INSERT INTO orders VALUES ({row}, {customer}, 0)",
                f"UPDATE items SET order_id = {other} WHERE id = {row}",
                f"UPDATE items SET hidden = 1 - hidden, quantity = {other} WHERE order_id = {row}",
                f"DELETE FROM items WHERE id = {row}",
                f"INSERT INTO items VALUES ({row}, {other}, 1, 0)",
            ]
        )
    )


@pytest.mark.sanitize
def test_each_statement_reaches_every_document_that_holds_its_row(database, redis, freshet):
    create_shop(database)
    freshet.start(keys=[ORDER])
    for statement in [
        "SELECT 1",
        "UPDATE cities SET name = 'Ås \"1\"' WHERE id = 0",
        "INSERT INTO cities VALUES (2, 'Pune')",
        "UPDATE customers SET name = NULL WHERE id = 2",
        "DELETE FROM customers WHERE id = 3",
        "UPDATE customers SET id = 3 WHERE id = 4",
        "UPDATE items SET order_id = 25 WHERE order_id = 1",
        "UPDATE items SET hidden = 1 WHERE id = 2",
        "UPDATE orders SET customer_id = NULL WHERE id = 5",
        "UPDATE orders SET id = 0 WHERE id = 6",
        "DELETE FROM orders WHERE id = 7",
    ]:
        database.execute(statement)
        freshet.wait()
        assert stored(redis) == expected_orders(database), statement
    assert rebuilds(freshet)["orders"] == 1

    for statement in ["TRUNCATE TABLE items", "ALTER TABLE customers ADD COLUMN extra INT"]:
        database.execute(statement)
        freshet.wait()
    database.execute("ALTER TABLE customers DROP COLUMN extra")
    freshet.wait()
    assert stored(redis) == expected_orders(database)


def test_random_writes_and_kills_end_equal_with_no_false_alarm(database, redis, freshet):
    create_shop(database)
    with writing(database, shop_churn, seed=6):
        for _ in range(3):
            freshet.start(keys=[ORDER])
            freshet.wait()
            assert "no drift" in freshet.run("verify").stdout
            freshet.kill()
        freshet.start()
        freshet.wait()
    freshet.wait()
    assert stored(redis) == expected_orders(database)


def test_a_column_that_is_not_embedded_refreshes_nothing(database, redis, freshet):
    create_shop(database)
    freshet.start(keys=[ORDER])
    freshet.wait()
    redis.client.set("order:5", "untouched")
    database.execute("UPDATE customers SET logins = logins + 1")
    freshet.wait()
    assert redis.client.get("order:5") == b"untouched"
    assert "different order:5" in freshet.run("verify", expect=1).stdout
    freshet.run("verify", "--repair")
    assert stored(redis) == expected_orders(database)


def test_a_row_held_by_many_documents_lands_in_several_commits(database, redis, freshet):
    create_shop(database, orders=30_000, customers=1)
    freshet.start(keys=[ORDER])
    freshet.wait(120)
    database.execute("UPDATE cities SET name = 'Cusco' WHERE id = 1")
    commits = calls(redis, "exec")
    freshet.wait(120)
    cities = {order["customer"]["city"]["name"] for order in stored(redis).values()}
    assert cities == {"Cusco"}
    assert calls(redis, "exec") - commits < 300
    assert rebuilds(freshet)["orders"] == 1


def rows_read(database):
    if not database.is_postgres:
        return int(database.query("SHOW GLOBAL STATUS LIKE 'Handler_read_next'")[0][1])
    # A backend's counts are in once it has gone.
    others = (
        "SELECT count(*) FROM pg_stat_activity"
        " WHERE application_name = 'freshet' AND datname = current_database()"
    )
    eventually(lambda: database.scalar(others) == 0, "Freshet's connections to end")
    return database.scalar(
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'orders'"
    )


def test_finding_the_documents_of_a_row_takes_a_few_passes(database, redis, freshet):
    orders = 100_000
    create_shop(database, orders=orders, customers=2)
    embed = {"customer": {"table": "customers", "match": {"id": "customer_id"}}}
    freshet.start(keys=[{"table": "orders", "embed": embed}])
    freshet.wait(120)
    freshet.stop()
    before = rows_read(database)
    database.execute("UPDATE customers SET name = 'new'")
    freshet.start()
    freshet.wait(120)
    freshet.stop()
    assert orders <= rows_read(database) - before < 5 * orders
    keys = [f"orders:{n}" for n in range(1, orders + 1)]
    assert all(b'"new"' in value for value in redis.client.mget(keys))


def test_text_matches_as_the_database_matches_it(database, redis, freshet):
    database.run(
        "CREATE TABLE tags (name VARCHAR(9) PRIMARY KEY, colour VARCHAR(9))",
        "CREATE TABLE posts (id INT PRIMARY KEY, tag VARCHAR(9), price DECIMAL(6, 2))",
        "CREATE TABLE bands (price DECIMAL(6, 1) PRIMARY KEY)",
        "INSERT INTO tags VALUES ('News', 'red'), ('o''k', 'blue')",
        "INSERT INTO bands VALUES (1.5), (10)",
        "INSERT INTO posts VALUES (1, 'News', 1.5), (2, 'news', 10), (3, 'o''k', 1), (4, '', 100)",
    )
    embed = {
        "t": {"table": "tags", "match": {"name": "tag"}},
        "b": {"table": "bands", "match": {"price": "price"}},
    }
    freshet.start(keys=[{"table": "posts", "embed": embed}])
    for statement in [
        "SELECT 1",
        "UPDATE tags SET colour = 'green'",
        "INSERT INTO bands VALUES (1)",
    ]:
        database.execute(statement)
        freshet.wait()
        joined = database.query(
            "SELECT id, colour, bands.price IS NOT NULL FROM posts"
            " LEFT JOIN tags ON name = tag LEFT JOIN bands ON bands.price = posts.price"
        )
        assert {
            (post["id"], post["t"] and post["t"]["colour"], post["b"] is not None)
            for post in stored(redis).values()
        } == set(joined)


@pytest.mark.engines("mariadb", "mysql-8.4")
def test_rows_that_a_foreign_key_deletes_leave_their_documents(database, redis, freshet):
    database.run(
        "CREATE TABLE products (id INT PRIMARY KEY)",
        "CREATE TABLE carts (id INT PRIMARY KEY)",
        "CREATE TABLE picks (id INT PRIMARY KEY, cart_id INT, product_id INT,"
        " FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE)",
        "INSERT INTO products VALUES (1), (2)",
        "INSERT INTO carts VALUES (1)",
        "INSERT INTO picks VALUES (1, 1, 1), (2, 1, 2)",
    )
    picks = {"table": "picks", "match": {"cart_id": "id"}, "many": True, "columns": ["id"]}
    freshet.start(keys=[{"table": "carts", "embed": {"picks": picks}}])
    freshet.wait()
    database.execute("DELETE FROM products WHERE id = 1")
    freshet.wait()
    assert stored(redis) == {"carts:1": {"id": 1, "picks": [{"id": 2}]}}


def test_the_gateway_fills_a_document_and_the_log_keeps_it(database, redis, freshet, cleanup):
    create_shop(database)
    client = Gateway(freshet, cleanup, keys=[{**ORDER, "load": "on_demand"}]).connect()
    assert json.loads(client.get("order:1")) == expected_orders(database)["order:1"]
    client.execute_command("FRESHET.CONSISTENCY", "strong")
    for name in ["one", "two", "three"]:
        database.execute("UPDATE cities SET name = %s", [name])
        database.execute("UPDATE customers SET city_id = 1 - MOD(city_id, 2)")
        assert json.loads(client.get("order:1")) == expected_orders(database)["order:1"]
    freshet.wait()
    assert stored(redis).keys() <= {"order:1"}


@one_database
def test_an_excluded_column_stays_out_of_embeds(database, redis, freshet):
    create_shop(database)
    freshet.start(tables={"cities": {"exclude": ["name"]}}, keys=[ORDER])
    freshet.wait()
    assert stored(redis)["order:5"]["customer"]["city"] == {"id": 1}


@one_database
@pytest.mark.parametrize(
    ("embed", "message"),
    [
        ({"table": "items", "match": {"order_id": "id"}}, "add `many: true`"),
        ({"table": "item", "match": {"id": "id"}}, "did you mean `items`"),
        ({"table": "items", "match": {"id": "totl"}}, "did you mean `total`"),
    ],
)
def test_a_wrong_embed_says_what_to_do(database, freshet, embed, message):
    create_shop(database)
    freshet.configure(keys=[{"table": "orders", "embed": {"x": embed}}])
    assert message in freshet.run("check", expect=2).stdout
