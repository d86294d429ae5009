"""What a Cluster and TLS cost, beside one Redis in plaintext."""

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from bench import orders
from bench.backlog import seconds_until
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.gateway_bench import CLIENTS, new_table, run_load
from harness import Freshet, free_port
from harness.certificates import Certificates
from harness.process import HOST
from harness.redis_cluster import RedisCluster
from harness.redis_server import tls_settings

_HOT_KEYS = 10_000
_ROUNDS = 5
_SECONDS_PER_ROUND = 0.5


@dataclass(frozen=True)
class Drain:
    rate: float
    cpu_us: float


def _drain(bench: Bench, targets: Sequence[tuple[Any, object]]) -> list[Drain]:
    """One backlog of inserts into each target: a Redis and its `redis` option. Start-up counts."""
    database = new_table(bench, 1)
    freshets = []
    for number, (_, option) in enumerate(targets):
        freshet = Freshet(name=f"bench{number}", source=database.url, redis=option)
        freshets.append(bench.cleanup.enter_context(freshet))
        freshet.start(keys=[{"table": "orders"}])
        freshet.wait()
        freshet.stop()
    last = bench.rows + 1
    orders.insert(database, 2, last)

    def measure(freshet: Freshet, redis: Any) -> Drain:
        seconds = seconds_until(freshet, lambda: redis.client.exists(orders.key(last)))
        freshet.wait()
        cpu = freshet.process.cpu_seconds()
        if freshet.status()["pipelines"][0]["tables"][0]["rebuilds"]:
            raise RuntimeError("Freshet copied the table, in place of following the log")
        freshet.stop()
        nodes = getattr(redis, "nodes", [redis])
        if sum(n.client.dbsize() - len(n.client.keys("freshet:*")) for n in nodes) != last:
            raise RuntimeError("Redis does not hold a key for each row")
        return Drain(bench.rows / seconds, 1e6 * cpu / bench.rows)

    return [measure(each, redis) for each, (redis, _) in zip(freshets, targets, strict=True)]


def _beside_plain(work: str, unit: str, secure: float, plain: float) -> Figure:
    target = Target("70% of the limit", 0.7 * plain)
    return Figure(work, unit, secure, limit=Reference("plaintext", plain), target=target)


@benchmark
def cluster(bench: Bench) -> Iterator[Figure]:
    """a backlog of inserts into a three-node Cluster, beside one Redis"""
    single = bench.new_redis()
    nodes = bench.cleanup.enter_context(RedisCluster(bench.redis_version))
    one, three = _drain(bench, [(single, single.url), (nodes, nodes.url)])
    yield Figure("drain into a Cluster", "rows/s", three.rate, Reference("one node", one.rate))
    yield Figure(
        "… Freshet's CPU",
        "µs/row",
        three.cpu_us,
        Reference("one node", one.cpu_us),
        target=Target("1.5x", 1.5 * one.cpu_us, at_most=True),
    )


@benchmark
def redis_tls(bench: Bench) -> Iterator[Figure]:
    """a backlog into Redis, and reads through the gateway, with TLS beside plaintext"""
    certificates = Certificates(Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory())))
    plain = bench.new_redis()
    secure = bench.cleanup.enter_context(
        harness.redis_server(bench.redis_version, **tls_settings(certificates.server))
    )
    option = {"url": secure.tls_url, "tls": {"ca_file": str(certificates.ca)}}
    without, under = _drain(bench, [(plain, plain.url), (secure, option)])
    yield _beside_plain("drain into Redis over TLS", "rows/s", under.rate, without.rate)

    database = new_table(bench, _HOT_KEYS)
    files = {"cert_file": str(certificates.server.cert), "key_file": str(certificates.server.key)}
    ports = {"repeat": free_port(), "repeat-tls": free_port()}
    for mode, redis, address, tls in (
        ("repeat", plain, plain.url, "off"),
        ("repeat-tls", secure, option, files),
    ):
        redis.client.flushall()
        name = mode.replace("-", "_")
        freshet = Freshet(name=name, source=database.url, redis=address)
        bench.cleanup.enter_context(freshet)
        listener = {"listen": f"{HOST}:{ports[mode]}", "tls": tls}
        freshet.start(gateway=listener, keys=[{"table": "orders"}])
        freshet.wait()

    def rate(mode: str, port: int, depth: int) -> float:
        load = port, CLIENTS, depth, _SECONDS_PER_ROUND, _HOT_KEYS
        seconds, count = run_load(mode, *load, "HGET", "orders:", "note")
        return count / seconds

    runs = [*ports.items(), ("repeat", secure.port), ("repeat-tls", secure.tls_port)]
    for depth in (16, 1):
        rounds = [[rate(*run, depth) for run in runs] for _ in range(_ROUNDS)]
        ours, sealed, direct, direct_sealed = map(statistics.median, zip(*rounds, strict=True))
        work = f"mapped HGET, pipeline {depth}, TLS on both sides"
        yield _beside_plain(work, "requests/s", sealed, ours)
        limit = Reference("plaintext", direct)
        yield Figure("… Redis itself, with its own TLS", "requests/s", direct_sealed, limit=limit)
