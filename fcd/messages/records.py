"""A `data` element as a record: property-value pairs, or one element for each term."""

import base64
from collections.abc import Collection, Iterator

from lxml import etree

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.model import NAMESPACE
from fcd.messages.schema import Element, local_name, validate
from fcd.tables.collector import Record, Value

_ASSESSMENT = ("dq-lvl", "finding")


def record_of_data(data: Element, file: str, repeated: Collection[str], limits: Limits) -> Record:
    """`repeated` names the terms that are lists even where they have one value."""
    place = Place(file, data.sourceline)
    if data.find("{*}property-value") is None and data.get("verdict") is None:
        return _of_elements(data, place, limits)
    if etree.QName(data).namespace not in (None, NAMESPACE):
        for element in data.iter(etree.Element):
            element.tag = local_name(element)
    validate(data, file)
    exact: set[str] = set()
    provenance: dict[str, str] = {}
    record = Record(place.line or 0, exact=exact, provenance=provenance)
    for pair in data.iterchildren("{*}property-value"):
        name = pair.get("property-ref", "")
        values = [_value(each, place) for each in pair]
        if name in repeated or len(values) > 1:
            _add(record, name, values)
        else:
            _add(record, name, values[0] if values else None)
        if pair.get("typed") in ("true", "1"):
            exact.add(name)
        if event := pair.get("provenance-ref"):
            provenance[name] = event
    if (surplus := data.find("{*}surplus")) is not None:
        record.surplus = _value(surplus, place)
    return record


def _of_elements(data: Element, place: Place, limits: Limits) -> Record:
    if len(data) == 0 and (data.text or "").strip():
        raise InputError("<data> holds bare text; put each value in an element", place)
    record = Record(place.line or 0)
    for name, value in _terms_in(data, "", place, limits):
        if name.partition("/")[0] not in _ASSESSMENT:
            _add(record, name, value)
    return record


def _terms_in(
    element: Element, path: str, place: Place, limits: Limits
) -> Iterator[tuple[str, str | None]]:
    """The attributes and texts under an element, each with its path."""
    limits.enforce("depth", path.count("/") + 1, place)
    prefix = f"{path}/" if path else ""
    for name, value in element.attrib.items():
        if "XMLSchema-instance}" not in str(name):
            yield f"{prefix}@{str(name).rpartition('}')[2]}", str(value)
    if path and len(element) == 0:
        yield path, element.text
    elif path and any((text or "").strip() for text in [element.text, *(c.tail for c in element)]):
        yield path, "".join(map(str, element.itertext()))
    for child in element:
        yield from _terms_in(child, prefix + local_name(child), place, limits)


def _add(record: Record, name: str, value: Value) -> None:
    if name not in record.values:
        record.values[name] = value
        return
    earlier = record.values[name]
    together = earlier if isinstance(earlier, list) else [earlier]
    together += value if isinstance(value, list) else [value]
    record.values[name] = together


def _value(element: Element, place: Place) -> str | None:
    text = element.get("value-ref")
    if text is None or element.get("encoding") is None:
        return text
    try:
        return base64.b64decode(text, validate=True).decode()
    except ValueError as error:
        raise InputError("a value is not the Base64 of UTF-8 text", place) from error
