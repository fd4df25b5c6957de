"""The master data message. The table's `context` is the message around the records."""

import re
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
from fcd.readers.xml_stream import NoSuchElementError, XmlDocument
from fcd.tables.collector import Collector
from fcd.tables.table import Table

MESSAGE_START_BYTES = 2**16

_MD = rb"<(?:[\w.-]++:)?md(?:\s[^<>]*+|/)?>"
_PLAINLY_MD = re.compile(rb"(?:<\?xml[^>]*+>\s*+)?<md[\s>]")
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_FIRST_TAG = re.compile(rb"<[^?!][^<>]*+>\s*+")
_MD_WITHOUT_TEXT = re.compile(_MD + rb"\s*+(?:<|\Z)")
_MD_WITH_A_PART = re.compile(_MD + rb"\s*+<(?:[\w.-]++:)?(?i:head|data|query|data-quality-rules)\b")


def is_message(start: bytes) -> bool:
    """By a file's first bytes. Deep in other XML, an element named `md` may be just a term."""
    if _PLAINLY_MD.match(start):
        return True
    start = _COMMENT.sub(b"", start.replace(b"\0", b""))  # UTF-16 has the NULs
    root = _FIRST_TAG.search(start)
    if root is None:
        return False
    is_outermost = re.match(_MD, root[0]) or _MD_WITHOUT_TEXT.match(start, root.end())
    return bool(is_outermost or _MD_WITH_A_PART.search(start))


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
        if not is_message(source.head(MESSAGE_START_BYTES)):
            return None
        for head in XmlDocument(source, ReadOptions()).children_of("{*}md"):
            kind = head.find("{*}type-message")
            return None if kind is None or kind.get("type") == MessageType.RES else head.get("id")
    return None


def _read_in_full(source: Source, options: ReadOptions) -> Table:
    document = XmlDocument(source, options)
    root = document.root_tag
    if root.startswith("{urn:fcd:md:") and not root.startswith("{urn:fcd:md:1}"):
        cause = f"the message is in {root[1:].partition('}')[0]}, which this FCD does not read"
        raise InputError(f"{cause}; upgrade fcd-firewall", source.place)
    parts, collector = Parts(source.name), Collector(source.name, options.limits)
    repeated: set[str] = set()
    try:
        # Rules bring their reference lists along, which may be long.
        for element in document.children_of("{*}md", unbounded="data-quality-rules"):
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
    table.warnings += document.warnings
    if message.verdict is not None:
        table.shape = replace(table.shape, was_scored=True)
        table.warnings.append(source.place.describe("the message's levels are measured anew"))
    return table
