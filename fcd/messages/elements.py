"""Any element's attributes and texts are read as terms, named by paths without namespaces."""

import re

from fcd.errors import Place
from fcd.limits import Limits
from fcd.messages.schema import Element, local_name
from fcd.tables.cells import ExactText, side_by_side, typed_terms
from fcd.tables.collector import Record, Terms, Value

# Hints to validators, such as `xsi:nil`, and what OData says of a property, such as `m:null`.
_HINTS = ("XMLSchema-instance}", "/dataservices/metadata}", "/odata/ns/metadata}")
_NUMBER_TYPE = re.compile(r"(?:.*:|Edm\.)?(?:decimal|double|float|single)", re.IGNORECASE)


def record_in(element: Element, place: Place, limits: Limits) -> Record:
    terms = terms_in(element, place, limits)
    return Record(place.line or 0, terms, typed_terms(terms))


def terms_in(element: Element, place: Place, limits: Limits, path: str = "") -> Terms:
    """Read the element, whose own term is `path`. Without one, its text is left to the caller."""
    limits.enforce("depth", path.count("/") + 1, place)
    prefix = f"{path}/" if path else ""
    terms: Terms = {}
    if path and (len(element) == 0 or has_text(element)):
        terms[path] = text_of(element)
    if attributes := element.attrib:
        limits.enforce("terms", len(attributes), place)  # lxml needs quadratic time to give them
        _add_attributes(terms, element, path)
    children: dict[str, list[Element]] = {}
    for child in element:
        children.setdefault(prefix + local_name(child), []).append(child)
    if children:
        limits.enforce("depth", prefix.count("/") + 1, place)
    for inner, (first, *others) in children.items():
        if others:
            items = [terms_in(child, place, limits, inner) for child in (first, *others)]
            terms |= side_by_side(inner, items, place, limits)
        elif len(first) or first.attrib:
            terms |= terms_in(first, place, limits, inner)
        else:
            terms[inner] = first.text
    return terms


def _add_attributes(terms: Terms, element: Element, path: str) -> None:
    for name, value in element.items():
        if term := attribute_term(name):
            add_value(terms, f"{path}/{term}" if path else term, value)
        elif name.endswith("}type") and _NUMBER_TYPE.fullmatch(value) and terms.get(path):
            terms[path] = ExactText(terms[path])


def attribute_term(name: str) -> str | None:
    """Name an attribute's term, or give None for a hint, which is no data."""
    is_hint = name[0] == "{" and any(hint in name for hint in _HINTS)
    return None if is_hint else f"@{name.rpartition('}')[2]}"


def has_text(element: Element) -> bool:
    """Tell whether it has text of its own, and not just the space between its children."""
    if element.text and not element.text.isspace():
        return True
    return any(child.tail and not child.tail.isspace() for child in element)


def text_of(element: Element) -> str | None:
    return "".join(map(str, element.itertext())) if len(element) else element.text


def add_value(terms: Terms, name: str, value: Value) -> None:
    """Add a value. A term that is there already becomes a list."""
    if name not in terms:
        terms[name] = value
        return
    earlier = terms[name]
    together = earlier if isinstance(earlier, list) else [earlier]
    together += value if isinstance(value, list) else [value]
    terms[name] = together
