"""What MySQL, MariaDB and PostgreSQL have in common: a server, a database, a session."""

import contextlib
import itertools
import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self
from urllib.parse import quote

import psycopg
import pymysql

from harness.certificates import Identity
from harness.server import Server
from harness.values import Row

# For `except` and pytest.raises: whatever either driver raises.
SqlError = (pymysql.Error, psycopg.Error)

# The account in Database.url. It has the grants that docs/security.md lists for reading, writing
# and a write-behind named `test`, and no others.
USER = "freshet"
# It may do anything: for other programs that need more, and for tests that ask for more.
POWER_USER = "powerful"
PASSWORD = "sesame-4-tests"

_database_numbers = itertools.count(1)


class DatabaseServer(Server):
    engine: str  # mysql, mariadb or postgres
    scheme: str
    first_user: str  # The account that a new server has.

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

    @abstractmethod
    def _set_up_database(self, name: str) -> None:
        """Gives USER its grants on a new database."""

    @abstractmethod
    def new_replica(self) -> Self:
        """A read-only copy that follows this server, for use in a `with` statement."""

    @abstractmethod
    def follow(self, primary: Self) -> None:
        """Becomes a replica, also if it is stopped or was the primary, and is running on return.

        MySQL and MariaDB keep their data, so they must have nothing that `primary` lacks.
        """

    @abstractmethod
    def catch_up(self, primary: Self) -> None:
        """Returns once this replica has all that `primary` has now, failover slots included."""

    @abstractmethod
    def stop_following(self) -> None:
        """This replica receives nothing more, and stays read-only."""

    @abstractmethod
    def promote(self) -> None: ...

    @abstractmethod
    def demote(self) -> None:
        """MySQL turns read-only and keeps its connections. PostgreSQL can only stop."""

    @abstractmethod
    def serve_tls(self, identity: Identity) -> None:
        """Offers TLS with this certificate from now on, and trusts clients of the same signer."""

    def _install_identity(self, identity: Identity) -> tuple[str, str, str]:
        """Copies of the certificate, the key and the signer that the server can read."""
        copies = []
        for name, file in (("crt", identity.cert), ("key", identity.key), ("ca", identity.ca)):
            copy = self.folder / f"tls.{name}"
            copy.touch(mode=0o600)
            copy.write_bytes(file.read_bytes())
            os.chown(copy, self.folder.stat().st_uid, -1)
            copies.append(str(copy))
        return copies[0], copies[1], copies[2]

    def quote_table(self, table: str) -> str:
        return ".".join(self.quote(part) for part in table.split(".", 1))

    def create_database(self, name: str | None = None) -> "Database":
        name = name or f"db{next(_database_numbers)}"
        with Session(self) as admin:
            admin.execute(f"CREATE DATABASE {self.quote(name)}")
        self._set_up_database(name)
        return Database(self, name)

    def _answers(self) -> bool:
        try:
            self.connect(user=self.first_user).close()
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

    def url_for(
        self,
        user: str = USER,
        password: str = PASSWORD,
        port: int | None = None,
        servers: Sequence[DatabaseServer] = (),
    ) -> str:
        """A source URL with another account, through a proxy's port, or with several hosts."""
        account = f"{quote(user, safe='')}:{quote(password, safe='')}"
        address = ",".join(f"{one.host}:{port or one.port}" for one in servers or [self.server])
        return f"{self.server.scheme}://{account}@{address}/{quote(self.name, safe='')}"

    def on(self, replica: DatabaseServer) -> "Database":
        """The same database on another server."""
        return Database(replica, self.name)

    def session(self) -> Session:
        """Another connection, for a second thread or an open transaction."""
        return Session(self.server, self.name)

    def drop(self) -> None:
        self.close()
        self.server.drop_database(self.name)
