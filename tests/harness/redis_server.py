"""Redis and Valkey."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness.certificates import Identity
from harness.process import Process, free_port
from harness.server import Server, Settings, find_program


def tls_settings(identity: Identity) -> dict[str, object]:
    """For a server that also listens with TLS, at its `tls_url`. It asks for no certificate."""
    return {
        "tls_cert_file": identity.cert,
        "tls_key_file": identity.key,
        "tls_ca_cert_file": identity.ca,
        "tls_auth_clients": "no",
    }


class RedisServer(Server):
    """Persists nothing unless told to: it restarts empty, or as of the last SAVE.

    In the name of a setting, `_` stands for `-`. `client` speaks RESP2 and returns bytes.
    """

    def __init__(self, name: str, settings: Settings) -> None:
        self._program = find_program(name, "redis-server", "/usr/bin" if name == "redis" else None)
        super().__init__(name, settings)
        self.cli = self._program.with_name("redis-cli")
        self.url = f"redis://{self.host}:{self.port}"
        if "tls_cert_file" in settings:
            self.tls_port = self.settings["tls_port"] = free_port()
            self.tls_url = f"rediss://{self.host}:{self.tls_port}"
        self.client = self.connect()

    def connect(self, *, protocol: int = 2, decode_responses: bool = False) -> redis.Redis:
        """A new client, which never repeats a command by itself."""
        password = self.settings.get("requirepass")
        return redis.Redis(
            self.host,
            self.port,
            password=str(password) if password else None,
            protocol=protocol,
            decode_responses=decode_responses,
            socket_timeout=60,
            retry=Retry(NoBackoff(), 0),
        )

    def close(self) -> None:
        self.client.close()
        super().close()

    def _initialise(self) -> None:
        self.data.mkdir()

    def _first_arguments(self) -> list[str]:
        return []

    def _spawn(self) -> Process:
        defaults = {"bind": self.host, "port": self.port, "dir": self.data, "save": ""}
        command = [str(self._program), *self._first_arguments()]
        for name, value in {**defaults, "enable_debug_command": "local", **self.settings}.items():
            command += [f"--{name.replace('_', '-')}", str(value)]
        return Process(command, self.log_file)

    def _answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.ConnectionError:
            return False
