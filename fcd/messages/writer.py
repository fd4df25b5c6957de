"""Writes a message strictly to the schema: the records through Polars, the rest through lxml."""

from collections.abc import Iterator, Mapping, Sequence
from typing import IO

import polars as pl
from lxml import etree

from fcd.errors import OutputError
from fcd.messages.attributes import HEAD_FIELDS, to_attributes
from fcd.messages.data_xml import data_elements
from fcd.messages.model import NAMESPACE, Message
from fcd.messages.rules_xml import rules_element
from fcd.messages.schema import Element
from fcd.rules.model import number_text
from fcd.tables.table import Column, Table


class MessageWriter:
    """Call `begin`, `write` for each batch, then `end`, by when the levels are known."""

    def __init__(self, file: IO[bytes], columns: Sequence[Column]) -> None:
        self._file = file
        self._columns = columns

    def begin(self, message: Message) -> None:
        start = f'<?xml version="1.0" encoding="UTF-8"?>\n<md xmlns="{NAMESPACE}">\n'
        self._file.write(start.encode())
        self._write_parts(_before_records(message, self._columns))

    def write(self, records: pl.DataFrame, findings: pl.DataFrame | None = None) -> None:
        """With `findings`, the records are scored ones, and carry their levels and verdict."""
        elements = data_elements(records, self._columns, findings)
        elements.write_csv(self._file, include_header=False, quote_style="never")

    def end(self, message: Message) -> None:
        self._write_parts(_after_records(message))
        self._file.write(b"</md>\n")

    def _write_parts(self, parts: Iterator[Element]) -> None:
        try:
            for part in parts:
                self._file.write(etree.tostring(part, encoding="utf-8", pretty_print=True))
        except ValueError as error:
            cause = "a column's name or a rule holds a control character, which XML cannot carry"
            raise OutputError(f"{cause}; remove it, or choose another format") from error


def write_message(file: IO[bytes], message: Message, table: Table | None = None) -> None:
    writer = MessageWriter(file, table.shape.columns if table else ())
    writer.begin(message)
    for batch in table.batches() if table else ():
        writer.write(batch)
    writer.end(message)


def _before_records(message: Message, columns: Sequence[Column]) -> Iterator[Element]:
    head = _element(
        "head", {name.replace("_", "-"): getattr(message, name) for name in HEAD_FIELDS}
    )
    head.append(_element("type-message", {"type": message.type.value}))
    syntax = {
        "syntax_id": message.vocabulary,
        "syntax_name": message.vocabulary,
        "syntax_version": message.vocabulary_version,
    }
    head.append(_element("syntax", syntax))
    for part, level in _head_levels(message).items():
        measure = {
            f"required{part}": "false" if level is None else "true",
            f"requiredlevelthreshold{part}": number_text(level or 0),
        }
        head.append(_element(f"measure{part}", measure))
    if columns:
        listed = etree.SubElement(head, "columns")
        for column in columns:
            repeated = "true" if column.repeated else None
            listed.append(_element("column", {"term": column.name, "repeated": repeated}))
    yield head

    if (query := message.query) is not None:
        expires = query.expires.isoformat() if query.expires else None
        element = _element("query", {"where": query.where, "expires": expires})
        element.extend(_element("term", {}, term) for term in query.terms)
        yield element


def _head_levels(message: Message) -> dict[int, float | None]:
    if message.query is not None:
        return {130: message.query.min_accuracy, 140: message.query.min_completeness}
    if not message.parties:
        return {130: None, 140: None}
    rules = message.parties[0].rules
    return {130: rules.accuracy_threshold, 140: rules.completeness_weight}


def _after_records(message: Message) -> Iterator[Element]:
    for dimension, level in (
        ("completeness", message.completeness),
        ("accuracy", message.accuracy),
    ):
        if level is not None:
            yield _element("DataQuality", {"dimension": dimension}, f"{round(level, 2):g}%")
    if message.verdict:
        yield etree.Element("verdict", to_attributes(message.verdict))
    yield from map(rules_element, message.parties)
    if message.provenance:
        provenance = etree.Element("provenance")
        for event in message.provenance:
            etree.SubElement(provenance, "provenance-event", to_attributes(event))
        yield provenance
    for statement in message.accuracy_events:
        yield etree.Element("accuracy-event", to_attributes(statement))
    for statement in message.completeness_events:
        yield etree.Element("completeness-event", to_attributes(statement))
    if message.receipt:
        yield etree.Element("receipt", to_attributes(message.receipt))
    if message.error:
        yield _element("error", {"code": message.error.code}, message.error.cause)


def _element(tag: str, attributes: Mapping[str, str | None], text: str | None = None) -> Element:
    given = {name: value for name, value in attributes.items() if value is not None}
    element = etree.Element(tag, given)
    element.text = text
    return element
