"""An XML file goes to the reader of master data messages, or to that of any other records."""

from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml import message
from fcd.tables.table import Table


def read(source: Source, options: ReadOptions) -> Table:
    # Other people's documents have elements named `md` too; `--record` gets past that.
    wants_data = options.record is None or options.record.rstrip("/").rpartition("/")[2] == "data"
    if wants_data and message.is_message(source.head(message.MESSAGE_START_BYTES)):
        return message.read(source, options)
    from fcd.readers.xml import records

    return records.read(source, options)
