"""Fixtures for the end-to-end tests. The markers that steer them are listed in pyproject.toml."""

import os
import re
import subprocess
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import pytest

import harness
from harness import Database, DatabaseServer, Freshet, Proxy, RedisServer, Server
from harness.process import tail

pytest_plugins = sorted(file.stem for file in Path(__file__).parent.glob("fixtures_*.py"))

_FRESHETS = pytest.StashKey[list[Freshet]]()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "engine" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("engines")
        metafunc.parametrize("engine", marker.args if marker else harness.DEFAULT_DATABASES)
    marker = metafunc.definition.get_closest_marker("redis_versions")
    if marker and "redis_version" in metafunc.fixturenames:
        metafunc.parametrize("redis_version", marker.args)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.excinfo and call.excinfo.errisinstance(harness.ServerUnavailableError):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] or 0, str(call.excinfo.value))
    if not hasattr(report, "wasxfail"):
        _fail_skip_in_ci(report)
    if report.failed and report.when == "call":
        for freshet in item.stash.get(_FRESHETS, []):
            report.sections.append(("freshet run", tail(freshet.log_file, 60)))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    _fail_skip_in_ci(report)
    return report


def _fail_skip_in_ci(report: pytest.TestReport | pytest.CollectReport) -> None:
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"


def _start(stack: ExitStack, name: str, **settings: object) -> Any:
    make = harness.redis_server if name in harness.ALL_REDIS else harness.database_server
    server: Server = make(name, **settings)
    return stack.enter_context(server)


@pytest.fixture(scope="session")
def go() -> None:
    """For a test that builds a Go program."""
    version = subprocess.getoutput("go version")
    found = re.search(r" go1\.(\d+)", version)
    if not found or int(found[1]) < 26:
        pytest.skip("Go 1.26 is not installed: run `./dev setup` with micromamba on the PATH")


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    """Unwinds when the test ends."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def shared_server() -> Iterator[Callable[[str], DatabaseServer]]:
    """shared_server(name): this worker's server. Leave it running, with its settings as found."""
    with ExitStack() as stack:
        yield cache(lambda name: _start(stack, name))


@pytest.fixture
def start_server(cleanup: ExitStack) -> Callable[..., Any]:
    """start_server(name, **settings): a database server or a Redis for this test alone."""
    return lambda name, **settings: _start(cleanup, name, **settings)


@pytest.fixture
def database(
    request: pytest.FixtureRequest,
    engine: str,
    shared_server: Callable[[str], DatabaseServer],
    start_server: Callable[..., DatabaseServer],
) -> Iterator[Database]:
    """An empty database. The test runs once for each `engine`, a name from harness.catalog."""
    if private := request.node.get_closest_marker("private_server"):
        with start_server(engine, **private.kwargs).create_database() as database:
            yield database
    else:
        database = shared_server(engine).create_database()
        yield database
        database.drop()


@pytest.fixture
def redis_version() -> str:
    return "redis"


@pytest.fixture
def redis(
    request: pytest.FixtureRequest, redis_version: str, start_server: Callable[..., RedisServer]
) -> RedisServer:
    """An empty Redis for this test alone. Talk to it through `redis.client`."""
    marker = request.node.get_closest_marker("redis_settings")
    return start_server(redis_version, **(marker.kwargs if marker else {}))


@pytest.fixture
def new_freshet(request: pytest.FixtureRequest) -> Iterator[Callable[..., Freshet]]:
    """new_freshet(**defaults): a Freshet, not yet started, that knows of no server."""
    with ExitStack() as stack:

        def make(**defaults: object) -> Freshet:
            freshet = stack.enter_context(Freshet(**defaults))
            request.node.stash.setdefault(_FRESHETS, []).append(freshet)
            return freshet

        yield make


@pytest.fixture
def freshet(database: Database, redis: RedisServer, new_freshet: Callable[..., Freshet]) -> Freshet:
    """A Freshet from `database` to `redis`, not yet started: `freshet.start(keys=[...])`."""
    return new_freshet(source=database.url, redis=redis.url)


@pytest.fixture
def new_proxy(cleanup: ExitStack) -> Callable[[int], Proxy]:
    """new_proxy(port): a proxy to that loopback port."""
    return lambda port: cleanup.enter_context(Proxy(port))
