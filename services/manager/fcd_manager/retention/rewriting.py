"""Stored batches never change. To take records out of one, it is written anew without them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from sqlmodel import Session, select, update

from fcd.errors import DamagedError
from fcd.tables.table import RECORD
from fcd_manager.history.storage import revisions
from fcd_manager.history.storage.value_blocks import BlockContent
from fcd_manager.history.tables import ValueBlock
from fcd_manager.results.stored_results import StoredResult
from fcd_runtime.storage.blobs import BlobRef, Blobs
from fcd_runtime.storage.database import changed
from fcd_runtime.storage.payloads import Part, Payload, Payloads, inline_part

Edit = Callable[[pl.DataFrame], pl.DataFrame]
Mask = Callable[[str], str]


@dataclass
class Rewriter:
    blobs: Blobs
    damaged: set[BlobRef]
    """The files that cannot be rewritten gather here. They are discarded, and their parts stay."""
    replaced: list[BlobRef] = field(default_factory=list)
    """The caller discards these once the transaction has committed."""

    def part(self, part: Part, edit: Edit) -> Part:
        if not part.rows:
            return part
        payloads = Payloads(self.blobs)
        try:
            before = pl.DataFrame(part.cells, strict=False) if part.cells else payloads.get(part)
        except DamagedError:
            self.damaged.update(filter(None, [part.blob]))
            self.replaced += filter(None, [part.blob])
            return part
        after = edit(before)
        if after.equals(before):
            return part
        if part.blob:
            self.replaced.append(part.blob)
        if part.cells and after.height:
            return Part(after.height, cells=after.to_dict(as_series=False))
        if part.blob:
            return payloads.put(part.blob.key.rpartition("/")[0], after, is_first=False)
        return inline_part(after) if after.height else Part(0)

    def payload(self, payload: Payload, edit: Edit) -> Payload:
        return tuple(self.part(part, edit) for part in payload)

    def findings(self, result: StoredResult, edit: Edit, new_id: Mask = str) -> StoredResult:
        """Edit a result's findings, and the examples that it keeps of them under checks' ids."""
        examples = {
            side: {new_id(c): own and edit(pl.DataFrame(own)).to_dicts() for c, own in each.items()}
            for side, each in result.examples.items()
        }
        findings = {side: self.payload(found, edit) for side, found in result.findings.items()}
        return replace(result, findings=findings, examples=examples)

    def thin_out(
        self, session: Session, feed: str, numbers: Collection[int], also: Edit = lambda rows: rows
    ) -> None:
        """Leave in these blocks only what a revision still points to. `also` edits the findings."""
        if not numbers:
            return
        theirs = revisions.of_all(session, feed).filter(pl.col("block").is_in(list(numbers)))
        needed = theirs.partition_by("block", as_dict=True)
        for number in numbers:
            block = session.get_one(ValueBlock, (feed, number))
            content = BlockContent.from_json(block.content)
            if (number,) in needed:
                block.content = self._thinned(content, needed[number,]["position"], also).to_json()
            else:
                self.replaced += content.blobs()
                session.delete(block)

    def _thinned(self, content: BlockContent, positions: pl.Series, also: Edit) -> BlockContent:
        is_needed = pl.col(RECORD).is_in(positions.implode())
        return replace(
            content,
            records=self.part(content.records, lambda records: records.filter(is_needed)),
            findings=self.part(content.findings, lambda found: also(found.filter(is_needed))),
        )


def rewrite_column(session: Session, column: Any, mask: Mask, *where: Any) -> None:
    """Edit the texts in a column of the database, with one statement for each that changes."""
    for old in session.exec(select(column).where(*where).distinct()).all():
        if old and (new := mask(old)) != old:
            rows = update(column.class_).where(*where, column == old)
            changed(session, rows.values({column: new}))
