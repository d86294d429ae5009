"""Drives the Go program in clients/, whose main.go describes the commands."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chaos.deployment import MAX_STALENESS_MS, Deployment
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
def workload(deployment: Deployment, seed: int, eventual: bool, log: Path) -> Iterator[Workload]:
    database = deployment.database
    address = f"{HOST}:{database.server.port}"
    settings = {
        "seed": seed,
        "gateways": [f"{HOST}:{node.port}" for node in deployment.nodes],
        "redis": f"{HOST}:{deployment.redis.port}",
        "driver": database.server.scheme,
        "source": f"{database.url}?sslmode=disable"
        if database.is_postgres
        else f"{USER}:{PASSWORD}@tcp({address})/{database.name}",
        "bound_ms": MAX_STALENESS_MS,
        "eventual": eventual,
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
