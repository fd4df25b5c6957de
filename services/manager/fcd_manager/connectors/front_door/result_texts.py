"""Results are written as RES messages for the outbound topics, those of one layout together.

Most small results of a feed differ in four facts only. So the text around their records is
rendered once, and becomes a template by replacing those facts. That earns more than a fifth of
the one-record messages that a mesh takes in a second; `bench/shortcuts.py` measures it.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import polars as pl
from cachetools import LRUCache

from fcd.caches import cached_by_width
from fcd.messages.data_xml import DataElements
from fcd.messages.writer import HeadAndTail
from fcd.report.build import statements
from fcd.rules.model import Party
from fcd.tables.few import frame_of, joined
from fcd.tables.table import OFFSET
from fcd_manager.delivery.party_results import PartyLayout, PartyResult
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.bus.kafka.cluster import LARGEST_RECORD
from fcd_runtime.storage.payloads import Part, Payloads, is_inline

OWN_EVENTS = 2
"""Each exchange stamps so many provenance events."""

# A longer list would outweigh the records, in every single message.
_LONGEST_LIST = 100
_LEAST_BYTES_OF_A_RECORD = 100

Lines = list[bytes]


class ResultTexts:
    def __init__(self, party_layout: PartyLayout, payloads: Payloads) -> None:
        self._payloads = payloads
        self._party_layout, columns = party_layout, party_layout.wording.columns
        parties = list(map(_without_long_lists, party_layout.parties))
        self._head_and_tail = HeadAndTail(columns, parties)
        self._elements = DataElements(columns)
        self._templates = LRUCache[Hashable, tuple[bytes, bytes]](256)
        self._lock, self.width = threading.Lock(), len(columns)

    def of(self, results: Sequence[PartyResult]) -> Iterator[tuple[PartyResult, bytes]]:
        kinds: dict[tuple[bool, bool], list[PartyResult]] = defaultdict(list)
        for result in results:
            parts = result.records
            is_small = len(parts) == 1 and is_inline(parts)
            kinds[is_small, is_small and parts[0].cells is not None].append(result)
        for (are_small, _), alike in kinds.items():
            texts: Iterator[Lines | None]
            if are_small:
                texts = self._records_of_small(alike)
            else:
                texts = map(self._records_of_large, alike)
            for result, records in zip(alike, texts, strict=True):
                text = self.by_reference(result) if records is None else self._text(result, records)
                yield result, text

    def by_reference(self, result: PartyResult) -> bytes:
        box = "messages" if self._party_layout.side is ResultSide.SENDER else "inbox"
        return "".join(
            self._around(result, f"/v1/{box}/{result.message.id}/files/result.xml")
        ).encode()

    def _text(self, result: PartyResult, records: Lines) -> bytes:
        stored, message = result.stored, result.message
        if not _fits_a_template(result):
            opening, closing = self._around(result)
            return b"\n".join([opening.rstrip().encode(), *records, closing.encode()])
        facts = {
            b"id": message.id.encode(),
            b"time": message.accepted_at.isoformat().encode(),
            b"sha256": stored.sha256.encode(),
            b"sequence": b' sequence="%d"' % message.sequence,
        }
        way = (message.sender, message.receiver, message.feed, result.is_snapshot)
        key = (way, stored.counts, stored.completeness, stored.accuracy)
        with self._lock:
            if key not in self._templates:
                opening, closing = self._around(result)
                self._templates[key] = _template(opening.rstrip(), facts), _template(closing, facts)
            before, after = self._templates[key]
        return b"\n".join([before % facts, *records, after % facts])

    def _around(self, result: PartyResult, records_at: str | None = None) -> tuple[str, str]:
        report = result.report(with_examples=False)
        stated = statements(report, self._party_layout.wording.organization)
        no_keys = {"removed": None, "stale": None} if records_at else {}
        head = result.head(records_at=records_at, **no_keys, **stated)
        return self._head_and_tail.opening(head), self._head_and_tail.closing(head)

    def _records_of_small(self, results: Sequence[PartyResult]) -> Iterator[Lines | None]:
        records = self._together(
            [each.stored.records[0] for each in results], self._party_layout.schema
        )
        parts = [each.findings[0] for each in results]
        found = _numbered(results[0].findings_in(parts), parts)
        shown = self._party_layout.shown(records)
        elements, counts = self._elements.of(shown, found), Counter(shown[OFFSET].to_list())
        lines = elements.cast(pl.Binary).to_list()
        ends = accumulate(counts[number] for number in range(len(results)))
        return (lines[start:end] for start, end in pairwise([0, *ends]))

    def _records_of_large(self, result: PartyResult) -> Lines | None:
        """Write the records, or return None if they are too many for one Kafka record."""
        lines: Lines = []
        room = LARGEST_RECORD
        for batch in result.batches():
            if batch.records.height * _LEAST_BYTES_OF_A_RECORD > room:
                return None
            elements = self._elements.of(batch.records, batch.findings)
            lines += elements.cast(pl.Binary).to_list()
            room = LARGEST_RECORD - sum(map(len, lines))
        return lines if room > 0 else None

    def _together(self, parts: Sequence[Part], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
        if cells := [part.cells for part in parts if part.cells]:
            frame = frame_of(joined(cells), schema)
        else:
            filled = [part for part in parts if part.rows] or [Part(0)]
            frame = pl.concat([self._payloads.get(part, schema) for part in filled], rechunk=True)
        return _numbered(frame, parts)


@cached_by_width(lambda texts: texts.width)
def result_texts_of(party_layout: PartyLayout, store: RecordStore) -> ResultTexts:
    return ResultTexts(party_layout, store.payloads)


def _numbered(frame: pl.DataFrame, parts: Sequence[Part]) -> pl.DataFrame:
    """Give each row the number of its part, as its `offset`."""
    numbers = [number for number, part in enumerate(parts) for _ in range(part.rows)]
    return frame.hstack([pl.Series(OFFSET, numbers, pl.Int64)])


def _fits_a_template(result: PartyResult) -> bool:
    """Tell whether its route, its counts and the four facts decide all the text around it."""
    stored, message = result.stored, result.message
    # An entry that repeats an earlier one has that one's time in its provenance.
    is_first = [each.date for each in stored.provenance] == [message.accepted_at] * OWN_EVENTS
    has_more = message.request_id or message.changes or message.revised_by or stored.broken
    return is_first and not has_more


def _template(text: str, facts: Mapping[bytes, bytes]) -> bytes:
    """Put a named place for the `%` operator wherever the text holds one of the facts."""
    template = text.encode().replace(b"%", b"%%")
    for name, fact in facts.items():
        template = template.replace(fact, b"%(" + name + b")s")
    return template


def _without_long_lists(party: Party) -> Party:
    lists = party.rules.lists
    short = {name: each for name, each in lists.items() if each.rows.height <= _LONGEST_LIST}
    return replace(party, rules=replace(party.rules, lists=short))
