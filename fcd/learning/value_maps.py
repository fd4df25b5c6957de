"""What no rewrite and no vote mends may be mended value by value."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import polars as pl
from rapidfuzz.distance import OSA

from fcd.cleaning.codes import sure_names
from fcd.learning.likeness import Likeness, is_placeholder, likeness, resembling
from fcd.learning.study import Study
from fcd.tables.table import Column

_MOST_MAPPED, _FEW_VALUES, _LONGEST_DEFAULT = 120, 30, 100
_USUAL, _MOST_NAMES = 0.85, 1000
_NAMED_LISTS = ("iso3166-1", "iso4217", "iso639-1")


def learn_placeholders(study: Study, column: Column) -> None:
    """Learn that the words for no value are to be empty, or to be one word."""
    right, counts = study.right[column], study.counts(column)
    wrong = [(was, now) for was, now in study.wrong(column) if was]
    meant = {was: {now for other, now in wrong if other == was} for was, _ in wrong}
    meant = {was: each for was, each in meant.items() if was not in right}
    # Any other text that stands for no value is frequent, as `-1` or `9999` would be.
    marks = [was for was in meant if is_placeholder(was) or counts[was] > 2]
    changes = {was: now for was in marks for now in meant[was] if len(meant[was]) == 1}
    changes = {
        was: now
        for was, now in changes.items()
        if (is_placeholder(was) and (not now or is_placeholder(now)))
        or (not now and (wrong.count((was, "")) > 1 or was.strip("-.09") in ("", "1")))
    }
    seen = {was for was, _ in wrong if is_placeholder(was)}
    if seen <= changes.keys() and len(new := set(changes.values())) == 1:
        # `NA` or `none` may be a value, unless the examples show several such words.
        is_word = re.compile(r"[A-Za-z]{1,2}$|[A-Z]{3}$" if len(seen) > 1 else r"[A-Za-z]+$").match
        others = [each for each in counts if is_placeholder(each) and not is_word(each)]
        if not any(map(is_placeholder, set(right) - new)):
            changes |= dict.fromkeys(set(others) - new, *new)
    study.add_map(column, changes, "Stands for no value")


def learn_default(study: Study, column: Column) -> None:
    """Learn the one value that fills all gaps, unless it may just be the most frequent."""
    filled = [right for now, right in study.pairs(column) if not now]
    if len(set(filled)) != 1 or not (value := filled[0]) or len(value) > _LONGEST_DEFAULT:
        return
    counts = study.counts(column)
    share = counts.get(value, 0) / max(sum(counts.values()), 1)
    is_mark = is_placeholder(value) or value in ("0", "-1")
    is_no_chance = share ** len(filled) < 0.02 and (len(filled) > 2 or (is_mark and share < 0.02))
    if (share >= _USUAL or is_no_chance) and study.may_quote(column, [value]):
        study.add(column, {"default": value}, "Fills the gaps", lambda text: text or value)


def learn_variants(study: Study, column: Column, voted: pl.Series, farthest: int) -> None:
    """Map rare values to those that they resemble. The votes mend the cells that are `voted`.

    No typo in the examples has more than `farthest` wrong letters.
    """
    if not (wrong := study.wrong(column)):
        return
    counts, open_values = study.counts(column), set(study.values[column.key].filter(~voted))
    for how, found in _variants(counts, wrong, set(study.right[column]), farthest):
        vouched = set() if how is Likeness.SPELLING else _vouched(study, column, found.keys())
        wanted = [
            each for each in counts if each in found and each in open_values and each not in vouched
        ]
        changes = {value: found[value] for value in wanted[:_MOST_MAPPED]}
        study.add_map(column, changes, f"Mends {how} of frequent values")
    _learn_words(study, column, open_values, farthest)
    _learn_names(study, column)
    _learn_synonyms(study, column, open_values, has_votes=voted.any())


def _vouched(study: Study, column: Column, suspects: Collection[str]) -> set[str]:
    """Find the suspects that together fill a group of another column. Typos are scattered."""
    is_suspect, vouched = pl.col(column.key).is_in(list(suspects)), set[str]()
    wrong = {was for was, _ in study.wrong(column)}
    for other in set(study.values.columns) - {column.key} if suspects else ():
        fills = (is_suspect.mean().over(other) >= _USUAL) & (pl.len().over(other) > 2)
        found = set(study.values.filter(is_suspect & fills)[column.key])
        vouched |= set() if found & wrong else found
    return vouched


def _variants(
    counts: Mapping[str, int], wrong: Sequence[tuple[str, str]], right: set[str], farthest: int
) -> Iterator[tuple[Likeness, dict[str, str]]]:
    """Yield each likeness that the examples bear out, with its values and their models."""
    blind, found = resembling(counts), resembling(counts, right)
    # Among many rare values that resemble nothing, some resemble a frequent one by chance.
    rare = sum(count < 3 and value not in found for value, count in counts.items())
    for how in Likeness:
        shown = [was for was, now in wrong if counts.get(now, 0) > 1 and likeness(was, now) is how]
        own = {value: model for value, (model, kind) in (blind | found).items() if kind is how}
        has_tail = how is not Likeness.SPELLING and rare > len(own)
        if how is Likeness.TYPO and shown:
            most, shortest = 3 * max(counts[was] for was in shown), 6 if has_tail else 2
            own = {v: m for v, m in own.items() if counts[v] <= most and len(m) >= shortest}
            own = {v: m for v, m in own.items() if OSA.distance(v, m) <= farthest}
        refuted = (own.keys() & right) | {was for was, now in wrong if own.get(was, now) != now}
        if len(shown) >= max(1 + has_tail, 3 * len(refuted)):
            yield how, {v: m for v, m in own.items() if v in found and v not in refuted}


def _learn_words(study: Study, column: Column, open_values: Collection[str], farthest: int) -> None:
    """Mend typos in a word that many different values have, such as `Street`."""
    pairs = [(was.split(" "), now.split(" ")) for was, now in study.wrong(column)]
    alike = [pair for pair in pairs if 1 < len(pair[0]) == len(pair[1])]
    wrong = [(was, now) for pair in alike for was, now in zip(*pair, strict=True) if was != now]
    counts = study.counts(column) if wrong else {}
    words = Counter(word for value in counts for word in value.split(" ") if word.isalpha())
    right = {word for value in study.right[column] for word in value.split(" ")}
    usual = {word for word, count in words.items() if count > 0.02 * len(counts) + 10}
    wrong = [pair for pair in wrong if pair[1] in usual]
    for how, found in _variants(dict(words.most_common()), wrong, right, farthest) if wrong else ():
        found = {was: now for was, now in found.items() if now in usual and len(now) > 5}
        mended = {v: " ".join(found.get(word, word) for word in v.split(" ")) for v in counts}
        wanted = [value for value in counts if mended[value] != value and value in open_values]
        changes = {value: mended[value] for value in wanted[: _MOST_MAPPED // 2]}
        study.add_map(column, changes, f"Mends {how} of frequent words")


def _learn_names(study: Study, column: Column) -> None:
    """Where an example names a country, currency or language otherwise, do so for all."""
    wrong = [(was, now) for was, now in study.wrong(column) if was and now]
    wrong = [pair for pair in wrong if not re.search("[0-9]", "".join(pair))]
    right, counts = set(study.right[column]) - {""}, study.counts(column)
    forms = set(map(_form, right))
    for name in _NAMED_LISTS if wrong and len(counts) <= _MOST_NAMES else ():
        names = sure_names(name)
        codes = {text.casefold(): code for text, code in [*names, *((c, c) for _, c in names)]}
        known = {v: code for v in (*sorted(right), *counts) if (code := codes.get(v.casefold()))}
        is_shown = any(was in known and known[was] == known.get(now) for was, now in wrong)
        if not is_shown or len(right & known.keys()) < _USUAL * len(right):
            continue
        # The examples' name goes first, and then the most frequent of their form.
        usual = {code: value for value, code in reversed(known.items()) if _form(value) in forms}
        usual |= {code: code for code in known.values() if forms == {_form(code)}}
        changes = {v: usual[code] for v, code in known.items() if usual.get(code, v) != v}
        changes = {was: now for was, now in changes.items() if was not in right}
        study.add_map(column, changes, "Gives one name to each country, currency or language")


def _form(name: str) -> str:
    """Tell a code's layout and width from a name."""
    return f"{len(name)} {name.isupper()}" if len(name) < 4 else "name"


def _learn_synonyms(
    study: Study, column: Column, open_values: Collection[str], *, has_votes: bool
) -> None:
    """Map the examples' own wrong values, unless they may be right in other records."""
    wrong, right, counts = study.wrong(column), set(study.right[column]), study.counts(column)
    has_strays = has_votes or any(was in right for was, _ in wrong)
    changes = {}
    for (was, now), seen in Counter(wrong).items():
        if was not in open_values or was in right or counts.get(was, 0) <= seen or not now:
            continue
        if any(other == was and meant != now for other, meant in wrong):
            continue
        is_rarer = counts[was] < counts.get(now, 0) or now not in counts
        is_named = len(counts) <= _FEW_VALUES or not any(map(str.isdigit, was + now))
        is_likely = not has_strays and is_named and counts.get(now, 0) >= 2 * counts[was]
        if (likeness(was, now) and is_rarer) or is_likely or (seen > 1 and not has_strays):
            changes[was] = now
    study.add_map(column, changes, "Respells as the examples do")
