"""XML is parsed whole, and written again with the changed texts and attributes."""

import io
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import IO

from lxml import etree

from fcd.errors import NOWHERE, InputError
from fcd.limits import NO_LIMITS
from fcd.messages.model import Message, MessageType
from fcd.messages.records import deletion_of, record_of_data
from fcd.messages.schema import Element, local_name
from fcd.readers.source import Source
from fcd.readers.xml.presets.preset import Spellings
from fcd.readers.xml.records import selection_in
from fcd.readers.xml.stream import XmlDocument
from fcd.tables.collector import Record
from fcd.values.text import name_key
from fcd.writers.same_format.records import (
    Change,
    CleanedRecords,
    Slot,
    filled_paths,
    slots_to_change,
)

_MOST_MEBIBYTES = 32
"""The parsed document takes ten times its size, or more."""
_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


def write(records: CleanedRecords, source: Source, file: IO[bytes]) -> list[str]:
    _, options, table = records.original
    document = XmlDocument(source, options)
    read: Callable[[Element], Record]
    if not isinstance(table.context, Message):
        selection = selection_in(document, options)
        is_record = selection.holds
        read = partial(selection.read, place=NOWHERE, limits=NO_LIMITS, spellings=Spellings())
    elif table.context.type is MessageType.RES or table.context.provenance:
        raise InputError("a message's verdicts and provenance would be untrue of changed values")
    else:
        is_record, read = _is_in_message, _read_in_message
    tree = _parsed(document)
    try:
        found = list(_outermost(tree.getroot(), is_record))
        for element, changes in zip(found, records.changes(), strict=False):
            if changes:
                _change(element, changes, read)
    except (ValueError, InputError) as error:
        raise InputError("this XML has no place for a repaired value") from error
    encoding = document.text.encoding
    declared = encoding[:6] if encoding.startswith("utf-") else encoding
    text = f'<?xml version="1.0" encoding="{declared}"?>\n{etree.tostring(tree, encoding=str)}\n'
    file.write(text.encode(encoding, "xmlcharrefreplace"))
    return []


def _parsed(document: XmlDocument) -> "etree._ElementTree":
    content = bytearray()
    for chunk in document.chunks():
        content += chunk
        if len(content) > _MOST_MEBIBYTES * 2**20:
            raise InputError(f"XML is written again only up to {_MOST_MEBIBYTES} MiB")
    # The reader has refused a document with entities of its own.
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, strip_cdata=False)
    return etree.parse(io.BytesIO(content), parser)


def _is_in_message(element: Element) -> bool:
    is_in_md = [*map(local_name, element.iterancestors())][:1] == ["md"]
    return is_in_md and local_name(element) in ("data", "removed")


def _read_in_message(element: Element) -> Record:
    if local_name(element) == "removed":
        return deletion_of(element, NOWHERE, ())
    return record_of_data(element, NOWHERE, (), NO_LIMITS)


def _outermost(element: Element, is_record: Callable[[Element], bool]) -> Iterator[Element]:
    if is_record(element):
        yield element
    else:
        for child in element.iterchildren(etree.Element):
            yield from _outermost(child, is_record)


class _Texts:
    """This gives the text of any element as an item, so that a slot can name it."""

    def __getitem__(self, element: Element) -> str | None:
        return element.text

    def __setitem__(self, element: Element, text: str | None) -> None:
        element.text = text


def _change(record: Element, changes: Sequence[Change], read: Callable[[Element], Record]) -> None:
    def terms() -> Record:
        copy = deepcopy(record)
        etree.strip_tags(copy, etree.Comment, etree.PI)
        return read(copy)

    added = [slot for path in filled_paths(changes) for slot in _make(record, path.split("/"))]
    for slot, text, _ in slots_to_change(_slots_in(record), changes, lambda: terms().values):
        holder, key = slot
        holder[key] = text or ""
        if text and isinstance(holder, _Texts) and _NIL in key.attrib:
            del key.attrib[_NIL]
    for parent, part in reversed(added):
        if isinstance(part, str):
            if not parent.get(part):
                del parent.attrib[part]
        elif not (part.text or len(part) or part.attrib):
            parent.remove(part)


def _make(parent: Element, path: Sequence[str]) -> Iterator[Slot]:
    """Add the elements or the attribute that the path lacks, and yield each with its parent."""
    name, *rest = path
    if name.startswith("@"):
        if name[1:] not in (etree.QName(key).localname for key in parent.attrib):
            parent.set(name[1:], "")
            yield parent, name[1:]
        return
    children = parent.iterchildren(etree.Element)
    own = [child for child in children if name_key(local_name(child)) == name_key(name)]
    if not own:
        own = [etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))]
        yield parent, own[0]
    for child in own if rest else ():
        yield from _make(child, rest)


def _slots_in(record: Element) -> Iterator[tuple[Slot, str | None]]:
    for element in record.iter(etree.Element):
        yield from (((element.attrib, name), text) for name, text in element.items())
        if element.find("*") is None:
            yield (_Texts(), element), element.text
