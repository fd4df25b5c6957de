"""In GLEIF's LEI-CDF, the header has repeated elements too, which are no records."""

from fcd.readers.xml.presets.preset import Preset

PRESET = Preset("LEI-CDF", marks=("LEIData", "LEIRecords/LEIRecord"), records=("LEIRecord",))
