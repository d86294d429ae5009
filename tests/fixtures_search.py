"""Fixtures for tests that need OpenSearch. Mark those `xdist_group("jvm")`."""

import os
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest

from harness import Database, Freshet, ServerUnavailableError
from harness.opensearch import OpenSearch, SearchClient
from harness.search_front import SearchFront


@dataclass
class Indexer:
    """Gives each index of a config a name that no other test uses."""

    freshet: Freshet
    server: SearchClient
    name: str
    login: dict[str, object] = field(default_factory=dict)

    def index(self, short_name: str) -> str:
        return f"{self.name}-{short_name}"

    def section(self, *entries: dict[str, Any], **options: object) -> dict[str, object]:
        named = [e | {"index": self.index(e.get("index", e["table"]))} for e in entries]
        return {"url": self.server.url, "indexes": named, **self.login, **options}

    def start(self, *entries: dict[str, Any], **options: object) -> None:
        self.freshet.start(search=self.section(*entries, **options))

    def search(self, short_name: str, query: str = "*") -> dict[str, Any]:
        """After `freshet wait`."""
        self.freshet.wait()
        return self.server.search(self.index(short_name), query)

    def real_indexes(self, short_name: str) -> list[str]:
        return self.server.indexes(f"freshet.{self.name}.{self.index(short_name)}.*")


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


@pytest.fixture
def search_front(opensearch: SearchClient) -> Iterator[SearchFront]:
    with SearchFront(opensearch) as front:
        yield front


@pytest.fixture
def indexer(
    search_name: str,
    opensearch: SearchClient,
    database: Database,
    new_freshet: Callable[..., Freshet],
) -> Indexer:
    """A Freshet from `database` to OpenSearch alone, not yet started."""
    return Indexer(new_freshet(name=search_name, source=database.url), opensearch, search_name)
