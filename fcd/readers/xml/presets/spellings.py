"""Keeps apart the properties of a catalogue whose names differ only in case, as `D` and `d`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from fcd.errors import InputError, Place
from fcd.tables.table import Table
from fcd.values.text import clean_text, name_key

# In a shorter run of letters, a symbol or a unit, case has a meaning: `Da`, `da`, `mW`, `MW`.
_WORD = re.compile(r"[^\W\d_]{4,}")


class Spellings:
    """Of one document, so that a spelling has the same term in all its records."""

    def __init__(self) -> None:
        self._terms: dict[str, str] = {}
        self._taken: set[str] = set()
        self._alike: dict[str, dict[str, str]] = {}
        """By their common key: the names in the order of the file, each with its term."""

    def term_for(self, name: str) -> str:
        spelling = _WORD.sub(lambda word: word[0].casefold(), clean_text(name))
        if spelling not in self._terms:
            self._terms[spelling] = self._free_term(name)
        return self._terms[spelling]

    def settle(self, table: Table, wanted: frozenset[str], place: Place) -> None:
        """Number the names with upper case first, so that the file's order does not count."""
        renamed: dict[str, str] = {}
        for key, features in self._alike.items():
            if len(features) == 1:
                continue
            names = sorted(features)
            numbers = [term.removeprefix(name) for name, term in features.items()]
            terms = {name: name + number for name, number in zip(names, numbers, strict=True)}
            renamed |= {features[name]: term for name, term in terms.items()}
            told = (f"the feature '{name}' is read as '{term}'" for name, term in terms.items())
            cause = f"case does not count in terms, so {' and '.join(told)}"
            if wanted.intersection(map(name_key, terms.values())) == {key}:
                raise InputError(f"{cause}; name both in the rules, to tell them apart", place)
            table.warnings.append(place.describe(cause))
        if renamed:
            columns = (replace(c, name=_under(c.name, renamed)) for c in table.shape.columns)
            table.shape = replace(table.shape, columns=tuple(columns))

    def _free_term(self, name: str) -> str:
        term, number = name, 1
        while name_key(term) in self._taken:
            number += 1
            term = f"{name}_{number}"
        self._taken.add(name_key(term))
        self._alike.setdefault(name_key(name), {})[name] = term
        return term


def _under(path: str, renamed: Mapping[str, str]) -> str:
    """What is said of a feature, such as `d/@unit`, follows it to its new name."""
    feature = path
    while feature and feature not in renamed:
        feature = feature.rpartition("/")[0]
    return renamed.get(feature, "") + path.removeprefix(feature)
