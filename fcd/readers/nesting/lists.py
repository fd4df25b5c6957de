"""Lists in which no name repeats: of records under their ids, or of a single record."""

from statistics import median_high

from fcd.readers.nesting.outline import ANY, Branch

_PLURAL_ENDINGS = ("s", "es", "list", "_list", "-list")


def looks_like_a_list(branch: Branch) -> bool:
    """As `vendors/vendor` does, even with one vendor."""
    if branch.name == ANY:
        return any(child.is_term for child in branch.children.values())
    if branch.parent is None or not branch.children or not branch.is_only_member:
        return False
    name = branch.name.lower()
    plurals = [name + ending for ending in _PLURAL_ENDINGS]
    return branch.parent.name.lower() in (*plurals, f"{name[:-1]}ies", f"arrayof{name}")


def add_keyed_lists(branch: Branch) -> None:
    """Where all members are alike, as in `{"S1": {...}, "S2": {...}}`, add `*` for them all."""
    members = [each for each in branch.members if each.name != ANY]
    if ANY in branch.children or _are_alike(members):
        merged = branch.children.setdefault(ANY, Branch(ANY, branch))
        for member in members:
            _merge(merged, member)
        return
    for member in members:
        if not member.repeats:
            add_keyed_lists(member)


def _are_alike(members: list[Branch]) -> bool:
    if len(members) < 2 or any(each.repeats or each.is_term for each in members):
        return False
    shared = set.intersection(*(set(each.children) for each in members))
    return len(shared) * 2 > median_high(len(each.children) for each in members)


def _merge(into: Branch, branch: Branch) -> None:
    into.count += branch.count
    into.repeats |= branch.repeats
    into.is_term |= branch.is_term
    for name, child in branch.children.items():
        _merge(into.children.setdefault(name, Branch(name, into)), child)
