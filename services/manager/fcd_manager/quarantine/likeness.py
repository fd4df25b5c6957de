"""Which valid values a wrong one may have been meant for."""

import gettext
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from fcd.rules.lists import BUILT_IN

_MOST_OFFERED = 3

_SHORTEST_MISTYPED, _SHORTEST_TWICE_MISTYPED, _LONGEST = 3, 8, 200
_OTHER_FIELDS = ("alpha_3", "numeric", "name", "common_name", "official_name")
_TRANSLATED = {"iso3166-1": ["de", "es", "fr", "it", "nl", "pt"]}
_CUSTOMARY = {
    "iso3166-1": {"UK": "GB", "Great Britain": "GB", "Russia": "RU", "Turkey": "TR"},
    "iso4217": {"€": "EUR", "£": "GBP", "RMB": "CNY"},
}
_SEPARATORS = re.compile(r"[\s._,/?!*'\"()-]+")
_SPELT_AT = re.compile(r" at | ?[(\[]at[)\]] ?")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LEADING_ZEROS = re.compile(r"\x000+(?=[^\x00])")
_NO_DIGITS = re.compile("[^0-9]")


class Choices:
    """A list's values, each under every spelling by which people know it."""

    def __init__(self, values: Sequence[str], names: Sequence[tuple[str, str]]) -> None:
        spellings = _folded([*values, *(name for name, _ in names)])
        meant = [*values, *(value for _, value in names)]
        self._values = dict(zip(spellings, meant, strict=True))
        self._spellings = list(self._values)
        self._further: dict[str, set[str]] = defaultdict(set)
        """Few spellings stand for several values, and a set for each would take long."""
        for spelling, value in zip(spellings, meant, strict=True):
            if self._values[spelling] != value:
                self._further[spelling].add(value)

    def nearest(self, wrong: str) -> list[str]:
        """Nothing if none is near, or if too many are equally near."""
        (folded,) = _folded([wrong[:_LONGEST]])
        values: set[str] = set()
        for spelling in [folded] if folded in self._values else self._mistyped(folded):
            values |= {self._values[spelling], *self._further.get(spelling, ())}
        return sorted(values) if folded and len(values) <= _MOST_OFFERED else []

    def _mistyped(self, folded: str) -> list[str]:
        """Another number is another thing, however few of its digits differ."""
        digits = _NO_DIGITS.sub("", folded)
        if len(folded) < _SHORTEST_MISTYPED or digits == folded:
            return []
        edits = 1 if len(folded) < _SHORTEST_TWICE_MISTYPED else 2
        found = process.extract(
            folded, self._spellings, scorer=OSA.distance, score_cutoff=edits, limit=None
        )
        near = {text: far for text, far, _ in found if _NO_DIGITS.sub("", text) == digits}
        return [text for text, far in near.items() if far == min(near.values())]


@cache
def other_names(list_name: str) -> list[tuple[str, str]]:
    """For a built-in list: `Germany`, `Deutschland` and `DEU`, each beside `DE`."""
    import pycountry

    collection, field = BUILT_IN[list_name]
    translations = [
        gettext.translation(list_name, pycountry.LOCALES_DIR, [language], fallback=True)
        for language in _TRANSLATED.get(list_name, ())
    ]
    names = list(_CUSTOMARY.get(list_name, {}).items())
    for entry in getattr(pycountry, collection):
        if code := getattr(entry, field, None):
            own = filter(None, (getattr(entry, each, None) for each in _OTHER_FIELDS))
            translated = (each.gettext(entry.name) for each in translations)
            names += [(name, code) for name in {*own, *translated}]
    return names


def tidied(wrong: str) -> Iterator[str]:
    """The same value without what gathers around and in it; the least changed first."""
    bare, address = _SEPARATORS.sub("", wrong), _SPELT_AT.sub("@", wrong).replace(",", ".")
    for text in (wrong, wrong.strip(" .,;:?!*'\"<>"), "".join(wrong.split()), bare, address):
        yield from (text, text.upper(), text.lower())


def _folded(texts: Sequence[str]) -> list[str]:
    """Without case, accents and separators, and without the zeros that a spreadsheet drops.

    They are folded as one text, since a list may have 100,000.
    """
    whole = unicodedata.normalize("NFKD", "\0".join(text.replace("\0", "") for text in texts))
    whole = _SEPARATORS.sub("", _ACCENTS.sub("", whole)).casefold()
    return _LEADING_ZEROS.sub("\0", f"\0{whole}").split("\0")[1:]
