"""A database, a Redis and two Freshet processes of one name, each behind proxies of its own."""

import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import harness
from harness import Database, Freshet, Proxy, RedisServer, free_port, mirror_diff
from harness.process import HOST, Process

# Short, so that a brief fault is enough to pass it.
MAX_STALENESS_MS = 400
_EVICTED_RETURN_S = 10
_ONLY_MISSING = re.compile(r"(\d+ missing:(\n  .*)+\n?)+")

# Each table, and how the gateway writes it.
_TABLES = {"through": "through", "behind": "behind", "churn": None}
_LOADS = ("all", "on_demand")
_KEYS = [
    {"key": f"{table}:{load}:{{id}}", "table": table, "load": load}
    | ({"write": write} if write else {})
    for table, write in _TABLES.items()
    for load in _LOADS
]
_COLUMNS = ", ".join(f"{name} BIGINT NOT NULL DEFAULT 0" for name in ("token", "tally", "note"))


class Node(Freshet):
    """One `freshet run` of `binary`."""

    def __init__(
        self, stack: ExitStack, database: Database, redis: RedisServer, binary: Path
    ) -> None:
        self.port = free_port()
        self.proxies = {
            "database": stack.enter_context(Proxy(database.server.port)),
            "redis": stack.enter_context(Proxy(redis.port)),
        }
        self._binary = binary
        super().__init__(
            source=database.url_for(port=self.proxies["database"].port),
            redis=f"redis://{HOST}:{self.proxies['redis'].port}",
            gateway=f"{HOST}:{self.port}",
            max_staleness=f"{MAX_STALENESS_MS}ms",
            keys=_KEYS,
        )

    def launch(self) -> None:
        self._process = Process([self._binary, "run"], self.log_file)


class Deployment:
    """Lasts until `stack` unwinds. Both servers keep all that they acknowledged across kill -9."""

    def __init__(self, stack: ExitStack, engine: str, binary: Path) -> None:
        server = stack.enter_context(harness.database_server(engine))
        self.database = stack.enter_context(server.create_database())
        self.redis = stack.enter_context(
            harness.redis_server("redis", appendonly="yes", appendfsync="always")
        )
        for table in _TABLES:
            self.database.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, {_COLUMNS})")
        if self.database.engine == "mysql":
            self.database.execute("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
        self.nodes = [
            stack.enter_context(Node(stack, self.database, self.redis, binary)) for _ in range(2)
        ]
        self.nodes[0].configure(near_cache="16MB")
        self.nodes[1].configure()

    def start(self) -> None:
        for node in self.nodes:
            node.launch()
            node.wait()

    def drift(self) -> str:
        """How Redis differs from the database. An on_demand key may be absent, but not wrong."""
        self.nodes[0].wait()
        # `wait` does not cover a key that was evicted through a standby which then died.
        deadline = time.monotonic() + _EVICTED_RETURN_S
        while _ONLY_MISSING.fullmatch(diff := self._diff()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return diff

    def _diff(self) -> str:
        found = []
        for table in _TABLES:
            cached: Any = self.redis.client.keys(f"{table}:on_demand:*")
            ids = ", ".join(["-1", *(key.rpartition(b":")[2].decode() for key in cached)])
            for load, where in zip(_LOADS, ["TRUE", f"id IN ({ids})"], strict=True):
                key = f"{table}:{load}:{{id}}"
                found.append(mirror_diff(self.database, self.redis, table, key, where=where))
        return "\n".join(filter(None, found))
