"""An ISO 29002-10 catalogue with every kind of value, and the terms that it means."""

URN = "urn:iso:std:iso:ts:29002:-{}:ed-1:tech:xml-schema:{}"
CLASS, UNIT, RED = "9999-T#01-BOLT#1", "9999-T#05-MM#1", "9999-T#07-RED#1"


def irdi(code):
    return f"9999-T#02-{code}#1"


def _number(text, kind="real"):
    return f"<v:{kind}_value>{text}</v:{kind}_value>"


def _string(text, language):
    return f"<b:local_string><b:content>{text}</b:content>{language}</b:local_string>"


_GERMAN = "<b:language_code>de</b:language_code><b:country_code>CH</b:country_code>"
_ENGLISH = "<b:language_code>en</b:language_code>"
_LANGUAGE = "9999-T#LG-X#1"
_BY_REFERENCE = f"<b:language_ref>{_LANGUAGE}</b:language_ref>"

# For each property: its value's element, and its terms by their endings.
VALUES = {
    "TEXT": ("<v:string_value> a &amp; b </v:string_value>", {"": " a & b "}),
    "REAL": (_number("1.250"), {"": "1.250"}),
    "FLAG": ("<v:boolean_value>true</v:boolean_value>", {"": "true"}),
    "DAY": ("<v:date_value>2024-03-01</v:date_value>", {"": "2024-03-01"}),
    "COLOUR": (f'<v:controlled_value value_ref="{RED}"/>', {"": RED}),
    "CODE": (f'<v:controlled_value value_ref="{RED}" value_code="R"/>', {"": "R", "/@ref": RED}),
    "LENGTH": (
        f'<v:measure_single_number_value UOM_code="mm" UOM_ref="{UNIT}">'
        f"<v:presentation_value>{_number(4)}</v:presentation_value>{_number(40, 'integer')}"
        "</v:measure_single_number_value>",
        {"": "40", "/@unit": "mm", "/@unit_ref": UNIT},
    ),
    "RANGE": (
        f'<v:measure_range_value UOM_ref="{UNIT}"><v:lower_value>{_number(-5)}</v:lower_value>'
        f"<v:upper_value>{_number(80)}</v:upper_value></v:measure_range_value>",
        {"": ["-5", "80"], "/@qualifier": ["lower", "upper"], "/@unit": [UNIT, UNIT]},
    ),
    "VOLTS": (
        '<v:measure_qualified_number_value UOM_code="V"><v:qualified_value qualifier_code="NOM">'
        f"{_number(230)}</v:qualified_value></v:measure_qualified_number_value>",
        {"": "230", "/@qualifier": "NOM", "/@unit": "V"},
    ),
    "PRICE": (
        f'<v:currency_value currency_code="EUR">{_number("0.20")}</v:currency_value>',
        {"": "0.20", "/@currency": "EUR"},
    ),
    "NAME": (
        "<v:localized_text_value><v:content>"
        f"{_string('Schraube', _GERMAN)}{_string('bolt', _ENGLISH)}"
        "</v:content></v:localized_text_value>",
        {"": ["Schraube", "bolt"], "/@lang": ["de-CH", "en"]},
    ),
    "LABEL": (
        "<v:localized_text_value><v:content>"
        f"{_string('vis', _BY_REFERENCE)}{_string('nut', _BY_REFERENCE + _ENGLISH)}"
        "</v:content></v:localized_text_value>",
        {"": ["vis", "nut"], "/@lang": [_LANGUAGE, "en"], "/@lang_ref": [None, _LANGUAGE]},
    ),
    "PART": ('<v:item_reference_value item_local_ref="b"/>', {"": "b"}),
    "SIZES": (
        f"<v:set_value>{_number(1)}<v:null_value/>{_number(2)}</v:set_value>",
        {"": ["1", None, "2"]},
    ),
    "EITHER": (
        f"<v:one_of>{_number(1)}{_number(2)}</v:one_of>",
        {"": ["1", "2"], "/@choice": "one_of"},
    ),
    "INCHES": (
        "<v:rational_value><v:whole_part>1</v:whole_part><v:numerator>1</v:numerator>"
        "<v:denominator>2</v:denominator></v:rational_value>",
        {"": "1 1/2"},
    ),
    "OHMS": (
        "<v:complex_value><v:real_part>3</v:real_part><v:imaginary_part>-4</v:imaginary_part>"
        "</v:complex_value>",
        {"": "3-4i"},
    ),
    "SHEET": ("<v:file_value><v:URI>a.pdf</v:URI></v:file_value>", {"": "a.pdf"}),
    "HEAD": (
        f'<v:composite_value><v:field property_ref="{irdi("WIDTH")}">{_number(13)}</v:field>'
        "</v:composite_value>",
        {f"/{irdi('WIDTH')}": "13"},
    ),
}


def pair(code, value):
    return f'<property_value property_ref="{irdi(code)}">{value}</property_value>'


def catalogue(*items):
    return (
        f'<catalogue xmlns="{URN.format(10, "catalogue")}" xmlns:v="{URN.format(10, "value")}" '
        f'xmlns:b="{URN.format(4, "basic")}">{"".join(items)}</catalogue>'
    )


EVERY_KIND = catalogue(
    f'<item class_ref="{CLASS}" local_id="i1" is_model="false">'
    f"<classification_ref>{CLASS}</classification_ref>"
    '<reference reference_number="B-1" organization_code="Reiher"/>'
    f"{''.join(pair(code, value) for code, (value, _) in VALUES.items())}</item>"
)
TERMS = {
    "@class_ref": CLASS,
    "@local_id": "i1",
    "@is_model": "false",
    "classification_ref": CLASS,
    "reference/@reference_number": "B-1",
    "reference/@organization_code": "Reiher",
    **{irdi(code) + end: each for code, (_, ends) in VALUES.items() for end, each in ends.items()},
}
