"""Reads through the gateway, from 50 clients."""

import contextlib
import dataclasses
import os
import resource
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench import orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from harness import Database, Freshet, RedisServer, eventually, free_port
from harness.database import PASSWORD, USER
from harness.process import HOST, REPOSITORY, Process, is_listening
from harness.server import find_program

CLIENTS = 50
_HOT_KEYS = 10_000
_MAX_COLD_KEYS = 100_000
_IDLE_CONNECTIONS = 5000
_ROUNDS = 5
_SECONDS_PER_ROUND = 0.6


@dataclass(frozen=True)
class Front:
    """What clients connect to, and the processes that work for it."""

    port: int
    servers: Sequence[Process]

    def cpu_seconds(self) -> float:
        return sum(server.cpu_seconds() for server in self.servers)


@dataclass(frozen=True)
class Speed:
    rate: float
    cpu_us: float


@cache
def load_program(name: str = "load") -> Path:
    """Builds bench/load/NAME.cc."""
    program = REPOSITORY / "build" / name
    inputs = [*(REPOSITORY / "bench" / "load").iterdir(), *REPOSITORY.glob("src/redis/resp.*")]
    if program.exists() and all(f.stat().st_mtime < program.stat().st_mtime for f in inputs):
        return program
    libraries = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "libpq", "libmariadb", "openssl"], text=True
    )
    sources = [f"bench/load/{name}.cc", "src/redis/resp.cc"]
    compiler = ["c++", "-std=c++20", "-O2", "-flto", "-Isrc", "-o", str(program)]
    subprocess.run([*compiler, *sources, *libraries.split()], cwd=REPOSITORY, check=True)
    return program


def run_load(*arguments: object) -> list[float]:
    output = subprocess.check_output([load_program(), *map(str, arguments)], text=True)
    return [float(number) for number in output.split()]


def compare(depth: int, *runs: tuple[Front, str]) -> list[Speed]:
    """Each front's median with its command. They take turns, so that noise falls on all alike."""

    def measure(front: Front, command: str) -> Speed:
        before = front.cpu_seconds()
        seconds, count = run_load(
            "repeat", front.port, CLIENTS, depth, _SECONDS_PER_ROUND, _HOT_KEYS, *command.split()
        )
        return Speed(count / seconds, 1e6 * (front.cpu_seconds() - before) / count)

    rounds = [[measure(*run) for run in runs] for _ in range(1 + _ROUNDS)][1:]
    return [
        Speed(statistics.median(s.rate for s in each), statistics.median(s.cpu_us for s in each))
        for each in zip(*rounds, strict=True)
    ]


def figures(work: str, ours: Speed, peer_name: str, peer: Speed, times: float) -> Iterator[Figure]:
    target = Target(f"{times:g}x", times * peer.rate)
    yield Figure(work, "requests/s", ours.rate, Reference(peer_name, peer.rate), target=target)
    yield Figure("… server CPU", "µs/request", ours.cpu_us, Reference(peer_name, peer.cpu_us))


def new_table(bench: Bench, rows: int) -> Database:
    database = bench.new_database()
    orders.create(database)
    orders.insert(database, 1, rows)
    database.execute("ANALYZE orders" if database.is_postgres else "ANALYZE TABLE orders")
    return database


def start_gateway(bench: Bench, database: Database, redis: RedisServer, **options: object) -> Front:
    port = free_port()
    freshet = bench.cleanup.enter_context(Freshet(source=database.url, redis=redis.url))
    freshet.start({"gateway": f"{HOST}:{port}", "keys": [{"table": "orders"}], **options})
    freshet.wait()
    return Front(port, [freshet.process, redis.process])


def start_twemproxy(bench: Bench, redis: RedisServer) -> Front:
    """With one connection to Redis and the default buffers, which is where it is fastest here."""
    port = free_port()
    folder = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory()))
    (folder / "pool.yml").write_text(
        f"pool:\n  listen: {HOST}:{port}\n  redis: true\n  preconnect: true\n"
        f"  servers:\n    - {HOST}:{redis.port}:1\n"
    )
    program = find_program("nutcracker", "nutcracker", "/usr/sbin")
    options = ["-c", "pool.yml", "-a", HOST, "-s", str(free_port())]
    process = Process([program, *options], folder / "log")
    bench.cleanup.callback(process.kill)

    eventually(lambda: is_listening(port), "twemproxy to listen")
    return Front(port, [process, redis.process])


