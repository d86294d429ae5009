"""The two programs that are compared. Each copies the table `orders` to a Redis of its own."""

import os
import re
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self

import harness
from bench import orders
from harness import Database, DatabaseServer, Freshet, RedisServer, eventually
from harness.database import PASSWORD, POWER_USER
from harness.process import Process, tail

JVM_OPTIONS = ["-Xmx512m", "-XX:+UseParallelGC"]
DEBEZIUM_TUNING = {
    "max.batch.size": 2048,
    "max.queue.size": 8192,
    "poll.interval.ms": 1,
    "record.processing.threads": 1,
    "offset.flush.interval.ms": 1000,
    "tombstones.on.delete": "false",
    "decimal.handling.mode": "string",
}

_PEER_PROJECT = Path(__file__).parent / "debezium"
_CONNECTORS = {
    "mysql": "io.debezium.connector.mysql.MySqlConnector",
    "mariadb": "io.debezium.connector.mariadb.MariaDbConnector",
    "postgres": "io.debezium.connector.postgresql.PostgresConnector",
}


class Mirror(ABC):
    name: str
    redis: RedisServer

    def __enter__(self) -> Self:
        return self

    @property
    @abstractmethod
    def process(self) -> Process: ...

    @property
    @abstractmethod
    def log_file(self) -> Path: ...

    @abstractmethod
    def start(self) -> None:
        """Copies the table the first time; later, resumes the log where it stopped."""

    @abstractmethod
    def stop(self) -> bool:
        """Returns whether it copied the table since start(), and did not only follow the log."""

    def check_alive(self) -> None:
        if not self.process.running:
            raise RuntimeError(f"{self.name} has exited:\n{tail(self.log_file)}")

    def await_row(self, row_id: int) -> None:
        def arrived() -> bool:
            self.check_alive()
            return bool(self.redis.client.exists(orders.key(row_id)))

        eventually(arrived, f"{self.name} to write row {row_id}", timeout=300)


class FreshetMirror(Mirror):
    name = "Freshet"

    def __init__(self, database: Database, redis: RedisServer) -> None:
        self.redis = redis
        self.freshet = Freshet(name="bench", source=database.url, redis=redis.url)

    def __exit__(self, *_: object) -> None:
        self.freshet.close()

    @property
    def process(self) -> Process:
        return self.freshet.process

    @property
    def log_file(self) -> Path:
        return self.freshet.log_file

    def start(self) -> None:
        self.freshet.start(keys=[{"table": "orders"}])

    def stop(self) -> bool:
        self.freshet.wait(timeout=300)
        (table,) = self.freshet.status()["pipelines"][0]["tables"]
        self.freshet.stop()
        return bool(table["rebuilds"])


class Debezium(AbstractContextManager["Debezium"]):
    """One JVM for all of a database server's benchmarks, which runs one engine at a time."""

    def __init__(self, warm_up_rows: int) -> None:
        self._warm_up_rows = warm_up_rows
        self._cleanup = ExitStack()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.log_file = self.folder / "debezium.log"
        self.process: Process | None = None

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def warm_up(self, server: DatabaseServer) -> None:
        """The first time, starts the JVM and runs each kind of work until it is compiled."""
        if self.process:
            return
        self._launch()
        rounds = self._warm_up_rows // 20
        database = server.create_database()
        orders.create(database)
        orders.insert(database, 1, 2 * rounds)
        with harness.redis_server() as redis, DebeziumMirror(self, database, redis) as mirror:
            mirror.start()
            mirror.await_row(2 * rounds)
            orders.churn(database, rounds)
            orders.insert(database, 4 * rounds + 1, self._warm_up_rows)
            mirror.await_row(self._warm_up_rows)
            mirror.stop()
            with DebeziumMirror(self, database, redis) as snapshot:
                redis.client.flushall()
                snapshot.start()
                snapshot.await_row(self._warm_up_rows)
                snapshot.stop()
        database.drop()

    def send(self, line: str) -> None:
        os.write(self._commands, f"{line}\n".encode())

    def _launch(self) -> None:
        build = ["mvn", "--quiet", "--batch-mode", "compile", "dependency:build-classpath"]
        done = subprocess.run(build, cwd=_PEER_PROJECT, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"Maven cannot build the peer:\n{done.stdout}{done.stderr}")
        target = _PEER_PROJECT / "target"
        classpath = f"{target / 'classes'}:{(target / 'classpath').read_text()}"
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        commands, self._commands = os.pipe()
        command = ["java", *JVM_OPTIONS, quiet, "-cp", classpath, "Peer"]
        self.process = Process(command, self.log_file, stdin=commands)
        os.close(commands)
        self._cleanup.callback(os.close, self._commands)
        self._cleanup.callback(self.process.kill)


class DebeziumMirror(Mirror):
    name = "Debezium"

    def __init__(self, jvm: Debezium, database: Database, redis: RedisServer) -> None:
        self.redis = redis
        self._jvm = jvm
        self._file = Path(tempfile.mkdtemp(prefix="engine", dir=jvm.folder)) / "settings"
        settings = {**self._connection(database), **DEBEZIUM_TUNING}
        self._file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    def __exit__(self, error: object, *_: object) -> None:
        if error:  # Its engine may still be running, and would hold on to the database.
            self.process.kill()

    @property
    def process(self) -> Process:
        assert self._jvm.process
        return self._jvm.process

    @property
    def log_file(self) -> Path:
        return self._jvm.log_file

    def start(self) -> None:
        self._jvm.send(str(self._file))

    def stop(self) -> bool:
        def reports() -> list[str]:
            self.check_alive()
            return re.findall(r"stopped; snapshot rows: (\d+)\n", self.log_file.read_text())

        earlier = len(reports())
        self._jvm.send("stop")
        return eventually(lambda: reports()[earlier:], "Debezium to stop", timeout=120) != ["0"]

    def _connection(self, database: Database) -> dict[str, object]:
        folder = self._file.parent
        common = {
            "name": folder.name,
            "topic.prefix": folder.name,
            "connector.class": _CONNECTORS[database.engine],
            "offset.storage.file.filename": folder / "offsets",
            "database.hostname": database.server.host,
            "database.port": database.server.port,
            "database.user": POWER_USER,
            "database.password": PASSWORD,
            "redis.host": self.redis.host,
            "redis.port": self.redis.port,
        }
        if database.is_postgres:
            return common | {
                "database.dbname": database.name,
                "plugin.name": "pgoutput",
                "slot.name": folder.name,
            }
        return common | {
            "database.include.list": database.name,
            "database.server.id": 5400,
            "database.ssl.mode": "disabled" if database.engine == "mysql" else "disable",
            "driver.allowPublicKeyRetrieval": "true",
            "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": folder / "schema-history",
        }


def prime(mirrors: list[Mirror], database: Database, rows: int) -> None:
    """Makes the table with that many rows, and leaves each mirror stopped at the end of the log."""
    orders.create(database)
    orders.insert(database, 1, rows - 1)
    for mirror in mirrors:
        mirror.start()
        mirror.await_row(rows - 1)
    orders.insert(database, rows, rows)  # Debezium stores a log position only with a change.
    for mirror in mirrors:
        mirror.await_row(rows)
        mirror.stop()
