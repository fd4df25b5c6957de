"""A column's profile holds its figures, and the checks that most of its values obey."""

from collections.abc import Callable
from functools import partial

from fcd.cleaning.safe import PLACEHOLDER
from fcd.errors import FcdError
from fcd.profiling.categories import LONG_LIST, Vouch, suggest_values
from fcd.profiling.counts import SuggestedCheck, ValueCounts
from fcd.profiling.dependencies import DependencyFinder
from fcd.profiling.model import ColumnProfile, Frequency
from fcd.profiling.patterns import shapes_of, suggest_pattern
from fcd.profiling.sample import Sample
from fcd.profiling.sensitivity import SECRET, ColumnMasking
from fcd.profiling.types import booleans_in, suggest_type, value_range
from fcd.report.wording import share_of
from fcd.rules.lists import BUILT_IN, built_in_list
from fcd.tables.table import Column
from fcd.values.identifiers import FORMATS
from fcd.values.patterns import compile_pattern

_REQUIRED = 0.95  # the share of the records that must have a value
_SHOWN = 5
_LONGEST_SHOWN = 200
_VOUCHED = 200  # so many of a pattern's outliers are compared with the other columns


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


def profile_column(
    column: Column, sample: Sample, finder: DependencyFinder, masking: ColumnMasking
) -> ColumnProfile:
    counts, filled = sample.counts(column), sample.filled[column.key]
    suggestion = _suggest(column.name, counts, partial(finder.vouched, column.key), masking)
    settings = suggestion.settings
    placeholders = counts.share(counts.among(settings.get("missing", ())))
    if filled and filled * (1 - placeholders) >= _REQUIRED * sample.well_shaped:
        settings = {"required": True, **settings}
    outliers = counts.where(~suggestion.fits)
    shown = LONG_LIST if "values" in settings else _SHOWN
    ends = value_range(counts, settings)
    shapes = counts.by(shapes_of(counts.values))
    return ColumnProfile(
        term=column.name,
        repeated=column.repeated,
        sensitive=masking.kind,
        filled=filled,
        fill_rate=share_of(filled, sample.well_shaped) if sample.well_shaped else None,
        distinct=len(counts),
        distinct_in_sample=sample.is_partial and column.key not in sample.counted,
        type=settings.get("type", "text") if filled else None,
        range=None if any(map(masking.hides, ends or ())) else ends,
        shapes=[] if masking.kind == SECRET else _most_frequent(shapes),
        frequent=_most_frequent(counts, masking.shown),
        suggested=settings,
        outlier_rate=share_of(outliers.total, counts.total),
        outliers=[masking.shown(value)[:_LONGEST_SHOWN] for value in outliers.values[:shown]],
    )


def _most_frequent(counts: ValueCounts, shown: Callable[[str], str] = str) -> list[Frequency]:
    return [
        Frequency(text=shown(text)[:_LONGEST_SHOWN], share=share_of(count, counts.total))
        for text, count in counts.pairs(_SHOWN)
    ]


def _suggest(
    name: str, counts: ValueCounts, vouch: Vouch, masking: ColumnMasking
) -> SuggestedCheck:
    """Suggest one kind of check for a column, so that a wrong value is found once."""
    nothing = SuggestedCheck({}, counts.values.is_not_null())
    if not counts or masking.kind == SECRET:  # even a pattern would help to guess one
        return nothing
    proper = counts.where(~counts.values.str.contains(PLACEHOLDER))
    # A list keeps its placeholders: `NA` is Namibia, and `none` may be a category.
    found = suggest_source(name, counts) or _boolean(counts, vouch)
    if found is None and proper:
        typed = suggest_format(name, proper) or suggest_type(name, proper, bounded=not masking.kind)
        found = _with_missing(typed, proper, counts)
    return found or _list_or_pattern(counts, proper, vouch, masking) or nothing


def _list_or_pattern(
    counts: ValueCounts, proper: ValueCounts, vouch: Vouch, masking: ColumnMasking
) -> SuggestedCheck | None:
    """Prefer a pattern that finds as much as a long list, to which the next file will add."""
    listed = suggest_values(counts, vouch)
    if listed and any(map(masking.hides, listed.settings["values"])):
        listed = None
    if not proper or (listed and len(listed.settings["values"]) <= LONG_LIST):
        return listed
    found = suggest_pattern(proper)
    if found is None or vouch(proper.values.filter(~found.fits).head(_VOUCHED).to_list()):
        return listed
    # `NAN` is a code like any other among codes of three letters.
    matches = counts.values.str.contains(compile_pattern(found.settings["pattern"]))
    proper = counts.where(matches | counts.among(proper.values.to_list()))
    fits = proper.among(counts.values.filter(matches).to_list())
    if listed and counts.share(~listed.fits) > 2 * proper.share(~fits):
        return listed
    return _with_missing(SuggestedCheck(found.settings, fits), proper, counts)


def _boolean(counts: ValueCounts, vouch: Vouch) -> SuggestedCheck | None:
    """Suggest a boolean only if the other values are misspelt: a third answer makes it a list."""
    fits = booleans_in(counts)
    if fits is None:
        return None
    if not fits.all():
        listed = suggest_values(counts, vouch)
        if listed is None or (listed.fits & ~fits).any():
            return None
    return SuggestedCheck({"type": "boolean"}, fits)


def _with_missing(
    found: SuggestedCheck | None, proper: ValueCounts, counts: ValueCounts
) -> SuggestedCheck | None:
    """Extend what was found without the placeholders to all values."""
    if found is None or len(proper) == len(counts):
        return found
    missing = counts.values.filter(~counts.among(proper.values.to_list())).to_list()
    wrong = proper.values.filter(~found.fits).to_list()
    return SuggestedCheck({**found.settings, "missing": sorted(missing)}, ~counts.among(wrong))


def suggest_format(name: str, counts: ValueCounts) -> SuggestedCheck | None:
    for key, wanted in FORMATS.items():
        is_named = key in name.casefold().replace("-", "")
        # Any nine digits are a D-U-N-S number.
        if not is_named and (key == "duns" or len(counts) < _LEAST_DISTINCT.get(key, 1)):
            continue
        probe = counts.values.gather_every(len(counts) // _PROBED + 1)
        try:
            if wanted.test(probe).sum() < _MOST_OF_THE_DISTINCT * len(probe):
                continue
            fits = wanted.test(counts.values).fill_null(False)
        except FcdError as failure:  # only a plug-in's format raises one
            FORMATS.warn_of_skipping(failure.cause)
            continue
        if counts.mostly(fits):
            return SuggestedCheck({"format": key}, fits)
    return None


def suggest_source(name: str, counts: ValueCounts) -> SuggestedCheck | None:
    if counts.share(counts.values.str.len_bytes() <= _LONGEST_CODE) < _LISTED:
        return None
    for key in BUILT_IN:
        fits = counts.among(built_in_list(key).rows.to_series().to_list())
        is_named = any(word in name.casefold() for word in _CODE_NAMES.get(key, ()))
        # `CA`, `DE` and `IN` are states of the USA too.
        enough = 1 if is_named else max(_LEAST_LISTED, 0.8 * len(counts))
        if fits.sum() >= enough and counts.share(fits) >= _LISTED:
            return SuggestedCheck({"source": key}, fits)
    return None
