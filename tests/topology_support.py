"""An application that uses every pattern of the gateway, and checks each answer."""

import contextlib
import json
import random
import re
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

import redis

from gateway_support import Gateway
from harness import Database, RedisServer, assert_mirrored, eventually
from harness.process import REPOSITORY
from harness.redis_cluster import call
from workload import churn, create_items, writing

ROWS = 2000
HOT = range(1, 9)
CONFIG = {
    "near_cache": "8MB",
    "keys": [
        {"table": "t"},
        {"table": "t", "key": "json:{id}", "as": "json"},
        {"table": "t", "key": "by_n:{n}", "as": "set", "member": "{id}"},
        {"table": "lazy", "load": "on_demand"},
        {"table": "lazy", "key": "at:{n}", "as": "set", "member": "{id}"},
        {"table": "wt", "write": "through"},
        {"table": "wt", "key": "feed", "as": "stream"},
        {"key": "count", "query": "SELECT COUNT(*) AS n FROM wt", "refresh": "200ms"},
        {"table": "wb", "write": "behind"},
    ],
    "invalidate": [{"table": "lazy", "key": "page:{id}"}, {"table": "lazy", "key": "plain:{id}"}],
}
HOT_KEYS = [f"{kind}:{n}" for kind in ("lazy", "wt", "wb", "page", "plain", "own") for n in HOT]
PATTERNS = "~t:* ~json:* ~by_n:* ~lazy:* ~at:* ~wt:* ~feed ~count ~wb:* ~page:* ~plain:*"


def least_rules(*features: str) -> list[str]:
    """From the table in docs/redis.md: the rows that start so, or else all."""
    text = (REPOSITORY / "docs" / "redis.md").read_text()
    rows = re.findall(r"^\| (.+) \| `([~+].+)` \|$", text, re.MULTILINE)
    chosen = [rules for name, rules in rows if name.startswith(features or "")]
    return " ".join(chosen).replace("\\|", "|").split()


def add_least_user(server: RedisServer, *features: str, patterns: str = PATTERNS) -> str:
    """Returns the URL that logs in as that user."""
    rules = [*least_rules(*features), *patterns.split()]
    call(server, "ACL", "SETUSER", "freshet", "reset", "on", ">secret", *rules)
    return server.url.replace("//", "//freshet:secret@")


def denials(server: RedisServer) -> list[str]:
    """What Freshet's user has been refused."""
    entries = [dict(zip(e[::2], e[1::2], strict=True)) for e in call(server, "ACL", "LOG", 128)]
    return [entry["object"] for entry in entries if entry["username"] == "freshet"]


def create_tables(database: Database) -> None:
    create_items(database, ROWS)
    for table in ("lazy", "wt", "wb"):
        create_items(database, len(HOT), table)
    if database.is_postgres:
        database.run(*(f"ALTER TABLE {t} REPLICA IDENTITY FULL" for t in ("t", "lazy", "wt")))


class Application:
    """With `faults`, a command may fail, but may still not give a wrong answer."""

    def __init__(self, database: Database, gateway: Gateway, faults: bool) -> None:
        self.rounds = 0
        self._database = database
        self._gateway = gateway
        self._faults = faults
        self._client: Any = gateway.connect()
        self._strong: Any = gateway.connect()
        cast(Any, self._strong).execute_command("FRESHET.CONSISTENCY", "strong")
        self._done: Counter[str] = Counter()
        self._doubtful: Counter[str] = Counter()
        self._failure: BaseException | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._repeat, args=[stop])
        with writing(self._database, churn(ROWS)):
            thread.start()
            try:
                self.go_on()
                yield
                self.go_on()
            finally:
                stop.set()
                thread.join()
        if self._failure:
            raise self._failure

    def go_on(self, rounds: int = 5) -> None:
        """Returns after that many more rounds without an error."""
        goal = self.rounds + rounds
        eventually(lambda: self._failure or self.rounds >= goal, "the application to go on", 60)
        if self._failure:
            raise self._failure

    def assert_nothing_is_wrong(self, cache: Any) -> None:
        assert self._client.execute_command("FRESHET.FLUSH") == "OK"
        self._gateway.freshet.wait()
        for table in ("t", "wt", "wb"):
            assert_mirrored(self._database, cache, table)
        assert_mirrored(self._database, cache, "t", "json:{id}", as_json=True)
        sets = {key: cache.client.smembers(key) for key in cache.client.scan_iter("by_n:*", 5000)}
        assert {(int(member), int(key[5:])) for key in sets for member in sets[key]} == set(
            self._database.query("SELECT id, n FROM t")
        )
        for table in ("wt", "wb"):
            for row, n in self._database.query(f"SELECT id, n FROM {table}"):
                self._check_sum(f"{table}:{row}", n)
        for row, n in self._database.query("SELECT id, n FROM lazy"):
            right = (None, str(n).encode())
            assert cache.client.hget(f"lazy:{row}", "n") in right
            assert cache.client.get(f"page:{row}") in right
            assert cache.client.get(f"plain:{row}") in right
        eventually(lambda: cache.client.get("count"), "the query key to be stored")
        if not self._faults:
            self._check_stream(cache)

    def _check_stream(self, cache: Any) -> None:
        """Each change is there, and first appears in its turn."""
        seen: dict[int, list[int]] = {row: [] for row in HOT}
        for _, fields in cache.client.xrange("feed"):
            event = json.loads(*fields.values())
            after = event.get("payload", event)["after"]
            if after["n"] > 0 and after["n"] not in seen[after["id"]]:
                seen[after["id"]].append(after["n"])
        assert seen == {row: list(range(1, self._done[f"wt:{row}"] + 1)) for row in HOT}

    def _repeat(self, stop: threading.Event) -> None:
        rng = random.Random(2)
        with self._database.session() as session:
            while not stop.is_set() and not self._failure:
                try:
                    self._round(session, rng.choice(HOT))
                    self.rounds += 1
                except redis.ResponseError as error:
                    self._failure = None if self._faults else error
                except BaseException as error:
                    self._failure = error

    def _round(self, session: Any, row: int) -> None:
        session.execute(f"UPDATE lazy SET n = n + 1 WHERE id = {row}")
        n = str(session.scalar(f"SELECT n FROM lazy WHERE id = {row}"))
        assert self._strong.hget(f"lazy:{row}", "n") == n
        assert self._strong.sismember(f"at:{n}", row)
        assert json.loads(self._client.get("count")) == [{"n": len(HOT)}]
        assert self._strong.get(f"plain:{row}") is None
        self._strong.set(f"plain:{row}", n)
        status, token = self._strong.execute_command("FRESHET.FETCH", f"page:{row}")
        assert status == "lease"
        self._strong.execute_command("FRESHET.FILL", f"page:{row}", token, n)
        for key in (f"wt:{row}", f"wb:{row}"):
            self._doubtful[key] += 1
            self._client.hincrby(key, "n", 1)
            self._doubtful[key] -= 1
            self._done[key] += 1
            self._check_sum(key, int(self._client.hget(key, "n")))
        # What is not mapped has only Redis's own promises, and a failover may lose it.
        key = f"own:{row}"
        pipeline = self._client.pipeline(transaction=False)
        sums = pipeline.delete(key).incr(key).incr(key).delete(key).incr(key).execute()
        assert self._faults or sums[1:] == [1, 2, 1, 1]

    def _check_sum(self, key: str, n: int) -> None:
        assert self._done[key] <= n <= self._done[key] + self._doubtful[key], key
