"""Child processes that cannot outlive us, ports that nobody else takes, and polling."""

import contextlib
import os
import pwd
import random
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, TypeVar

T = TypeVar("T")

HOST = "127.0.0.1"
REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "freshet"

# Below the kernel's ephemeral range, so no outgoing connection takes a restarting server's port.
_PORTS = range(12000, 32000)
_MAX_PORT_CLAIMS = 128
_port_claims: deque[socket.socket] = deque()

# Linux sends the parent-death signal when the spawning *thread* ends, so one lasting thread spawns.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def free_port() -> int:
    """A loopback port that is unused, and that no other process of this harness will pick."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0freshet-port-{port}")
            socket.create_server((HOST, port)).close()
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        if len(_port_claims) > _MAX_PORT_CLAIMS:
            _port_claims.popleft().close()
        return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def eventually(
    condition: Callable[[], T | None], what: str = "the condition", timeout: float = 20
) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result


class Process:
    """A running program whose output is appended to `log`. It dies when this interpreter does."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        user: pwd.struct_passwd | None = None,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        orphan_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        wrapper = ["setpriv", f"--pdeathsig={orphan_signal.name}"]
        if user:
            wrapper += [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        with log.open("ab") as output:
            self._child = _spawner.submit(
                lambda: subprocess.Popen(
                    [*wrapper, *command],
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    cwd=log.parent,
                    env={**os.environ, **(env or {})},
                    # Ctrl-C must reach only us, so that things stop in order.
                    start_new_session=True,
                )
            ).result()
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def failed(self) -> bool:
        """Whether it has ended, other than cleanly or by kill()."""
        return self._child.poll() not in (None, 0, -signal.SIGKILL)

    def wait(self, timeout: float = 60) -> int:
        """The exit code, or minus the signal that ended it."""
        return self._child.wait(timeout)

    def stop(self, how: signal.Signals = signal.SIGTERM, timeout: float = 60) -> int:
        """Asks it to end. If it does not in time, kills it and raises TimeoutExpired."""
        self.resume()
        self._child.send_signal(how)
        try:
            return self.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """kill -9, of its children too."""
        self.pause()
        family = self._signal_family(signal.SIGKILL)
        self.wait()
        eventually(lambda: not any(_is_alive(pid) for pid in family), "killed processes to end")

    def pause(self) -> None:
        self._signal_family(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_family(signal.SIGCONT)

    def cpu_seconds(self) -> float:
        """User and system time so far, of all its threads."""
        # The id that clock_getcpuclockid(3) returns. /proc counts only in steps of 10 ms.
        return time.clock_gettime((~self.pid << 3) | 2)

    def peak_rss_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def _signal_family(self, how: signal.Signals) -> list[int]:
        # A process group would not do: each PostgreSQL backend starts its own.
        if not self.running:
            return []
        pids = (int(entry.name) for entry in Path("/proc").glob("[0-9]*"))
        family = [self.pid, *(pid for pid in pids if _stat(pid)[1:2] == [str(self.pid)])]
        for pid in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
        return family


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on; none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def _is_alive(pid: int) -> bool:
    return _stat(pid)[:1] not in ([], ["Z"])


def tail(log: Path, lines: int = 30) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
