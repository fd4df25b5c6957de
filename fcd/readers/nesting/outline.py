"""A document's outline has each path once, however often the document has it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_high

from fcd.errors import LimitError, Place
from fcd.limits import Limits

Path = tuple[str, ...]

ANY = "*"
"""In a path, this stands for every member of an object, or every child of an element."""
KEY = "@key"
"""This term holds the name of a record that `*` stands for."""

# Past so many branches the names are data, such as ids, and the outline would grow with the file.
_MOST_BRANCHES = 1000
_MOST_PATHS = 200_000

_PLURAL_ENDINGS = ("s", "es", "list", "_list", "-list")


@dataclass(eq=False, slots=True)
class Branch:
    """A branch stands for all the objects or elements that have one path."""

    name: str
    parent: "Branch | None" = None
    children: dict[str, "Branch"] = field(default_factory=dict)
    count: int = 0
    repeats: bool = False
    """The branch is an array of objects, or an element that one parent has twice."""
    has_arrays: bool = False
    """The branch is an array of arrays of values."""
    is_term: bool = False
    """The branch was seen with nothing under it but attributes."""
    forks: int = 0
    """So many of its children have children."""
    last_seen_in: int = -1
    """This was the parent's count when the branch was last seen."""

    @property
    def ancestors(self) -> list["Branch"]:
        """List the branch's ancestors, from the parent up to the root."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def path(self) -> Path:
        """Give the names from below the root."""
        return (*self.parent.path, self.name) if self.parent else ()

    @property
    def members(self) -> list["Branch"]:
        """Give its children but the attributes."""
        return [child for name, child in self.children.items() if not name.startswith("@")]

    @property
    def is_only_member(self) -> bool:
        if self.parent is None:
            return False
        names = (name for name in self.parent.children if not name.startswith("@"))
        return all(name == self.name for name in names)

    def walk(self) -> Iterator["Branch"]:
        waiting = [self]
        while waiting:
            yield (branch := waiting.pop())
            waiting += reversed(branch.children.values())

    def __str__(self) -> str:
        """Spell it as `--record` takes it. The root of JSON has no name."""
        root = [self, *self.ancestors][-1]
        return "/".join([root.name, *self.path] if root.name else self.path) or "/"


class OutlineBuilder:
    def __init__(self, root_name: str, place: Place, limits: Limits) -> None:
        self.root = Branch(root_name)
        self._place, self._limits, self._paths = place, limits, 0

    def child(self, parent: Branch, name: str) -> Branch:
        if name not in parent.children and parent.forks >= _MOST_BRANCHES:
            name = ANY
        if name not in parent.children:
            self._limits.enforce("terms", len(parent.children) + 1, self._place)
            self._paths += 1
            if self._paths > _MOST_PATHS:
                cause = f"there are more than {_MOST_PATHS:,} different paths"
                raise LimitError(f"{cause}; name the records with --record", self._place)
            if parent.parent and not parent.children:
                parent.parent.forks += 1
            parent.children[name] = Branch(name, parent)
        return parent.children[name]


def ends_with(names: Path, pattern: Path) -> bool:
    pairs = zip(reversed(names), reversed(pattern), strict=False)
    return len(names) >= len(pattern) and all(step in (name, ANY) for name, step in pairs)


def looks_like_a_list(branch: Branch) -> bool:
    """Tell whether it is named as a list is: `vendors/vendor` is one, even with one vendor."""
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
