"""The search sink on a real OpenSearch: documents, mappings, rebuilds, rejections and verify."""

import json
import time
from decimal import Decimal

import pytest

from harness import eventually
from workload import create_items, numbers, pipeline, writing

pytestmark = [pytest.mark.xdist_group("jvm"), pytest.mark.engines("mysql-8.4")]

ORDERS = {"table": "orders"}


def create_orders(database, rows=2):
    database.execute(
        "CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(20), customer_id INT)"
    )
    database.execute_many(
        "INSERT INTO orders VALUES (%s, 'NEW', 1)", [[n] for n in range(1, rows + 1)]
    )


def statuses(indexer):
    return {int(id): order["status"] for id, order in indexer.search("orders").items()}


@pytest.mark.engines("mysql-8.4", "postgres")
def test_an_index_follows_its_table_and_its_embeds(database, indexer):
    create_orders(database)
    database.run(
        "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), ssn VARCHAR(20))",
        "INSERT INTO customers VALUES (1, 'Ada Lovelace', 'secret'), (2, 'Alan Turing', 'secret')",
    )
    if database.is_postgres:
        database.run(*(f"ALTER TABLE {t} REPLICA IDENTITY FULL" for t in ("orders", "customers")))
    embed = {"customer": {"table": "customers", "match": {"id": "customer_id"}}}
    paid = {"index": "paid", "id": "o/{id}", "where": {"status": "PAID"}, "columns": ["id"]}
    indexer.freshet.start(
        search=indexer.section(ORDERS | {"embed": embed}, ORDERS | paid),
        tables={"customers": {"exclude": ["ssn"]}},
    )
    ada = {"id": 1, "name": "Ada Lovelace"}
    assert indexer.search("orders")["2"] == {
        "id": 2,
        "status": "NEW",
        "customer_id": 1,
        "customer": ada,
    }
    assert "ssn" not in str(indexer.server.call("GET", f"/{indexer.index('orders')}/_mapping"))

    database.run(
        "INSERT INTO orders VALUES (3, 'PAID', 2)",
        "UPDATE orders SET status = 'PAID', id = 10 WHERE id = 1",
        "DELETE FROM orders WHERE id = 2",
        "UPDATE customers SET name = 'Ada King' WHERE id = 1",
    )
    assert statuses(indexer) == {3: "PAID", 10: "PAID"}
    assert indexer.search("orders", "status:PAID AND customer.name:king").keys() == {"10"}
    assert indexer.search("paid") == {"o/3": {"id": 3}, "o/10": {"id": 10}}
    indexer.freshet.run("verify")

    database.execute("TRUNCATE orders")
    database.execute("INSERT INTO orders VALUES (4, 'NEW', NULL)")
    assert statuses(indexer) == {4: "NEW"}
    assert indexer.search("paid") == {}

    indexer.freshet.stop()
    assert indexer.index("orders") in indexer.freshet.run("uninstall", "--yes").stdout
    assert indexer.server.indexes(f"*{indexer.name}*") == []


HARD_VALUES = {
    "mysql": {
        "BIGINT UNSIGNED": ["18446744073709551615", "0"],
        "BIT(64)": ["18446744073709551615"],
        "DECIMAL(65, 0)": ["9" * 65],
        "DOUBLE": ["1.7976931348623157e308"],
        "DATE": ["'0000-00-00'", "'2020-02-00'", "'2020-02-03'"],
        "DATETIME(6)": ["'0000-00-00'", "'2020-02-03 04:05:06.789'"],
        "TIME": ["'-838:59:59'"],
        "JSON": ["'1'", """'{"a": {"": [1, "x"]}}'""", "'[[], {}]'", f"'{'[' * 50}{']' * 50}'"],
        "LONGTEXT": ["REPEAT('é', 100000)", r"'\0\n\"\\'"],
        "LONGBLOB": ["REPEAT(x'ff00', 50000)"],
    },
    "postgres": {
        "numeric": ["'NaN'", "'Infinity'", "'1e5000'", "'1e-5000'", "'1e400'"],
        "float8": ["'-Infinity'", "5e-324"],
        "date": ["'infinity'", "'0044-03-15 BC'", "'2020-02-03'", "'5874897-12-31'"],
        "timestamptz": ["'294276-12-31'", "'2020-02-03 04:05:06.789+00'"],
        "timestamp[]": ["'{2020-02-03}'"],
        "json": [
            """E'{\\n"a": 1,\\r\\n"a": 2}'""",
            r"""'{"a": 1, "\u0061": "\ud800"}'""",
            f"""'{'{"a":' * 1500}1{"}" * 1500}'""",
            f"'[{'7' * 2000}]'",
            "'null'",
        ],
        "boolean": ["true"],
        "uuid": ["gen_random_uuid()"],
    },
}


