"""A column's rewrites are chosen one by one: by the examples, and by what they do to the rest."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl
from rapidfuzz.distance import Levenshtein

from fcd.learning.likeness import is_placeholder, layout_of
from fcd.learning.rewrites import Change, Rewrite, finishers, for_column, for_example, through
from fcd.learning.study import Study, sql_among, sql_name
from fcd.profiling.sensitivity import SECRET
from fcd.tables.table import Column
from fcd.values.date_formats import read_formatted, write_formatted
from fcd.values.dates import respell_dates

_MOST_FIXES, _MOST_PROPOSING, _MOST_WEIGHED, _MOST_LOOKED_AT, _MOST_SPARED = 12, 30, 12, 3000, 12
_KNOWN, _PLAUSIBLE = 0.6, 0.85
_DATE_FORMATS = (
    *("yyyy-MM-dd", "dd.MM.yyyy", "d.M.yyyy", "dd/MM/yyyy", "MM/dd/yyyy", "d/M/yyyy", "M/d/yyyy"),
    *("dd-MM-yyyy", "MM-dd-yyyy", "yyyy/MM/dd", "yyyyMMdd", "d MMMM yyyy", "dd MMMM yyyy"),
    *("d MMM yyyy", "dd MMM yyyy", "MMMM d, yyyy", "MMM d, yyyy", "dd-MMM-yyyy", "d-MMM-yyyy"),
    *("dd/MM/yy", "MM/dd/yy", "M/d/yy", "d/M/yy", "dd.MM.yy", "dd-MMM-yy"),
)

Steps = tuple[Rewrite, ...]


def learn_rewrites(study: Study, column: Column) -> dict[str, str]:
    """Add the column's rewrites. Give a date's settings, if their safe repair does the rest."""
    if not study.wrong(column) or study.maskings[column].kind == SECRET:
        return {}
    spelling = _date_format(study.right[column], study.counts(column))
    last: Change = cache(partial(_as_date, spelling)) if spelling else str
    for _ in range(_MOST_FIXES):
        if not (steps := _Search(study, column, last, spelling).best()):
            break
        for step in steps:
            study.add(column, step.documents[0], step.purpose, step.change)
            study.fixes[-1].further = step.documents[1:]
    if not spelling or not any(last(now) == right for now, right in study.wrong(column)):
        return {}
    key = pl.col(column.key)
    respelt = respell_dates(study.values[column.key], spelling, with_time=False)
    study.values = study.values.with_columns(pl.coalesce(respelt, key).alias(column.key))
    return {"type": "date", "date_format": spelling}


def _as_date(spelling: str, text: str) -> str:
    return respell_dates(pl.Series([text]), spelling, with_time=False)[0] or text


def _date_format(right: Sequence[str], counts: Mapping[str, int]) -> str | None:
    """Find the format that writes all right values, and of several the column's most usual."""

    def writes(spelling: str, text: str) -> bool:
        moment = read_formatted(spelling, text)
        return moment is not None and write_formatted(spelling, moment) == text

    filled = [each for each in right if each]
    fitting = [each for each in _DATE_FORMATS if filled and all(writes(each, t) for t in filled)]
    probe = list(counts)[:: len(counts) // 200 + 1]
    return max(fitting, key=lambda each: sum(writes(each, text) for text in probe), default=None)


class _Search:
    """A search finds the next rewrite, perhaps with a finisher. `last` is the safe repair."""

    def __init__(self, study: Study, column: Column, last: Change, spelling: str | None) -> None:
        self._study, self._column, self._last, self._spelling = study, column, last, spelling
        self._term, self._counts = sql_name(column), study.counts(column)
        self._right = set(study.right[column])
        self._layouts = set(map(layout_of, self._right))
        self._corrected = study.wrong(column)
        self._wrong = [pair for pair in self._corrected if pair[0] and last(pair[0]) != pair[1]]
        self._finishers = list(filter(self._spares_the_right, finishers(self._term)))

    def best(self) -> Steps:
        found = [(mended, steps) for steps in self._proposed() if (mended := self._mended(steps))]
        found.sort(key=lambda each: (-each[0], each[1][0].is_wide, len(each[1])))
        for start in range(0, min(len(found), 4 * _MOST_WEIGHED), _MOST_WEIGHED):
            weighed = [
                (mended, not steps[0].is_wide, merit, steps)
                for mended, proposed in found[start : start + _MOST_WEIGHED]
                if (merit := self._merit(steps := self._sparing(proposed), mended)) is not None
            ]
            if weighed:
                return max(weighed, key=lambda each: each[:3])[3]
        return ()

    def _spares_the_right(self, rewrite: Rewrite) -> bool:
        return all(rewrite.change(text) == text for text in self._right)

    def _proposed(self) -> Iterator[Steps]:
        if not self._wrong:
            return
        rewrites = dict.fromkeys([*self._finishers, *for_column(self._counts, self._right)])
        for was, right in self._wrong[:_MOST_PROPOSING]:
            proposed = for_example(was, right, self._term, partial(self._gives, right))
            rewrites |= dict.fromkeys(proposed if right else ())
        for rewrite in filter(self._spares_the_right, rewrites):
            if self._study.may_quote(self._column, rewrite.quotes):
                yield (rewrite,)
                results = [
                    (new, r) for was, r in self._wrong if (new := rewrite.change(was)) != was
                ]
                for finisher in self._finishers:
                    if any(self._finishes(finisher, *each) for each in results):
                        yield (rewrite, finisher)

    def _finishes(self, finisher: Rewrite, text: str, right: str) -> bool:
        return (new := finisher.change(text)) != text and self._last(new) == right

    def _gives(self, right: str, text: str) -> bool:
        return self._last(text) == right or any(f.change(text) == right for f in self._finishers)

    def _mended(self, steps: Steps) -> int:
        """Count the examples that the steps mend, or give 0 if they lead others astray."""
        mended = helped = 0
        for was, right in self._corrected:
            if (new := through(steps, was)) == was or self._last(new) == self._last(was):
                continue
            if self._last(new) == right:
                mended += 1
            elif Levenshtein.distance(new, right) < Levenshtein.distance(was, right):
                helped += 1
            elif not is_placeholder(was):  # the trial keeps the fix from such a one
                return 0
        is_local = steps[0].is_local and len(steps) == 1  # a text may have several such faults
        return mended if helped <= (2 * mended if is_local else mended // 2) else 0

    def _sparing(self, steps: Steps) -> Steps:
        """Keep a change of case from values such as `USA`, which the column mostly spells so."""
        (first, *others), counts = steps, self._counts
        if others or not re.match("initcap|upper|lower", first.documents[0].get("sql", "")):
            return steps
        changed = {value: new for value in counts if (new := first.change(value)) != value}
        usual = [v for v, new in changed.items() if counts[v] > max(2 * counts.get(new, 0), 2)]
        is_repeated = sum(new in counts for new in changed.values()) >= _KNOWN * len(changed)
        spared = set(usual[:_MOST_SPARED]) - {was for was, _ in self._wrong}
        if not spared or not is_repeated or not self._study.may_quote(self._column, spared):
            return steps
        conditions = [first.documents[0].get("when"), sql_among(self._column, spared, negated=True)]
        document = {**first.documents[0], "when": " AND ".join(filter(None, conditions))}
        change: Callable[[str], str] = lambda t: t if t in spared else first.change(t)  # noqa: E731
        return (replace(first, documents=[document], change=change),)

    def _loses_digits(self, rewrite: Rewrite, values: Collection[str]) -> bool:
        """Tell whether it drops digits where the examples drop only zeros, as 19.2 beside 12.0."""

        def loses(text: str) -> bool:
            new = rewrite.change(text)
            return new != text and any(text.count(d) > new.count(d) for d in "123456789")

        is_shown = "sql" in rewrite.documents[0] or any(loses(was) for was, _ in self._wrong)
        return not is_shown and any(map(loses, values))

    def _merit(self, steps: Steps, mended: int) -> float | None:
        """Weigh what the steps do to the other values. None says that they are too doubtful."""
        cells = known = plausible = 0
        step = len(self._counts) // _MOST_LOOKED_AT + 1
        looked_at = {*list(self._counts)[:100], *list(self._counts)[::step]}
        looked_at -= {was for was, _ in self._wrong}
        if self._loses_digits(steps[0], looked_at):
            return None
        for value in looked_at:
            if (new := through(steps, value)) == value:
                continue
            count, result = self._counts[value], self._last(new)
            cells += count
            if through(steps, new) != new:  # the cleaner would refuse it
                continue
            is_known = self._counts.get(result, 0) >= count / 2 or result in self._right
            known += count * is_known
            if self._spelling:
                plausible += count * bool(read_formatted(self._spelling, result))
            elif is_known or steps[0].is_local or layout_of(result) in self._layouts:
                plausible += count
            elif mended > 1 and layout_of(value) not in self._layouts:
                plausible += count * (mended > 2 or len(self._layouts) > 3)
        is_borne_out = cells > 4 and known >= _KNOWN * cells
        if (mended < steps[0].least and not is_borne_out) or plausible < _PLAUSIBLE * cells:
            return None
        if not cells and mended < 2:
            return None
        size = sum(len(each.name) for each in steps)
        return plausible - 4 * (cells - plausible) - len(steps) / 2 - size / 1000
