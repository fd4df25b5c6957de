"""The receiver's whole table, for a first load or after a mishap."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import IOBase
from typing import IO, cast

import polars as pl
from sqlmodel import col, select

from fcd.access import Caller, Right
from fcd.bus.envelope import Envelope
from fcd.errors import ConflictError, ForbiddenError
from fcd.tables.table import PASSED
from fcd_manager.context import Context
from fcd_manager.delivery.catching_up import catch_up
from fcd_manager.feeds import log
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.feeds.log import Follower
from fcd_manager.history.identity import is_keyed, key_columns
from fcd_manager.history.receivers_table import ReceiversTable, stacked
from fcd_manager.results.copies import Copy
from fcd_manager.results.files import TABLE_TYPES, write_table
from fcd_manager.results.stored_results import Side
from fcd_manager.tables import Delivery, DeliveryState, MessageState, StoredMessage

_SHEET = "dq_record"  # no term has this name
FORMATS = {"json": "application/json", **TABLE_TYPES}


@dataclass(frozen=True)
class Export:
    feed: str
    sequence: int
    """The receiver goes on with the results after this one."""
    key: list[str]
    records: pl.DataFrame
    """They have the receiver's terms and values, and none of FCD's own columns."""

    @property
    def facts(self) -> dict[str, object]:
        return {"feed": self.feed, "sequence": self.sequence, "key": self.key}

    def write(self, suffix: str, file: IO[bytes]) -> None:
        """JSON and Parquet also hold the sequence and the key."""
        facts = json.dumps(self.facts)
        if suffix == "parquet":
            self.records.write_parquet(file, metadata={"fcd": facts})
        elif suffix == "json":
            file.write(f'{facts[:-1]}, "records": '.encode())
            self.records.write_json(cast(IOBase, file))
            file.write(b"}\n")
        else:
            write_table(self.records, "records", suffix, file)


def export(context: Context, caller: Caller, name: str) -> Export:
    """It is for the feed's receiver, and for the stewards at either end."""
    with context.database.read() as session:
        feed = find_feed(session, caller, name)
    receiver = ("application", feed.destination, feed.destination_organization)
    is_receiver = (caller.kind, caller.name, caller.organization) == receiver
    if not is_receiver and caller.right < Right.STEWARD:
        raise ForbiddenError(f"the records of '{name}' are for its receiver and for stewards")
    catch_up(context, name)
    with context.database.snapshot() as session:
        sequence = log.position(session, name, Follower.HISTORY)
        entries = select(StoredMessage).filter_by(
            feed=name, request_id=None, state=MessageState.DONE.value
        )
        entries = entries.where(StoredMessage.sequence <= sequence).order_by(
            col(StoredMessage.sequence).desc()
        )
        latest = session.exec(entries.limit(1)).first()
        if latest is None:
            return Export(name, sequence, [], pl.DataFrame())
        envelope = Envelope.from_json(latest.envelope)
        program = context.program(envelope.plan, envelope.shape)
        columns = context.decode(program).columns
        none = pl.DataFrame(schema={each.name: each.schema[each.key] for each in columns})
        terms = {each.key for each in key_columns(program.plan, program.columns)}
        key = [each.name for each in columns if each.key in terms]
        if is_keyed(program.plan):
            records = _from_history(ReceiversTable(context, session, feed), none, key)
        else:
            replaced = select(Delivery.id).filter_by(feed=name, state=DeliveryState.REPLACED.value)
            standing = entries.where(col(StoredMessage.id).not_in(replaced))
            with session.exec(standing.execution_options(yield_per=100)) as newest_first:
                backwards = list(_from_results(context, newest_first))
            records = stacked([none, *reversed(backwards)])
    return Export(name, sequence, key, records)


def _from_history(table: ReceiversTable, none: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """A value map may give several records one key. The receiver then has the latest."""
    frames = [
        table.as_received(lot, lot.program.columns).hstack([lot.records["sheet"].alias(_SHEET)])
        for lot in table.lots(table.versions(None))
    ]
    if not frames:
        return none
    records = stacked([none, *frames]).sort(_SHEET, maintain_order=True).drop(_SHEET)
    if terms := [records[name] for name in key if name in records]:
        keys = pl.DataFrame(terms)
        is_keyless = keys.select(pl.all_horizontal(pl.all().is_null())).to_series()
        records = records.filter(keys.to_struct().is_last_distinct() | is_keyless)
    return records


def _from_results(
    context: Context, newest_first: Iterable[StoredMessage]
) -> Iterator[pl.DataFrame]:
    """Without a key, the table is what has passed since the last snapshot. It comes backwards."""
    for message in newest_first:
        if message.is_expired:
            raise ConflictError(
                "the rules name no key, and some of the feed's records have expired"
            )
        copy = Copy(context, message, Side.RECEIVER)
        columns = copy.perspective.wording.columns
        for batch in reversed(list(copy.batches())):
            passed = batch.records.filter(PASSED)
            yield pl.DataFrame([passed[each.key].alias(each.name) for each in columns])
        if copy.is_snapshot:
            return
