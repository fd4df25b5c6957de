"""An erased record is masked where it is mentioned: in sentences, file names, SQL and rules."""

import re
import secrets
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import polars as pl

from fcd.scoring.sensitive import MASK

SHORTEST_IN_FREE_TEXT = 4
"""A shorter value would be found in any word."""

_MOST_IN_A_SEARCH = 100
"""A search has at most so many values, of so many characters. Polars refuses a large pattern."""
_NOTHING = r"[^\s\S]"
_WORD = re.compile(r"[^\W_]+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?")
_NUMBER = re.compile(r"[+-]?[\d.,]+")
_SQL_LITERAL = re.compile(r"""("[^"]*")|([<>]=?\s*)?(?:'((?:[^']|'')*)'|(?<![\w.])(\d[\d.]*))""")
_SQL_KEYS = ("where", "when", "check", "derive", "sql", "trust")
_LIST_KEYS = ("values", "lists", "missing", "map", "default", "with")
_TEXT_KEYS, _ID_KEYS = ("message", "description", "not_run"), ("id", "name")


class Mentions:
    """Mentions are one record's values in a text, in any case and with anything between words."""

    def __init__(self, key: str, values: Collection[str], words: Collection[str] = ()) -> None:
        """Take the `words` as parts of its values, such as a surname, that no other record has."""
        self._key = key.casefold()
        self.new_ids: dict[str, str] = {}
        """`in_rules` notes here the ids and names of rules that it has replaced."""
        self._exact = {value.casefold() for value in (key, *values)}
        telling = sorted(
            {each for each in (key, *values) if len(each) >= SHORTEST_IN_FREE_TEXT},
            key=lambda each: (-len(each), each),
        )
        self._names = [each for each in telling if each == key or not _is_quantity(each)]
        self._as_words = _as_words(_any_of(self._names))
        self._parts = _as_words(_any_of(sorted(words)))
        self._anywhere = re.compile(f"{_any_of(telling)}|{self._parts.pattern}", re.IGNORECASE)

    def are_in(self, text: str) -> bool:
        """Tell whether a text names the record, even if nothing else ties the two together."""
        return self._as_words.search(text) is not None

    def are_among(self, texts: Iterable[pl.Series]) -> bool:
        """Tell whether a file holds the record: a key that is no number, or two of its values."""
        short = (each for each in self._names if len(each) <= _MOST_IN_A_SEARCH)
        first = sorted(short, key=lambda each: each.casefold() != self._key)[:_MOST_IN_A_SEARCH]
        ways = "|".join(map(re.escape, first)) or _NOTHING
        words = rf"(?i)(?-u:\b{{start-half}})(?:{ways})(?-u:\b{{end-half}})"
        met: set[str] = set()
        for each in texts:
            found = each.str.extract_all(words).explode().drop_nulls().unique()
            met.update(map(str.casefold, found))
            if len(met) > 1 or (self._key in met and not _is_quantity(self._key)):
                return True
        return False

    def masked(self, text: str) -> str:
        """Mask every value in a text that is known to be about the record."""
        return self._anywhere.sub(MASK, text)

    def masked_if_named(self, text: str) -> str:
        return self.masked(text) if self.are_in(text) else text

    def in_rules(self, document: Any) -> Any:
        """Mask the values in rules or a query. Terms and settings stay, and the rules can run."""
        return map_texts(self._with_masked_maps(document), self._in_setting)

    def _with_masked_maps(self, part: Any) -> Any:
        """Mask what the maps of fixes look up, which are keys and no texts."""
        if isinstance(part, list):
            return list(map(self._with_masked_maps, part))
        if not isinstance(part, dict):
            return part
        if isinstance(pairs := part.get("map"), dict):
            return part | {"map": {self._in_value(old): new for old, new in pairs.items()}}
        return {key: self._with_masked_maps(each) for key, each in part.items()}

    def _in_setting(self, text: str, path: Sequence[str]) -> str:
        # Below these, the keys are names that the rules' author chose.
        owners = (each for each in path if each in ("derive", "lists", "map", "match"))
        key = next(owners, path[-1] if path else "")
        if key in _SQL_KEYS:
            return _SQL_LITERAL.sub(self._in_literal, text)
        if key in _LIST_KEYS:
            return self._in_value(text)
        if key in _ID_KEYS and self.are_in(text):  # no two checks may get one id
            return self.new_ids.setdefault(text, f"erased_{secrets.token_hex(4)}")
        if key in ("pattern", "replace"):
            return self._as_words.sub("erased", text)
        return self._as_words.sub(MASK, text) if key in _TEXT_KEYS else text

    def with_new_ids(self, text: str) -> str:
        """Put the new ids into a text that is a check's id, or holds some."""
        for old in sorted(self.new_ids, key=len, reverse=True):
            text = text.replace(old, self.new_ids[old])
        return text

    def _in_literal(self, match: re.Match[str]) -> str:
        name, ordering, quoted, number = match.groups()
        value = number or (quoted or "").replace("''", "'")
        is_unequal = match.string.endswith("<", 0, match.start())
        is_bound = ordering and not is_unequal and _is_quantity(value)
        if name or (is_bound and value != self._key) or (masked := self._in_value(value)) == value:
            return match[0]
        return (ordering or "") + (masked if number else "'" + masked.replace("'", "''") + "'")

    def _in_value(self, value: str) -> str:
        """Mask a value. A date or a number gives way to another, since a rule may compare it."""
        folded = value.strip().casefold()
        if folded in self._exact and (folded == self._key or len(folded) >= SHORTEST_IN_FREE_TEXT):
            return "0001-01-01" if _DATE.fullmatch(value) else "-1" if _is_quantity(value) else MASK
        value = self._as_words.sub(MASK, value)
        return self._parts.sub(MASK, value) if "%" in value else value


def map_texts(part: Any, edit: Callable[[str, Sequence[str]], str], *path: str) -> Any:
    """Copy a JSON document with each text edited. `edit` also gets the keys that lead to it."""
    if isinstance(part, dict):
        return {key: map_texts(each, edit, *path, key) for key, each in part.items()}
    if isinstance(part, list):
        return [map_texts(each, edit, *path) for each in part]
    return edit(part, path) if isinstance(part, str) else part


def words_of(values: Iterable[str]) -> set[str]:
    """Give the words of those values that have several, in lower case."""
    parts = (part.strip(",.()").lower() for each in values if " " in each for part in each.split())
    return {part for part in parts if len(part) >= SHORTEST_IN_FREE_TEXT and _is_word(part)}


def _is_word(text: str) -> bool:
    return text.replace("-", "").replace("'", "").isalpha()


def _as_words(ways: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{ways})(?![^\W_])", re.IGNORECASE)


def _is_quantity(value: str) -> bool:
    return bool(_DATE.fullmatch(value) or _NUMBER.fullmatch(value))


def _any_of(values: Iterable[str]) -> str:
    ways = []
    for value in values:
        ways.append(re.escape(value))
        if len(words := _WORD.findall(value)) > 1 and not _is_quantity(value):
            ways.append(r"[\W_]{1,3}".join(words))
    return "|".join(ways) or _NOTHING
