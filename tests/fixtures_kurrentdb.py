"""KurrentDB: the server that FRESHET_TEST_KURRENTDB names, or else the stand-in."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

# gRPC takes a while to import, and most runs do not need it.
if TYPE_CHECKING:
    from kurrentdbclient import KurrentDBClient

    from harness.kurrentdb import StandIn


@pytest.fixture
def stand_in() -> Iterator["StandIn"]:
    """With no nodes yet. For tests that must set up or break the server."""
    from harness.kurrentdb import StandIn

    with StandIn() as cluster:
        yield cluster


@pytest.fixture
def kurrentdb_url(stand_in: "StandIn") -> str:
    """A real server keeps what earlier tests wrote, so use names that are new."""
    return os.environ.get("FRESHET_TEST_KURRENTDB") or stand_in.add_node().url


@pytest.fixture
def kurrentdb(kurrentdb_url: str) -> Iterator["KurrentDBClient"]:
    """The official client."""
    from kurrentdbclient import KurrentDBClient

    with KurrentDBClient(kurrentdb_url) as client:
        yield client
