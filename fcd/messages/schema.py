"""A message's parts are validated against the XSD, once the paper's other spellings are mended.

The XSD lies in this package, where an installed FCD finds it; `xsd/` links to it.
"""

import re
import threading
from importlib.resources import files

import polars as pl
from lxml import etree

from fcd.errors import InputError, Place
from fcd.messages.model import NAMESPACE, MessageType
from fcd.values.dates import read_moments

Element = etree._Element

XSD = files("fcd.messages").joinpath("md-1.xsd")

_ELEMENTS = {
    "cert130": "measure130",
    "cert140": "measure140",
    "dataquality": "DataQuality",
}
_ATTRIBUTES = {
    f"{spelling}{part}": f"required{part}"
    for spelling in ("requireded", "certificated")
    for part in (130, 140)
}
_TYPES = {each.lower(): each for each in MessageType} | {
    "fcd.eval130": MessageType.MEASURE130,
    "fcd.eval140": MessageType.MEASURE140,
}
_EMPTY_MEANS_ABSENT = ("pattern", "source", "required", "dqproperty")

# A schema keeps the errors of its last run, so each thread has its own.
_local = threading.local()


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def is_true(element: Element, attribute: str) -> bool:
    """Read a boolean that has passed the schema, which allows spaces around it."""
    return element.get(attribute, "").strip() in ("true", "1")


def respell(part: Element) -> None:
    """Rewrite a part in the schema's own spellings, without a namespace."""
    for element in part.iter(etree.Element):
        name = local_name(element).lower()
        element.tag = _ELEMENTS.get(name, name)
        attributes = {str(key): str(value) for key, value in element.attrib.items()}
        element.attrib.clear()
        for key, value in attributes.items():
            if value or key not in _EMPTY_MEANS_ABSENT:
                key = _ATTRIBUTES.get(key.lower(), key.lower())
                element.set(key, _respelt_value(name, key, value))


def validate(part: Element, file: str) -> None:
    """Refuse a part that breaks the schema. It is in FCD's namespace or in none."""
    schema = _schema(qualified=str(part.tag).startswith("{"))
    if not schema.validate(part):
        fault = next(iter(schema.error_log))
        cause = re.sub(r"\{urn:[^}]*\}", "", fault.message).rstrip(".")
        place = Place(file, fault.line or part.sourceline)
        raise InputError(f"the message breaks its schema: {cause}", place)


def _respelt_value(element: str, attribute: str, value: str) -> str:
    if element == "set" and attribute != "dqproperty":  # a plug-in's check may have any name
        return value
    if element == "type-message":
        return _TYPES.get(value.strip().lower(), value)
    if attribute in ("required130", "required140", "dqproperty", "snapshot", "revision"):
        return value.strip().lower()
    if attribute.startswith("requiredlevelthreshold"):
        return value.strip().removesuffix("%")
    if attribute == "date" and "T" not in value:
        day_first, month_first = (r.item() for r in read_moments(pl.Series([value.strip()]), None))
        if len(readings := {day_first, month_first} - {None}) == 1:
            return str(readings.pop().isoformat())
    return value


def _schema(*, qualified: bool) -> etree.XMLSchema:
    schemas: dict[bool, etree.XMLSchema] = _local.__dict__.setdefault("schemas", {})
    if qualified not in schemas:
        text = XSD.read_bytes()
        if not qualified:
            text = text.replace(f' xmlns="{NAMESPACE}" targetNamespace="{NAMESPACE}"'.encode(), b"")
        schemas[qualified] = etree.XMLSchema(etree.fromstring(text))
    return schemas[qualified]