@pytest.mark.engines("mysql-8.4", "postgres")
def test_every_value_can_be_indexed(database, indexer):
    values = HARD_VALUES[database.engine]
    columns = ", ".join(f"c{n} {sql_type}" for n, sql_type in enumerate(values))
    database.execute(f"CREATE TABLE t (id SERIAL PRIMARY KEY, {columns})")
    database.execute("CREATE TABLE outer_t (id INT PRIMARY KEY)")
    database.execute("ALTER TABLE t ADD outer_id INT DEFAULT 1")
    database.execute("INSERT INTO outer_t VALUES (1)")
    if database.is_postgres:
        database.run(*(f"ALTER TABLE {t} REPLICA IDENTITY FULL" for t in ("t", "outer_t")))
    else:
        database.execute("SET sql_mode = ''")
    embed = {"all": {"table": "t", "match": {"outer_id": "id"}, "many": True}}
    indexer.start({"table": "t"}, {"table": "outer_t", "embed": embed})
    indexer.freshet.wait()
    for n, literals in enumerate(values.values()):
        database.run(*(f"INSERT INTO t (c{n}) VALUES ({literal})" for literal in literals))

    indexer.freshet.wait()
    assert "0 rejected" in indexer.freshet.run("rejected").stdout
    assert indexer.server.count(indexer.index("t")) == sum(map(len, values.values()))
    indexer.freshet.run("verify")
    date, time = ("c2", "c3") if database.is_postgres else ("c4", "c5")
    assert len(indexer.search("t", f"{date}:[2020-02-02 TO 2020-02-04]")) == 1
    assert len(indexer.search("t", f'{time}:"2020-02-03T04:05:06.789Z"')) == 1
    query = {"query": {"range": {f"all.{date}": {"gte": "2020-02-02"}}}}
    assert indexer.server.call("POST", f"/{indexer.index('outer_t')}/_count", query)["count"] == 1
    if not database.is_postgres:
        assert len(indexer.search("t", "c0:>18446744073709551614")) == 1
        _, found = indexer.server.send("GET", f"/{indexer.index('t')}/_source/4")
        assert json.loads(found, parse_float=Decimal)["c2"] == 10**65 - 1


def test_every_key_has_an_id_and_verify_finds_each_kind_of_drift(database, indexer):
    database.run(
        "CREATE TABLE words (word VARCHAR(700) COLLATE utf8mb4_0900_bin PRIMARY KEY, n INT)",
        "CREATE TABLE blobs (a VARBINARY(16), b INT, PRIMARY KEY (a, b))",
        "INSERT INTO blobs VALUES (x'ff00', 1), (x'', 2)",
    )
    long = "é" * 600
    words = ["", "plain", 'a/b?"\\\n', "freshet:x", long, long + "x"]
    database.execute_many("INSERT INTO words VALUES (%s, 0)", [[word] for word in words])
    indexer.start({"table": "words"}, {"table": "blobs"})
    found = indexer.search("words")
    assert sorted(each["word"] for each in found.values()) == sorted(words)
    assert found.keys() > {"plain", 'a/b?"\\\n'}
    assert indexer.search("blobs").keys() == {"ff003a31", "3a32"}
    indexer.freshet.run("verify")

    database.execute("DELETE FROM words WHERE word = %s", [long])
    database.execute("DELETE FROM blobs WHERE b = 1")
    assert len(indexer.search("words")) == len(words) - 1
    assert indexer.search("blobs").keys() == {"3a32"}

    path = f"/{indexer.index('words')}/_doc"
    (gone,) = (id for id, each in found.items() if each["word"] == long)
    indexer.server.call("PUT", f"{path}/{gone}", found[gone])
    indexer.server.call("PUT", f"{path}/plain", {"word": "plain", "n": 1})
    indexer.server.call("DELETE", f"/{indexer.index('blobs')}/_doc/3a32")
    report = indexer.freshet.run("verify", expect=1).stdout
    for line in (f"different {indexer.index('words')}/plain", "missing ", "extra "):
        assert line in report
    indexer.freshet.run("verify", "--repair", expect=None)
    indexer.freshet.run("verify")
    assert len(indexer.search("words")) == len(words) - 1


