"""What a steward has typed into the cases of a page, and which of them are chosen."""

import re
from dataclasses import dataclass, field

from fcd.errors import InputError
from fcd_console.visit import ROWS_A_PAGE, Visit, as_sent_back
from fcd_manager.quarantine.cards import Card, CaseQueries, Cell
from fcd_manager.quarantine.cases import CaseFilter

_SEEN = re.compile(r"([0-9a-f]+)-([0-9]{1,9})")


@dataclass
class Sheet:
    cards: list[Card] = field(default_factory=list)
    """As the page showed them."""
    edits: dict[str, dict[str, str]] = field(default_factory=dict)
    """By handle and term."""
    chosen: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, visit: Visit, desk: CaseQueries) -> "Sheet":
        seen = list(map(_SEEN.fullmatch, visit.texts("seen")))
        if not all(seen) or len(seen) > ROWS_A_PAGE:
            raise InputError("this form is damaged; load the page again")
        cards = desk.as_seen({each[1]: int(each[2]) for each in seen if each}) if seen else []
        taken, _, suggestion = visit.typed("take").partition(" ")
        sheet = cls(cards, chosen=set(visit.texts("chosen")))
        for card in cards:
            for cell in card.cells:
                name = f"cell-{card.handle}-{cell.number}"
                text = suggestion if name == taken else visit.typed(name)
                if (name == taken or name in visit.form) and text != _untouched(cell):
                    sheet.edits.setdefault(card.handle, {})[cell.term] = text
        return sheet


def filter_of(visit: Visit) -> CaseFilter:
    return CaseFilter(check=visit.query.get("check") or None, term=visit.query.get("term") or None)


def _untouched(cell: Cell) -> str:
    return as_sent_back("" if cell.is_masked else cell.value or "")
