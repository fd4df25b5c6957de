"""Results as RES messages for the outbound topics. Those of one layout are written together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from fcd.bus.kafka.cluster import LARGEST_RECORD
from fcd.messages.data_xml import DataElements
from fcd.messages.surroundings import Surroundings
from fcd.report.statements import statements
from fcd.rules.model import Party
from fcd.scoring import findings
from fcd.tables.few import Cells, frame_of, joined
from fcd.tables.table import OFFSET, RECORD
from fcd_manager.memo import Memo
from fcd_manager.results import Copy, Perspective
from fcd_manager.stored_results import Side

# A longer list would outweigh the records, in every single message.
_LONGEST_LIST = 100
_LEAST_BYTES_OF_A_RECORD = 100


class ResultTexts:
    def __init__(self, perspective: Perspective) -> None:
        self._perspective, columns = perspective, perspective.wording.columns
        parties = list(map(_without_long_lists, perspective.parties))
        self._surroundings = Surroundings(columns, parties)
        self._elements = DataElements(columns)
        self._reports = Memo(1024)

    def of(self, copies: Sequence[Copy]) -> Iterator[tuple[Copy, bytes]]:
        small = [copy for copy in copies if _cells(copy)]
        for copy, records in zip(small, self._records_of_small(small), strict=True):
            yield copy, self._text(copy, records)
        for copy in copies:
            if not _cells(copy):
                elements = self._records_of_large(copy)
                yield (
                    copy,
                    self.by_reference(copy) if elements is None else self._text(copy, elements),
                )

    def by_reference(self, copy: Copy) -> bytes:
        box = "messages" if self._perspective.side is Side.SENDER else "inbox"
        return self._text(copy, "", f"/v1/{box}/{copy.message.id}/files/result.xml")

    def _text(self, copy: Copy, records: str, records_at: str | None = None) -> bytes:
        stored, organization = copy.stored, self._perspective.wording.organization
        # Only the report's counts are stated, and those of small messages repeat.
        report = self._reports.get(
            (stored.counts, stored.completeness, stored.accuracy), copy.report
        )
        stated = statements(report, copy.message.accepted_at, organization)
        head = copy.head(records_at=records_at, **stated)
        opening, closing = self._surroundings.opening(head), self._surroundings.closing(head)
        return f"{opening}{records}{closing}".encode()

    def _records_of_small(self, copies: Sequence[Copy]) -> Iterator[str]:
        if not copies:
            return
        perspective = self._perspective
        records = _together([_cells(copy) for copy in copies], perspective.schema)
        found = _together([copy.findings[0].cells for copy in copies], dict(findings.SCHEMA))
        shown = perspective.shown(records)
        elements, owners = iter(self._elements.of(shown, found).to_list()), shown[OFFSET].to_list()
        counts = Counter(owners)
        for number in range(len(copies)):
            yield "".join([f"{element}\n" for element in islice(elements, counts[number])])

    def _records_of_large(self, copy: Copy) -> str | None:
        """None if they are too many for one Kafka record."""
        texts: list[str] = []
        room = LARGEST_RECORD
        for batch in copy.batches():
            if batch.records.height * _LEAST_BYTES_OF_A_RECORD > room:
                return None
            texts += self._elements.of(batch.records, batch.findings).to_list()
            room = LARGEST_RECORD - sum(map(len, texts))
        return "\n".join([*texts, ""]) if room > 0 else None


def _cells(copy: Copy) -> Cells | None:
    return copy.stored.records[0].cells if copy.stored.records else None


def _together(parts: Sequence[Cells | None], schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """One frame, whose `offset` is the number of each row's part."""
    schema = schema | {OFFSET: pl.Int64()}
    numbered = [
        {**cells, OFFSET: [number] * len(cells[RECORD])}
        for number, cells in enumerate(parts)
        if cells
    ]
    return frame_of(joined(numbered), schema) if numbered else pl.DataFrame(schema=schema)


def _without_long_lists(party: Party) -> Party:
    lists = party.rules.lists
    short = {name: each for name, each in lists.items() if each.rows.height <= _LONGEST_LIST}
    return replace(party, rules=replace(party.rules, lists=short))
