"""The faults, and their seeded schedule. Each lasts as long as its context."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from redis import Redis, RedisError

from chaos import database_faults, redis_faults
from chaos.deployment import Deployment
from chaos.network import Island
from chaos.node import MAX_STALENESS_MS, SINKS, Node
from chaos.workload import Workload
from harness import Proxy, Server, eventually

_FLUSHES = ("flush-gateway", "flush-redis")
_OF_PROCESSES = ("kill-freshet", "pause-freshet", "freeze-freshet")
_OF_SERVERS = ("hold-commits", "kill-redis", "kill-database", "pause-redis", "pause-database")
_OF_LEADERS = ("kill-leader", "freeze-leader", "stop-leader")
_PARTITIONS = ("partition-redis", "partition-database", "partition-both", "partition-replies")
# The faults that each setup has. Where two overlap, the earlier here begins first and ends last.
SETUPS = {
    "plain": (*_FLUSHES, *_OF_SERVERS, *_OF_PROCESSES, "cut-redis", "cut-database"),
    "standby": _OF_LEADERS,
    "partitions": (*_FLUSHES, *_OF_SERVERS, *_OF_PROCESSES, *_PARTITIONS),
    "cluster": (*_FLUSHES, "reshard", "switch-redis", "lose-redis", "kill-freshet"),
    "sentinel": (*_FLUSHES, "switch-redis", "lose-redis", "kill-sentinel", "kill-freshet"),
    "failover": ("switch-database", "lose-database", "kill-freshet"),
}
KINDS = tuple(dict.fromkeys(kind for kinds in SETUPS.values() for kind in kinds))
RESTARTS = {"kill-freshet", "kill-leader", "stop-leader"}
_OVERLAP_CHANCE = 0.2
# Long enough for a leader to be deposed, and to wake up believing that it still leads.
_FREEZE_S = 4.0


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str  # Faults of one target never overlap.
    begin: Callable[[], AbstractContextManager[object]]
    least_seconds: float = 0


def schedule(faults: Sequence[Fault], seed: int, count: int) -> Iterator[tuple[list[Fault], float]]:
    """Faults to have at once, and for how many seconds. All come once before any comes again."""
    chance = random.Random(seed)
    deck: list[Fault] = []
    while len(deck) < count:
        deck += chance.sample(faults, len(faults))
    del deck[count:]
    while deck:
        group = [deck.pop(0)]
        if chance.random() < _OVERLAP_CHANCE and deck and deck[0].target != group[0].target:
            group.append(deck.pop(0))
        group.sort(key=faults.index)
        seconds = MAX_STALENESS_MS / 1000 * chance.choice([0.1, 0.3, 1.3, 1.8])
        yield group, max(seconds, *(fault.least_seconds for fault in group))


def all_faults(deployment: Deployment, clients: Workload, seed: int) -> list[Fault]:
    """Those of the deployment's setup, in the order of SETUPS."""
    chance = random.Random(seed)
    faults = [
        *_of_redis(deployment, clients, chance),
        *_of_database(deployment, clients),
        *(fault for node in deployment.nodes for fault in _of_node(deployment, node)),
        *(
            Fault(kind, "leader", partial(_leader_replaced, deployment, sink, kind, remove))
            for kind, remove in zip(_OF_LEADERS, [_killed, _paused, _stopped], strict=True)
            for sink in SINKS
        ),
    ]
    return [each for kind in SETUPS[deployment.setup] for each in faults if each.kind == kind]


def _of_redis(deployment: Deployment, clients: Workload, chance: random.Random) -> list[Fault]:
    redis = deployment.redis
    begins: dict[str, Callable[[], AbstractContextManager[object]]]
    if deployment.setup == "cluster":
        begins = {
            "reshard": partial(redis_faults.resharded, redis, chance),
            "switch-redis": partial(redis_faults.cluster_switched, redis, chance),
            "lose-redis": partial(redis_faults.cluster_primary_lost, redis, clients, chance),
        }
    elif deployment.setup == "sentinel":
        begins = {
            "switch-redis": partial(redis_faults.sentinel_switched, redis, clients),
            "lose-redis": partial(redis_faults.sentinel_primary_lost, redis, clients),
            "kill-sentinel": partial(_killed, redis.sentinels[0]),
        }
    else:
        begins = {"kill-redis": partial(_killed, redis), "pause-redis": partial(_paused, redis)}
    begins["flush-redis"] = partial(_flushed_directly, deployment, clients, chance)
    return [Fault(kind, "redis", begin) for kind, begin in begins.items()]


