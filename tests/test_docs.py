"""The README and docs/: their links, configs and commands, and the examples that have no test of
their own. An example's addresses are replaced by those of throwaway servers before it runs."""

import json
import re
import shlex
import subprocess
from urllib.request import urlopen

import pytest

from harness import eventually, free_port
from harness.database import PASSWORD
from harness.process import HOST, REPOSITORY

PAGES = {
    page.name: page
    for page in (*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md")))
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
VARIABLES = {
    "DB_PASSWORD": PASSWORD,
    "FRESHET_TOKEN": "token",
    "ORDERS_DATABASE": "mysql://app@127.0.0.1:1/orders_db",
    "ORDERS_REDIS": "redis://127.0.0.1:1",
    "ORDERS_KAFKA": "127.0.0.1:1",
    "ORDERS_SEARCH": "http://127.0.0.1:1",
}
SHOP = (
    "CREATE TABLE person (id INT PRIMARY KEY, name VARCHAR(40), age INT)",
    "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), city VARCHAR(40))",
    "CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(40), price DECIMAL(6, 2), sold INT)",
    """CREATE TABLE orders (id INT PRIMARY KEY, person_id INT, customer_id INT,
                            status VARCHAR(9), total DECIMAL(6, 2))""",
    """CREATE TABLE order_items (order_id INT, product_id INT,
                                 PRIMARY KEY (order_id, product_id))""",
    """CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40) UNIQUE, ssn VARCHAR(9),
                           deleted_at DATE)""",
    "CREATE TABLE visits (page VARCHAR(40) PRIMARY KEY, count INT)",
    "INSERT INTO person VALUES (1, 'Augusta', 36)",
    "INSERT INTO customers VALUES (7, 'Grace', 'New York')",
    "INSERT INTO products VALUES (1, 'Tea', 3.50, 20), (2, 'Jam', 4.25, 90)",
    "INSERT INTO orders VALUES (1, 1, 7, 'new', 3.50), (42, 1, 7, 'new', 4.25)",
    "INSERT INTO order_items VALUES (1, 1)",
    "INSERT INTO users VALUES (1, 'a@x', '123', NULL), (2, 'b@x', '456', '2024-01-31')",
)
on_postgres = pytest.mark.engines("postgres")


def blocks(page, language):
    return [text for kind, text in FENCED.findall(PAGES[page].read_text()) if kind == language]


def prose(path):
    return FENCED.sub("", path.read_text())


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_paths_lead_somewhere():
    broken = []
    for name, page in PAGES.items():
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((name, link))
        for path in re.findall(r"`((?:tests|bench|tools|packaging|src)/[\w./]+)`", prose(page)):
            if not (REPOSITORY / path).exists():
                broken.append((name, path))
    assert not broken


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES["README.md"].read_text()))
    assert linked == {page.name for page in REPOSITORY.glob("docs/*.md")}


def test_every_yaml_block_is_a_valid_config(new_freshet):
    freshet = new_freshet(source=VARIABLES["ORDERS_DATABASE"], redis=VARIABLES["ORDERS_REDIS"])
    freshet.env.update(VARIABLES)
    configs = [(page, text) for page in PAGES for text in blocks(page, "yaml")]
    assert len(configs) > 20
    for page, text in configs:
        freshet.configure(text)
        # This is refused after the whole file has been read, and before anything connects.
        assert "has no sink `none`" in freshet.run("pause", "none", expect=2).stderr, page


def test_commands_and_flags_are_those_of_the_help(new_freshet):
    freshet = new_freshet()
    commands = re.findall(r"^  ([a-z]+)  ", freshet.run("--help").stdout, re.M)
    flag = re.compile(r"--[a-z-]+")
    flags = {name: set(flag.findall(freshet.run(name, "--help").stdout)) for name in commands}
    for name, page in PAGES.items():
        for command, rest in re.findall(
            r"(?:`|^|\$ )freshet ([a-z]+)([^`#\n]*)", page.read_text(), re.M
        ):
            assert command in flags, name
            assert set(flag.findall(rest)) <= flags[command], name
    manual = PAGES["commands.md"].read_text() + PAGES["history.md"].read_text()
    assert all(f"`freshet {command}" in manual for command in commands)
    assert set().union(*flags.values()) <= set(flag.findall(manual))


