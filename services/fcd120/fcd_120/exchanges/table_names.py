"""Tables and views are named as data sets, by OpenLineage's conventions."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL
from sqlglot import Dialects

from fcd.errors import FcdError, NotFoundError, suggest

# By SQLAlchemy's name of a database: OpenLineage's scheme, and the usual port.
_SERVERS = {"postgresql": ("postgres", 5432), "mysql": ("mysql", 3306), "mariadb": ("mysql", 3306)}
# sqlglot's names of dialects, where a namespace or a user has another.
_DIALECTS = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "awsathena": "athena",
}
_USUAL_SCHEMAS = {"postgres": "public", "redshift": "public", "snowflake": "PUBLIC", "tsql": "dbo"}


@dataclass(frozen=True)
class TableNaming:
    """A naming completes the names of one database's tables."""

    namespace: str
    database: str | None = None
    """Where names have three parts, this is the first."""
    schema: str | None = None
    """A name that gives no schema gets this one. MySQL calls it a database."""

    @classmethod
    def of(cls, url: URL) -> "TableNaming":
        backend = url.get_backend_name()
        if backend == "sqlite":
            return cls(f"sqlite://{Path(url.database or '').resolve()}")
        scheme, usual_port = _SERVERS[backend]
        host = url.host or "localhost"
        authority = f"[{host}]" if ":" in host else host
        namespace = f"{scheme}://{authority}:{url.port or url.query.get('port', usual_port)}"
        if backend == "postgresql":
            return cls(namespace, url.database or url.username, "public")
        return cls(namespace, None, url.database)

    def name(self, table: str, schema: str | None = None, database: str | None = None) -> str:
        return ".".join(filter(None, (database or self.database, schema or self.schema, table)))


def naming_of_files(
    namespace: str | None, database: str | None, schema: str | None, dialect: str | None
) -> tuple[TableNaming, str]:
    """Return the naming and the dialect, which the namespace tells unless it is given."""
    if not namespace:
        raise FcdError("say where these views live, as with --namespace postgres://host:5432")
    known = [each.value for each in Dialects if each.value]
    scheme = namespace.partition("://")[0].lower()
    asked = (dialect or scheme).lower()
    language = _DIALECTS.get(asked, asked)
    if language not in known:
        if dialect:
            raise NotFoundError(f"there is no dialect '{dialect}'{suggest(dialect, known)}")
        raise FcdError("the namespace does not tell the dialect; give it, as --dialect postgres")
    if language == "mysql":
        return TableNaming(namespace, None, schema or database), language
    return TableNaming(namespace, database, schema or _USUAL_SCHEMAS.get(language)), language
