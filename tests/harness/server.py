"""The life cycle that every throwaway server shares."""

import shutil
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from harness.process import CACHE, HOST, Process, eventually, free_port, tail

Settings = Mapping[str, object]


class ServerUnavailableError(Exception):
    """The server's programs are not installed."""


def find_program(server: str, program: str, debian_folder: str | None = None) -> Path:
    """A program of Debian's package if `debian_folder` is given, else of conda-forge's."""
    path = Path(debian_folder or CACHE / "servers" / server / "bin") / program
    if not path.exists():
        needs = "" if debian_folder else " with micromamba on the PATH"
        raise ServerUnavailableError(f"{server} is not installed: run `./dev setup`{needs}")
    return path


def copy_folder(source: Path, target: Path) -> None:
    subprocess.run(["cp", "-a", "--sparse=always", source, target], check=True)


class Server(ABC):
    """A server on a loopback port of its own, with its data in a temporary folder.

    Entering it as a context starts it, and leaving removes every trace. `settings` override the
    defaults, under the server's own names for them, and may be changed before a restart.
    """

    host = HOST
    stop_signal = signal.SIGTERM

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = dict(settings)
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"freshet-{name}-"))
        self.data = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self._process: Process | None = None

    @abstractmethod
    def _initialise(self) -> None:
        """Makes the folder `data`."""

    @abstractmethod
    def _spawn(self) -> Process: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def _provision(self) -> None:  # noqa: B027
        """Runs once, after the first start."""

    def __enter__(self) -> Self:
        try:
            self._initialise()
            self.start()
            self._provision()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def process(self) -> Process:
        assert self._process, f"{self.name} has not been started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self) -> None:
        """Returns once it answers. The port and the data are those of the last run."""
        assert not self.running, f"{self.name} is already running"
        self._process = self._spawn()
        eventually(lambda: not self.running or self._answers(), f"{self.name} to start", 120)
        if not self.running:
            raise RuntimeError(f"{self.name} did not start:\n{tail(self.log_file)}")

    def stop(self) -> None:
        self.process.stop(self.stop_signal)

    def kill(self) -> None:
        self.process.kill()

    def restart(self, **settings: object) -> None:
        self.stop()
        self.settings.update(settings)
        self.start()

    def pause(self) -> None:
        self.process.pause()

    def resume(self) -> None:
        self.process.resume()

    def backup(self) -> Path:
        """Stops the server, copies its data folder for restore(), and starts it again."""
        copy = Path(tempfile.mkdtemp(prefix="backup-", dir=self.folder)) / "data"
        self.stop()
        copy_folder(self.data, copy)
        self.start()
        return copy

    def restore(self, backup: Path) -> None:
        """Kills the server, and starts it on a copy of `backup`."""
        self.kill()
        shutil.rmtree(self.data)
        copy_folder(backup, self.data)
        self.start()

    def close(self) -> None:
        if self.running:
            self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