def test_a_rebuild_is_behind_the_alias_and_survives_a_kill(database, indexer):
    create_orders(database, rows=300)
    indexer.start(ORDERS)
    assert len(statuses(indexer)) == 300
    (old,) = indexer.real_indexes("orders")
    indexer.freshet.stop()

    exact = {"properties": {"status": {"type": "keyword", "normalizer": "folded"}}}
    folded = {"analysis": {"normalizer": {"folded": {"filter": ["lowercase"]}}}}
    changed = ORDERS | {"mappings": exact, "settings": folded}
    indexer.start(changed, backfill={"rate": 10})
    eventually(lambda: len(indexer.real_indexes("orders")) == 2, "the new index")
    database.run(
        "UPDATE orders SET status = 'On Hold' WHERE id = 1", "DELETE FROM orders WHERE id = 2"
    )
    alias = indexer.index("orders")
    eventually(lambda: indexer.server.count(alias) == 299, "the old index to follow")
    eventually(lambda: indexer.server.search(alias, "status:hold").keys() == {"1"}, "the update")
    assert indexer.server.indexes(alias) == [old]

    indexer.freshet.kill()
    indexer.start(changed)
    assert len(statuses(indexer)) == 299
    assert indexer.search("orders", "status:hold") == {}
    assert indexer.search("orders", 'status:"on hold"').keys() == {"1"}
    assert indexer.real_indexes("orders") == indexer.server.indexes(alias) != [old]

    database.execute("ALTER TABLE orders ADD total INT DEFAULT 7")
    assert len(indexer.search("orders", "total:>6")) == 299

    indexer.freshet.stop()
    indexer.start(changed | {"id": "order-{id}"})
    assert indexer.search("orders", "id:<4").keys() == {"order-1", "order-3"}
    indexer.freshet.stop()
    indexer.start(ORDERS | {"index": "other"})
    assert len(indexer.search("other")) == 299
    assert indexer.real_indexes("orders") == []


def test_what_is_deleted_comes_back(database, indexer):
    create_orders(database)
    indexer.start(ORDERS)
    indexer.freshet.wait()
    everything = f"freshet.{indexer.name}.*"
    for n, doomed in enumerate(
        [indexer.index("orders"), f"freshet.{indexer.name}._state", everything]
    ):
        indexer.server.drop(doomed)
        # This write makes an index of the same name, with nothing else in it.
        database.execute(f"UPDATE orders SET status = 'S{n}' WHERE id = 1")
        assert statuses(indexer) == {1: f"S{n}", 2: "NEW"}
        assert len(indexer.server.indexes(everything)) == 2
    indexer.server.call("DELETE", f"/{everything}/_alias/{indexer.index('orders')}")
    assert len(statuses(indexer)) == 2


def test_a_strangers_index_needs_adopt(database, indexer):
    create_orders(database)
    name = indexer.index("orders")
    indexer.server.call("PUT", f"/{name}/_doc/99?refresh", {"status": "THEIRS"})
    indexer.freshet.configure(search=indexer.section(ORDERS))
    assert "adopt: true" in indexer.freshet.run("run", expect=2).stderr
    assert indexer.server.search(name).keys() == {"99"}

    indexer.start(ORDERS | {"adopt": True}, backfill=False)
    indexer.freshet.wait()
    database.execute("INSERT INTO orders VALUES (3, 'NEW', 1)")
    assert statuses(indexer) == {3: "NEW", 99: "THEIRS"}
    indexer.freshet.stop()

    indexer.start(ORDERS | {"adopt": True})
    assert statuses(indexer) == {1: "NEW", 2: "NEW", 3: "NEW"}
    assert indexer.server.indexes(name) == indexer.real_indexes("orders")


def test_refused_documents_are_kept_until_they_are_dealt_with(database, indexer):
    create_orders(database, rows=0)
    database.execute("INSERT INTO orders VALUES (1, '1', 1), (2, '2', 1), (3, 'hush-hush', 1)")
    strict = ORDERS | {"mappings": {"properties": {"status": {"type": "integer"}}}}
    freshet, name = indexer.freshet, indexer.index("orders")
    indexer.start(strict)
    freshet.wait()
    database.execute("UPDATE orders SET status = 'hush-hush' WHERE id = 2")
    assert statuses(indexer) == {1: "1"}
    listed = freshet.run("rejected", expect=1).stdout
    for part in (f"{name}/2", f"{name}/3", "`status` is of type integer", "2 rejected"):
        assert part in listed
    assert "hush" not in listed + freshet.log

    freshet.kill()
    freshet.start()
    database.execute("UPDATE orders SET status = '22' WHERE id = 2")
    assert statuses(indexer) == {1: "1", 2: "22"}
    assert "0 applied, 1 rejected" in freshet.run("rejected", "--retry", expect=1).stdout

    lenient = {"properties": {"status": {"type": "integer", "ignore_malformed": True}}}
    indexer.server.call("PUT", f"/{name}/_mapping", lenient)
    assert "1 applied, 0 rejected" in freshet.run("rejected", "--retry").stdout
    assert statuses(indexer)[3] == "hush-hush"

    freshet.run("backfill", "orders")
    freshet.wait()
    eventually(lambda: pipeline(freshet)["rejected"] == 1)
    assert "1 dropped, 0 rejected" in freshet.run("rejected", "--drop").stdout
    eventually(lambda: pipeline(freshet)["rejected"] == 0)


