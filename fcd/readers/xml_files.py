"""XML input: a master data message, or any other document that holds records."""

from fcd.readers import xml_message, xml_records
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import Table


def read(source: Source, options: ReadOptions) -> Table:
    # Other people's documents have elements named `md` too; `--record` gets past that.
    wants_data = options.record is None or xml_records.path_of(options.record)[-1:] == ("data",)
    if wants_data and xml_message.is_message(source.head(xml_message.MESSAGE_START_BYTES)):
        return xml_message.read(source, options)
    return xml_records.read(source, options)
