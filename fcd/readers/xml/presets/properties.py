"""Name and value pairs as terms, for the formats that list an item's properties."""

from fcd.errors import Place
from fcd.limits import Limits
from fcd.tables.cells import side_by_side
from fcd.tables.collector import Terms
from fcd.values.text import name_key


class Properties:
    """A property's value is a term, and what is said of that value lies under it, as `/@unit`."""

    def __init__(self, place: Place, limits: Limits) -> None:
        self._place, self._limits = place, limits
        self._by_key: dict[str, tuple[str, list[Terms]]] = {}

    def add(self, name: str, value: Terms) -> None:
        """`value` has the value itself under "", and the rest under endings such as "/@unit"."""
        self._by_key.setdefault(name_key(name), (name, []))[1].append(value)

    def terms(self) -> Terms:
        terms: Terms = {}
        for name, values in self._by_key.values():
            terms |= {name + ending: each for ending, each in self.together(values).items()}
        return terms

    def together(self, values: list[Terms]) -> Terms:
        if len(values) == 1:
            return values[0]
        return side_by_side("", values, self._place, self._limits) if values else {"": None}


def said(**attributes: str | None) -> Terms:
    """The attributes that are given, under their endings."""
    return {f"/@{name}": value for name, value in attributes.items() if value}