@pytest.mark.engines("postgres")
def test_a_refusal_that_quotes_half_a_character_is_understood(database, indexer):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, j JSON)",
        r"""INSERT INTO t VALUES (1, '"\ud800"'), (2, '2')""",
    )
    indexer.start({"table": "t", "mappings": {"properties": {"j": {"type": "long"}}}})
    assert indexer.search("t").keys() == {"2"}
    assert "`j` is of type long" in indexer.freshet.run("rejected", expect=1).stdout


def test_a_version_set_by_another_program_does_not_prevail(database, indexer):
    create_orders(database, rows=3)
    indexer.start(ORDERS)
    indexer.freshet.wait()
    for id, version in [(1, 2**60), (2, 2**61), (3, 2**63 - 1)]:
        path = f"/{indexer.index('orders')}/_doc/{id}?version={version}&version_type=external"
        indexer.server.call("PUT", path, {"status": "THEIRS"})
    database.run("DELETE FROM orders WHERE id = 2", "UPDATE orders SET status = 'PAID'")
    assert statuses(indexer) == {1: "PAID", 3: "THEIRS"}
    listed = indexer.freshet.run("rejected", expect=1).stdout
    assert "higher version" in listed
    assert "1 rejected" in listed


def test_backfill_can_be_off_ranged_and_slowed(database, indexer):
    create_orders(database, rows=40)
    freshet = indexer.freshet
    indexer.start(ORDERS, backfill=False)
    freshet.wait()
    database.execute("UPDATE orders SET status = 'On Hold' WHERE id = 40")
    assert statuses(indexer) == {40: "On Hold"}

    began = time.monotonic()
    freshet.run("backfill", "orders", "--from", "11", "--to", "30", "--rate", "20")
    assert time.monotonic() - began >= 0.7  # Five rows at once, and then every 250 ms.
    assert statuses(indexer).keys() == {*range(11, 31), 40}

    # No document may stay under an `_id` that nothing would update.
    freshet.stop()
    renamed = ORDERS | {"id": "order-{id}"}
    indexer.start(renamed, backfill=False)
    assert indexer.search("orders") == {}
    database.execute("UPDATE orders SET customer_id = 2 WHERE id = 40")
    assert indexer.search("orders", "status:hold").keys() == {"order-40"}

    freshet.stop()
    exact = {"mappings": {"properties": {"status": {"type": "keyword"}}}}
    indexer.start(renamed | exact, backfill=False)
    assert indexer.search("orders", "status:hold") == {}
    assert len(indexer.search("orders")) == 40
    assert len(indexer.real_indexes("orders")) == 1


def create_shop(database):
    create_items(database, 20, "customers")
    create_items(database, 10, "products")
    database.run(
        "CREATE TABLE orders (id INT PRIMARY KEY, customer INT)",
        "CREATE TABLE items (id INT PRIMARY KEY, order_id INT, product INT)",
        f"INSERT INTO orders SELECT n, MOD(n, 20) FROM {numbers(database, 200)}",
        f"INSERT INTO items SELECT n, MOD(n, 200), MOD(n, 10) FROM {numbers(database, 300)}",
    )
    if database.is_postgres:
        tables = ("customers", "products", "orders", "items")
        database.run(*(f"ALTER TABLE {table} REPLICA IDENTITY FULL" for table in tables))
    product = {"table": "products", "match": {"id": "product"}, "columns": ["n"]}
    items = {"table": "items", "match": {"order_id": "id"}, "many": True, "columns": ["id"]}
    buyer = {"table": "customers", "match": {"id": "customer"}, "columns": ["n"]}
    return ORDERS | {"embed": {"buyer": buyer, "items": items | {"embed": {"of": product}}}}


