"""In GS1 GDSN, cases and their units nest through child links, and each is a record."""

from fcd.readers.xml.presets.preset import EVERY_TERM, Preset

PRESET = Preset(
    "GDSN",
    marks=("catalogueItemNotificationMessage", "catalogueItem/tradeItem"),
    records=("tradeItem",),
    decimals=EVERY_TERM,
)
