"""PostgreSQL."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

import psycopg

from harness.certificates import Identity
from harness.database import PASSWORD, POWER_USER, USER, DatabaseServer, Session, SqlError
from harness.process import Process, eventually, tail
from harness.server import Settings, copy_folder, find_program
from harness.values import Kind, Row, Value

_DEFAULTS: Settings = {
    "wal_level": "logical",
    "max_replication_slots": 64,
    "max_wal_senders": 64,
    "max_connections": 200,
    "max_prepared_transactions": 16,
    "timezone": "UTC",
    "fsync": "off",
    "full_page_writes": "off",
    "shared_buffers": "32MB",
    "unix_socket_directories": "",
    "jit": "off",
}
# The administrator. USER needs to be a member of the role that owns the tables, and as a member of
# `postgres` it would own the system's too.
_OWNER = "app"
_ACCESS = f"""host all,replication postgres,{_OWNER} 127.0.0.1/32 trust
host all,replication all 127.0.0.1/32 scram-sha-256
"""
_CANONICAL_TEXT = (
    "SET TimeZone = UTC; SET DateStyle = ISO; SET IntervalStyle = postgres;"
    "SET extra_float_digits = 1; SET bytea_output = hex; SET client_encoding = UTF8"
)
_KINDS = {
    psycopg.postgres.types[name].oid: kind
    for kind, names in {
        Kind.NUMBER: ["int2", "int4", "int8", "oid", "numeric", "float4", "float8"],
        Kind.BOOL: ["bool"],
        Kind.JSON: ["json", "jsonb"],
        Kind.BINARY: ["bytea"],
    }.items()
    for name in names
}


class PostgresServer(DatabaseServer):
    engine = scheme = "postgres"
    first_user = "postgres"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, name: str, settings: Settings) -> None:
        debian = "/usr/lib/postgresql/15/bin" if name == "postgres" else None
        self.programs = find_program(name, "postgres", debian).parent
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._primary: Self | None = None  # To copy, in place of initdb.
        super().__init__(name, settings)

    def connect(self, database: str | None = None, **options: Any) -> Any:
        options.setdefault("user", _OWNER)
        options.setdefault("sslmode", "disable")
        options.setdefault("port", self.port)
        return psycopg.connect(
            host=self.host,
            dbname=database or "postgres",
            autocommit=True,
            # As with PyMySQL, parameters become literals, so any statement can take them.
            cursor_factory=psycopg.ClientCursor,
            **options,
        )

    def quote(self, identifier: str) -> str:
        return '"' + identifier.replace('"', '""') + '"'

    def drop_database(self, name: str) -> None:
        with Session(self) as admin, Session(self, name) as inside:
            prepared = "SELECT gid FROM pg_prepared_xacts WHERE database = %s"
            for transaction in admin.query(prepared, [name]):
                inside.execute("ROLLBACK PREPARED %s", transaction)
            inside.close()
            eventually(lambda: _drop_slots(admin, name), f"the slots of {name} to go")
            admin.execute(f"DROP DATABASE IF EXISTS {self.quote(name)} WITH (FORCE)")

    def primary_key(self, database: str, table: str) -> list[str]:
        with Session(self, database) as session:
            columns = session.query(
                """SELECT attname
                   FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS k (number, place),
                        pg_attribute
                   WHERE conrelid = %s::regclass AND contype = 'p'
                     AND attrelid = conrelid AND attnum = number
                   ORDER BY place""",
                [self.quote_table(table)],
            )
        return [name for (name,) in columns]

    def select_all(self, database: str, table: str, where: str) -> list[Row]:
        with self.connect(database) as connection:
            connection.execute(_CANONICAL_TEXT)
            cursor = connection.execute(f"SELECT * FROM {self.quote_table(table)} WHERE {where}")
            columns = [(c.name, _KINDS.get(c.type_code, Kind.TEXT)) for c in cursor.description]
            result = cursor.pgresult
            return [
                {
                    name: _value(kind, result.get_value(row, index))
                    for index, (name, kind) in enumerate(columns)
                }
                for row in range(result.ntuples)
            ]

    def new_replica(self) -> Self:
        replica = type(self)(self.name, self.settings)
        replica._primary = self
        return replica

    def follow(self, primary: Self) -> None:
        if self.running:
            self.stop()
        shutil.rmtree(self.data)
        self._copy(primary)
        self.start()

    def catch_up(self, primary: Self) -> None:
        with Session(primary) as ahead, Session(self) as behind:

            def replay() -> None:
                ahead.execute("SELECT pg_logical_emit_message(true, 'flush', '')")
                end = ahead.scalar("SELECT pg_current_wal_flush_lsn()")
                replayed = f"SELECT pg_last_wal_replay_lsn() >= '{end}'"
                eventually(lambda: behind.scalar(replayed), "the standby")

            def has_slots() -> bool:
                # A copy counts once the original has moved past what the standby has let go.
                ahead.execute("SELECT pg_log_standby_snapshot()")
                replay()
                slots = "SELECT count(*) FROM pg_replication_slots WHERE failover AND NOT temporary"
                return bool(behind.scalar(slots) >= ahead.scalar(slots))

            replay()
            if ahead.connection.info.server_version >= 170000:
                eventually(has_slots, "the standby to have the failover slots")

    def stop_following(self) -> None:
        self._reconfigure("primary_conninfo", "")
        with Session(self) as admin:
            eventually(lambda: not admin.query("SELECT pid FROM pg_stat_wal_receiver"))

    def promote(self) -> None:
        with Session(self) as admin:
            assert admin.scalar("SELECT pg_promote()")

    def demote(self) -> None:
        self.stop()

    def serve_tls(self, identity: Identity) -> None:
        cert, key, ca = self._install_identity(identity)
        self.restart(ssl="on", ssl_cert_file=cert, ssl_key_file=key, ssl_ca_file=ca)

    def _reconfigure(self, setting: str, value: str) -> None:
        with Session(self) as admin:
            admin.run(f"ALTER SYSTEM SET {setting} = '{value}'", "SELECT pg_reload_conf()")
            eventually(lambda: admin.scalar(f"SHOW {setting}") == value, f"{setting} to change")

    def _copy(self, primary: Self) -> None:
        slot = f"standby_{self.port}"
        login = f"host={primary.host} port={primary.port} user=postgres dbname=postgres"
        with Session(primary) as admin:
            if not admin.query("SELECT 1 FROM pg_replication_slots WHERE slot_name = %s", [slot]):
                admin.execute("SELECT pg_create_physical_replication_slot(%s, true)", [slot])
        options = ["--checkpoint=fast", "--no-sync", "--no-manifest", "--write-recovery-conf"]
        self._run("pg_basebackup", *options, "-d", login, "-S", slot, "-D", self.data)
        self.settings["hot_standby_feedback"] = "on"
        if int((self.data / "PG_VERSION").read_text()) >= 17:
            self.settings["sync_replication_slots"] = "on"

    def _set_up_database(self, name: str) -> None:
        with Session(self, name) as admin:
            admin.execute(f"""
                ALTER DATABASE {self.quote(name)} OWNER TO postgres;
                GRANT CREATE ON DATABASE {self.quote(name)} TO {USER};
                GRANT CREATE ON SCHEMA public TO {USER}""")

    def close(self) -> None:
        if self.running:
            self.process.stop(signal.SIGQUIT)  # Unlike SIGKILL, this frees its shared memory.
        super().close()

    def _initialise(self) -> None:
        """Runs initdb each time: it is quick, and a copy would share its system identifier."""
        if self._user:
            os.chown(self.folder, self._user.pw_uid, self._user.pw_gid)
            self._bring_programs_within_reach()
        if self._primary:
            self._copy(self._primary)
            return
        options = ["--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        self._run("initdb", *options, "--auth=trust", self.data)
        (self.data / "pg_hba.conf").write_text(_ACCESS)

    def _provision(self) -> None:
        if self._primary:
            return
        with self.connect(user=self.first_user) as admin:
            admin.execute(f"""
                CREATE ROLE {_OWNER} LOGIN SUPERUSER;
                CREATE ROLE {POWER_USER} LOGIN SUPERUSER REPLICATION PASSWORD '{PASSWORD}';
                CREATE ROLE {USER} LOGIN REPLICATION PASSWORD '{PASSWORD}' IN ROLE {_OWNER}""")

    def _bring_programs_within_reach(self) -> None:
        """Links an installation that `nobody` cannot enter, as under /root, into our folder."""
        if all(folder.stat().st_mode & 0o001 for folder in self.programs.parents):
            return
        source, target = self.programs.parent, self.folder / "installation"
        linked = subprocess.run(["cp", "-al", source, target], capture_output=True, check=False)
        if linked.returncode != 0:  # Another file system.
            shutil.rmtree(target, ignore_errors=True)
            copy_folder(source, target)
        self.programs = target / "bin"
        for program in ("initdb", "postgres"):
            _relocate(self.programs / program, bytes(source), bytes(target))

    def _run(self, program: str, *arguments: str | Path) -> None:
        process = Process([self.programs / program, *arguments], self.log_file, user=self._user)
        if process.wait() != 0:
            raise RuntimeError(f"{program} failed:\n{tail(self.log_file)}")

    def _spawn(self) -> Process:
        settings = {**_DEFAULTS, "listen_addresses": self.host, "port": self.port, **self.settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return Process(
            [self.programs / "postgres", "-D", self.data, *options],
            self.log_file,
            user=self._user,
            orphan_signal=signal.SIGQUIT,
        )


def _relocate(program: Path, old: bytes, new: bytes) -> None:
    """Changes the prefix built into a conda package's program, which pads such strings for that."""
    code = re.sub(
        re.escape(old) + rb"[^\0]*\0+",
        lambda text: text[0].replace(old, new).rstrip(b"\0").ljust(len(text[0]), b"\0"),
        program.read_bytes(),
    )
    assert len(code) == program.stat().st_size, f"the path {new!r} is too long: shorten TMPDIR"
    program.unlink()  # It is a hard link to the original.
    program.write_bytes(code)
    program.chmod(0o755)


def _drop_slots(admin: Session, database: str) -> bool:
    slots = "FROM pg_replication_slots WHERE database = %s"
    admin.query(f"SELECT pg_terminate_backend(active_pid) {slots}", [database])
    with contextlib.suppress(*SqlError):  # A slot stays active until its reader has gone.
        admin.query(f"SELECT pg_drop_replication_slot(slot_name) {slots}", [database])
    return not admin.query(f"SELECT 1 {slots}", [database])


def _value(kind: Kind, cell: bytes | None) -> Value | None:
    if cell is None:
        return None
    return Value(kind, bytes.fromhex(cell[2:].decode()) if kind is Kind.BINARY else cell)
