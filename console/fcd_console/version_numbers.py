"""The numbers of versions, in addresses and in forms."""

from typing import Annotated

from fastapi import Query

from fcd.errors import InputError
from fcd_console.visit import Visit

LAST_VERSION = 2**31 - 1

Version = Annotated[int | None, Query(ge=1, le=LAST_VERSION)]


def number_in(visit: Visit, field: str) -> int:
    text = visit.typed(field)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError("this form is not whole; load it again")
    return int(text)
