"""Tables and views as data sets, by OpenLineage's naming conventions."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL

from fcd.databases import TableAddress

# By SQLAlchemy's name of a database: OpenLineage's scheme, and the usual port.
_SERVERS = {
    "postgresql": ("postgres", 5432),
    "mysql": ("mysql", 3306),
    "mariadb": ("mysql", 3306),
}


@dataclass(frozen=True)
class Naming:
    namespace: str
    database: str | None = None
    """The first of three parts, where names have three."""
    schema: str | None = None
    """That of a name which gives none. MySQL calls it a database."""

    @classmethod
    def of(cls, url: URL) -> "Naming":
        backend = url.get_backend_name()
        if backend == "sqlite":
            return cls(f"sqlite://{Path(url.database or '').absolute()}")
        scheme, usual_port = _SERVERS[backend]
        host = url.host or "localhost"
        authority = f"[{host}]" if ":" in host else host
        namespace = f"{scheme}://{authority}:{url.port or url.query.get('port', usual_port)}"
        if backend == "postgresql":
            return cls(namespace, url.database or url.username, "public")
        return cls(namespace, None, url.database)

    def name(self, table: str, schema: str | None = None, database: str | None = None) -> str:
        return ".".join(filter(None, (database or self.database, schema or self.schema, table)))


def data_set_of(input_name: str) -> tuple[str, str] | None:
    """The namespace and name of the table or view that a message was published from, if any."""
    if (address := TableAddress.parse(input_name)) is None:
        return None
    naming = Naming.of(address.database)
    schema, _, table = address.table.rpartition(".")
    return naming.namespace, naming.name(table, schema)
