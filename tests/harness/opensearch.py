"""OpenSearch, and a client for it."""

import base64
import http.client
import json
import os
import pwd
import secrets
import shutil
import ssl
import subprocess
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from harness.process import Process
from harness.server import Server, Settings, copy_folder, find_program

_DEFAULTS: Settings = {
    "discovery.type": "single-node",
    "cluster.routing.allocation.disk.threshold_enabled": "false",
}
# The others only make it start more slowly.
_MODULES = {"analysis-common", "lang-painless", "mapper-extras", "transport-netty4"}
QUICK_JVM = ["-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_FAST_JVM = ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"]


class SearchError(Exception):
    """A reply with a status of 400 or more."""


class SearchClient:
    """Talks to the server at `url`, on a new connection each time. `login` is user:password."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None, login: str = "") -> None:
        self.url = url
        self._tls = tls
        self._headers = {"Content-Type": "application/json"}
        if login:
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        self.port = urlsplit(url).port or 80

    def send(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        address = urlsplit(self.url).netloc
        connection = (
            http.client.HTTPSConnection(address, timeout=120, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(address, timeout=120)
        )
        try:
            connection.request(method, path, body, self._headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, reply = self.send(method, path, None if body is None else json.dumps(body).encode())
        if status >= 400:
            raise SearchError(f"{method} {path}: {status} {reply.decode()}")
        return json.loads(reply)

    def is_up(self) -> bool:
        try:
            return self.send("GET", "/_cluster/health?wait_for_status=yellow")[0] == 200
        except OSError:
            return False

    def search(self, index: str, query: str = "*") -> dict[str, Any]:
        """Up to 10,000 documents by `_id`, as a search sees them now: it does not refresh."""
        body = {"query": {"query_string": {"query": query}}, "size": 10_000}
        hits = self.call("POST", f"/{index}/_search", body)["hits"]["hits"]
        return {hit["_id"]: hit["_source"] for hit in hits}

    def count(self, index: str) -> int:
        return int(self.call("GET", f"/{index}/_count")["count"])

    def indexes(self, pattern: str) -> list[str]:
        """The real indexes that a name, an alias or a pattern stands for."""
        return sorted(self.call("GET", f"/{pattern}/_alias?ignore_unavailable=true"))

    def drop(self, pattern: str) -> None:
        for index in self.indexes(pattern):
            self.call("DELETE", f"/{index}")

    def snapshot(self, name: str) -> Callable[[], None]:
        """Of the one index behind `name`. Returns what restores it over that index."""
        (index,) = self.indexes(name)
        self.call("PUT", f"/_snapshot/{name}", {"type": "fs", "settings": {"location": name}})
        path = f"/_snapshot/{name}/{secrets.token_hex(4)}"
        self.call("PUT", f"{path}?wait_for_completion=true", {"indices": index})

        def restore() -> None:
            self.call("POST", f"/{index}/_close")
            self.call("POST", f"{path}/_restore?wait_for_completion=true")

        return restore


class OpenSearch(Server):
    """One node with no security plugin. `for_speed` trades a quick start for throughput."""

    def __init__(self, settings: Settings | None = None, *, for_speed: bool = False) -> None:
        self._installation = find_program("opensearch", "opensearch").parents[1]
        # OpenSearch refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._jvm_options = _FAST_JVM if for_speed else QUICK_JVM
        super().__init__("opensearch", settings or {})
        self.url = f"http://{self.host}:{self.port}"
        self.client = SearchClient(self.url)
        self._home = self.folder / "installation" / "libexec" / "opensearch"

    def _initialise(self) -> None:
        """Links the installation into our folder, where it can be trimmed and `nobody` may go."""
        copy = self.folder / "installation"
        link = ["cp", "-al", str(self._installation), str(copy)]
        if subprocess.run(link, capture_output=True, check=False).returncode != 0:
            shutil.rmtree(copy, ignore_errors=True)  # Another file system.
            copy_folder(self._installation, copy)
        for module in (self._home / "modules").iterdir():
            if module.name not in _MODULES:
                shutil.rmtree(module)
        (self._home / "plugins").mkdir(exist_ok=True)
        config = shutil.copytree(self._home / "config", self.folder / "config")
        self.data.mkdir()
        if self._user:
            for folder in (self.folder, config, self.data):
                os.chown(folder, self._user.pw_uid, self._user.pw_gid)

    def _spawn(self) -> Process:
        """Runs Java itself: the start script runs three more JVMs first."""
        settings = {
            **_DEFAULTS,
            "network.host": self.host,
            "http.port": self.port,
            "transport.port": 0,
            "path.data": self.data,
            "path.repo": self.folder / "snapshots",
            "path.logs": self.folder / "logs",
            **self.settings,
        }
        command = [
            str(self.folder / "installation" / "lib" / "jvm" / "bin" / "java"),
            *self._jvm_options,
            "-Djava.security.manager=allow",
            "-Djava.locale.providers=SPI,COMPAT",
            "-Dlog4j2.disable.jmx=true",
            f"-Djava.io.tmpdir={self.folder}",
            f"-Dopensearch.path.home={self._home}",
            f"-Dopensearch.path.conf={self.folder / 'config'}",
            "-Dopensearch.distribution.type=tar",
            *("-cp", f"{self._home}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
            *(f"-E{name}={value}" for name, value in settings.items()),
        ]
        return Process(command, self.log_file, user=self._user)

    def _answers(self) -> bool:
        return self.client.is_up()