def shop_documents(database):
    buyers, products = (
        {id: {"n": n} for id, n in database.query(f"SELECT id, n FROM {table}")}
        for table in ("customers", "products")
    )
    items = database.query("SELECT id, order_id, product FROM items ORDER BY id")
    return {
        str(order): {
            "id": order,
            "customer": customer,
            "buyer": buyers.get(customer),
            "items": [{"id": id, "of": products.get(of)} for id, o, of in items if o == order],
        }
        for order, customer in database.query("SELECT id, customer FROM orders")
    }


def shopping(session, rng):
    order, other, small = rng.randint(1, 220), rng.randint(1, 220), rng.randint(1, 12)
    statements = [
        f"UPDATE customers SET n = n + 1 WHERE id = {small}",
        f"UPDATE products SET n = n + 1 WHERE id = {small}",
        f"DELETE FROM products WHERE id = {small}",
        f"INSERT INTO products VALUES ({small}, {order}, '')",
        f"UPDATE items SET order_id = {order}, product = {small} WHERE id = {other}",
        f"UPDATE orders SET id = {other} WHERE id = {order}",
        f"DELETE FROM orders WHERE id = {order}",
        f"INSERT INTO orders VALUES ({order}, {small})",
    ]
    session.execute(rng.choice(statements))
    time.sleep(0.005)


@pytest.mark.engines("mariadb", "postgres")
def test_documents_end_right_after_kills_and_rebuilds_under_writes(database, indexer):
    freshet = indexer.freshet
    indexer.start(create_shop(database))
    with writing(database, shopping):
        freshet.wait()
        freshet.kill()
        freshet.start()
        freshet.wait()
        freshet.run("backfill", "orders")
        freshet.run("verify")
        freshet.kill()
        freshet.start()
    assert indexer.search("orders") == shop_documents(database)


def test_cascades_reach_the_index(database, indexer):
    database.run(
        "CREATE TABLE posts (id INT PRIMARY KEY)",
        "CREATE TABLE notes (id INT PRIMARY KEY, post INT,"
        " FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO posts VALUES (1), (2), (3)",
        "INSERT INTO notes VALUES (1, 1), (2, 1), (3, 2)",
    )
    indexer.start({"table": "notes"})
    indexer.freshet.wait()
    built = indexer.real_indexes("notes")
    database.run(
        "INSERT INTO notes VALUES (4, 1), (5, 3)",
        "UPDATE notes SET post = 2 WHERE id = 2",
        "DELETE FROM posts WHERE id = 1",
        "UPDATE posts SET id = 20 WHERE id = 2",
    )
    assert {id: note["post"] for id, note in indexer.search("notes").items()} == {
        "2": 20,
        "3": 20,
        "5": 3,
    }
    assert indexer.real_indexes("notes") == built

    indexer.server.drop(f"freshet.{indexer.name}._links.*")
    database.execute("DELETE FROM posts WHERE id = 20")
    assert indexer.search("notes").keys() == {"5"}


def test_mistakes_are_named(database, indexer):
    create_orders(database)
    database.execute("CREATE TABLE mongo (`_id` INT PRIMARY KEY)")
    wrong_type = {"properties": {"status": {"type": "txet"}}}
    for section, expected in [
        (indexer.section(), "has no `indexes`"),
        (indexer.section(ORDERS, ORDERS), "named twice"),
        (indexer.section(ORDERS | {"index": "A,b"}), "cannot name an index"),
        (indexer.section({"table": "*", "index": "all"}), "needs one `table`"),
        (indexer.section(ORDERS | {"maping": {}}), "did you mean `mappings`"),
        (indexer.section(ORDERS | {"mappings": {"_source": {}}}), "cannot have `_source`"),
        (indexer.section(ORDERS, url="ftp://127.0.0.1"), "does not speak ftp"),
        (indexer.section(ORDERS, url="127.0.0.1:1"), "has no scheme"),
        (indexer.section(ORDERS, user="a", api_key="b"), "both a user and an API key"),
        (indexer.section(ORDERS | {"mappings": wrong_type}), "No handler for type [txet]"),
        (indexer.section(ORDERS | {"settings": {"codek": 1}}), "unknown setting [index.codek]"),
        (indexer.section({"table": "mongo"}), "[_id]"),
    ]:
        indexer.freshet.configure(search=section)
        assert expected in indexer.freshet.run("run", expect=2, timeout=20).stderr
    assert indexer.server.indexes(f"*{indexer.name}*") == []
