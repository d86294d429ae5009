"""The program under test, driven as a user drives it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from harness.process import REPOSITORY, Process, eventually, tail

BINARY = Path(os.environ.get("FRESHET_BINARY") or REPOSITORY / "build" / "freshet").resolve()

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|:\d+:\d+: runtime error: ")


class Freshet:
    """A config file in a folder of its own, and at most one `freshet run` on it.

    `defaults` are top-level options that each config gets unless it sets them itself. Leaving the
    context ends the process, and raises if a sanitizer reported anything.
    """

    def __init__(self, **defaults: object) -> None:
        self.defaults = {"name": "test", "gateway": "off", "http": "off", **defaults}
        self.env: dict[str, str] = {}
        self.folder = Path(tempfile.mkdtemp(prefix="freshet-run-"))
        self.config_file = self.folder / "freshet.yaml"
        self.log_file = self.folder / "freshet.log"
        self.log_file.touch()
        self._process: Process | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def process(self) -> Process:
        assert self._process, "Freshet has not been started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    @property
    def log(self) -> str:
        """The output of every `freshet run` so far."""
        return self.log_file.read_text(errors="replace")

    def configure(self, config: Mapping[str, object] | str = "", **options: object) -> None:
        """Writes the file anew from YAML text or a dict, and `options`. None leaves one out.

        Text comes first in the file, so it keeps its line numbers.
        """
        text, given = (config, options) if isinstance(config, str) else ("", {**config, **options})
        lines = [text.removesuffix("\n")] if text else []
        for name, value in {**self.defaults, **given}.items():
            if value is not None and not re.search(rf"^{name}:", text, re.MULTILINE):
                lines.append(f"{name}: {json.dumps(value, ensure_ascii=False)}")
        self.config_file.write_text("\n".join(lines) + "\n")

    def start(self, config: Mapping[str, object] | str = "", **options: object) -> None:
        """Starts `freshet run`, after configure() if given a config. Does not wait."""
        assert not self.running, "Freshet is already running"
        if config or options:
            self.configure(config, **options)
        self._process = Process([BINARY, "run"], self.log_file, env=self.env)

    def stop(self) -> None:
        """SIGTERM, which must end it cleanly."""
        code = self.process.stop(timeout=30)
        assert code == 0, f"Freshet exited with {code}:\n{tail(self.log_file)}"

    def kill(self) -> None:
        self.process.kill()

    def run(
        self, *arguments: str, expect: int | None = 0, stdin: str = "", timeout: float = 90
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, beside freshet.yaml. `expect` is its exit code, or None."""
        with self._launch(arguments) as command:
            return self._finish(command, expect, stdin, timeout)

    def wait(self, timeout: int = 30) -> None:
        """`freshet wait`: returns once every sink holds all that has been committed.

        Fails at once, and not after the timeout, if `freshet run` fails meanwhile.
        """
        server = self._process if self.running else None
        with self._launch(["wait", "--timeout", f"{timeout}s"]) as command:
            eventually(
                lambda: command.poll() is not None or (server and server.failed),
                "`freshet wait` to exit",
                timeout + 30,
            )
            assert not (server and server.failed), f"Freshet failed:\n{tail(self.log_file)}"
            self._finish(command, expect=0, stdin="", timeout=1)

    def status(self) -> Any:
        """`freshet status --json`, parsed, whether or not the pipelines are healthy."""
        done = self.run("status", "--json", expect=None)
        assert done.stdout, f"no status:\n{done.stderr}\n{tail(self.log_file)}"
        return json.loads(done.stdout)

    def close(self) -> None:
        try:
            if self.running:
                self.process.stop(timeout=30)  # Not a kill: leaks are reported at a normal exit.
            _refuse_sanitizer_report(self.log)
        finally:
            shutil.rmtree(self.folder)

    @contextlib.contextmanager
    def _launch(self, arguments: Sequence[str]) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            ["setpriv", "--pdeathsig=SIGKILL", str(BINARY), *arguments],
            cwd=self.folder,
            env={**os.environ, **self.env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as command:
            try:
                yield command
            finally:
                command.kill()

    def _finish(
        self, command: subprocess.Popen[str], expect: int | None, stdin: str, timeout: float
    ) -> subprocess.CompletedProcess[str]:
        stdout, stderr = command.communicate(stdin, timeout)
        _refuse_sanitizer_report(stderr)
        assert expect in (None, command.returncode), (
            f"{command.args!r} exited with {command.returncode}, not {expect}:\n"
            f"{stdout}{stderr}\nThe log of `freshet run` ends:\n{tail(self.log_file)}"
        )
        return subprocess.CompletedProcess(command.args, command.returncode, stdout, stderr)


def _refuse_sanitizer_report(output: str) -> None:
    if report := _SANITIZER_REPORT.search(output):
        start = output.rfind("\n", 0, report.start()) + 1
        raise AssertionError(f"a sanitizer reported:\n{output[start : start + 8000]}")
