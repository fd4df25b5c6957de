"""An erased record also leaves what describes other records: columns, plans, layouts, findings."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import polars as pl
from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from fcd.errors import DamagedError
from fcd.rules.model import Role
from fcd.tables.table import FINDINGS, Shape
from fcd.values.text import map_distinct
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.storage.stored_records import block_shapes
from fcd_manager.history.storage.value_blocks import BlockContent, shape_to_json
from fcd_manager.history.tables import (
    Case,
    FeedHistory,
    Level,
    Ruling,
    ValueBlock,
    listed,
    unlisted,
)
from fcd_manager.results.stored_results import ResultLayout, ResultSide, StoredResult, layout_file
from fcd_manager.retention.headers import Headers, Renaming, with_names
from fcd_manager.retention.mentions import Mentions, map_texts
from fcd_manager.retention.rewriting import Edit, Mask, Rewriter, rewrite_column
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.blobs import BlobRef
from fcd_runtime.storage.plans import plan_file

_LAYOUT = TypeAdapter(ResultLayout)
_NAMES = ("name", "label", "terms")
_IDS = ("id", "counters", "name")
_SENTENCES = ("warnings", "misnamed", "if_idle", "reason", "warning")


class Descriptions:
    """Descriptions are plans and layouts, stored anew. Old files stay until nothing uses them."""

    def __init__(self, rewriter: Rewriter, headers: Headers, mentions: Mentions) -> None:
        self._rewriter, self._headers, self._mentions = rewriter, headers, mentions
        self._plan, self._layout = cache(self._new_plan), cache(self._new_layout)

    def concern(self, plan: str, shape: Shape) -> bool:
        return shape in self._headers.renamed or self._plan(plan) != plan

    def names_in_plan(self, file: BlobRef) -> bool:
        return self._masked_plan(file) is not None

    def names_in_layout(self, layout: ResultLayout) -> bool:
        """Tell whether a layout names the record, by its plan or by its own sentences."""
        has_new_plan = self.names_in_plan(plan_file(layout.plan))
        return has_new_plan or self._masked_layout(layout) != layout

    def rewrite_message(self, message: StoredMessage) -> None:
        envelope = Envelope.from_json(message.envelope)
        if not self.concern(envelope.plan, envelope.shape):
            return
        renaming = self._headers.renamed.get(envelope.shape, {})
        shape = with_names(envelope.shape, renaming)
        envelope = replace(envelope, plan=self._plan(envelope.plan), shape=shape)
        message.envelope = envelope.to_json().decode()
        if message.result is None:
            return
        result, edit = StoredResult.from_json(message.result), self._in_findings(renaming)
        new_id, records = self._mentions.with_new_ids, result.records
        message.result = replace(
            self._rewriter.findings(result, edit, new_id),
            layout=self._layout(result.layout),
            records=self._rewriter.payload(records, edit) if self._mentions.new_ids else records,
            broken={new_id(check): new_id(why) for check, why in result.broken.items()},
        ).to_json()

    def rewrite_history(self, session: Session, feed: Feed) -> None:
        for number, plan, shape in block_shapes(session, feed.name):
            if self.concern(plan, shape):
                self._rewrite_block(session.get_one(ValueBlock, (feed.name, number)), shape)
        own = session.get_one(FeedHistory, feed.name)
        own.keyed_by = own.keyed_by and self._plan(own.keyed_by)
        own.misspelt_by = own.misspelt_by and self._plan(own.misspelt_by)
        if self._mentions.new_ids:
            _rename_checks(session, feed, self._mentions.with_new_ids)
        for shape, renaming in self._headers.renamed.items():
            _rename_terms(session, feed, renaming, keyless_only=self._headers.is_absent(shape))

    def _rewrite_block(self, block: ValueBlock, shape: Shape) -> None:
        renaming = self._headers.renamed.get(shape, {})
        content = BlockContent.from_json(block.content)
        findings = self._rewriter.part(content.findings, self._in_findings(renaming))
        block.plan = self._plan(block.plan)
        block.content = replace(content, findings=findings).to_json()
        block.shape = shape_to_json(with_names(shape, renaming))

    def _in_findings(self, renaming: Renaming) -> Edit:
        masks: dict[str, Mask] = {
            **dict.fromkeys(("check", FINDINGS), self._mentions.with_new_ids),
            "column": lambda name: renaming.get(name, name),
            **dict.fromkeys(("reason", "message"), self._mentions.masked_if_named),
        }

        def edit(findings: pl.DataFrame) -> pl.DataFrame:
            texts = (each for each in findings if each.name in masks and each.dtype == pl.String)
            return findings.with_columns(
                map_distinct(each, masks[each.name], pl.String()).alias(each.name) for each in texts
            )

        return edit

    def _new_plan(self, digest: str) -> str:
        content = self._masked_plan(plan_file(digest))
        return self._rewriter.blobs.put("plans", content, ".json").sha256 if content else digest

    def _masked_plan(self, file: BlobRef) -> bytes | None:
        """Give the masked plan, if it differs. A feed's own rules are its stewards' to change."""
        with suppress(DamagedError):
            document = json.loads(self._rewriter.blobs.get(file))
            parties = [
                [name, role, rules if role == Role.FEED else self._mentions.in_rules(rules)]
                for name, role, rules in document["parties"]
            ]
            if parties != document["parties"]:
                return json.dumps(document | {"parties": parties}, separators=(",", ":")).encode()
        return None

    def _new_layout(self, digest: str) -> str:
        try:
            layout = ResultLayout.load(self._rewriter.blobs, digest)
        except DamagedError:
            self._rewriter.damaged.add(layout_file(digest))
            return digest
        masked = replace(self._masked_layout(layout), plan=self._plan(layout.plan))
        return masked.store(self._rewriter.blobs)

    def _masked_layout(self, layout: ResultLayout) -> ResultLayout:
        renaming = self._headers.renaming_of(layout.sides[ResultSide.SENDER].columns)

        def masked(text: str, path: Sequence[str]) -> str:
            if path[-1] in _SENTENCES:
                return self._mentions.masked_if_named(text)
            text = self._mentions.with_new_ids(text) if path[-1] in _IDS else text
            return renaming.get(text, text) if path[-1] in _NAMES else text

        return _LAYOUT.validate_python(map_texts(_LAYOUT.dump_python(layout, mode="json"), masked))


def _rename_checks(session: Session, feed: Feed, renamed: Mask) -> None:
    rewrite_column(session, Case.checks, renamed, Case.feed == feed.name)
    rewrite_column(session, Ruling.name, renamed, Ruling.feed == feed.name)
    for level in session.exec(select(Level).filter_by(feed=feed.name)).all():
        level.failed = {renamed(check): count for check, count in level.failed.items()}


def _rename_terms(session: Session, feed: Feed, renaming: Renaming, *, keyless_only: bool) -> None:
    """Rename terms in cases and fixes. A record with a key may have a true column so named."""

    def renamed(name: str) -> str:
        return renaming.get(name, name)

    def all_renamed(terms: str) -> str:
        names = unlisted(terms)
        return terms if renaming.keys().isdisjoint(names) else listed(list(map(renamed, names)))

    for table, column, mask in ((Case, Case.terms, all_renamed), (Ruling, Ruling.name, renamed)):
        is_meant = col(table.key).startswith("~" * keyless_only)
        rewrite_column(session, column, mask, table.feed == feed.name, is_meant)
