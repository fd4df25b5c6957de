"""A country, a currency or a language has other names and codes than the one in its list."""

import gettext
from functools import cache

import polars as pl

from fcd.rules.lists import BUILT_IN

Names = list[tuple[str, str]]
"""Each pair is another name, and the list's value that it stands for."""

_COUNTRIES, _SUBDIVISIONS, _CURRENCIES = "iso3166-1", "iso3166-2", "iso4217"
_FIELDS = ("alpha_3", "bibliographic", "numeric", "name", "common_name", "official_name")
_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
_TRANSLATED = {_COUNTRIES: _COUNTRIES, "iso639-1": "iso639-3"}
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_CUSTOMARY: dict[str, Names] = {
    _COUNTRIES: [
        *((name, "GB") for name in ("UK", "Great Britain", "Großbritannien")),
        *[("Russia", "RU"), ("Turkey", "TR"), ("Czech Republic", "CZ"), ("Ivory Coast", "CI")],
        *[("The Netherlands", "NL"), ("UAE", "AE"), ("Russland", "RU")],
        # Two countries go by each of these, so neither is sure.
        *((name, "CD") for name in ("Congo", "Kongo")),
        *(("Korea", code) for code in ("KR", "KP")),
        ("Saint Martin", "MF"),
        ("Saint Martin", "SX"),
    ],
    _CURRENCIES: [("€", "EUR"), ("RMB", "CNY"), ("US$", "USD")],
}
_LIKELY: dict[str, Names] = {_CURRENCIES: [("£", "GBP"), ("$", "USD")]}
_MOST_COUNTRIES = 300


def sure_names(list_name: str) -> Names:
    """Give a built-in list's other names, such as `Germany`, `Deutschland` and `DEU` for `DE`."""
    return [] if list_name == _SUBDIVISIONS else _names(list_name)


def likely_names(list_name: str) -> Names:
    """Give the names that usually mean a value. A province's name may be a city's elsewhere."""
    return _names(list_name) if list_name == _SUBDIVISIONS else _LIKELY.get(list_name, [])


def names_of_own_list(values: pl.Series) -> Names:
    """Give other names for a list in which each value is a currency, or each is a country."""
    if not 1 < len(values) <= _MOST_COUNTRIES or any(map(str.isdigit, values)):
        return []
    for list_name in (_CURRENCIES, _COUNTRIES):
        names = _names(list_name, ())
        codes = dict(names) | {code: code for _, code in names}
        listed = {codes.get(value): value for value in values}
        if None not in listed and len(listed) == len(values) and not _may_be_states(values):
            known = [*_names(list_name), *((code, code) for code in codes.values())]
            # A name that also means an unlisted one stays unsure.
            shared = {name for name, code in known if code not in listed}
            return [(name, listed[code]) for name, code in known if name not in shared]
    return []


def _may_be_states(values: pl.Series) -> bool:
    """Tell whether these may be states of the USA, as `DE` is Delaware too."""
    return set(values) <= {
        *("AL", "AR", "AS", "AZ", "CA", "CO", "DE", "GA", "GU", "ID", "IL", "IN", "KY", "LA"),
        *("MA", "MD", "ME", "MN", "MO", "MP", "MS", "MT", "NC", "NE", "PA", "PR", "SC", "SD"),
        *("TN", "VA", "VI"),
    }


@cache
def _names(list_name: str, languages: tuple[str, ...] = _LANGUAGES) -> Names:
    import pycountry

    collection, field = BUILT_IN[list_name]
    translations = [
        gettext.translation(_TRANSLATED[list_name], pycountry.LOCALES_DIR, [each], fallback=True)
        for each in (languages if list_name in _TRANSLATED else ())
    ]
    names = list(_CUSTOMARY.get(list_name, ()))
    for entry in getattr(pycountry, collection):
        if code := getattr(entry, field, None):
            own = filter(None, (getattr(entry, each, None) for each in _FIELDS))
            translated = (each.gettext(entry.name) for each in translations)
            spelt = {
                each for name in (*own, *translated) for each in (name, name.translate(_UMLAUTS))
            }
            names += [(name, code) for name in sorted(spelt)]
    return names
