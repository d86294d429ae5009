"""What MySQL, MariaDB and PostgreSQL have in common: a server, a database, a session."""

import contextlib
import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self
from urllib.parse import quote

import psycopg
import pymysql

from harness.server import Server
from harness.values import Row

# For `except` and pytest.raises: whatever either driver raises.
SqlError = (pymysql.Error, psycopg.Error)

# The account in Database.url. It may do anything, but unlike the administrator has a password.
USER = "freshet"
PASSWORD = "sesame-4-tests"

_database_numbers = itertools.count(1)


class DatabaseServer(Server):
    engine: str  # mysql, mariadb or postgres
    scheme: str

    @abstractmethod
    def connect(self, database: str | None = None, **options: Any) -> Any:
        """The driver's own autocommit connection, as the administrator."""

    @abstractmethod
    def quote(self, identifier: str) -> str: ...

    @abstractmethod
    def drop_database(self, name: str) -> None:
        """Also ends whatever would stand in the way: sessions, prepared transactions, slots."""

    @abstractmethod
    def primary_key(self, database: str, table: str) -> list[str]: ...

    @abstractmethod
    def select_all(self, database: str, table: str, where: str) -> list[Row]:
        """`SELECT *` on a connection of its own, by Freshet's rules for values."""

    def quote_table(self, table: str) -> str:
        return ".".join(self.quote(part) for part in table.split(".", 1))

    def create_database(self, name: str | None = None) -> "Database":
        name = name or f"db{next(_database_numbers)}"
        with Session(self) as admin:
            admin.execute(f"CREATE DATABASE {self.quote(name)}")
        return Database(self, name)

    def _answers(self) -> bool:
        try:
            self.connect().close()
        except SqlError:
            return False
        return True


class Session:
    """One autocommit connection, made on first use and again after the server has restarted.

    Parameters are written `%s`. Without parameters, `sql` may hold several statements.
    """

    def __init__(self, server: DatabaseServer, database: str | None = None) -> None:
        self.server = server
        self._database = database
        self._connection: Any = None
        self._server_pid = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def connection(self) -> Any:
        """The PyMySQL or psycopg connection."""
        if self._connection is None or self._server_pid != self.server.process.pid:
            self.close()
            self._connection = self.server.connect(self._database)
            self._server_pid = self.server.process.pid
        return self._connection

    def execute(self, sql: str, params: Sequence[object] | None = None) -> int:
        """Returns the number of rows that the first statement affected."""
        with self.connection.cursor() as cursor:
            cursor.execute(sql, params)
            return int(cursor.rowcount)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        with self.connection.cursor() as cursor:
            cursor.executemany(sql, rows)

    def run(self, *statements: str) -> None:
        """Sends each statement by itself."""
        for statement in statements:
            self.execute(statement)

    def query(self, sql: str, params: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, params)
            return list(cursor.fetchall())

    def scalar(self, sql: str, params: Sequence[object] | None = None) -> Any:
        return self.query(sql, params)[0][0]

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        try:
            yield
        except BaseException:
            with contextlib.suppress(*SqlError):
                self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    def close(self) -> None:
        if self._connection is not None:
            with contextlib.suppress(*SqlError):
                self._connection.close()
            self._connection = None


class Database(Session):
    """An empty UTF-8 database, and a session on it."""

    def __init__(self, server: DatabaseServer, name: str) -> None:
        super().__init__(server, name)
        self.name = name
        self.engine = server.engine
        self.is_postgres = server.engine == "postgres"
        self.url = self.url_for()

    def url_for(self, user: str = USER, password: str = PASSWORD, port: int | None = None) -> str:
        """A source URL with another account, or through a proxy's port."""
        account = f"{quote(user, safe='')}:{quote(password, safe='')}"
        address = f"{self.server.host}:{port or self.server.port}"
        return f"{self.server.scheme}://{account}@{address}/{quote(self.name, safe='')}"

    def session(self) -> Session:
        """Another connection, for a second thread or an open transaction."""
        return Session(self.server, self.name)

    def drop(self) -> None:
        self.close()
        self.server.drop_database(self.name)
