"""A safe repair follows from a term's rules alone, and has one possible result.

Its result must pass all the term's checks of spelling, so that it never mends one by breaking
another.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import cast

import polars as pl

from fcd.checks.formats import region_of
from fcd.cleaning.columns import Safety
from fcd.cleaning.patterns import respelt_to_fit
from fcd.cleaning.repair import Repair, holds
from fcd.cleaning.term_rules import BOUNDS, TermRules
from fcd.values.identifiers import PHONE, ValueFormat
from fcd.values.patterns import compile_pattern
from fcd.values.phones import in_e164
from fcd.values.text import FEW_VALUES, map_where

PLACEHOLDER = (
    r"(?i)^(?:#?n ?[/.]? ?a\.?|k\. ?a\.|nan|nil|null|none|undefined|unknown|missing|empty|tbd"
    r"|not (?:available|applicable|specified|known)|\((?:blank|null|none|empty)\)"
    r"|[-\u2013\u2014]+|\?+|\.+|0{8}|0000-00-00(?: 00:00:00)?|00[./]00[./]0000)$"
)
DOUBTFUL = r"^(?:na|Na|nA|[A-Za-z] ?/ ?[A-Za-z]|[nsko]\. ?[A-Za-z]\.?)$"
"""These are as likely placeholders as codes: `na` for Namibia, `n/c` or `s.n.`."""
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 2000, 100
_LISTS = ("values", "source")
_RESULT = pl.Struct({"value": pl.String, "rule": pl.UInt8})

_Mend = Callable[[pl.Series, Sequence[pl.Series]], pl.Series]
"""The function gives new texts for the values, beside which it gets further inputs."""


def safe_repairs(variants: Sequence[TermRules]) -> Iterator[Repair]:
    """Yield a column's safe repairs: one where no condition holds, and one for each condition."""
    plain, *conditional = variants
    conditions = [holds(each.scope, [each.when], each.term) for each in conditional]
    yield _repair(plain, ~pl.any_horizontal(conditions) if conditions else None)
    yield from map(_repair, conditional, conditions)


def sure_values(rules: TermRules, texts: pl.Series) -> pl.Series:
    """Give each clean text's safe repair: empty for no value, and null if it has none."""
    rule, _ = rules.first("format") or (None, "")
    region = pl.lit(rule and rule.region, pl.String)
    further = texts.to_frame().select(
        [in_e164(pl.first(), region)] if rules.format is PHONE else []
    )
    menders = [mend for _, mend in _menders(rules)]
    return _mended(menders, 0, [texts, *further]).struct.field("value")


def _repair(rules: TermRules, where: pl.Expr | None) -> Repair:
    term, steps, original = rules.term, rules.scope.steps, pl.col(rules.column.key)
    tidy = (term.value if term.unmapped is None else term.unmapped).fill_null("")
    value: pl.Expr = pl.when(tidy != original).then(tidy)
    names = [f"{rules.name}.spaces", f"{rules.name}.missing"]
    rule = term.value.is_null().cast(pl.UInt8)
    if menders := list(_menders(rules)):
        given = term.value if where is None else pl.when(where).then(term.value)
        inputs = [given, *_further_inputs(rules)]
        mend = _Remembering(partial(_mended, [each for _, each in menders], len(names)))
        mended = steps.add(pl.map_batches(inputs, mend, _RESULT, is_elementwise=True)).struct
        value = pl.coalesce(rules.as_sent(mended.field("value")), value)
        rule = pl.coalesce(mended.field("rule"), rule)
        names += [name for name, _ in menders]
    named = pl.lit(pl.Series(names)).gather(rule)
    return Repair(rules.column, Safety.SAFE, value, named, keeps_exact=rules.spelling is None)


def _further_inputs(rules: TermRules) -> list[pl.Expr]:
    if rules.format is PHONE and (found := rules.first("format")):
        return [in_e164(rules.term.value, region_of(found[0], rules.scope))]
    return [] if rules.term.exact is None else [rules.term.exact]


def _menders(rules: TermRules) -> Iterator[tuple[str, _Mend]]:
    """Yield the ways to mend a value, in their order, each with the rule that asks for it."""
    if not rules.first(*_LISTS, "pattern", "format", "type", "unit"):
        return
    yield f"{rules.name}.missing", partial(_no_value, rules)
    if rules.listed is not None:  # a list names the one spelling of each value
        yield rules.id_of(*_LISTS), partial(_listed, rules)
        return
    # The marks in a number or a date have a meaning, so only its standard form will do.
    if (found := rules.first("pattern")) and not rules.term.declared:
        yield rules.id_of("pattern"), partial(_fitted, rules, found[0].settings["pattern"].text())
    elif rules.format and not rules.format.separators and rules.format is not PHONE:
        yield rules.id_of("format"), partial(_fitted, rules, None)
    if rules.format is PHONE or (rules.format and rules.format.separators):
        yield rules.id_of("format"), partial(_standard, rules)
    elif rules.term.declared:
        yield rules.id_of("type" if rules.first("type") else "unit"), partial(_standard, rules)


