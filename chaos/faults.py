"""The faults, and their seeded schedule. Each lasts as long as its context."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from redis import Redis, RedisError

from chaos.deployment import MAX_STALENESS_MS, Deployment, Node
from chaos.workload import Workload
from harness import Database, Proxy, Server, eventually
from harness.process import HOST

KINDS = (
    "flush-gateway",
    "flush-redis",
    "hold-commits",
    "kill-freshet",
    "kill-redis",
    "kill-database",
    "pause-freshet",
    "freeze-freshet",
    "pause-redis",
    "pause-database",
    "cut-redis",
    "cut-database",
)
_OVERLAP_CHANCE = 0.2
# Long enough for a leader to be deposed, and to wake up believing that it still leads.
_FREEZE_S = 3.0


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
        # Those that need working servers begin first and end last.
        group.sort(key=lambda fault: KINDS.index(fault.kind))
        seconds = MAX_STALENESS_MS / 1000 * chance.choice([0.1, 0.3, 1.3, 1.8])
        yield group, max(seconds, *(fault.least_seconds for fault in group))


def all_faults(deployment: Deployment, clients: Workload) -> list[Fault]:
    database, redis = deployment.database, deployment.redis
    faults = [
        Fault("flush-redis", "redis", partial(_once, lambda: clients.ask("flush"))),
        Fault("hold-commits", "database", partial(_commits_held, database)),
    ]
    for name, server in [("redis", redis), ("database", database.server)]:
        faults += [
            Fault(f"kill-{name}", name, partial(_killed, server)),
            Fault(f"pause-{name}", name, partial(_paused, server)),
        ]
    for number, node in enumerate(deployment.nodes):
        target = f"freshet {number}"
        faults += [
            Fault("flush-gateway", target, partial(_once, partial(_flush_through, node))),
            Fault("kill-freshet", target, partial(_killed, node)),
            Fault("pause-freshet", target, partial(_paused, node)),
            Fault("freeze-freshet", target, partial(_paused, node), _FREEZE_S),
            *(Fault(f"cut-{to}", target, partial(_cut, p)) for to, p in node.proxies.items()),
        ]
    return faults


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
def _once(attempt: Callable[[], bool]) -> Iterator[None]:
    eventually(attempt, "a flush to be accepted", 60)
    yield


def _flush_through(node: Node) -> bool:
    with suppress(RedisError), Redis(HOST, node.port, socket_timeout=10) as client:
        return bool(client.flushall())
    return False


@contextmanager
def _commits_held(database: Database) -> Iterator[None]:
    """Commits wait for a replica that does not exist: they are in the log, but not visible."""
    _require_replica(database, True)
    yield
    _require_replica(database, False)


def _require_replica(database: Database, required: bool) -> None:
    if database.is_postgres:
        standby = "absent" if required else ""
        database.run(
            f"ALTER SYSTEM SET synchronous_standby_names = '{standby}'", "SELECT pg_reload_conf()"
        )
        return
    semi_sync = f"GLOBAL rpl_semi_sync_{'source' if database.engine == 'mysql' else 'master'}"
    if required:
        database.execute(f"SET {semi_sync}_wait_point = AFTER_SYNC")
    database.execute(f"SET {semi_sync}_enabled = {int(required)}")
