"""What a known format says about itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fcd.errors import Place
from fcd.limits import Limits
from fcd.messages.elements import record_in
from fcd.messages.schema import Element
from fcd.readers.xml.presets.spellings import Spellings
from fcd.tables.cells import with_decimal_points
from fcd.tables.collector import Record, WithGaps

EVERY_TERM = re.compile(".*")


def _record_of(element: Element, place: Place, limits: Limits, _spellings: Spellings) -> Record:
    return record_in(element, place, limits)


@dataclass(frozen=True)
class Preset:
    name: str
    marks: tuple[str, ...]
    """Paths, one of which near a document's start shows the format. Namespaces vary too much."""
    records: tuple[str, ...]
    """The names of the records' elements."""
    record_of: Callable[[Element, Place, Limits, Spellings], Record] = _record_of
    no_value: tuple[str, ...] = ()
    """How the format writes that a field is empty."""
    decimals: re.Pattern[str] | None = None
    """It matches the terms in which the format allows only a decimal point."""
    updates: tuple[str, ...] = ()
    """The elements around records that are only some of the sender's."""
    partial_updates: tuple[str, ...] = ()
    """Those of them whose records hold only some of their terms."""

    def read(self, element: Element, place: Place, limits: Limits, spellings: Spellings) -> Record:
        record = self.record_of(element, place, limits, spellings)
        terms = record.values
        for name, value in terms.items() if self.no_value else ():
            if not isinstance(value, list):
                if value and value.strip() in self.no_value:
                    terms[name] = None
                continue
            for texts in (value, value.paired) if isinstance(value, WithGaps) else (value,):
                texts[:] = [None if v and v.strip() in self.no_value else v for v in texts]
        if self.decimals:
            numbers = filter(self.decimals.fullmatch, with_decimal_points(terms))
            record.exact = {*record.exact, *numbers}
        return record
