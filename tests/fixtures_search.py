"""Fixtures for tests that need OpenSearch. Mark those `xdist_group("search")`."""

import os
import secrets
from collections.abc import Iterator

import pytest

from harness import ServerUnavailableError
from harness.opensearch import OpenSearch, SearchClient


@pytest.fixture(scope="session")
def opensearch() -> Iterator[SearchClient]:
    """The one server of the run, or that at FRESHET_TEST_OPENSEARCH. Leave it as found."""
    if url := os.environ.get("FRESHET_TEST_OPENSEARCH"):
        yield SearchClient(url)
        return
    try:
        server = OpenSearch()
    except ServerUnavailableError as error:
        pytest.skip(str(error))
    with server:
        yield server.client


@pytest.fixture
def search_name(opensearch: SearchClient) -> Iterator[str]:
    """A word for the config's `name` and the names of indexes. What has it is deleted afterwards.

    Ask for it before `freshet` or `new_freshet`, so that the process has ended by then.
    """
    name = f"t{secrets.token_hex(4)}"
    yield name
    opensearch.drop(f"*{name}*")
