"""A transport carries a client's calls to FCD."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal, Protocol

Json = dict[str, Any]
Box = Literal["inbox", "messages"]
"""A result is found among those received, or among those sent."""


@dataclass(frozen=True)
class Outgoing:
    name: str
    content: IO[bytes]
    """The content can be read again from its start."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """These are `to`, `id`, `feed`, `request_id`, `rule_set`, and how to read the content."""
    rules: Json | None = None
    provenance: list[Json] | None = None


class Transport(Protocol):
    """Replies are the JSON of the HTTP API. Every method raises `icsapi.Error`."""

    def publish(self, outgoing: Outgoing) -> Json: ...

    def request(self, request: Json) -> Json: ...

    def result(self, message_id: str, wait: float) -> Json | None: ...

    def next_items(self, wait: float, lease: float | None, limit: int) -> Json | None: ...

    def records(self, feed: str, file: IO[bytes]) -> None: ...

    def like(self, entity_set: str, record: Json, limit: int, reveal: bool) -> Json: ...

    def download(self, box: Box, item_id: str, name: str, file: IO[bytes]) -> None: ...

    def acknowledge(self, item_ids: Sequence[str]) -> None: ...

    def reject(self, item_id: str, reason: str) -> None: ...

    def extend_lease(self, item_id: str, seconds: float) -> None: ...

    def decline(self, request_id: str, reason: str) -> None: ...

    def close(self) -> None: ...