class Shop:
    """Runs a page's examples on the tables of SHOP."""

    def __init__(self, database, redis, freshet):
        self.database, self.redis, self.freshet = database, redis, freshet
        self.gateway, self.http = f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
        database.run(*SHOP)
        if database.is_postgres:
            database.run(*(f"ALTER TABLE {t} REPLICA IDENTITY FULL" for t in ("orders", "users")))
        freshet.env.update(VARIABLES)

    def start(self, config):
        """With this test's addresses in place of the page's, and without Kafka and search."""
        config = re.sub(r"^(source|redis|gateway|http|kafka|search): .*", "", config, flags=re.M)
        self.freshet.configure(config, gateway=self.gateway, http=self.http)
        self.freshet.run("check")
        self.freshet.start()
        self.freshet.wait()

    def shell(self, line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "freshet":
            return self.freshet.run(*arguments).stdout
        assert program == "redis-cli"
        port = str(self.redis.port)
        if arguments[:2] == ["-p", "6380"]:
            port, arguments = self.gateway.partition(":")[2], arguments[2:]
        command = [self.redis.cli, "--no-raw", "-p", port, *arguments]
        return subprocess.check_output(command, text=True, timeout=30).strip()

    def document(self, key):
        return json.loads(self.redis.client.get(key))


@pytest.fixture
def shop(database, redis, freshet):
    return Shop(database, redis, freshet)


@pytest.mark.engines("mariadb", "postgres")
def test_the_readme_s_commands(shop, database, redis, freshet):
    init, export, check, run = blocks("README.md", "sh")[1].splitlines()
    command, file = init.split(" > ")
    servers = f"{database.url} --redis {redis.url} --gateway {shop.gateway} --http {shop.http}"
    (freshet.folder / file).write_text(shop.shell(re.sub(r"mysql://\S+", servers, command)))
    freshet.env = {re.fullmatch(r"export (\w+)=secret", export)[1]: PASSWORD}
    assert "build   products:{id}" in shop.shell(check)
    assert shlex.split(run, comments=True) == ["freshet", "run"]
    freshet.start()
    freshet.wait()
    assert redis.client.hget("order_items:1:1", "product_id") == b"1"
    assert f"the console is at http://{shop.http}" in freshet.log
    with urlopen(f"http://{shop.http}", timeout=30) as console:
        assert b"Freshet" in console.read()


@pytest.mark.engines("mariadb", "postgres")
def test_the_readme_s_config(shop, database, redis):
    shop.start(blocks("README.md", "yaml")[0])
    lines = blocks("README.md", "console")[0].splitlines()
    price, _, history = (shop.shell(line.removeprefix("$ ")) for line in lines)
    assert price == '"3.50"'
    assert database.scalar("SELECT name FROM person") == "Ada"
    assert '"status":"new"' in history
    redis.client.set("page:1", "old")
    database.execute("UPDATE products SET sold = 21 WHERE id = 1")
    shop.freshet.wait()
    assert not redis.client.exists("page:1")
    assert shop.document("order:1")["buyer"] == {"id": 1, "name": "Ada", "age": 36}


@pytest.mark.engines("mariadb", "postgres")
def test_views(shop, database, redis):
    shop.start(blocks("views.md", "yaml")[0])
    database.run(
        "UPDATE orders SET status = 'paid' WHERE id = 1",
        "UPDATE products SET sold = 99 WHERE id = 1",
    )
    shop.freshet.wait()
    order = shop.document("order:1")
    assert order["customer"] == {"name": "Grace"}
    tea = {"id": 1, "name": "Tea", "price": 3.5, "sold": 99}
    assert order["items"] == [{"order_id": 1, "product_id": 1, "product": tea}]
    assert shop.document("order:42")["items"] == []
    assert redis.client.smembers("orders:by_status:paid") == {b"1"}
    assert redis.client.smembers("orders:by_status:new") == {b"42"}
    assert redis.client.zrange("best_sellers", 0, -1, withscores=True) == [(b"2", 90), (b"1", 99)]
    [(_, fields)] = redis.client.xrange("shop.orders")
    [(key, event)] = fields.items()
    assert (json.loads(key), json.loads(event)["after"]["status"]) == ({"id": 1}, "paid")


@on_postgres
def test_configuration(shop):
    shop.start(blocks("configuration.md", "yaml")[0])
    assert shop.document("order:1") == {"id": 1, "status": "new", "total": 3.5}
    assert shop.shell("redis-cli -p 6380 HMGET user:email:a@x id ssn") == '1) "1"\n2) (nil)'
    assert shop.shell("redis-cli -p 6380 EXISTS user:email:b@x") == "(integer) 0"


@on_postgres
def test_gateway(shop, database):
    database.execute("UPDATE person SET name = 'Ada'")
    shop.start(blocks("gateway.md", "yaml")[0])
    line, expected = blocks("gateway.md", "console")[0].strip().split("\n", 1)
    assert shop.shell(line.removeprefix("$ ")) == expected
    eventually(lambda: shop.redis.client.exists("top_products"), "the query to run")
    assert shop.document("top_products") == [{"id": 2, "name": "Jam"}, {"id": 1, "name": "Tea"}]


@on_postgres
@pytest.mark.redis_settings(appendonly="yes")
def test_writes(shop, database):
    shop.start(blocks("writes.md", "yaml")[0])
    for command in ("DEL person:1", "HINCRBY visits:home count 1"):
        assert shop.shell(f"redis-cli -p 6380 {command}") == "(integer) 1"
    assert shop.shell("redis-cli -p 6380 FRESHET.FLUSH") == "OK"
    assert not database.query("SELECT * FROM person")
    assert database.query("SELECT * FROM visits") == [("home", 1)]


@on_postgres
def test_history(shop, database):
    shop.start(blocks("history.md", "yaml")[0])
    database.execute("DELETE FROM orders WHERE id = 42")
    shop.freshet.wait()
    deleted = json.loads(shop.shell("freshet history --op delete --json"))
    examples = blocks("history.md", "sh")[0].replace("7391", deleted["txn"])
    examples = re.sub(r"--as-of \S+", "--as-of now", examples).replace(
        "-follow", "-follow --limit 1"
    )
    timeline, as_of, txn, followed, stats, forgotten = map(shop.shell, examples.splitlines())
    assert [line.split()[2] for line in timeline.splitlines()] == ["snapshot", "delete"]
    assert as_of == "no such row\n"
    assert json.loads(txn) == deleted
    assert followed == timeline.splitlines(keepends=True)[1]
    assert "4 events" in stats
    assert forgotten == "forgot 1 event\n"
    assert "No event matches" in shop.freshet.run("history", "customers", "7").stderr
