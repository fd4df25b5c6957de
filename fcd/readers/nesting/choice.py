"""The records are the branch that has the rules' terms, or else the shallowest that repeats.

Where something else may as well hold records, the document is refused, since they would be lost.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fcd.errors import InputError, Place, some_of, suggest
from fcd.readers.nesting.outline import ANY, Branch, add_keyed_lists, looks_like_a_list
from fcd.tables.table import Table
from fcd.values.text import name_key

_UNREAD_SHOWN = 5

# What a wrapper calls its records, their number, and all else that it says about them.
_PAYLOADS = {"data", "items", "records", "results", "rows", "value", "entries", "content"}
_COUNTS = {"count", "total", "total_count", "totalcount"}
_TECHNICAL = {
    *("version", "source", "date", "created", "generated", "timestamp", "meta", "metadata"),
    *("links", "page", "offset", "limit", "next", "previous"),
    *("head", "header", "headers", "error", "errors", "warning", "warnings", "messages"),
    *("link", "_links", "_meta", "paging", "pagination", "facets", "aggregations", "filters"),
    *("sort", "schema", "fields", "columns"),
}
# A record has these as often as a wrapper.
_DESCRIPTIVE = {"name", "title", "description", "type", "kind", "status"}


@dataclass(frozen=True)
class RecordChoice:
    branches: list[Branch]
    """There are several where equal records stand in several containers."""
    doubts: list[str]
    held: Counter[Branch]
    """This counts the terms that each branch would have as a record."""


def choose(root: Branch, terms: frozenset[str], place: Place) -> RecordChoice:
    add_keyed_lists(root)
    held = _terms_held(root, terms)
    candidates = list(_candidates(root))
    most = max(held[each] for each in candidates)
    if most:
        best = _of_equals([each for each in candidates if held[each] == most])
        payloads = (each for each in candidates if held[each] and _is_payload(each, best))
        best = max(payloads, key=held.__getitem__, default=best)
    else:
        lists = (each for each in candidates if _is_list(each) and not _is_a_guess(each))
        best = min(lists, key=_shallowest_and_longest, default=root)
    chosen = [each for each in candidates if each is best or _are_twins(each, best, held)]
    read, above = set(chosen), {outer for each in chosen for outer in each.ancestors}
    others = [
        each
        for each in candidates
        if each not in above and read.isdisjoint([each, *each.ancestors])
    ]
    for other in others:
        if _holds_records_too(other, best, held):
            both = ", ".join(map(str, [*chosen, other]))
            cause = f"both '{best}' and '{other}' may hold the records"
            raise InputError(f"{cause}; name one with --record, or both, as '{both}'", place)
        if other.has_arrays and not _is_technical(other, best):
            cause = f"the arrays in '{other}' may be records too, and only objects are read"
            raise InputError(f"{cause}; to leave them out, add --record '{best}'", place)
    for outer in best.ancestors:
        if _may_be_the_record(outer, best, held, terms):
            cause = f"'{best}' may be the records, or a part of the record '{outer}'"
            raise InputError(f"{cause}; say which with --record", place)
    return RecordChoice(chosen, list(_about_the_unread(best, chosen, others, held)), held)


def refuse_columns_as_a_record(table: Table, place: Place) -> None:
    """Refuse a document that holds only a list for each term: it is a table, not one record."""
    columns = table.shape.columns
    are_lists = len(columns) > 1 and all(each.repeated and "/" not in each.name for each in columns)
    if are_lists and sum(batch.height for batch in table.batches(())) == 1:
        cause = "every term is a list, so this seems to be many records, saved by their columns"
        raise InputError(f"{cause}; save each record apart, or name the one with --record", place)


def paths_in(option: str) -> list[str]:
    """Give the paths in `--record`, which may name several."""
    return [path.strip() for path in option.split(",") if path.strip()] or ["/"]


def no_records_at(path: str, root: Branch, place: Place) -> InputError:
    known = [str(each) for each in _candidates(root) if each is not root]
    # The last name is what a user is most likely to have right.
    alike = [each for each in known if name_key(f"/{each}").endswith(name_key(f"/{path}"))]
    return InputError(f"there are no records at '{path}'{suggest(path, alike or known)}", place)


def _candidates(branch: Branch) -> Iterator[Branch]:
    if branch.children or branch.repeats or branch.has_arrays or branch.parent is None:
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
    """Tell whether it may as well be a detail of the one record whose values stand above it."""
    is_bare = branch.is_term and not branch.children
    if branch.repeats and not is_bare:
        return False
    line = [branch, *branch.ancestors]
    beside = (each for outer in line[1:] for each in outer.children.values() if each not in line)
    return any(each.is_term and not each.name.startswith("@") for each in beside)


def _shallowest_and_longest(branch: Branch) -> tuple[bool, bool, int, int]:
    return branch.count == 0, _is_technical(branch), len(branch.path), -branch.count


def _of_equals(equals: list[Branch]) -> Branch:
    lists = {each: None for each in equals if _is_list(each) or each.count > 1}
    outermost = [each for each in lists if not any(outer in lists for outer in each.ancestors)]
    return max(outermost or equals, key=lambda each: (each.count, -len(each.path)))


def _are_twins(other: Branch, best: Branch, held: Counter[Branch]) -> bool:
    """Tell whether they are the same records, as in `active/vendor` and `blocked/vendor`."""
    if other.name != best.name or len(other.path) != len(best.path):
        return False
    is_alike = not other.children.keys().isdisjoint(best.children) and held[other] * 2 >= held[best]
    return is_alike and _is_list(best) and (other.repeats or other.is_only_member)


def _is_payload(branch: Branch, outer: Branch) -> bool:
    """Tell whether it is what `outer` wraps, whose own `name` may spell more of the terms."""
    is_inside = not _is_list(outer) and outer in branch.ancestors
    return is_inside and _is_list(branch) and bool(branch.children) and _is_wrapper(outer, branch)


def _holds_records_too(other: Branch, best: Branch, held: Counter[Branch]) -> bool:
    """Tell whether a branch that stands neither in the records nor around them has records too."""
    if _is_list(other) and held[other] * 2 > held[best]:
        return True
    is_namesake = name_key(other.name) == name_key(best.name)
    if _is_technical(other, best):
        return False
    if _is_list(other) and other.count and (other.children or not best.children):
        return True
    has_terms = any(each.is_term for each in other.children.values())
    if has_terms and _is_technical(best, other) and not held[best]:
        return True  # a wrapper's list beside a single record
    own, theirs = _names_under(other), _names_under(best)
    shared, is_without_terms = own & theirs, held[best] and not held[other]
    if is_without_terms and not is_namesake and own != theirs:
        return False
    return len(shared) * 2 > len(own) and (is_namesake or len(shared) * 2 > len(theirs))


def _names_under(branch: Branch) -> set[str]:
    """Give the keys of a branch's children. An attribute counts as an element of its name."""
    return {name_key(name).removeprefix("@") for name in branch.children}


