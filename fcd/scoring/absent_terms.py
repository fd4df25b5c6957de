"""The terms of the rules that are no column. No check may be skipped by accident."""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from fcd.errors import NOWHERE, Place, RuleError, some_of
from fcd.expressions.scope import Scope
from fcd.scoring.program import Program, Side
from fcd.tables.table import Column

_NAMED = 8
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![^\W\d_A-Z])|\d+")
_CONTRACTION = re.compile("[a-z][^aeiou]{2,}")  # as `qty` and `acct` are
_FOR_ID = {"no", "nr", "num", "number", "nummer", "numero", "code", "cd", "key", "iso"}
_ADVICE = "if a column may be absent, list the term under 'optional'"


class AbsentTermError(RuleError):
    """The rules do not fit the columns."""

    code = "bad-terms"


def refuse_absent_terms(program: Program, *, is_whole: bool = True) -> None:
    """Raise where records would pass unchecked, or a sensitive value would show.

    Deletions, partial updates and answers are not whole: they may lack any term.
    """
    if any(side.scope.absent for side in program.sides) and (found := _found(program, is_whole)):
        (first, place), *others = found
        lines = [first, *(place.describe(cause) for cause, place in others)]
        raise AbsentTermError(";\n".join([*lines, _ADVICE]), place)


@lru_cache(256)
def _found(program: Program, is_whole: bool) -> list[tuple[str, Place]]:
    claimed = {key for side in program.sides for key in _claimed(side)}
    faults = (each for side in program.sides for each in _faults(program, side, claimed, is_whole))
    return list(islice(faults, _NAMED))


def near_names(program: Program) -> set[str]:
    """Give the names of the columns that may stand for an absent term."""
    scopes = (side.scope for side in program.sides)
    found = (_near(each, name, program.shape.columns) for each in scopes for name, _ in each.absent)
    return {column.name.strip() for column in found if column}


def is_near(term: str, column: str) -> bool:
    """Tell whether one name may be the other, but for a typing error, a short form or a word."""
    if term.casefold().startswith(f"{column.casefold()}/"):
        return False  # an empty object, in place of the one that would hold the term
    ours, theirs = _words(term), _words(column)
    if not (ours and theirs):
        return False
    alike = (["id" if word in _FOR_ID else word for word in words] for words in (ours, theirs))
    return _are_near(ours, theirs) or _are_near(*alike)


def _are_near(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    from rapidfuzz.distance import OSA, LCSseq

    if "".join(ours) == "".join(theirs):
        return True
    rests = ("".join(w for w in a if w not in b) for a, b in ((ours, theirs), (theirs, ours)))
    short, long = sorted(rests, key=len)
    if not short or short.isdigit() or long.isdigit():
        return not short  # `phone` may be `phone1`, but `phone2` is another
    if len(short) > 2 and (long.startswith(short) or (len(short) > 3 and long.endswith(short))):
        return True
    is_within = LCSseq.similarity(short, long) == len(short)
    if is_within and (short[0], short[-1]) == (long[0], long[-1]) and _CONTRACTION.fullmatch(short):
        return True
    if len(long) < 8 and short[0] != long[0]:
        return False  # `date` is not `rate`
    errors = 2 if len(short) > 6 else 1 if len(long) > 3 else 0
    return sorted(short) == sorted(long) if not errors else OSA.distance(short, long) <= errors


def _words(name: str) -> list[str]:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return [word.casefold() for word in _WORD.findall("".join(letters))]


def _claimed(side: Side) -> set[Hashable]:
    """Give the keys of the columns that a party's rules name in any way."""
    rules, scope, columns = side.party.rules, side.scope, side.scope.naming.by_key()
    terms = [*side.named, *(term for node in rules.sensitive for term in scope.family(node))]
    terms += [scope.term(name, NOWHERE) for name in rules.derive]
    used = {each for term in terms for each in (term.identity, *term.sources)}
    listed = [*rules.dataset.columns, *(n.text() for n in (*(rules.terms or ()), *rules.optional))]
    keys = set(map(scope.naming.key, listed))
    return {column.key for key, column in columns.items() if key in keys or column.key in used}


def _faults(
    program: Program, side: Side, claimed: set[Hashable], is_whole: bool
) -> Iterator[tuple[str, Place]]:
    scope, absent, columns = side.scope, side.scope.absent, program.shape.columns
    secret = {scope.naming.key(node.text()) for node in scope.rules.sensitive}
    unclaimed = [column for column in columns if column.key not in claimed]
    is_told, is_whole = False, is_whole and bool(columns)
    for name, place in absent:
        is_secret = scope.naming.key(name) in secret
        rivals = [c for c in columns if c.key not in program.sensitive] if is_secret else unclaimed
        term = f"the {'sensitive ' * is_secret}term '{name}' is no column"
        if near := _near(scope, name, rivals):
            is_told = True
            cause = f"{term}, but '{near.name}' is. If they are one, give them one name"
            if scope.naming.concept_of(name):
                cause += f", or make it a synonym of '{scope.naming.label(name)}' in the dictionary"
            yield cause, place
        elif is_secret and is_whole:
            is_told = True
            yield f"{term}, so nothing would be masked", place
    if absent and is_whole and not is_told and not _claimed(side):
        # Without a header, the names of the columns are values.
        may_quote = not any(each.party.rules.sensitive for each in program.sides)
        names = f", which has {some_of([c.name for c in columns], _NAMED)}" if may_quote else ""
        terms = some_of([f"'{name}'" for name, _ in absent], _NAMED)
        cause = f"none of the rules' terms ({terms}) is a column of the input{names}"
        yield absent[0][1].describe(cause), NOWHERE  # an alert repeats what is placed in the rules


def _near(scope: Scope, name: str, columns: Sequence[Column]) -> Column | None:
    """Two names that the dictionary gives different concepts are different."""
    naming, concept = scope.naming, scope.naming.concept_of(name)
    for column in columns:
        pairs = {(name, naming.name_of(column)), (naming.label(name), naming.label_of(column))}
        if not (concept and column.concept) and any(is_near(*pair) for pair in pairs):
            return column
    return None
