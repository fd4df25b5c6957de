"""A preset describes a known XML format. A new one is a module here, and a line in `PRESETS`."""

from fcd.readers.nesting.outline import Branch, ends_with
from fcd.readers.xml.presets import bmecat, gdsn, idoc, iso29002, lei_cdf
from fcd.readers.xml.presets.preset import Preset

PRESETS = (
    bmecat.PRESET,
    gdsn.PRESET,
    idoc.PRESET,
    iso29002.PRESET,
    lei_cdf.PRESET,
)


def preset_for(opening: Branch) -> Preset | None:
    """Find a format by the outline of a document's start, so that a wrapper does no harm."""
    for preset in PRESETS:
        for mark in (tuple(each.split("/")) for each in preset.marks):
            named = (branch for branch in opening.walk() if branch.name == mark[-1])
            if any(ends_with((opening.name, *branch.path), mark) for branch in named):
                return preset
    return None
