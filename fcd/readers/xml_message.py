"""The master data message. The table's `context` is the message around the records."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

from fcd.errors import FcdError, InputError
from fcd.messages.model import Message, MessageType
from fcd.messages.parts import Parts
from fcd.messages.records import record_of_data
from fcd.messages.schema import local_name
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml_regular import read_regular
from fcd.readers.xml_stream import NoSuchElementError, children_of, root_name
from fcd.tables.collector import Collector
from fcd.tables.table import Table


def read(source: Source, options: ReadOptions) -> Table:
    table = read_regular(source, options, _read_in_full) or _read_in_full(source, options)
    message = cast(Message, table.context)
    if message.records_at is not None:
        cause = f"this RES is without its records; fetch it whole from {message.records_at}"
        raise InputError(cause, source.place)
    table.reading = {"message_type": message.type.value}
    return table


def id_in_head(source: Source) -> str | None:
    """A message may carry its own id. A RES that is passed on is a new message, and has none."""
    with suppress(FcdError, NoSuchElementError):  # reading it in full says what is wrong
        root_name(source, None)
        for head in children_of(source, None, "{*}md"):
            kind = head.find("{*}type-message")
            return None if kind is None or kind.get("type") == MessageType.RES else head.get("id")
    return None


def _read_in_full(source: Source, options: ReadOptions) -> Table:
    root = root_name(source, options.encoding)
    if root.startswith("{urn:fcd:md:") and not root.startswith("{urn:fcd:md:1}"):
        cause = f"the message is in {root[1:].partition('}')[0]}, which this FCD does not read"
        raise InputError(f"{cause}; upgrade fcd-firewall", source.place)
    parts, collector = Parts(source.name), Collector(source.name, options.limits)
    repeated: set[str] = set()
    try:
        for element in children_of(source, options.encoding, "{*}md"):
            if local_name(element).lower() == "data":
                collector.add(record_of_data(element, source.name, repeated, options.limits))
                continue
            parts.add(element)
            for column in element.iterfind("columns/column") if element.tag == "head" else ():
                name = column.get("term", "")
                if column.get("repeated") in ("true", "1"):
                    repeated.add(name)
                collector.declare(name, repeated=name in repeated)
    except NoSuchElementError:
        cause = f"this is no master data message: <{root.rpartition('}')[2]}> holds no <md>"
        raise InputError(cause, source.place) from None

    message = parts.message(options.find_list, skip_result_rules=options.skip_result_rules)
    table = collector.finish()
    table.context = message
    if message.verdict is not None:
        table.shape = replace(table.shape, was_scored=True)
        table.warnings.append(source.place.describe("the message's levels are measured anew"))
    return table
