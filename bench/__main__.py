"""./dev bench"""

import argparse
import importlib
import os
import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import harness
from bench.chart import chart
from bench.context import BENCHMARKS, Bench
from bench.figure import Figure, markdown_table
from bench.mirrors import DEBEZIUM_TUNING, JVM_OPTIONS, Debezium

# Room for the whole table, and no background work while something is being timed.
_SERVER_SETTINGS: dict[str, dict[str, object]] = {
    "mysql": {"innodb_buffer_pool_size": "1G", "innodb_redo_log_capacity": "1G"},
    "mariadb": {"innodb_buffer_pool_size": "1G", "innodb_log_file_size": "1G"},
    "postgres": {"shared_buffers": "512MB", "max_wal_size": "8GB", "autovacuum": "off"},
}
# The database plays little part in these, so a run of everything has them on the first alone.
_ONCE = (
    "all_sinks cluster fetch history_large http kurrentdb near_cache proxy redis_tls relay search"
)
_MIN_ROWS = 1000
_MAX_WARM_UP_ROWS = 300_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Prints each of Freshet's figures beside its peer, its limit and its target.",
        epilog="benchmarks:\n" + "\n".join(f"  {n:12} {b.__doc__}" for n, b in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every benchmark")
    parser.add_argument("--rows", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument(
        "--database",
        action="append",
        choices=harness.ALL_DATABASES,
        metavar="SERVER",
        help="%(choices)s; may be repeated; default: mysql-8.4 and postgres",
    )
    parser.add_argument("--redis", choices=harness.ALL_REDIS, default="redis")
    parser.add_argument("--no-peer", action="store_true", help="measure only Freshet and limits")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="an SVG of the first database's")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]}: choose from {', '.join(BENCHMARKS)}")
    if arguments.rows < _MIN_ROWS:
        parser.error(f"--rows must be at least {_MIN_ROWS}")
    return arguments


def measure(
    server: harness.DatabaseServer,
    names: Sequence[str],
    arguments: argparse.Namespace,
    failed: list[str],
) -> Iterator[Figure]:
    with Debezium(warm_up_rows=min(2 * arguments.rows, _MAX_WARM_UP_ROWS)) as debezium:
        peer = None if arguments.no_peer else debezium
        for name in names:
            start = time.monotonic()
            try:
                with ExitStack() as cleanup:
                    bench = Bench(server, arguments.rows, arguments.redis, peer, cleanup)
                    yield from BENCHMARKS[name](bench)
            except Exception:  # One failure must not cost a long run its other figures.
                traceback.print_exc()
                failed.append(f"{name} on {server.name}")
            print(f"{server.name}: {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        if debezium.process:
            tuning = ", ".join(f"{name}={value}" for name, value in DEBEZIUM_TUNING.items())
            print(f"\nDebezium ran warm, with {' '.join(JVM_OPTIONS)} and {tuning}.")


def describe_setup(server: harness.DatabaseServer, redis_version: str) -> str:
    with harness.Session(server) as session, harness.redis_server(redis_version) as redis:
        version = session.scalar(
            "SHOW server_version" if server.engine == "postgres" else "SELECT version()"
        )
        info = redis.client.info("server")
    cache = "valkey" if "valkey_version" in info else "redis"
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{server.engine} {version.split()[0]}, {cache} {info[f'{cache}_version']}, all on"
        f" {len(os.sched_getaffinity(0))} cores of {cpu[1] if cpu else os.uname().machine}"
    )


def main() -> None:
    for module in sorted(Path(__file__).parent.glob("*_bench.py")):
        importlib.import_module(f"bench.{module.stem}")
    arguments = parse_arguments()
    failed: list[str] = []
    for number, name in enumerate(arguments.database or ["mysql-8.4", "postgres"]):
        names = arguments.names or [n for n in BENCHMARKS if number == 0 or n not in _ONCE.split()]
        figures: list[Figure] = []
        with harness.database_server(name, **_SERVER_SETTINGS[name.split("-")[0]]) as server:
            setup = describe_setup(server, arguments.redis)
            try:
                figures.extend(measure(server, names, arguments, failed))
            finally:  # Also after Ctrl-C.
                print(f"\n### {setup}\n\n{markdown_table(figures)}\n", flush=True)
        if arguments.chart and number == 0:
            arguments.chart.write_text(chart(figures))
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("interrupted")
    except harness.ServerUnavailableError as error:
        sys.exit(f"{error}, or choose another server with --database")
