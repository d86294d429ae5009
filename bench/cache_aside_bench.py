"""Hits on keys that applications fill themselves, from 50 clients."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from redis import Redis

from bench.context import Bench, benchmark
from bench.figure import Figure, Reference
from bench.gateway_bench import Front, compare, figures, new_table, start_gateway
from harness.process import HOST

_KEYS = range(1, 10_001)
_VALUE = "x" * 100

# The calls that rockscache's script makes on a hit. It takes its lock only on a miss.
_ROCKSCACHE_HIT = """
local value, till = redis.call('HGET', KEYS[1], 'value'), redis.call('HGET', KEYS[1], 'lockUntil')
if till or not value then return redis.error_reply('not a hit') end
return {value, till}"""


def fill(front: Front) -> None:
    client: Any
    with Redis(HOST, front.port) as client:
        keys = [f"page:{key}" for key in _KEYS]
        leases = zip(keys, client.execute_command("FRESHET.MFETCH", *keys), strict=True)
        fills = [word for key, (_, token) in leases for word in (key, token, "VALUE", _VALUE)]
        if not all(client.execute_command("FRESHET.MFILL", *fills)):
            raise RuntimeError("a fill was dropped")


@benchmark
def fetch(bench: Bench) -> Iterator[Figure]:
    """FRESHET.FETCH hits, beside rockscache's script straight on Redis"""
    database = new_table(bench, len(_KEYS))
    rule = {"key": "page:{id}", "table": "orders"}
    runs = []
    for name, near_cache in (("far", None), ("near", "256MB")):
        options = {"name": name, "keys": None, "invalidate": [rule], "near_cache": near_cache}
        gateway = start_gateway(bench, database, bench.new_redis(), **options)
        fill(gateway)
        runs.append((gateway, "FRESHET.FETCH page:"))

    redis = bench.new_redis()
    with redis.client.pipeline(transaction=False) as setup:
        for key in _KEYS:
            setup.hset(f"page:{key}", "value", _VALUE)
            setup.set(f"plain:{key}", _VALUE)
        setup.execute()
    script = redis.client.script_load(_ROCKSCACHE_HIT)
    # It sends the time, the end of the lock and its owner with every call.
    call = f"EVALSHA {script} 1 page: 1700000000 1700000003 {'o' * 22}"
    direct = Front(redis.port, [redis.process])
    runs += [(direct, call), (direct, "GET plain:")]

    for depth in (1, 16):
        far, near, peer, bare = compare(depth, *runs)
        yield from figures(f"FETCH hit, pipeline {depth}", far, "rockscache", peer, 1)
        rate, cpu = figures(f"near-cache FETCH hit, pipeline {depth}", near, "rockscache", peer, 2)
        yield replace(rate, limit=Reference("bare GET on Redis", bare.rate))
        yield cpu
