"""A row read through the HTTP API, beside the same read through the gateway."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from bench.gateway_bench import CLIENTS, Front, Speed, load_program, new_table, start_gateway
from harness import free_port
from harness.certificates import Authority
from harness.process import HOST

_MAX_KEYS = 10_000
_ROUNDS = 5
_SECONDS_PER_ROUND = 0.5


def _measure(front: Front, command: Sequence[object]) -> Speed:
    before = front.cpu_seconds()
    seconds, count = map(float, subprocess.check_output([str(word) for word in command]).split())
    return Speed(count / seconds, 1e6 * (front.cpu_seconds() - before) / count)


def _median(speeds: Sequence[Speed]) -> Speed:
    return Speed(
        statistics.median(each.rate for each in speeds),
        statistics.median(each.cpu_us for each in speeds),
    )


@benchmark
def http(bench: Bench) -> Iterator[Figure]:
    """A cached row through the HTTP API, with and without TLS, and through the gateway"""
    keys = min(bench.rows, _MAX_KEYS)
    database = new_table(bench, keys)
    folder = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory()))
    identity = Authority(folder, "ca").issue("server")
    tls = {"cert_file": str(identity.cert), "key_file": str(identity.key)}
    port, tls_port = free_port(), free_port()
    plain = start_gateway(bench, database, bench.new_redis(), http=f"{HOST}:{port}")
    listener = {"listen": f"{HOST}:{tls_port}", "tls": tls}
    sealed = start_gateway(bench, database, bench.new_redis(), name="tls", http=listener)

    for clients in (1, CLIENTS):
        load = [_SECONDS_PER_ROUND, keys]
        by_http = [clients, *load, "/v1/keys/orders:"]
        runs = (
            (plain, [load_program("http_load"), "http", port, *by_http]),
            (sealed, [load_program("http_load"), "https", tls_port, *by_http]),
            (
                plain,
                [load_program(), "repeat", plain.port, clients, 1, *load, "HGETALL", "orders:"],
            ),
        )
        rounds = [[_measure(*run) for run in runs] for _ in range(1 + _ROUNDS)][1:]
        ours, with_tls, gateway = map(_median, zip(*rounds, strict=True))
        work = f"a row by HTTP, {clients} {'client' if clients == 1 else 'clients'}"
        yield Figure(work, "requests/s", ours.rate, limit=Reference("the gateway", gateway.rate))
        cpu = Reference("the gateway", gateway.cpu_us)
        yield Figure("… server CPU", "µs/request", ours.cpu_us, limit=cpu)
        yield Figure(
            "… with TLS",
            "requests/s",
            with_tls.rate,
            limit=Reference("plain", ours.rate),
            target=Target("70%", 0.7 * ours.rate),
        )
