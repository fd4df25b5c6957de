"""A document's shape: each path once, however often it occurs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fcd.errors import LimitError, Place
from fcd.limits import Limits

Path = tuple[str, ...]

ANY = "*"
"""In a path, every member of an object, or every child of an element."""
KEY = "@key"
"""The term for the name of a record that `*` stands for."""

# Past so many branches the names are data, such as ids, and the outline would grow with the file.
_MOST_BRANCHES = 1000
_MOST_PATHS = 200_000


@dataclass(eq=False, slots=True)
class Branch:
    name: str
    parent: "Branch | None" = None
    children: dict[str, "Branch"] = field(default_factory=dict)
    count: int = 0
    repeats: bool = False
    """It is an array of objects, or an element that one parent has twice."""
    has_arrays: bool = False
    """It is an array of arrays of values."""
    is_term: bool = False
    """It was seen with nothing under it but attributes."""
    forks: int = 0
    """How many of its children have children."""
    last_seen_in: int = -1
    """The parent's count at that time."""

    @property
    def ancestors(self) -> list["Branch"]:
        """From the parent up to the root."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def path(self) -> Path:
        """From below the root."""
        return (*self.parent.path, self.name) if self.parent else ()

    @property
    def members(self) -> list["Branch"]:
        """Its children but the attributes."""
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
        """As `--record` takes it. The root of JSON has no name."""
        root = [self, *self.ancestors][-1]
        return "/".join([root.name, *self.path] if root.name else self.path) or "/"


class Outline:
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
