"""Jobs, runs and data sets get their names here: FCD's own, and those that provenance mentions."""

import hashlib
import json
import uuid
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from fcd_runtime.exchanges import ExchangeSetup

STAGES = ("encode", "completeness", "accuracy", "decode", "stamp")

_BUCKETS = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs"}
_HDFS_PORT = 8020
_LONGEST = 1000


class FullName(NamedTuple):
    """OpenLineage knows a job or a data set by a namespace and a name."""

    namespace: str
    name: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:32]


def job_of(setup: ExchangeSetup) -> FullName:
    suffix = ".release" if setup.is_release else ""
    return FullName(setup.namespace, setup.feed + suffix)


def sent(setup: ExchangeSetup) -> FullName:
    """Return the data set that stands for the source of the messages that name none."""
    return FullName(setup.namespace, f"{setup.feed}.sent")


def delivered(setup: ExchangeSetup) -> FullName:
    return FullName(setup.namespace, f"{setup.feed}.delivered")


def quarantined(setup: ExchangeSetup) -> FullName:
    return FullName(setup.namespace, f"{setup.feed}.quarantined")


def run_id(message_id: str, stage: int = 0) -> str:
    """Return the message's id as a UUID. That of a stage, from 1, differs in the last digit."""
    return str(uuid.UUID(int=int(message_id, 16) ^ stage))


def message_ids_of(run: str) -> list[str]:
    """Return the ids of the messages of which this could be the run, or a stage's run."""
    try:
        number = uuid.UUID(run).int
    except ValueError:
        return []
    return [f"{number ^ stage:032x}" for stage in range(len(STAGES) + 1)]


def dataset_at(location: str) -> FullName | None:
    """Name a path, file or table by OpenLineage's conventions. Any other text gives None."""
    named = _named_at(location) if location.isprintable() and len(location) <= _LONGEST else None
    return named if named and "".join(named).isprintable() else None


def _named_at(location: str) -> FullName | None:
    if location.startswith("/"):
        return FullName("file", location)
    try:
        url = urlsplit(location)
        host, port = url.hostname or "", url.port
    except ValueError:
        return None
    host = f"[{host}]" if ":" in host else host
    scheme, path = url.scheme.partition("+")[0], unquote(url.path)
    if "://" not in location or not path.strip("/"):
        return None
    if scheme == "file":
        return FullName("file" if host in ("", "localhost") else f"file://{host}", path)
    if scheme == "hdfs":
        return FullName(f"hdfs://{host}:{port or _HDFS_PORT}", path)
    if scheme in _BUCKETS:
        return FullName(f"{_BUCKETS[scheme]}://{host}", path.lstrip("/"))
    return _table_at(location) if url.fragment else None


def _table_at(location: str) -> FullName | None:
    # These load SQLAlchemy and sqlglot, which a check of a file does not need.
    from fcd.databases import TableAddress
    from fcd_120.exchanges.table_names import TableNaming

    if (address := TableAddress.parse(location)) is None:
        return None
    naming, (schema, _, table) = TableNaming.of(address.database), address.table.rpartition(".")
    return FullName(naming.namespace, naming.name(table, schema))


def is_file(dataset: FullName) -> bool:
    return dataset.namespace.partition(":")[0] in ("file", "hdfs", *_BUCKETS)
