"""One Freshet process of a chaos run."""

import http.client
import json
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from chaos.network import Island
from harness import Freshet, Proxy, free_port
from harness.process import HOST, Process

# Short, so that a brief fault is enough to pass it.
MAX_STALENESS_MS = 400
SINKS = ("redis", "history")
# Each table, and how the gateway writes it.
TABLES = {"through": "through", "behind": "behind", "churn": None}
LOADS = ("all", "on_demand")
_KEYS = [
    {"key": f"{table}:{load}:{{id}}", "table": table, "load": load}
    | ({"write": write} if write else {})
    for table, write in TABLES.items()
    for load in LOADS
]


class Node(Freshet):
    """One `freshet run` of `binary`, on an island if it has one."""

    def __init__(
        self,
        binary: Path,
        source: str,
        redis: str,
        *,
        proxies: Mapping[str, Proxy] = {},
        island: Island | None = None,
    ) -> None:
        self.host = island.address if island else HOST
        self.port = free_port()
        self.http_port = free_port()
        self.proxies = proxies
        self.island = island
        self._binary = binary
        super().__init__(
            source=source,
            redis=redis,
            gateway=f"{self.host}:{self.port}",
            http=f"{self.host}:{self.http_port}",
            max_staleness=f"{MAX_STALENESS_MS}ms",
            keys=_KEYS,
            history={"tables": list(TABLES)},
        )

    def launch(self) -> None:
        enter = self.island.enter if self.island else []
        self._process = Process([*enter, self._binary, "run"], self.log_file)

    def connect_http(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.host, self.http_port, timeout=30)

    def leads(self) -> set[str]:
        """The sinks that it says it is feeding."""
        try:
            with closing(self.connect_http()) as connection:
                connection.request("GET", "/v1/status")
                pipelines = json.load(connection.getresponse())["pipelines"]
        except ConnectionError:  # It is starting.
            return set()
        return {each["sink"] for each in pipelines if each["state"] in ("streaming", "backfilling")}
