"""In BMEcat 1.2 and 2005, each feature becomes a term, named by its IRDI if it has one."""

import re

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.elements import record_in, terms_in, text_of
from fcd.messages.schema import Element, local_name
from fcd.readers.xml.presets.preset import Preset, Spellings, said, terms_of
from fcd.tables.collector import Record, Terms
from fcd.tables.table import DELETE
from fcd.values.identifiers import is_irdi
from fcd.values.text import name_key

_NAMES = ("{*}FT_IDREF", "{*}FTEMPLATE/{*}FT_ID", "{*}FNAME", "{*}FTEMPLATE/{*}FT_NAME")
_UNITS = ("{*}FUNIT", "{*}FTEMPLATE//{*}FT_UNIT_IDREF", "{*}FTEMPLATE//{*}FT_UNIT/{*}UNIT_ID")
_CONTAINERS = ("{*}ARTICLE_FEATURES", "{*}PRODUCT_FEATURES", "{*}FEATURE_GROUP")
_VALUES = ("FVALUE", "VALUE_IDREF")
# These name the feature, or only say where it is shown.
_NO_DATA = {"FT_IDREF", "FTEMPLATE", "FNAME", "FUNIT", "FORDER", "FID", "FPARENT_ID", "FEATURE"}
# The standard's numbers, ETIM's extensions, and the features of ETIM and of ECLASS. Any other
# feature is free text, in which a German `1.000` is a thousand.
_DECIMALS = re.compile(
    r"(?:.*/)?(?:PRICE_(?:AMOUNT|FACTOR|QUANTITY|UNIT_FACTOR)|(?:PRICE_)?FACTOR|TAX|LOWER_BOUND"
    r"|UPPER_BOUND|NO_CU_PER_OU|QUANTITY_(?:MIN|MAX|INTERVAL)|DELIVERY_TIME|LEADTIME"
    r"|STATISTICS_FACTOR|UDX\.EDXF\.\w+)"
    r"|.*/PRODUCT_DIMENSIONS/\w+|EF\w{6}|\d{4}-.+#02-.+"
)


def _record_of(product: Element, place: Place, limits: Limits, spellings: Spellings) -> Record:
    is_deletion = _take_mode(product, place) == "delete"
    features = [(_name_of(each), each) for each in product.iter("{*}FEATURE")]
    for _, feature in features:
        if (parent := feature.getparent()) is not None:
            parent.remove(feature)
    _remove_empty_containers(product)
    record = record_in(product, place, limits)
    taken, properties = set(map(name_key, record.values)), list[tuple[str, Terms]]()
    for name, feature in features:
        term = spellings.term_for(f"FEATURE/{name}" if name_key(name) in taken else name)
        properties += [(term, value) for value in _values_of(feature, place, limits)]
    record.values |= terms_of(properties, place, limits)
    if is_deletion:
        record.values[DELETE] = "true"
    return record


def _take_mode(product: Element, place: Place) -> str:
    """Take out the mode, which says what to do with the product and is no part of it."""
    written = product.get("mode", "")
    if "mode" in dict(product.items()):  # removing a DOCTYPE's default crashes lxml
        del product.attrib["mode"]
    if (mode := written.strip().lower()) not in ("", "new", "update", "delete"):
        cause = f"the mode of <{local_name(product)}> is new, update or delete"
        raise InputError(f"{cause}, not '{written[:80]}'", place)
    return mode


def _remove_empty_containers(product: Element) -> None:
    """Remove what held only features, since it would be a term that never has a value."""
    for container in reversed(list(product.iter(*_CONTAINERS))):
        is_empty = not (len(container) or container.attrib or (container.text or "").strip())
        if is_empty and (parent := container.getparent()) is not None:
            parent.remove(container)


def _name_of(feature: Element) -> str:
    names = _texts(feature, _NAMES)
    if irdi := next(filter(is_irdi, names), None):
        return irdi
    # Lists of selling points call each feature "-", and have their name on the group.
    for group in feature.iterancestors() if not any(map(_has_letters, names)) else ():
        names += _texts(group, ("{*}REFERENCE_FEATURE_GROUP_NAME",))
    return next(filter(_has_letters, names), "FEATURE")


def _values_of(feature: Element, place: Place, limits: Limits) -> list[Terms]:
    unit = next(iter(_texts(feature, _UNITS)), None)
    values: list[Terms] = []
    for child in list(feature):
        if local_name(child) in _VALUES:
            values.append({"": text_of(child), **said(unit=unit, lang=child.get("lang"))})
        if local_name(child) in _VALUES or local_name(child) in _NO_DATA:
            feature.remove(child)
    values = values or [{"": None, **said(unit=unit)}]
    if len(feature):
        values[0] |= {f"/{path}": each for path, each in terms_in(feature, place, limits).items()}
    return values


def _texts(element: Element, paths: tuple[str, ...]) -> list[str]:
    texts = ((element.findtext(path) or "").strip() for path in paths)
    return list(filter(None, texts))


def _has_letters(name: str) -> bool:
    return any(character.isalnum() for character in name)


PRESET = Preset(
    "BMEcat",
    marks=("BMECAT",),
    records=("ARTICLE", "PRODUCT"),
    record_of=_record_of,
    decimals=_DECIMALS,
    updates=("T_UPDATE_PRODUCTS", "T_UPDATE_PRICES"),
    partial_updates=("T_UPDATE_PRICES",),
)
