"""Drives the Go program in clients/, whose main.go describes the commands."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chaos.deployment import Deployment
from chaos.node import MAX_STALENESS_MS
from harness import Database, eventually
from harness.database import PASSWORD, USER
from harness.process import HOST

PROJECT = Path(__file__).parent / "clients"
_PROGRAM = PROJECT / "target" / "clients"


def build() -> None:
    # Runs that start together build in the same folder.
    subprocess.run(["flock", ".", "go", "build", "-o", _PROGRAM], cwd=PROJECT, check=True)


class Workload:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def ask(self, command: str) -> Any:
        assert self._process.stdout
        print(command, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, "the clients have ended: see clients.log"
        return json.loads(answer)

    @contextmanager
    def write_behind_held(self) -> Iterator[None]:
        """Nothing is queued meanwhile, so Redis may lose its queue."""
        self.ask("hold")
        eventually(lambda: self.ask("drain"), "write-behind to drain", 60)
        yield
        self.ask("release")


def address_of(database: Database) -> str:
    """As Go's driver takes it."""
    if database.is_postgres:
        return f"{database.url}?sslmode=disable"
    return f"{USER}:{PASSWORD}@tcp({HOST}:{database.server.port})/{database.name}"


@contextmanager
def workload(
    deployment: Deployment, seed: int, eventual: bool, pause_ms: int, log: Path
) -> Iterator[Workload]:
    database = deployment.database
    settings = {
        "seed": seed,
        "gateways": [f"{node.host}:{node.port}" for node in deployment.nodes],
        "driver": database.server.scheme,
        "source": address_of(database),
        "bound_ms": MAX_STALENESS_MS,
        "eventual": eventual,
        "pause_ms": pause_ms,
    }
    # It ends with its input, so it cannot outlive us.
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [_PROGRAM, json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        try:
            yield Workload(process)
        finally:
            process.kill()
