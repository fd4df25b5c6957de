"""`Client.receive` gives a request to answer, or a result."""

import tempfile
import weakref
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Unpack

import polars as pl

from icsapi.errors import Refused
from icsapi.records import AnswerOptions, Records
from icsapi.transport import Box, Json, Transport

if TYPE_CHECKING:
    from icsapi.client import Client, Rules

_TAGS = {
    "dq_record": pl.Int64(),
    "dq_completeness": pl.Float64(),
    "dq_accuracy": pl.Float64(),
    "dq_findings": pl.String(),
}
_VERDICTS, _KEYS = ("passed", "quarantined"), ("removed", "stale")


class InboxItem:
    def __init__(self, transport: Transport, item: Json | None) -> None:
        self._transport = transport
        self._item_id: str | None = item["id"] if item else None
        self.attempt: int = item["attempt"] if item else 1
        """This is more than 1 if the item has come before and was not acknowledged."""

    def ack(self) -> None:
        """Say that the item is dealt with, so that it does not come again."""
        if self._item_id:
            self._transport.acknowledge([self._item_id])

    def reject(self, reason: str) -> None:
        """Set the item aside for a steward."""
        self._transport.reject(self._received_id, reason)

    def extend(self, seconds: float) -> None:
        """Keep the lease for this long from now. With 0, give the item back."""
        self._transport.extend_lease(self._received_id, seconds)

    @property
    def _received_id(self) -> str:
        if self._item_id is None:
            raise Refused("this is your own result, not an item of your inbox", "unusable")
        return self._item_id


class Request(InboxItem):
    """A request asks you for records. Its terms, condition and rules are in your vocabulary."""

    def __init__(self, client: "Client", transport: Transport, item: Json) -> None:
        super().__init__(transport, item)
        self._client, request = client, item["request"]
        self.id: str = request["id"]
        self.sender: str = request["sender"]
        self.terms: list[str] = request["terms"]
        self.where: str | None = request["where"]
        """This is scalar SQL as the requester wrote it, so do not run it unchecked."""
        self.rules: Json | None = next(iter(request["rules"]), None)
        """These rules apply to the answer whether or not you pass them on."""
        self.min_completeness: float | None = request["min_completeness"]
        self.min_accuracy: float | None = request["min_accuracy"]
        self.expires_at = datetime.fromisoformat(request["expires_at"])

    def answer(
        self, records: Records, rules: "Rules" = None, **options: Unpack[AnswerOptions]
    ) -> str:
        """Send the records, which also acknowledges the request, and return the message's id."""
        own_id = f"answer-{self.id}"
        return self._client.publish(records, rules=rules, id=own_id, request_id=self.id, **options)

    def decline(self, reason: str) -> None:
        self._transport.decline(self.id, reason)

    def __repr__(self) -> str:
        return f"<Request {self.id} from {self.sender}: {', '.join(self.terms)}>"


class Result(InboxItem):
    """A result holds measured records in your vocabulary, or an `error` that says why not."""

    def __init__(self, transport: Transport, result: Json, item: Json | None = None) -> None:
        super().__init__(transport, item)
        self._result = result
        self.id: str = result["id"] or self._item_id or ""
        self.request_id: str | None = result["request_id"]
        self.sender: str = result["sender"]
        self.feed: str | None = result["feed"]
        self.error: str | None = result["error"]
        """This says why a request was declined or expired, or a message failed or is held back."""
        self.sequence: int | None = result["sequence"]
        """This is the result's place in its feed, and only rises. Bad news has none."""
        self.key: list[str] = [column["name"] for column in result["key"]]
        """These terms tell one record from another. There are none if the rules name no key."""
        self.rules: list[Json] = result["rules"]
        self.provenance: list[Json] = result["provenance"]
        self.withheld: bool = result["withheld"]
        """If true, the feed keeps the quarantined records from you."""
        self.is_revision: bool = result["is_revision"]
        """A steward's action has made the result, and not the provider."""
        self.is_snapshot: bool = result["is_snapshot"]
        """The result holds every record that you should keep."""
        self._files: dict[str, IO[bytes]] = {}

    @property
    def report(self) -> Json:
        """Give the report, as `fcd check` writes it."""
        self._refuse_if_failed()
        return dict(self._result["report"])

    @cached_property
    def passed(self) -> pl.DataFrame:
        return self._frame("passed")

    @cached_property
    def quarantined(self) -> pl.DataFrame:
        return self._frame("quarantined")

    @cached_property
    def removed(self) -> pl.DataFrame:
        """Give the keys of records that you were once given, and must now drop."""
        return self._frame("removed")

    @cached_property
    def stale(self) -> pl.DataFrame:
        """Give the keys of records that you keep, although a newer version is held back."""
        return self._frame("stale")

    def download(self, name: str, file: IO[bytes]) -> None:
        """Fetch one of the files that `fcd check` writes, such as `result.xml`, streaming."""
        self._refuse_if_failed()
        box: Box = "inbox" if self._item_id else "messages"
        self._transport.download(box, self.id, name, file)

    def fetch(self) -> None:
        """Bring the records to this machine, so that they can be read when the client is closed."""
        for name in (*_VERDICTS, *_KEYS) if self._result["report"] else ():
            if self._result[name] is None and name not in self._files:
                file = tempfile.NamedTemporaryFile(prefix="icsapi-", suffix=".parquet")  # noqa: SIM115
                weakref.finalize(self, file.close)
                self.download(f"{name}.parquet", file)
                file.flush()
                self._files[name] = file

    def _frame(self, part: str) -> pl.DataFrame:
        self._refuse_if_failed()
        rows = self._result[part]
        if rows is None:
            self.fetch()
            return pl.read_parquet(Path(self._files[part].name), glob=False)
        schema: dict[str, pl.DataType] = {
            column["name"]: pl.List(pl.String) if column["repeated"] else pl.String()
            for column in self._result["key" if part in _KEYS else "columns"]
        }
        if part in _VERDICTS:
            schema |= _TAGS | ({"dq_surplus": pl.String()} if self._result["has_surplus"] else {})
        columns = [pl.Series(name, [row[name] for row in rows], schema[name]) for name in schema]
        return pl.DataFrame(columns)

    def _refuse_if_failed(self) -> None:
        """Raise the failure, since empty frames would look like a provider without records."""
        if self.error is not None and self._result["report"] is None:
            raise Refused(self.error, self._result["error_code"])

    def __repr__(self) -> str:
        if self.error is not None:
            return f"<Result from {self.sender}: {self.error}>"
        counts = f"{self.report['passed']} passed, {self.report['quarantined']} quarantined"
        return f"<Result {self.id} from {self.sender}: {counts}>"


@dataclass(frozen=True)
class Export:
    """An export is a receiver's whole table of one feed."""

    feed: str
    sequence: int
    """Go on with the results whose `sequence` is higher."""
    key: list[str]
    records: pl.DataFrame
