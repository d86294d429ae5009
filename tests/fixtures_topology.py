"""Certificates, and Redis in more than one process."""

import pytest

from harness.certificates import Certificates
from harness.redis_cluster import RedisCluster


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def new_cluster(cleanup, redis_version):
    """new_cluster(**options): a RedisCluster for this test alone."""
    return lambda **options: cleanup.enter_context(RedisCluster(redis_version, **options))
