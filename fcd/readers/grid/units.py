"""The units that exports write in a row of their own, or beside a total."""

import re

_MEASURES = (
    r"[kmµμcd]?(?:g|m|l)[23²³]?|t|to|lbs?|oz|in|inch|ft|yd|gal|ha|qm|cbm|[kM]?(?:W|Wh|V|A|N|Pa|Hz)"
    r"|m?Ah|mA|Nm|m?bar|psi|rpm|dB|°[CF]?|K|%|‰|ppm|m?s|sec|min|h|hrs?|d|[KMGT]B"
    r"|pcs?|pce|ea|pieces?|units?|stk?|stück|hours?|days?|weeks?|months?|years?|tage?|jahre?"
    r"|(?:kilo|milli|centi|zenti)?(?:gram(?:me?)?|met(?:er|re)|lit(?:er|re))s?|tonnes?|percent"
)
_CURRENCIES = (
    "[$€£¥]|[kT]?(?:EUR|USD)|Euro|GBP|CHF|JPY|CNY|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|CAD|AUD|NZD|INR"
    "|BRL|MXN|ZAR|SGD|HKD|KRW|AED|SAR|RUB"
)
_ONE = rf"(?:{_MEASURES}|{_CURRENCIES})\.?"
_UNIT = rf"(?:in )?(?!n/a)(?:{_ONE}|1(?=/))(?: ?/ ?(?:100 ?)?{_ONE})?"
_WRITTEN = rf"(?i)[\[(]? ?{_UNIT} ?[\])]?"


def is_currency(text: str) -> bool:
    return re.fullmatch(_CURRENCIES, text) is not None


def is_unit(text: str) -> bool:
    return re.fullmatch(_WRITTEN, text) is not None
