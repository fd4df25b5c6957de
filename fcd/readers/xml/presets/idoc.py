"""In SAP's IDocs as XML, segments are paths, and those that repeat give lists."""

from fcd.readers.xml.presets.preset import EVERY_TERM, Preset

PRESET = Preset(
    "IDoc",
    marks=("IDOC/EDI_DC40", "IDOC/@BEGIN"),
    records=("IDOC",),
    ignored_attributes=("BEGIN", "SEGMENT"),  # they are always "1"
    no_value=("/", "00000000", "0000-00-00"),  # the sign for no data, and the empty date
    decimals=EVERY_TERM,
)
