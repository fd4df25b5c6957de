"""SAP IDocs as XML. Segments are paths, and those that repeat give lists."""

from lxml import etree

from fcd.errors import Place
from fcd.limits import Limits
from fcd.messages.schema import Element
from fcd.readers.xml.presets.preset import Preset, plain_record
from fcd.readers.xml.presets.spellings import Spellings
from fcd.tables.collector import Record


def _record_of(idoc: Element, place: Place, limits: Limits, _spellings: Spellings) -> Record:
    etree.strip_attributes(idoc, "BEGIN", "SEGMENT")  # they are always "1"
    return plain_record(idoc, place, limits)


PRESET = Preset(
    "IDoc",
    marks=("IDOC/EDI_DC40", "IDOC/@BEGIN"),
    records=("IDOC",),
    record_of=_record_of,
    no_value="00000000",
)
