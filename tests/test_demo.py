import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from harness import eventually
from harness.process import HOST, REPOSITORY, Process


def start_demo(tmp_path, cleanup, *arguments):
    """Its process, its output and the folder of its servers, once it waits for the visitor."""
    # Not under tmp_path, which is too long for the name of a socket.
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    scratch.chmod(0o755)
    log = tmp_path / "output"
    env = {"PYTHONPATH": f"{REPOSITORY}:{REPOSITORY / 'tests'}", "TMPDIR": str(scratch)}
    demo = Process([sys.executable, "-u", "-m", "demo", *arguments], log, env=env)
    cleanup.callback(demo.kill)
    eventually(lambda: "Ctrl-C" in log.read_text() or not demo.running, "the demo", timeout=500)
    port = re.search(rf"The console is at http://{HOST}:(\d+)/", log.read_text())
    assert port, log.read_text()
    with closing(HTTPConnection(HOST, int(port[1]), timeout=30)) as console:
        console.request("GET", "/")
        assert b"<html" in console.getresponse().read()
    return demo, log, scratch


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_full_demo_and_its_suggestions(tmp_path, cleanup):
    demo, log, scratch = start_demo(tmp_path, cleanup, "full")
    shown, _, suggested = log.read_text().partition("try:")
    assert '{"id":1} tombstone' in shown
    script = "\n".join(re.findall(r"^  (.*)", suggested, re.MULTILINE))
    output = subprocess.check_output(["bash", "-ec", script], text=True)
    for seen in ('"name":"Grace"', "orders -> search: streaming", "SHIPPED"):
        assert seen in output
    assert demo.stop(signal.SIGINT) == 0, log.read_text()
    assert list(scratch.iterdir()) == []


def test_demo_shows_a_change_and_its_suggestions_work(tmp_path, cleanup):
    demo, log, scratch = start_demo(tmp_path, cleanup)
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
