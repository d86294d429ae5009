"""Real client libraries through the gateway. The programs that use them are in tests/clients/.

Each uses its library's features on plain keys, loads `person:1` by a miss and writes it through.
In RESP3 it then keeps a tracked local copy, which a SQL commit must invalidate. A program checks
the replies itself, and prints a line for what only the test can do, which answers with a line:

    reads           how many reads of a value Redis has served
    sql STATEMENT   commits it
"""

import subprocess
from functools import cache

import pytest

from gateway_support import Gateway, calls
from harness import assert_mirrored
from harness.process import REPOSITORY

CLIENTS = REPOSITORY / "tests" / "clients"
KEYS = [
    {"table": "person", "load": "on_demand", "write": "through"},
    {"key": "name:{id}", "table": "person", "as": "json", "columns": ["name"]},
]


def build(project, *command):
    # Other workers build in the same folder.
    subprocess.run(["flock", ".", *command], cwd=CLIENTS / project, check=True)


@cache
def go_program():
    build("go", "go", "build", "-o", "target/check")
    return [CLIENTS / "go" / "target" / "check"]


@cache
def java_program():
    build("java", "mvn", "--quiet", "--batch-mode", "compile", "dependency:build-classpath")
    target = CLIENTS / "java" / "target"
    classpath = f"{target / 'classes'}:{(target / 'classpath').read_text()}"
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath, "Check"]


@pytest.mark.engines("mariadb")
@pytest.mark.redis_versions("redis-8")  # Jedis keeps no local copies with a Redis before 7.4.
@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("library", ["go-redis", "jedis", "lettuce", "redisson"])
def test_a_library_works_through_the_gateway(
    database, redis, freshet, cleanup, library, protocol, request
):
    if library == "go-redis":
        request.getfixturevalue("go")
    program = go_program() if library == "go-redis" else [*java_program(), library]
    database.run(
        """CREATE TABLE person (id INT PRIMARY KEY, name TEXT, age INT,
                                CONSTRAINT age_is_natural CHECK (age >= 0))""",
        "INSERT INTO person VALUES (1, 'Ada', 36)",
    )
    gateway = Gateway(freshet, cleanup, keys=KEYS)
    assert not redis.client.exists("person:1")

    command = [*program, str(gateway.port), str(protocol)]
    client = cleanup.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )
    cleanup.callback(client.kill)
    for line in client.stdout:
        match line.strip().split(" ", 1):
            case ["reads"]:
                answer = calls(redis, "hget") + calls(redis, "get")
            case ["sql", statement]:
                answer = database.execute(statement)
            case _:
                pytest.fail(f"{library} printed {line!r}")
        print(answer, file=client.stdin, flush=True)
    assert client.wait() == 0

    name = "Edsger" if protocol == 3 else "Grace"
    assert database.query("SELECT * FROM person") == [(1, name, 37)]
    assert gateway.connect().hget("person:1", "name") == name
    freshet.wait()
    assert_mirrored(database, redis, "person", "name:{id}", as_json=True, columns=["name"])
