"""Fixtures for tests that need Kafka. Mark those `pytest.mark.xdist_group("jvm")`."""

import os
from collections.abc import Iterator

import pytest

from harness.kafka import BROKERS_VARIABLE, Kafka, KafkaServer


@pytest.fixture(scope="session")
def kafka_server() -> Iterator[KafkaServer]:
    """This worker's broker. Leave it running."""
    with KafkaServer() as server:
        yield server


@pytest.fixture(scope="session")
def kafka(request: pytest.FixtureRequest) -> Kafka:
    """A broker that tests share: take prefixes, topics and groups from unique_name()."""
    if brokers := os.environ.get(BROKERS_VARIABLE):
        return Kafka(brokers)
    server: KafkaServer = request.getfixturevalue("kafka_server")
    return server.client
