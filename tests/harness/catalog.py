"""Servers by name. Bare names are Debian's packages; those with a version are conda-forge's."""

from harness.database import DatabaseServer
from harness.mysql import MysqlServer
from harness.postgres import PostgresServer
from harness.redis_server import RedisServer

ALL_MYSQL = ("mariadb", "mysql-8.0", "mysql-8.4", "mysql-9")
ALL_POSTGRES = ("postgres-14", "postgres", "postgres-16", "postgres-17", "postgres-18")
ALL_DATABASES = ALL_MYSQL + ALL_POSTGRES
DEFAULT_DATABASES = ("mariadb", "mysql-8.4", "postgres")
ALL_REDIS = ("redis", "redis-8", "valkey-9")


def database_server(name: str, **settings: object) -> DatabaseServer:
    """For use in a `with` statement. Raises ServerUnavailableError if it is not installed."""
    if name not in ALL_DATABASES:
        raise ValueError(f"no database is named {name}: choose from {', '.join(ALL_DATABASES)}")
    return MysqlServer(name, settings) if name in ALL_MYSQL else PostgresServer(name, settings)


def redis_server(name: str = "redis", **settings: object) -> RedisServer:
    """For use in a `with` statement. Raises ServerUnavailableError if it is not installed."""
    if name not in ALL_REDIS:
        raise ValueError(f"no Redis is named {name}: choose from {', '.join(ALL_REDIS)}")
    return RedisServer(name, settings)
