"""A master data message is read as a table, whose `context` is the message around the records."""

import re
from contextlib import suppress
from typing import cast

from fcd.errors import FcdError, InputError
from fcd.messages.model import Message, MessageType
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml.message_stream import children_of, read_streamed
from fcd.readers.xml.regular.small import read_small
from fcd.readers.xml.stream import XmlDocument
from fcd.tables.table import Table

MESSAGE_START_BYTES = 2**16


_MD = rb"<(?:[\w.-]++:)?md(?:\s[^<>]*+|/)?>"
_PLAINLY_MD = re.compile(rb"(?:<\?xml[^>]*+>\s*+)?<md[\s>]")
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_FIRST_TAG = re.compile(rb"<[^?!][^<>]*+>\s*+")
_MD_WITHOUT_TEXT = re.compile(_MD + rb"\s*+(?:<|\Z)")
_MD_WITH_A_PART = re.compile(_MD + rb"\s*+<(?:[\w.-]++:)?(?i:head|data|query|data-quality-rules)\b")


def is_message(start: bytes) -> bool:
    """Tell a message by a file's first bytes. Deep in other XML, an `md` may be a term."""
    if _PLAINLY_MD.match(start):
        return True
    start = _COMMENT.sub(b"", start.replace(b"\0", b""))  # UTF-16 has the NULs
    root = _FIRST_TAG.search(start)
    if root is None:
        return False
    is_outermost = re.match(_MD, root[0]) or _MD_WITHOUT_TEXT.match(start, root.end())
    return bool(is_outermost or _MD_WITH_A_PART.search(start))


def read(source: Source, options: ReadOptions) -> Table:
    table = read_small(source, options, read_streamed) or read_streamed(source, options)
    message = cast(Message, table.context)
    if message.records_at is not None:
        cause = f"this RES is without its records; fetch it whole from {message.records_at}"
        raise InputError(cause, source.place)
    table.reading = {"message_type": message.type.value}
    return table


def id_in_head(source: Source) -> str | None:
    """Give the id that a message carries. A RES that is passed on is a new message without one."""
    return head_of(source).get("id")


def head_of(source: Source) -> dict[str, str]:
    """Read the attributes of a message's head. Those of a RES were for its last exchange."""
    with suppress(FcdError):  # reading it in full says what is wrong
        if not is_message(source.head(MESSAGE_START_BYTES)):
            return {}
        for head, _line in children_of(XmlDocument(source, ReadOptions())):
            kind = head.find("{*}type-message")
            return {} if kind is None or kind.get("type") == MessageType.RES else dict(head.items())
    return {}
