"""The programs under examples/, built and run as their readers would."""

import os
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gateway_support import calls
from harness import eventually, free_port
from harness.database import PASSWORD, USER
from harness.process import HOST, REPOSITORY, Process

pytestmark = pytest.mark.engines("postgres")

EXAMPLES = REPOSITORY / "examples"

# What the application reads as `actor`. A SELECT through it has its snapshot before it stalls.
STALLING_VIEW = """
CREATE SCHEMA slow;
CREATE SEQUENCE slow.reads START 2;
CREATE FUNCTION slow.stall() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
  IF nextval('slow.reads') = 1 THEN PERFORM pg_advisory_xact_lock(1); END IF;
  RETURN true;
END $$;
CREATE VIEW slow.actor AS SELECT * FROM public.actor WHERE (SELECT slow.stall())"""


@pytest.fixture
def port(database, redis, freshet):
    port = free_port()
    database.execute((EXAMPLES / "schema.sql").read_text())
    freshet.env = {"DATABASE_URL": database.url, "REDIS_URL": redis.url}
    freshet.start((EXAMPLES / "freshet.yaml").read_text(), gateway=f"{HOST}:{port}")
    freshet.wait()
    return port


def build(language, program):
    if language == "python":
        return [sys.executable, EXAMPLES / "python" / "fetch.py"]
    command = {
        "go": f"go build -o {program} .",
        "cpp": f"c++ -std=c++20 fetch.cc -o {program} $(pkg-config --cflags --libs hiredis libpq)",
    }[language]
    subprocess.run(command, shell=True, cwd=EXAMPLES / language, check=True)
    return [program]


@pytest.mark.parametrize("language", ["python", "go", "cpp"])
def test_fetch_and_fill(language, database, freshet, port, tmp_path, request):
    if language == "go":
        request.getfixturevalue("go")
    program = build(language, tmp_path / "fetch")
    env = {**os.environ, **freshet.env, "GATEWAY_PORT": str(port), "PGSSLMODE": "disable"}

    def run(actor):
        done = subprocess.run(
            [*program, actor], env=env, capture_output=True, text=True, check=False
        )
        return (done.stderr + done.stdout).splitlines()

    assert [run("1"), run("1")] == [["loading", "Penelope"], ["Penelope"]]
    assert [run("3"), run("3")] == [["loading", "no such actor"], ["no such actor"]]
    database.execute("UPDATE actor SET actor_id = 3 WHERE actor_id = 1")
    freshet.wait()
    assert [run("1"), run("3")] == [["loading", "no such actor"], ["loading", "Penelope"]]


class Application:
    def __init__(self, database, redis_port, log):
        self.port = free_port()
        settings = {
            "server.port": self.port,
            "spring.data.redis.port": redis_port,
            "spring.datasource.url": f"jdbc:postgresql://{HOST}:{database.server.port}/"
            f"{database.name}?currentSchema=slow",
            "spring.datasource.username": USER,
            "spring.datasource.password": PASSWORD,
        }
        jar = EXAMPLES / "spring" / "target" / "actors.jar"
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.process = Process(["java", "-XX:TieredStopAtLevel=1", "-jar", jar, *options], log)
        self.log = log

    def await_start(self):
        eventually(
            lambda: "Started Application" in self.log.read_text() or not self.process.running,
            "Spring to start",
            120,
        )
        assert self.process.running, self.log.read_text()

    def ask(self, path, method="GET"):
        request = urllib.request.Request(f"http://{HOST}:{self.port}/actors/{path}", method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code


@pytest.mark.timeout(600)
def test_spring_survives_a_slow_loader(
    database, redis, start_server, freshet, port, cleanup, tmp_path
):
    subprocess.run(["mvn", "-q", "-B", "package"], cwd=EXAMPLES / "spring", check=True)
    database.execute(STALLING_VIEW)
    plain_redis = start_server("redis")
    usual = Application(database, plain_redis.port, tmp_path / "usual.log")
    cleanup.callback(usual.process.kill)
    guarded = Application(database, port, tmp_path / "guarded.log")
    cleanup.callback(guarded.process.kill)

    def cached(cache, actor):
        return cache.client.get(f"actors::{actor}") or b""

    @contextmanager
    def written(cache):
        """Spring may answer before it has written to the cache."""
        command = "time" if cache is redis else "set"
        before = calls(cache, command)
        yield
        eventually(lambda: calls(cache, command) > before, "Spring to write to the cache")

    def race(application, cache, actor):
        application.await_start()
        database.run("SELECT pg_advisory_lock(1)", "SELECT setval('slow.reads', 1, false)")
        with ThreadPoolExecutor() as pool:
            try:
                slow = pool.submit(application.ask, actor)
                stalled = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
                eventually(lambda: database.query(stalled), "the first reader to stall")
                with written(cache):
                    application.ask(f"{actor}?name=Renamed", "PUT")
                freshet.wait()
                eventually(lambda: application.ask(actor) and b"Renamed" in cached(cache, actor))
            finally:
                with written(cache):
                    database.run("SELECT pg_advisory_unlock(1)")
        assert slow.result() in ("Penelope", "Nick")
        return application.ask(actor)

    assert race(usual, plain_redis, 1) == "Penelope"
    assert race(guarded, redis, 2) == "Renamed"

    eventually(lambda: guarded.ask(2) and cached(redis, 2), "the name to be cached")
    reads = database.scalar("SELECT last_value FROM slow.reads")
    assert guarded.ask(2) == "Renamed"
    assert database.scalar("SELECT last_value FROM slow.reads") == reads
    assert guarded.ask(2, "DELETE") == ""
    freshet.wait()
    assert guarded.ask(2) == 404
    database.execute("INSERT INTO actor VALUES (2, 'By another program')")
    freshet.wait()
    assert guarded.ask(2) == "By another program"
