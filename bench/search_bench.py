"""How fast rows reach OpenSearch, beside the same bulk requests posted ready-made."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import orders
from bench.context import Bench, benchmark
from bench.figure import Figure, Reference, Target
from harness import Freshet
from harness.opensearch import OpenSearch, SearchClient
from harness.search_front import Request, SearchFront

_CONNECTIONS = 4  # As many as Freshet has.
_ROUNDS = 2
READY_MADE = "its bulks, ready-made"


@benchmark
def search(bench: Bench) -> Iterator[Figure]:
    """a backlog of inserts into OpenSearch, half of --rows"""
    rows = bench.rows // 2
    server = bench.cleanup.enter_context(OpenSearch(for_speed=True)).client
    front = bench.cleanup.enter_context(SearchFront(server))
    database = bench.new_database()
    orders.create(database)

    def primed(name: str, url: str) -> Freshet:
        """Stopped, with an empty index and a checkpoint from before the backlog."""
        freshet = bench.cleanup.enter_context(Freshet(name=name, source=database.url))
        freshet.start(search={"url": url, "indexes": [{"index": name, "table": "orders"}]})
        freshet.wait()
        freshet.stop()
        return freshet

    recorder = primed("recorded", front.url)
    timed = [primed(f"timed{n}", server.url) for n in range(_ROUNDS)]
    orders.insert(database, 1, rows)

    # This run also warms the server up.
    bulks: list[Request] = []
    front.intercept = lambda request: bulks.append(request) if request.is_bulk else None
    _drain(recorder, server, rows)

    # In turns, as the server still gets faster. Each side keeps its best.
    seconds = [
        (post(server, "recorded", bulks, rows), _drain(each, server, rows)) for each in timed
    ]
    posted, drained = (rows / min(side) for side in zip(*seconds, strict=True))
    yield Figure(
        f"drain {rows:,} inserted rows into OpenSearch",
        "rows/s",
        drained,
        limit=Reference(READY_MADE, posted),
        target=Target("90% of the limit", 0.9 * posted),
    )


def _drain(freshet: Freshet, server: SearchClient, rows: int) -> float:
    """From the start of the process until a search sees every row."""
    start = time.perf_counter()
    freshet.start()
    freshet.wait(timeout=600)
    seconds = time.perf_counter() - start
    freshet.stop()
    name = str(freshet.defaults["name"])
    assert server.count(name) == rows
    if name != "recorded":
        server.drop(name)
    return seconds


def post(server: SearchClient, recorded: str, bulks: list[Request], rows: int) -> float:
    """Seconds, into an empty index of the recorded one's name and mappings, until all are seen."""
    ((index, about),) = server.call("GET", f"/{recorded}").items()
    server.drop(index)
    settings = {"index.mapping": about["settings"]["index"].get("mapping", {})}
    made = {"mappings": about["mappings"], "aliases": about["aliases"], "settings": settings}
    server.call("PUT", f"/{index}", made)
    start = time.perf_counter()
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        replies = list(pool.map(lambda bulk: server.send("POST", bulk.path, bulk.body), bulks))
    server.call("POST", f"/{index}/_refresh")
    seconds = time.perf_counter() - start
    assert not any(json.loads(reply)["errors"] for _, reply in replies)
    assert server.count(index) == rows
    return seconds
