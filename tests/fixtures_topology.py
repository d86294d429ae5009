"""Certificates, and Redis in more than one process."""

from collections.abc import Callable
from contextlib import ExitStack

import pytest

from harness.certificates import Certificates
from harness.redis_cluster import RedisCluster


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def new_cluster(cleanup: ExitStack, redis_version: str) -> Callable[..., RedisCluster]:
    """new_cluster(**options): a RedisCluster for this test alone."""
    return lambda **options: cleanup.enter_context(RedisCluster(redis_version, **options))
