"""The `WriteLock` of a named PostgreSQL database."""

import socket
from collections.abc import Sequence
from contextlib import suppress

import psutil

from entc.backends.database import DatabaseError
from entc.backends.location import PostgresLocation
from entc.backends.postgresql import PostgresReader
from entc.backends.scratch import kill_processes

LOCK_TIMEOUT_SECONDS = 5

_LOCKABLE_TABLE_QUERY = """
    SELECT string_agg(pg_class.oid::regclass::text, ', ' ORDER BY pg_class.oid)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname !~ '^pg_|^information_schema$' AND NOT pg_is_in_recovery()
        AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(pg_class.oid, 'UPDATE, DELETE')
"""
_WAITER_QUERY = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
_CLIENT_QUERY = "SELECT pid, client_port FROM pg_stat_activity WHERE datname = current_database()"


class PostgresWriteLock(PostgresReader):
    """A `SHARE` lock on each table at `location` that the role may write. Other entc processes can hold it too."""

    def __init__(self, location: PostgresLocation) -> None:
        super().__init__(location)
        self._fetch_all(f"SET idle_in_transaction_session_timeout = 0; SET lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'")
        [(self._table_names,)] = self._fetch_all(_LOCKABLE_TABLE_QUERY)
        [(reported_port,)] = self._fetch_all("SELECT inet_client_port()")
        with socket.socket(fileno=socket.dup(self._connection.fileno())) as own_socket:
            # They do not on a Unix socket, or behind a container's port mapping.
            self._ports_identify_clients = reported_port is not None and own_socket.getsockname()[1] == reported_port

    def acquire(self) -> None:
        try:
            self._fetch_all(f"BEGIN; LOCK {self._table_names} IN SHARE MODE" if self._table_names else "BEGIN")
        except DatabaseError as error:
            self.release()
            raise DatabaseError(f"{error}; if another client writes to it, name a copy of it") from None

    def release(self) -> None:
        with suppress(DatabaseError):
            self._fetch_all("ROLLBACK")

    def has_waiter(self) -> bool:
        return bool(self._fetch_all(_WAITER_QUERY))

    def stop_intruders(self, servers: Sequence[psutil.Process]) -> str | None:
        # A session that its port does not identify may be another client's, and is never terminated.
        identifiable_servers = servers if self._ports_identify_clients else ()
        server_ports = {port for server in identifiable_servers for port in self._list_client_ports(server)}
        self._fetch_all("SELECT pg_stat_clear_snapshot()")
        intruder_ids = [pid for pid, port in self._fetch_all(_CLIENT_QUERY) if port in server_ports]
        if not (intruder_ids or self.has_waiter()):
            return None
        kill_processes(servers)
        for pid in intruder_ids:  # A waiting statement would commit later, even though its client is gone.
            self._fetch_all(f"SELECT pg_terminate_backend({pid}, {LOCK_TIMEOUT_SECONDS * 1000})")
        advice = "open only the URL in `{database}` or ENTC_DATABASE"
        if intruder_ids:
            return f"the tool server connected to {self._location}, not to its private copy; it must {advice}"
        return (
            f"a client writes to the database {self._location} while entc is reading it; if it is a tool, make it "
            f"{advice}; otherwise name a copy of the database"
        )

    def _list_client_ports(self, server: psutil.Process) -> list[int]:
        with suppress(psutil.Error):
            connections = server.net_connections("tcp")
            return [
                item.laddr.port for item in connections if item.raddr and item.raddr.port == self._connection.info.port
            ]
        return []
