"""Values are compared by their layout, and a rare one with the frequent one that it resembles."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from enum import StrEnum

from rapidfuzz import process
from rapidfuzz.distance import OSA, Hamming

from fcd.cleaning.safe import PLACEHOLDER
from fcd.profiling.categories import is_sibling

_LONGEST = 300
_MOST_MODELS, _MOST_RARE, _MOST_SHORTENED = 1000, 5000, 100
_RARER = 3
_PLACEHOLDER = re.compile(PLACEHOLDER)
_LETTERS, _DIGITS = re.compile(r"[^\W\d_]+"), re.compile("[0-9]+")
_WORDS = re.compile(r"[^\W\d_]+|[-+]?[0-9]+(?:[.,][0-9]+)*|[+#<>%]|-$")


class Likeness(StrEnum):
    SPELLING = "other spellings"
    TYPO = "typos"
    SHORT = "abbreviations"


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.match(text))


def layout_of(text: str) -> str:
    """Give `9-Aa` for `12-Apr`. Runs of one kind count once, and so do words in a row."""
    cased = _LETTERS.sub(lambda word: _case_of(word[0]), text[:_LONGEST])
    return re.sub(r"\b(Aa|A|a)(?: \1\b)+", r"\1", _DIGITS.sub("9", cased))


def _case_of(word: str) -> str:
    return "A" if word.isupper() else "Aa" if word[0].isupper() else "a"


def folded(text: str) -> str:
    """Leave out case, accents, punctuation and the order of words. Numbers keep their order."""
    bare = text if text.isascii() else unicodedata.normalize("NFKD", text)
    words = _WORDS.findall(re.sub("[\u0300-\u036f']", "", bare.casefold()))
    return "".join(words if _DIGITS.search(bare) else sorted(words))


def likeness(value: str, model: str) -> Likeness | None:
    """Tell in which way the value may be a wrong form of the model."""
    if not value or not model:
        return None
    if folded(value) == folded(model) != "":
        return Likeness.SPELLING
    if _is_typo(value.casefold(), model.casefold()) and not is_sibling(value, model):
        return Likeness.TYPO
    return Likeness.SHORT if _shortens(value, model) or _shortens(model, value) else None


def _is_typo(value: str, model: str) -> bool:
    allowed = max(len(model) // 4, 1)
    if len(value) == len(model) and Hamming.distance(value, model) <= max(0.4 * len(model), 1):
        return len(model) > 1
    return len(model) > 2 and OSA.distance(value, model, score_cutoff=allowed) <= allowed


def _shortens(short: str, long: str) -> bool:
    first, second = (re.sub(r"[\W_]", "", each.casefold()) for each in (short, long))
    if not first.isalpha() or first[0] != second[:1] or len(first) >= len(second):
        return False
    rest = iter(second)
    return all(letter in rest for letter in first)


def resembling(
    counts: Mapping[str, int], right: Collection[str] = ()
) -> dict[str, tuple[str, Likeness]]:
    """Give each value the one far more frequent value that it resembles. `right` ones have none."""
    found: dict[str, tuple[str, Likeness]] = {}
    if len(counts) > 0.9 * sum(counts.values()):
        return found
    alike = defaultdict(list)
    for value in counts:
        alike[folded(value[:_LONGEST]) or value].append(value)
    for first, *others in alike.values():
        known = [each for each in (first, *others) if each in right]
        for value in (first, *others) if others and len(known) < 2 else ():
            if value != (model := [*known, first][0]) and (known or counts[first] > counts[value]):
                found[value] = (model, Likeness.SPELLING)
    proper = [each for each in counts if each not in found and not is_placeholder(each)]
    models = [each for each in proper[:_MOST_MODELS] if counts[each] >= _RARER]
    lowered = [each.casefold() for each in models]
    for value in proper[-_MOST_RARE:] if models else ():
        least = _RARER * counts[value]
        if value in right or least > counts[models[0]] or len(value) > _LONGEST:
            continue
        cutoff = len(value) // 2 + 1
        close = process.extract(value.casefold(), lowered, scorer=OSA.distance, score_cutoff=cutoff)
        near = [(models[at], far) for _, far, at in close if counts[models[at]] >= least]
        nearest = [model for model, far in near if far == near[0][1]]
        # Of two that are equally near, one may be far more likely.
        is_clear = len(nearest) == 1 or (nearest and counts[nearest[0]] > 10 * counts[nearest[1]])
        if is_clear and likeness(value, nearest[0]) is Likeness.TYPO:
            found[value] = (nearest[0], Likeness.TYPO)
        elif len(counts) <= _MOST_SHORTENED:
            full = [
                m for m in models if counts[m] >= least and likeness(value, m) is Likeness.SHORT
            ]
            found |= {value: (full[0], Likeness.SHORT)} if len(full) == 1 else {}
    # A frequent typo is no model for another.
    return {value: (found.get(model, (model,))[0], how) for value, (model, how) in found.items()}
