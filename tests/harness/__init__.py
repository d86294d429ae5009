"""Real servers, the Freshet binary and an oracle, for the tests, the demo and the benchmarks."""

from harness.catalog import (
    ALL_DATABASES,
    ALL_MYSQL,
    ALL_POSTGRES,
    ALL_REDIS,
    DEFAULT_DATABASES,
    database_server,
    redis_server,
)
from harness.database import Database, DatabaseServer, Session, SqlError
from harness.freshet import Freshet
from harness.oracle import assert_mirrored, mirror_diff
from harness.process import eventually, free_port
from harness.proxy import Proxy
from harness.redis_server import RedisServer
from harness.server import Server, ServerUnavailableError

__all__ = [
    "ALL_DATABASES",
    "ALL_MYSQL",
    "ALL_POSTGRES",
    "ALL_REDIS",
    "DEFAULT_DATABASES",
    "Database",
    "DatabaseServer",
    "Freshet",
    "Proxy",
    "RedisServer",
    "Server",
    "ServerUnavailableError",
    "Session",
    "SqlError",
    "assert_mirrored",
    "database_server",
    "eventually",
    "free_port",
    "mirror_diff",
    "redis_server",
]
