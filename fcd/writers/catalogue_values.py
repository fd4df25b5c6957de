"""A term's values become one of ISO 29002-10's value elements, without a change to their text."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

from fcd.messages.characters import escaped
from fcd.values.identifiers import is_irdi

_INTEGER = re.compile(r"[+-]?[0-9]{1,9}")  # the schema's integers have 32 bits
_REAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ZONE = r"Z|[+-](?:0[0-9]|1[0-3]):[0-5][0-9]"
_MOMENT = re.compile(rf"{_DATE.pattern}T(?:[0-9]{{2}}:){{2}}[0-9]{{2}}(?:\.[0-9]+)?(?:{_ZONE})?")
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:-([A-Z]{2}))?")
_CURRENCY = re.compile(r"[A-Z]{3}")
# The elements that a typed value may take, by its type in the rules. "" is typed at the source.
_KINDS = {
    "integer": ("integer", "real"),
    "number": ("real",),
    "date": ("date",),
    "datetime": ("date_time", "date"),
    "boolean": ("boolean",),
    "": ("integer", "real", "boolean", "date", "date_time"),
}


@dataclass(slots=True)
class Value:
    text: str | None
    details: dict[str, str] = field(default_factory=dict)
    """This holds the value's unit, language and the like. What is written is taken out."""
    type: str | None = None
    has_decimal_comma: bool = False

    @property
    def number(self) -> str | None:
        """Give the value's element, if the schema reads its spelling as the number that it is."""
        text = self.text or ""
        if self.has_decimal_comma and "." in text:
            return None
        kind = next((each for each in ("integer", "real") if _fits(each, text)), None)
        return kind and _element(f"{kind}_value", text)


def is_boolean(text: str) -> bool:
    return text in ("true", "false", "1", "0")


def element_of(values: list[Value]) -> str:
    """Give one element for all values of a property."""
    choice = values[0].details.get("choice")
    if choice in ("one_of", "combination"):
        del values[0].details["choice"]
        return _element(choice, "".join(map(_single, values)))
    if all(map(_is_localized, values)):
        return _localized(values)
    parts: list[str] = []
    for measure, group in groupby(values, _qualified_unit):
        run = list(group)
        parts += [_qualified(run)] if measure else map(_single, run)
    return parts[0] if len(parts) == 1 else _element("sequence_value", "".join(parts))


def _single(value: Value) -> str:
    text, details = value.text, value.details
    if not text:
        return "<val:null_value/>"
    if "unit" in details and (number := value.number):
        return _element("measure_single_number_value", number, _coded(details, "unit", "UOM"))
    if _is_currency(details.get("currency", "")) and (number := value.number):
        return _element("currency_value", number, _coded(details, "currency", "currency"))
    if _is_localized(value):
        return _localized([value])
    if is_irdi(details.get("ref", "")):
        irdi = details.pop("ref")
        return f'<val:controlled_value value_ref="{irdi}" value_code="{escaped(text)}"/>'
    if "#07-" in text and is_irdi(text):  # the code space of values
        return f'<val:controlled_value value_ref="{text}"/>'
    kinds = () if value.type is None else _KINDS[value.type]
    kind = next((each for each in kinds if _fits(each, text)), "string")
    return _element(f"{kind}_value", escaped(text))


def _qualified_unit(value: Value) -> tuple[str, str | None] | None:
    if "unit" in value.details and "qualifier" in value.details and value.number:
        return value.details["unit"], value.details.get("unit_ref")
    return None


def _qualified(values: list[Value]) -> str:
    unit, *_ = [_coded(each.details, "unit", "UOM") for each in values]
    if [each.details["qualifier"] for each in values] == ["lower", "upper"]:
        ends = (_element(f"{v.details.pop('qualifier')}_value", v.number or "") for v in values)
        return _element("measure_range_value", "".join(ends), unit)
    numbers = [
        _element("qualified_value", v.number or "", _coded(v.details, "qualifier", "qualifier"))
        for v in values
    ]
    return _element("measure_qualified_number_value", "".join(numbers), unit)


def _is_localized(value: Value) -> bool:
    language = value.details.get("lang", "")
    return bool(value.text and language and (_LANGUAGE.fullmatch(language) or is_irdi(language)))


def _localized(values: list[Value]) -> str:
    strings = []
    for value in values:
        parts = {"content": escaped(value.text or "")}
        language = value.details.pop("lang")
        if codes := _LANGUAGE.fullmatch(language):
            if is_irdi(value.details.get("lang_ref", "")):
                parts["language_ref"] = value.details.pop("lang_ref")
            parts |= {"language_code": codes[1], "country_code": codes[2]}
        else:
            parts["language_ref"] = language
        inside = "".join(f"<bas:{tag}>{text}</bas:{tag}>" for tag, text in parts.items() if text)
        strings.append(f"<bas:local_string>{inside}</bas:local_string>")
    return _element("localized_text_value", _element("content", "".join(strings)))


def _is_currency(text: str) -> bool:
    return bool(_CURRENCY.fullmatch(text)) or is_irdi(text)


def _coded(details: dict[str, str], name: str, attribute: str) -> str:
    given = details.pop(name)
    if is_irdi(given):
        return f' {attribute}_ref="{given}"'
    code = f' {attribute}_code="{escaped(given)}"'
    if is_irdi(details.get(f"{name}_ref", "")):
        return f' {attribute}_ref="{details.pop(name + "_ref")}"{code}'
    return code


def _fits(kind: str, text: str) -> bool:
    if kind == "boolean":
        return is_boolean(text)
    if kind in ("integer", "real"):
        return bool((_INTEGER if kind == "integer" else _REAL).fullmatch(text))
    with suppress(ValueError):
        datetime.fromisoformat(text)
        return bool((_DATE if kind == "date" else _MOMENT).fullmatch(text))
    return False


def _element(name: str, content: str, attributes: str = "") -> str:
    return f"<val:{name}{attributes}>{content}</val:{name}>"
