import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import eventually
from harness.process import HOST, REPOSITORY, Process


def test_demo_shows_a_change_and_its_suggestions_work(tmp_path, cleanup):
    # Not under tmp_path, which is too long for the name of a socket.
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    log = tmp_path / "output"
    env = {"PYTHONPATH": f"{REPOSITORY}:{REPOSITORY / 'tests'}", "TMPDIR": str(scratch)}
    demo = Process([sys.executable, "-u", "-m", "demo"], log, env=env)
    cleanup.callback(demo.kill)
    eventually(lambda: "Ctrl-C" in log.read_text() or not demo.running, "the demo", timeout=90)
    shown, _, suggested = log.read_text().partition("try:")
    assert "HGET product:1 price\n  49.00" in shown

    # The first suggestion only watches, for seconds.
    commands = re.findall(r"^  ([^#\n].*)", suggested, re.MULTILINE)[1:]
    assert len(commands) > 5
    outputs = ""
    for command in commands:
        done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        outputs += done.stdout
    for seen in ("Customer 9", "Dry bag\t15.00", '"sold":'):
        assert seen in outputs
    port = re.search(r"redis-cli -p (\d+)", suggested)[1]
    customer = subprocess.check_output(["redis-cli", "-p", port, "HVALS", "customer:7"], text=True)
    assert sorted(customer.split()) == ["7", "Renamed", "customer7@example.com", "silver"]

    assert demo.stop(signal.SIGINT) == 0, log.read_text()
    assert list(scratch.iterdir()) == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((HOST, int(port)))
