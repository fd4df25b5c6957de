"""What jobs, runs and data sets are called: FCD's own, and those that a provenance names."""

import hashlib
import json
import uuid
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from fcd.bus.completed import Passage

_DATABASES = {
    "postgresql": ("postgres", 5432),
    "postgres": ("postgres", 5432),
    "mysql": ("mysql", 3306),
    "mariadb": ("mysql", 3306),
    "mssql": ("mssql", 1433),
    "oracle": ("oracle", 1521),
}
_BUCKETS = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs"}
_HDFS_PORT = 8020
_LONGEST = 1000


class Named(NamedTuple):
    namespace: str
    name: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:32]


def job_of(passage: Passage) -> Named:
    suffix = ".release" if passage.is_release else ""
    return Named(passage.namespace, passage.feed + suffix)


def sent(passage: Passage) -> Named:
    """Stands for the source of the messages that name none."""
    return Named(passage.namespace, f"{passage.feed}.sent")


def delivered(passage: Passage) -> Named:
    return Named(passage.namespace, f"{passage.feed}.delivered")


def quarantined(passage: Passage) -> Named:
    return Named(passage.namespace, f"{passage.feed}.quarantined")


def run_id(message_id: str, stage: int = 0) -> str:
    """The message's id in the form of a UUID. A stage's, from 1, differs in the last digit."""
    return str(uuid.UUID(int=int(message_id, 16) ^ stage))


def dataset_at(location: str) -> Named | None:
    """By OpenLineage's naming conventions. None for a text that is no path, file or table."""
    if not location.isprintable() or len(location) > _LONGEST:
        return None
    if location.startswith("/"):
        return Named("file", location)
    try:
        url = urlsplit(location)
        host, port = url.hostname or "", url.port
    except ValueError:
        return None
    host = f"[{host}]" if ":" in host else host
    scheme, path = url.scheme.partition("+")[0], unquote(url.path)
    if "://" not in location or not path.strip("/") or not path.isprintable():
        return None
    if scheme == "file":
        return Named("file" if host in ("", "localhost") else f"file://{host}", path)
    if scheme == "hdfs":
        return Named(f"hdfs://{host}:{port or _HDFS_PORT}", path)
    if scheme in _BUCKETS:
        return Named(f"{_BUCKETS[scheme]}://{host}", path.lstrip("/"))
    table = unquote(url.fragment) or parse_qs(url.query).get("table", [""])[0]
    if table and scheme in _DATABASES:
        scheme, usual_port = _DATABASES[scheme]
        return Named(f"{scheme}://{host}:{port or usual_port}", f"{path.strip('/')}.{table}")
    return None
