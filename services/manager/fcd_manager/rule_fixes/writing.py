"""A decision on a value is written as a `fix` into the text of a feed's active rules.

The decision is in the provider's vocabulary, and the fix in that of the rules.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from fcd.cleaning.columns import FAILURE, KEPT, beside
from fcd.errors import FcdError, NotFoundError
from fcd.expressions.scope import TermScope
from fcd.rules.document import Node
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.program import Program
from fcd.tables.table import TIDY, Column
from fcd.values.text import clean_text, name_key
from fcd_dictionary.rule_sets import edits, rule_sets
from fcd_dictionary.rule_sets.compatibility import Compatibility, breaks
from fcd_dictionary.rule_sets.edits import RuleEdit
from fcd_dictionary.rule_sets.fix_texts import NewFix, texts_with_fix
from fcd_dictionary.rule_sets.texts import text_of
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.showing.versions import Version
from fcd_manager.history.storage import stored_records, stored_rulings
from fcd_manager.quarantine.case_values import keys_having
from fcd_manager.quarantine.cases import open_keys
from fcd_manager.quarantine.decisions import Matching
from fcd_manager.quarantine.orders import term_meant
from fcd_manager.quarantine.term_checks import term_checks
from fcd_manager.results.identity import text_of as cell_text

_MOST_TRIED = 1000


@dataclass(frozen=True)
class WrittenFix:
    term: str
    base: int
    before: str
    """This is the text of the active version, whose number is `base`."""
    text: str
    document: Node
    warnings: Sequence[str]


def write_fix(masking: Masking, wanted: Matching, written: str, value: str | None) -> WrittenFix:
    """Add the fix in the first way that mends the most of the cases."""
    store, session, feed = masking.store, masking.session, masking.feed
    assert feed.rule_set
    owner, name = feed.organization, feed.rule_set
    keys = keys_having(store, session, feed, open_keys(session, feed.name, wanted), wanted.where)
    if not keys:
        raise NotFoundError("no open case has this value, so no rule is made for it")
    cases = masking.versions(stored_records.current(session, feed.name, sorted(keys)[:_MOST_TRIED]))
    first = cases[0]
    program = (
        Rescorer(store, session, feed).bound_plan(first.stored.plan, first.stored.shape).program
    )
    term = term_meant(written, first.values, program)
    where = {term_meant(each, first.values, program): own for each, own in wanted.where.items()}
    if term not in where:
        raise FcdError(f"a rule needs the value that it replaces; name the present one of '{term}'")
    for each in where:
        if all(case.is_sensitive(each) for case in cases):
            raise FcdError(f"'{each}' is sensitive here, so its values are not written into rules")
    new = _new_fix(program, term, where, value, _condition(program, first, term, wanted.check))
    base = rule_sets.active_version(session, owner, name)
    before = edits.text_of_version(session, owner, name, base)
    active = program.sides[0].party.rules
    promise = Compatibility(rule_sets.find_rule_set(session, owner, name).compatibility)
    best, most, cause = None, 0, f"it would not give '{term}' this value in these cases"
    for text, warnings in _texts(before, rule_sets.rules_document(session, owner, name), new):
        document = edits.document_of(session, owner, name, RuleEdit(text, base, base))
        rules = rule_sets.checked_rules(session, masking.caller, owner, document, store.limits)
        if breaks(active, rules, promise):
            cause = f"it would break the {promise} compatibility that they promise"
        elif (mended := _mended(masking, rules, cases, term, value)) > most:
            best, most = WrittenFix(term, base, before, text, document, warnings), mended
        if most == len(cases):
            break
    if best is None:
        advice = "edit them, or fix only the cases"
        raise FcdError(f"no fix is added to the rules '{name}', since {cause}; {advice}")
    return best


def _texts(text: str, document: Mapping[str, Any], new: NewFix) -> Iterator[tuple[str, list[str]]]:
    if found := list(texts_with_fix(text, new)):
        yield from ((each, []) for each in found)
    else:
        warning = "the text's form takes no addition, so the new version is written anew"
        yield from ((each, [warning]) for each in texts_with_fix(text_of(document), new))


def _condition(program: Program, case: Version, term: str, check: str | None) -> str | None:
    """Give the `when` of the failing check, since the value may be right elsewhere."""
    named = (
        each.check
        for each in case.findings
        if name_key(check or each.check) == name_key(each.check)
    )
    failing = filter(None, map(term_checks(program).get, named))
    own = [each for each in failing if each.column.name == term and each.side is program.sides[0]]
    conditions = [each.rule.when.text() for each in own if each.rule.when]
    return conditions[0] if own and len(conditions) == len(own) else None


def _new_fix(
    program: Program,
    term: str,
    where: Mapping[str, str | None],
    value: str | None,
    when: str | None,
) -> NewFix:
    scope = program.sides[0].scope
    own, wrong = _in_rules(scope, term, where[term])
    _, right = _in_rules(scope, term, value)
    others = dict(_in_rules(scope, each, text) for each, text in where.items() if each != term)
    if wrong == right:
        raise FcdError(f"'{term}' has this value already, so a rule would change nothing")
    fix: dict[str, Any] = {"map": {wrong: right}} if wrong else {"default": right}
    if not wrong and len(others) == 1 and all(others.values()):
        ((by, known),) = others.items()
        fix, others = {"map": {known: right}, "by": by}, {own: ""}
    if others:
        fix["when"] = " AND ".join(_comparison(name, text) for name, text in others.items())
    key, rules = scope.naming.key, enumerate(scope.rules.rules)
    entries = {n: rule for n, rule in rules if [key(own)] == list(map(key, rule.names))}
    return NewFix(own, fix, when, entries)


def _in_rules(scope: TermScope, term: str, value: str | None) -> tuple[str, str]:
    """Give a term and its value as the rules see them. No value is an empty text."""
    naming, text = scope.naming, clean_text(value or "")
    column = next((each for each in naming.columns if each.name == term), None)
    if column is None:
        return next((n for n, _ in scope.unknown.values() if naming.label(n) == term), term), text
    name = naming.name_of(column)
    return name, "" if text in scope.missing_of(name) else naming.values_of(column).get(text, text)


def _comparison(term: str, value: str) -> str:
    from fcd.expressions.sql import names_in  # sqlglot is slow to load

    name = '"' + term.replace('"', '""') + '"'
    with suppress(FcdError):
        name = term if term.isidentifier() and names_in(Node(f"{term} = 1")) == [term] else name
    return f"{name} = '" + value.replace("'", "''") + "'" if value else f"{name} IS NULL"


def _mended(
    masking: Masking, rules: RuleSet, cases: Sequence[Version], term: str, value: str | None
) -> int:
    """Count the cases that these rules clean to what the steward's value would be cleaned to."""
    store, session, feed = masking.store, masking.session, masking.feed
    cleaning = Feed.model_validate(feed.model_dump() | {"clean": True})
    rescorer = Rescorer(store, session, cleaning, instead=[Party(feed.name, Role.FEED, rules)])
    rulings = stored_rulings.in_force(session, feed.name, [case.key for case in cases])
    count = 0
    for stored in {id(case.stored): case.stored for case in cases}.values():
        bound = rescorer.bind(stored, rulings)
        assert bound.program.cleaner
        for column in (each for each in bound.program.cleaner.fixed if each.name == term):
            meant = bound.program.cleaned(_with_value(bound.uncleaned, column, value))
            is_same = cell_text(column).eq_missing(meant.select(cell_text(column)).to_series())
            is_mended = is_same | pl.col(beside(column, KEPT))
            count += bound.ruled.filter(is_mended, pl.col(beside(column, FAILURE)).is_null()).height
    return count


def _with_value(records: pl.DataFrame, column: Column, value: str | None) -> pl.DataFrame:
    text = pl.lit(value or None, pl.String)
    cell = pl.concat_list(text).list.drop_nulls() if column.repeated else text
    return records.with_columns(cell.alias(column.key), pl.lit(False).alias(TIDY))
