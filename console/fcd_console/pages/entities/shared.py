"""Every page of a set reads it in one way, and takes a decision in one way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fcd.errors import InputError
from fcd.scoring.sensitive import MASK
from fcd_console.addresses import url
from fcd_console.forms import number_in
from fcd_console.page_requests import PageRequest
from fcd_manager.entities import decisions
from fcd_manager.entities.sets import show_set
from fcd_manager.entities.showing.entities import caught_up
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.showing.views import EntityDecisionView, Values

_DONE = {
    "same": "The two are one entity.",
    "different": "The two are kept apart.",
    "out": "The record is kept apart from the others.",
    "value": "The value is chosen.",
    "undo": "The decision is undone.",
}


@contextmanager
def reading(request: PageRequest, name: str) -> Iterator[SetMasking]:
    reveal = bool(request.query.get("reveal"))
    with caught_up(request.logs, request.caller, name, reveal=reveal) as masking:
        yield masking


def address(request: PageRequest, *segments: object, **query: object) -> str:
    """Make the address of a set's page that reveals what this one does."""
    return url("entities", *segments, **query, reveal=request.query.get("reveal") and "yes")


def frame(
    request: PageRequest, masking: SetMasking, shown: Iterable[Values] = ()
) -> dict[str, Any]:
    """Give what every page of a set shows."""
    stored = masking.stored
    has_secret_keys = any(map(masking.has_sensitive_key, stored.feeds))
    is_masked = any(MASK in values.values() for values in shown)
    return {
        "entity_set": show_set(stored.session, request.caller, stored.name),
        "reveals": masking.reveals,
        "has_secret_keys": has_secret_keys,
        "has_secrets": is_masked or has_secret_keys or bool(masking.sensitive),
    }


def carry_out(request: PageRequest, name: str) -> tuple[EntityDecisionView, str]:
    """Take the form's decision if its records are as the page showed them, and give a notice."""
    action, place = request.typed("action"), (request.logs, request.caller, name)
    if action not in _DONE:
        raise InputError("this form is not whole; load it again")
    if action == "undo":
        made = decisions.undo(*place, number_in(request, "decision"))
    else:
        fields = ("record", "other") if action in ("same", "different") else ("record",)
        numbers = [number_in(request, field) for field in fields]
        seal = request.typed("seal")
        if action == "same":
            made = decisions.say_same(*place, numbers[0], numbers[1], seal=seal)
        elif action == "value":
            made = decisions.choose_value(*place, numbers[0], request.typed("term"), seal=seal)
        else:
            made = decisions.say_different(*place, *numbers, seal=seal)
    waits = "This is saved, and takes effect when the full match has ended."
    return made, _DONE[action] if made.is_applied else waits
