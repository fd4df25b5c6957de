"""An answer is cut down to the terms and the records that were asked for, before it is stored."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from fcd.cleaning.columns import SENT, beside
from fcd.errors import Place, RuleError
from fcd.expressions.sql import compile_condition, names_in
from fcd.expressions.terms import Term
from fcd.lexicon import value_map
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.rules.model import NotRun, Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.scoring.scorer import with_clock
from fcd.scoring.sensitive import MASK, slips_of
from fcd.scoring.weights import Weights
from fcd.tables.faults import has_fault
from fcd.tables.table import RECORD, ROW, SURPLUS, TIDY, Column, Shape, Table
from fcd.values.text import json_array
from fcd_manager.feeds.planning import BoundPlan, Planner
from fcd_manager.feeds.tables import StoredRequest
from fcd_manager.history.checking.claims import RulingsAndClaims
from fcd_manager.requests.answer_rules import (
    NO_LIMITS,
    THE_REQUEST,
    on_selected_terms,
    with_limits_for_an_answer,
)
from fcd_manager.requests.selection import AvailableTerm, TermSelection
from fcd_manager.results.repairs import without_fixes
from fcd_manager.submissions.records import within_limits
from fcd_runtime.storage.columns import now

_MEETS, _IS_KEPT = "meets the condition", "is kept"


class Answer:
    """An answer to one request is judged by its `parties`, and has the columns of its `shape`."""

    def __init__(
        self, planner: Planner, request: StoredRequest, parties: Sequence[Party], shape: Shape
    ) -> None:
        """Take the feed's and the provider's rules, and the columns of all that was sent."""
        self._limits = planner.store.limits
        # A request of release 0.1.0 has kept its query only in the provider's words.
        query = request.demands.get("query", request.forwarded)
        where = Node(query["where"], "'where'", THE_REQUEST) if query["where"] else None
        # A requester's own fixes could copy what it has not asked for into what it has.
        requesters = map(without_fixes, planner.requesters_rules(request))
        whole = Plan.of([*parties, *requesters]).parties
        self.parties, self.shape = list(whole), shape
        self._selection: TermSelection | None = None
        self._condition: pl.Expr | None = None
        self._has_condition, untested = where is not None, None

        if query["terms"] or where:
            terms = [Node(name.strip()) for name in query["terms"] if name.strip()]
            # As its `sensitive`, the condition's terms are looked up without being asked for.
            read = [Node(name) for name in (names_in(where) if where else ()) if name.strip()]
            asking = RuleSet(
                vocabulary=query["vocabulary"], terms=tuple(terms), sensitive=tuple(read)
            )
            asker = Party(request.requester, Role.REQUESTER, asking)
            self._program = planner.bind_leniently([*whole, asker], shape)
        if query["terms"]:
            self._selection = selection = TermSelection(self._program)
            self.parties = on_selected_terms(selection)
            kept = [o for o in selection.delivered if not o.derivation or o in selection.computed]
            columns = tuple(replace(offer.column, concept=None) for offer in kept)
            self.shape = replace(shape, columns=columns)
        if where:
            self._condition, untested = _condition_of(self._program, where)
        is_filtered = self._condition is not None
        self.parties = [with_limits_for_an_answer(p, is_filtered=is_filtered) for p in self.parties]
        if untested:
            # Among the rules, it reaches every form of the result.
            rules = RuleSet(dataset=NO_LIMITS, not_run=(NotRun("where", untested),))
            self.parties.append(Party(request.requester, Role.REQUESTER, rules))

    def cut(self, table: Table, source: Source) -> tuple[Table, dict[str, Any]]:
        """Give what is left of the table, and what the message's `intake` is to say of that."""
        if self._selection is not None or self._condition is not None:
            table = Weights(self._program, table, source.name).table
        meets = None if self._condition is None else self._test(self._condition, table, source)
        others = self._columns_left_out()
        left_out = {"records": 0 if meets is None else int((~meets[_IS_KEPT]).sum())}
        facts: dict[str, Any] = {
            "answer": {
                "left_out": left_out | {"terms": len(others)},
                "condition_tested": meets is not None if self._has_condition else None,
            }
        }
        if self._selection is None and meets is None:
            return table, facts
        columns = self._expressions(others)

        def build(frame: pl.LazyFrame) -> pl.LazyFrame:
            return self._program.steps.select(frame, columns)

        inputs = self._program.columns_for(self._program.steps.inputs_of(columns.values()))
        clock = now()

        def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for batch in table.batches(inputs):
                if meets is not None:
                    own = meets.slice(batch[RECORD][0] - 1, batch.height)
                    batch = batch.hstack(own).filter(_IS_KEPT)
                if batch.height:
                    cleaned = self._program.cleaned(with_clock(batch, clock))
                    cut = self._program.run("answer", build, cleaned)
                    yield self._with_sent_values(cut, cleaned)

        # A reader's warnings may quote any name and any value of the file.
        facts["senders_warnings"] = table.warnings
        return replace(table, shape=self.shape, parts=parts, cells=None), facts

    def without_other_fixes(
        self, found: RulingsAndClaims, bind: Callable[[Shape], BoundPlan]
    ) -> RulingsAndClaims:
        """Leave out the fixes that would add a term for which nobody has asked."""
        selection = self._selection
        added = [column for column in found.shape.columns if column.is_added]
        others = [column.key for column in added if selection and not selection.includes(column)]
        if not others:
            return found
        columns = tuple(column for column in found.shape.columns if column.key not in others)
        shape = replace(found.shape, columns=columns)
        is_theirs = (pl.col("kind") == RulingKind.FIX.value) & pl.col("name").is_in(others)
        rulings = found.rulings.filter(~is_theirs)
        return replace(found, shape=shape, bound=bind(shape), rulings=rulings)

    def _with_sent_values(self, cut: pl.DataFrame, cleaned: pl.DataFrame) -> pl.DataFrame:
        """Undo the repairs that the answer's own rules will make, so that its result lists them."""
        if self._program.cleaner is None:
            return cut
        early = self._selection.cleaned_early if self._selection else ()
        later = (each for each in self._program.cleaner.rules if each.key not in early)
        cells = []
        for column in (each for each in later if each.key in cut.columns):
            is_untouched = cut[column.key].eq_missing(cleaned[column.key])
            for key in column.schema:
                sent = pl.lit(cleaned[beside(key, SENT)])
                cells.append(pl.when(is_untouched).then(sent).otherwise(key).alias(key))
        return cut.with_columns(cells)

    def _columns_left_out(self) -> list[Column]:
        if self._selection is None:
            return []
        delivered = {offer.identity for offer in self._selection.delivered}
        sent = (column for column in self._program.shape.columns if not column.is_added)
        return [column for column in sent if column.key not in delivered]

    def _test(self, condition: pl.Expr, table: Table, source: Source) -> pl.DataFrame:
        """Test each record. A misshapen row stays, since the condition may read the wrong cell."""
        program, clock = self._program, now()
        is_misshapen = pl.col(SURPLUS).is_not_null() if table.shape.has_surplus else pl.lit(False)
        tests = {ROW: pl.col(ROW), _MEETS: condition, _IS_KEPT: condition | is_misshapen}
        inputs = program.columns_for(program.steps.inputs_of(tests.values())) or ()
        read = tuple(column for column in table.shape.columns if column.key in inputs)
        narrow = replace(table, shape=replace(table.shape, columns=read))

        def build(frame: pl.LazyFrame) -> pl.LazyFrame:
            return program.steps.select(frame, tests).drop(ROW)

        none = pl.DataFrame(schema={_MEETS: pl.Boolean, _IS_KEPT: pl.Boolean})
        read_batches = within_limits(narrow, source, self._limits)
        batches = (program.cleaned(with_clock(each, clock)) for each in read_batches)
        return pl.concat([none, *(program.run("condition", build, each) for each in batches)])

    def _expressions(self, left_out: Sequence[Column]) -> dict[str, pl.Expr]:
        """Say how each column of a batch is made."""
        columns = {key: pl.col(key) for key in self.shape.schema}
        computed = self._selection.computed if self._selection else []
        for offer in computed:
            columns |= self._computed(offer)
        columns |= self._without_slipped(left_out, columns)
        if not self.shape.has_surplus:
            return columns
        # In a misshapen row a cell may belong to any column before it, also to one left out.
        is_misshapen = pl.col(SURPLUS).is_not_null()
        is_unasked = pl.lit(False) if self._condition is None else ~pl.col(_MEETS)
        first = min((column.position for column in left_out), default=None)
        for column in self.shape.columns:
            is_shifted = is_misshapen & (first is not None and column.position > first)
            is_shifted |= has_fault() & bool(left_out)  # its cells may stand anywhere
            columns[column.key] = pl.when(~is_shifted & ~is_unasked).then(columns[column.key])
        is_hidden = is_misshapen & ~has_fault() & (bool(left_out) | is_unasked)
        columns[SURPLUS] = pl.when(is_hidden).then(pl.lit(json_array([MASK]))).otherwise(SURPLUS)
        return columns

    def _without_slipped(
        self, left_out: Sequence[Column], columns: dict[str, pl.Expr]
    ) -> dict[str, pl.Expr]:
        """Empty the cells that may hold a sensitive value which is left out.

        One that fails a check gets asterisks instead, or its record might pass without it.
        """
        if not (secret := self._program.sensitive & {each.key for each in left_out}):
            return {}
        slips, found = slips_of(self._program), dict[str, pl.Expr]()
        is_whole = pl.col(SURPLUS).is_null() if self.shape.has_surplus else pl.lit(True)
        suspects = slips.to_withhold(secret)
        for column in (each for each in self.shape.columns if each.key in suspects):
            kept = pl.when(~(suspects[column.key] & is_whole)).then(value := columns[column.key])
            found[column.key] = kept
            if not column.repeated:
                masked = value.str.replace_all("(?s).", "*")
                found[column.key] = kept.when(slips.fails(column.key)).then(masked)
        return found

    def _computed(self, offer: AvailableTerm) -> dict[str, pl.Expr]:
        """Give a derived term's values as the provider would have sent them."""
        assert offer.derivation
        plan, steps, column = self._program.plan, self._program.steps, offer.column
        term, lexicon = offer.derivation.term, offer.derivation.side.scope.naming.rules
        changes = value_map(lexicon, plan.sender or plan.receiver, column.concept)
        columns = {column.key: steps.add(term.original.replace(changes)), TIDY: pl.lit(False)}
        if term.exact is not None:
            columns[column.exact_key] = steps.for_any(term.exact)
        return columns


