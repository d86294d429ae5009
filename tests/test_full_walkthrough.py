"""docs/full-walkthrough.md, and the same config under load and kills."""

import random
import re
import threading

import pytest

from demo.full import CONFIG, SCHEMA, TOPIC, Walkthrough
from harness import assert_mirrored, eventually
from harness.process import REPOSITORY

pytestmark = pytest.mark.xdist_group("jvm")

PAGE = (REPOSITORY / "docs" / "full-walkthrough.md").read_text()


def blocks(language):
    return [block.strip() for block in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)]


def test_the_page_shows_what_happens(
    shared_server, redis, kafka, opensearch, new_freshet, cleanup, capsys
):
    assert blocks("sql") + blocks("yaml") == [SCHEMA.strip(), CONFIG.strip()]
    database = shared_server("mariadb").create_database("orders_db")
    freshet = new_freshet()
    cleanup.callback(database.drop)
    try:
        Walkthrough(database, redis, kafka, opensearch, freshet).play()
        steps = re.split(r"\n\d\. .*\n", capsys.readouterr().out)[1:]
        assert [step.strip() for step in steps] == blocks("text")
        life = freshet.run("history", "orders", "1", "--json").stdout
        assert re.findall(r'"op":"(\w+)"', life) == ["insert", "update", "delete"]
    finally:  # The names are fixed, and the servers are shared.
        freshet.stop()
        freshet.run("uninstall", "--yes")
        kafka.delete_topic(TOPIC)


@pytest.mark.engines("mysql-8.4", "postgres")
def test_killing_freshet_midway_changes_nothing(
    search_name, database, redis, kafka, opensearch, new_freshet, cleanup
):
    database.execute(SCHEMA)
    freshet = new_freshet()
    freshet.env |= {
        "ORDERS_DATABASE": database.url,
        "ORDERS_REDIS": redis.url,
        "ORDERS_KAFKA": kafka.brokers,
        "ORDERS_SEARCH": opensearch.url,
    }
    own = CONFIG.replace("name: orders", f"name: {search_name}").replace("dbserver1", search_name)
    freshet.start(own.replace("- table: orders", f"- index: {search_name}\n      table: orders"))
    freshet.wait(120)
    made = []
    done = threading.Event()

    def trade():
        chance = random.Random(6)
        with database.session() as shop:
            while not done.wait(0.02):
                order = len(made) + 1
                shop.execute(f"INSERT INTO orders VALUES ({order}, {7 + order % 2}, 'NEW', 1.25)")
                shop.execute(f"UPDATE orders SET status = 'PAID' WHERE id = {order}")
                shop.execute(f"UPDATE customers SET name = 'n{order}' WHERE id = 7")
                made.append("cu")
                if chance.random() < 0.3:
                    shop.execute(f"DELETE FROM orders WHERE id = {order}")
                    made[-1] += "d-"

    trader = threading.Thread(target=trade)
    trader.start()
    cleanup.callback(done.set)
    for _ in range(2):
        freshet.wait(120)
        goal = len(made) + 5
        eventually(lambda goal=goal: len(made) > goal, "more orders")
        freshet.kill()
        freshet.start()
    done.set()
    trader.join()
    freshet.wait(120)

    assert_mirrored(database, redis, "orders", "ORDER_{id}", as_json=True)
    sent = [""] * len(made)
    schema = "public" if database.is_postgres else database.name
    for record in kafka.read(f"{search_name}.{schema}.orders"):
        sent[record.key["id"] - 1] += record.value["op"] if record.value else "-"
    assert sent == made
    found = opensearch.search(search_name, "status:PAID")
    buyers = "SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id"
    assert {int(i): d["buyer"]["name"] for i, d in found.items()} == dict(database.query(buyers))
    assert opensearch.count(search_name) == len(found)
