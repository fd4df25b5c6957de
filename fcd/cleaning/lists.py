"""A list's values are found under other spellings: surely, or as the nearest."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from fcd.cleaning.codes import Names, likely_names, names_of_own_list, sure_names
from fcd.rules.lists import BUILT_IN

MOST_SUGGESTED = 3
NAME, VALUE = "name", "value"

_SHORTEST_MISTYPED, _SHORTEST_TWICE_MISTYPED, _LONGEST = 3, 8, 200
# A mark between digits, a sign and a hyphen at the end have a meaning: 1.5, -5 and the grade A-.
_IDLE_SEPARATORS = re.compile(
    r"(?<=[^\W\d_])[\s._,/'\u2019-]+(?=[^\W\d_])"
    r"|(?<=[^\W\d_])[\s_/-]+(?=\d)|(?<=\d)[\s_/-]+(?=[^\W\d_])"
    r"|(?<=[^\W\d_])\.(?=\x00)|(?<=\s)\s+"
    r"|(?<=\d)\s+(?=[-/]\s+\d)|(?<=\d\s[-/])\s+(?=\d)"
)
_SEPARATORS = re.compile(r"[\s._,/?!*'\"()-]+")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)\s*[.,/-]\s*(?=\d)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LEADING_ZEROS = re.compile(r"\x000+(?=[^\x00])")
_NO_DIGITS = re.compile("[^0-9|]")

_Fold = Callable[[str], str]


class _Index:
    """An index finds the values that a spelling may stand for, once both are folded."""

    def __init__(self, fold: _Fold, names: Names) -> None:
        self._fold = fold
        spellings = self.folded([name for name, _ in names])
        self.values = {each: value for each, (_, value) in zip(spellings, names, strict=True)}
        self._further: dict[str, set[str]] = defaultdict(set)
        """Few spellings stand for several values, and a set for each would take long."""
        for spelling, (_, value) in zip(spellings, names, strict=True):
            if self.values[spelling] != value:
                self._further[spelling].add(value)

    def folded(self, texts: Sequence[str]) -> list[str]:
        """Fold the texts as one, since a list may have 100,000."""
        whole = "\0".join(["", *(text.replace("\0", "\1") for text in texts), ""])
        return self._fold(whole).split("\0")[1:-1]

    def meant_by(self, folded: str) -> set[str]:
        found = self.values.get(folded)
        return set() if found is None else {found, *self._further.get(folded, ())}


class ListSpellings:
    """The spellings are those by which people know the values of one list."""

    def __init__(self, values: pl.Series, list_name: str | None, names: pl.DataFrame) -> None:
        """`names` has further ones, each beside the value that it means for sure."""
        self._values, self._list_name = values, list_name
        self._listed = pl.concat([pl.DataFrame({NAME: values, VALUE: values}), names])

    def sure(self, texts: pl.Series) -> list[str | None]:
        """Give for each text the one value that differs only in its spelling, or else None."""
        # Only a few of a long list's values have the same letters and digits as some text.
        alike = self._listed.filter(self._letters.is_in(_letters_and_digits(texts).implode()))
        own, given = _Index(_without_idle_marks, alike.rows()), texts.to_list()
        meant = list(map(own.meant_by, own.folded(given)))
        if not all(meant) and self._other_names:
            others = map(self._others.meant_by, self._others.folded(given))
            meant = [first or second for first, second in zip(meant, others, strict=True)]
        return [each.pop() if len(each) == 1 else None for each in meant]

    def nearest(self, wrong: str) -> list[str]:
        """Give the values that may have been meant, or none if too many are equally near."""
        (folded,) = self._loose.folded([wrong[:_LONGEST]])
        near = [folded] if folded in self._loose.values else self._mistyped(folded)
        values = set().union(*map(self._loose.meant_by, near))
        return sorted(values) if folded and len(values) <= MOST_SUGGESTED else []

    def _mistyped(self, folded: str) -> list[str]:
        """Find the nearest spellings with the same digits, as another number is another thing."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        digits = _NO_DIGITS.sub("", folded)
        if len(folded) < _SHORTEST_MISTYPED or digits == folded:
            return []
        edits = 1 if len(folded) < _SHORTEST_TWICE_MISTYPED else 2
        found = process.extract(
            folded, self._spellings, scorer=OSA.distance, score_cutoff=edits, limit=None
        )
        near = {text: far for text, far, _ in found if _NO_DIGITS.sub("", text) == digits}
        return [text for text, far in near.items() if far == min(near.values())]

    @cached_property
    def _letters(self) -> pl.Series:
        return _letters_and_digits(self._listed[NAME])

    @cached_property
    def _other_names(self) -> Names:
        name = self._list_name
        return sure_names(name) if name in BUILT_IN else names_of_own_list(self._values)

    @cached_property
    def _others(self) -> _Index:
        return _Index(lambda text: _without_idle_marks(_without_accents(text)), self._other_names)

    @cached_property
    def _loose(self) -> _Index:
        likely = likely_names(self._list_name or "")
        return _Index(_loosely, [*self._listed.rows(), *self._other_names, *likely])

    @cached_property
    def _spellings(self) -> list[str]:
        """List what a mistyped text is held against. Any short code is near some other."""
        own = set(self._loose.folded(self._values.to_list())) if self._other_names else None
        return [each for each in self._loose.values if own is None or len(each) > 3 or each in own]


def _letters_and_digits(texts: pl.Series) -> pl.Series:
    return texts.str.to_uppercase().str.replace_all(r"[^\p{L}\p{N}]+", "")


def _without_idle_marks(text: str) -> str:
    return _IDLE_SEPARATORS.sub("", text.replace("\xa0", " ")).casefold()


def _without_accents(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def _loosely(text: str) -> str:
    """Take out case, accents and separators, and the zeros that a spreadsheet drops."""
    marked = _BETWEEN_DIGITS.sub("|", _without_accents(text))  # M1.6 is not M16
    return _LEADING_ZEROS.sub("\0", _SEPARATORS.sub("", marked).casefold())