def _condition_of(program: Program, where: Node) -> tuple[pl.Expr | None, str | None]:
    """Give the test of a record, or else why there is none.

    As with a rule's `when`, one of a term's values and one of their readings is enough.
    """
    *sides, request = program.sides
    as_the_rules_read = [
        side.scope.term(name, THE_REQUEST) for side in sides for name in side.scope.names
    ]

    def find_term(name: str, place: Place) -> Term:
        term = request.scope.term(name, place)
        for theirs in (each for each in as_the_rules_read if each.identity == term.identity):
            declared, spellings = term.declared or theirs.declared, theirs.spellings
            term = replace(term, declared=declared, spellings=spellings | term.spellings)
            term = replace(term, measure=term.measure or theirs.measure)
        return term

    terms = [request.scope.term(name, THE_REQUEST) for name in names_in(where)]
    absent = {
        side.scope.term(*unknown).identity
        for side in program.sides
        for unknown in side.scope.unknown.values()
    }
    for name, term in zip(names_in(where), terms, strict=True):
        if absent & {term.identity, *term.sources}:
            return None, f"the answer lacks the condition's term '{name}'"
    try:
        readings = compile_condition(where, find_term, program.steps)
    except RuleError as error:
        return None, error.cause
    return pl.any_horizontal(readings.map(program.steps.for_any).each), None
