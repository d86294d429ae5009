"""Redis, Kafka, search and the history, fed by one process at once."""

import time
from collections.abc import Iterator

from bench import orders
from bench.backlog import beside_limit
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference
from harness import Freshet
from harness.kafka import KafkaServer
from harness.opensearch import OpenSearch

_SINKS = ("redis", "kafka", "search", "history")


@benchmark
def all_sinks(bench: Bench) -> Iterator[Figure]:
    """a tenth of --rows into four sinks at once, beside the same into each in turn"""
    rows = bench.rows // 10
    broker = bench.cleanup.enter_context(KafkaServer())
    search = bench.cleanup.enter_context(OpenSearch(for_speed=True)).client
    database = bench.new_database()
    orders.create(database)

    def primed(name: str, *sinks: str) -> Freshet:
        sections: dict[str, dict[str, object]] = {
            "redis": {"redis": bench.new_redis().url, "keys": [{"table": "orders"}]},
            "kafka": {"kafka": {"brokers": broker.address(), "tables": "orders"}},
            "search": {
                "search": {"url": search.url, "indexes": [{"index": name, "table": "orders"}]}
            },
            "history": {"history": {"tables": "orders"}},
        }
        freshet = bench.cleanup.enter_context(Freshet(name=name, source=database.url))
        freshet.start({option: v for sink in sinks for option, v in sections[sink].items()})
        freshet.wait(120)
        freshet.stop()
        return freshet

    def drain(freshet: Freshet) -> float:
        start = time.perf_counter()
        freshet.start()
        freshet.wait(900)
        seconds = time.perf_counter() - start
        if any(each["changes"] != rows for each in freshet.status()["pipelines"]):
            raise RuntimeError("a pipeline did not read the backlog once")
        return seconds

    warm_up, together = primed("warm", *_SINKS), primed("together", *_SINKS)
    alone = [primed(f"only-{sink}", sink) for sink in _SINKS]
    orders.insert(database, 1, rows)
    drain(warm_up)
    in_turn = Reference("each in turn", rows / sum(map(drain, alone)))
    yield beside_limit("four sinks at once", "rows/s", rows / drain(together), in_turn)
    yield Figure("… peak RSS", "MB", together.process.peak_rss_bytes() / 1e6)
