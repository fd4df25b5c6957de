"""A `data` element is read as a record: property-value pairs, or one element for each term."""

import base64
import re
from collections.abc import Collection

from lxml import etree

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.elements import add_value, attribute_term, has_text, record_in
from fcd.messages.model import NAMESPACE
from fcd.messages.schema import Element, is_true, local_name, validate
from fcd.tables.collector import Record, WithGaps
from fcd.tables.table import DELETE

_LEVEL = re.compile(r"\s*(?:[0-9]+(?:[.,][0-9]+)?\s*%?\s*)?")
_FINDING_ATTRIBUTES = {"check", "severity", "reason"}
_PARTS_OF_A_MESSAGE = ("{*}data", "{*}Data", "{*}DATA", "{*}property-value")
_RECORD_NAMES = ("record", "records", "row", "rows", "item", "entry")


def record_of_data(
    data: Element, place: Place, repeated: Collection[str], limits: Limits
) -> Record:
    """Read a record. `repeated` names the terms that are lists even where they have one value."""
    return (
        _of_pairs(data, place, repeated) if has_pairs(data) else _of_elements(data, place, limits)
    )


def has_pairs(data: Element) -> bool:
    return data.find("{*}property-value") is not None or data.get("verdict") is not None


def deletion_of(removed: Element, place: Place, repeated: Collection[str]) -> Record:
    """Read the key in a `removed` element as a row that deletes its record."""
    record = _of_pairs(removed, place, repeated)
    record.values[DELETE] = "true"
    return record


def _of_pairs(data: Element, place: Place, repeated: Collection[str]) -> Record:
    if etree.QName(data).namespace not in (None, NAMESPACE):
        for element in data.iter(etree.Element):
            element.tag = local_name(element)
    validate(data, place.file)
    exact: set[str] = set()
    provenance: dict[str, str] = {}
    record = Record(place.line or 0, exact=exact, provenance=provenance)
    for pair in data.iterchildren("{*}property-value"):
        name = pair.get("property-ref", "")
        values = _values(pair, place)
        if name in repeated or len(values) > 1:
            add_value(record.values, name, values)
        else:
            add_value(record.values, name, values[0] if values else None)
        if is_true(pair, "typed"):
            exact.add(name)
        if event := pair.get("provenance-ref"):
            provenance[name] = event
    if (surplus := data.find("{*}surplus")) is not None:
        record.surplus = _value(surplus, place)
    return record


def _of_elements(data: Element, place: Place, limits: Limits) -> Record:
    if has_text(data):
        raise InputError("<data> holds bare text; put each value in an element", place)
    if (inner := _inner_record(data)) is not None:
        cause = f"<{local_name(inner)}> stands inside a record"
        advice = "each record is a <data> of its own, directly in <md>"
        raise InputError(f"{cause}; {advice}", Place(place.file, inner.sourceline or place.line))
    for assessment in list(filter(_is_assessment, data)):
        data.remove(assessment)
    return record_in(data, place, limits)


def _inner_record(data: Element) -> Element | None:
    """Find a record inside this one. A term may be named `data` too, but then it holds a text."""
    for inner in data.iterdescendants(*_PARTS_OF_A_MESSAGE):
        if len(inner) or (inner.attrib and not has_text(inner) and _has_terms(inner)):
            return inner
    is_wrapper = all(local_name(each).lower() in _RECORD_NAMES and len(each) for each in data)
    return data[0] if len(data) and is_wrapper else None


def _has_terms(element: Element) -> bool:
    return any(map(attribute_term, element.keys()))


def _is_assessment(element: Element) -> bool:
    """Tell FCD's own level or finding from a sender's term of the same name."""
    name, text = local_name(element), element.text or ""
    if name == "dq-lvl":
        return len(element) == 0 and _LEVEL.fullmatch(text) is not None
    if name != "finding" or len(element) or text.strip():
        return False
    return "check" in element.attrib and set(element.attrib) <= _FINDING_ATTRIBUTES


def _values(pair: Element, place: Place) -> list[str | None]:
    values = [_value(each, place) for each in pair]
    if None not in values:
        return values
    gapped = WithGaps(values)
    gapped.paired = values.copy()
    for at, each in enumerate(pair):
        if at and values[at] is None and is_true(each, "same-item"):
            gapped.paired[at] = gapped.paired[at - 1]
    return values if gapped.paired == values else gapped


def _value(element: Element, place: Place) -> str | None:
    text = element.get("value-ref")
    if text is None or element.get("encoding") is None:
        return text
    try:
        return base64.b64decode(text, validate=True).decode()
    except ValueError as error:
        raise InputError("a value is not the Base64 of UTF-8 text", place) from error
