"""Keeps apart the properties of a catalogue whose names differ only in case, as `D` and `d`."""

import re

from fcd.values.text import clean_text, name_key

# In a shorter run of letters, a symbol or a unit, case has a meaning: `Da`, `da`, `mW`, `MW`.
_WORD = re.compile(r"[^\W\d_]{4,}")


class Spellings:
    """Of one document, so that a spelling has the same term in all its records."""

    def __init__(self) -> None:
        self.doubts: list[str] = []
        self._terms: dict[str, str] = {}
        self._taken: dict[str, str] = {}

    def term_for(self, name: str) -> str:
        spelling = _WORD.sub(lambda word: word[0].casefold(), clean_text(name))
        if spelling not in self._terms:
            self._terms[spelling] = self._free_term(name)
        return self._terms[spelling]

    def _free_term(self, name: str) -> str:
        term, number = name, 1
        while name_key(term) in self._taken:
            number += 1
            term = f"{name}_{number}"
        if term != name:
            cause = f"case does not count in terms, so a rule for '{name}' checks"
            first = self._taken[name_key(name)]
            self.doubts.append(f"{cause} '{first}'; the feature '{name}' is read as '{term}'")
        self._taken[name_key(term)] = term
        return term
