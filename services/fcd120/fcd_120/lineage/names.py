"""Ids are hashes of names. They need no look-up, and are the same after a rebuild."""

from hashlib import blake2b
from typing import Literal, NamedTuple

NodeKind = Literal["dataset", "job", "column"]

_ID_LENGTH = 20


class Named(NamedTuple):
    kind: NodeKind
    namespace: str
    name: str
    field: str | None = None


def id_of(*parts: str) -> str:
    return blake2b(_joined(parts), digest_size=_ID_LENGTH // 2).hexdigest()


def node_id(organization: str, kind: Literal["dataset", "job"], namespace: str, name: str) -> str:
    return id_of(organization, kind, namespace, name)


def column_id(dataset: str, field: str) -> str:
    """It starts with its data set's id."""
    return dataset + blake2b(_joined([field]), digest_size=6).hexdigest()


def is_column(node: str) -> bool:
    return len(node) > _ID_LENGTH


def dataset_of(column: str) -> str:
    return column[:_ID_LENGTH]


def namesake(column: str, dataset: str) -> str:
    """The column of the same name in another data set."""
    return dataset + column[_ID_LENGTH:]


def number_of(*parts: str) -> int:
    return number_of_bytes(_joined(parts))


def number_of_bytes(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest()) >> 1


def _joined(parts: tuple[str, ...] | list[str]) -> bytes:
    return "\0".join(parts).encode(errors="surrogatepass")


class Names:
    """Gives the ids of one organization's nodes, and remembers which were asked for."""

    def __init__(self, organization: str) -> None:
        self.organization = organization
        self.mentioned: dict[Named, str] = {}

    def id(self, named: Named) -> str:
        found = self.mentioned.get(named)
        if found is None:
            if named.kind == "column":
                found = column_id(self.dataset(named.namespace, named.name), named.field or "")
            else:
                found = node_id(self.organization, named.kind, named.namespace, named.name)
            self.mentioned[named] = found
        return found

    def dataset(self, namespace: str, name: str) -> str:
        return self.id(Named("dataset", namespace, name))

    def column(self, dataset: Named, field: str) -> str:
        return self.id(Named("column", dataset.namespace, dataset.name, field))