def _may_be_the_record(
    outer: Branch, best: Branch, held: Counter[Branch], terms: frozenset[str]
) -> bool:
    if not held[best]:
        return _has_an_id(outer) and not (best.is_only_member or _announces(outer, [best]))
    if outer.repeats:  # its values differ from record to record, and would go unchecked
        own = {name_key(each.name) for each in outer.children.values() if each.is_term}
        if (own & terms) - {name_key(name) for name in best.children}:
            return True
    return held[outer] >= held[best] and not (best.is_only_member or _is_wrapper(outer, best))


def _about_the_unread(
    best: Branch, chosen: list[Branch], others: list[Branch], held: Counter[Branch]
) -> Iterator[str]:
    """Give at most one warning, which names what the document has beside its records."""
    with_terms = {each for each in others if held[each] and not _is_technical(each, best)}
    unread = [f"'{each}'" for each in others if (each.repeats and each.count) or each in with_terms]
    around = (each for each in best.ancestors if each.repeats and len(each.children) > 1)
    unread += [f"the other values of '{each}'" for each in around]
    # Where the rules' terms decide, the user has said which values matter.
    if not unread and not held[best]:
        unread = [f"'{each}'" for each in _left_unread(chosen)]
    if unread:
        taken, shown = f"the records are taken from '{best}'", some_of(unread, _UNREAD_SHOWN)
        yield f"{taken}, which leaves {shown} unread; --record overrides"


def _is_wrapper(outer: Branch, records: Branch) -> bool:
    """Tell whether it announces the records as its payload, and says nothing of its own."""
    way = [records, *records.ancestors]
    beside = (child for child in outer.children.values() if child not in way)
    usual = _TECHNICAL | _DESCRIPTIVE | _COUNTS
    return _announces(outer, [records]) and not any(
        usual.isdisjoint(_keys(each)) for each in beside
    )


def _is_technical(branch: Branch, records: Branch | None = None) -> bool:
    """Tell whether it lies in a header or the like, and the records do not."""
    shared = records.ancestors if records else []
    steps = (each for each in [branch, *branch.ancestors] if each.parent and each not in shared)
    return any(name_key(each.name) in _TECHNICAL for each in steps)


def _has_an_id(branch: Branch) -> bool:
    return any(each.is_term and "id" in _keys(each) for each in branch.children.values())


def _left_unread(chosen: Sequence[Branch]) -> Iterator[Branch]:
    """Give what stands beside the way to the records, unless a wrapper would say it."""
    way = dict.fromkeys(each for records in chosen for each in [*records.ancestors[::-1], records])
    for outer in (each for each in way if each not in chosen):
        usual = _TECHNICAL | _COUNTS | (_DESCRIPTIVE if _announces(outer, chosen) else set())
        for child in outer.children.values():
            is_read = child in way or (ANY in outer.children and not child.name.startswith("@"))
            is_empty_array = child.repeats and not child.count
            if not is_read and not is_empty_array and usual.isdisjoint(_keys(child)):
                yield child


def _announces(outer: Branch, chosen: Sequence[Branch]) -> bool:
    keys = {key for child in outer.children.values() for key in _keys(child)}
    is_their_list = any(each.parent is outer and looks_like_a_list(each) for each in chosen)
    return is_their_list or not keys.isdisjoint(_PAYLOADS | _COUNTS)


def _keys(branch: Branch) -> set[str]:
    """Give the keys of a branch's name. An attribute counts as an element of its name."""
    key = name_key(branch.name)
    return {key, key.removeprefix("@")}
