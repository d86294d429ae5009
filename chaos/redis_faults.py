"""What befalls a Redis Cluster, and a primary that Sentinels watch.

Replication is asynchronous, and write-behind is only as durable as its Redis. So it is drained and
held during the faults that lose writes, and goes on during the others.
"""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from chaos.workload import Workload
from harness import RedisServer, eventually
from harness.redis_cluster import RedisCluster, await_replication, call, is_primary, slot_of
from harness.sentinel import SentinelGroup

_ROW_SLOTS_MOVED = 20
_UNREPLICATED_S = 0.3


@contextmanager
def resharded(cluster: RedisCluster, chance: random.Random) -> Iterator[None]:
    """The slots of Freshet's own keys on one node, and of some rows, are left half moved."""
    own = sorted(key.decode() for key in cluster.client.scan_iter("freshet:*", count=1000))
    source = cluster.owner(chance.choice(own))
    target = chance.choice([node for node in cluster.primaries() if node is not source])
    rows = filter(None, (call(source, "RANDOMKEY") for _ in range(_ROW_SLOTS_MOVED)))
    kept = set(cluster.slots(source))
    slots = [*dict.fromkeys(slot for slot in map(slot_of, [*own, *rows]) if slot in kept)]
    slots = chance.sample(slots, min(len(slots), 2 * _ROW_SLOTS_MOVED))
    for slot in slots:
        cluster.open_slot(slot, source, target)
        cluster.move_keys(slot, source, target, most=1)
    yield
    for slot in slots:
        cluster.close_slot(slot, source, target)
    cluster.settle()


@contextmanager
def cluster_switched(cluster: RedisCluster, chance: random.Random) -> Iterator[None]:
    primary = chance.choice(cluster.primaries())
    replica = cluster.replica_of(primary)
    await_replication(primary, replica)
    cluster.promote(replica)
    yield
    await_replication(replica, primary)
    cluster.settle()


@contextmanager
def cluster_primary_lost(
    cluster: RedisCluster, clients: Workload, chance: random.Random
) -> Iterator[None]:
    primary = chance.choice(cluster.primaries())
    with _primary_lost(primary, cluster.replica_of(primary), clients):
        cluster.settle()
        yield
    cluster.settle()


@contextmanager
def sentinel_switched(group: SentinelGroup, clients: Workload) -> Iterator[None]:
    """There are two primaries until the Sentinels get round to the old one."""
    primary, replica = group.primary, group.replica
    with clients.write_behind_held():
        await_replication(primary, replica)
        group.fail_over()
        yield
        await_replication(replica, primary)


@contextmanager
def sentinel_primary_lost(group: SentinelGroup, clients: Workload) -> Iterator[None]:
    replica = group.replica
    with _primary_lost(group.primary, replica, clients):
        group.await_primary(replica)
        yield


@contextmanager
def _primary_lost(primary: RedisServer, replica: RedisServer, clients: Workload) -> Iterator[None]:
    """It dies with writes that its replica lacks, and comes back still thinking that it leads."""
    with clients.write_behind_held():
        await_replication(primary, replica)
        call(replica, "CONFIG", "SET", "masteruser", "absent", "masterauth", "absent")
        call(primary, "CLIENT", "KILL", "TYPE", "replica")
        time.sleep(_UNREPLICATED_S)
        primary.kill()
        call(replica, "CONFIG", "SET", "masteruser", "", "masterauth", "")
        eventually(lambda: is_primary(replica), "the replica to be promoted", 90)
    yield
    primary.start()
    await_replication(replica, primary)
