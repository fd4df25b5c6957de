"""A cell that a spreadsheet holds as a number or a date is written as the feed writes those."""

import re
from datetime import UTC, datetime

from fcd.errors import InputError, Place
from fcd.scoring.program import Program
from fcd.values.date_formats import read_formatted, write_formatted
from fcd.values.text import name_key

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+(?:e[+-]?[0-9]+)?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.]+)?")


def in_feeds_spelling(typed: str, term: str, program: Program, place: Place) -> str:
    option = (
        "decimal"
        if _FRACTION.fullmatch(typed)
        else "date_format"
        if _MOMENT.fullmatch(typed)
        else ""
    )
    spellings = _spellings(term, program, option) if option else set()
    if len(spellings) > 1:
        cause = f"the rules give '{term}' more than one '{option}'"
        raise InputError(f"{cause}; type its value as text, with a ' in front", place)
    if not spellings:
        return str(typed)
    (spelling,) = spellings
    if option == "decimal":
        return typed.replace(".", spelling)
    moment = datetime.fromisoformat(typed).replace(tzinfo=UTC)
    text = write_formatted(spelling, moment)
    if not (read := read_formatted(spelling, text)) or read.replace(tzinfo=UTC) != moment:
        raise InputError(
            f"the date in '{term}' cannot be written as {spelling} without loss", place
        )
    return text


def _spellings(term: str, program: Program, option: str) -> set[str]:
    """Each party may have its own, and so may an entry under a condition."""
    found: set[str] = set()
    column = next((c for c in program.shape.columns if name_key(c.name) == name_key(term)), None)
    for side in program.sides:
        naming, rules = side.scope.naming, side.party.rules
        key = naming.key(naming.name_of(column) if column else term)
        entries = [rule for rule in rules.rules if key in map(naming.key, rule.names)]
        own = {getattr(rule, option) for rule in entries if rule.when is None} - {None}
        conditional = {getattr(rule, option) for rule in entries if rule.when is not None}
        found |= (own or {getattr(rules, option)}) | conditional
    return found - {None}
