"""A Redis Cluster, and what operators and failures do to one."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

import redis
from redis.crc import key_slot

from harness.process import eventually, free_port
from harness.redis_server import RedisServer

SLOTS = 16384


def slot_of(key: str) -> int:
    return key_slot(key.encode())


def call(node: RedisServer, *words: object) -> Any:
    """The reply as it is, with text for bytes."""
    with node.connect(decode_responses=True) as client:
        client.response_callbacks.clear()
        return client.execute_command(*words)


def is_primary(node: RedisServer) -> bool:
    return bool(call(node, "ROLE")[0] == "master")


def await_replication(primary: RedisServer, replica: RedisServer) -> None:
    """Returns once `replica` has all that `primary` has now."""
    offset = call(primary, "ROLE")[1]

    def arrived() -> bool:
        role = call(replica, "ROLE")
        return bool(role[0] == "slave" and role[3] == "connected" and role[4] >= offset)

    eventually(arrived, "the replica to catch up", 60)


class RedisCluster:
    """`primaries` nodes that share the slots evenly, with a replica each if `replicated`.

    Use it in a `with` statement. It serves the oracle as a RedisServer does. `settings` are each
    node's. The methods go by the nodes that are running, so none may be paused meanwhile.
    """

    def __init__(
        self, name: str = "redis", primaries: int = 3, replicated: bool = False, **settings: object
    ) -> None:
        self.name = name
        self.nodes: list[RedisServer] = []
        self._shape = primaries, replicated
        self._settings = {
            "cluster_enabled": "yes",
            "cluster_node_timeout": 5000,
            "cluster_allow_replica_migration": "no",
            "repl_diskless_sync_delay": 0,
            "repl_ping_replica_period": 1,
            **settings,
        }
        self._cleanup = ExitStack()
        self._client: redis.RedisCluster | None = None

    def __enter__(self) -> Self:
        with self._cleanup:
            self._create(*self._shape)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._forget_client()
        self._cleanup.close()

    @property
    def url(self) -> str:
        return self.nodes[0].url

    @property
    def client(self) -> Any:
        """A Cluster client that returns bytes, and knows the nodes as they are now."""
        if not self._client:
            node = self._running()[0]
            self._client = redis.RedisCluster(node.host, node.port, protocol=2)
        return self._client

    def primaries(self) -> list[RedisServer]:
        return [node for node in self._running() if self.slots(node)]

    def slots(self, node: RedisServer) -> list[int]:
        """Those that `node` says it owns."""
        words = next(words for words in _described(node) if "myself" in words[2])
        ranges = [word.split("-") for word in words[8:] if not word.startswith("[")]
        return [slot for ends in ranges for slot in range(int(ends[0]), int(ends[-1]) + 1)]

    def owner(self, key: str | int) -> RedisServer:
        """Of a key or of a slot."""
        slot = slot_of(key) if isinstance(key, str) else key
        return next(node for node in self._running() if slot in self.slots(node))

    def replica_of(self, primary: RedisServer) -> RedisServer:
        wanted = _id(primary)
        return next(
            node
            for node in self._running()
            if any("myself" in words[2] and words[3] == wanted for words in _described(node))
        )

    def add_node(self) -> RedisServer:
        """A primary without slots."""
        node = self._new_node()
        self._meet()
        self.settle()
        return node

    def open_slot(self, slot: int, source: RedisServer, target: RedisServer) -> None:
        """The first of a migration's three steps."""
        call(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", _id(source))
        call(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", _id(target))

    def move_keys(
        self, slot: int, source: RedisServer, target: RedisServer, most: int = 100
    ) -> int:
        """The second, which is over when this returns 0."""
        keys = call(source, "CLUSTER", "GETKEYSINSLOT", slot, most)
        if keys:
            call(source, "MIGRATE", target.host, target.port, "", 0, 30_000, "KEYS", *keys)
        return len(keys)

    def close_slot(self, slot: int, source: RedisServer, target: RedisServer) -> None:
        """The rest of the second, and the third."""
        while self.move_keys(slot, source, target):
            pass
        others = [n for n in self._running() if n not in (target, source) and is_primary(n)]
        for node in (target, source, *others):
            call(node, "CLUSTER", "SETSLOT", slot, "NODE", _id(target))
        self._forget_client()

        # The target has raised its epoch unasked. If another did so before it had heard of that,
        # the two would collide, and the Cluster could drop a slot.
        def epochs(node: RedisServer) -> frozenset[tuple[str, str]]:
            return frozenset((w[0], w[6]) for w in _described(node) if "master" in w[2])

        eventually(
            lambda: len(set(map(epochs, self._running()))) == 1, "one view of the epochs", 60
        )

    def reshard(self, slots: Iterable[int], source: RedisServer, target: RedisServer) -> None:
        for slot in slots:
            self.open_slot(slot, source, target)
            self.close_slot(slot, source, target)
        self.settle()

    def migrate(self, slots: list[int], source: RedisServer, target: RedisServer) -> None:
        """Moves a range of slots in one step, as Valkey 9 and Redis 8.4 can."""
        ends = slots[0], slots[-1]
        if self.name.startswith("valkey"):
            call(source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", *ends, "NODE", _id(target))
        else:
            call(target, "CLUSTER", "MIGRATION", "IMPORT", *ends)
        eventually(lambda: slots[0] in self.slots(target), "the slots to arrive", 60)
        self.settle()

    def promote(self, replica: RedisServer, how: str | None = None) -> None:
        """With no `how` nothing is lost. TAKEOVER asks nobody, and loses what `replica` lacks."""
        call(replica, "CLUSTER", "FAILOVER", *([how] if how else []))
        eventually(lambda: is_primary(replica), "the replica to take over", 60)
        self._forget_client()

    def settle(self) -> None:
        """Returns once the running nodes agree on who owns each slot, and all of those run."""
        self._forget_client()

        def agreed() -> bool:
            nodes = self._running()
            views = {
                frozenset((words[0], *words[8:]) for words in _described(node) if words[8:])
                for node in nodes
            }
            return (
                len(views) == 1
                and {owner for owner, *_ in next(iter(views))} <= {_id(node) for node in nodes}
                and all("cluster_state:ok" in call(node, "CLUSTER", "INFO") for node in nodes)
            )

        eventually(agreed, "the Cluster to settle", 60)

    def _create(self, primaries: int, replicated: bool) -> None:
        for number in range(primaries * (2 if replicated else 1)):
            call(self._new_node(), "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.nodes[:primaries]):
            first, end = (SLOTS * n // primaries for n in (number, number + 1))
            call(node, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        self._meet()
        pairs = list(zip(self.nodes[:primaries], self.nodes[primaries:], strict=False))
        for primary, replica in pairs:
            call(replica, "CLUSTER", "REPLICATE", _id(primary))
        self.settle()
        for primary, replica in pairs:
            await_replication(primary, replica)
        # A replica that its peers do not know for one gets no votes.
        eventually(
            lambda: all(
                sum("slave" in words[2] for words in _described(node)) == len(pairs)
                for node in self.nodes
            ),
            "the replicas to be known",
            60,
        )

    def _new_node(self) -> RedisServer:
        node = RedisServer(self.name, {"cluster_port": free_port(), **self._settings})
        self.nodes.append(self._cleanup.enter_context(node))
        return node

    def _meet(self) -> None:
        """Each meets each, which is quicker than gossip."""
        nodes = self._running()
        for number, node in enumerate(nodes):
            for other in nodes[:number]:
                port = other.tls_port if self._settings.get("tls_cluster") else other.port
                call(node, "CLUSTER", "MEET", other.host, port, other.settings["cluster_port"])
        ids = {_id(node) for node in nodes}
        eventually(
            lambda: all(ids <= {words[0] for words in _described(node)} for node in nodes),
            "the nodes to meet",
            60,
        )

    def _running(self) -> list[RedisServer]:
        return [node for node in self.nodes if node.running]

    def _forget_client(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


def _id(node: RedisServer) -> str:
    return str(call(node, "CLUSTER", "MYID"))


def _described(node: RedisServer) -> list[list[str]]:
    return [line.split() for line in call(node, "CLUSTER", "NODES").splitlines()]
