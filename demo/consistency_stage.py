"""A table of prices, and four ways for an application to cache it."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness import Database, Freshet, RedisServer, Session, eventually, free_port
from harness.process import HOST

ROWS = 200
TTL_SECONDS = 60

# What happens between an application's query and its having a value to cache.
Meanwhile = Callable[[], object]


class Stage:
    """Every item starts at the price 1, and Freshet serves strong reads."""

    def __init__(
        self, database: Database, cache: RedisServer, freshet: Freshet, stack: contextlib.ExitStack
    ) -> None:
        self.database, self.redis, self.freshet = database, cache, freshet
        self.port = free_port()
        self._stack = stack
        self._lock = threading.Lock()
        self._idle: list[Session] = []
        self._loading = self.peak_loads = 0
        database.execute("CREATE TABLE items (id int PRIMARY KEY, price int NOT NULL)")
        rows = ", ".join(f"({item}, 1)" for item in range(1, ROWS + 1))
        database.execute(f"INSERT INTO items VALUES {rows}")
        freshet.start(
            gateway=f"{HOST}:{self.port}",
            consistency="strong",
            keys=[{"table": "items", "load": "on_demand", "ttl": f"{TTL_SECONDS}s"}],
            invalidate=[{"key": "price:{id}", "table": "items"}],
        )
        freshet.wait()

    def connect(self, port: int) -> redis.Redis:
        client = redis.Redis(HOST, port, protocol=2, socket_timeout=60, retry=Retry(NoBackoff(), 0))
        self._stack.callback(client.close)
        return client

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        with self._lock:
            session = (
                self._idle.pop()
                if self._idle
                else self._stack.enter_context(self.database.session())
            )
        yield session
        self._idle.append(session)

    def update(self, item: int, price: int) -> None:
        with self.session() as session:
            session.execute("UPDATE items SET price = %s WHERE id = %s", [price, item])

    def load(self, item: int, meanwhile: Meanwhile | None) -> int | None:
        with self._lock:
            self._loading += 1
            self.peak_loads = max(self.peak_loads, self._loading)
        with self.session() as session:
            rows = session.query("SELECT price FROM items WHERE id = %s", [item])
        if meanwhile:
            meanwhile()
        with self._lock:
            self._loading -= 1
        return int(rows[0][0]) if rows else None

    @contextlib.contextmanager
    def watch_queries(self) -> Iterator[list[int]]:
        """Afterwards the list has the connection of each read of the table. Not for PostgreSQL."""
        connections: list[int] = []
        self.database.run(
            "TRUNCATE mysql.general_log", "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1"
        )
        try:
            yield connections
        finally:
            self.database.execute("SET GLOBAL general_log = 0")
        logged = self.database.query(
            "SELECT thread_id FROM mysql.general_log WHERE command_type <> 'Prepare' "
            "AND argument LIKE '%SELECT%price%FROM%items%'"
        )
        connections.extend(row[0] for row in logged)

    @contextlib.contextmanager
    def hold_commit(self, item: int, price: int) -> Iterator[None]:
        """An update that is in the log, and waits for a replica before SELECT may see it."""
        hold, release, waiting = _synchronous_replication(self.database)
        self.database.run(*hold)
        if self.database.is_postgres:
            # A reload takes a moment, and commits wait only once the checkpointer has seen it.
            eventually(lambda: self.database.scalar("SHOW synchronous_standby_names"), "a reload")
            self.database.run("CHECKPOINT", "CHECKPOINT")
        with ThreadPoolExecutor() as pool:
            update = pool.submit(self.update, item, price)
            try:
                eventually(lambda: self.database.query(waiting), "the commit to wait for a replica")
                yield
            finally:
                self.database.run(*release)
            update.result()


def _synchronous_replication(database: Database) -> tuple[list[str], list[str], str]:
    """What turns it on, what turns it off, and a query for the commits that it holds."""
    if database.is_postgres:
        setting, reload = "ALTER SYSTEM SET synchronous_standby_names", "SELECT pg_reload_conf()"
        return (
            [f"{setting} = 'absent'", reload],
            [f"{setting} = ''", reload],
            "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'",
        )
    name = "rpl_semi_sync_master" if database.engine == "mariadb" else "rpl_semi_sync_source"
    installed = database.query(f"SHOW VARIABLES LIKE '{name}_enabled'")
    return (
        [
            *([] if installed else [f"INSTALL PLUGIN {name} SONAME 'semisync_source.so'"]),
            f"SET GLOBAL {name}_wait_point = AFTER_SYNC, GLOBAL {name}_timeout = 600000, "
            f"GLOBAL {name}_enabled = ON",
        ],
        [f"SET GLOBAL {name}_enabled = OFF"],
        "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync%'",
    )


class Way(ABC):
    title: str
    prefix: str
    application_loads = True

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.cache: Any = stage.connect(stage.port)

    def key(self, item: int) -> str:
        return f"{self.prefix}:{item}"

    @abstractmethod
    def read(self, item: int, meanwhile: Meanwhile | None = None) -> int | None: ...

    def write(self, item: int, price: int) -> None:
        self.stage.update(item, price)

    def bypass(self, on: bool) -> None:
        self.stage.freshet.run("bypass", "on" if on else "off")

    @contextlib.contextmanager
    def level(self, level: str) -> Iterator[None]:
        """For a way that only one thread has used, and that so has one connection."""
        self.cache.execute_command("FRESHET.CONSISTENCY", level)
        yield
        self.cache.execute_command("FRESHET.CONSISTENCY", "strong")


class GetAndSet(Way):
    title = "Freshet, GET and SET"
    prefix = "price"

    def read(self, item: int, meanwhile: Meanwhile | None = None) -> int | None:
        if (cached := self.cache.get(self.key(item))) is not None:
            return int(cached)
        price = self.stage.load(item, meanwhile)
        if price is not None:
            self.cache.set(self.key(item), price, ex=TTL_SECONDS)
        return price


class Usual(GetAndSet):
    """Straight to Redis. It deletes a key after each write, and does without Redis if it must."""

    title = "the usual way"
    prefix = "usual"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.cache = stage.connect(stage.redis.port)
        self._bypassed = False

    def read(self, item: int, meanwhile: Meanwhile | None = None) -> int | None:
        if not self._bypassed:
            with contextlib.suppress(redis.ConnectionError):
                return super().read(item, meanwhile)
        return self.stage.load(item, meanwhile)

    def write(self, item: int, price: int) -> None:
        super().write(item, price)
        if not self._bypassed:
            with contextlib.suppress(redis.ConnectionError):
                self.cache.delete(self.key(item))

    def bypass(self, on: bool) -> None:
        self._bypassed = on

    @contextlib.contextmanager
    def level(self, level: str) -> Iterator[None]:
        yield


class FetchAndFill(Way):
    title = "Freshet, FETCH and FILL"
    prefix = "price"

    def read(self, item: int, meanwhile: Meanwhile | None = None) -> int | None:
        status, *rest = self.cache.execute_command("FRESHET.FETCH", self.key(item))
        if status != b"lease":
            return int(rest[0]) if rest else None
        price = self.stage.load(item, meanwhile)
        value = [] if price is None else [price, "EX", TTL_SECONDS]
        self.cache.execute_command("FRESHET.FILL", self.key(item), rest[0], *value)
        return price


class TableKeys(Way):
    title = "Freshet, table keys"
    prefix = "items"
    application_loads = False

    def read(self, item: int, meanwhile: Meanwhile | None = None) -> int | None:
        price = self.cache.hget(self.key(item), "price")
        return None if price is None else int(price)
