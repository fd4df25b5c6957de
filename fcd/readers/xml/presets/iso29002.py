"""In ISO 29002-10 catalogues, which ISO 22745-40 uses too, a property's IRDI is its term."""

from collections.abc import Iterable
from functools import partial

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.elements import record_in, text_of
from fcd.messages.schema import Element, local_name
from fcd.readers.xml.presets.preset import Preset, Spellings, said, terms_of, together
from fcd.tables.cells import ExactText, typed_terms
from fcd.tables.collector import Record, Terms

_TYPED = {"boolean_value", "date_value", "date_time_value", "integer_value", "real_value"}
_COLLECTIONS = {"bag_value", "sequence_value", "set_value"}
_NUMBERS = ("{*}real_value", "{*}integer_value", "{*}rational_value", "{*}complex_value")


def _record_of(item: Element, place: Place, limits: Limits, _spellings: Spellings) -> Record:
    reader, pairs = _Values(place, limits), item.findall("{*}property_value")
    properties = reader.properties(pairs)
    for pair in pairs:
        item.remove(pair)
    record = record_in(item, place, limits)
    record.values |= properties
    record.exact = typed_terms(record.values)
    return record


class _Values:
    """A catalogue's value elements are read by one method each, as `terms_of` takes them."""

    def __init__(self, place: Place, limits: Limits) -> None:
        self._place, self._limits = place, limits
        self._together = partial(together, place=place, limits=limits)

    def properties(self, pairs: Iterable[Element], depth: int = 1) -> Terms:
        properties = []
        for position, pair in enumerate(pairs, start=1):
            name = pair.get("property_ref", "").strip()
            if not name and local_name(pair) != "field":
                place = Place(self._place.file, pair.sourceline)
                raise InputError(f"<{local_name(pair)}> has no property_ref", place)
            path = [*pair.get("subitem_path_property_ref", "").split(), name or str(position)]
            properties.append(("/".join(path), self._of_pair(pair, depth)))
        return terms_of(properties, self._place, self._limits)

    def _of_pair(self, pair: Element, depth: int) -> Terms:
        inside = [each for each in pair if local_name(each) != "environment"]
        value = self._all(inside, depth) if inside else {"": (pair.text or "").strip() or None}
        conditions = self.properties(pair.iterfind("{*}environment/*"), depth + 1)
        return value | {f"/environment/{name}": each for name, each in conditions.items()}

    def _all(self, elements: Iterable[Element], depth: int) -> Terms:
        self._limits.enforce("depth", depth, self._place)
        return self._together([self._one(each, depth + 1) for each in elements])

    def _one(self, element: Element, depth: int) -> Terms:
        kind = local_name(element)
        if kind in _COLLECTIONS:
            return self._all(element, depth)
        if kind in ("one_of", "combination"):
            return self._all(element, depth) | said(choice=kind)
        if kind == "composite_value":
            return {f"/{name}": each for name, each in self.properties(element, depth).items()}
        if kind == "localized_text_value":
            return self._together(list(map(_local_string, element.iter("{*}local_string"))))
        if kind.startswith("measure_"):
            unit = _coded(element, "UOM", "unit")
            return self._together([number | unit for number in _measured(element)])
        return _simple(element, kind)


def _simple(element: Element, kind: str) -> Terms:
    match kind:
        case "controlled_value":
            code, reference = element.get("value_code"), element.get("value_ref")
            return {"": code or reference, **said(ref=code and reference)}
        case "currency_value":
            return {"": _number_in(element), **_coded(element, "currency", "currency")}
        case "item_reference_value":
            return {"": element.get("item_local_ref")}
        case "file_value":
            return {"": _part(element, "URI")}
        case "rational_value":
            fraction = f"{_part(element, 'numerator')}/{_part(element, 'denominator')}"
            return {"": f"{_part(element, 'whole_part')} {fraction}".lstrip()}
        case "complex_value":
            imaginary = _part(element, "imaginary_part")
            sign = "" if imaginary.startswith(("+", "-")) else "+"
            return {"": f"{_part(element, 'real_part')}{sign}{imaginary}i"}
    text = text_of(element)
    return {"": ExactText(text) if text and kind in _TYPED else text}


def _measured(measure: Element) -> list[Terms]:
    """Read a measure. A range is its two ends, so bounds and `required` apply as to a number."""
    numbers: list[Terms] = []
    for part in measure:
        if local_name(part) in ("lower_value", "upper_value"):
            end = local_name(part).removesuffix("_value")
            numbers.append({"": _number_in(part), **said(qualifier=end)})
        elif local_name(part) == "qualified_value":
            numbers.append({"": _number_in(part), **_coded(part, "qualifier", "qualifier")})
    return numbers or [{"": _number_in(measure)}]


def _number_in(element: Element) -> str | None:
    number = next(element.iterchildren(*_NUMBERS), None)
    text = None if number is None else _simple(number, local_name(number))[""]
    return text if isinstance(text, str) else None


def _coded(element: Element, attribute: str, name: str) -> Terms:
    """Give the code, or else the IRDI. With both, the IRDI is a term of its own."""
    code, reference = element.get(f"{attribute}_code"), element.get(f"{attribute}_ref")
    return said(**{name: code or reference, f"{name}_ref": code and reference})


def _local_string(string: Element) -> Terms:
    codes = filter(None, [_part(string, "language_code"), _part(string, "country_code")])
    language, reference = "-".join(codes), _part(string, "language_ref")
    languages = said(lang=language or reference, lang_ref=language and reference)
    return {"": string.findtext("{*}content"), **languages}


def _part(element: Element, name: str) -> str:
    return (element.findtext(f"{{*}}{name}") or "").strip()


PRESET = Preset(
    "ISO 29002-10",
    marks=("catalogue/item/@class_ref", "item/property_value/@property_ref"),
    records=("item",),
    record_of=_record_of,
)
