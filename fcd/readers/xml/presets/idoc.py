"""SAP IDocs as XML. Segments are paths, and those that repeat give lists."""

from lxml import etree

from fcd.errors import Place
from fcd.limits import Limits
from fcd.messages.elements import record_in
from fcd.messages.schema import Element
from fcd.readers.xml.presets.preset import EVERY_TERM, Preset
from fcd.readers.xml.presets.spellings import Spellings
from fcd.tables.collector import Record


def _record_of(idoc: Element, place: Place, limits: Limits, _spellings: Spellings) -> Record:
    etree.strip_attributes(idoc, "BEGIN", "SEGMENT")  # they are always "1"
    return record_in(idoc, place, limits)


PRESET = Preset(
    "IDoc",
    marks=("IDOC/EDI_DC40", "IDOC/@BEGIN"),
    records=("IDOC",),
    record_of=_record_of,
    no_value=("/", "00000000", "0000-00-00"),  # the sign for no data, and the empty date
    decimals=EVERY_TERM,
)
