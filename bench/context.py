"""What a benchmark is given, and how it makes itself known."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import harness
from bench.figure import Figure
from bench.mirrors import Debezium, DebeziumMirror, FreshetMirror, Mirror
from harness import Database, DatabaseServer, RedisServer


@dataclass
class Bench:
    """One benchmark's run on one database server. All that it hands out ends with the run."""

    server: DatabaseServer
    rows: int
    redis_version: str
    debezium: Debezium | None  # None if peers are left out.
    cleanup: ExitStack

    def new_database(self) -> Database:
        database = self.server.create_database()
        self.cleanup.callback(database.drop)
        return database

    def new_redis(self) -> RedisServer:
        return self.cleanup.enter_context(harness.redis_server(self.redis_version))

    def new_freshet(self, database: Database) -> FreshetMirror:
        return self.cleanup.enter_context(FreshetMirror(database, self.new_redis()))

    def new_mirrors(self, database: Database) -> list[Mirror]:
        """Freshet, then its peer if there is one: each stopped, with an empty Redis of its own."""
        mirrors: list[Mirror] = [self.new_freshet(database)]
        if self.debezium:
            self.debezium.warm_up(self.server)
            peer = DebeziumMirror(self.debezium, database, self.new_redis())
            mirrors.append(self.cleanup.enter_context(peer))
        return mirrors


Benchmark = Callable[[Bench], Iterator[Figure]]
BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(function: Benchmark) -> Benchmark:
    """Makes `./dev bench NAME` run the function of that name. Its docstring is its help."""
    BENCHMARKS[function.__name__] = function
    return function
