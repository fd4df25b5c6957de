"""Any element's attributes and texts as terms, named by their paths without namespaces."""

from fcd.errors import Place
from fcd.limits import Limits
from fcd.messages.schema import Element, local_name
from fcd.tables.cells import side_by_side
from fcd.tables.collector import Terms, Value


def terms_in(element: Element, place: Place, limits: Limits, path: str = "") -> Terms:
    """`path` is the element's own term. Without one, its own text is left to the caller."""
    limits.enforce("depth", path.count("/") + 1, place)
    prefix = f"{path}/" if path else ""
    terms: Terms = {}
    if path and (len(element) == 0 or has_text(element)):
        terms[path] = text_of(element)
    if attributes := element.attrib:
        limits.enforce("terms", len(attributes), place)  # lxml needs quadratic time to give them
        for name, value in attributes.items():
            if term := attribute_term(name):
                add_value(terms, prefix + term, value)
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


def attribute_term(name: str) -> str | None:
    """None for a hint to validators, such as `xsi:nil`, which is no data."""
    return None if "XMLSchema-instance}" in name else f"@{name.rpartition('}')[2]}"


def has_text(element: Element) -> bool:
    """Of its own, and not just the space between its children."""
    if element.text and not element.text.isspace():
        return True
    return any(child.tail and not child.tail.isspace() for child in element)


def text_of(element: Element) -> str | None:
    return "".join(map(str, element.itertext())) if len(element) else element.text


def add_value(terms: Terms, name: str, value: Value) -> None:
    """A term that is there already becomes a list."""
    if name not in terms:
        terms[name] = value
        return
    earlier = terms[name]
    together = earlier if isinstance(earlier, list) else [earlier]
    together += value if isinstance(value, list) else [value]
    terms[name] = together
