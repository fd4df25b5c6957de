"""What a known format says about itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fcd.errors import Place
from fcd.limits import Limits
from fcd.messages.elements import terms_in
from fcd.messages.schema import Element
from fcd.readers.xml.presets.spellings import Spellings
from fcd.tables.collector import Record


def plain_record(element: Element, place: Place, limits: Limits) -> Record:
    return Record(place.line or 0, terms_in(element, place, limits))


def _record_of(element: Element, place: Place, limits: Limits, _spellings: Spellings) -> Record:
    return plain_record(element, place, limits)


@dataclass(frozen=True)
class Preset:
    name: str
    marks: tuple[str, ...]
    """Paths, one of which near a document's start shows the format. Namespaces vary too much."""
    records: tuple[str, ...]
    """The names of the records' elements."""
    record_of: Callable[[Element, Place, Limits, Spellings], Record] = _record_of
    no_value: str | None = None
    """How the format writes that a field is empty."""
    updates: tuple[str, ...] = ()
    """The elements around records that are only some of the sender's."""
    partial_updates: tuple[str, ...] = ()
    """Those of them whose records hold only some of their terms."""

    def empty_out(self, record: Record) -> Iterator[str]:
        """Replace `no_value`, and name the terms that had it."""
        for name, value in record.values.items() if self.no_value else ():
            if value == self.no_value:
                record.values[name] = None
                yield name
            elif isinstance(value, list) and self.no_value in value:
                record.values[name] = [None if each == self.no_value else each for each in value]
                yield name
