"""Erasure and retention go on around stored files that are damaged or gone."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl
from sqlmodel import Session

from fcd.errors import DamagedError
from fcd.scoring.plan import Plan
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_runtime.storage.blobs import BlobRef, Blobs
from fcd_runtime.storage.payloads import Part, Payloads
from fcd_runtime.storage.plans import Plans, plan_file

Damaged = set[BlobRef]


def around_damage(store: RecordStore) -> tuple[RecordStore, Damaged]:
    """Give a store that reads such a batch as empty rows, and such a plan as having no rules.

    The set collects the files that it meets. Nothing may be judged or delivered with it.
    """
    damaged: Damaged = set()
    own = replace(store)
    own.payloads = _PayloadsAroundDamage(own.blobs, damaged)
    own.plans = _PlansAroundDamage(own.blobs, damaged)
    return own, damaged


def damaged_among(blobs: Blobs, files: Iterable[BlobRef]) -> Iterator[BlobRef]:
    for file in files:
        try:
            blobs.get(file)
        except DamagedError:
            yield file


def alert_damage(session: Session, feed: Feed, files: Collection[BlobRef], outcome: str) -> None:
    """Raise one alert for each file, however often it is met."""
    for file in sorted(files, key=lambda each: each.key):
        text = f"the stored file {file.key} is damaged or gone; {outcome}"
        raise_alert(session, feed, AlertKind.DAMAGED, file.sha256, text)


class _PayloadsAroundDamage(Payloads):
    _damaged: Damaged

    def __init__(self, blobs: Blobs, damaged: Damaged) -> None:
        super().__init__(blobs)
        object.__setattr__(self, "_damaged", damaged)

    def get(self, part: Part, schema: Mapping[str, pl.DataType] | None = None) -> pl.DataFrame:
        try:
            return super().get(part, schema)
        except DamagedError:
            self._damaged.update(filter(None, [part.blob]))
            return pl.DataFrame(schema=schema).clear(part.rows if schema else 0)

    def some(self, part: Part, schema: Mapping[str, pl.DataType], wanted: pl.Expr) -> pl.DataFrame:
        return self.joined([part], schema).filter(wanted)


class _PlansAroundDamage(Plans):
    def __init__(self, blobs: Blobs, damaged: Damaged) -> None:
        super().__init__(blobs)
        self._damaged = damaged

    def _get(self, digest: str) -> Plan:
        try:
            return super()._get(digest)
        except DamagedError:
            self._damaged.add(plan_file(digest))
            return Plan.of([])
