"""A rule document is a tree of texts, lists and mappings that remember where they were written.

YAML, XML and a program's dicts all become this tree, so one parser checks them all.
"""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from fcd.errors import NOWHERE, Place, RuleError, suggest

Plain = str | list["Plain"] | dict[str, "Plain"]

MAX_DEPTH = 16
_LONG_LIST = 1000

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Node:
    """A node is a text, a list or a mapping. Its methods refuse another form, with its place."""

    value: "str | list[Node] | dict[str, Node]"
    name: str = field(default="the rules", compare=False)
    """Errors call the node by the key that it stands under."""
    place: Place = field(default=NOWHERE, compare=False)
    is_bare: bool = field(default=False, compare=False)
    """The text was written without quotes, so that in a data contract `null` is no text."""
    codes: tuple[str, ...] = ()
    """A long reference list keeps its texts here. A node for each would take ten times as long."""

    @classmethod
    def of(
        cls, data: Any, place: Place = NOWHERE, name: str = "the rules", depth: int = 0
    ) -> "Node":
        """Build the document that plain Python data spells. Nodes inside it keep their places."""
        if isinstance(data, Node):
            return data
        if depth > MAX_DEPTH:
            raise RuleError(f"{name} is nested too deeply", place)
        if isinstance(data, Mapping):
            make = cls._of_reference_list if (depth, name) == (1, "'lists'") else cls.of
            entries = {
                str(key): make(value, place, f"'{key}'", depth + 1)
                for key, value in data.items()
                if value is not None
            }
            return cls(entries, name, place)
        if isinstance(data, list | tuple):
            return cls([cls.of(item, place, name, depth + 1) for item in data], name, place)
        if data is None:  # in a list, where it cannot be left out
            return cls("null", name, place, is_bare=True)
        if isinstance(data, bool):
            return cls(str(data).lower(), name, place)
        return cls(data.isoformat() if isinstance(data, date) else str(data), name, place)

    @classmethod
    def _of_reference_list(cls, data: Any, place: Place, name: str, depth: int) -> "Node":
        is_long = isinstance(data, list) and len(data) > _LONG_LIST
        if is_long and all(isinstance(item, str) and item.strip() for item in data):
            return cls([], name, place, codes=tuple(data))
        return cls.of(data, place, name, depth)

    def plain(self) -> Plain:
        if self.codes:
            return list(self.codes)
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value

    def error(self, cause: str) -> RuleError:
        return RuleError(cause, self.place)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"{self.name} takes one text; put it in quotes if it has [ or {{")
        if not self.value.strip():
            raise self.error(f"{self.name} is empty")
        return self.value

    def items(self) -> "list[Node]":
        """Give a list's items. One text counts as a list of one, and nothing as an empty list."""
        if isinstance(self.value, dict):
            raise self.error(f"{self.name} takes a list; start each item with '- '")
        if isinstance(self.value, str):
            return [self] if self.value else []
        return self.value or [Node(code, self.name, self.place) for code in self.codes]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def entries(self, known: Collection[str] | None = None) -> "dict[str, Node]":
        """Give a mapping's entries, whose keys must be among `known` if that is given."""
        if self.value == "":
            return {}
        if not isinstance(self.value, dict):
            raise self.error(f"{self.name} must be written as key: value pairs")
        for key, node in self.value.items():
            if known is not None and key not in known:
                raise node.error(f"unknown key '{key}'{suggest(key, known)}")
        return self.value

    def choice(self, known: Collection[str], what: str) -> str:
        text = self.text().strip()
        if text.lower() not in known:
            options = ", ".join(known)
            raise self.error(f"unknown {what} '{text}'{suggest(text, known)} (of {options})")
        return text.lower()

    def flag(self) -> bool:
        text = self.text().strip()
        if text.lower() not in FLAGS:
            raise self.error(f"{self.name} takes true or false, not '{text}'")
        return FLAGS[text.lower()]

    def is_off(self) -> bool:
        return isinstance(self.value, str) and FLAGS.get(self.value.strip().lower()) is False

    def whole_number(self) -> int:
        text = self.text().strip()
        whole = re.fullmatch(r"([0-9]{1,18})(\.0{1,2})?", text)  # `1.000` may be a thousand
        if whole is None:
            raise self.error(f"{self.name} takes a whole number, not '{text}'")
        return int(whole[1])

    def percentage(self) -> float:
        text = self.text().strip()
        try:
            number = float(text.removesuffix("%"))
        except ValueError:
            number = math.nan
        if not 0 <= number <= 100:
            raise self.error(f"{self.name} takes a number from 0 to 100, not '{text}'")
        return number
