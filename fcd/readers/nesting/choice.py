"""The records are where the rules' terms are; else they are the shallowest that repeat."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fcd.errors import InputError, Place, some_of, suggest
from fcd.readers.nesting.envelope import left_unread
from fcd.readers.nesting.lists import add_keyed_lists, looks_like_a_list
from fcd.readers.nesting.outline import ANY, Branch
from fcd.values.text import name_key

_UNREAD_SHOWN = 5


@dataclass(frozen=True)
class Choice:
    branches: list[Branch]
    """More than one where equal records stand in several containers."""
    doubts: list[str]
    held: Counter[Branch]
    """How many of the terms each branch would have as a record."""

    def __str__(self) -> str:
        return ", ".join(map(str, self.branches))


def choose(root: Branch, terms: frozenset[str]) -> Choice:
    add_keyed_lists(root)
    held = _terms_held(root, terms)
    candidates = list(_candidates(root))
    most = max(held[each] for each in candidates)
    if most:
        best = _of_equals([each for each in candidates if held[each] == most])
    else:
        lists = (each for each in candidates if _is_list(each) and not _is_a_guess(each))
        best = min(lists, key=_shallowest_and_longest, default=root)
    chosen = [each for each in candidates if each is best or _are_twins(each, best, held)]
    return Choice(chosen, list(_doubts(best, chosen, candidates, held)), held)


def no_records_at(path: str, root: Branch, place: Place) -> InputError:
    known = [str(each) for each in _candidates(root) if each is not root]
    # The last name is what a user is most likely to have right.
    alike = [each for each in known if name_key(f"/{each}").endswith(name_key(f"/{path}"))]
    return InputError(f"there are no records at '{path}'{suggest(path, alike or known)}", place)


def _candidates(branch: Branch) -> Iterator[Branch]:
    if branch.children or branch.repeats or branch.parent is None:
        yield branch
    merged = branch.children.get(ANY)
    for child in [merged] if merged else branch.children.values():
        yield from _candidates(child)


def _terms_held(root: Branch, terms: frozenset[str]) -> Counter[Branch]:
    held: Counter[Branch] = Counter()
    for leaf in (each for each in root.walk() if each.is_term and terms):
        path = name_key(leaf.name)
        if path in terms and leaf.repeats and leaf.is_only_member:
            held[leaf] += 1  # as a record, it has its own text as a term
        for ancestor in leaf.ancestors:
            held[ancestor] += path in terms
            path = f"{name_key(ancestor.name)}/{path}"
    return held


def _is_list(branch: Branch) -> bool:
    return branch.repeats or looks_like_a_list(branch)


def _is_a_guess(branch: Branch) -> bool:
    """It may as well be a detail of the one record whose values stand above it."""
    is_bare = branch.is_term and not branch.children
    if branch.repeats and not is_bare:
        return False
    line = [branch, *branch.ancestors]
    beside = (each for outer in line[1:] for each in outer.children.values() if each not in line)
    return any(each.is_term and not each.name.startswith("@") for each in beside)


def _shallowest_and_longest(branch: Branch) -> tuple[bool, int, int]:
    return branch.count == 0, len(branch.path), -branch.count


def _of_equals(equals: list[Branch]) -> Branch:
    lists = {each: None for each in equals if _is_list(each) or each.count > 1}
    outermost = [each for each in lists if not any(outer in lists for outer in each.ancestors)]
    return max(outermost or equals, key=lambda each: (each.count, -len(each.path)))


def _are_twins(other: Branch, best: Branch, held: Counter[Branch]) -> bool:
    """As in `active/vendor` and `blocked/vendor`."""
    if other.name != best.name or len(other.path) != len(best.path):
        return False
    is_alike = not other.children.keys().isdisjoint(best.children) and held[other] * 2 >= held[best]
    return is_alike and _is_list(best) and (other.repeats or other.is_only_member)


def _doubts(
    best: Branch, chosen: list[Branch], candidates: list[Branch], held: Counter[Branch]
) -> Iterator[str]:
    """At most one warning: the first reason to think that other records were meant."""
    taken = f"the records are taken from '{best}'"
    above, read = best.ancestors, set(chosen)
    for other in candidates:
        if not read.isdisjoint([other, *other.ancestors]):
            continue
        is_equal = held[other] == held[best] > 0
        if other not in above:
            is_rival = is_equal or (other.repeats and other.count > 0) or other.name == best.name
        else:
            is_rival = is_equal and not best.is_only_member
        if is_rival:
            yield f"{taken}, not '{other}'; --record overrides"
            return
    for outer in above:
        if outer.repeats and len(outer.children) > 1:
            yield f"{taken}, without the other values of '{outer}'; --record overrides"
            return
    # Where the rules' terms decide, the user has said which values matter.
    if not held[best] and (unread := list(left_unread(chosen))):
        shown = some_of([f"'{each}'" for each in unread], _UNREAD_SHOWN)
        yield f"{taken}, which leaves {shown} unread; --record overrides"
