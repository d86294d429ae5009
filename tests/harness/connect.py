"""The real Debezium, on a real Kafka Connect worker."""

import json
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any

from harness.database import PASSWORD, POWER_USER, Database
from harness.kafka import QUICK_JVM, Kafka, java, write_properties
from harness.process import HOST, Process, eventually, tail
from harness.server import Server, Settings

_CONNECTORS = {
    "mysql": "io.debezium.connector.mysql.MySqlConnector",
    "mariadb": "io.debezium.connector.mariadb.MariaDbConnector",
    "postgres": "io.debezium.connector.postgresql.PostgresConnector",
}


class ConnectServer(Server):
    """A standalone worker that writes JSON to `kafka`."""

    def __init__(
        self,
        kafka: Kafka,
        settings: Settings | None = None,
        jvm_options: tuple[str, ...] = QUICK_JVM,
    ) -> None:
        super().__init__("connect", settings or {})
        self._kafka = kafka
        self._jvm_options = jvm_options
        self._next_server_id = 5400

    def request(self, method: str, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            f"http://{HOST}:{self.port}{path}",
            None if body is None else json.dumps(body).encode(),
            {"Content-Type": "application/json"},
            method=method,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=90) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{method} {path}: {error.read().decode()}") from error

    def add_debezium(
        self, name: str, database: Database, more: Mapping[str, object] | None = None
    ) -> None:
        """Starts a connector whose topic prefix, slot and publication are all called `name`."""
        config: dict[str, object] = {
            "connector.class": _CONNECTORS[database.engine],
            "topic.prefix": name,
            "database.hostname": database.server.host,
            "database.port": database.server.port,
            "database.user": POWER_USER,
            "database.password": PASSWORD,
            "poll.interval.ms": 10,
        }
        if database.is_postgres:
            config |= {
                "database.dbname": database.name,
                "plugin.name": "pgoutput",
                "slot.name": name,
                "publication.name": name,
            }
        else:
            self._next_server_id += 1
            config |= {
                "database.include.list": database.name,
                "database.server.id": self._next_server_id,
                "database.ssl.mode": "disabled" if database.engine == "mysql" else "disable",
                "driver.allowPublicKeyRetrieval": "true",
                "include.schema.changes": "false",
                "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
                "schema.history.internal.file.filename": self.data / f"{name}.history",
            }
        text = {key: str(value) for key, value in {**config, **(more or {})}.items()}
        self.request("POST", "/connectors", {"name": name, "config": text})

    def require_healthy(self, name: str) -> None:
        assert self.running, f"Kafka Connect has exited:\n{tail(self.log_file)}"
        for task in self.request("GET", f"/connectors/{name}/status")["tasks"]:
            assert task["state"] != "FAILED", task["trace"]

    def stop_connector(self, name: str) -> None:
        """Returns once its task has ended and its offsets are stored."""
        self.request("PUT", f"/connectors/{name}/stop")
        status = f"/connectors/{name}/status"
        eventually(lambda: not self.request("GET", status)["tasks"], f"{name} to stop", 60)

    def remove(self, name: str) -> None:
        self.request("DELETE", f"/connectors/{name}")

    def _initialise(self) -> None:
        self.data.mkdir()

    def _spawn(self) -> Process:
        own = {
            "bootstrap.servers": self._kafka.brokers,
            "listeners": f"http://{HOST}:{self.port}",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.storage.file.filename": self.data / "offsets",
            "offset.flush.interval.ms": 200,
            "plugin.discovery": "service_load",
        }
        file = write_properties(self.folder / "worker.properties", {**own, **self.settings})
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return Process(java(main, file, options=self._jvm_options), self.log_file)

    def _answers(self) -> bool:
        try:
            return bool(self.request("GET", "/health")["status"] == "healthy")
        except (OSError, RuntimeError):
            return False
