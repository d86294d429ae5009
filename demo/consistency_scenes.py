"""Six ways for a cache to go wrong. Each scene runs the same steps whichever way is caching."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from demo.consistency_stage import ROWS, FetchAndFill, GetAndSet, Stage, TableKeys, Usual, Way
from harness import eventually

READERS = 32
SLOW_SECONDS = 3


@dataclass(frozen=True)
class Outcome:
    right: bool
    story: str


Check = Callable[[Stage, Way], Iterator[Outcome]]


def _read_back(way: Way, price: int) -> Outcome:
    seen = way.read(1)
    return Outcome(seen == price, f"the database has {price}; a read gives {seen}")


def _is_cached(stage: Stage, way: Way, item: int) -> bool:
    return bool(stage.redis.client.exists(way.key(item)))


def _warm(stage: Stage, way: Way, item: int) -> None:
    eventually(lambda: way.read(item) and _is_cached(stage, way, item), "a key to be cached")


def slow_loader(stage: Stage, way: Way) -> Iterator[Outcome]:
    """One reader loads 1 and stalls. The row becomes 2, a second reader caches 2, and the first
    then writes its 1."""

    def stall() -> None:
        way.write(1, 2)
        way.read(1)

    way.read(1, stall)
    yield _read_back(way, 2)


def crash_after_commit(stage: Stage, way: Way) -> Iterator[Outcome]:
    """A writer commits 2, and never gets to whatever it would have done to the cache."""
    _warm(stage, way, 1)
    stage.update(1, 2)
    yield _read_back(way, 2)


def strong_read(stage: Stage, way: Way) -> Iterator[Outcome]:
    """Another program commits, and the next read must see it, also if a value takes 3 s to
    compute."""
    prices = range(2, 102)
    stale = 0
    for price in prices:
        way.read(2)
        stage.update(2, price)
        stale += way.read(2) != price
    yield Outcome(stale == 0, f"{stale} of {len(prices)} reads straight after a commit are stale")
    if not way.application_loads:
        return

    computing = threading.Event()

    def compute() -> None:
        computing.set()
        time.sleep(SLOW_SECONDS)

    with ThreadPoolExecutor() as pool:
        early = pool.submit(way.read, 1, compute)
        computing.wait()
        stage.update(1, 2)
        time.sleep(0.5)
        late = pool.submit(way.read, 1, compute)
        early.result()
        # Only the computation that began before the commit has ended.
        between = way.read(1)
        seen = [between, late.result()]
    yield Outcome(
        seen == [2, 2] and _is_cached(stage, way, 1),
        f"2 is committed during a computation; later reads give {seen[0]} and {seen[1]}",
    )


class _Crowd:
    """Readers of three items, who know what each read must at least see, and a writer of two."""

    def __init__(self, way: Way) -> None:
        self._way = way
        self._committed = dict.fromkeys((1, 2, 3), 1)
        self._stop = threading.Event()
        self.fresh: list[bool] = []

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(READERS + 1) as pool:
            tasks = [pool.submit(self._read, reader % 3 + 1) for reader in range(READERS)]
            tasks.append(pool.submit(self._write))
            try:
                yield
            finally:
                self._stop.set()
                for task in tasks:
                    task.result()

    def raise_price(self, item: int) -> None:
        self._way.write(item, self._committed[item] + 1)
        self._committed[item] += 1

    def await_reads(self) -> None:
        goal = len(self.fresh) + 10 * READERS
        eventually(lambda: len(self.fresh) > goal, "reads")

    def _read(self, item: int) -> None:
        while not self._stop.wait(0.005):
            least = self._committed[item]
            seen = self._way.read(item, lambda: time.sleep(0.02))
            self.fresh.append(seen is not None and seen >= least)

    def _write(self) -> None:
        for item in itertools.cycle((2, 3)):
            if self._stop.wait(0.05):
                return
            self.raise_price(item)


def downgrade_and_upgrade(stage: Stage, way: Way) -> Iterator[Outcome]:
    """Under load Redis is killed, and comes back with its last snapshot. Then it is bypassed for a
    while."""

    @contextlib.contextmanager
    def killed() -> Iterator[None]:
        stage.redis.client.save()
        stage.redis.kill()
        yield
        stage.redis.start()

    @contextlib.contextmanager
    def bypassed() -> Iterator[None]:
        way.bypass(True)
        yield
        way.bypass(False)

    for name, outage in (("killed", killed), ("bypassed", bypassed)):
        for item in (1, 2, 3):
            way.write(item, 1)
        _warm(stage, way, 1)
        crowd = _Crowd(way)
        with crowd.running():
            crowd.await_reads()
            with outage():
                crowd.raise_price(1)
                crowd.await_reads()
                with stage.watch_queries() as connections:
                    stage.peak_loads = 0
                    crowd.await_reads()
                    peak = stage.peak_loads
            stage.freshet.wait()
            _warm(stage, way, 1)
            crowd.await_reads()
        stale = crowd.fresh.count(False)
        at_once = peak if way.application_loads else len(set(connections))
        yield Outcome(
            stale == 0 and 0 < at_once <= 4,
            f"{name}: {stale} of {len(crowd.fresh)} reads are stale; "
            f"{READERS} readers make up to {at_once} loads at once",
        )


def stampede_penetration_avalanche(stage: Stage, way: Way) -> Iterator[Outcome]:
    """A hot key expires; absent keys are asked for over and over; many keys are filled at once."""
    _warm(stage, way, 1)
    stage.redis.client.pexpire(way.key(1), 1)
    eventually(lambda: not _is_cached(stage, way, 1), "the key to expire")
    start = threading.Barrier(READERS)

    def rush(_: int) -> int | None:
        start.wait()
        return way.read(1, lambda: time.sleep(0.3))

    with stage.watch_queries() as queries, ThreadPoolExecutor(READERS) as pool:
        prices = set(pool.map(rush, range(READERS)))
    yield Outcome(
        prices == {1} and len(queries) <= 3,
        f"stampede: {READERS} readers, queries: {len(queries)}",
    )

    absent = [ROWS + 1 + read % 5 for read in range(200)]
    with stage.watch_queries() as queries:
        prices = {way.read(item) for item in absent}
    yield Outcome(
        prices == {None} and len(queries) <= 20,
        f"penetration: {len(absent)} reads of 5 absent rows, queries: {len(queries)}",
    )

    items = range(2, ROWS + 1)
    for item in items:
        way.read(item)
    eventually(lambda: _is_cached(stage, way, ROWS), "the last key to be cached")
    with stage.redis.client.pipeline() as ask:
        for item in items:
            ask.pttl(way.key(item))
        lives = ask.execute()
    worst = max(sum(first <= life < first + 1000 for life in lives) for first in lives)
    yield Outcome(
        worst < len(items) / 3,
        f"avalanche: of {len(items)} keys, {worst} expire, and need a query, in one second",
    )


def visibility_window(stage: Stage, way: Way) -> Iterator[Outcome]:
    """An update to 2 is in the log, but SELECT will not see it until a replica answers. Whatever
    follows the log could delete the key now, so it is deleted, and a reader loads it again."""
    _warm(stage, way, 1)
    with stage.hold_commit(1, 2):
        stage.freshet.run("wait", "--timeout", "300ms", expect=1)
        stage.redis.client.delete(way.key(1))
        # A strong read would not use Redis in the window, and so have nothing to get wrong.
        with way.level("eventual"):
            way.read(1)
    stage.freshet.wait()
    yield _read_back(way, 2)


@dataclass(frozen=True)
class Scene:
    title: str
    play: Check
    ways: tuple[type[Way], ...]
    engines: tuple[str, ...] = ("mariadb",)


SCENES = [
    Scene("Slow loader", slow_loader, (Usual, GetAndSet, FetchAndFill)),
    Scene("Crash after commit", crash_after_commit, (Usual, GetAndSet, FetchAndFill)),
    Scene("Strong read", strong_read, (Usual, FetchAndFill, TableKeys)),
    Scene("Downgrade and upgrade", downgrade_and_upgrade, (Usual, FetchAndFill, TableKeys)),
    Scene(
        "Stampede, penetration, avalanche",
        stampede_penetration_avalanche,
        (Usual, FetchAndFill, TableKeys),
    ),
    Scene(
        "The visibility window",
        visibility_window,
        (Usual, GetAndSet, FetchAndFill, TableKeys),
        ("mariadb", "mysql-8.4", "postgres"),
    ),
]
