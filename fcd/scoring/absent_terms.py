"""Rules whose terms are no column are refused where a check would be skipped by accident."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice, product
from weakref import WeakKeyDictionary

from fcd.errors import NOWHERE, InputError, Place, RuleError, some_of
from fcd.expressions.scope import TermScope
from fcd.files.listing import FileColumns
from fcd.scoring.program import Program, Side
from fcd.tables.table import Column, Table
from fcd.values.near_names import is_near
from fcd.values.text import name_key

_NAMED = 8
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


_FOUND = WeakKeyDictionary[Program, dict[bool, list[tuple[str, Place]]]]()


def _found(program: Program, is_whole: bool) -> list[tuple[str, Place]]:
    if is_whole in (known := _FOUND.setdefault(program, {})):
        return known[is_whole]
    claimed = {key for side in program.sides for key in _claimed(side)}
    faults = (each for side in program.sides for each in _faults(program, side, claimed, is_whole))
    return known.setdefault(is_whole, list(islice(faults, _NAMED)))


def refuse_renamed_terms(program: Program, table: Table) -> None:
    """Raise if one file of a data set calls a term otherwise, and so would escape a check."""
    if not isinstance(files := table.context, FileColumns) or len(files) < 2:
        return
    columns = {name_key(column.name): column for column in program.shape.columns}
    claimed = {side.scope: _claimed(side) for side in program.sides}
    taken = {key for keys in claimed.values() for key in keys}
    for (scope, keys), (key, column) in product(claimed.items(), columns.items()):
        if column.key not in keys or scope.may_lack(name := scope.naming.name_of(column)):
            continue
        beside = {each for own in files if key in own for each in own}
        for own, file in files.items():
            rivals = [columns[each] for each in sorted(own - beside)]
            if near := _near(scope, name, [each for each in rivals if each.key not in taken]):
                cause = f"it has '{near.name}' where other files have '{column.name}'"
                raise InputError(f"{cause}; rename it, or {_ADVICE}", Place(file))


def near_names(program: Program) -> set[str]:
    """Give the names of the columns that may stand for an absent term."""
    scopes = (side.scope for side in program.sides)
    found = (_near(each, name, program.shape.columns) for each in scopes for name, _ in each.absent)
    return {column.name.strip() for column in found if column}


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


def _near(scope: TermScope, name: str, columns: Sequence[Column]) -> Column | None:
    """Find a column with nearly this name, unless the dictionary gives them different concepts."""
    naming, concept = scope.naming, scope.naming.concept_of(name)
    for column in columns:
        pairs = {(name, naming.name_of(column)), (naming.label(name), naming.label_of(column))}
        if not (concept and column.concept) and any(is_near(*pair) for pair in pairs):
            return column
    return None
