"""./dev demo [consistency | full]"""

import contextlib
import shlex
import signal
import sys
import time
from pathlib import Path
from string import Template

import harness
from demo import consistency, full
from demo.traffic import serve_a_customer
from harness import Database, Freshet, RedisServer
from harness.freshet import BINARY

_HERE = Path(__file__).parent
_ORDERS_PER_SECOND = 10


def show_a_change(shop: Database, redis: RedisServer) -> None:
    def show(*command: str) -> None:
        with redis.connect(decode_responses=True) as client:
            reply = client.execute_command(*command)
        print(f"  redis> {' '.join(command)}\n  {reply}")

    print("\nEach row is now a key:\n")
    show("HGETALL", "product:1")
    show("GET", "order:1")

    update = "UPDATE products SET price = 49.00 WHERE id = 1"
    print(f"\nA change made in SQL arrives by itself:\n\n  sql>   {update}")
    start = time.perf_counter()
    shop.execute(update)
    harness.eventually(lambda: redis.client.hget("product:1", "price") == b"49.00", "the new price")
    milliseconds = (time.perf_counter() - start) * 1000
    show("HGET", "product:1", "price")
    print(f"  (seen {milliseconds:.1f} ms after the UPDATE was sent)")


def suggest(
    shop: Database, redis: RedisServer, freshet: Freshet, gateway_port: int, http_port: int
) -> None:
    sql = f"mariadb -h {shop.server.host} -P {shop.server.port} -u root {shop.name} -e"
    cli = f"redis-cli -p {redis.port}"
    gateway = f"redis-cli -p {gateway_port}"
    program, config = shlex.quote(str(BINARY)), f"-c {shlex.quote(str(freshet.config_file))}"
    print(f"""
The console is at http://127.0.0.1:{http_port}/

The shop is taking {_ORDERS_PER_SECOND} orders a second. In another terminal, try:

  # Watch sales arrive
  {cli} -r 10 -i 0.5 HGET product:1 sold

  # Change a row, or the schema
  {sql} "UPDATE customers SET name = 'Renamed' WHERE id = 7"
  {sql} "ALTER TABLE customers ADD tier CHAR(6) DEFAULT 'silver'"
  {cli} HGETALL customer:7

  # Through the gateway: load a row on a miss, write one, and read a cached query
  {gateway} HGETALL email:customer9@example.com
  {gateway} HSET product:2 price 15.00
  {sql} "SELECT * FROM products WHERE id = 2"
  {gateway} GET best_sellers

  # Lose everything, and see it come back
  {cli} FLUSHALL
  {program} wait {config}
  {cli} DBSIZE

  # Ask how it is going, and compare every key with its row
  {program} status {config}
  {program} verify {config}

Press Ctrl-C to stop and remove it all.""")


def run() -> None:
    print("Starting MariaDB, Redis and Freshet on loopback...")
    with (
        harness.database_server("mariadb") as server,
        harness.redis_server() as redis,
        server.create_database("shop") as shop,
        Freshet() as freshet,
    ):
        shop.execute((_HERE / "shop.sql").read_text())
        serve_a_customer(shop)
        config = Template((_HERE / "freshet.yaml").read_text())
        port, http_port = harness.free_port(), harness.free_port()
        freshet.start(
            config.substitute(
                SHOP_DATABASE=shop.url,
                SHOP_REDIS=redis.url,
                SHOP_GATEWAY_PORT=port,
                SHOP_HTTP_PORT=http_port,
            )
        )
        freshet.wait()
        show_a_change(shop, redis)
        suggest(shop, redis, freshet, port, http_port)
        while freshet.running:
            # Whatever the visitor does to the tables, the demo goes on.
            with contextlib.suppress(*harness.SqlError):
                serve_a_customer(shop)
            time.sleep(1 / _ORDERS_PER_SECOND)
        sys.exit(f"Freshet has stopped:\n{freshet.log}")


if __name__ == "__main__":
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    chosen = {"": run, "consistency": consistency.run, "full": full.run}.get(" ".join(sys.argv[1:]))
    if not chosen:
        sys.exit("usage: ./dev demo [consistency | full]")
    try:
        chosen()
    except harness.ServerUnavailableError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nStopped, and removed the servers and their data.")
