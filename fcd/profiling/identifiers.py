"""The `format` or the built-in list that a column's values belong to."""

from fcd.profiling.counts import Counts, Suggestion
from fcd.rules.lists import BUILT_IN, built_in_list
from fcd.values.identifiers import FORMATS

_PROBED = 100
_MOST_OF_THE_DISTINCT = 0.6
_LISTED = 0.95
_LONGEST_CODE = 6

# Ordinary words and numbers pass these by chance, unless there are enough of them.
_LEAST_DISTINCT = {"bic": 8, "gtin": 4}
_LEAST_LISTED = 5

_CODE_NAMES = {
    "iso3166-1": ("country", "land", "pays"),
    "iso4217": ("curr", "ccy", "waers", "währung"),
    "iso639-1": ("lang", "sprach"),
}


def suggest_format(name: str, counts: Counts) -> Suggestion | None:
    for key, wanted in FORMATS.items():
        is_named = key in name.casefold().replace("-", "")
        # Any nine digits are a D-U-N-S number.
        if not is_named and (key == "duns" or len(counts) < _LEAST_DISTINCT.get(key, 1)):
            continue
        probe = counts.values.gather_every(len(counts) // _PROBED + 1)
        if wanted.test(probe).sum() < _MOST_OF_THE_DISTINCT * len(probe):
            continue
        fits = wanted.test(counts.values).fill_null(False)
        if counts.mostly(fits):
            return Suggestion({"format": key}, fits)
    return None


def suggest_source(name: str, counts: Counts) -> Suggestion | None:
    if counts.share(counts.values.str.len_bytes() <= _LONGEST_CODE) < _LISTED:
        return None
    for key in BUILT_IN:
        fits = counts.among(built_in_list(key).rows.to_series().to_list())
        is_named = any(word in name.casefold() for word in _CODE_NAMES.get(key, ()))
        # `CA`, `DE` and `IN` are states of the USA too.
        enough = 1 if is_named else max(_LEAST_LISTED, 0.8 * len(counts))
        if fits.sum() >= enough and counts.share(fits) >= _LISTED:
            return Suggestion({"source": key}, fits)
    return None