def _of_database(deployment: Deployment, clients: Workload) -> list[Fault]:
    database = deployment.database
    begins: dict[str, Callable[[], AbstractContextManager[object]]] = {
        "hold-commits": partial(database_faults.commits_held, database),
        "kill-database": partial(_killed, database.server),
        "pause-database": partial(_paused, database.server),
        "switch-database": partial(database_faults.database_switched, deployment, clients),
        "lose-database": partial(database_faults.database_lost, deployment, clients),
    }
    return [Fault(kind, "database", begin) for kind, begin in begins.items()]


def _of_node(deployment: Deployment, node: Node) -> list[Fault]:
    target = f"freshet {deployment.nodes.index(node)}"
    faults = [
        Fault("flush-gateway", target, partial(_flushed_through, node)),
        Fault("kill-freshet", target, partial(_killed, node)),
        Fault("pause-freshet", target, partial(_paused, node)),
        Fault("freeze-freshet", target, partial(_paused, node), _FREEZE_S),
        *(Fault(f"cut-{to}", target, partial(_cut, proxy)) for to, proxy in node.proxies.items()),
    ]
    if node.island:
        ports = deployment.redis.port, deployment.database.server.port
        faults += _partitions(node.island, target, *ports)
    return faults


def _partitions(island: Island, target: str, redis: int, database: int) -> list[Fault]:
    cuts = [
        partial(island.partitioned, [redis]),
        partial(island.partitioned, [database]),
        partial(island.partitioned, [redis, database]),
        partial(island.partitioned, [redis, database], one_way=True),
    ]
    return [
        Fault(kind, target, cut, least_seconds)
        for kind, cut in zip(_PARTITIONS, cuts, strict=True)
        for least_seconds in (0, _FREEZE_S)
    ]


@contextmanager
def _leader_replaced(
    deployment: Deployment,
    sink: str,
    kind: str,
    remove: Callable[[Node], AbstractContextManager[None]],
) -> Iterator[None]:
    leader = deployment.leader_of(sink)
    standbys = [node for node in deployment.nodes if node is not leader]
    began = time.monotonic()
    with remove(leader):
        eventually(lambda: any(sink in node.leads() for node in standbys), "a new leader", 60)
        slowest, name = deployment.slowest_takeovers, f"{sink} after {kind}"
        slowest[name] = max(time.monotonic() - began, slowest.get(name, 0))
        yield


@contextmanager
def _stopped(node: Node) -> Iterator[None]:
    node.stop()
    yield
    node.launch()


@contextmanager
def _killed(victim: Server | Node) -> Iterator[None]:
    victim.kill()
    yield
    if isinstance(victim, Node):
        victim.launch()
    else:
        victim.start()


@contextmanager
def _paused(victim: Server | Node) -> Iterator[None]:
    victim.process.pause()
    yield
    victim.process.resume()


@contextmanager
def _cut(proxy: Proxy) -> Iterator[None]:
    proxy.cut(new_too=True)
    yield
    proxy.heal()


@contextmanager
def _flushed_directly(
    deployment: Deployment, clients: Workload, chance: random.Random
) -> Iterator[None]:
    with clients.write_behind_held():
        chance.choice(deployment.redis_primaries()).client.flushall()
    yield


@contextmanager
def _flushed_through(node: Node) -> Iterator[None]:
    def accepted() -> bool:
        with suppress(RedisError), Redis(node.host, node.port, socket_timeout=10) as client:
            return bool(client.flushall())
        return False

    eventually(accepted, "a flush to be accepted", 60)
    yield
