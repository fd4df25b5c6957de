"""A node's id is a hash of its name. So it needs no look-up, and stitches outlast a rebuild.

The ids of one schema, folder or pipeline start alike. Its events tend to come together, and then
change a few pages of each index, rather than one for every row.
"""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple

NodeKind = Literal["dataset", "job", "column"]

_ID_LENGTH = 20
_OWN_BITS = 55


class NodeName(NamedTuple):
    kind: NodeKind
    namespace: str
    name: str
    field: str | None = None


def id_of(*parts: str) -> str:
    return blake2b(_joined(parts), digest_size=_ID_LENGTH // 2).hexdigest()


def node_id(organization: str, kind: NodeKind, namespace: str, name: str) -> str:
    """Return the id of a data set or a job."""
    folder = name[: max(name.rfind("."), name.rfind("/"), 0)]
    return _start(namespace, folder) + id_of(organization, kind, namespace, name)[4:]


@lru_cache(maxsize=10_000)
def _start(namespace: str, folder: str) -> str:
    return id_of(namespace, folder)[:4]


def column_id(dataset: str, field: str) -> str:
    """Return a column's id, which starts with its data set's."""
    return dataset + _ending(field)


@lru_cache(maxsize=10_000)
def _ending(field: str) -> str:
    return blake2b(_joined([field]), digest_size=6).hexdigest()


def is_column(node: str) -> bool:
    return len(node) > _ID_LENGTH


def dataset_of(column: str) -> str:
    return column[:_ID_LENGTH]


def namesake(column: str, dataset: str) -> str:
    """Return the id of the column of the same name in another data set."""
    return dataset + column[_ID_LENGTH:]


def number_of(*parts: str) -> int:
    return number_of_bytes(_joined(parts))


def number_near(node: str, number: int) -> int:
    """Make a number start as the node's id does."""
    return (int(node[:2], 16) << _OWN_BITS) | (number % (1 << _OWN_BITS))


def number_of_bytes(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest()) >> 1


def _joined(parts: Sequence[str]) -> bytes:
    return "\0".join(parts).encode(errors="surrogatepass")


class NodeIds:
    """The ids of one organization's nodes are given here, and those asked for are remembered."""

    def __init__(self, organization: str) -> None:
        self.organization = organization
        self.mentioned: dict[NodeName, str] = {}

    def of(self, named: NodeName) -> str:
        """Return the id of a data set or a job."""
        found = self.mentioned.get(named)
        if found is None:
            found = self.mentioned[named] = node_id(self.organization, *named[:3])
        return found

    def of_column(self, dataset: NodeName, field: str) -> str:
        node = column_id(self.of(dataset), field)
        self.mentioned[NodeName("column", dataset.namespace, dataset.name, field)] = node
        return node
