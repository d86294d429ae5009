"""docs/walkthrough.md, step by step, with the real redis-cli."""

import re
import subprocess
import time

import pytest

import harness
from harness import eventually, free_port
from harness.process import HOST, REPOSITORY

PAGE = (REPOSITORY / "docs" / "walkthrough.md").read_text()


def block(language, number=0):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[number]


@pytest.mark.engines(*harness.ALL_DATABASES)
@pytest.mark.redis_settings(appendonly="yes")
def test_the_walkthrough(database, redis, freshet):
    database.execute(block("sql"))
    gateway_port = free_port()
    keys = block("yaml")[block("yaml").index("keys:") :]
    freshet.start(keys, gateway=f"{HOST}:{gateway_port}")
    freshet.wait()

    def cli(command, port):
        arguments = [redis.cli, "--no-raw", "-p", str(port), *command.split()]
        return subprocess.check_output(arguments, text=True, timeout=30).strip()

    def play(step):
        """Runs the step's commands. `…` in the page stands for any text."""
        for shown in block("console", step - 1).split("$ redis-cli -p ")[1:]:
            port, command, expected = re.fullmatch(r"(\d+) (.*)\n((?s:.*))\n", shown).groups()
            printed = cli(command, gateway_port if port == "6380" else redis.port)
            assert re.fullmatch(".*".join(map(re.escape, expected.split("…"))), printed), command

    def people():
        return database.query("SELECT id, name, lastname, age FROM person ORDER BY id")

    play(1)
    assert people() == [(1, "Ada", "Byron", 36)]

    play(2)
    eventually(lambda: (2, "Grace", "Hopper", 85) in people(), "the queue to be flushed")

    assert not redis.client.exists("person:2")
    play(3)
    eventually(lambda: redis.client.exists("person:2"), "the row to be cached")

    play(4)
    deadline = time.monotonic() + 20
    while 0 < (left := redis.client.pttl("person:2")) <= 5000 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert left > 5000, "it was renewed, and never missing"

    database.execute(block("sql", 1))
    eventually(lambda: redis.client.exists("developer:3"), "the insert to arrive")
    play(5)
