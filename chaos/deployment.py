"""A database, a Redis and several Freshet processes of one name, in one of several setups."""

import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import harness
from chaos.network import ISLANDS, Network
from chaos.node import LOADS, TABLES, Node
from harness import Proxy, RedisServer, eventually, mirror_diff
from harness.process import HOST
from harness.redis_cluster import RedisCluster
from harness.sentinel import SentinelGroup

_EVICTED_RETURN_S = 10
_ONLY_MISSING = re.compile(r"(\d+ missing:(\n  .*)+\n?)+")
_COLUMNS = ", ".join(f"{name} BIGINT NOT NULL DEFAULT 0" for name in ("token", "tally", "note"))
_DURABLE: dict[str, Any] = {"appendonly": "yes", "appendfsync": "always"}


class Deployment:
    """Lasts until `stack` unwinds. Each server keeps all that it acknowledged across kill -9.

    `database` is on the primary, which is one of `database_servers`.
    """

    def __init__(
        self, stack: ExitStack, engine: str, binary: Path, setup: str, near_cache: str
    ) -> None:
        self._stack = stack
        self._binary = binary
        self.setup = setup
        self.slowest_takeovers: dict[str, float] = {}  # In seconds, by the fault and the sink.
        network = Network() if setup == "partitions" else None
        self._start_database(engine)
        self._start_redis()
        if network:
            self._admit_islands()
        count = 3 if setup == "standby" else 2
        self.nodes = [stack.enter_context(self._new_node(network)) for _ in range(count)]
        # A paused process may hold its history file, so those that must replace it have their own.
        self.shares_history = setup != "standby"
        for node in self.nodes:
            node.configure(
                near_cache=near_cache if node is self.nodes[0] else None,
                data_dir=str(self.nodes[0].folder / "data") if self.shares_history else None,
            )

    def _start_database(self, engine: str) -> None:
        replicated = self.setup == "failover"
        settings = {"log_slave_updates": "ON"} if replicated and "postgres" not in engine else {}
        server = self._stack.enter_context(harness.database_server(engine, **settings))
        self.database_servers = [server]
        if replicated:
            self.database_servers.append(self._stack.enter_context(server.new_replica()))
        self.database = server.create_database()
        self._stack.callback(lambda: self.database.close())  # noqa: PLW0108 (it may be replaced)
        for table in TABLES:
            self.database.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, {_COLUMNS})")
        if self.database.is_postgres:
            # So that this table's old values come from the log, and show any event that is lost.
            self.database.execute("ALTER TABLE through REPLICA IDENTITY FULL")
        for each in self.database_servers if self.database.engine == "mysql" else []:
            with harness.Session(each) as admin:
                for role in "source", "replica":
                    admin.execute(
                        f"INSTALL PLUGIN rpl_semi_sync_{role} SONAME 'semisync_{role}.so'"
                    )

    def _start_redis(self) -> None:
        self.redis: Any
        self.redis_servers: list[RedisServer]
        if self.setup == "cluster":
            cluster = RedisCluster(replicated=True, cluster_node_timeout=3000, **_DURABLE)
            self.redis = self._stack.enter_context(cluster)
            self.redis_servers = cluster.nodes
        elif self.setup == "sentinel":
            self.redis = self._stack.enter_context(SentinelGroup(**_DURABLE))
            self.redis_servers = [*self.redis.servers, *self.redis.sentinels]
        else:
            self.redis = self._stack.enter_context(harness.redis_server("redis", **_DURABLE))
            self.redis_servers = [self.redis]

    def _admit_islands(self) -> None:
        """Both servers take only 127.0.0.1 for local. Nothing outside can reach this network."""
        self.redis.restart(protected_mode="no")
        if self.database.is_postgres:
            with (self.database.server.data / "pg_hba.conf").open("a") as rules:
                print(f"host all,replication all {ISLANDS} scram-sha-256", file=rules)
            self.database.execute("SELECT pg_reload_conf()")

    def _new_node(self, network: Network | None) -> Node:
        if self.setup != "plain":
            source = self.database.url_for(servers=self.database_servers)
            island = network.add_island(self._stack) if network else None
            return Node(self._binary, source, self.redis.url, island=island)
        proxies = {
            "database": self._stack.enter_context(Proxy(self.database.server.port)),
            "redis": self._stack.enter_context(Proxy(self.redis.port)),
        }
        source = self.database.url_for(port=proxies["database"].port)
        return Node(
            self._binary, source, f"redis://{HOST}:{proxies['redis'].port}", proxies=proxies
        )

    def start(self) -> None:
        for node in self.nodes:
            node.launch()
            node.wait()

    def redis_primaries(self) -> list[RedisServer]:
        if self.setup == "cluster":
            return list(self.redis.primaries())
        return [self.redis.primary if self.setup == "sentinel" else self.redis]

    def leader_of(self, sink: str) -> Node:
        """Waits until just one process says that it is."""

        def sole() -> Node | None:
            leaders = [node for node in self.nodes if sink in node.leads()]
            return leaders[0] if len(leaders) == 1 else None

        return eventually(sole, f"one leader of {sink}", 60)

    def drift(self) -> str:
        """How Redis differs from the database. An on_demand key may be absent, but not wrong."""
        # `wait` does not cover a key that was evicted through a standby which then died.
        deadline = time.monotonic() + _EVICTED_RETURN_S
        while _ONLY_MISSING.fullmatch(diff := self._diff()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return diff

    def _diff(self) -> str:
        found = []
        for table in TABLES:
            cached = self.redis.client.scan_iter(f"{table}:on_demand:*", count=1000)
            ids = ", ".join(["-1", *(key.rpartition(b":")[2].decode() for key in cached)])
            for load, where in zip(LOADS, ["TRUE", f"id IN ({ids})"], strict=True):
                key = f"{table}:{load}:{{id}}"
                found.append(mirror_diff(self.database, self.redis, table, key, where=where))
        return "\n".join(filter(None, found))