class _Remembering:
    """The results for small batches are kept, since for one value the operations take long."""

    def __init__(self, mend: Callable[[Sequence[pl.Series]], pl.Series]) -> None:
        self._mend, self._known = mend, dict[Hashable, object]()

    def __call__(self, inputs: Sequence[pl.Series]) -> pl.Series:
        if len(inputs[0]) > FEW_VALUES or len({len(each) for each in inputs}) > 1:
            return self._mend(inputs)
        known, rows = self._known, list(zip(*inputs, strict=True))
        if all(row in known for row in rows):
            return pl.Series([known[row] for row in rows], dtype=_RESULT)
        mended = self._mend(inputs)
        if len(known) > _MOST_REMEMBERED:  # another thread may still be reading these
            known = self._known = {}
        pairs = zip(rows, mended, strict=True)
        known.update(each for each in pairs if len(each[0][0] or "") <= _LONGEST_REMEMBERED)
        return mended


def _mended(menders: Sequence[_Mend], first: int, inputs: Sequence[pl.Series]) -> pl.Series:
    """Run the menders in turn. Each changed value names the last one that changed it."""
    texts, *further = inputs
    values, numbers = texts.clear(len(texts)), pl.Series([], dtype=pl.UInt8).clear(len(texts))
    for number, mend in enumerate(menders, start=first):
        new = mend(texts, further)
        if (is_changed := (new != texts).fill_null(False)).any():
            values = new.zip_with(is_changed, values)
            numbers = pl.Series([number], dtype=pl.UInt8).zip_with(is_changed, numbers)
            texts = new.replace("", None).zip_with(is_changed, texts)
    return pl.DataFrame({"value": values, "rule": numbers}).to_struct()


def _no_value(rules: TermRules, texts: pl.Series, _further: Sequence[pl.Series]) -> pl.Series:
    """Blank the placeholders that the rules refuse. One that is a value in another case is not."""

    def blanked(found: pl.Series) -> pl.Series:
        cases = (found.str.to_uppercase(), found.str.to_lowercase(), found.str.to_titlecase())
        is_value = pl.any_horizontal(rules.pass_for(each) for each in (found, *cases))
        return pl.select(pl.when(~is_value).then(pl.lit(""))).to_series()

    return for_distinct(texts, texts.str.contains(PLACEHOLDER), blanked)


def _listed(rules: TermRules, texts: pl.Series, further: Sequence[pl.Series]) -> pl.Series:
    assert rules.listed is not None
    standard = further[0] if rules.format is PHONE else None

    def looked_up(found: pl.Series) -> pl.Series:
        if rules.term.declared or rules.format:
            spelt = rules.in_standard_form(found)
            # Without its marks, a number that cannot be read for sure would be another.
            found = spelt if rules.term.declared and not rules.format else spelt.fill_null(found)
        found = found.str.replace(DOUBTFUL, "").fill_null("")
        values = pl.Series(rules.spellings.sure(found), dtype=pl.String)
        return _if_passing(rules, values, "source" if rules.list_name else "values")

    spelt = texts if standard is None else standard.fill_null(texts)
    return for_distinct(spelt, ~texts.is_in(rules.listed.implode()), looked_up)


def _fitted(
    rules: TermRules, pattern: str | None, texts: pl.Series, _further: Sequence[pl.Series]
) -> pl.Series:
    def fits(tried: pl.Series) -> pl.Series:
        if pattern is None:
            return cast(ValueFormat, rules.format).test(tried)
        return tried.str.contains(compile_pattern(pattern, ignore_case=ignores_case))

    def fitted(wrong: pl.Series) -> pl.Series:
        found = map_where(wrong, ~wrong.str.contains(DOUBTFUL), fit)
        return _if_passing(rules, found, "pattern" if pattern else "format")

    fit, found = partial(respelt_to_fit, fits=fits, pattern=pattern), rules.first("pattern")
    ignores_case = bool(found and found[0].ignore_case)
    return map_where(texts, ~fits(texts), fitted)


def _standard(rules: TermRules, texts: pl.Series, further: Sequence[pl.Series]) -> pl.Series:
    is_phone = rules.format is PHONE
    spelt = further[0] if is_phone else rules.in_standard_form(texts, *further)
    met = "format" if is_phone else "type"
    return _if_passing(rules, spelt, met, texts)


def _if_passing(
    rules: TermRules, texts: pl.Series, met: str, unchanged: pl.Series | None = None
) -> pl.Series:
    """Keep the texts that pass. They are known to meet one check of the kind `met`."""
    if [key for _, key in rules.checks if key not in BOUNDS] == [met]:
        return texts

    def passing(given: pl.Series) -> pl.Series:
        return given.zip_with(rules.pass_for(given), given.clear(1))

    return map_where(
        texts, texts.is_not_null() if unchanged is None else texts != unchanged, passing
    )


def for_distinct(
    texts: pl.Series, where: pl.Series, mend: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Mend each distinct text in these places once. Elsewhere give null."""

    def mended(chosen: pl.Series) -> pl.Series:
        distinct = chosen.unique()
        return chosen.replace_strict(distinct, mend(distinct), return_dtype=pl.String)

    return map_where(texts, where, mended)
