"""A primary and its replica, watched by three Sentinels."""

from contextlib import ExitStack, suppress
from typing import Self

import redis

from harness.process import eventually
from harness.redis_cluster import await_replication, call, is_primary
from harness.redis_server import RedisServer
from harness.server import Settings

MASTER = "cache"
_TLS_SETTINGS = ("tls_cert_file", "tls_key_file", "tls_ca_cert_file", "tls_auth_clients")


class Sentinel(RedisServer):
    """`rules` is its config file, to which the other Sentinels are added before it starts."""

    def __init__(self, name: str, settings: Settings, rules: list[str]) -> None:
        super().__init__(name, settings)
        self.id = f"{self.port:040}"
        self.rules = [f"sentinel myid {self.id}", *rules]

    def _initialise(self) -> None:
        super()._initialise()
        (self.folder / "sentinel.conf").write_text("\n".join(self.rules) + "\n")

    def _first_arguments(self) -> list[str]:
        return [str(self.folder / "sentinel.conf"), "--sentinel"]


class SentinelGroup:
    """Use it in a `with` statement. It serves the oracle as a RedisServer does.

    `settings` are those of the two servers. With tls_settings() among them, everything uses TLS.
    """

    def __init__(
        self, name: str = "redis", sentinel_password: str | None = None, **settings: object
    ) -> None:
        self.name = name
        self.servers: list[RedisServer] = []
        self.sentinels: list[Sentinel] = []
        self._tls = "tls_cert_file" in settings
        shared = {"tls_replication": "yes"} if self._tls else {}
        self._settings = {"repl_diskless_sync_delay": 0, **shared, **settings}
        if "requirepass" in settings:
            self._settings["masterauth"] = settings["requirepass"]
        self._sentinel_settings: dict[str, object] = {
            **shared,
            **{option: settings[option] for option in _TLS_SETTINGS if self._tls},
            **({"requirepass": sentinel_password} if sentinel_password else {}),
        }
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup:
            self._create()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def url(self) -> str:
        password = self._settings.get("requirepass")
        hosts = ",".join(f"{each.host}:{self._port(each)}" for each in self.sentinels)
        login = f":{password}@" if password else ""
        return f"redis{'s' if self._tls else ''}+sentinel://{login}{hosts}/{MASTER}"

    @property
    def primary(self) -> RedisServer:
        """As a running Sentinel has it."""
        _, port = call(self._informant(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER)
        return next(server for server in self.servers if self._port(server) == int(port))

    @property
    def replica(self) -> RedisServer:
        primary = self.primary
        return next(server for server in self.servers if server is not primary)

    @property
    def client(self) -> redis.Redis:
        return self.primary.client

    def fail_over(self) -> None:
        """Promotes the replica. The old primary goes on taking writes for some seconds."""
        successor = self.replica

        def begun() -> bool:
            with suppress(redis.ResponseError):  # It has not heard from the replica yet.
                return bool(call(self._informant(), "SENTINEL", "FAILOVER", MASTER))
            return False

        eventually(begun, "the failover to begin", 60)
        self.await_primary(successor)

    def await_primary(self, server: RedisServer) -> None:
        eventually(lambda: self.primary is server and is_primary(server), "the failover", 90)

    def _create(self) -> None:
        for _ in range(2):
            self.servers.append(self._cleanup.enter_context(RedisServer(self.name, self._settings)))
        primary, replica = self.servers
        call(replica, "REPLICAOF", primary.host, self._port(primary))
        await_replication(primary, replica)
        rules = [
            f"sentinel monitor {MASTER} {primary.host} {self._port(primary)} 2",
            f"sentinel down-after-milliseconds {MASTER} 2000",
            f"sentinel failover-timeout {MASTER} 5000",
        ]
        if password := self._settings.get("requirepass"):
            rules.append(f"sentinel auth-pass {MASTER} {password}")
        self.sentinels = [Sentinel(self.name, self._sentinel_settings, rules) for _ in range(3)]
        for sentinel in self.sentinels:
            sentinel.rules += [
                f"sentinel known-sentinel {MASTER} {other.host} {self._port(other)} {other.id}"
                for other in self.sentinels
                if other is not sentinel
            ]
            self._cleanup.enter_context(sentinel)

    def _port(self, server: RedisServer) -> int:
        return server.tls_port if self._tls else server.port

    def _informant(self) -> Sentinel:
        return next(sentinel for sentinel in self.sentinels if sentinel.running)