@benchmark
def proxy(bench: Bench) -> Iterator[Figure]:
    """Unmapped keys and mapped hits through the gateway, and idle connections"""
    redis = bench.new_redis()
    gateway = start_gateway(bench, new_table(bench, _HOT_KEYS), redis)
    with redis.client.pipeline(transaction=False) as setup:
        for row in range(1, _HOT_KEYS + 1):
            setup.set(f"plain:{row}", orders.email(row))
            setup.copy(orders.key(row), f"unmapped:{row}")
        setup.execute()

    twemproxy = start_twemproxy(bench, redis)
    for depth, times in ((16, 2.5), (1, 1)):
        ours, peer = compare(depth, (gateway, "GET plain:"), (twemproxy, "GET plain:"))
        yield from figures(f"pass-through GET, pipeline {depth}", ours, "twemproxy", peer, times)
    for depth in (16, 1):
        ours, peer = compare(
            depth, (gateway, "HGET orders: note"), (gateway, "HGET unmapped: note")
        )
        yield from figures(f"mapped HGET, pipeline {depth}", ours, "pass-through", peer, 0.8)

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for _ in range(_IDLE_CONNECTIONS):
        idle = bench.cleanup.enter_context(socket.create_connection((HOST, gateway.port)))
        idle.sendall(b"PING\r\n")
        if idle.recv(64) != b"+PONG\r\n":
            raise RuntimeError("the gateway did not serve a connection")
    peak = gateway.servers[0].peak_rss_bytes() / 1e6
    target = Target("whole process", 100, at_most=True)
    yield Figure(f"{_IDLE_CONNECTIONS:,} idle connections", "MB", peak, target=target)


@benchmark
def near_cache(bench: Bench) -> Iterator[Figure]:
    """Hits in the gateway's near cache, beside Redis itself"""
    redis = bench.new_redis()
    gateway = start_gateway(bench, new_table(bench, _HOT_KEYS), redis, near_cache="256MB")
    direct = Front(redis.port, [redis.process])
    for command in ("HGET orders: note", "HGETALL orders:"):
        ours, peer = compare(32, (gateway, command), (direct, command))
        yield from figures(f"near-cache {command.split()[0]}, pipeline 32", ours, "Redis", peer, 2)


@benchmark
def misses(bench: Bench) -> Iterator[Figure]:
    """Cold misses on distinct keys, beside the same clients doing cache-aside by hand"""
    rows = min(bench.rows, _MAX_COLD_KEYS)
    database = new_table(bench, rows)
    filled, by_hand = bench.new_redis(), bench.new_redis()
    keys = [{"table": "orders", "load": "on_demand"}]
    gateway = start_gateway(bench, database, filled, keys=keys)

    def measure(front: Front, redis: RedisServer, *sql: object) -> Speed:
        before = front.cpu_seconds() + family_cpu_seconds(database.server.process)
        (seconds,) = run_load("once", front.port, CLIENTS, 1, rows, *sql)
        eventually(lambda: redis.client.dbsize() >= rows, "every row to be cached", 2)
        cpu = front.cpu_seconds() + family_cpu_seconds(database.server.process) - before
        return Speed(rows / seconds, 1e6 * cpu / rows)

    ours = measure(gateway, filled)
    peer = measure(Front(by_hand.port, [by_hand.process]), by_hand, *sql_login(database))
    yield from figures("cold misses", ours, "cache-aside", peer, 2)


@benchmark
def strong(bench: Bench) -> Iterator[Figure]:
    """Strong reads, beside reading the same rows from the database by primary key"""
    database = new_table(bench, _HOT_KEYS)
    login = sql_login(database)

    def measure(front: Front, clients: int, reads: int, *sql: object) -> Speed:
        before = front.cpu_seconds() + family_cpu_seconds(database.server.process)
        (seconds,) = run_load("rows", front.port, clients, reads, _HOT_KEYS, *sql)
        cpu = front.cpu_seconds() + family_cpu_seconds(database.server.process) - before
        return Speed(reads / seconds, 1e6 * cpu / reads)

    for name, near in (("strong", None), ("strong_near", "256MB")):
        redis = bench.new_redis()
        gateway = start_gateway(
            bench, database, redis, name=name, consistency="strong", near_cache=near
        )
        work = "strong HGETALL" + (", near cache" if near else "")
        ours, peer = measure(gateway, CLIENTS, 100_000), measure(gateway, CLIENTS, 100_000, *login)
        direct = Reference("Redis itself", measure(Front(redis.port, []), CLIENTS, 100_000).rate)
        rate, cpu = figures(work, ours, "SELECT", peer, 3)
        yield from (dataclasses.replace(rate, limit=direct), cpu)

        ours, peer = measure(gateway, 1, 4000), measure(gateway, 1, 10_000, *login)
        query = Reference("SELECT", 1e6 / peer.rate)
        target = Target("3x", 3 * query.value, at_most=True)
        yield Figure(f"{work}, one client", "µs", 1e6 / ours.rate, query, target=target)
        gateway.servers[0].stop()


def sql_login(database: Database) -> list[object]:
    return [database.engine, database.server.port, database.name, USER, PASSWORD]


def family_cpu_seconds(process: Process) -> float:
    """With that of its children, living or not, since PostgreSQL has one for each connection."""
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while True:
        children = listing.read_text()
        with contextlib.suppress(OSError):
            stats = [
                Path(f"/proc/{pid}/stat").read_text() for pid in [process.pid, *children.split()]
            ]
            # A child that ends meanwhile would be counted twice, or not at all.
            if listing.read_text() == children:
                ticks = [int(n) for stat in stats for n in stat.rpartition(")")[2].split()[11:15]]
                return sum(ticks) / os.sysconf("SC_CLK_TCK")
