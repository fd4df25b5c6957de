"""The message writer writes a message to a file, batch by batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import IO

import polars as pl
from lxml import etree

from fcd.errors import NotInXmlError
from fcd.messages.characters import NOT_IN_XML, escaped
from fcd.messages.data_xml import DataElements
from fcd.messages.model import (
    HEAD_ATTRIBUTES,
    NAMESPACE,
    Message,
    MessageType,
    Verdict,
    to_attributes,
)
from fcd.messages.rules_xml import rules_element
from fcd.rules.model import Party, number_text
from fcd.tables.table import Column, Table

_START = f'<?xml version="1.0" encoding="UTF-8"?>\n<md xmlns="{NAMESPACE}">\n'
_TRUTHS = {True: "true", False: "false", None: None}


class MessageWriter:
    """A new writer begins the message. Call `write` for each batch, then `end`, with the levels."""

    def __init__(self, file: IO[bytes], message: Message, columns: Sequence[Column]) -> None:
        self._file = file
        self._data_elements = DataElements(columns)
        self._head_and_tail = HeadAndTail(columns, message.parties)
        file.write(self._head_and_tail.opening(message).encode())

    def write(self, records: pl.DataFrame, findings: pl.DataFrame | None = None) -> None:
        """Write a batch. With `findings`, its records are scored, and carry levels and verdict."""
        elements = self._data_elements.of(records, findings).to_frame()
        elements.write_csv(self._file, include_header=False, quote_style="never")

    def end(self, message: Message) -> None:
        self._file.write(self._head_and_tail.closing(message).encode())


def write_message(file: IO[bytes], message: Message, table: Table | None = None) -> None:
    writer = MessageWriter(file, message, table.shape.columns if table else ())
    for batch in table.batches() if table else ():
        writer.write(batch)
    writer.end(message)


class HeadAndTail:
    """Head and tail are a message without its records. Many share their columns' and rules' XML."""

    def __init__(self, columns: Sequence[Column] = (), parties: Sequence[Party] = ()) -> None:
        listed = [
            _element("column", {"term": each.name, "repeated": "true" if each.repeated else None})
            for each in columns
        ]
        self._columns = [_parent("columns", {}, listed)] if listed else []
        self._rules = "".join(map(_rules, parties))

    def opening(self, message: Message) -> str:
        names = {attribute: getattr(message, name) for name, attribute in HEAD_ATTRIBUTES.items()}
        names["sequence"] = None if message.sequence is None else str(message.sequence)
        names["snapshot"] = _TRUTHS[message.is_snapshot]
        names["revision"] = _TRUTHS[message.is_revision or None]
        edition = message.vocabulary, message.vocabulary_version
        inside = _in_head(message.type, *edition, *_head_levels(message))
        head = _parent("head", names, [inside, *self._columns])
        if (query := message.query) is None:
            return _START + head
        expires = query.expires.isoformat() if query.expires else None
        terms = (_element("term", {}, term) for term in query.terms)
        return _START + head + _parent("query", {"where": query.where, "expires": expires}, terms)

    def closing(self, message: Message) -> str:
        assessment = _assessment(message.completeness, message.accuracy, message.verdict)
        keys = _keys("removed", message.removed) + _keys("stale", message.stale)
        return "".join([keys, assessment, self._rules, *_statements(message), "</md>\n"])


def _keys(tag: str, keys: pl.DataFrame | None) -> str:
    """Write an element for each key, so that a reader can take any number of them in turn."""
    if keys is None or keys.is_empty():
        return ""
    if NOT_IN_XML.search("".join(keys.columns)):
        raise _not_in_xml()
    columns = tuple(
        Column(name, position, isinstance(dtype, pl.List))
        for position, (name, dtype) in enumerate(keys.schema.items())
    )
    records = pl.DataFrame({column.key: keys[column.name] for column in columns})
    return "\n".join(_key_elements(columns, tag).of(records, None).to_list()) + "\n"


_key_elements = lru_cache(64)(DataElements)


@lru_cache(256)
def _in_head(
    kind: MessageType, vocabulary: str | None, version: str | None, *levels: float | None
) -> str:
    syntax = {"syntax_id": vocabulary, "syntax_name": vocabulary, "syntax_version": version}
    elements = [_element("type-message", {"type": kind.value}), _element("syntax", syntax)]
    for part, level in zip((130, 140), levels, strict=True):
        measure = {
            f"required{part}": "false" if level is None else "true",
            f"requiredlevelthreshold{part}": number_text(level or 0),
        }
        elements.append(_element(f"measure{part}", measure))
    return "".join(elements)


def _head_levels(message: Message) -> tuple[float | None, float | None]:
    if message.query is not None:
        return message.query.min_accuracy, message.query.min_completeness
    if not message.parties:
        return None, None
    rules = message.parties[0].rules
    return rules.accuracy_threshold, rules.completeness_weight


@lru_cache(256)
def _assessment(completeness: float | None, accuracy: float | None, verdict: Verdict | None) -> str:
    elements = [
        _element("DataQuality", {"dimension": dimension}, f"{round(level, 2):g}%")
        for dimension, level in (("completeness", completeness), ("accuracy", accuracy))
        if level is not None
    ]
    return "".join(elements) + (_element("verdict", to_attributes(verdict)) if verdict else "")


def _statements(message: Message) -> Iterator[str]:
    if message.provenance:
        events = (_element("provenance-event", to_attributes(each)) for each in message.provenance)
        yield _parent("provenance", {}, events)
    for statement in message.accuracy_events:
        yield _element("accuracy-event", to_attributes(statement))
    for statement in message.completeness_events:
        yield _element("completeness-event", to_attributes(statement))
    if message.receipt:
        yield _element("receipt", to_attributes(message.receipt))
    if message.error:
        yield _element("error", {"code": message.error.code}, message.error.cause)


def _rules(party: Party) -> str:
    try:
        return etree.tostring(rules_element(party), encoding="unicode", pretty_print=True)
    except ValueError as error:
        raise _not_in_xml() from error


def _element(tag: str, attributes: Mapping[str, str | None], text: str | None = None) -> str:
    end = "/>" if text is None else f">{_carried(text)}</{tag}>"
    return f"<{tag}{_attributes(attributes)}{end}\n"


def _parent(tag: str, attributes: Mapping[str, str | None], children: Iterable[str]) -> str:
    lines = "".join(children).replace("\n", "\n  ").removesuffix("  ")
    return f"<{tag}{_attributes(attributes)}>\n  {lines}</{tag}>\n"


def _attributes(attributes: Mapping[str, str | None]) -> str:
    given = {name: value for name, value in attributes.items() if value is not None}
    text = "".join(given.values())
    if not text.isprintable() or "&" in text or "<" in text or ">" in text or '"' in text:
        given = {name: _carried(value) for name, value in given.items()}
    return "".join([f' {name}="{value}"' for name, value in given.items()])


def _carried(text: str) -> str:
    """Escape the text, or refuse it if XML cannot carry it."""
    if NOT_IN_XML.search(text):
        raise _not_in_xml()
    return escaped(text)


def _not_in_xml() -> NotInXmlError:
    cause = "a column's name or a rule holds a control character, which XML cannot carry"
    return NotInXmlError(f"{cause}; remove it, or choose another format")
